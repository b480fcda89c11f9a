//! The fields of API objects that are read, as the API spells them.
//!
//! These stand in for the generated API types, which would hold a whole pod, its environment
//! included. One `Spec` and one `Status` serve every kind, and every field may be absent or null.

use std::collections::BTreeMap;

use jiff::Timestamp;
use nodemuster_core::{Effect, Taint as CoreTaint};
use serde::{
    Deserialize, Deserializer,
    de::{Error, IgnoredAny, MapAccess},
};

/// A list that may be absent or null.
pub type List<T> = Option<Vec<T>>;
pub type Labels = Option<BTreeMap<String, Option<String>>>;

/// The kinds that are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApiKind {
    Node,
    Namespace,
    DaemonSet,
    Pod,
    ControllerRevision,
    Event,
    Job,
    ReplicationController,
}

impl ApiKind {
    /// Other API groups have kinds of these names too.
    pub fn of(kind: &str, api_version: Option<&str>) -> Option<Self> {
        let (known, groups): (_, &[&str]) = match kind {
            "Node" => (Self::Node, &[""]),
            "Namespace" => (Self::Namespace, &[""]),
            "Pod" => (Self::Pod, &[""]),
            "ReplicationController" => (Self::ReplicationController, &[""]),
            "Event" => (Self::Event, &["", "events.k8s.io"]),
            "DaemonSet" => (Self::DaemonSet, &["apps", "extensions"]),
            "ControllerRevision" => (Self::ControllerRevision, &["apps"]),
            "Job" => (Self::Job, &["batch"]),
            _ => return None,
        };
        let group =
            api_version.map(|version| version.split_once('/').map_or("", |(group, _)| group));
        group.is_none_or(|group| groups.contains(&group)).then_some(known)
    }
}

#[derive(Debug, Default)]
pub struct Raw {
    pub metadata: Metadata,
    pub spec: Option<Spec>,
    pub status: Option<Status>,
    /// A ControllerRevision's copy of its DaemonSet.
    pub data: Option<RevisionData>,
    pub revision: Option<i64>,
    /// The rest are an Event's.
    pub regarding: Option<Reference>,
    pub reason: Option<String>,
    pub message: Option<String>,
    pub last_seen: Option<Timestamp>,
}

impl Raw {
    /// Reads the value of the top-level `key` from `map`, or skips it.
    pub fn read<'de, A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<(), A::Error> {
        match key {
            "metadata" => self.metadata = map.next_value::<Option<_>>()?.unwrap_or_default(),
            "spec" => self.spec = map.next_value()?,
            "status" => self.status = map.next_value()?,
            "data" => self.data = map.next_value()?,
            "revision" => self.revision = map.next_value()?,
            "involvedObject" | "regarding" => self.regarding = map.next_value()?,
            "reason" => self.reason = map.next_value()?,
            "message" | "note" => self.message = map.next_value()?,
            "lastTimestamp" | "deprecatedLastTimestamp" | "eventTime" => {
                self.last_seen = self.last_seen.max(map.next_value()?);
            }
            _ => drop(map.next_value::<IgnoredAny>()?),
        }
        Ok(())
    }
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Fields;
        impl<'de> serde::de::Visitor<'de> for Fields {
            type Value = Raw;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a Kubernetes object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Raw, A::Error> {
                let mut raw = Raw::default();
                while let Some(key) = map.next_key::<String>()? {
                    raw.read(&key, &mut map)?;
                }
                Ok(raw)
            }
        }
        deserializer.deserialize_map(Fields)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    pub name: Option<String>,
    pub namespace: Option<String>,
    pub uid: Option<String>,
    pub resource_version: Option<String>,
    pub creation_timestamp: Option<Timestamp>,
    pub deletion_timestamp: Option<Timestamp>,
    pub deletion_grace_period_seconds: Option<i64>,
    pub labels: Labels,
    pub annotations: Option<Annotations>,
    pub owner_references: List<Reference>,
    pub managed_fields: List<ManagedFields>,
    /// A list's: there are more pages.
    #[serde(rename = "continue")]
    pub more: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
