//! Events that cannot be written, and more of them than anyone wants.

use std::time::Instant;

use nodemuster_rig::eventually;
use nodemuster_rig::proxy::*;
use tokio::time::sleep;

use super::bounds::*;
use super::scene::*;
use super::stage::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a control plane; run make test"]
async fn trouble_with_events_touches_no_verdict_and_loses_no_warning() {
    let stage = &Stage::start().await;
    together([
        scenario(failed_writes_are_made_good(stage, "denied", Fault::status(403))),
        scenario(failed_writes_are_made_good(stage, "overloaded", Fault::Throttle { seconds: 1 })),
        scenario(failed_writes_are_made_good(stage, "stuck", Fault::Hang)),
        scenario(a_write_whose_answer_is_lost_makes_no_duplicate(stage)),
        scenario(a_recovery_that_is_overtaken_is_never_written(stage)),
        scenario(an_event_that_is_due_waits_for_sync(stage)),
        scenario(events_that_hang_at_the_start_hold_up_no_verdict(stage)),
        scenario(a_gap_that_flaps_every_second_writes_few_events(stage)),
    ])
    .await;
}

fn events() -> Requests {
    Requests::of("events")
}

async fn failed_writes_are_made_good(stage: &Stage, name: &str, fault: Fault) {
    let mut scene = stage.scene(name).await;
    let start = Instant::now();
    scene.proxies(|proxy| proxy.inject(events(), fault.clone()));
    scene.move_on().await;
    scene.judges(seconds(10), GAPS_LATER).await;
    sleep(A_WHILE).await;

    for subject in &scene.subjects {
        subject.always_showed("sync", start, |look| look.synced);
        assert!(subject.has_warned(&scene.api, NEWCOMER).await.is_err());
        let failures =
            subject.product.metrics().await.value("nodemuster_event_failures_total", &[]);
        assert!(failures > Some(0.0), "{} counted no failure", subject.name);
        subject.backed_off_since(start, events());
    }
    scene.recovers().await;
}

async fn a_write_whose_answer_is_lost_makes_no_duplicate(stage: &Stage) {
    let mut scene = stage.scene("unacknowledged").await;
    scene.proxies(|proxy| proxy.inject(Verb::Write.any(), Fault::LoseAnswer));
    scene.expect_gap(NEWCOMER);
    scene.api.apply(scene.daemon(NEWCOMER)).await;
    scene.warns_of(&[NEWCOMER]).await;
    sleep(seconds(10)).await;
    scene.proxies(Proxy::heal);
    sleep(A_WHILE).await;

    let events = scene.events_about(NEWCOMER).await;
    assert_eq!(events.len(), 2, "one from each: {events:#?}");
    scene.end().await;
}

async fn a_recovery_that_is_overtaken_is_never_written(stage: &Stage) {
    let mut scene = stage.scene("overtaken").await;
    scene.expect_gap(OUSTED);
    scene.proxies(|proxy| proxy.inject(events(), Fault::status(403)));
    let at_risk = &[(KEPT_OUT, "missing"), (OUSTED, "at-risk"), (RETIRED, "missing")][..];
    let open = (&[FIRST_TAINT, LATER_TAINT][..], at_risk);
    for (taints, gaps) in [open, (&[FIRST_TAINT], GAPS_AT_FIRST), open] {
        scene.api.set_taints(&scene.name, taints).await;
        scene.judges(AT_ONCE, gaps).await;
        sleep(seconds(2)).await;
    }

    scene.proxies(Proxy::heal);
    let warnings = async || scene.events_about(OUSTED).await.len() >= 2;
    eventually("a Warning from each", warnings).await;
    sleep(A_WHILE).await;
    for event in scene.events_about(OUSTED).await {
        assert_eq!(event["type"], "Warning", "the gap is open: {event}");
    }
    scene.end().await;
}

async fn an_event_that_is_due_waits_for_sync(stage: &Stage) {
    let mut scene = stage.scene("deferred").await;
    scene.proxies(|proxy| proxy.inject(events(), Fault::status(403)));
    scene.move_on().await;
    scene.judges(seconds(10), GAPS_LATER).await;

    scene.proxies(|proxy| proxy.disrupt(Requests::of("pods"), Fault::status(500)));
    scene.each(async |subject| subject.loses_sync(AT_ONCE).await).await;
    scene.proxies(|proxy| proxy.inject(events(), Fault::Delay(AT_ONCE)));
    sleep(A_WHILE).await;
    for subject in &scene.subjects {
        let warning = subject.has_warned(&scene.api, NEWCOMER).await;
        assert!(warning.is_err(), "{} wrote while unsynced", subject.name);
    }
    scene.recovers().await;
}

/// An agent first reads earlier Events, for the start times of its gaps.
async fn events_that_hang_at_the_start_hold_up_no_verdict(stage: &Stage) {
    let setting = stage.setting("no-past").await;
    for account in &setting.accounts {
        account.proxy.inject(events(), Fault::Hang);
    }
    let scene = setting.launch().await;
    scene.judges(REQUEST_DEADLINE + RECOVERY, GAPS_AT_FIRST).await;
    scene.proxies(Proxy::heal);
    scene.at_rest().await.end().await;
}

async fn a_gap_that_flaps_every_second_writes_few_events(stage: &Stage) {
    let mut scene = stage.scene("flapping").await;
    scene.expect_gap(OUSTED);
    let start = Instant::now();
    for _ in 0..30 {
        for taints in [&[FIRST_TAINT, LATER_TAINT][..], &[FIRST_TAINT]] {
            scene.api.set_taints(&scene.name, taints).await;
            sleep(seconds(1)).await;
        }
    }

    for subject in &scene.subjects {
        let looks = subject.sampler.since(start);
        let flaps = looks.chunk_by(|a, b| a.gaps.len() == b.gaps.len()).count();
        assert!(
            flaps > 2 * ONE_EVENT.changes(start.elapsed()),
            "{} saw {flaps} changes",
            subject.name
        );

        // A Warning and a recovery are two Events.
        let allowed = 1..=2 * ONE_EVENT.changes(start.elapsed()) * REQUESTS_FOR_A_CHANGE;
        let made = subject.requests_since(start, events()).len();
        println!("{}: {made} requests for {flaps} changes", subject.name);
        assert!(allowed.contains(&made), "{}: {made} requests about Events", subject.name);
    }

    // The noise has not used up the room for news.
    scene.expect_gap(NEWCOMER);
    scene.api.apply(scene.daemon(NEWCOMER)).await;
    scene.warns_of(&[NEWCOMER]).await;
    scene
        .judges(AT_ONCE, &[(KEPT_OUT, "missing"), (NEWCOMER, "missing"), (RETIRED, "missing")])
        .await;
    scene.end().await;
}
