//! The taints that go away by themselves, and how long each has stood.

use jiff::Timestamp;

use crate::{Node, Policy, Taint, clock::Onset};

const NOT_READY: &str = "node.kubernetes.io/not-ready";
const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
const NO_NETWORK: &str = "node.kubernetes.io/network-unavailable";
const AUTOSCALER: &str = "ToBeDeletedByClusterAutoscaler";
pub(crate) const CORDON: &str = "node.kubernetes.io/unschedulable";

/// Keys, or prefixes where they end in a slash.
const START_UP: &[&str] = &[
    NOT_READY,
    UNREACHABLE,
    NO_NETWORK,
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.cilium.io/agent-not-ready",
    "ebs.csi.aws.com/agent-not-ready",
    "efs.csi.aws.com/agent-not-ready",
    "cni.istio.io/not-ready",
    "karpenter.sh/unregistered",
    "readiness.k8s.io/",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
];

const LEAVING: &[&str] = &[
    AUTOSCALER,
    "DeletionCandidateOfClusterAutoscaler",
    "cloud.google.com/impending-node-termination",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "aws-node-termination-handler/spot-itn",
    "aws-node-termination-handler/scheduled-maintenance",
    "aws-node-termination-handler/asg-lifecycle-termination",
    "aws-node-termination-handler/rebalance-recommendation",
    "node.kubernetes.io/out-of-service",
    "node.cloudprovider.kubernetes.io/shutdown",
];

fn is_among<'a>(keys: impl IntoIterator<Item = &'a str>, taint: &Taint) -> bool {
    keys.into_iter()
        .any(|key| taint.key == key || (key.ends_with('/') && taint.key.starts_with(key)))
}

pub(crate) fn is_leaving(taint: &Taint) -> bool {
    is_among(LEAVING.iter().copied(), taint)
}

pub(crate) fn is_passing(taint: &Taint, policy: &Policy) -> bool {
    let configured = policy.passing_taints.iter().map(String::as_str);
    is_leaving(taint) || is_among(START_UP.iter().copied().chain(configured), taint)
}

/// When `taint` came to `node`. Few taints say so themselves, so this falls back on the node.
pub(crate) fn onset(taint: &Taint, node: &Node) -> Onset {
    let told = taint.added.or(match taint.key.as_str() {
        AUTOSCALER => taint.value.parse().ok().and_then(|unix| Timestamp::from_second(unix).ok()),
        NOT_READY | UNREACHABLE if node.readiness != crate::Readiness::Ready => {
            node.readiness_changed
        }
        NO_NETWORK => node.network_down_since,
        _ => None,
    });
    Onset::exactly(told).unwrap_or_else(|| match is_leaving(taint) || taint.key == CORDON {
        // A node's age says nothing about when it began to leave.
        true => Onset::after([node.deleted, node.taints_written]),
        // A node starts up again after a reboot.
        false => Onset::after([node.created, node.taints_written, node.readiness_changed]),
    })
}
