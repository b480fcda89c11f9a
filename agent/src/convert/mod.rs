//! API objects to the core's types, the same for a live cluster and for files.

mod pod;
mod scheduling;
pub mod wire;

use std::sync::Arc;

use jiff::Timestamp;
use nodemuster_core::{
    Confinement, DaemonSet, Manager, Name, Namespace, Node, Object, ParentKind, Readiness, Refusal,
    Revision, Toleration, Workload,
};
use wire::{ApiKind, Metadata, OwnedSpec, Raw, Reference, Spec};

pub use pod::unreadable_pod;

/// How to fill in, and what to keep beyond, what every verdict needs.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// For an object that names none.
    pub namespace: &'static str,
    pub container_ids: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { namespace: "default", container_ids: false }
    }
}

/// `None` for an object that says nothing about any verdict, or that is as good as gone.
pub fn object(kind: ApiKind, raw: Raw, options: Options) -> Result<Option<Object>, String> {
    let name = raw.metadata.name(options);
    if name.name().is_empty() {
        // A Job that is yet to be made may have only a `generateName`.
        let matters =
            matches!(kind, ApiKind::Node | ApiKind::Namespace | ApiKind::DaemonSet | ApiKind::Pod);
        return if matters {
            Err(format!("a {kind:?} has no metadata.name; is it cut off?"))
        } else {
            Ok(None)
        };
    }
    let workload =
        |kind, spec| Workload { kind, name: name.clone(), tolerations: template_tolerations(spec) };
    Ok(match kind {
        ApiKind::Node => Some(Object::Node(Arc::new(node(raw)))),
        ApiKind::Namespace => Some(Object::Namespace(namespace(raw.metadata)?)),
        ApiKind::DaemonSet if raw.metadata.deletion_timestamp.is_some() => None,
        ApiKind::DaemonSet => Some(Object::DaemonSet(Arc::new(daemon_set(name, raw)?))),
        ApiKind::Pod => Some(Object::Pod(pod::pod(name, raw, options)?)),
        ApiKind::ControllerRevision => revision(&name, raw).map(Object::Revision),
        ApiKind::Event => refusal(&name, raw).map(Object::Refusal),
        ApiKind::Job => Some(Object::Workload(workload(ParentKind::Job, raw.spec))),
        ApiKind::ReplicationController => {
            Some(Object::Workload(workload(ParentKind::ReplicationController, raw.spec)))
        }
    })
}

impl Metadata {
    pub fn name(&self, options: Options) -> Name {
        let namespace = self.namespace.as_deref().filter(|namespace| !namespace.is_empty());
        Name::new(namespace.unwrap_or(options.namespace), self.name.as_deref().unwrap_or_default())
    }

    pub fn owner(&self, kind: ApiKind) -> Option<&Reference> {
        self.owner_references.iter().flatten().find(|owner| owner.is(kind))
    }

    fn label(&self, key: &str) -> Option<&str> {
        Some(self.labels.as_ref()?.get(key)?.as_deref().unwrap_or_default())
    }

    /// The last write by any manager that owns the part of the spec that `owns` picks.
    fn written(&self, owns: impl Fn(&OwnedSpec) -> bool) -> Option<Timestamp> {
        let entries = self.managed_fields.iter().flatten();
        entries
            .filter_map(|entry| {
                entry.fields.as_ref()?.spec.as_ref().filter(|spec| owns(spec)).and(entry.time)
            })
            .max()
    }
}

impl Reference {
    /// The object that it names, which shares a namespace with the one that holds the reference.
    pub fn beside(&self, holder: &Name) -> Name {
        let namespace = self.namespace.as_deref().unwrap_or(holder.namespace());
        Name::new(namespace, self.name.as_deref().unwrap_or_default())
    }

    fn uid(&self) -> String {
        self.uid.clone().unwrap_or_default()
    }
}

fn node(Raw { metadata, spec, status, .. }: Raw) -> Node {
    let status = status.unwrap_or_default();
    let ready = status.condition("Ready");
    let true_since = |name| status.condition(name).filter(|c| c.is("True"))?.last_transition_time;
    let taints = spec.and_then(|spec| spec.taints).unwrap_or_default();
    Node {
        readiness: match ready {
            Some(ready) if ready.is("Unknown") => Readiness::Lost,
            Some(ready) if ready.is("False") => Readiness::NotReady,
            _ => Readiness::Ready,
        },
        readiness_changed: ready.and_then(|ready| ready.last_transition_time),
        network_down_since: true_since("NetworkUnavailable"),
        pressure_since: ["MemoryPressure", "DiskPressure", "PIDPressure"]
            .into_iter()
            .filter_map(true_since)
            .min(),
        taints: taints.into_iter().map(|taint| taint.0).collect(),
        taints_written: metadata.written(|spec| spec.taints.is_some()),
        created: metadata.creation_timestamp,
        deleted: metadata.deletion_timestamp,
        name: metadata.name.unwrap_or_default(),
        uid: metadata.uid.unwrap_or_default(),
        labels: scheduling::labels(metadata.labels),
        ..Node::default()
    }
}

