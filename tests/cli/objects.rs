//! Small clusters with pods, at fixed times.

pub use nodemuster_rig::{Object, daemon_set, deployment, job, node_pool, object};
use serde_json::{Value, json};

use super::support::{Folder, list};

/// Long before [`super::support::AT`], so that nothing is still settling.
pub const LONG_AGO: &str = "2026-06-01T00:00:00Z";

fn ready(status: &str, since: &str) -> Value {
    json!([{"type": "Ready", "status": status, "lastTransitionTime": since}])
}

/// A Ready Linux node of `pool`.
pub fn node(name: &str, pool: &str) -> Object {
    let node = nodemuster_rig::node(name).label(&format!("pool={pool}"));
    node.set("/metadata/creationTimestamp", LONG_AGO)
        .set("/status/conditions", ready("True", LONG_AGO))
}

/// A DaemonSet in `kube-system`.
pub fn daemon(name: &str) -> Object {
    daemon_set(&format!("kube-system/{name}")).set("/metadata/creationTimestamp", LONG_AGO)
}

pub fn owned_pod(name: &str, kind: &str, owner: &str) -> Object {
    nodemuster_rig::pod(&format!("kube-system/{name}"))
        .set("/metadata/creationTimestamp", LONG_AGO)
        .set(
            "/metadata/ownerReferences",
            json!([{"kind": kind, "name": owner, "controller": true}]),
        )
}

/// A ready pod of [`daemon`].
pub fn running(daemon: &str, node: &str) -> Object {
    owned_pod(&format!("{daemon}-{node}"), "DaemonSet", daemon)
        .pod_spec("nodeName", node)
        .set("/status", json!({"phase": "Running", "conditions": ready("True", LONG_AGO)}))
}

/// A pod of `job` that the scheduler has not placed.
pub fn waiting(name: &str, job: &str) -> Object {
    owned_pod(name, "Job", job).set("/status/phase", "Pending")
}

pub fn manifests(objects: impl IntoIterator<Item = Object>) -> String {
    list(&objects.into_iter().map(Value::from).collect::<Vec<_>>())
}

/// A folder with these as its `dump`.
pub fn cluster(objects: impl IntoIterator<Item = Object>) -> Folder {
    Folder::with_dump(manifests(objects))
}

pub const MASTER: &str = "node-role.kubernetes.io/control-plane:NoSchedule";
pub const DB: &str = "dedicated=db:NoExecute";

/// One gap of each priority under [`REQUIRE_AUDIT`], one daemon that is everywhere, and a tenant's.
pub fn three_pools() -> Vec<Object> {
    let mut objects = vec![
        node("cp-1", "cp").taint(MASTER),
        node("db-1", "db").taint(DB),
        node("db-2", "db").taint(DB).label("disk=ssd"),
        node("web-1", "web"),
        daemon("audit").tolerating(MASTER),
        daemon("logs").tolerating(MASTER).annotation("meta.helm.sh/release-name=obs"),
        daemon("backup").tolerating(DB),
        daemon("proxy").tolerating(""),
        daemon_set("shop/cache"),
        running("cache", "web-1").set("/metadata/namespace", "shop"),
    ];
    for (daemon, nodes) in [
        ("audit", "cp-1 web-1"),
        ("logs", "cp-1 web-1"),
        ("backup", "db-1 db-2 web-1"),
        ("proxy", "cp-1 db-1 db-2 web-1"),
    ] {
        objects.extend(nodes.split(' ').map(|node| running(daemon, node)));
    }
    objects
}

pub const REQUIRE_AUDIT: &str = "require: [{daemonset: kube-system/audit}]\n";
