//! What `snapshot` prints: a Kubernetes `List` of the fields that are read, one object on a line.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Write},
};

use jiff::Timestamp;
use nodemuster_core::model::{name::Name, object::Object, pod::Role};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{descriptor::Descriptor, registry};

/// What a snapshot says of itself, under `nodemuster` in the list's metadata.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Heading {
    pub time: Timestamp,
    pub cluster: Option<String>,
    /// Whether pods were read, which the items do not show if none was worth keeping.
    pub has_pods: bool,
    /// What its source lacked.
    #[serde(default)]
    pub notes: Vec<String>,
}

#[derive(Default)]
pub struct Snapshot {
    /// By each kind's place in the registry, and then by name.
    items: BTreeMap<(usize, Name), Kept>,
    pub has_pods: bool,
    pub notes: Vec<String>,
}

struct Kept {
    json: String,
    subject: Subject,
}

/// An Event or a parent is written only if its pod is.
enum Subject {
    Itself,
    /// A pod, and for a waiting one its parent.
    Pod(Option<Name>),
    EventOf(Name),
    Parent,
}

impl Snapshot {
    /// Adds an object's `slim` fields, if `object` is one that verdicts read. A file's pool
    /// definition is no object yet, and is kept as it is.
    pub fn add(
        &mut self,
        kind: &Descriptor,
        name: &Name,
        object: Option<&Object>,
        mut slim: Value,
    ) {
        let key =
            (registry::all().position(|known| known == kind).unwrap_or_default(), name.clone());
        let subject = match object {
            Some(Object::Pod(pod)) => match &pod.role {
                Role::Other => return drop(self.items.remove(&key)),
                Role::Waiting(pod) => {
                    Subject::Pod(pod.parent.as_ref().map(|parent| parent.name.clone()))
                }
                _ => Subject::Pod(None),
            },
            Some(Object::PodEvent(event)) => Subject::EventOf(event.pod.clone()),
            Some(Object::Workload(_)) => Subject::Parent,
            _ => Subject::Itself,
        };
        prune(&mut slim);
        let header =
            json!({"apiVersion": kind.api_resource().api_version, "kind": kind.kind}).to_string();
        // The header goes first, where a reader finds it at once.
        let json = format!("{},{}", &header[..header.len() - 1], &slim.to_string()[1..]);
        self.items.insert(key, Kept { json, subject });
    }

    pub fn write(
        self,
        out: &mut dyn Write,
        time: Timestamp,
        cluster: Option<String>,
    ) -> io::Result<()> {
        let (mut pods, mut parents) = (BTreeSet::new(), BTreeSet::new());
        for ((_, name), kept) in &self.items {
            if let Subject::Pod(parent) = &kept.subject {
                pods.insert(name);
                parents.extend(parent);
            }
        }
        let items = self.items.iter().filter(|((_, name), kept)| match &kept.subject {
            Subject::EventOf(pod) => pods.contains(pod),
            Subject::Parent => parents.contains(name),
            Subject::Itself | Subject::Pod(_) => true,
        });
        let heading = Heading { time, cluster, has_pods: self.has_pods, notes: self.notes.clone() };
        let metadata = json!({"nodemuster": heading});
        write!(out, r#"{{"apiVersion":"v1","kind":"List","metadata":{metadata},"items":["#)?;
        for (index, (_, kept)) in items.enumerate() {
            write!(out, "{}\n{}", if index == 0 { "" } else { "," }, kept.json)?;
        }
        writeln!(out, "\n]}}")
    }
}

/// Drops nulls, and the empty values that mean the same as none. `hostPath: {}` does not.
fn prune(value: &mut Value) {
    const SAME_AS_NONE: [&str; 11] = [
        "allocatable",
        "annotations",
        "capacity",
        "labels",
        "lastState",
        "limits",
        "matchLabels",
        "nodeSelector",
        "resources",
        "securityContext",
        "volumes",
    ];
    match value {
        Value::Array(items) => items.iter_mut().for_each(prune),
        Value::Object(fields) => fields.retain(|key, value| {
            prune(value);
            let is_empty = *value == json!({}) || *value == json!([]);
            !(value.is_null() || is_empty && SAME_AS_NONE.contains(&key.as_str()))
        }),
        _ => {}
    }
}
