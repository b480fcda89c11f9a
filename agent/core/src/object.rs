//! Kubernetes objects, cut down to the fields that a verdict reads.
//!
//! All are comparable, so an update that changes none of these fields costs no new assessment.

use std::sync::Arc;

use jiff::Timestamp;

use crate::{
    Health, Labels, Name, Selector, Taint, Term, Toleration, taint::with_controller_tolerations,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Object {
    Node(Arc<Node>),
    Namespace(Namespace),
    DaemonSet(Arc<DaemonSet>),
    Pod(Pod),
    Revision(Revision),
    Refusal(Refusal),
    Workload(Workload),
}

/// A node's `Ready` condition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Readiness {
    #[default]
    Ready,
    NotReady,
    /// `Unknown`: the control plane no longer hears from the node.
    Lost,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub name: String,
    pub uid: String,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub readiness: Readiness,
    pub created: Option<Timestamp>,
    pub deleted: Option<Timestamp>,
    pub readiness_changed: Option<Timestamp>,
    /// The last write by whoever owns the taints. No taint is younger.
    pub taints_written: Option<Timestamp>,
    pub network_down_since: Option<Timestamp>,
    /// Since when the kubelet has been short of memory, disk or process ids.
    pub pressure_since: Option<Timestamp>,
}

pub(crate) const OS_LABELS: [&str; 2] = ["kubernetes.io/os", "beta.kubernetes.io/os"];

impl Node {
    fn has_label(&self, key: &str, value: &str) -> bool {
        self.labels.get(key).is_some_and(|found| found == value)
    }

    pub fn is_windows(&self) -> bool {
        OS_LABELS.iter().any(|key| self.has_label(key, "windows"))
    }

