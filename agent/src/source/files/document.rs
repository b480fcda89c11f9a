//! A file's values: objects, lists of them, and things to skip.
//!
//! Each object is cut down as soon as it has been read, so a dump is never held whole.

use std::collections::BTreeMap;

use nodemuster_core::Object;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::{
    json::{PLAIN_TEXT, Piece, Pieces, lines},
    outline::{Header, Outline},
};
use crate::{
    text::Flaw,
    wire::{
        descriptor::{Descriptor, Need, Options},
        item,
        meta::ListMetadata,
        registry,
    },
};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Json,
    Yaml,
}

/// What all files so far have held.
#[derive(Default)]
pub struct Contents {
    pub objects: Vec<Object>,
    /// Objects of optional kinds that could not be read, each with its place and the cause.
    pub unreadable: Vec<(&'static Descriptor, String)>,
    /// Objects and lists of any kind.
    pub seen: usize,
    /// The file of each kind of list whose last page so far was not the last.
    pub unfinished: BTreeMap<String, String>,
}

/// Reads one file into the [`Contents`].
pub struct Documents<'a> {
    pub contents: &'a mut Contents,
    pub file: &'a str,
    pub format: Format,
    pub options: Options,
    /// Items without a kind, whose list has yet to give its own.
    pub kindless: Vec<(String, u64)>,
}

impl Pieces for Documents<'_> {
    fn item(&mut self, piece: Piece, list: &Header) -> Result<(), Flaw> {
        match descriptor(&Header::peek(piece.text.as_bytes(), list.of_items())) {
            Some(kind) => self.object(kind, piece),
            None => self.any(piece, Some(list)),
        }
    }

    fn value(&mut self, piece: Piece) -> Result<(), Flaw> {
        self.any(piece, None)?;
        match self.kindless.first() {
            Some((_, line)) => Err(Flaw::on_line(*line, NO_KIND)),
            None => Ok(()),
        }
    }
}

const NO_KIND: &str = "an item has no kind, and its list names none";

fn descriptor(header: &Header) -> Option<&'static Descriptor> {
    registry::find(header.kind.as_deref()?, header.api_version.as_deref())
}

impl Documents<'_> {
    /// `list` is the list that the piece is an item of.
    fn any(&mut self, piece: Piece, list: Option<&Header>) -> Result<(), Flaw> {
        if piece.text.starts_with('{') {
            return self.mapping(piece, list);
        }
        let values: Option<Vec<&RawValue>> = serde_json::from_str(piece.text).map_err(|error| {
            if error.is_data() { piece.flaw(PLAIN_TEXT) } else { piece.place(error) }
        })?;
        let mut values = values.into_iter().flatten().filter(|value| value.get() != "null");
        values.try_for_each(|value| {
            self.any(piece.narrow(value.get()), Some(list.unwrap_or(&Header::default())))
        })
    }

    fn mapping(&mut self, piece: Piece, list: Option<&Header>) -> Result<(), Flaw> {
        let mut outline = Outline::read(piece.text).map_err(|error| piece.place(error))?;
        outline.header = outline.header.or(list.and_then(Header::of_items));
        if let Some(kind) = descriptor(&outline.header) {
            return self.object(kind, piece);
        }
        match &outline.header.kind {
            _ if outline.header.may_be_list() && outline.items.is_some() => {
                return self.list(piece, &outline, list.is_none());
            }
            Some(_) => self.contents.seen += 1,
            None if list.is_some() => self.kindless.push((piece.text.to_owned(), piece.line)),
            None if outline.header.api_version.is_some() || outline.metadata.is_some() => {
                return Err(piece.flaw("an object has no kind; is the file cut off?"));
            }
            // Not Kubernetes' at all, such as the lines that Helm prints when it pulls a chart.
            None => {}
        }
        Ok(())
    }

    fn list(&mut self, piece: Piece, outline: &Outline, is_top: bool) -> Result<(), Flaw> {
        let Outline { header, metadata, items } = outline;
        items.map_or(Ok(()), |items| self.any(piece.narrow(items.get()), Some(header)))?;
        match &header.kind {
            Some(kind) => {
                let metadata = metadata.map_or("null", RawValue::get);
                let metadata: Option<ListMetadata> =
                    serde_json::from_str(metadata).map_err(|error| piece.place(error))?;
                match metadata.and_then(|list| list.more).filter(|token| !token.is_empty()) {
                    Some(_) => self.contents.unfinished.insert(kind.clone(), self.file.to_owned()),
                    None => self.contents.unfinished.remove(kind),
                };
                self.contents.seen += 1;
            }
            // kubectl writes a list's kind after its items. JSON shows by itself where it is cut.
            None if header.api_version.is_some() && self.format == Format::Yaml => {
                let end = piece.line + lines(piece.text.as_bytes());
                return Err(Flaw::on_line(end, "the file is cut off: this list ends with no kind"));
            }
            None => {}
        }
        if is_top && header.of_items().is_some() {
            for (text, line) in std::mem::take(&mut self.kindless) {
                self.item(Piece { text: &text, line }, header)?;
            }
        }
        Ok(())
    }

    fn object(&mut self, kind: &'static Descriptor, piece: Piece) -> Result<(), Flaw> {
        self.contents.seen += 1;
        let parsed = item::read_written(kind, piece.text, self.options);
        let object = parsed
            .map_err(|flaw| flaw.starting_at(piece.line))
            .and_then(|parsed| parsed.object.map_err(|cause| piece.flaw(cause)));
        match (object, kind.need) {
            (Ok(object), _) => self.contents.objects.extend(object),
            (Err(flaw), Need::Required) => return Err(flaw),
            (Err(flaw), Need::Optional) => {
                serde_json::from_str::<IgnoredAny>(piece.text).map_err(|e| piece.place(e))?;
                self.contents.unreadable.push((kind, flaw.in_file(self.file)));
            }
        }
        Ok(())
    }
}
