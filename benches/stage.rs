//! A real control plane with the workload on it, and the product under its shipped RBAC.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use http_body_util::BodyExt;
use hyper::Request;
use nodemuster_rig::proxy::{Proxy, Requests};
use nodemuster_rig::{
    ControlPlane, GAP, Kubelet, Nodemuster, eventually, eventually_within, project_root,
};
use serde_json::json;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::Bench;
use crate::workload::{self, DAEMONS, INTOLERANT, NAMESPACE, daemon_id, daemon_name, node_name};

pub const READY: &str = "nodemuster_daemon_ready";
pub const PODS_ON_A_FULL_NODE: usize = 110;

pub struct Stage {
    _kubelet: Kubelet,
    pub cluster: ControlPlane,
    daemons: usize,
    nodes: usize,
    agent_token: String,
}

/// An agent behind a proxy of its own, which records what it asks and is sent.
pub struct Agent {
    pub product: Nodemuster,
    pub proxy: Proxy,
    daemons: usize,
}

impl Stage {
    /// Every daemon ready on every node.
    pub async fn start(nodes: usize, daemons: usize) -> Self {
        let cluster = ControlPlane::start().await;
        for file in ["namespace", "manifests/agent-rbac", "manifests/cluster-rbac"] {
            let path = project_root().join(format!("deploy/{file}.yaml"));
            let path = path.to_string_lossy();
            cluster.kubectl(&["apply", "--filename", &path]).await;
        }
        let daemon_sets = (0..daemons).map(workload::daemon_set);
        cluster.api.apply_all(daemon_sets).await;
        let mut stage = Self {
            _kubelet: Kubelet::start(&cluster),
            agent_token: cluster.token("nodemuster/nodemuster-agent").await,
            cluster,
            daemons,
            nodes: 0,
        };
        stage.grow_to(nodes).await;
        stage
    }

    /// One node with all the daemons, and tenants' pods in its other slots.
    pub async fn full_node() -> Self {
        let stage = Self::start(1, DAEMONS).await;
        stage.fill_nodes().await;
        stage
    }

    pub async fn fill_nodes(&self) {
        let slots = (0..self.nodes).flat_map(|node| {
            (self.daemons..PODS_ON_A_FULL_NODE)
                .map(move |slot| (node, node * PODS_ON_A_FULL_NODE + slot))
        });
        let tenants =
            slots.map(|(node, index)| workload::tenant_pod(&format!("tenant-{index}"), node));
        self.cluster.api.apply_all(tenants).await;
        eventually_within(Duration::from_secs(600), "every pod to run", async || {
            let others = "/api/v1/pods?fieldSelector=status.phase!%3DRunning&limit=1";
            self.cluster.api.list(others).await.is_empty()
        })
        .await;
    }

    pub async fn grow_to(&mut self, nodes: usize) {
        let joining = (self.nodes..nodes).map(workload::node);
        self.cluster.api.apply_all(joining).await;
        self.nodes = nodes;
        for daemon in 0..self.daemons {
            self.rolled_out(daemon).await;
        }
    }

