//! Daemons that are Ready and do not work, and daemons that no DaemonSet asks for any more.

use std::time::Duration;

use nodemuster_rig::*;
use serde_json::json;

use super::fleet::{Fleet, Gap, Source};
use super::stage::*;

/// A node in the pool that its name begins with.
fn pooled(name: &str) -> Object {
    node(name).label(&format!("pool={}", name.split('-').next().unwrap()))
}

#[tokio::test]
#[ignore = "needs a control plane; run make test"]
async fn what_a_ready_condition_hides_has_one_series_one_event_and_a_recovery() {
    let nodes = ["storage-1", "gpu-1", "edge-1", "static-1", "static-2", "static-3"];
    let stage = &Stage::new(nodes.map(pooled)).await;
    stage.configure("settle: 2s");
    let fleet = &Fleet::start(stage, &nodes[..4]).await;
    together([
        scenario(a_csi_driver_loses_its_registration(stage, fleet)),
        scenario(a_device_plugin_loses_its_devices(stage, fleet)),
        scenario(a_surge_waits_for_the_port_of_the_old_pod(stage, fleet)),
        scenario(a_static_pod_goes_from_one_node_of_its_pool(stage, fleet)),
        scenario(the_pods_of_a_namespace_are_read_once_it_has_a_daemon_set(stage, fleet)),
    ])
    .await;
}

/// Healthy for longer than `settle`, then broken by `fault`, then mended by `cure`.
async fn runs_its_course(
    stage: &Stage,
    fleet: &Fleet,
    gap: Gap<'_>,
    fault: impl Future,
    cure: impl Future,
) {
    let is_quiet = async || {
        fleet.series(&[("daemonset", gap.daemon), ("reason", gap.reason)]).await.is_empty()
    };
    consistently(Duration::from_secs(3), "no gap before the fault", is_quiet).await;
    fault.await;
    fleet.reports(stage, gap).await;
    gap.is_found_by_check(stage).await;
    cure.await;
    fleet.reports_recovery(stage, gap).await;
}

async fn a_csi_driver_loses_its_registration(stage: &Stage, fleet: &Fleet) {
    let driver = "disk.csi.example.com";
    let registered = |drivers: &[&str]| {
        let drivers = drivers.iter().map(|name| json!({"name": name, "nodeID": "1"}));
        object("storage.k8s.io/v1", "CSINode", "storage-1")
            .set("/spec/drivers", Vec::from_iter(drivers))
    };
    let socket = format!("/var/lib/kubelet/plugins/{driver}/csi.sock");
    let plugin = daemon_set("kube-system/disk-csi")
        .selecting("pool=storage")
        .container("args", json!(["--kubelet-registration-path=$(SOCKET)"]))
        .container("env", json!([{"name": "SOCKET", "value": socket}]));
    let installed = object("storage.k8s.io/v1", "CSIDriver", driver).set("/spec", json!({}));
    stage.apply([installed, registered(&[driver]), plugin]).await;
    stage.api.rolled_out("kube-system/disk-csi", 1).await;

    let gap = Gap {
        node: "storage-1",
        daemon: "disk-csi",
        state: "unready",
        reason: "NotRegistered",
        source: Source::Cluster,
    };
    let (fault, cure) = (stage.apply([registered(&[])]), stage.apply([registered(&[driver])]));
    runs_its_course(stage, fleet, gap, fault, cure).await;
}

async fn a_device_plugin_loses_its_devices(stage: &Stage, fleet: &Fleet) {
    let offer = async |allocatable: &str| {
        let status = json!({"capacity": {"nvidia.com/gpu": "8"}, "allocatable": {"nvidia.com/gpu": allocatable}});
        stage.api.patch("/api/v1/nodes/gpu-1/status", json!({"status": status})).await;
    };
    offer("8").await;
    let folder = "/var/lib/kubelet/device-plugins";
    let plugin = daemon_set("kube-system/nvidia-plugin")
        .selecting("pool=gpu")
        .pod_spec("volumes", json!([{"name": "sockets", "hostPath": {"path": folder}}]))
        .container("volumeMounts", json!([{"name": "sockets", "mountPath": folder}]));
    stage.apply([plugin]).await;
    stage.api.rolled_out("kube-system/nvidia-plugin", 1).await;

    let gap = Gap {
        node: "gpu-1",
        daemon: "nvidia-plugin",
        state: "unready",
        reason: "NoDevices",
        source: Source::Agent,
    };
    runs_its_course(stage, fleet, gap, offer("0"), offer("8")).await;
}

async fn a_surge_waits_for_the_port_of_the_old_pod(stage: &Stage, fleet: &Fleet) {
    let ingress = |image: &str, surge: u8| {
        daemon_set("kube-system/ingress")
            .selecting("pool=edge")
            .container("image", format!("example.invalid/ingress:{image}"))
            .container("ports", json!([{"containerPort": 443, "hostPort": 443}]))
            .set(
                "/spec/updateStrategy/rollingUpdate",
                json!({"maxSurge": surge, "maxUnavailable": 1 - surge}),
            )
    };
    stage.apply([ingress("1", 1)]).await;
    stage.api.rolled_out("kube-system/ingress", 1).await;

    let gap = Gap {
        node: "edge-1",
        daemon: "ingress",
        state: "at-risk",
        reason: "RolloutStuck",
        source: Source::Cluster,
    };
    runs_its_course(
        stage,
        fleet,
        gap,
        stage.apply([ingress("2", 1)]),
        stage.apply([ingress("2", 0)]),
    )
    .await;
}

