//! How an agent follows DaemonSets without a watch on them.

use nodemuster_core::ownership::Component::Agent;
use serde_json::json;
use tokio::time::sleep;

use super::rig::{
    LOGS_MISSING, RECOVERY, Scene, TICK, lasts,
    objects::{daemon, object, pod, revision, with},
    server::Fault,
    throughout, within,
};
use crate::pace::secs;

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_new_template_is_fetched_from_the_cache_within_four_seconds() {
    let (scene, agent) = Scene::steady(Agent).await;
    scene.apply([daemon("cni", &[])]);
    // Its pod goes before the new spec is known, which must not read as a pod that was not made.
    scene.delete(&pod("cni", "n1"));
    let took = within(secs(4), || agent.gaps().len() == 2).await;
    assert!(lasts(took, 0.5, 4.02));
    assert_eq!(agent.gaps()[0], "n1 cni missing UntoleratedTaint");
    let gets = scene.requests("get daemonsets");
    assert!(gets.len() == 1 && gets[0].version() == Some(0), "{gets:?}");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_edit_that_makes_no_revision_shows_at_the_next_relist() {
    let (scene, agent) = Scene::steady(Agent).await;
    let annotations = json!({"openshift.io/node-selector": "pool=other"});
    let namespace = object("Namespace", None, "kube-system");
    scene.apply([with(namespace, json!({"metadata": {"annotations": annotations}}))]);
    within(secs(570), || agent.gaps() != [LOGS_MISSING]).await;
    assert!(
        agent.gaps().iter().any(|gap| gap.ends_with("NamespaceNodeSelector")),
        "{:?}",
        agent.gaps()
    );
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_lagging_server_never_brings_back_an_older_daemon_set() {
    let (scene, agent) = Scene::steady(Agent).await;
    scene.apply([daemon("old", &[])]);
    let lagging = scene.server.state().store.clone();
    scene.apply([daemon("logs", &["gpu"]), pod("logs", "n1")]);
    scene.delete(&daemon("old", &[]));
    sleep(secs(5)).await;
    assert!(agent.is_synced_with(&[]));

    scene.server.edit().lagging_cache = Some(lagging);
    // Gets, on these events, and then two relists.
    scene.apply([revision("logs"), revision("old")]);
    throughout(secs(1200), || agent.is_synced_with(&[])).await;
    assert!(scene.requests("list daemonsets").len() >= 4);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_failed_get_is_no_deletion() {
    for fault in [Fault::Status(500), Fault::Raw(404, "no route")] {
        let (scene, agent) = Scene::steady(Agent).await;
        scene.inject("* daemonsets", fault);
        scene.apply([revision("logs")]);
        within(secs(4), || !agent.is_synced()).await;
        throughout(secs(30), || !agent.is_synced() && agent.gaps() == [LOGS_MISSING]).await;
        scene.server.heal();
        within(RECOVERY, || agent.is_synced_with(&[LOGS_MISSING])).await;
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_change_during_a_fetch_is_fetched_too() {
    let (scene, agent) = Scene::steady(Agent).await;
    scene.inject("get namespaces", Fault::Delay(secs(2)));
    scene.apply([daemon("logs", &["other"])]);
    within(secs(4), || !scene.requests("get namespaces").is_empty()).await;
    scene.apply([daemon("logs", &["gpu"]), pod("logs", "n1")]);
    sleep(TICK).await;
    // By the spec that arrives first, its pod would be at risk.
    within(secs(8), || agent.gaps() != [LOGS_MISSING]).await;
    assert!(agent.is_synced_with(&[]), "{:?}", agent.gaps());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_revision_without_an_owner_leads_to_a_list() {
    let (scene, agent) = Scene::steady(Agent).await;
    scene.server.edit().store.delete(&daemon("logs", &[]));
    scene.apply([with(revision("logs"), json!({"metadata": {"ownerReferences": null}}))]);
    within(secs(4), || agent.is_synced_with(&[])).await;
}
