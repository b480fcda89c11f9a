//! The series on pools, exceptions and Deployments.

use nodemuster_core::ownership::Component::{Agent, Cluster};
use serde_json::json;

use super::rig::{
    Scene, TICK,
    objects::{daemon, deployment, node, node_pool, with},
    within,
};

const LOGS: &str = r#"ds_namespace="kube-system",daemonset="logs""#;

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_accepted_gap_stays_countable() {
    let scene = Scene::new();
    scene.configure(
        r#"ignore:
        - {daemonset: kube-system/logs, taints: [gpu], because: "no \"logs\"\nhere", until: 2026-06-01}
        - {daemonset: kube-system/cni, because: expired, until: 2026-05-31}"#,
    );
    let annotations = json!({"nodemuster/ignore": "[{nodes: edge, because: its owner says so}]"});
    scene.apply([with(daemon("cni", &["gpu"]), json!({"metadata": {"annotations": annotations}}))]);
    let (agent, cluster) = (scene.settled(Agent).await, scene.settled(Cluster).await);

    let ignored = format!(r#"{{node="n1",{LOGS},reason="UntoleratedTaint"}} 1"#);
    assert_eq!(agent.series("daemon_ignored").await, [ignored]);
    assert_eq!(agent.series("node_info").await, [r#"{node="n1",pool="main"} 1"#]);
    assert!(agent.series("ignore_rule_info").await.is_empty());

    let why = r#"because="no \"logs\"\nhere",until="2026-06-01""#;
    assert_eq!(cluster.series("daemonset_nodes_ignored").await[1], format!("{{{LOGS}}} 1"));
    assert_eq!(
        cluster.series("daemonset_ignored_info").await,
        [format!(r#"{{{LOGS},reason="UntoleratedTaint",{why}}} 1"#)]
    );
    assert_eq!(
        cluster.series("ignore_rule_info").await,
        [
            r#"{rule="kube-system/cni on edge",because="its owner says so",until=""} 1"#.to_owned(),
            format!(r#"{{rule="kube-system/logs under gpu",{why}}} 1"#),
        ]
    );
}

/// Without their values, which are start times.
fn labels(samples: Vec<String>) -> Vec<String> {
    samples.iter().map(|sample| sample.rsplit_once(' ').unwrap().0.to_owned()).collect()
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_deployment_that_would_not_come_back_has_its_series() {
    let scene = Scene::new();
    scene.apply([node("n2", &["gpu"]), deployment("dns")]);
    let cluster = scene.settled(Cluster).await;
    let dns = r#"helper_namespace="kube-system",name="dns""#;
    assert_eq!(
        labels(cluster.series("deployment_at_risk_start_time_seconds").await),
        [format!(r#"{{{dns},taints="gpu:NoSchedule"}}"#)]
    );
    assert_eq!(
        cluster.series("deployment_info").await,
        [format!(r#"{{{dns},critical="false",has_ready_pod="true"}} 1"#)]
    );
    assert!(cluster.series("helper_unplaceable_start_time_seconds").await.is_empty());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_pool_with_no_node_has_its_series_until_it_is_deleted() {
    let scene = Scene::new();
    scene.server.edit().store.installed.push("nodepools");
    scene.apply([node_pool("batch", "batch"), daemon("cni", &["gpu", "batch"])]);
    let cluster = scene.settled(Cluster).await;
    assert_eq!(
        labels(cluster.series("pool_gap_start_time_seconds").await),
        [format!(r#"{{pool="batch",{LOGS},taints="batch:NoSchedule"}}"#)]
    );
    scene.delete(&node_pool("batch", "batch"));
    within(TICK, || cluster.gaps().len() == 1).await;
}
