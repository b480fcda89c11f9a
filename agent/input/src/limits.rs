//! Bounds on what a file may make the reader hold. All are far above a 5,000-node dump.

use std::{
    cell::Cell,
    io::{self, Read},
};

const FILE_BYTES: u64 = 32 << 30;
/// The API server itself stores at most 1.5 MiB.
pub const OBJECT_BYTES: usize = 16 << 20;
/// A Terraform plan is one object, however many resources it has.
const PLAN_BYTES: usize = 512 << 20;
const BUNDLE_ENTRIES: usize = 200_000;
pub const TAR_HEADER_BYTES: u64 = 16 << 20;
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

/// `bytes` is what an archive's entries say that they unpack to.
pub fn check_bundle(entries: usize, bytes: u64) -> Result<(), String> {
    match (entries > BUNDLE_ENTRIES, bytes > FILE_BYTES) {
        (true, _) => Err(format!("it has more than the limit of {BUNDLE_ENTRIES} entries")),
        (_, true) => Err(format!("it unpacks to more than the limit of {} GiB", FILE_BYTES >> 30)),
        _ => Ok(()),
    }
}

/// The limit on one object, in a file that begins with `start`.
pub fn for_object(start: &str) -> usize {
    let first_key = start.trim_start().strip_prefix('{').unwrap_or_default().trim_start();
    if first_key.starts_with("\"format_version\"") { PLAN_BYTES } else { OBJECT_BYTES }
}

pub fn check_object(bytes: usize, limit: usize) -> Result<(), String> {
    match bytes > limit {
        true => Err(format!("one object is larger than the limit of {} MiB", limit >> 20)),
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

/// A tar archive that may be read only as far as is `left`. The library holds an entry's long
/// name and extended headers whole, whatever size they claim.
pub struct TarGuard<'a> {
    pub reader: &'a mut dyn Read,
    pub left: &'a Cell<u64>,
}

impl Read for TarGuard<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        let breach = || {
            io::Error::other(format!(
                "a header is larger than the limit of {} MiB",
                TAR_HEADER_BYTES >> 20
            ))
        };
        self.left.set(self.left.get().checked_sub(length as u64).ok_or_else(breach)?);
        Ok(length)
    }
}
