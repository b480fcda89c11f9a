//! CSIDrivers, which confirm that a name is a driver's.

use nodemuster_core::{
    inventory::Kind,
    model::{name::Name, object::Object},
};
use serde::{Deserialize, Serialize};

use super::{
    descriptor::{Descriptor, Need, Options, Scope, Source, Wire, parse},
    meta::{Metadata, or_default},
};

pub static KIND: Descriptor = Descriptor {
    kind: "CSIDriver",
    group: "storage.k8s.io",
    version: "v1",
    other_group: None,
    plural: "csidrivers",
    scope: Scope::Cluster,
    need: Need::Optional,
    source: Source::Listed(Kind::CsiDriver),
    parse: parse::<CsiDriver>,
};

#[derive(Deserialize, Serialize)]
struct CsiDriver {
    #[serde(default, deserialize_with = "or_default")]
    metadata: Metadata,
}

impl Wire for CsiDriver {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn trim(&mut self) {
        self.metadata.keep_only_name();
    }

    fn convert(self, name: Name, _: Options) -> Result<Option<Object>, String> {
        Ok(Some(Object::CsiDriver(name.name().into())))
    }
}