    /// Restarts the last daemon, one node at a time, and returns when that began.
    pub async fn roll(&self) -> Instant {
        let start = Instant::now();
        let daemon = self.daemons - 1;
        let metadata = json!({"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}});
        let patch = json!({"spec": {"template": {"metadata": metadata}}});
        self.cluster.api.patch(&path_of(daemon), patch).await;
        self.rolled_out(daemon).await;
        start
    }

    async fn rolled_out(&self, daemon: usize) {
        // A large rollout outlasts the rig's patience.
        eventually_within(Duration::from_secs(900), "the last pod", async || {
            let current = self.cluster.api.get(&path_of(daemon)).await;
            current["status"]["observedGeneration"] == current["metadata"]["generation"]
                && current["status"]["updatedNumberScheduled"] == self.nodes
        })
        .await;
        let id = daemon_id(daemon);
        self.cluster.api.rolled_out(&id, self.nodes).await;
    }

    /// Once it has synced, and finds every daemon ready.
    pub async fn agent(&self, bench: &Bench, node: usize) -> Agent {
        self.agent_with(bench, node, &[]).await
    }

    pub async fn agent_with(&self, bench: &Bench, node: usize, flags: &[&str]) -> Agent {
        let proxy = Proxy::start(&self.cluster);
        let kubeconfig = self.cluster.kubeconfig_for(&self.agent_token, proxy.address());
        let agent = Agent {
            product: Nodemuster::agent(&bench.binary, &kubeconfig, &node_name(node), flags).await,
            proxy,
            daemons: self.daemons,
        };
        agent.comes_to_judge(Taint::Absent).await;
        agent
    }

    pub async fn set_taint(&self, node: usize, taint: Taint) {
        let taints: &[&str] = match taint {
            Taint::Present => &[workload::TAINT],
            Taint::Absent => &[],
        };
        self.cluster.api.set_taints(&node_name(node), taints).await;
    }

    /// A bare watch from now on, on `collection?query`. It parses nothing, so no client is quicker.
    pub async fn watch(&self, collection: &str, query: &str) -> Watch {
        let api = &self.cluster.api;
        let list = api.get(&format!("{collection}?{query}")).await;
        let version = list["metadata"]["resourceVersion"].as_str();
        let version = version.expect("a list has a version");
        let url = format!("{collection}?{query}&watch=true&resourceVersion={version}");
        let request = Request::get(url).body(Vec::new().into()).expect("a URL");
        let response = api.client.send(request).await.expect("a watch");
        assert_eq!(response.status(), 200);

        let (sender, seen) = watch::channel(Seen::default());
        let mut task = JoinSet::new();
        task.spawn(async move {
            let mut body = response.into_body();
            while let Some(Ok(frame)) = body.frame().await {
                let (now, chunk) = (Instant::now(), frame.into_data().unwrap_or_default());
                sender.send_modify(|seen| {
                    seen.bytes += chunk.len();
                    seen.last_event = chunk.ends_with(b"\n").then_some(now);
                });
            }
        });
        Watch { seen, _task: task }
    }
}

fn path_of(daemon: usize) -> String {
    let name = daemon_name(daemon);
    format!("/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets/{name}")
}

#[derive(Clone, Copy, PartialEq)]
pub enum Taint {
    Absent,
    Present,
}

impl Agent {
    /// Every daemon is ready, and under the taint the intolerant one alone is at risk.
    pub async fn judges(&self, taint: Taint) -> Result<()> {
        let metrics = self.product.metrics().await;
        ensure!(metrics.value("nodemuster_synced", &[]) == Some(1.0), "it is not synced");
        let ready: f64 = metrics.select(READY, &[]).iter().map(|it| it.value).sum();
        ensure!(ready == self.daemons as f64, "{ready} daemons are ready");
        let gaps = metrics.select(GAP, &[]);
        let found: Vec<_> = gaps
            .iter()
            .map(|gap| ["daemonset", "state", "taints"].map(|label| gap.label(label)))
            .collect();
        let intolerant = daemon_name(INTOLERANT);
        let expected = [&intolerant, "at-risk", workload::TAINT];
        let expected = (taint == Taint::Present).then_some(expected);
        ensure!(found == expected.as_slice(), "its gaps are {found:?}");
        Ok(())
    }

    /// It looks at a changed DaemonSet after a random pause, which a short rollout may not outlast.
    /// Where that request fails, it lists them all instead.
    pub async fn comes_to_fetch_daemons(&self, since: Instant) {
        eventually("the agent to fetch the new template", async || {
            let fetches = self.proxy.exchanges(Requests::of("daemonsets"));
            fetches.iter().any(|it| it.at > since && it.status == Some(200) && it.ended.is_some())
        })
        .await;
    }

    pub async fn comes_to_judge(&self, taint: Taint) {
        eventually("the right verdicts", async || self.judges(taint).await).await;
    }
}

#[derive(Clone, Copy, Default)]
pub struct Seen {
    pub bytes: usize,
    /// When the latest event ended, unless another has begun.
    pub last_event: Option<Instant>,
}

pub struct Watch {
    pub seen: watch::Receiver<Seen>,
    _task: JoinSet<()>,
}
