//! The gaps that only `nodemuster cluster` sees.

use nodemuster_rig::monitoring::fleet::{DAEMONS, Deployment, Gap, driven_out, kept_out};

use crate::monitoring::promtool::{END, Story};

fn withdrawn(daemon: &'static str) -> Gap {
    Gap { reason: "Withdrawn", ..driven_out(daemon, 0) }
}

#[tokio::test]
#[ignore = "needs promtool; run make test"]
async fn a_withdrawn_daemon_pages_if_it_is_critical_and_its_daemon_set_exists() {
    let story = Story::of(3, |_, fleet| {
        fleet.deleted = vec!["csi", "dns"];
        for node in &mut fleet.nodes {
            // Most of each node's daemons, and yet no fault of the node.
            node.gaps = DAEMONS[..3].iter().map(|daemon| withdrawn(daemon)).collect();
            node.gaps.push(Gap { critical: false, ..withdrawn("logs") });
            node.gaps.push(Gap { critical: false, ..withdrawn("trace") });
        }
    });
    let ticket = |daemon| ("DaemonGap", daemon, 15..END);
    let page = ("DaemonDown", "cni", 5..END);
    story.fires(&[page, ticket("csi"), ticket("dns"), ticket("logs"), ticket("trace")]).await;
}

#[tokio::test]
#[ignore = "needs promtool; run make test"]
async fn the_other_new_reasons_follow_the_rule_for_critical_daemons() {
    let gap = |daemon, state, reason| Gap { state, reason, critical: true, ..kept_out(daemon, 0) };
    let story = Story::of(4, |_, fleet| {
        fleet.nodes[0].gaps.push(gap("etcd", "missing", "StaticPodAbsent"));
        fleet.nodes[1].gaps.push(gap("csi", "unready", "NotRegistered"));
        fleet.nodes[2].gaps.push(gap("gpu", "unready", "NoDevices"));
        fleet.nodes[3].gaps.push(gap("cni", "at-risk", "RolloutStuck"));
    });
    let page = |daemon| ("DaemonDown", daemon, 5..END);
    story.fires(&[page("etcd"), page("csi"), page("gpu"), ("DaemonGap", "cni", 15..END)]).await;
}

#[tokio::test]
#[ignore = "needs promtool; run make test"]
async fn a_deployment_pages_only_if_it_is_critical_and_has_no_ready_pod() {
    let story = Story::of(1, |minute, fleet| {
        let stuck = |name, at_risk, critical, has_ready_pod| Deployment {
            name,
            at_risk,
            critical,
            has_ready_pod,
            since_minute: 0,
        };
        fleet.deployments = vec![
            stuck("down", false, true, false),
            stuck("failed-a-probe", false, true, minute != 30),
            stuck("ordinary", false, false, false),
            stuck("at-risk", true, true, true),
        ];
    });
    let ticket = |name| ("DeploymentGap", name, 15..END);
    let page = ("DeploymentDown", "down", 5..END);
    story.fires(&[page, ticket("failed-a-probe"), ticket("ordinary"), ticket("at-risk")]).await;
}

#[tokio::test]
#[ignore = "needs promtool; run make test"]
async fn their_alerts_stay_open_while_cluster_is_away_though_the_agents_are_current() {
    let story = Story::of(2, |minute, fleet| {
        if minute < 45 {
            fleet.nodes[0].gaps.push(withdrawn("cni"));
            fleet.pool_gaps = vec![("gpu", kept_out("logs", 0)), ("gpu", kept_out("trace", 0))];
        }
        match minute {
            6..14 => fleet.copies.clear(),
            20..32 => fleet.copies = vec![false],
            _ => {}
        }
    });
    story.fires(&[("DaemonDown", "cni", 5..49), ("PoolGap", "gpu", 15..50)]).await;
}
