//! One YAML document or JSON value: an object, a list of them, or something to skip.
//!
//! Each object is cut down as soon as it has been read, so a dump is never held whole.

use std::fmt;

use nodemuster_core::Object;
use serde::{
    Deserialize, Deserializer,
    de::{
        DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor, value::MapDeserializer,
    },
};
use serde_json::Value;

use super::reading::Reading;
use crate::convert::{
    self,
    wire::{ApiKind, Raw},
};

#[derive(Default)]
pub struct Document {
    pub objects: Vec<Object>,
    /// Objects and lists of any kind.
    pub seen: usize,
    /// For a list: its kind, and whether more pages follow.
    pub page: Option<(String, bool)>,
    /// What is wrong with a whole YAML document. The parser would give such an error no line.
    pub flaw: Option<String>,
    /// Items without a kind, whose list has yet to give its own.
    kindless: Vec<Fields>,
}

/// Fields that came before their object's kind.
type Fields = Vec<(String, Value)>;

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut document = Self::default();
        deserializer.deserialize_any(Entry { document: &mut document, list: None })?;
        Ok(document)
    }
}

/// Reads an object, a list object or an array into the document.
pub struct Entry<'a> {
    pub document: &'a mut Document,
    /// The list that it is an item of.
    pub list: Option<&'a Header>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    api_version: Option<String>,
    kind: Option<String>,
}

impl Header {
    /// The header of an item of this list that has none of its own.
    fn of_items(&self) -> Option<Self> {
        let kind = self.kind.as_deref()?.strip_suffix("List").filter(|kind| !kind.is_empty())?;
        Some(Self { api_version: self.api_version.clone(), kind: Some(kind.to_owned()) })
    }

    pub fn may_be_list(&self) -> bool {
        self.kind.is_none() || self.is_list()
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
        self.refuse("expected a Kubernetes object, found plain text; is the file cut off?".into())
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
        // The items of a JSON list are read before the list itself.
        let others = self.list.map_or(0, |_| self.document.kindless.len());
        let (mut raw, mut early, mut keys) = (Raw::default(), Fields::new(), Vec::<String>::new());
        while let Some(key) = map.next_key::<String>()? {
            if keys.contains(&key) {
                return map
                    .next_value_seed(Refuse(format!("{key} is given twice; is a `---` missing?")));
            }
            match key.as_str() {
                "apiVersion" => {
                    header.api_version = non_empty(map.next_value()?).or(header.api_version)
                }
                "kind" => header.kind = non_empty(map.next_value()?).or(header.kind),
                "items" if header.may_be_list() => {
                    map.next_value_seed(Entry { document: self.document, list: Some(&header) })?;
                }
                _ if header.kind.is_none() => early.push((key.clone(), map.next_value()?)),
                "metadata" if header.is_list() => raw.read(&key, &mut map)?,
                _ if header.read_kind().is_some() => raw.read(&key, &mut map)?,
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
            keys.extend(
                ["apiVersion", "kind", "items", "metadata", "spec"]
                    .contains(&key.as_str())
                    .then_some(key),
            );
        }
        let has = |key: &str| keys.iter().any(|known| known == key);
        Reading::end_object();
        let shape = Shape {
            kindless: self.document.kindless.split_off(others),
            is_item: self.list.is_some(),
            has_items: has("items"),
            has_metadata: has("metadata"),
        };
        self.document.finish(&header, raw, early, shape).or_else(|cause| self.refuse(cause))
    }
}

impl Entry<'_> {
    fn refuse<E: Error>(self, cause: String) -> Result<(), E> {
        if Reading::is_json() || self.list.is_some() {
            return Err(E::custom(cause));
        }
        self.document.flaw.get_or_insert(cause);
        Ok(())
    }
}

fn non_empty(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

/// Fails where the next value stands, which gives the error that line.
struct Refuse(String);

impl<'de> DeserializeSeed<'de> for Refuse {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, _: D) -> Result<(), D::Error> {
        Err(D::Error::custom(self.0))
    }
}

/// What there is to go by where a kind is missing.
struct Shape {
    /// Its own items that have none.
    kindless: Vec<Fields>,
    is_item: bool,
    has_items: bool,
    has_metadata: bool,
}

impl Document {
    /// Takes in a mapping that has been read to its end.
    fn finish(
        &mut self,
        header: &Header,
        raw: Raw,
        early: Fields,
        shape: Shape,
    ) -> Result<(), String> {
        match &header.kind {
            Some(kind) if header.is_list() => {
                let early = early.into_iter().filter(|(key, _)| key == "metadata").collect();
                let more =
                    complete(raw, early)?.metadata.more.is_some_and(|token| !token.is_empty());
                self.page = Some((kind.clone(), more));
                self.seen += 1;
            }
            Some(_) => return self.add(header, raw, early),
            // kubectl writes a list's kind after its items. JSON shows by itself where it is cut.
            None if shape.has_items && header.api_version.is_some() && !Reading::is_json() => {
                let end = Reading::lines();
                return Err(format!(
                    "the file is cut off: this list ends by line {end} with no kind"
                ));
            }
            None if shape.has_items => {}
            None if shape.is_item => {
                self.kindless.push(early);
                return Ok(());
            }
            None if header.api_version.is_some() || shape.has_metadata => {
                return Err("an object has no kind; is the file cut off?".into());
            }
            // Not Kubernetes' at all, such as the lines that Helm prints when it pulls a chart.
            None => return Ok(()),
        }
        for fields in shape.kindless {
            let item = header.of_items().ok_or("an item has no kind, and its list names none")?;
            self.add(&item, Raw::default(), fields)?;
        }
        Ok(())
    }

    fn add(&mut self, header: &Header, raw: Raw, early: Fields) -> Result<(), String> {
        self.seen += 1;
        if let Some(kind) = header.read_kind() {
            let options = Reading::options();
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
