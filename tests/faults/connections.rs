//! Connections that are refused, reset, silent or short-lived.

use std::time::Instant;

use nodemuster_rig::proxy::*;
use tokio::time::sleep;

use super::bounds::*;
use super::scene::*;
use super::stage::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a control plane; run make test"]
async fn a_dead_connection_is_noticed_and_a_quiet_one_is_trusted() {
    let stage = &Stage::start().await;
    together([
        scenario(a_quiet_cluster_stays_synced_for_few_requests(stage)),
        scenario(silence_on_every_connection_is_noticed(stage)),
        scenario(one_silent_watch_among_live_ones_is_replaced(stage)),
        scenario(a_refused_connection_is_noticed_at_once(stage)),
        scenario(reset_connections_are_retried_with_backoff(stage)),
        scenario(a_watch_that_closes_at_once_is_a_failure(stage)),
        scenario(a_watch_that_never_begins_is_a_failure(stage)),
        scenario(a_watch_that_ends_in_good_order_is_resumed(stage)),
    ])
    .await;
}

async fn a_quiet_cluster_stays_synced_for_few_requests(stage: &Stage) {
    let scene = stage.scene("quiet").await;
    let start = Instant::now();
    sleep(SILENCE).await;
    for subject in &scene.subjects {
        subject.always_showed("sync", start, |look| look.synced);
        let watches = subject.requests_since(start, Verb::Watch.any());
        assert!(watches.len() <= 4, "{}: {watches:#?}", subject.name);
    }
    scene.end().await;
}

async fn silence_on_every_connection_is_noticed(stage: &Stage) {
    let fault = |proxy: &Proxy| {
        proxy.set_door(Door::Silent);
        proxy.silence(ANY);
    };
    stage.scene("silent").await.rides_out(SILENCE, fault).await;
}

/// As when a firewall forgets one flow: new connections work, so no other request would tell.
async fn one_silent_watch_among_live_ones_is_replaced(stage: &Stage) {
    let mut scene = stage.scene("forgotten").await;
    scene.proxies(|proxy| proxy.silence(Verb::Watch.of("pods")));
    scene.move_on().await;
    scene.judges(SILENCE, GAPS_LATER).await;
    scene.end().await;
}

async fn a_refused_connection_is_noticed_at_once(stage: &Stage) {
    let fault = |proxy: &Proxy| {
        proxy.set_door(Door::Refuse);
        proxy.cut(ANY);
    };
    stage.scene("refused").await.rides_out(AT_ONCE, fault).await;
}

async fn reset_connections_are_retried_with_backoff(stage: &Stage) {
    let mut scene = stage.scene("reset").await;
    let start = Instant::now();
    scene.proxies(|proxy| {
        proxy.set_door(Door::Reset);
        proxy.cut(ANY);
    });
    scene.goes_blind(AT_ONCE).await;
    for subject in &scene.subjects {
        let arrivals = subject.proxy.arrivals();
        let count = arrivals.iter().filter(|at| **at >= start).count();
        let allowed = WATCHES..=WATCHES * attempts(start.elapsed());
        assert!(allowed.contains(&count), "{} connected {count} times", subject.name);
    }
    scene.recovers().await;
}

async fn a_watch_that_closes_at_once_is_a_failure(stage: &Stage) {
    let fault = |proxy: &Proxy| proxy.disrupt(Verb::Watch.any(), Fault::empty());
    stage.scene("slammed").await.rides_out(AT_ONCE, fault).await;
}

async fn a_watch_that_never_begins_is_a_failure(stage: &Stage) {
    let fault = |proxy: &Proxy| proxy.disrupt(Verb::Watch.any(), Fault::Hang);
    stage.scene("unanswered").await.rides_out(REQUEST_DEADLINE, fault).await;
}

/// Every watch ends so at its timeout, and sooner behind some load balancers.
async fn a_watch_that_ends_in_good_order_is_resumed(stage: &Stage) {
    let life = seconds(7);
    let setting = stage.setting("resumed").await;
    for account in &setting.accounts {
        account.proxy.inject(Verb::Watch.any(), Fault::EndAfter(life));
    }
    let mut scene = setting.launch().await.at_rest().await;
    let start = Instant::now();
    sleep(seconds(45)).await;
    scene.move_on().await;
    scene.judges(seconds(10), GAPS_LATER).await;

    for subject in &scene.subjects {
        subject.always_showed("sync", start, |look| look.synced);
        assert!(subject.requests_since(start, Verb::List.of("nodes")).is_empty());
        let watches = subject.requests_since(start, Verb::Watch.of("pods"));
        let is_paced = |pair: &[Exchange]| pair[1].at - pair[0].at >= life + EARLY_END_PAUSE;
        assert!(watches.len() >= 2 && watches.windows(2).all(is_paced), "{watches:#?}");
    }
    scene.end().await;
}
