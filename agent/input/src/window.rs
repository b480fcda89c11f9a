//! A stream, as the YAML parser's input. The parser's own adapter for streams passes on one
//! character at a time, which takes a quarter of the time of reading a dump.

use std::{
    cell::Cell,
    io::{self, BufRead, BufReader, Read},
};

use granit_parser::{BorrowedInput, Input};

use crate::limits;

/// How far the parser may look ahead, in characters.
const LOOKAHEAD: usize = 128;
const READ_BYTES: usize = 16 << 10;

/// What the reader has to tell beside the text. To the parser, either looks like the end of it.
#[derive(Default)]
pub struct Signals {
    /// The bytes read since this was last reset. Reading ends once it is too large for an object.
    pub unparsed: Cell<usize>,
    pub failure: Cell<Option<io::Error>>,
}

pub struct Window<'a> {
    /// `None` once it has ended.
    reader: Option<BufReader<&'a mut dyn Read>>,
    signals: &'a Signals,
    /// Whole lines, which reach at least `LOOKAHEAD` characters past `at` until the reader ends.
    text: String,
    at: usize,
    /// Whether all of `text` is, as it nearly always is.
    is_ascii: bool,
    asked_for: usize,
}

impl<'a> Window<'a> {
    pub fn new(reader: &'a mut dyn Read, signals: &'a Signals) -> Self {
        let reader = Some(BufReader::new(reader));
        let mut window =
            Self { reader, signals, text: String::new(), at: 0, is_ascii: true, asked_for: 0 };
        window.refill();
        window
    }

    fn rest(&self) -> &[u8] {
        &self.text.as_bytes()[self.at..]
    }

    #[inline]
    fn advance(&mut self, bytes: usize) {
        self.at += bytes;
        if self.text.len() - self.at < LOOKAHEAD * size_of::<char>() && self.reader.is_some() {
            self.refill();
        }
    }

    #[cold]
    fn refill(&mut self) {
        self.text.drain(..std::mem::take(&mut self.at));
        let Signals { unparsed, failure } = self.signals;
        while let Some(reader) = self.reader.as_mut().filter(|_| self.text.len() < READ_BYTES) {
            let room = (limits::OBJECT_BYTES + 1).saturating_sub(unparsed.get());
            match read_lines(&mut reader.take(room as u64), &mut self.text) {
                Ok(0) => self.reader = None,
                Ok(length) => unparsed.set(unparsed.get() + length),
                Err(error) => (self.reader, _) = (None, failure.set(Some(error))),
            }
        }
        self.is_ascii = self.text.is_ascii();
        // No-break spaces come with text that is copied from a web page.
        if !self.is_ascii {
            self.text = self.text.replace('\u{a0}', " ");
        }
    }

    #[inline(never)]
    fn decode(&self, n: usize) -> char {
        self.text[self.at..].chars().nth(n).unwrap_or('\0')
    }

    /// Moves to `out` the ASCII characters ahead of the first that `ends` them.
    fn take_ascii(&mut self, out: &mut String, ends: impl Fn(u8) -> bool) -> usize {
        let length = self.rest().iter().take_while(|&&byte| byte.is_ascii() && !ends(byte)).count();
        out.push_str(&self.text[self.at..self.at + length]);
        self.advance(length);
        length
    }
}

/// Appends all the whole lines that are buffered, or else one line.
fn read_lines(reader: &mut impl BufRead, text: &mut String) -> io::Result<usize> {
    let buffered = reader.fill_buf()?;
    let lines = memchr::memrchr(b'\n', buffered).map(|last| str::from_utf8(&buffered[..=last]));
    let Some(Ok(lines)) = lines else { return reader.read_line(text) };
    let length = lines.len();
    text.push_str(lines);
    reader.consume(length);
    Ok(length)
}

impl Input for Window<'_> {
    #[inline]
    fn lookahead(&mut self, count: usize) {
        self.asked_for = self.asked_for.max(count.min(LOOKAHEAD));
    }

    fn buflen(&self) -> usize {
        self.asked_for
    }

    fn bufmaxlen(&self) -> usize {
        LOOKAHEAD
    }

    fn raw_read_ch(&mut self) -> char {
        let next = self.peek();
        self.skip();
        next
    }

    fn raw_read_non_breakz_ch(&mut self) -> Option<char> {
        (!self.next_is_breakz()).then(|| self.raw_read_ch())
    }

    #[inline]
    fn skip(&mut self) {
        match self.rest().first() {
            Some(0..=0x7f) => self.advance(1),
            Some(_) => self.advance(self.peek().len_utf8()),
            None => {}
        }
    }

    fn skip_n(&mut self, count: usize) {
        (0..count).for_each(|_| self.skip());
    }

    #[inline(always)]
    fn peek(&self) -> char {
        self.peek_nth(0)
    }

    #[inline(always)]
    fn peek_nth(&self, n: usize) -> char {
        match self.text.as_bytes().get(self.at + n) {
            Some(&byte) if self.is_ascii => byte.into(),
            _ => self.decode(n),
        }
    }

    #[inline]
    fn next_is_z(&self) -> bool {
        self.at == self.text.len()
    }

    fn fetch_block_scalar_line(&mut self, out: &mut String) -> usize {
        let mut taken = self.take_ascii(out, |byte| byte < b' ');
        while let Some(next) = self.raw_read_non_breakz_ch() {
            out.push(next);
            taken += 1;
        }
        taken
    }

    fn fetch_plain_scalar_chunk(
        &mut self,
        out: &mut String,
        _: usize,
        in_flow: bool,
    ) -> (bool, usize) {
        let mut taken = 0;
        loop {
            taken += self.take_ascii(out, |byte| {
                byte <= b' ' || matches!(byte, b':' | b',' | b'[' | b']' | b'{' | b'}')
            });
            if self.next_is_blank_or_breakz() || !self.next_can_be_plain_scalar(in_flow) {
                return (true, taken);
            }
            out.push(self.raw_read_ch());
            taken += 1;
        }
    }
}

impl BorrowedInput<'static> for Window<'_> {
    fn slice_borrowed(&self, _: usize, _: usize) -> Option<&'static str> {
        None
    }
}

#[cfg(test)]
mod tests {
    use granit_parser::Parser;
    use proptest::{
        prelude::*,
        test_runner::{Config, RngSeed},
    };

    use super::*;

    proptest! {
        #![proptest_config(Config { cases: 500, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn the_parser_finds_what_it_does_through_its_own_adapter(
            end in r#"( {0,3}(- )?[aé語]{1,3}:( ([a:é,\]\t]{1,9}|\|\n    é a|'é'|"a"|\[a, é\]))?( #é)?\r?\n){1,4}a?"#,
            lines in prop_oneof![20 => Just(0), 1 => 1800..1830_usize],
        ) {
            let text = format!("{}---\n{end}", "- aé: b\n".repeat(lines));
            let (signals, mut bytes) = (Signals::default(), text.as_bytes());
            let ours: Vec<_> = Parser::new(Window::new(&mut bytes, &signals)).collect();
            prop_assert!(ours == Parser::new_from_iter(text.chars()).collect::<Vec<_>>());
        }
    }
}
