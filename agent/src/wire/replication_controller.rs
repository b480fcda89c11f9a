//! ReplicationControllers, whose tolerations OpenShift gives to their deployer pods.

use nodemuster_core::model::{
    name::Name,
    object::Object,
    pod::{ParentKind, Workload},
};
use serde::{Deserialize, Serialize};

use super::{
    descriptor::{Descriptor, Need, Options, Scope, Source, Wire, parse},
    meta::{Metadata, or_default},
    pod_spec::{Templated, template_tolerations},
};

pub static KIND: Descriptor = Descriptor {
    kind: "ReplicationController",
    group: "",
    version: "v1",
    other_group: None,
    plural: "replicationcontrollers",
    scope: Scope::Namespaced,
    need: Need::Optional,
    source: Source::LookedUp,
    parse: parse::<ReplicationController>,
};

#[derive(Deserialize, Serialize)]
struct ReplicationController {
    #[serde(default, deserialize_with = "or_default")]
    metadata: Metadata,
    spec: Option<Templated>,
}

impl Wire for ReplicationController {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn trim(&mut self) {
        self.metadata.keep_only_name();
    }

    fn convert(self, name: Name, _: Options) -> Result<Option<Object>, String> {
        let (kind, tolerations) =
            (ParentKind::ReplicationController, template_tolerations(self.spec));
        Ok(Some(Object::Workload(Workload { kind, name, tolerations })))
    }
}
