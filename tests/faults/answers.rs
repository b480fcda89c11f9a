//! An API server that answers with errors, or with less than it holds.

use std::time::Instant;

use nodemuster_rig::proxy::*;
use nodemuster_rig::*;

use super::bounds::*;
use super::scene::*;
use super::stage::*;
use super::subject::Role;

pub fn scenarios(stage: &Stage) -> Vec<Scenario<'_>> {
    vec![
        scenario(lost_history_is_made_good_by_a_list(stage)),
        scenario(one_failing_watch_is_enough(stage)),
        scenario(throttling_is_waited_out(stage)),
        scenario(a_404_from_a_load_balancer_is_no_deletion(stage)),
        scenario(half_a_list_replaces_nothing(stage)),
        scenario(a_list_that_expires_after_its_first_page_replaces_nothing(stage)),
    ]
}

async fn lost_history_is_made_good_by_a_list(stage: &Stage) {
    let mut scene = stage.scene("expired").await;
    scene.proxies(|proxy| proxy.silence(Verb::Watch.any()));
    scene.move_on().await;
    scene.judges(AT_ONCE, GAPS_AT_FIRST).await;

    scene.proxies(force_relist);
    scene.judges(RECOVERY, GAPS_LATER).await;
    scene.end().await;
}

/// The other watches work and Events could be written, so only restraint keeps the verdicts still.
async fn one_failing_watch_is_enough(stage: &Stage) {
    let fault = |proxy: &Proxy| proxy.disrupt(Requests::of("pods"), Fault::status(500));
    stage.scene("no-pods").await.rides_out(AT_ONCE, fault).await;
}

async fn throttling_is_waited_out(stage: &Stage) {
    // Longer than any early pause of its own.
    let pause = 5;
    let (mut scene, start) = (stage.scene("throttled").await, Instant::now());
    scene.proxies(|proxy| proxy.disrupt(ANY, Fault::Throttle { seconds: pause }));
    scene.goes_blind(AT_ONCE).await;
    for subject in &scene.subjects {
        let throttled = eventually("a retry", async || {
            let mut exchanges = subject.pod_requests_since(start, Verb::Watch);
            exchanges.retain(|exchange| exchange.status == Some(429));
            (exchanges.len() >= 2).then_some(exchanges)
        })
        .await;
        for pair in throttled.windows(2) {
            assert!(pair[1].at - pair[0].at >= seconds(pause), "{}: {pair:#?}", subject.name);
        }
    }
    scene.recovers().await;
}

/// Only an agent reads DaemonSets one at a time, when their revisions change.
async fn a_404_from_a_load_balancer_is_no_deletion(stage: &Stage) {
    let mut scene = stage.scene("misrouted").await;
    scene.subjects.retain(|subject| subject.is(Role::Agent));
    let no_route = Fault::Reply(404, "default backend - 404".into());
    scene.proxies(|proxy| proxy.inject(Requests::of("daemonsets"), no_route.clone()));
    let revised = scene.daemon(KEPT_OUT).container("image", "example.invalid/main:2");
    scene.api.apply(revised).await;
    scene.goes_blind(seconds(5)).await;
    scene.recovers().await;
}

async fn half_a_list_replaces_nothing(stage: &Stage) {
    let fault = |proxy: &Proxy| {
        proxy.inject(Verb::List.of("pods"), Fault::Truncate);
        force_relist(proxy);
    };
    stage.scene("truncated").await.rides_out(AT_ONCE, fault).await;
}

/// Only `cluster` pages its pods.
async fn a_list_that_expires_after_its_first_page_replaces_nothing(stage: &Stage) {
    let mut scene = stage.scene("half-read").await;
    scene.subjects.retain(|subject| subject.is(Role::Cluster));
    scene.proxies(|proxy| {
        proxy.inject(Verb::List.of("pods"), Fault::AfterFirstPage(Fault::status(410).into()));
        force_relist(proxy);
    });
    scene.goes_blind(AT_ONCE).await;
    let lists = scene.subjects[0].proxy.exchanges(Verb::List.of("pods"));
    assert!(lists.iter().any(|list| list.status == Some(410)), "{lists:#?}");
    scene.recovers().await;
}
