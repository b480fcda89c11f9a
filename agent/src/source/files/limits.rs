//! Bounds on what a file may make the reader hold. All are far above a 5,000-node dump.

use std::io::{self, Read};

use super::reading::Reading;

const FILE_BYTES: u64 = 32 << 30;
/// The API server itself stores at most 1.5 MiB.
const OBJECT_BYTES: usize = 16 << 20;
const NESTING: usize = 128;
/// In one YAML document.
pub const ALIASED_NODES: usize = 1_000_000;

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

/// The YAML parser's own bounds on nesting and aliases. Size is left to [`Guard`].
pub fn yaml_budget() -> serde_saphyr::Budget {
    let mut budget = serde_saphyr::Budget::default();
    budget.max_depth = NESTING;
    budget.max_reader_input_bytes = None;
    budget.max_events = usize::MAX;
    budget.max_nodes = usize::MAX;
    budget.max_documents = usize::MAX;
    budget.max_total_scalar_bytes = usize::MAX;
    budget.max_total_comment_bytes = usize::MAX;
    budget.enforce_alias_anchor_ratio = false;
    budget
}

/// Ends a stream that outgrows the limits. JSON's objects are measured where they are split.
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
        check_size(self.bytes)?;
        if !Reading::is_json() {
            check_object(Reading::advance(&buffer[..length])).map_err(Reading::refuse)?;
        }
        Ok(length)
    }
}
