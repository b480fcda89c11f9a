//! The Events that give a gap's cause.

use std::sync::Arc;

use jiff::Timestamp;

use super::name::Name;

/// Why the controller could not make a DaemonSet's pod.
#[derive(Clone, Debug, PartialEq)]
pub struct FailedCreate {
    pub daemon: Name,
    pub daemon_uid: String,
    pub at: Option<Timestamp>,
    pub message: Arc<str>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PodEvent {
    pub pod: Name,
    /// When it was last seen.
    pub at: Option<Timestamp>,
    pub kind: PodEventKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PodEventKind {
    /// Any Warning. Its message must not hold a container's environment or a probe's output.
    Warning { reason: String, message: Arc<str> },
    /// `TriggeredScaleUp` or `Nominated`: an autoscaler is making a node for the pod.
    ScaleUp,
}
