//! Connections that are quiet, silent or short-lived.

use std::time::Instant;

use nodemuster_rig::proxy::*;
use nodemuster_rig::*;
use tokio::time::sleep;

use super::bounds::*;
use super::scene::*;
use super::stage::*;
use super::subject::Role;

pub fn scenarios(stage: &Stage) -> Vec<Scenario<'_>> {
    vec![
        scenario(a_quiet_cluster_stays_synced_for_few_requests(stage)),
        scenario(silence_on_every_connection_is_noticed(stage)),
        scenario(one_silent_watch_among_live_ones_is_replaced(stage)),
        scenario(a_watch_that_ends_in_good_order_is_resumed(stage)),
    ]
}

async fn a_quiet_cluster_stays_synced_for_few_requests(stage: &Stage) {
    let scene = stage.scene("quiet").await;
    let start = Instant::now();
    sleep(SILENCE).await;
    for subject in &scene.subjects {
        subject.always_showed("sync", start, |look| look.synced);
        let begun = subject.requests_since(start, Verb::Watch.any());
        assert!(begun.len() <= watches(subject.account.role), "{}: {begun:#?}", subject.name);
        if subject.is(Role::Agent) {
            // Other scenes' DaemonSets change, and it reads those.
            let mut others = subject.requests_since(start, ANY);
            others.retain(|it| {
                it.verb != Verb::Watch && !["daemonsets", "namespaces"].contains(&&*it.resource)
            });
            let allowed = 1 + start.elapsed().div_duration_f64(FRESHNESS_CHECK) as usize;
            assert!(others.len() <= allowed, "{others:#?}");
        }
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

/// Every watch ends so at its timeout, and sooner behind some load balancers.
async fn a_watch_that_ends_in_good_order_is_resumed(stage: &Stage) {
    let setting = stage.setting("resumed").await;
    for account in &setting.accounts {
        account.proxy.inject(Verb::Watch.any(), Fault::EndAfter(seconds(7)));
    }
    let mut scene = setting.launch().await.at_rest().await;
    let start = Instant::now();
    scene
        .each(async |subject| {
            let watches = async || subject.pod_requests_since(start, Verb::Watch).len() >= 2;
            eventually("two more watches", watches).await;
        })
        .await;
    scene.move_on().await;
    scene.judges(seconds(10), GAPS_LATER).await;

    for subject in &scene.subjects {
        subject.always_showed("sync", start, |look| look.synced);
        let lists = subject.pod_requests_since(start, Verb::List);
        assert!(lists.is_empty(), "{lists:#?}");
    }
    scene.end().await;
}
