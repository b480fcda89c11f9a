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

/// The parser's own bounds on nesting and aliases. Size is left to [`Guard`].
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

/// Ends a stream that outgrows the limits.
pub struct Guard<R> {
    reader: R,
    bytes: u64,

    /// serde_json does not count nesting in the values that it skips.
    json: Option<JsonDepth>,
}

impl<R> Guard<R> {
    pub fn new(reader: R, is_json: bool) -> Self {
        Self { reader, bytes: 0, json: is_json.then(JsonDepth::default) }
    }

    fn check(&mut self, chunk: &[u8]) -> Result<(), String> {
        self.bytes += chunk.len() as u64;
        check_size(self.bytes).map_err(|error| error.to_string())?;
        let too_deep = self.json.as_mut().and_then(|depth| depth.too_deep_at(chunk));
        if Reading::advance(&chunk[..too_deep.unwrap_or(chunk.len())]) > OBJECT_BYTES {
            return Err(format!(
                "one object is larger than the limit of {} MiB",
                OBJECT_BYTES >> 20
            ));
        }
        too_deep.map_or(Ok(()), |_| {
            Err(format!("nesting is deeper than the limit of {NESTING} levels"))
        })
    }
}

impl<R: Read> Read for Guard<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        self.check(&buffer[..length]).map(|()| length).map_err(Reading::refuse)
    }
}

#[derive(Default)]
struct JsonDepth {
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl JsonDepth {
    fn too_deep_at(&mut self, chunk: &[u8]) -> Option<usize> {
        let mut at = 0;
        while at < chunk.len() {
            if std::mem::take(&mut self.escaped) {
                at += 1;
                continue;
            }
            // Most bytes are text or indentation, so each state skips to the next that matters.
            at += match self.in_string {
                true => chunk[at..].iter().position(|byte| matches!(byte, b'"' | b'\\'))?,
                false => chunk[at..]
                    .iter()
                    .position(|byte| matches!(byte, b'"' | b'{' | b'[' | b'}' | b']'))?,
            };
            match chunk[at] {
                b'"' => self.in_string = !self.in_string,
                b'\\' => self.escaped = true,
                b'{' | b'[' if self.depth == NESTING => return Some(at),
                b'{' | b'[' => self.depth += 1,
                _ => self.depth = self.depth.saturating_sub(1),
            }
            at += 1;
        }
        None
    }
}
