//! Lists that hang, stop half way, or are no lists: none may pass for a cluster with less in it.

use nodemuster_rig::proxy::*;

use super::bounds::*;
use super::stage::*;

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
    together(cases.map(|(name, lists, fault)| scenario(a_relist_fails(stage, name, lists, fault))))
        .await;
}

async fn a_relist_fails(stage: &Stage, name: &str, lists: Requests, fault: Fault) {
    let fault = |proxy: &Proxy| {
        proxy.inject(lists, fault.clone());
        proxy.inject_until_relisted(Fault::error_event(410));
        proxy.cut(Verb::Watch.any());
    };
    stage.scene(name).await.rides_out(REQUEST_DEADLINE, fault).await;
}
