//! What a JSON object says about itself, before its kind's fields are read.

use std::fmt;

use serde::{
    Deserializer,
    de::{Error, IgnoredAny, MapAccess, Visitor},
};
use serde_json::value::RawValue;

#[derive(Clone, Debug, Default)]
pub struct Header {
    pub api_version: Option<String>,
    pub kind: Option<String>,
}

impl Header {
    /// As far as `text` shows it, which may be cut off or broken. Reading stops as soon as both
    /// fields are known, so this costs next to nothing for what kubectl prints.
    pub fn peek(text: &[u8], inherited: Option<Self>) -> Self {
        let mut outline = Outline::default();
        let visitor = Fields { outline: &mut outline, until: Until::Header(inherited.is_some()) };
        // A flaw is met again, and reported, when the object itself is read.
        let _ = serde_json::Deserializer::from_slice(text).deserialize_map(visitor);
        outline.header.or(inherited)
    }

    pub fn or(self, inherited: Option<Self>) -> Self {
        let inherited = inherited.unwrap_or_default();
        Self {
            api_version: self.api_version.or(inherited.api_version),
            kind: self.kind.or(inherited.kind),
        }
    }

    /// The header of an item of this list that has none of its own.
    pub fn of_items(&self) -> Option<Self> {
        let kind = self.kind.as_deref()?.strip_suffix("List").filter(|kind| !kind.is_empty())?;
        Some(Self { api_version: self.api_version.clone(), kind: Some(kind.to_owned()) })
    }

    pub fn may_be_list(&self) -> bool {
        self.kind.as_ref().is_none_or(|kind| kind.ends_with("List"))
    }
}

#[derive(Default)]
pub struct Outline<'a> {
    pub header: Header,
    pub metadata: Option<&'a RawValue>,
    pub items: Option<&'a RawValue>,
    /// It has the keys of what `terraform show -json` prints.
    pub is_terraform: bool,
}

impl<'a> Outline<'a> {
    /// Also checks the syntax of the whole object.
    pub fn read(text: &'a str) -> serde_json::Result<Self> {
        let (mut outline, mut parser) = (Self::default(), serde_json::Deserializer::from_str(text));
        parser.deserialize_map(Fields { outline: &mut outline, until: Until::End })?;
        parser.end().map(|()| outline)
    }
}

enum Until {
    /// Where its list names its kind, an item's own is looked for only ahead of its metadata.
    Header(bool),
    End,
}

struct Fields<'o, 'a> {
    outline: &'o mut Outline<'a>,
    until: Until,
}

impl<'a> Visitor<'a> for Fields<'_, 'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a Kubernetes object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<(), A::Error> {
        let Self { outline, until } = self;
        let non_empty = |text: Option<String>| text.filter(|text| !text.is_empty());
        let mut seen = vec![];
        while let Some(key) = map.next_key::<String>()? {
            if seen.contains(&key) {
                return Err(A::Error::custom(format!("{key} is given twice; is a `---` missing?")));
            }
            match key.as_str() {
                "apiVersion" => outline.header.api_version = non_empty(map.next_value()?),
                "kind" => outline.header.kind = non_empty(map.next_value()?),
                "metadata" if matches!(until, Until::Header(true)) => break,
                "metadata" => outline.metadata = Some(map.next_value()?),
                "items" => outline.items = Some(map.next_value()?),
                // What `2>&1` adds to YAML reads as one more key.
                _ if key.starts_with("Error from server") => {
                    return Err(A::Error::custom(
                        "this is an error from kubectl, so the dump lacks objects",
                    ));
                }
                "terraform_version" | "resource_changes" => {
                    outline.is_terraform = true;
                    map.next_value::<IgnoredAny>()?;
                }
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
            let Header { api_version, kind } = &outline.header;
            if matches!(until, Until::Header(_)) && api_version.is_some() && kind.is_some() {
                break;
            }
            if ["apiVersion", "kind", "items", "metadata", "spec"].contains(&key.as_str()) {
                seen.push(key);
            }
        }
        Ok(())
    }
}
