//! An API server that answers, with errors.

use std::time::Instant;

use nodemuster_rig::proxy::*;
use nodemuster_rig::*;
use tokio::time::sleep;

use super::bounds::*;
use super::scene::*;
use super::stage::*;
use super::subject::Role;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a control plane; run make test"]
async fn lost_history_is_made_good_by_a_list() {
    let stage = &Stage::start().await;
    together([
        scenario(missed_deletions_show(stage, "expired", Fault::error_event(410))),
        scenario(missed_deletions_show(stage, "gone", Fault::status(410))),
        // "Too large resource version", after etcd is restored from a backup.
        scenario(missed_deletions_show(stage, "restored", Fault::error_event(504))),
        scenario(history_that_is_always_lost_causes_no_storm_of_lists(stage)),
    ])
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a control plane; run make test"]
async fn errors_stop_the_verdicts_and_are_retried_with_backoff() {
    let stage = &Stage::start().await;
    together([
        scenario(one_failing_feed_is_enough(stage, "no-nodes", &["nodes"])),
        scenario(one_failing_feed_is_enough(stage, "no-pods", &["pods"])),
        scenario(one_failing_feed_is_enough(
            stage,
            "no-daemons",
            &["daemonsets", "controllerrevisions"],
        )),
        scenario(retry_after_is_honoured(stage)),
        scenario(a_failed_get_is_no_deletion(stage, "get-fails", Fault::status(500))),
        // What a load balancer with no route says.
        scenario(a_failed_get_is_no_deletion(
            stage,
            "misrouted",
            Fault::Reply(404, "default backend - 404".into()),
        )),
    ])
    .await;
}

async fn missed_deletions_show(stage: &Stage, name: &str, answer: Fault) {
    let mut scene = stage.scene(name).await;
    scene.proxies(|proxy| proxy.silence(Verb::Watch.any()));
    scene.move_on().await;
    scene.judges(AT_ONCE, GAPS_AT_FIRST).await;

    scene.proxies(|proxy| {
        proxy.inject_until_relisted(answer.clone());
        proxy.cut(Verb::Watch.any());
    });
    scene.judges(RECOVERY, GAPS_LATER).await;
    scene.end().await;
}

async fn history_that_is_always_lost_causes_no_storm_of_lists(stage: &Stage) {
    let mut scene = stage.scene("amnesiac").await;
    let start = Instant::now();
    scene.proxies(|proxy| proxy.disrupt(Verb::Watch.any(), Fault::error_event(410)));
    scene.each(async |subject| subject.loses_sync(AT_ONCE).await).await;
    sleep(A_WHILE).await;
    for subject in &scene.subjects {
        subject.backed_off_since(start, Verb::List.any());
    }
    scene.move_on().await;
    scene.recovers().await;
}

/// The other feeds work and Events could be written, so only restraint keeps the verdicts still.
async fn one_failing_feed_is_enough(stage: &Stage, name: &str, resources: &[&'static str]) {
    let fault = |proxy: &Proxy| {
        for resource in resources {
            proxy.disrupt(Requests::of(resource), Fault::status(500));
        }
    };
    stage.scene(name).await.rides_out(AT_ONCE, fault).await;
}

async fn retry_after_is_honoured(stage: &Stage) {
    // Longer than any early pause of its own.
    let pause = 10;
    let mut scene = stage.scene("throttled").await;
    scene.proxies(|proxy| proxy.disrupt(ANY, Fault::Throttle { seconds: pause }));
    scene.goes_blind(AT_ONCE).await;
    for subject in &scene.subjects {
        let throttled = eventually("a retry", async || {
            let mut exchanges = subject.proxy.exchanges(Requests::of("nodes"));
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
async fn a_failed_get_is_no_deletion(stage: &Stage, name: &str, answer: Fault) {
    let mut scene = stage.scene(name).await;
    scene.subjects.retain(|subject| subject.is(Role::Agent));
    scene.proxies(|proxy| {
        proxy.inject(Verb::Get.of("daemonsets"), answer.clone());
        proxy.inject(Verb::List.of("daemonsets"), answer.clone());
    });
    let revised = scene.daemon(KEPT_OUT).container("image", "example.invalid/main:2");
    scene.api.apply(revised).await;
    scene.goes_blind(seconds(5)).await;
    scene.recovers().await;
}
