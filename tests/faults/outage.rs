//! The real API server, down at start, killed, and back.

use std::time::Instant;

use futures_util::future::join_all;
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
        let allowed = 2..=watches(subject.account.role) * attempts(killed.elapsed());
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
