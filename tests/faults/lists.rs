//! Lists that hang, stop half way, or are no lists: none may pass for a cluster with less in it.

use nodemuster_rig::proxy::*;

use super::bounds::*;
use super::scene::force_relist;
use super::stage::*;
use super::subject::Role;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a control plane; run make test"]
async fn a_broken_list_replaces_nothing() {
    let stage = &Stage::start().await;
    let (all, pods, daemon_sets) =
        (Verb::List.any(), Verb::List.of("pods"), Verb::List.of("daemonsets"));
    let reply = |body: &str| Fault::Reply(200, body.to_owned());
    let cases = [
        ("hung", all, Fault::Hang),
        ("stalled", pods, Fault::Stall),
        ("severed", daemon_sets, Fault::Sever),
        ("truncated", pods, Fault::Truncate),
        ("bodiless", daemon_sets, Fault::empty()),
        ("no-items", daemon_sets, reply("{}")),
        ("web-page", all, reply("<html>Please sign in</html>")),
    ];
    let cases =
        cases.map(|(name, lists, fault)| scenario(a_relist_fails(stage, name, lists, fault)));
    together(cases.into_iter().chain([scenario(a_list_expires_after_its_first_page(stage))])).await;
}

async fn a_relist_fails(stage: &Stage, name: &str, lists: Requests, fault: Fault) {
    let fault = |proxy: &Proxy| {
        proxy.inject(lists, fault.clone());
        force_relist(proxy);
    };
    stage.scene(name).await.rides_out(REQUEST_DEADLINE, fault).await;
}

/// Only `cluster` pages its pods, and by then it has dropped the old ones for the first page.
async fn a_list_expires_after_its_first_page(stage: &Stage) {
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
