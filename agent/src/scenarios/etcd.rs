//! A store that goes back in time, and an API server that has lost it.

use nodemuster_core::ownership::Component::Agent;
use tokio::time::sleep;

use super::rig::{
    BOTH, LOGS_MISSING, RECOVERY, Scene, TICK,
    objects::{daemon, node, object},
    server::{Fault, Mishap},
    store::Store,
    throughout, within,
};
use crate::pace::secs;

/// Takes a backup, then makes writes that close the scene's gap and that every feed sees.
async fn backup_then_writes(scene: &Scene) -> Store {
    let backup = scene.server.state().store.clone();
    scene.apply((0..100).map(|number| object("ConfigMap", None, &number.to_string())));
    scene.untaint();
    scene.apply([daemon("logs", &["gpu"])]);
    sleep(secs(5)).await;
    backup
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_restore_is_noticed_before_any_watch_is_trusted_again() {
    for component in BOTH {
        let (scene, process) = Scene::steady(component).await;
        let backup = backup_then_writes(&scene).await;
        assert!(process.is_synced_with(&[]));
        scene.outage(Fault::Refuse);
        sleep(secs(20)).await;
        scene.server.edit().store = backup;
        scene.server.heal();
        within(RECOVERY + secs(1), || process.is_synced()).await;
        assert_eq!(process.gaps(), [LOGS_MISSING]);

        scene.forget_requests();
        scene.untaint();
        within(TICK, || process.is_synced_with(&[])).await;
        throughout(secs(300), || process.is_synced()).await;
        assert!(scene.requests("list nodes").is_empty(), "one restore is one list");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_restore_that_breaks_no_connection_is_noticed_by_the_next_check() {
    for component in BOTH {
        let (scene, process) = Scene::steady(component).await;
        let backup = backup_then_writes(&scene).await;
        scene.server.edit().store = backup;
        within(secs(100), || process.is_synced_with(&[LOGS_MISSING])).await;
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn after_a_long_outage_a_restore_shows_whatever_version_it_has_reached() {
    for (component, writes_since) in BOTH.into_iter().flat_map(|it| [(it, 0), (it, 500)]) {
        let (scene, process) = Scene::steady(component).await;
        let backup = backup_then_writes(&scene).await;
        scene.outage(Fault::Refuse);
        sleep(secs(90)).await;
        scene.server.edit().store = backup;
        scene.apply((0..writes_since).map(|number| object("Secret", None, &number.to_string())));
        scene.server.heal();
        within(RECOVERY + secs(1), || process.is_synced()).await;
        assert_eq!(process.gaps(), [LOGS_MISSING]);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_server_that_is_cut_off_from_etcd_is_distrusted_within_110_seconds() {
    for component in BOTH {
        let (scene, process) = Scene::steady(component).await;
        within(secs(100), || !scene.requests("check").is_empty()).await;
        scene.server.edit().is_cut_off = true;
        scene.untaint();
        within(secs(110), || !process.is_synced()).await;
        throughout(secs(50), || !process.is_synced()).await;
        scene.server.edit().is_cut_off = false;
        within(secs(20), || process.is_synced_with(&[])).await;
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_proxy_that_keeps_ending_watches_does_not_hide_a_lost_etcd() {
    let (scene, agent) = Scene::steady(Agent).await;
    scene.server.edit().is_cut_off = true;
    for _ in 0..12 {
        sleep(secs(7)).await;
        scene.server.befall("nodes", Mishap::Ends);
    }
    assert!(!agent.is_synced());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_slow_check_holds_up_no_change() {
    let (scene, agent) = Scene::steady(Agent).await;
    scene.inject("check", Fault::Delay(secs(9)));
    within(secs(100), || !scene.requests("check").is_empty()).await;
    scene.apply([node("n1", &[])]);
    within(TICK, || agent.is_synced_with(&[])).await;
    throughout(secs(20), || agent.is_synced()).await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_cache_that_lags_never_replaces_newer_pods() {
    let (scene, agent) = Scene::steady(Agent).await;
    let lagging = scene.server.state().store.clone();
    scene.untaint();
    sleep(secs(1)).await;
    scene.server.edit().lagging_cache = Some(lagging);
    scene.server.befall("pods", Mishap::Fails(410));
    sleep(TICK).await;
    throughout(secs(30), || !agent.is_synced()).await;
    scene.server.edit().lagging_cache = None;
    within(RECOVERY, || agent.is_synced()).await;
    throughout(secs(70), || agent.is_synced_with(&[])).await;
}