/// No DaemonSet is in its namespace, so only the watch for mirror pods can show it.
async fn a_static_pod_goes_from_one_node_of_its_pool(stage: &Stage, fleet: &Fleet) {
    let mirror = async |name: &str| {
        let uid = stage.api.get(&path_of(node(name))).await["metadata"]["uid"].take();
        let owner = json!({"apiVersion": "v1", "kind": "Node", "name": name, "uid": uid, "controller": true});
        pod(&format!("static-system/kube-proxy-{name}"))
            .annotation("kubernetes.io/config.mirror=0")
            .annotation("kubernetes.io/config.source=file")
            .set("/metadata/ownerReferences", json!([owner]))
            .pod_spec("nodeName", name)
    };
    let first = mirror("static-1").await;
    stage.apply([first.clone(), mirror("static-2").await, mirror("static-3").await]).await;

    let gap = Gap {
        node: "static-1",
        daemon: "kube-proxy",
        state: "missing",
        reason: "StaticPodAbsent",
        source: Source::Cluster,
    };
    let path = path_of(first.clone());
    runs_its_course(stage, fleet, gap, stage.api.delete(&path), stage.apply([first])).await;
}

async fn the_pods_of_a_namespace_are_read_once_it_has_a_daemon_set(stage: &Stage, fleet: &Fleet) {
    let late = daemon_set("late-system/late").selecting("pool=static");
    let labels = [("daemonset", "late")];
    // The second time, the watch on its namespace has ended and must begin again.
    for _ in 0..2 {
        stage.kubelet.set("late-system/late", "*", Fate::Ready);
        stage.apply([late.clone()]).await;
        reads(&fleet.cluster, "nodemuster_daemonset_nodes_ready", &labels, 3).await;
        stage.kubelet.set("late-system/late", "static-3", Fate::CrashLoop);
        reads(&fleet.cluster, "nodemuster_daemonset_nodes_ready", &labels, 2).await;
        eventually("check to find the crash", async || {
            stage.check().await.contains(&"static-3 late unready CrashLoop".to_owned())
        })
        .await;

        stage.api.delete(&path_of(late.clone())).await;
        eventually("its series to go", async || {
            !fleet.cluster.metrics().await.has("nodemuster_daemonset_nodes_ready", &labels)
        })
        .await;
    }
}

#[tokio::test]
#[ignore = "needs a control plane; run make test"]
async fn a_daemon_that_is_withdrawn_from_every_node_stays_a_gap_through_a_restart() {
    let daemon = |name: &str| {
        let image = format!("example.invalid/{name}:1");
        daemon_set(&format!("kube-system/{name}")).critical().container("image", image)
    };
    let network = |pool: &str| daemon("network").selecting(&format!("pool={pool}"));
    let standby = daemon("standby").selecting("pool=none");
    let stage =
        &Stage::new([pooled("web-1"), pooled("web-2"), network("web"), daemon("dns"), standby])
            .await;
    let mut fleet = Fleet::start(stage, &["web-1", "web-2"]).await;
    for name in ["network", "dns"] {
        reads(&fleet.cluster, "nodemuster_daemonset_nodes_ready", &[("daemonset", name)], 2).await;
    }
    // A DaemonSet that lives for less than `settle` may come and go as it likes.
    stage.configure("settle: 2s");
    tokio::time::sleep(A_WHILE).await;

    stage.apply([network("wbe")]).await;
    stage.api.delete(&path_of(daemon("dns"))).await;
    let gaps = [("web-1", "network"), ("web-2", "network"), ("web-1", "dns"), ("web-2", "dns")]
        .map(|(node, daemon)| Gap {
            node,
            daemon,
            state: "missing",
            reason: "Withdrawn",
            source: Source::Cluster,
        });
    let mut series = Vec::new();
    for gap in gaps {
        series.push(fleet.reports(stage, gap).await);
    }
    // An earlier revision tells `check` of the typo. A deleted DaemonSet leaves it nothing to read.
    gaps[0].is_found_by_check(stage).await;

    fleet.cluster.process.terminate().await;
    // Time enough for a start time taken from the clock to differ.
    tokio::time::sleep(Duration::from_secs(2)).await;
    fleet.cluster = stage.cluster().await;
    for (gap, before) in gaps.into_iter().zip(series) {
        assert_eq!(fleet.reports(stage, gap).await, before);
    }
    assert_eq!(fleet.series(&[]).await.len(), gaps.len(), "standby never selected a node");

    stage.apply([network("web"), daemon("dns")]).await;
    for gap in gaps {
        fleet.reports_recovery(stage, gap).await;
    }
}