pub struct Annotations {
    #[serde(rename = "scheduler.alpha.kubernetes.io/node-selector")]
    pub upstream_node_selector: Option<String>,
    #[serde(rename = "openshift.io/node-selector")]
    pub openshift_node_selector: Option<String>,
    #[serde(rename = "nodemuster/ignore")]
    pub ignore: Option<String>,
    #[serde(rename = "meta.helm.sh/release-name")]
    pub helm_release: Option<String>,
    #[serde(rename = "argocd.argoproj.io/tracking-id")]
    pub argo: Option<IgnoredAny>,
    #[serde(rename = "kubernetes.io/config.hash")]
    pub static_uid: Option<String>,
    #[serde(rename = "kubernetes.io/config.mirror")]
    pub mirror: Option<IgnoredAny>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reference {
    pub api_version: Option<String>,
    pub kind: Option<String>,
    pub name: Option<String>,
    pub namespace: Option<String>,
    pub uid: Option<String>,
    pub controller: Option<bool>,
}

impl Reference {
    pub fn is(&self, kind: ApiKind) -> bool {
        self.kind.as_deref().and_then(|own| ApiKind::of(own, self.api_version.as_deref()))
            == Some(kind)
    }
}

#[derive(Debug, Deserialize)]
pub struct ManagedFields {
    pub time: Option<Timestamp>,
    #[serde(rename = "fieldsV1")]
    pub fields: Option<OwnedFields>,
}

#[derive(Debug, Deserialize)]
pub struct OwnedFields {
    #[serde(rename = "f:spec")]
    pub spec: Option<OwnedSpec>,
}

#[derive(Debug, Deserialize)]
pub struct OwnedSpec {
    #[serde(rename = "f:taints")]
    pub taints: Option<IgnoredAny>,
}

#[derive(Debug, Deserialize)]
pub struct RevisionData {
    pub spec: Option<Spec>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    // A Node's.
    pub taints: List<Taint>,
    // A workload's.
    pub selector: Option<LabelSelector>,
    pub template: Option<Box<Template>>,
    pub update_strategy: Option<Typed>,
    // A Pod's.
    pub node_name: Option<String>,
    pub node_selector: Labels,
    pub affinity: Option<Affinity>,
    pub tolerations: List<Toleration>,
    pub scheduling_gates: List<IgnoredAny>,
    pub runtime_class_name: Option<IgnoredAny>,
    pub priority_class_name: Option<String>,
    pub os: Option<Named>,
    pub host_network: Option<bool>,
    #[serde(rename = "hostPID")]
    pub host_pid: Option<bool>,
    pub volumes: List<Volume>,
    pub containers: List<Container>,
    pub init_containers: List<Container>,
}

#[derive(Debug, Deserialize)]
pub struct Template {
    pub metadata: Option<TemplateMetadata>,
    pub spec: Option<Spec>,
}

#[derive(Debug, Deserialize)]
pub struct TemplateMetadata {
    pub labels: Labels,
}

#[derive(Debug, Deserialize)]
pub struct Typed {
    pub r#type: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct Named {
    pub name: Option<String>,
}

/// Checked as it is read, so that an error points at the taint.
#[derive(Debug)]
pub struct Taint(pub CoreTaint);

impl<'de> Deserialize<'de> for Taint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase", expecting = "a taint with a key and an effect")]
        struct Fields {
            key: Option<String>,
            value: Option<String>,
            effect: Option<OptionalEffect>,
            time_added: Option<Timestamp>,
        }
        crate::source::checked(deserializer, |Fields { key, value, effect, time_added }| {
            let key = key.filter(|key| !key.is_empty()).ok_or("a taint has no key")?;
            let effect = effect.and_then(|effect| effect.0);
            let effect = effect.ok_or_else(|| format!("the taint {key:?} has no effect"))?;
            Ok(Self(CoreTaint { key, value: value.unwrap_or_default(), effect, added: time_added }))
        })
    }
}

#[derive(Debug)]
pub struct OptionalEffect(pub Option<Effect>);

impl<'de> Deserialize<'de> for OptionalEffect {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match String::deserialize(deserializer)?.as_str() {
            "" => Ok(Self(None)),
            effect => effect.parse().map(Some).map(Self).map_err(D::Error::custom),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Toleration {
    pub key: Option<String>,
    pub operator: Option<String>,
    pub value: Option<String>,
    pub effect: Option<OptionalEffect>,
    pub toleration_seconds: Option<i64>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LabelSelector {
    pub match_labels: Labels,
    pub match_expressions: List<Expression>,
    pub match_fields: List<Expression>,
}

#[derive(Debug, Deserialize)]
pub struct Expression {
    pub key: Option<String>,
    pub operator: Option<String>,
    pub values: List<Option<String>>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Affinity {
    pub node_affinity: Option<NodeAffinity>,
}

#[derive(Debug, Deserialize)]
pub struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<Terms>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Terms {
    pub node_selector_terms: List<Option<LabelSelector>>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Volume {
    pub host_path: Option<IgnoredAny>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Container {
    pub security_context: Option<SecurityContext>,
}

#[derive(Debug, Deserialize)]
pub struct SecurityContext {
    pub privileged: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub conditions: List<Condition>,
    pub phase: Option<String>,
    pub reason: Option<String>,
    pub message: Option<String>,
    pub init_container_statuses: List<ContainerStatus>,
    pub container_statuses: List<ContainerStatus>,
}

impl Status {
    pub fn condition(&self, name: &str) -> Option<&Condition> {
        self.conditions.iter().flatten().find(|condition| condition.r#type.as_deref() == Some(name))
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    pub r#type: Option<String>,
    pub status: Option<String>,
    pub last_transition_time: Option<Timestamp>,
    pub message: Option<String>,
}

impl Condition {
    pub fn is(&self, status: &str) -> bool {
        self.status.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(status))
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ContainerStatus {
    pub name: Option<String>,
    pub ready: Option<bool>,
    pub restart_count: Option<u32>,
    #[serde(rename = "containerID")]
    pub container_id: Option<String>,
    pub state: Option<ContainerState>,
    pub last_state: Option<ContainerState>,
}

#[derive(Debug, Default, Deserialize)]
pub struct ContainerState {
    pub waiting: Option<Waiting>,
    pub running: Option<Running>,
    pub terminated: Option<Terminated>,
}

#[derive(Debug, Deserialize)]
pub struct Waiting {
    pub reason: Option<String>,
    pub message: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Running {
    pub started_at: Option<Timestamp>,
}

/// Its `message` is left out: that can be the tail of the container's log.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Terminated {
    pub exit_code: Option<i32>,
    pub reason: Option<String>,
    pub finished_at: Option<Timestamp>,
}
