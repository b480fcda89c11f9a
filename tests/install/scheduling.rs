//! Where the real controllers and scheduler put the pods.

use anyhow::ensure;
use nodemuster_rig::{ControlPlane, Fate, Kubelet, eventually, node, pod};
use serde_json::{Value, json};

use super::chart::control_plane;

const TAINTS: [&str; 2] = ["dedicated=infra:NoSchedule", "dedicated=infra:NoExecute"];

/// The pods of "agent" or "cluster" that are not being deleted.
pub async fn live_pods(cluster: &ControlPlane, component: &str) -> Vec<Value> {
    let selector = format!("labelSelector=app.kubernetes.io/component%3D{component}");
    let mut pods = cluster.api.list(&format!("/api/v1/pods?{selector}")).await;
    pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    pods
}

/// Waits until the scheduler has given up on a pod of the component, and returns why.
async fn left_pending(cluster: &ControlPlane, component: &str) -> String {
    eventually("an unschedulable pod", async || {
        live_pods(cluster, component).await.iter().find_map(|pod| {
            let condition = &pod["status"]["conditions"][0];
            (condition["reason"] == "Unschedulable").then(|| condition["message"].to_string())
        })
    })
    .await
}

async fn runs_on(cluster: &ControlPlane, component: &str, node: &str) {
    eventually(&format!("{component} on {node}"), async || {
        let pods = live_pods(cluster, component).await;
        let nodes: Vec<_> = pods.iter().map(|pod| &pod["spec"]["nodeName"]).collect();
        ensure!(nodes == [node], "it is on {nodes:?}");
        Ok(())
    })
    .await;
}

#[tokio::test]
#[ignore = "needs a control plane; run make test"]
async fn the_pods_start_where_every_node_is_tainted_yet_stay_off_windows_and_virtual_nodes() {
    let cluster = control_plane().await;
    let _kubelet = Kubelet::start(&cluster);
    let unfit = [
        node("windows").label("kubernetes.io/os=windows"),
        node("virtual").label("type=virtual-kubelet"),
        node("fargate").label("eks.amazonaws.com/compute-type=fargate"),
    ];
    cluster.api.apply_all(unfit).await;
    cluster.install().await;
    left_pending(&cluster, "cluster").await;

    // Real EKS nodes carry Fargate's key too.
    let real = node("real").label("eks.amazonaws.com/compute-type=ec2");
    cluster.api.apply(real.taint(TAINTS[0]).taint(TAINTS[1])).await;
    runs_on(&cluster, "agent", "real").await;
    runs_on(&cluster, "cluster", "real").await;
}

#[tokio::test]
#[ignore = "needs a control plane; run make test"]
async fn cluster_leaves_a_lost_node_and_is_not_put_back_on_it() {
    let cluster = control_plane().await;
    let kubelet = Kubelet::start(&cluster);
    cluster.api.apply(node("lost")).await;
    cluster.install().await;
    runs_on(&cluster, "cluster", "lost").await;

    kubelet.set("*", "lost", Fate::Untouched);
    let unreachable =
        ["node.kubernetes.io/unreachable:NoSchedule", "node.kubernetes.io/unreachable:NoExecute"];
    cluster.api.set_taints("lost", &unreachable).await;
    let why = left_pending(&cluster, "cluster").await;
    assert!(why.contains("untolerated taint"), "{why}");
    // The agent stays, for when the node comes back.
    runs_on(&cluster, "agent", "lost").await;

    cluster.api.apply(node("healthy").taint(TAINTS[1])).await;
    runs_on(&cluster, "cluster", "healthy").await;
}

#[tokio::test]
#[ignore = "needs a control plane; run make test"]
async fn drained_twice_cluster_lands_on_no_cordoned_node() {
    let cluster = control_plane().await;
    let _kubelet = Kubelet::start(&cluster);
    let tainted = |name| node(name).taint("CriticalAddonsOnly=true:NoSchedule");
    cluster.api.apply(tainted("first")).await;
    cluster.install().await;
    runs_on(&cluster, "cluster", "first").await;

    // Each time every node is cordoned, as in an upgrade, so a pod that may land on one does.
    for (drained, next) in [("first", "second"), ("second", "third")] {
        cluster.kubectl(&["drain", drained, "--ignore-daemonsets", "--timeout=2m"]).await;
        let why = left_pending(&cluster, "cluster").await;
        assert!(why.contains("unschedulable"), "{why}");
        cluster.api.apply(tainted(next)).await;
        runs_on(&cluster, "cluster", next).await;
    }
}

#[tokio::test]
#[ignore = "needs a control plane; run make test"]
async fn on_a_full_node_the_agent_waits_and_evicts_nothing() {
    let cluster = control_plane().await;
    let _kubelet = Kubelet::start(&cluster);
    cluster.api.apply(node("full")).await;
    cluster.create_namespace("shop").await;
    let workload = pod("shop/web").container("resources", json!({"requests": {"cpu": "4"}}));
    cluster.api.apply(workload).await;
    cluster.sh("kubectl wait -n shop pod/web --for condition=Ready --timeout 2m").await;

    cluster.install().await;
    let why = left_pending(&cluster, "agent").await;
    assert!(why.contains("preemptionPolicy=Never"), "{why}");
    let workload = cluster.api.get("/api/v1/namespaces/shop/pods/web").await;
    assert!(workload["metadata"]["deletionTimestamp"].is_null());
}
