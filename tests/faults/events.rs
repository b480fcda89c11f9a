//! Events that cannot be written.

use std::time::Instant;

use nodemuster_rig::proxy::*;
use nodemuster_rig::*;
use tokio::time::sleep;

use super::bounds::*;
use super::scene::*;
use super::stage::*;

pub fn scenarios(stage: &Stage) -> Vec<Scenario<'_>> {
    vec![
        scenario(failed_writes_are_made_good(stage)),
        scenario(a_write_whose_answer_is_lost_makes_no_duplicate(stage)),
    ]
}

async fn failed_writes_are_made_good(stage: &Stage) {
    let mut scene = stage.scene("denied").await;
    let start = Instant::now();
    scene.proxies(|proxy| proxy.inject(Requests::of("events"), Fault::status(403)));
    scene.move_on().await;
    scene.judges(seconds(10), GAPS_LATER).await;
    sleep(A_WHILE).await;

    for subject in &scene.subjects {
        subject.always_showed("sync", start, |look| look.synced);
        assert!(subject.has_warned(&scene.api, NEWCOMER).await.is_err());
        let failures =
            subject.product.metrics().await.value("nodemuster_event_failures_total", &[]);
        assert!(failures > Some(0.0), "{} counted no failure", subject.name);
        subject.backed_off_since(start, Requests::of("events"));
    }
    scene.recovers().await;
}

async fn a_write_whose_answer_is_lost_makes_no_duplicate(stage: &Stage) {
    let mut scene = stage.scene("unacknowledged").await;
    scene.proxies(|proxy| proxy.inject(Verb::Write.any(), Fault::LoseAnswer));
    scene.expect_gap(NEWCOMER);
    scene.api.apply(scene.daemon(NEWCOMER)).await;
    scene.warns_of(&[NEWCOMER]).await;
    scene.proxies(Proxy::heal);
    // The first retry is due within two seconds.
    sleep(A_WHILE).await;

    let events = scene.events_about(NEWCOMER).await;
    assert_eq!(events.len(), 3, "one on each node and one on the DaemonSet: {events:#?}");
    scene.end().await;
}
