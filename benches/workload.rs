//! Nodes, daemons and pods about as large as those of a production cluster.

use nodemuster_rig::{self as rig, Object};
use serde_json::{Value, json};

pub const NAMESPACE: &str = "kube-system";
pub const DAEMONS: usize = 30;
/// Every daemon tolerates it but [`INTOLERANT`].
pub const TAINT: &str = "dedicated=infra:NoSchedule";
pub const INTOLERANT: usize = 0;

pub fn node_name(index: usize) -> String {
    format!("node-{index:05}")
}

pub fn daemon_name(index: usize) -> String {
    format!("daemon-{index:02}")
}

pub fn daemon_id(index: usize) -> String {
    format!("{NAMESPACE}/{}", daemon_name(index))
}

/// With a cloud's labels and a full image list.
pub fn node(index: usize) -> Object {
    let labels = [
        "kubernetes.io/arch=amd64",
        "beta.kubernetes.io/arch=amd64",
        "beta.kubernetes.io/os=linux",
        "beta.kubernetes.io/instance-type=general.2xlarge",
        "node.kubernetes.io/instance-type=general.2xlarge",
        "topology.kubernetes.io/region=north-1",
        "topology.kubernetes.io/zone=north-1a",
        "failure-domain.beta.kubernetes.io/region=north-1",
        "failure-domain.beta.kubernetes.io/zone=north-1a",
        "cloud.example.com/pool=general",
        "cloud.example.com/capacity-type=on-demand",
        "cloud.example.com/machine-image=linux-2026-05-14",
    ];
    let images = (0..50).map(|image| {
        let name = format!("example.invalid/team/service-{image}");
        json!({"names": [format!("{name}@sha256:{}", hex(64)), format!("{name}:1.8.2")], "sizeBytes": 48_000_000})
    });
    labels
        .into_iter()
        .fold(rig::node(&node_name(index)), Object::label)
        .annotation("volumes.kubernetes.io/controller-managed-attach-detach=true")
        .set("/status/images", images.collect::<Value>())
        // Spare slots, or a daemon's new pod would preempt a tenant's during churn.
        .set("/status/capacity/pods", "250")
        .set("/status/allocatable/pods", "250")
}

pub fn daemon_set(index: usize) -> Object {
    let daemon = fleshed_out(rig::daemon_set(&daemon_id(index)))
        .critical()
        .selecting("kubernetes.io/os=linux")
        .tolerating("node-role.kubernetes.io/control-plane:NoSchedule")
        .tolerating("CriticalAddonsOnly");
    match index {
        INTOLERANT => daemon,
        _ => daemon.tolerating(TAINT),
    }
}

/// A pod that is no daemon's, bound to the node.
pub fn tenant_pod(name: &str, node: usize) -> Object {
    fleshed_out(rig::pod(&format!("default/{name}"))).pod_spec("nodeName", node_name(node))
}

/// Three containers with settings, mounts and probes.
fn fleshed_out(object: Object) -> Object {
    let folders = ["config", "state", "run", "logs", "plugins", "certificates"];
    let volumes = folders.map(
        |name| json!({"name": name, "hostPath": {"path": format!("/var/lib/example/{name}")}}),
    );
    let mounts = folders.map(|name| json!({"name": name, "mountPath": format!("/host/{name}")}));
    let probe = json!({"httpGet": {"path": "/healthz", "port": 8080}});
    let containers = ["main", "sidecar", "exporter"].map(|name| {
        let settings = (0..8).map(|_| json!({"name": format!("SETTING_{}", hex(8)), "value": hex(16)}));
        json!({
            "name": name,
            "image": format!("example.invalid/platform/{name}@sha256:{}", hex(64)),
            "args": ["--config=/host/config/settings.yaml", "--log-level=info", "--listen=:8080"],
            "env": settings.collect::<Value>(),
            "resources": {"requests": {"cpu": "5m", "memory": "16Mi"}, "limits": {"memory": "256Mi"}},
            "securityContext": {"readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
            "volumeMounts": mounts,
            "livenessProbe": probe,
            "readinessProbe": probe,
        })
    });
    object.pod_spec("containers", containers.to_vec()).pod_spec("volumes", volumes.to_vec())
}

/// Random, so that lists do not compress better than real ones.
pub fn hex(length: usize) -> String {
    (0..length).map(|_| fastrand::digit(16)).collect()
}
