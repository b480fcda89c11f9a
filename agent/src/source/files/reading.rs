//! The state of the file being read. It is global because the YAML parser's stream of documents takes
//! no seed, and because its reader must know when an object ends.

use std::{cell::RefCell, io};

use crate::{convert::Options, source::text::Flaw};

#[derive(Default)]
pub struct Reading {
    options: Options,
    is_json: bool,
    object_bytes: usize,
    lines: u64,
    breach: Option<Flaw>,
}

thread_local!(static READING: RefCell<Reading> = RefCell::default());

impl Reading {
    pub fn begin(options: Options, is_json: bool) {
        READING.set(Self { options, is_json, ..Self::default() });
    }

    pub fn options() -> Options {
        READING.with_borrow(|reading| reading.options)
    }

    /// The lines that the parser has been handed, which is a little ahead of where it stands.
    pub fn lines() -> u64 {
        READING.with_borrow(|reading| reading.lines)
    }

    /// Counts `text` as handed over, and gives the size so far of the object being read.
    pub fn advance(text: &[u8]) -> usize {
        READING.with_borrow_mut(|reading| {
            reading.lines += super::json::lines(text);
            reading.object_bytes += text.len();
            reading.object_bytes
        })
    }

    pub fn is_json() -> bool {
        READING.with_borrow(|reading| reading.is_json)
    }

    pub fn end_object() {
        READING.with_borrow_mut(|reading| reading.object_bytes = 0);
    }

    /// Records a breach of a limit, which the parser would reword.
    pub fn refuse(cause: String) -> io::Error {
        let error = io::Error::other(cause.clone());
        READING.with_borrow_mut(|reading| {
            reading.breach = Some(Flaw { place: Some((reading.lines + 1, 1)), cause })
        });
        error
    }

    pub fn take_breach() -> Option<Flaw> {
        READING.with_borrow_mut(|reading| reading.breach.take())
    }
}
