//! Terse builders for API objects, in kubectl's notation.

use std::fmt;

use jiff::Timestamp;
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Object(pub Value);

impl fmt::Debug for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(&self.0, formatter)
    }
}

impl From<Object> for Value {
    fn from(object: Object) -> Self {
        object.0
    }
}

/// Any kind of object; `id` is `name` or `namespace/name`.
pub fn object(api_version: &str, kind: &str, id: &str) -> Object {
    let metadata = match id.split_once('/') {
        Some((namespace, name)) => json!({"namespace": namespace, "name": name}),
        None => json!({"name": id}),
    };
    Object(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}))
}

pub fn namespace(name: &str) -> Object {
    object("v1", "Namespace", name)
}

/// A Ready Linux node with room for 110 pods.
pub fn node(name: &str) -> Object {
    let room = json!({"cpu": "4", "memory": "16Gi", "pods": "110"});
    let status =
        json!({"capacity": room, "allocatable": room, "conditions": [ready_condition("True")]});
    object("v1", "Node", name)
        .label("kubernetes.io/os=linux")
        .label(&format!("kubernetes.io/hostname={name}"))
        .set("/status", status)
}

/// A DaemonSet whose pods carry the label `app=NAME`.
pub fn daemon_set(id: &str) -> Object {
    workload("DaemonSet", id)
}

/// A Deployment of one pod, labelled in the same way.
pub fn deployment(id: &str) -> Object {
    workload("Deployment", id)
}

fn workload(kind: &str, id: &str) -> Object {
    let labels = json!({"app": id.rsplit('/').next()});
    object("apps/v1", kind, id)
        .set("/spec/selector/matchLabels", labels.clone())
        .set("/spec/template/metadata/labels", labels)
        .with_container()
}

/// A Karpenter NodePool whose nodes get these labels and taints.
pub fn node_pool(name: &str, labels: &[&str], taints: &[&str]) -> Object {
    let node = labels.iter().copied().fold(object("v1", "Node", name), Object::label);
    let node = taints.iter().copied().fold(node, Object::taint).0;
    let template =
        json!({"metadata": {"labels": node["metadata"]["labels"]}, "spec": node["spec"]});
    object("karpenter.sh/v1", "NodePool", name).set("/spec/template", template)
}

pub fn job(id: &str) -> Object {
    object("batch/v1", "Job", id).with_container().pod_spec("restartPolicy", "Never")
}

pub fn pod(id: &str) -> Object {
    object("v1", "Pod", id).with_container()
}

impl Object {
    /// Sets the field at a path such as `/spec/replicas`, making the objects above it.
    pub fn set(mut self, path: &str, value: impl Into<Value>) -> Self {
        *self.field(path) = value.into();
        self
    }

    /// Sets a field of the pod's spec, or of the pod template's.
    pub fn pod_spec(self, field: &str, value: impl Into<Value>) -> Self {
        let path = self.in_pod_spec(field);
        self.set(&path, value)
    }

    /// Sets a field of the only container.
    pub fn container(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.field(&self.in_pod_spec("containers"))[0][field] = value.into();
        self
    }

    /// `key[=value]`
    pub fn label(self, label: &str) -> Self {
        self.insert("/metadata/labels", label)
    }

    /// `key[=value]`
    pub fn annotation(self, annotation: &str) -> Self {
        self.insert("/metadata/annotations", annotation)
    }

    /// A node selector entry: `key[=value]`.
    pub fn selecting(self, label: &str) -> Self {
        let path = self.in_pod_spec("nodeSelector");
        self.insert(&path, label)
    }

    /// `key[=value]:Effect`
    pub fn taint(self, taint: &str) -> Self {
        let (pair, effect) = taint.rsplit_once(':').expect("a taint has an effect");
        let (key, value) = key_and_value(pair);
        self.push("/spec/taints", json!({"key": key, "value": value, "effect": effect}))
    }

    /// `key[=value][:Effect]`. Without a value the operator is `Exists`, so `""` tolerates everything.
    pub fn tolerating(self, toleration: &str) -> Self {
        self.tolerate(parse_toleration(toleration))
    }

    pub fn tolerating_for(self, toleration: &str, seconds: u32) -> Self {
        let mut toleration = parse_toleration(toleration);
        toleration["tolerationSeconds"] = seconds.into();
        self.tolerate(toleration)
    }

    pub fn critical(self) -> Self {
        self.pod_spec("priorityClassName", "system-node-critical")
    }

    fn tolerate(self, toleration: Value) -> Self {
        let path = self.in_pod_spec("tolerations");
        self.push(&path, toleration)
    }

    fn with_container(self) -> Self {
        self.pod_spec("containers", json!([{"name": "main", "image": "example.invalid/main:1"}]))
    }

    fn in_pod_spec(&self, field: &str) -> String {
        let template = if self.0["kind"] == "Pod" { "" } else { "/spec/template" };
        format!("{template}/spec/{field}")
    }

    fn insert(mut self, path: &str, pair: &str) -> Self {
        let (key, value) = key_and_value(pair);
        self.field(path)[key] = value.into();
        self
    }

    fn push(mut self, path: &str, item: Value) -> Self {
        match self.field(path) {
            Value::Array(items) => items.push(item),
            absent => *absent = json!([item]),
        }
        self
    }

    fn field(&mut self, path: &str) -> &mut Value {
        path.split('/').skip(1).fold(&mut self.0, |value, key| &mut value[key])
    }
}

fn key_and_value(pair: &str) -> (&str, &str) {
    pair.split_once('=').unwrap_or((pair, ""))
}

fn parse_toleration(text: &str) -> Value {
    let (pair, effect) = text.rsplit_once(':').unwrap_or((text, ""));
    let (key, value) = key_and_value(pair);
    let operator = if pair.contains('=') { "Equal" } else { "Exists" };
    json!({"key": key, "operator": operator, "value": value, "effect": effect})
}

/// The time as the API writes it.
pub(crate) fn now() -> String {
    format!("{:.0}", Timestamp::now())
}

pub(crate) fn ready_condition(status: &str) -> Value {
    json!({"type": "Ready", "status": status, "lastTransitionTime": now()})
}
