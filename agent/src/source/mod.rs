//! Where objects come from: files, an API server, the node itself.

pub mod cgroups;
pub mod files;
pub mod live;
pub mod text;

use std::{fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, Visitor, value::MapAccessDeserializer},
};

/// Reads a mapping as `F` and checks it while the parser is still there, so that an error carries
/// the mapping's line. With `#[serde(try_from)]` it would carry the line of whatever encloses it.
pub fn checked<'de, D: Deserializer<'de>, F: Deserialize<'de>, T>(
    deserializer: D,
    check: impl FnOnce(F) -> Result<T, String>,
) -> Result<T, D::Error> {
    struct Checked<F, C>(C, PhantomData<F>);

    impl<'de, F: Deserialize<'de>, T, C: FnOnce(F) -> Result<T, String>> Visitor<'de>
        for Checked<F, C>
    {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a mapping")
        }

        fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
            self.0(F::deserialize(MapAccessDeserializer::new(map))?).map_err(A::Error::custom)
        }
    }
    deserializer.deserialize_map(Checked(check, PhantomData))
}
