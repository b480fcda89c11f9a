//! An open alert does not hide the next outage, and one outage is not many.

use nodemuster_rig::monitoring::fleet::{DAEMONS, Gap, crashing, driven_out, kept_out};
use serde_json::{Value, json};

use crate::monitoring::promtool::{END, Story};

/// Nodes 0 and 1 are in the pool general, 2 and 3 in gpu.
fn two_pools(plot: impl Fn(i32, usize) -> Vec<Gap>) -> Story {
    Story::of(4, |minute, fleet| {
        for (index, node) in fleet.nodes.iter_mut().enumerate() {
            node.pool = if index < 2 { "general" } else { "gpu" };
            node.gaps = plot(minute, index);
            node.gaps.retain(|gap| gap.since_minute <= minute);
        }
    })
}

fn page(mut labels: Value, summary: &str, description: &str) -> Value {
    for (name, value) in [
        ("cluster", "east"),
        ("severity", "page"),
        ("ds_namespace", "kube-system"),
        ("daemonset", "cni"),
    ] {
        labels[name] = value.into();
    }
    json!({
        "exp_labels": labels,
        "exp_annotations": {
            "summary": summary,
            "description": description,
            "dashboard_url": "/d/nodemuster-daemon?var-cluster=east&var-daemon=kube-system%2Fcni",
            "runbook_url": "docs/alerts.md#nodemusterdaemondown",
        },
    })
}

#[tokio::test]
#[ignore = "needs promtool; run make test"]
async fn another_pool_notifies_again_and_is_named_first() {
    let story = two_pools(|minute, node| match node {
        0 | 1 => vec![crashing("cni", 0)],
        3 if minute < 40 => vec![driven_out("cni", 20)],
        _ => vec![],
    });
    let spells =
        [("DaemonDown", "cni", 5..END), ("DaemonDown", "cni gpu UntoleratedTaint", 25..44)];
    story.fires(&spells).await;

    let description = "Cluster: east\n\
                       Pools: gpu, general\n\
                       Nodes: node-003, node-000, node-001\n\
                       Cause: UntoleratedTaint infra:NoExecute (missing on 1)\n\
                       Cause: CrashLoop (unready on 2)\n\
                       Next: nodemuster explain kube-system/cni --node node-003 --installed-config";
    let spread = json!({"pool": "gpu", "reason": "UntoleratedTaint", "taints": "infra:NoExecute"});
    let alerts = [
        page(json!({}), "kube-system/cni is down on 3 nodes", description),
        page(spread, "kube-system/cni is now also down in pool gpu: UntoleratedTaint", description),
    ];
    story.says(26, "NodemusterDaemonDown", &alerts).await;
}

#[tokio::test]
#[ignore = "needs promtool; run make test"]
async fn another_cause_notifies_again_and_another_node_does_not() {
    let story = two_pools(|minute, node| match node {
        0 if minute < 30 => vec![kept_out("logs", 0)],
        0 => vec![Gap { critical: false, ..crashing("logs", 30) }],
        1 => vec![kept_out("logs", 10)],
        _ => vec![],
    });
    let spells = [("DaemonGap", "logs", 15..END), ("DaemonGap", "logs general CrashLoop", 33..END)];
    story.fires(&spells).await;
}

#[tokio::test]
#[ignore = "needs promtool; run make test"]
async fn one_outage_across_pools_and_causes_is_one_alert() {
    let story = two_pools(|_, node| match node {
        0 => vec![crashing("cni", 0)],
        1 => vec![driven_out("cni", 1)],
        _ => vec![crashing("cni", 2)],
    });
    story.fires(&[("DaemonDown", "cni", 5..END)]).await;
}

#[tokio::test]
#[ignore = "needs promtool; run make test"]
async fn a_cause_that_comes_and_goes_notifies_once() {
    let story = two_pools(|minute, node| {
        let reason = if minute / 10 % 2 == 0 { "CrashLoop" } else { "NotReady" };
        Vec::from_iter((node == 0).then_some(Gap { reason, ..crashing("cni", 0) }))
    });
    let spells = [("DaemonDown", "cni", 5..END), ("DaemonDown", "cni general NotReady", 13..END)];
    story.fires(&spells).await;
}

#[tokio::test]
#[ignore = "needs promtool; run make test"]
async fn a_bare_node_in_another_pool_notifies_again_once_for_all_its_daemons() {
    let story = two_pools(|_, node| match node {
        0 => DAEMONS.map(|daemon| driven_out(daemon, 0)).into(),
        2 => DAEMONS.map(|daemon| driven_out(daemon, 20)).into(),
        _ => vec![],
    });
    let spells =
        [("NodeDaemonsDown", "", 5..END), ("NodeDaemonsDown", "gpu UntoleratedTaint", 25..END)];
    story.fires(&spells).await;
}