    /// Whether a service stands behind the node instead of a machine, so that no daemon runs on it.
    pub fn is_virtual(&self) -> bool {
        const COMPUTE_TYPE: &str = "eks.amazonaws.com/compute-type";
        self.has_label("type", "virtual-kubelet")
            || self.has_label(COMPUTE_TYPE, "fargate")
            || self.taints.iter().any(|taint| {
                taint.key == "virtual-kubelet.io/provider"
                    || (taint.key == COMPUTE_TYPE && taint.value == "fargate")
            })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Namespace {
    pub name: String,
    pub confinement: Option<Confinement>,
}

/// A node selector that admission adds to every pod of a namespace.
#[derive(Clone, Debug, PartialEq)]
pub struct Confinement {
    pub annotation: &'static str,
    pub selector: Selector,
    /// OpenShift always enforces its annotation. Upstream's needs a plugin that is off by default.
    pub certain: bool,
}

/// The part of a pod's spec that says where it may run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scheduling {
    pub node_name: Option<String>,
    pub node_selector: Selector,
    /// Required affinity, of which one term must match. An empty list matches no node.
    pub affinity: Option<Vec<Term>>,
    pub tolerations: Vec<Toleration>,
}

impl Scheduling {
    /// Whether the pod asks for `node`, taints aside.
    pub fn selects(&self, node: &Node) -> bool {
        let matches = |term: &Term| term.matches(&node.name, &node.labels);
        self.node_name.as_ref().is_none_or(|name| *name == node.name)
            && self.node_selector.matches(&node.labels)
            && self.affinity.as_ref().is_none_or(|terms| terms.iter().any(matches))
    }
}

/// Whoever would undo a patch of a DaemonSet.
#[derive(Clone, Debug, PartialEq)]
pub enum Manager {
    Helm {
        release: Option<String>,
    },
    Operator {
        kind: String,
        name: String,
    },
    /// A reconciler that is known only by its mark on the object, such as Argo CD.
    Tool(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct DaemonSet {
    pub name: Name,
    pub uid: String,
    pub created: Option<Timestamp>,
    /// The last write of its spec.
    pub changed: Option<Timestamp>,
    pub pod_selector: Selector,
    pub pod_labels: Labels,
    pub scheduling: Scheduling,
    pub host_network: bool,
    /// `hostPID`, a `hostPath` volume or a privileged container.
    pub host_access: bool,
    /// Has a `system-*-critical` priority class.
    pub critical: bool,
    /// `spec.os.name` is `windows`.
    pub windows: bool,
    /// Leaves old pods alone when its template changes.
    pub on_delete: bool,
    pub manager: Option<Manager>,
}

impl DaemonSet {
    pub fn new(name: Name) -> Self {
        Self {
            name,
            uid: String::new(),
            created: None,
            changed: None,
            pod_selector: Selector::default(),
            pod_labels: Labels::new(),
            scheduling: Scheduling::default(),
            host_network: false,
            host_access: false,
            critical: false,
            windows: false,
            on_delete: false,
            manager: None,
        }
    }

    /// The tolerations that its pods get: its own and the controller's.
    pub fn pod_tolerations(&self) -> Vec<Toleration> {
        with_controller_tolerations(&self.scheduling.tolerations, self.host_network)
    }

    /// Whether a reference with this `uid` means this DaemonSet, and not an earlier one of its
    /// name. Hand-written files have no uids.
    pub fn has_uid(&self, uid: &str) -> bool {
        self.uid == uid || self.uid.is_empty() || uid.is_empty()
    }

    pub fn owns(&self, pod: &DaemonPod) -> bool {
        match &*pod.owner {
            Owner::DaemonSet { name, uid } => *name == self.name && self.has_uid(uid),
            Owner::Orphan(labels) => {
                pod.name.namespace() == self.name.namespace()
                    && !self.pod_selector.is_empty()
                    && self.pod_selector.matches(labels)
            }
            Owner::Kubelet(_) => false,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    pub name: Name,
    /// The node that it is bound to or, for a daemon's pod, meant for.
    pub node: Option<String>,
    pub role: Role,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    Daemon(DaemonPod),
    /// Waits for the scheduler, and so may be a stranded helper.
    Waiting(Arc<WaitingPod>),
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    DaemonSet {
        name: Name,
        uid: String,
    },
    /// A static pod, by its name without the node's.
    Kubelet(Name),
    /// Left by a DaemonSet. The one whose selector matches these labels adopts it.
    Orphan(Labels),
}

#[derive(Clone, Debug, PartialEq)]
pub struct DaemonPod {
    pub name: Name,
    pub owner: Arc<Owner>,
    pub created: Option<Timestamp>,
    pub health: Health,
    /// Kept only where the node itself can be asked.
    pub containers: Option<Box<Containers>>,
}

/// What the API says is running for one pod.
#[derive(Clone, Debug, PartialEq)]
pub struct Containers {
    /// The uid that the kubelet knows the pod by.
    pub pod_uid: String,
    /// Each container's name and id.
    pub running: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WaitingPod {
    pub name: Name,
    pub uid: String,
    pub created: Option<Timestamp>,
    pub scheduling: Scheduling,
    pub parent: Option<Parent>,
    /// An OLM bundle-unpack pod or an OpenShift deployer pod.
    pub known_helper: bool,
    /// What successive OLM Jobs for one bundle share, while their names differ.
    pub bundle: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ParentKind {
    Job,
    ReplicationController,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Parent {
    pub kind: ParentKind,
    pub name: Name,
    pub uid: String,
}

/// A helper's parent, for the tolerations in its template.
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub kind: ParentKind,
    pub name: Name,
    pub tolerations: Vec<Toleration>,
}

/// A ControllerRevision: one template that a DaemonSet has had.
#[derive(Clone, Debug, PartialEq)]
pub struct Revision {
    pub daemon: Name,
    pub daemon_uid: String,
    pub number: i64,
    pub created: Option<Timestamp>,
    pub tolerations: Vec<Toleration>,
}

/// A `FailedCreate` Event: why the controller could not make a DaemonSet's pod.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub daemon: Name,
    pub daemon_uid: String,
    pub at: Option<Timestamp>,
    pub message: Arc<str>,
}
