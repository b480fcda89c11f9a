//! `cluster` and its agents, taken together as Prometheus takes them.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use nodemuster_rig::*;
use serde_json::Value;

use super::stage::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Agent,
    Cluster,
}

pub struct Fleet {
    pub cluster: Nodemuster,
    /// By node.
    pub agents: BTreeMap<String, Nodemuster>,
}

/// One gap of a daemon, and who should report it.
#[derive(Clone, Copy, Debug)]
pub struct Gap<'a> {
    pub node: &'a str,
    pub daemon: &'a str,
    pub state: &'a str,
    pub reason: &'a str,
    pub source: Source,
}

impl Fleet {
    /// With an agent on each of `nodes`, which `cluster` knows to be ready.
    pub async fn start(stage: &Stage, nodes: &[&str]) -> Self {
        let mut fleet = Self { cluster: stage.cluster().await, agents: BTreeMap::new() };
        for &node in nodes {
            fleet.agents.insert(node.to_owned(), stage.agent(node).await);
            reads(&fleet.cluster, AGENT_READY, &[("node", node)], 1).await;
        }
        fleet
    }

    /// Every gap series that carries `labels`, and who exports it.
    pub async fn series(&self, labels: &[(&str, &str)]) -> Vec<(Source, Sample)> {
        let agents = self.agents.values().map(|agent| (Source::Agent, agent));
        let mut series = Vec::new();
        for (source, process) in agents.chain([(Source::Cluster, &self.cluster)]) {
            let samples = process.metrics().await.select(GAP, labels);
            series.extend(samples.into_iter().map(|sample| (source, sample)));
        }
        series
    }

    /// Waits for the gap's one series and its Event, both from its source, and returns the series.
    pub async fn reports(&self, stage: &Stage, gap: Gap<'_>) -> Sample {
        let only_series = async || {
            let mut series = self.series(&[("node", gap.node), ("daemonset", gap.daemon)]).await;
            let seen =
                series.iter().map(|(source, it)| (*source, it.label("state"), it.label("reason")));
            ensure!(seen.eq([(gap.source, gap.state, gap.reason)]), "there are {series:?}");
            Ok(series.remove(0).1)
        };
        eventually(&format!("the series of {gap:?}"), only_series).await;
        let event =
            eventually(&format!("the Event of {gap:?}"), async || gap.warning(stage, "open").await)
                .await;
        let writer = format!("nodemuster/{:?}", gap.source).to_lowercase();
        assert_eq!(event["reportingController"], writer);
        // By now, a second source would have shown.
        only_series().await.unwrap()
    }

    pub async fn reports_recovery(&self, stage: &Stage, gap: Gap<'_>) {
        eventually(&format!("the end of {gap:?}"), async || {
            let series = self.series(&[("node", gap.node), ("daemonset", gap.daemon)]).await;
            ensure!(series.is_empty(), "there are {series:?}");
            gap.warning(stage, "closed").await?;
            gap.event(stage, "DaemonRecovered").await
        })
        .await;
    }
}

impl Gap<'_> {
    async fn event(&self, stage: &Stage, reason: &str) -> Result<Value> {
        let id = format!("/{}", self.daemon);
        let mut events = stage.events(reason, self.node).await.into_iter();
        events
            .find(|event| text(event, "/note").contains(&id))
            .context(format!("no {reason} Event"))
    }

    /// Its Warning, if that records this reason and this `phase`.
    async fn warning(&self, stage: &Stage, phase: &str) -> Result<Value> {
        let reason = match self.state {
            "missing" => "DaemonMissing",
            "unready" => "DaemonUnready",
            _ => "DaemonAtRisk",
        };
        let event = self.event(stage, reason).await?;
        let record = &event["metadata"]["annotations"];
        ensure!(
            record["nodemuster/reason"] == self.reason && record["nodemuster/gap"] == phase,
            "{event}"
        );
        Ok(event)
    }

    /// Waits until `check` finds it too.
    pub async fn is_found_by_check(&self, stage: &Stage) {
        let line = [self.node, self.daemon, self.state, self.reason].join(" ");
        eventually(&format!("check to find {line}"), async || {
            let found = stage.check().await;
            ensure!(found.contains(&line), "it finds {found:?}");
            Ok(())
        })
        .await;
    }
}
