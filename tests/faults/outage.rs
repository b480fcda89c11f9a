//! The real API server, down at start, killed, and back.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::time::sleep;

use super::bounds::*;
use super::scene::*;
use super::stage::*;
use super::subject::Subject;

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
    sleep(A_WHILE + seconds(10)).await;

    for subject in &running.subjects {
        subject.always_showed("no sync", blind, |look| !look.synced);
    }
    for subject in &late.subjects {
        subject.always_showed("no sync, no readiness and no verdict", killed, |look| {
            !look.synced && look.readyz == 503 && look.gaps.is_empty() && !look.shows_healthy_daemon
        });
        assert_eq!(subject.product.get("/report").await.status, 503);
    }
    retries_slow_down_and_fall_out_of_step(&running.subjects, killed);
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

/// All of their watches died in the same instant, so without jitter they would retry as one.
fn retries_slow_down_and_fall_out_of_step(subjects: &[Subject], killed: Instant) {
    let arrivals = subjects.iter().flat_map(|subject| subject.proxy.arrivals());
    let mut retries: Vec<Duration> =
        arrivals.filter_map(|at| at.checked_duration_since(killed)).collect();
    retries.sort();
    let outage = killed.elapsed();
    assert!(retries.len() <= subjects.len() * WATCHES * attempts(outage), "{retries:.1?}");

    let (early, late) = retries.split_at(retries.partition_point(|after| *after < outage / 3));
    assert!(late.len() < 2 * early.len(), "no slower later on: {retries:.1?}");

    let volleys = late.chunk_by(|a, b| *b - *a < Duration::from_millis(100)).count();
    assert!(volleys > late.len() / 2, "in step: {retries:.1?}");
}
