//! The scripted server's objects, and their history.

use std::collections::BTreeMap;

use nodemuster_core::model::selector::Selector;
use serde_json::{Value, json};

use super::request::Request;

/// Resource, namespace and name.
type Key = (String, String, String);

#[derive(Clone, Default)]
pub struct Store {
    pub version: u64,
    /// The custom resources that are installed.
    pub installed: Vec<&'static str>,
    objects: BTreeMap<Key, Value>,
    history: Vec<(u64, &'static str, Value)>,
}

fn key_of(object: &Value) -> Key {
    let resource = format!("{}s", field(object, "kind").to_lowercase());
    (resource, field(object, "metadata.namespace").into(), field(object, "metadata.name").into())
}

/// A string by its dotted path, or `""`.
pub fn field<'a>(object: &'a Value, path: &str) -> &'a str {
    path.split('.').fold(object, |value, key| &value[key]).as_str().unwrap_or_default()
}

impl Store {
    pub fn is_installed(&self, resource: &str) -> bool {
        !["nodepools", "machinesets"].contains(&resource) || self.installed.contains(&resource)
    }

    pub fn apply(&mut self, mut object: Value) {
        self.version += 1;
        object["metadata"]["resourceVersion"] = self.version.to_string().into();
        let is_new = self.objects.insert(key_of(&object), object.clone()).is_none();
        self.history.push((self.version, if is_new { "ADDED" } else { "MODIFIED" }, object));
    }

    pub fn delete(&mut self, like: &Value) {
        let mut object = self.objects.remove(&key_of(like)).expect("it exists");
        self.version += 1;
        object["metadata"]["resourceVersion"] = self.version.to_string().into();
        self.history.push((self.version, "DELETED", object));
    }

    pub fn all(&self, resource: &str) -> Vec<Value> {
        let objects = self.objects.iter().filter(|(key, _)| key.0 == resource);
        objects.map(|(_, object)| object.clone()).collect()
    }

    pub fn get(&self, request: &Request) -> Option<Value> {
        let namespace = request.namespace.clone().unwrap_or_default();
        self.objects.get(&(request.resource.clone(), namespace, request.name.clone()?)).cloned()
    }

    pub fn list(&self, request: &Request, page_size: Option<usize>) -> Value {
        let number = |key| request.query.get(key).map(|it| it.parse::<usize>().unwrap());
        let all = self.all(&request.resource).into_iter().map(in_core_group);
        let all: Vec<_> = all.filter(|object| selects(request, object)).collect();
        let start = number("continue").unwrap_or(0);
        let end = number("limit").map_or(all.len(), |limit| start + page_size.unwrap_or(limit));
        let more = (end < all.len()).then(|| end.to_string());
        let metadata = json!({"resourceVersion": self.version.to_string(), "continue": more});
        json!({"metadata": metadata, "items": all[start..end.min(all.len())]})
    }

    pub fn changes<'a>(
        &'a self,
        request: &'a Request,
        after: u64,
    ) -> impl Iterator<Item = (&'static str, &'a Value)> {
        let newer =
            &self.history[self.history.partition_point(|(version, ..)| *version <= after)..];
        let watched = |object| key_of(object).0 == request.resource && selects(request, object);
        newer.iter().filter(move |(.., object)| watched(object)).map(|(_, kind, it)| (*kind, it))
    }

    /// The object, or the status code of the refusal.
    pub fn write(&mut self, request: &Request) -> Result<Value, u16> {
        let mut object = match request.verb {
            "create" if self.objects.contains_key(&key_of(&request.body)) => return Err(409),
            "create" => json!({"metadata": {"uid": format!("uid-{}", self.version)}}),
            _ => self.get(request).ok_or(404_u16)?,
        };
        match request.verb {
            "delete" => self.delete(&object),
            _ => {
                merge(&mut object, &request.body);
                self.apply(object.clone());
            }
        }
        Ok(object)
    }
}

/// A JSON merge patch, but that conditions merge by their type, as in a strategic one.
pub fn merge(object: &mut Value, patch: &Value) {
    let Some(patch) = patch.as_object() else { return *object = patch.clone() };
    for (key, value) in patch {
        match (key.as_str(), value, object.get_mut(key).and_then(Value::as_array_mut)) {
            ("conditions", Value::Array(new), Some(old)) => {
                for new in new {
                    match old.iter_mut().find(|old| old["type"] == new["type"]) {
                        Some(old) => merge(old, new),
                        None => old.push(new.clone()),
                    }
                }
            }
            (_, Value::Null, _) => drop(object.as_object_mut().and_then(|all| all.remove(key))),
            _ => merge(&mut object[key], value),
        }
    }
}

/// Events are listed in the core API group, where some fields have other names.
fn in_core_group(mut object: Value) -> Value {
    let renamed = [
        ("regarding", "involvedObject"),
        ("reportingController", "reportingComponent"),
        ("note", "message"),
    ];
    for (new, old) in renamed {
        if let Some(value) = object.as_object_mut().unwrap().remove(new) {
            object[old] = value;
        }
    }
    object
}

fn selects(request: &Request, object: &Value) -> bool {
    let mut fields = request.fields().split(',').filter_map(|term| term.split_once('='));
    let labels = object["metadata"]["labels"].as_object().into_iter().flatten();
    let labels =
        labels.map(|(key, value)| (key.clone(), value.as_str().unwrap().to_owned())).collect();
    let selector = request.query.get("labelSelector");
    request.namespace.as_ref().is_none_or(|it| it == field(object, "metadata.namespace"))
        && fields.all(|(path, value)| field(object, path) == value)
        && selector.is_none_or(|it| it.parse::<Selector>().unwrap().matches(&labels))
}
