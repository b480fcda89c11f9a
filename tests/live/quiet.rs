//! Normal life on 16 nodes raises nothing; a start-up or a rollout that sticks is raised once.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use nodemuster_rig::*;
use serde_json::json;

use super::stage::*;

const NODES: usize = 16;
const PROXY: &str = "kube-system/proxy";

/// An agent on every node, `cluster`, and two daemons: `proxy` tolerates everything, `logs` nothing.
struct Fleet {
    stage: Stage,
    agents: BTreeMap<String, Nodemuster>,
    cluster: Nodemuster,
}

fn proxy() -> Object {
    daemon_set(PROXY).critical().tolerating("")
}

impl Fleet {
    async fn start() -> Self {
        let stage = Stage::new([proxy(), daemon_set("kube-system/logs")]).await;
        let mut fleet = Self { cluster: stage.cluster().await, agents: BTreeMap::new(), stage };
        for index in 0..NODES {
            fleet.join(node(&format!("node-{index}"))).await;
        }
        fleet.settled().await;
        fleet
    }

    async fn join(&mut self, node: Object) {
        let name = text(&self.stage.api.apply(node).await, "/metadata/name").to_owned();
        let agent = self.stage.agent(&name).await;
        self.agents.insert(name, agent);
    }

    async fn settled(&self) {
        for daemon in [PROXY, "kube-system/logs", AGENTS] {
            self.stage.api.rolled_out(daemon, self.agents.len()).await;
        }
    }

    /// Starts a rollout whose new pods meet `fate`, and returns the nodes of its first wave.
    async fn roll(&self, image: &str, fate: Fate, unavailable: usize, surge: usize) -> Vec<String> {
        self.stage.kubelet.set(image, "*", fate);
        let strategy = json!({"maxUnavailable": unavailable, "maxSurge": surge});
        self.stage
            .apply([proxy()
                .container("image", image)
                .set("/spec/updateStrategy/rollingUpdate", strategy)])
            .await;
        eventually("the first wave", async || {
            let pods = self.stage.api.pods_of(PROXY).await;
            let wave =
                pods.iter().filter(|pod| pod["status"]["containerStatuses"][0]["image"] == image);
            let nodes: Vec<_> = wave.map(|pod| text(pod, "/spec/nodeName").to_owned()).collect();
            (nodes.len() == unavailable + surge).then_some(nodes)
        })
        .await
    }

    async fn drain(&self, node: &str) {
        self.stage.api.set_taints(node, &[LEAVING]).await;
        self.stage.kubectl(&["drain", node, "--ignore-daemonsets"]).await;
    }

    /// Fails unless all sources together export just these gaps, and the Nodes have just their Warnings.
    async fn shows(&self, expected: &[[&str; 4]]) -> Result<()> {
        let (mut gaps, mut warnings) = (Vec::new(), Vec::new());
        for source in self.agents.values().chain([&self.cluster]) {
            for gap in source.gaps().await {
                gaps.push(["node", "daemonset", "state"].map(|label| gap.label(label)).join(" "));
            }
        }
        for event in self.stage.warnings().await {
            // One for each DaemonSet comes on top of those for each pair.
            if expected.is_empty() || event["reason"] != "CoverageGap" {
                let fields =
                    [&event["regarding"]["name"], &event["related"]["name"], &event["reason"]];
                warnings.push(fields.map(|field| field.as_str().unwrap_or("-")).join(" "));
            }
        }
        for (mut seen, column) in [(gaps, 2), (warnings, 3)] {
            let mut wanted: Vec<_> =
                expected.iter().map(|row| [row[0], row[1], row[column]].join(" ")).collect();
            wanted.sort();
            seen.sort();
            ensure!(seen == wanted, "there are {seen:?} instead of {wanted:?}");
        }
        Ok(())
    }

    async fn is_quiet(&self, during: &str) {
        consistently(A_WHILE, &format!("quiet during {during}"), async || self.shows(&[]).await)
            .await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a control plane; run make test"]
async fn rollouts_and_scale_ups_raise_nothing_until_they_stick_and_drains_never_do() {
    let mut fleet = Fleet::start().await;

    // Each step is held half done, so that every source gets a good look at it.
    for (image, unavailable, surge) in
        [("example.invalid/main:2", 4, 0), ("example.invalid/main:3", 0, 4)]
    {
        let wave = fleet.roll(image, Fate::Starting, unavailable, surge).await;
        let serving = u32::from(surge > 0);
        reads(
            &fleet.agents[&wave[0]],
            "nodemuster_daemon_ready",
            &[("daemonset", "proxy")],
            serving,
        )
        .await;
        fleet.is_quiet("a rollout").await;
        fleet.stage.kubelet.set(image, "*", Fate::Ready);
        fleet.settled().await;
    }

    let newcomers = ["new-1", "new-2", "new-3"];
    for name in newcomers {
        fleet
            .join(node(name).taint(STARTING).taint("node.kubernetes.io/not-ready:NoSchedule"))
            .await;
        fleet.stage.api.set_node_ready(name, "False").await;
    }
    fleet.is_quiet("a scale-up").await;
    for name in newcomers {
        fleet.stage.api.set_node_ready(name, "True").await;
        fleet.stage.api.set_taints(name, &[]).await;
    }
    fleet.settled().await;

    fleet.drain("node-0").await;
    fleet.is_quiet("a drain").await;
    fleet.agents.remove("node-0");
    fleet.stage.api.delete("/api/v1/nodes/node-0").await;
    fleet.is_quiet("a node's removal").await;

    // Now the same three never finish, and their time runs out. A long drain is still no fault.
    fleet.join(node("stuck").taint(STARTING)).await;
    fleet.drain("node-1").await;
    for daemon in [PROXY, AGENTS] {
        fleet.stage.api.rolled_out(daemon, fleet.agents.len()).await;
    }
    let wave = fleet.roll("example.invalid/main:4", Fate::CrashLoop, 3, 0).await;
    fleet.stage.configure("settle: 2s");

    let mut expected = vec![["stuck", "logs", "missing", "DaemonMissing"]];
    expected.extend(wave.iter().map(|node| [node, "proxy", "unready", "DaemonUnready"]));
    eventually("each pair to be reported", async || fleet.shows(&expected).await).await;
    consistently(A_WHILE, "each to be reported once", async || fleet.shows(&expected).await).await;
}
