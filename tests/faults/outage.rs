//! The real control plane: an API server that is killed, and an etcd that is lost or restored.

use std::time::Instant;

use futures_util::future::join_all;
use nodemuster_rig::object;
use tokio::time::sleep;

use super::bounds::*;
use super::scene::*;
use super::stage::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a control plane; run make test"]
async fn an_outage_is_waited_out_whether_it_comes_before_the_start_or_after() {
    let mut stage = Stage::start().await;
    let (running, late) = tokio::join!(stage.scene("running"), stage.setting("late"));

    stage.cluster.kill_api_server();
    let killed = Instant::now();
    let late = late.launch().await;
    running.each(async |subject| subject.loses_sync(AT_ONCE).await).await;
    let blind = Instant::now();
    sleep(A_WHILE).await;

    for subject in &running.subjects {
        subject.always_showed("no sync", blind, |look| !look.synced);
    }
    for subject in &late.subjects {
        subject.always_showed("no sync, no readiness and no verdict", killed, |look| {
            !look.synced && look.readyz == 503 && look.gaps.is_empty() && !look.shows_healthy_daemon
        });
        assert_eq!(subject.product.get("/report").await.status, 503);
    }
    for subject in &late.subjects {
        let attempts_made = subject.proxy.arrivals().len();
        let allowed = 2..=WATCHES * attempts(killed.elapsed());
        assert!(allowed.contains(&attempts_made), "{}: {attempts_made} attempts", subject.name);
    }

    stage.cluster.restart_api_server().await;
    join_all([running, late].map(async |mut scene| {
        scene.judges(RECOVERY, GAPS_AT_FIRST).await;
        scene.move_on().await;
        // Agents hear of DaemonSets through the controller manager, which has its own backoff.
        scene.judges(seconds(120), GAPS_LATER).await;
        scene.recovers().await;
    }))
    .await;
}

/// Its watches go on, bookmarks and all, from a cache that hears of no change.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a control plane; run make test"]
async fn an_api_server_that_is_cut_off_from_etcd_is_not_trusted() {
    let stage = Stage::start().await;
    let mut scene = stage.scene("cut-off").await;

    stage.cluster.etcd.freeze();
    scene.each(async |subject| subject.loses_sync(STORE_LOST).await).await;
    let blind = Instant::now();
    sleep(A_WHILE).await;
    for subject in &scene.subjects {
        subject.always_showed("no sync", blind, |look| !look.synced);
    }

    stage.cluster.etcd.thaw();
    scene.move_on().await;
    scene.recovers().await;
}

/// The server accepts a watch from a version that it has yet to reach, and sends nothing on it.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a control plane; run make test"]
async fn a_restore_of_etcd_takes_the_verdicts_back_with_it() {
    let mut stage = Stage::start().await;
    let mut scene = stage.scene("restored").await;
    stage.cluster.etcd.back_up().await;

    // More writes than the restored store will see before the test ends.
    for write in 0..500 {
        let counter = object("v1", "ConfigMap", "default/counter");
        scene.api.apply(counter.set("/data/writes", write.to_string())).await;
    }
    scene.move_on().await;
    scene.judges(RECOVERY, GAPS_LATER).await;

    stage.cluster.restore_backup().await;
    scene.set_taints(&[FIRST_TAINT, LATER_TAINT]).await;
    let gaps = [(KEPT_OUT, "missing"), (OUSTED, "at-risk"), (RETIRED, "missing")];
    scene.judges(STORE_RESTORED, &gaps).await;

    scene.move_on().await;
    scene.recovers().await;
}
