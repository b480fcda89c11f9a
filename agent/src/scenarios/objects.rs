//! Objects that do not parse, and objects that come back under an old name.

use nodemuster_core::ownership::Component::Agent;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::rig::{
    BOTH, LOGS_MISSING, SPREAD, Scene, TICK,
    objects::{daemon, node, pod, with},
    throughout, within,
};
use crate::pace::secs;

fn garbled(object: Value) -> Value {
    with(object, json!({"metadata": {"creationTimestamp": "yesterday"}}))
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_unreadable_pod_or_daemon_set_opens_and_closes_no_gap() {
    for component in BOTH {
        let (scene, process) = Scene::steady(component).await;
        scene.apply([garbled(pod("cni", "n1")), garbled(daemon("logs", &["gpu"]))]);
        throughout(secs(120), || process.is_synced_with(&[LOGS_MISSING])).await;
        assert_eq!(process.series("unreadable_objects").await, ["2"]);
        scene.apply([pod("cni", "n1"), daemon("logs", &["gpu"]), pod("logs", "n1")]);
        within(secs(4), || process.is_synced_with(&[])).await;
        assert_eq!(process.series("unreadable_objects").await, ["0"]);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_unreadable_node_keeps_its_verdicts_and_unsyncs_only_its_agent() {
    for component in BOTH {
        let (scene, process) = Scene::steady(component).await;
        scene.apply([garbled(node("n1", &[]))]);
        sleep(TICK).await;
        let is_as_before = || process.gaps() == [LOGS_MISSING];
        throughout(secs(30), || is_as_before() && process.is_synced() != (component == Agent))
            .await;
        scene.untaint();
        within(TICK, || process.is_synced_with(&[])).await;
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_node_that_registers_again_gets_new_events() {
    let (scene, agent) = Scene::steady(Agent).await;
    scene.delete(&node("n1", &[]));
    within(TICK, || !agent.is_synced()).await;
    sleep(secs(30)).await;
    scene.apply([with(node("n1", &["gpu"]), json!({"metadata": {"uid": "second"}}))]);
    within(TICK, || agent.is_synced_with(&[LOGS_MISSING])).await;
    within(SPREAD, || scene.events() == ["DaemonMissing n1 closed x1", "DaemonMissing n1 open x1"])
        .await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_agent_whose_node_is_absent_at_its_start_ends() {
    let scene = Scene::new();
    scene.delete(&node("n1", &[]));
    let agent = scene.start(Agent);
    sleep(TICK).await;
    assert_eq!(agent.exit.take().unwrap(), r#"there is no node "n1" in the scene"#);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_daemon_set_that_is_recreated_has_not_recovered_in_between() {
    for component in BOTH {
        let (scene, process) = Scene::steady(component).await;
        scene.delete(&daemon("logs", &[]));
        sleep(secs(8)).await;
        scene.apply([with(daemon("logs", &["other"]), json!({"metadata": {"uid": "second"}}))]);
        within(secs(4), || process.gaps() == [LOGS_MISSING]).await;
        sleep(secs(30)).await;
        assert!(scene.stored_events("DaemonRecovered").is_empty());
    }
}
