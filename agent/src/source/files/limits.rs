//! Bounds on what a file may make the reader hold. All are far above a 5,000-node dump.

use std::io::{self, Read};

const FILE_BYTES: u64 = 32 << 30;
/// The API server itself stores at most 1.5 MiB.
pub const OBJECT_BYTES: usize = 16 << 20;
const NESTING: usize = 128;
/// What the anchors of one YAML document may hold, and what its aliases may expand to.
const ALIASED_BYTES: usize = 64 << 20;

pub fn check_size(bytes: u64) -> io::Result<()> {
    match bytes > FILE_BYTES {
        true => Err(io::Error::other(format!(
            "it is larger than the limit of {} GiB",
            FILE_BYTES >> 30
        ))),
        false => Ok(()),
    }
}

pub fn check_object(bytes: usize) -> Result<(), String> {
    match bytes > OBJECT_BYTES {
        true => Err(format!("one object is larger than the limit of {} MiB", OBJECT_BYTES >> 20)),
        false => Ok(()),
    }
}

pub fn check_nesting(depth: usize) -> Result<(), String> {
    match depth > NESTING {
        true => Err(format!("nesting is deeper than the limit of {NESTING} levels")),
        false => Ok(()),
    }
}

/// `object` is the size of the object that the alias is in, and `document` that of all aliases so far.
pub fn check_aliases(object: usize, document: usize) -> Result<(), String> {
    match object > OBJECT_BYTES || document > ALIASED_BYTES {
        true => Err(format!(
            "YAML aliases expand beyond the limit of {} MiB in an object or {} MiB in a document",
            OBJECT_BYTES >> 20,
            ALIASED_BYTES >> 20
        )),
        false => Ok(()),
    }
}

/// Ends a stream that outgrows the limit on a file.
pub struct Guard<R> {
    reader: R,
    bytes: u64,
}

impl<R> Guard<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, bytes: 0 }
    }
}

impl<R: Read> Read for Guard<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        self.bytes += length as u64;
        check_size(self.bytes).map(|()| length)
    }
}