/// Where both annotations exist, upstream's wins. An empty one confines nothing.
fn namespace(metadata: Metadata) -> Result<Namespace, String> {
    let name = metadata.name.unwrap_or_default();
    let annotations = metadata.annotations.unwrap_or_default();
    let certain = annotations.openshift_node_selector.is_some();
    let upstream = annotations
        .upstream_node_selector
        .map(|text| ("scheduler.alpha.kubernetes.io/node-selector", text));
    let openshift =
        annotations.openshift_node_selector.map(|text| ("openshift.io/node-selector", text));
    let confinement = match upstream.or(openshift) {
        Some((annotation, text)) if !text.trim().is_empty() => {
            let selector =
                text.parse().map_err(|error| format!("Namespace {name}, {annotation}: {error}"))?;
            Some(Confinement { annotation, selector, certain })
        }
        _ => None,
    };
    Ok(Namespace { name, confinement, malformed: None })
}

fn daemon_set(name: Name, Raw { metadata, spec, .. }: Raw) -> Result<DaemonSet, String> {
    let Spec { template, selector, update_strategy, .. } = spec.unwrap_or_default();
    let (pod_metadata, mut pod) = template
        .and_then(|template| Some((template.metadata, template.spec?)))
        .ok_or_else(|| format!("DaemonSet {name} has no spec.template.spec"))?;
    let containers = pod.containers.iter().chain(&pod.init_containers).flatten();
    let privileged = containers
        .filter_map(|container| container.security_context.as_ref()?.privileged)
        .any(|is| is);
    let host_path = pod.volumes.iter().flatten().any(|volume| volume.host_path.is_some());
    let class = pod.priority_class_name.take().unwrap_or_default();
    Ok(DaemonSet {
        scheduling: scheduling::take(&mut pod).map_err(|why| format!("DaemonSet {name}: {why}"))?,
        pod_selector: scheduling::selector(selector)
            .map_err(|why| format!("DaemonSet {name}: {why}"))?,
        pod_labels: scheduling::labels(pod_metadata.and_then(|metadata| metadata.labels)),
        host_network: pod.host_network == Some(true),
        host_access: pod.host_pid == Some(true) || host_path || privileged,
        critical: class.starts_with("system-") && class.ends_with("-critical"),
        windows: pod.os.and_then(|os| os.name).as_deref() == Some("windows"),
        on_delete: update_strategy.and_then(|strategy| strategy.r#type).as_deref()
            == Some("OnDelete"),
        manager: manager(&metadata),
        created: metadata.creation_timestamp,
        changed: metadata.written(|_| true),
        ignore: (metadata.annotations.as_ref().and_then(|all| all.ignore.as_deref()))
            .map_or(Ok(vec![]), |text| crate::config::annotation_rules(&name, text)),
        uid: metadata.uid.unwrap_or_default(),
        ..DaemonSet::new(name)
    })
}

fn manager(metadata: &Metadata) -> Option<Manager> {
    let annotations = metadata.annotations.as_ref();
    let owner = metadata.owner_references.iter().flatten().max_by_key(|owner| owner.controller);
    if let Some(Reference { kind: Some(kind), name: Some(name), .. }) = owner {
        return Some(Manager::Operator { kind: kind.clone(), name: name.clone() });
    }
    if let Some(release) = annotations.and_then(|annotations| annotations.helm_release.clone()) {
        return Some(Manager::Helm { release: Some(release) });
    }
    let tool = match metadata.label("app.kubernetes.io/managed-by").or(metadata.label("heritage")) {
        _ if annotations.is_some_and(|annotations| annotations.argo.is_some()) => "Argo CD",
        _ if metadata.label("kustomize.toolkit.fluxcd.io/name").is_some() => "Flux",
        _ if metadata.label("addonmanager.kubernetes.io/mode") == Some("Reconcile") => {
            "the add-on manager"
        }
        Some("Helm") => {
            let release =
                metadata.label("app.kubernetes.io/instance").or(metadata.label("release"));
            return Some(Manager::Helm { release: release.map(str::to_owned) });
        }
        Some("" | "kubectl" | "kustomize") | None => return None,
        Some(tool) => tool,
    };
    Some(Manager::Tool(tool.to_owned()))
}

fn template_tolerations(spec: Option<Spec>) -> Vec<Toleration> {
    scheduling::tolerations(spec.and_then(|spec| spec.template?.spec?.tolerations))
}

fn revision(name: &Name, Raw { metadata, data, revision, .. }: Raw) -> Option<Revision> {
    let owner = metadata.owner(ApiKind::DaemonSet)?;
    Some(Revision {
        daemon: owner.beside(name),
        daemon_uid: owner.uid(),
        number: revision?,
        created: metadata.creation_timestamp,
        tolerations: template_tolerations(data?.spec),
        scheduling: Default::default(),
    })
}

fn refusal(name: &Name, raw: Raw) -> Option<Refusal> {
    let is_refusal = raw.reason.as_deref() == Some("FailedCreate");
    let daemon =
        raw.regarding.filter(|regarding| is_refusal && regarding.is(ApiKind::DaemonSet))?;
    let message = raw.message?;
    let message = message.strip_prefix("(combined from similar events): ").unwrap_or(&message);
    Some(Refusal {
        daemon: daemon.beside(name),
        daemon_uid: daemon.uid(),
        at: raw.last_seen.or(raw.metadata.creation_timestamp),
        message: nodemuster_core::words::clip(without_pod_name(message), 500).into(),
    })
}

/// Each try names another pod, which would make one lasting refusal read as many.
fn without_pod_name(message: &str) -> &str {
    let message = message.strip_prefix("Error creating: ").unwrap_or(message);
    let named =
        message.strip_prefix("pods \"").and_then(|rest| rest.split_once("\" is forbidden: "));
    named.map_or(message, |(_, why)| why)
}
