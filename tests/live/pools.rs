//! Pools that have no node yet, where their kind is installed after `cluster` has started.

use nodemuster_rig::*;
use serde_json::json;

use super::deployments::AT_RISK;
use super::stage::*;

const POOL_GAP: &str = "nodemuster_pool_gap_start_time_seconds";
const DEDICATED: &str = "dedicated=ml:NoSchedule";

#[tokio::test]
#[ignore = "needs a control plane; run make test"]
async fn a_kind_that_is_installed_later_is_picked_up_and_its_empty_pools_are_judged() {
    let options = Options { controllers: &["deployment", "replicaset"], ..Options::default() };
    let security = || daemon_set("kube-system/security").tolerating(INFRA);
    let coredns = deployment("kube-system/coredns").tolerating(DEDICATED);
    let stage = Stage::with(options, [node("a"), security(), coredns]).await;
    stage.kubectl(&["-n", "kube-system", "rollout", "status", "deployment/coredns"]).await;
    stage.configure("settle: 1s");
    let cluster = stage.cluster().await;
    stage.api.set_taints("a", &[INFRA]).await;
    eventually("coredns to be at risk", async || cluster.metrics().await.has(AT_RISK, &[])).await;

    install_kind(&stage, "karpenter.sh", "v1", "NodePool").await;
    install_kind(&stage, "machine.openshift.io", "v1beta1", "MachineSet").await;
    let machines = object("machine.openshift.io/v1beta1", "MachineSet", "openshift-machine-api/db")
        .set("/spec/replicas", 0)
        .set("/spec/template/spec/taints", json!([{"key": "db", "effect": "NoExecute"}]));
    stage.apply([node_pool("ml", &[], &[DEDICATED]), machines]).await;

    // Karpenter would make a node for its next pod.
    eventually("coredns to be safe", async || !cluster.metrics().await.has(AT_RISK, &[])).await;
    for (pool, taints) in [("ml", DEDICATED), ("db", "db:NoExecute")] {
        let labels = [("pool", pool), ("daemonset", "security"), ("taints", taints)];
        eventually("the pool's gap", async || cluster.metrics().await.one(POOL_GAP, &labels)).await;
    }
    assert_eq!(stage.check().await, ["- security at-risk UntoleratedTaint"; 2]);
    cluster.no_gaps().await.unwrap();

    stage.apply([security().tolerating(DEDICATED).tolerating("db")]).await;
    eventually("both to close", async || !cluster.metrics().await.has(POOL_GAP, &[])).await;
}

/// The least CRD that serves `kind`.
async fn install_kind(stage: &Stage, group: &str, version: &str, kind: &str) {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({
        "group": group,
        "scope": if kind == "NodePool" { "Cluster" } else { "Namespaced" },
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
    });
    let name = format!("{plural}.{group}");
    stage
        .apply([
            object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name).set("/spec", spec)
        ])
        .await;
    let collection = format!("/apis/{group}/{version}/{plural}");
    eventually("the kind to be served", async || stage.api.try_get(&collection).await).await;
}
