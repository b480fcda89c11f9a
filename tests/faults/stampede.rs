//! One taint, on every node at once.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use nodemuster_rig::proxy::*;
use nodemuster_rig::*;
use tokio::time::sleep;

use super::bounds::*;
use super::stage::*;
use super::subject::Role;

const NODES: usize = 4;
/// More than an agent's burst of Events; with the nodes that have no agent, more than `cluster`'s.
const DAEMONS: usize = 22;
/// The other nodes' agents never start, so `cluster` speaks for them.
const AGENTS: usize = 2;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a control plane; run make test"]
async fn a_taint_on_every_node_shows_whole_in_metrics_and_slowly_in_events() {
    let Stage { cluster, kubelet, .. } = &Stage::start().await;
    let api = &cluster.api;
    let nodes: Vec<_> = (0..NODES).map(|index| format!("node-{index}")).collect();
    let daemons: Vec<_> = (0..DAEMONS).map(|index| format!("kube-system/daemon-{index}")).collect();
    let (served, unserved) = nodes.split_at(AGENTS);

    for node in unserved {
        kubelet.set("nodemuster/nodemuster-agent", node, Fate::Starting);
    }
    cluster.install().await;
    api.apply_all(nodes.iter().map(|name| node(name))).await;
    api.apply(daemon_set("kube-system/healthy").tolerating("")).await;
    api.apply_all(daemons.iter().map(|name| daemon_set(name))).await;
    for daemon in daemons.iter().map(String::as_str).chain(["kube-system/healthy"]) {
        api.rolled_out(daemon, NODES).await;
    }

    let connect = async |account| {
        let proxy = Proxy::start(cluster);
        let kubeconfig = cluster.kubeconfig_for(&cluster.token(account).await, proxy.address());
        (proxy, kubeconfig)
    };
    let mut fleet = join_all(served.iter().map(async |node| {
        let (proxy, kubeconfig) = connect("nodemuster/nodemuster-agent").await;
        (Nodemuster::agent(BINARY, &kubeconfig, node, &[]).await, proxy, AGENT_EVENTS, DAEMONS)
    }))
    .await;
    let (proxy, kubeconfig) = connect("nodemuster/nodemuster-cluster").await;
    let central = Nodemuster::cluster(BINARY, &kubeconfig, &[]).await;
    fleet.push((central, proxy, CLUSTER_EVENTS, DAEMONS * unserved.len()));

    let start = Instant::now();
    join_all(nodes.iter().map(|node| api.set_taints(node, &["infra:NoSchedule"]))).await;
    for (product, _, _, gaps) in &fleet {
        eventually("every gap, and no other", async || {
            let shown = product.gaps().await;
            assert!(
                shown.iter().all(|gap| gap.label("daemonset").starts_with("daemon-")),
                "{shown:?}"
            );
            shown.len() == *gaps
        })
        .await;
    }

    eventually("an Event for every gap", async || {
        sleep(Duration::from_secs(1)).await;
        api.events("DaemonAtRisk").await.len() == NODES * DAEMONS
            && api.events("CoverageGap").await.len() == DAEMONS
    })
    .await;
    for (product, proxy, rate, _) in &fleet {
        let mut requests = proxy.exchanges(ANY);
        requests.retain(|request| request.at >= start);
        let creations = requests.iter().filter(|request| request.method == "POST");
        for (earlier, creation) in creations.enumerate() {
            let after = creation.at - start;
            assert!(earlier < rate.changes(after), "Event {} came after {after:.1?}", earlier + 1);
        }
        // `cluster` reads each daemon's revisions for its advice, less and less often.
        requests.retain(|request| !["events", "controllerrevisions"].contains(&&*request.resource));
        assert!(requests.len() <= watches(Role::Cluster), "{requests:#?}");
        let lookups = proxy.exchanges(Verb::List.of("controllerrevisions")).len();
        assert!(lookups <= 6 * DAEMONS, "{lookups} lists of revisions");
        assert!(product.is_synced().await);
    }
}
