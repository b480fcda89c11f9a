//! What a gap keeps, and who writes it down, while nodes and processes come and go.

use std::time::Duration;

use nodemuster_rig::*;
use tokio::time::sleep;

use super::stage::*;

const EVICTING: &str = "dedicated=db:NoExecute";

#[tokio::test]
#[ignore = "needs a control plane; run make test"]
async fn a_gap_outlives_a_lost_node_and_its_events_need_no_agent() {
    let stage = &Stage::new([]).await;
    let cluster = stage.cluster().await;
    together([
        scenario(a_node_that_is_lost_for_a_moment_gets_its_gap_back_as_it_was(stage, &cluster)),
        scenario(a_windows_node_has_its_series_and_its_event(stage, &cluster)),
    ])
    .await;
    a_gap_that_closes_while_cluster_is_down_loses_its_event(stage, cluster).await;
}

/// Were `displaced` lost, a page would turn into a ticket.
async fn a_node_that_is_lost_for_a_moment_gets_its_gap_back_as_it_was(
    stage: &Stage,
    cluster: &Nodemuster,
) {
    stage.kubelet.set(AGENTS, "agentless", Fate::Starting);
    let dns = daemon_set("kube-system/dns").critical().selecting("pool=db");
    stage.apply([node("served").label("pool=db"), node("agentless").label("pool=db"), dns]).await;
    let agent = stage.agent("served").await;
    is_ready(&agent, "dns").await;
    reads(cluster, "nodemuster_daemonset_nodes_ready", &[("daemonset", "dns")], 2).await;

    let lose = async |source: &Nodemuster, node: &str| {
        stage.api.set_taints(node, &[EVICTING]).await;
        let labels = [("node", node), ("state", "missing"), ("displaced", "true")];
        let gap = source.gap(&labels).await;
        let record = async || stage.event("DaemonMissing", node, &[]).await["metadata"].take();
        let before = record().await;

        stage.api.set_node_ready(node, "Unknown").await;
        reads(source, "nodemuster_node_condition", &[("node", node), ("ready", "unknown")], 1)
            .await;
        sleep(Duration::from_secs(3)).await;
        stage.api.set_node_ready(node, "True").await;

        assert_eq!(source.gap(&[("node", node)]).await, gap);
        sleep(A_WHILE).await;
        let after = record().await;
        assert_eq!(after["uid"], before["uid"]);
        assert_eq!(after["annotations"], before["annotations"]);
        assert!(stage.events("DaemonRecovered", node).await.is_empty());
    };
    tokio::join!(lose(&agent, "served"), lose(cluster, "agentless"));
}

async fn a_windows_node_has_its_series_and_its_event(stage: &Stage, cluster: &Nodemuster) {
    let windows = "kubernetes.io/os=windows";
    let daemon = daemon_set("kube-system/hns").selecting(windows);
    stage.apply([node("win-1").label(windows).taint(INFRA), daemon]).await;

    cluster.gap(&[("node", "win-1"), ("daemonset", "hns"), ("state", "missing")]).await;
    stage.described(&["node", "win-1"], &["Warning", "DaemonMissing", "kube-system/hns"]).await;

    stage.api.set_taints("win-1", &[]).await;
    stage.event("DaemonRecovered", "win-1", &["kube-system/hns"]).await;
}

async fn a_gap_that_closes_while_cluster_is_down_loses_its_event(
    stage: &Stage,
    mut cluster: Nodemuster,
) {
    let logs = daemon_set("kube-system/logs").selecting("pool=infra");
    stage.apply([node("infra-1").label("pool=infra").taint(INFRA), logs]).await;
    stage.event("CoverageGap", "logs", &[]).await;
    let lasting = stage.event("CoverageGap", "dns", &[]).await;

    cluster.process.terminate().await;
    stage.api.set_taints("infra-1", &[]).await;
    stage.api.rolled_out("kube-system/logs", 1).await;
    let _cluster = stage.cluster().await;

    eventually("the Event to go", async || stage.events("CoverageGap", "logs").await.is_empty())
        .await;
    let kept = stage.event("CoverageGap", "dns", &[]).await;
    assert_eq!(kept["metadata"]["uid"], lasting["metadata"]["uid"]);
}
