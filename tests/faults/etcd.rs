//! An API server that answers as usual, from a store that it has lost or that went back in time.

use std::time::{Duration, Instant};

use nodemuster_rig::object;
use tokio::time::sleep;

use super::bounds::*;
use super::scene::*;
use super::stage::*;

/// Until an API server that has lost etcd is noticed.
const STORE_LOST: Duration = seconds(120);
/// From a restore of etcd to the right verdict.
const STORE_RESTORED: Duration = seconds(40);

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
