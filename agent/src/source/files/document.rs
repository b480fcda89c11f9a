//! One YAML document or JSON value: an object, a list of them, or something to skip.
//!
//! Each object is cut down as soon as it has been read, so a dump is never held whole.

use std::{cell::RefCell, fmt, io};

use nodemuster_core::Object;
use serde::{
    Deserialize, Deserializer,
    de::{
        DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor, value::MapDeserializer,
    },
};
use serde_json::Value;

use crate::{
    convert::{
        self, Options,
        wire::{ApiKind, Raw},
    },
    source::text::Flaw,
};

#[derive(Default)]
pub struct Document {
    pub objects: Vec<Object>,
    /// Objects and lists of any kind.
    pub seen: usize,
    /// For a list: its kind, and whether more pages follow.
    pub page: Option<(String, bool)>,
    /// Items without a kind, whose list has yet to give its own.
    kindless: Vec<Fields>,
}

/// Fields that came before their object's kind.
type Fields = Vec<(String, Value)>;

/// The state of the file being read. It is global because the parsers' streams of documents take
/// no seed, and because their reader must know when an object ends.
pub struct Reading(());

#[derive(Default)]
struct State {
    options: Options,
    is_json: bool,
    object_bytes: usize,
    breach: Option<Flaw>,
}

thread_local!(static STATE: RefCell<State> = RefCell::default());

impl Reading {
    pub fn begin(options: Options, is_json: bool) -> Self {
        STATE.set(State { options, is_json, ..State::default() });
        Self(())
    }

    /// Counts bytes towards the object being read, and gives its size so far.
    pub fn grow(bytes: usize) -> usize {
        STATE.with_borrow_mut(|state| {
            state.object_bytes += bytes;
            state.object_bytes
        })
    }

    /// Records a breach of a limit, which the parser would reword.
    pub fn refuse(line: u64, cause: String) -> io::Error {
        let error = io::Error::other(cause.clone());
        STATE.with_borrow_mut(|state| state.breach = Some(Flaw { place: Some((line, 1)), cause }));
        error
    }

    pub fn breach(&self) -> Option<Flaw> {
        STATE.with_borrow_mut(|state| state.breach.take())
    }
}

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut document = Self::default();
        deserializer.deserialize_any(Entry { document: &mut document, list: None })?;
        Ok(document)
    }
}

/// Reads an object, a list object or an array into the document.
struct Entry<'a> {
    document: &'a mut Document,
    /// The list that it is an item of.
    list: Option<&'a Header>,
}

#[derive(Clone, Default)]
struct Header {
    api_version: Option<String>,
    kind: Option<String>,
}

impl Header {
    /// The header of an item of this list that has none of its own.
    fn of_items(&self) -> Option<Self> {
        let kind = self.kind.as_deref()?.strip_suffix("List").filter(|kind| !kind.is_empty())?;
        Some(Self { api_version: self.api_version.clone(), kind: Some(kind.to_owned()) })
    }

    fn is_list(&self) -> bool {
        self.kind.as_ref().is_some_and(|kind| kind.ends_with("List"))
    }

    fn read_kind(&self) -> Option<ApiKind> {
        ApiKind::of(self.kind.as_deref()?, self.api_version.as_deref())
    }
}

impl<'de> DeserializeSeed<'de> for Entry<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Entry<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a Kubernetes object")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_none<E>(self) -> Result<(), E> {
        Ok(())
    }

    /// Not the default, which would repeat the text, and that may be a whole file.
    fn visit_str<E: Error>(self, _: &str) -> Result<(), E> {
        Err(E::custom("expected a Kubernetes object, found plain text; is the file cut off?"))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(Entry { document: self.document, list: self.list })?.is_some()
        {
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let inherited = self.list.and_then(Header::of_items);
        let mut header = inherited.unwrap_or_default();
        let (mut raw, mut early, mut keys) = (Raw::default(), Fields::new(), Vec::<String>::new());
        while let Some(key) = map.next_key::<String>()? {
            if keys.contains(&key) {
                return Err(A::Error::custom(format!("{key} is given twice; is a `---` missing?")));
            }
            match key.as_str() {
                "apiVersion" => {
                    header.api_version = non_empty(map.next_value()?).or(header.api_version)
                }
                "kind" => header.kind = non_empty(map.next_value()?).or(header.kind),
                "items" if header.kind.is_none() || header.is_list() => {
                    map.next_value_seed(Entry { document: self.document, list: Some(&header) })?;
                }
                _ if header.kind.is_none() => early.push((key.clone(), map.next_value()?)),
                _ if header.is_list() || header.read_kind().is_some() => {
                    raw.read(&key, &mut map)?
                }
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
            keys.extend(
                ["apiVersion", "kind", "items", "metadata", "spec"]
                    .contains(&key.as_str())
                    .then_some(key),
            );
        }
        let has = |key: &str| keys.iter().any(|known| known == key);
        self.finish(&header, raw, early, has("items"), has("metadata")).map_err(A::Error::custom)
    }
}

fn non_empty(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

impl Entry<'_> {
    fn finish(
        self,
        header: &Header,
        raw: Raw,
        early: Fields,
        has_items: bool,
        has_metadata: bool,
    ) -> Result<(), String> {
        let is_json = STATE.with_borrow_mut(|state| {
            state.object_bytes = 0;
            state.is_json
        });
        let document = self.document;
        match &header.kind {
            Some(kind) if header.is_list() => {
                let more =
                    complete(raw, early)?.metadata.more.is_some_and(|token| !token.is_empty());
                document.page = Some((kind.clone(), more));
                document.seen += 1;
            }
            Some(_) => return document.add(header, raw, early),
            // kubectl writes a list's kind after its items. JSON shows by itself where it is cut.
            None if has_items && header.api_version.is_some() && !is_json => {
                return Err("the list has no kind, so the file is cut off".into());
            }
            None if has_items => {}
            None if self.list.is_some() => {
                document.kindless.push(early);
                return Ok(());
            }
            None if header.api_version.is_some() || has_metadata => {
                return Err("an object has no kind; is the file cut off?".into());
            }
            // Not Kubernetes' at all, such as the lines that Helm prints when it pulls a chart.
            None => return Ok(()),
        }
        for fields in std::mem::take(&mut document.kindless) {
            let item = header.of_items().ok_or("an item has no kind, and its list names none")?;
            document.add(&item, Raw::default(), fields)?;
        }
        Ok(())
    }
}

impl Document {
    fn add(&mut self, header: &Header, raw: Raw, early: Fields) -> Result<(), String> {
        self.seen += 1;
        if let Some(kind) = header.read_kind() {
            let options = STATE.with_borrow(|state| state.options);
            self.objects.extend(convert::object(kind, complete(raw, early)?, options)?);
        }
        Ok(())
    }
}

/// Reads the fields that had to wait for their object's kind.
fn complete(mut raw: Raw, early: Fields) -> Result<Raw, String> {
    let mut map = MapDeserializer::<_, serde_json::Error>::new(early.into_iter());
    while let Some(key) = map.next_key::<String>().map_err(|error| error.to_string())? {
        raw.read(&key, &mut map).map_err(|error| format!("in {key}: {error}"))?;
    }
    Ok(raw)
}
