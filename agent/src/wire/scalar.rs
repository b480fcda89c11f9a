//! Flags and numbers, which a file may also give as text.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{Error, IgnoredAny, Visitor},
    ser::SerializeMap,
};

/// A list that may be absent or null.
pub type List<T> = Option<Vec<T>>;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Flag(pub bool);

pub fn is_set(flag: Option<Flag>) -> bool {
    flag.is_some_and(|flag| flag.0)
}

impl<'de> Deserialize<'de> for Flag {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Words;
        impl Visitor<'_> for Words {
            type Value = bool;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("true or false")
            }

            fn visit_bool<E>(self, value: bool) -> Result<bool, E> {
                Ok(value)
            }

            /// kubectl reads YAML 1.1.
            fn visit_str<E: Error>(self, word: &str) -> Result<bool, E> {
                match word.to_ascii_lowercase().as_str() {
                    "true" | "yes" | "y" | "on" => Ok(true),
                    "false" | "no" | "n" | "off" => Ok(false),
                    _ => Err(E::custom("expected true or false")),
                }
            }
        }
        deserializer.deserialize_any(Words).map(Self)
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Integer(pub i64);

/// The number, or zero where it is absent or out of range.
pub fn or_zero<T: TryFrom<i64> + Default>(number: Option<Integer>) -> T {
    number.and_then(|number| number.0.try_into().ok()).unwrap_or_default()
}

impl<'de> Deserialize<'de> for Integer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Digits;
        impl Visitor<'_> for Digits {
            type Value = i64;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a whole number")
            }

            fn visit_i64<E>(self, value: i64) -> Result<i64, E> {
                Ok(value)
            }

            fn visit_u64<E: Error>(self, value: u64) -> Result<i64, E> {
                value.try_into().map_err(|_| E::custom("the number is too large"))
            }

            fn visit_str<E: Error>(self, digits: &str) -> Result<i64, E> {
                digits.parse().map_err(|_| E::custom("expected a whole number"))
            }
        }
        deserializer.deserialize_any(Digits).map(Self)
    }
}

/// A value that matters only by being there. It is written as `{}`.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Present(IgnoredAny);

impl Serialize for Present {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_map(Some(0))?.end()
    }
}
