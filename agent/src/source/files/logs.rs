//! `kubectl cluster-info dump` without a folder prints containers' logs between its lists.

use std::io::{self, BufRead, BufReader, Read};

pub const START: &str = "==== START logs for container ";
const END: &str = "==== END logs for container ";

/// Whether the text begins as that command's does.
pub fn may_follow(start: &str) -> bool {
    start
        .trim_start()
        .strip_prefix('{')
        .is_some_and(|rest| rest.trim_start().starts_with("\"kind\": \"NodeList\""))
}

/// A reader with the logs' lines left empty.
pub struct WithoutLogs<R> {
    reader: BufReader<R>,
    /// A line, or part of a long one, and how much of it has been passed on.
    line: Vec<u8>,
    passed: usize,
    in_log: bool,
}

impl<R: Read> WithoutLogs<R> {
    pub fn new(reader: R) -> Self {
        Self { reader: BufReader::new(reader), line: vec![], passed: 0, in_log: false }
    }
}

impl<R: Read> Read for WithoutLogs<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.passed == self.line.len() {
            self.line.clear();
            self.passed = 0;
            if self.reader.by_ref().take(1 << 20).read_until(b'\n', &mut self.line)? == 0 {
                let cut_off =
                    || io::Error::other("the file is cut off: it ends in a container's log");
                return if self.in_log { Err(cut_off()) } else { Ok(0) };
            }
            if self.in_log || self.line.starts_with(START.as_bytes()) {
                // A log's last line need not end before the marker.
                self.in_log = memchr::memmem::find(&self.line, END.as_bytes()).is_none();
                self.line.retain(|byte| *byte == b'\n');
            } else if self.line.starts_with(b"Cluster info dumped to ") {
                self.line.clear();
            }
        }
        let length = (&self.line[self.passed..]).read(buffer)?;
        self.passed += length;
        Ok(length)
    }
}
