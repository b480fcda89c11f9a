//! What Prometheus would scrape from a fleet at one instant, for stories too long or large to stage.

use std::net::SocketAddr;

use hyper::Response;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use nodemuster_rig::GAP;
use tokio::net::TcpListener;

pub const DAEMONS: [&str; 8] = ["cni", "csi", "dns", "gpu", "logs", "metrics", "proxy", "trace"];

#[derive(Clone, Copy, PartialEq)]
pub enum Agent {
    Synced,
    /// Serves its last verdicts.
    Stale,
    /// Started during an outage, and so knows nothing, not even its node.
    NeverSynced,
    /// A target whose scrapes fail.
    Down,
    /// No target: its pod is being replaced, or cannot start.
    Gone,
}

#[derive(Clone)]
pub struct Gap {
    pub daemon: &'static str,
    pub state: &'static str,
    pub reason: &'static str,
    pub critical: bool,
    pub required: bool,
    pub displaced: bool,
    pub since_minute: i32,
}

/// A daemon that is not critical, kept out by a taint since it was made.
pub fn kept_out(daemon: &'static str, since_minute: i32) -> Gap {
    Gap {
        daemon,
        state: "missing",
        reason: "UntoleratedTaint",
        critical: false,
        required: false,
        displaced: false,
        since_minute,
    }
}

/// A critical daemon that a taint has evicted.
pub fn driven_out(daemon: &'static str, since_minute: i32) -> Gap {
    Gap { critical: true, displaced: true, ..kept_out(daemon, since_minute) }
}

/// A critical daemon in a crash loop.
pub fn crashing(daemon: &'static str, since_minute: i32) -> Gap {
    Gap { state: "unready", reason: "CrashLoop", critical: true, ..kept_out(daemon, since_minute) }
}

pub struct Node {
    pub name: String,
    pub ready: &'static str,
    pub agent: Agent,
    /// Raised when the agent's pod is replaced, which makes it a new target.
    pub agent_generation: u32,
    /// What `cluster` believes, where that lags `agent`.
    pub agent_looks_ready: Option<bool>,
    /// Daemons that are between pods, which is no gap.
    pub settling: Vec<&'static str>,
    pub gaps: Vec<Gap>,
}

pub struct Fleet {
    pub nodes: Vec<Node>,
    /// The copies of `nodemuster cluster`: whether each is synced.
    pub copies: Vec<bool>,
    /// When a stranded helper began to wait.
    pub helper_since_minute: Option<i32>,
}

/// A metric's name, its labels as PromQL writes them, and its value.
pub type Series = (&'static str, String, i32);

impl Fleet {
    pub fn healthy(nodes: usize) -> Self {
        let node = |index| Node {
            name: format!("node-{index:03}"),
            ready: "true",
            agent: Agent::Synced,
            agent_generation: 0,
            agent_looks_ready: None,
            settling: Vec::new(),
            gaps: Vec::new(),
        };
        Self {
            nodes: (0..nodes).map(node).collect(),
            copies: vec![true],
            helper_since_minute: None,
        }
    }

    pub fn lose_api_server(&mut self) {
        self.copies.fill(false);
        for node in &mut self.nodes {
            node.agent = Agent::Stale;
        }
    }

    pub fn series(&self) -> Vec<Series> {
        let agents = self.nodes.iter().map(|node| {
            let target = format!("{}-{}", node.name, node.agent_generation);
            (target, node.agent_series())
        });
        let copies = (self.copies.iter().enumerate())
            .map(|(index, &synced)| (format!("copy-{index}"), self.cluster_series(synced)));
        let scraped = |(target, series): (String, Vec<Series>)| {
            series.into_iter().map(move |(name, labels, value)| {
                (name, format!(r#"job="pods",instance="{target}",{labels}"#), value)
            })
        };
        agents.chain(copies).flat_map(scraped).collect()
    }

    /// Serves every target's series on one port, as a federation endpoint does, until the test ends.
    pub async fn serve(&self) -> SocketAddr {
        let line = |(name, labels, value): Series| format!("{name}{{{labels}}} {value}\n");
        let text: String = self.series().into_iter().map(line).collect();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(async move {
            let answer = async |_| {
                Response::builder().header("content-type", "text/plain").body(text.clone())
            };
            while let Ok((stream, _)) = listener.accept().await {
                let connection = http1::Builder::new()
                    .serve_connection(TokioIo::new(stream), service_fn(&answer));
                // A scrape that times out hangs up, and the next one tries again.
                connection.await.ok();
            }
        });
        address
    }

    fn cluster_series(&self, synced: bool) -> Vec<Series> {
        let mut series = process("cluster", synced);
        for node in &self.nodes {
            let runs =
                matches!(node.agent, Agent::Synced | Agent::Stale) && node.ready != "unknown";
            let agent_ready = node.agent_looks_ready.unwrap_or(runs);
            series.push(node.condition(node.ready));
            series.push(("nodemuster_node_agent_ready", node.label(), agent_ready.into()));
            if !agent_ready && node.ready != "unknown" {
                series.extend(node.gap_series());
            }
        }
        series.extend(self.helper_since_minute.map(|minute| {
            let labels =
                r#"helper_namespace="olm",kind="Job",name="unpack",taints="infra:NoSchedule""#;
            ("nodemuster_helper_unplaceable_start_time_seconds", labels.to_owned(), minute * 60)
        }));
        series
    }
}

impl Node {
    fn agent_series(&self) -> Vec<Series> {
        match self.agent {
            Agent::Gone => Vec::new(),
            Agent::Down => vec![("up", String::new(), 0)],
            Agent::NeverSynced => process("agent", false),
            Agent::Synced | Agent::Stale => {
                let mut series = process("agent", self.agent == Agent::Synced);
                // An agent that is cut off never learns that its node counts as lost.
                series.push(self.condition(if self.ready == "unknown" {
                    "true"
                } else {
                    self.ready
                }));
                series.extend(self.gap_series());
                series.extend(DAEMONS.map(|daemon| {
                    let lacks = |gap: &Gap| gap.daemon == daemon && gap.state != "at-risk";
                    let ready = !self.settling.contains(&daemon) && !self.gaps.iter().any(lacks);
                    ("nodemuster_daemon_ready", self.pair(daemon), ready.into())
                }));
                series
            }
        }
    }

    fn gap_series(&self) -> impl Iterator<Item = Series> {
        self.gaps.iter().map(|gap| {
            let Gap { state, reason, critical, required, displaced, .. } = gap;
            let taints = if *reason == "UntoleratedTaint" { "infra:NoExecute" } else { "" };
            let (pair, node_ready) = (self.pair(gap.daemon), self.ready == "true");
            let labels = format!(
                "{pair},state={state:?},reason={reason:?},taints={taints:?},critical=\"{critical}\",\
                 required=\"{required}\",displaced=\"{displaced}\",node_ready=\"{node_ready}\""
            );
            (GAP, labels, gap.since_minute * 60)
        })
    }

    fn condition(&self, ready: &str) -> Series {
        ("nodemuster_node_condition", format!("{},ready={ready:?}", self.label()), 1)
    }

    fn pair(&self, daemon: &str) -> String {
        format!(r#"{},ds_namespace="kube-system",daemonset={daemon:?}"#, self.label())
    }

    fn label(&self) -> String {
        format!("node={:?}", self.name)
    }
}

fn process(component: &str, synced: bool) -> Vec<Series> {
    vec![
        ("up", String::new(), 1),
        ("nodemuster_build_info", format!("component={component:?}"), 1),
        ("nodemuster_synced", String::new(), synced.into()),
    ]
}
