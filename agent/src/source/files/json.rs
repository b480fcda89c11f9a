//! A stream of JSON, cut into objects that are parsed one at a time.
//!
//! serde_json parses a slice several times faster than a reader, and a list can be too large to
//! hold. So this finds where each item of a list ends, parses it, and leaves `null` in its place.

use std::io::Read;

use serde::de::DeserializeSeed;

use super::{
    document::{Document, Entry, Header},
    limits,
};
use crate::source::text::Flaw;

/// Hands each top-level value of `reader` to `take`.
pub fn read(mut reader: impl Read, mut take: impl FnMut(Document)) -> Result<(), Flaw> {
    let (mut splitter, mut chunk) = (Splitter::default(), vec![0; 64 << 10]);
    loop {
        let length = reader.read(&mut chunk)?;
        if length == 0 {
            return if splitter.text.trim_ascii().is_empty() { Ok(()) } else { splitter.parse() };
        }
        splitter.feed(&chunk[..length], &mut take)?;
        if let Err(cause) = limits::check_object(splitter.text.len()) {
            return Err(splitter.first_flaw(cause));
        }
    }
}

#[derive(Default)]
struct Splitter {
    /// The top-level value so far, without the items that have been parsed.
    text: Vec<u8>,
    /// The lines that are no longer in `text`.
    lines_gone: u64,
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// While in a list's items: their depth, and what the list has said of itself.
    list: Option<(usize, Header)>,
    /// Where in `text` the open item starts.
    item: Option<usize>,
    document: Document,
}

impl Splitter {
    fn feed(&mut self, mut chunk: &[u8], take: &mut impl FnMut(Document)) -> Result<(), Flaw> {
        while let Some(at) = self.next_bracket(chunk) {
            let (through, rest) = chunk.split_at(at + 1);
            self.text.extend_from_slice(through);
            chunk = rest;
            match through[at] {
                bracket @ (b'{' | b'[') => self.open(bracket)?,
                _ => self.close(take)?,
            }
        }
        self.text.extend_from_slice(chunk);
        Ok(())
    }

    /// The first bracket in `chunk` that is outside any string.
    fn next_bracket(&mut self, chunk: &[u8]) -> Option<usize> {
        let mut at = 0;
        while at < chunk.len() {
            if self.escaped {
                self.escaped = false;
            } else if self.in_string {
                at += memchr::memchr2(b'"', b'\\', &chunk[at..])?;
                self.escaped = chunk[at] == b'\\';
                self.in_string = self.escaped;
            } else {
                at += chunk[at..].iter().position(|&byte| IS_MARK[usize::from(byte)])?;
                if chunk[at] != b'"' {
                    return Some(at);
                }
                self.in_string = true;
            }
            at += 1;
        }
        None
    }

    fn open(&mut self, bracket: u8) -> Result<(), Flaw> {
        self.depth += 1;
        limits::check_nesting(self.depth).map_err(|cause| self.first_flaw(cause))?;
        match (&self.list, bracket, self.depth) {
            (Some((depth, _)), b'{', own) if *depth == own => self.item = Some(self.text.len() - 1),
            (None, b'[', 1) => self.list = Some((2, Header::default())),
            (None, b'[', 2) => self.list = self.list_header().map(|header| (3, header)),
            _ => {}
        }
        Ok(())
    }

    /// The header so far, if the array that has just opened is a list's `items`.
    fn list_header(&self) -> Option<Header> {
        let before = self.text.strip_suffix(b"[")?.trim_ascii_end().strip_suffix(b":")?;
        before.trim_ascii_end().strip_suffix(b"\"items\"")?;
        let header: Header = serde_json::from_slice(&[&self.text[..], b"]}"].concat()).ok()?;
        header.may_be_list().then_some(header)
    }

    fn close(&mut self, take: &mut impl FnMut(Document)) -> Result<(), Flaw> {
        match self.list {
            Some((depth, _)) if depth == self.depth && self.item.is_some() => {
                self.parse()?;
                self.text.extend_from_slice(b"null");
            }
            Some((depth, _)) if depth > self.depth => self.list = None,
            _ => {}
        }
        self.depth = self.depth.saturating_sub(1);
        if self.depth == 0 {
            self.parse()?;
            take(std::mem::take(&mut self.document));
        }
        Ok(())
    }

    /// Parses the open item, or else the whole value, and drops its text.
    fn parse(&mut self) -> Result<(), Flaw> {
        let list = self.list.as_ref().filter(|_| self.item.is_some()).map(|(_, header)| header);
        let start = self.item.take().unwrap_or(0);
        let mut parser = serde_json::Deserializer::from_slice(&self.text[start..]);
        let parsed = Entry { document: &mut self.document, list }.deserialize(&mut parser);
        parsed.and_then(|()| parser.end()).map_err(|error| self.place(error.into(), start))?;
        self.lines_gone += lines(&self.text[start..]);
        self.text.truncate(start);
        Ok(())
    }

    /// Moves a flaw in the text from `start` on to its place in the file.
    fn place(&self, mut flaw: Flaw, start: usize) -> Flaw {
        if let Some((line, _)) = &mut flaw.place {
            *line += self.lines_gone + lines(&self.text[..start]);
        }
        flaw
    }

    /// A stray quote looks like a breach of a limit, so an earlier flaw goes first.
    fn first_flaw(&self, breach: String) -> Flaw {
        let start = self.item.unwrap_or(0);
        match serde_json::from_slice::<serde::de::IgnoredAny>(&self.text[start..]) {
            Err(error) if !error.is_eof() => self.place(error.into(), start),
            _ => self.place(Flaw { place: Some((1, 1)), cause: breach }, self.text.len()),
        }
    }
}

/// Quotes and brackets. Most other bytes outside strings are indentation.
const IS_MARK: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < table.len() {
        table[byte] = matches!(byte as u8, b'"' | b'{' | b'[' | b'}' | b']');
        byte += 1;
    }
    table
};

pub fn lines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

#[cfg(test)]
mod tests {
    use proptest::{
        prelude::*,
        test_runner::{Config, RngSeed},
    };
    use serde_json::json;

    use super::{super::reading::Reading, *};

    /// The names of the nodes in `text`, when it arrives `step` bytes at a time.
    fn nodes(text: &str, step: usize) -> Result<Vec<String>, Flaw> {
        Reading::begin(Default::default(), true);
        let pieces = text.as_bytes().chunks(step);
        let reader = pieces.rfold(Box::new(std::io::empty()) as Box<dyn Read>, |rest, piece| {
            Box::new(piece.chain(rest))
        });
        let mut objects = vec![];
        read(reader, |document| objects.extend(document.objects))?;
        let name = |object| match object {
            nodemuster_core::Object::Node(node) => node.name.clone(),
            other => panic!("{other:?}"),
        };
        Ok(objects.into_iter().map(name).collect())
    }

    #[test]
    fn a_flaw_keeps_its_line_after_items_have_been_dropped() {
        let node = "{\"kind\": \"Node\",\n\"metadata\": {\"name\": \"n\"}}";
        let text = format!(
            "{node}\n{{\"items\": [\n{node},\n{node},\n{{\"kind\": \"Node\",\n\"spec\": 1}}]}}"
        );
        assert_eq!(nodes(&text, 1000).unwrap_err().place.map(|(line, _)| line), Some(9));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn brackets_in_strings_and_the_size_of_reads_change_nothing(
            names in prop::collection::vec(r#"[a{}\[\]"\\:,]{1,6}"#, 0..4),
            step in 3..40_usize,
        ) {
            let items: Vec<_> = names.iter().map(|name| json!({"kind": "Node", "metadata": {"name": name}, "items": [{}]})).collect();
            let text = format!("{} {}", json!({"items": items, "kind": "List"}), json!(items));
            prop_assert_eq!(nodes(&text, step).unwrap(), [names.clone(), names].concat());
        }

        #[test]
        fn only_valid_json_is_accepted(text in r#"([{}\[\],:"\\ ]|"items":|\{\}){0,10}"#) {
            let is_valid = serde_json::Deserializer::from_str(&text).into_iter::<serde_json::Value>().all(|value| value.is_ok());
            prop_assert!(is_valid || nodes(&text, 5).is_err());
        }
    }
}
