//! `cluster`: judges what no single node can see, and stands in for agents that are not ready.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use nodemuster_core::{
    DaemonSet, Finding, Inventory, Name, PodsRead, Report, Selector, State, Subject, notes::Scope,
    oversight,
};
use tokio::time::Instant;

use super::serve::{Judge, LOOKUP_BUDGET, Role, serve};
use crate::{
    cli::{self, Input},
    convert::wire::ApiKind,
    pace::secs,
    sink::{
        events::{Chronicle, Notice},
        http::Published,
    },
    source::live::{
        Api, Resource, View,
        evidence::{Query, Schedule},
        mirror,
    },
};

/// How many findings' Events are read back each second.
const RECALLS: usize = 20;

pub async fn run(input: &Input, args: &cli::Cluster) -> Result<()> {
    serve(
        input,
        &args.serving,
        Cluster { agent_selector: args.agent_selector.clone(), ..Cluster::default() },
    )
    .await
}

#[derive(Default)]
struct Cluster {
    agent_selector: Selector,
    evidence: Schedule,
    chronicle: Chronicle,
    /// The nodes whose Events it writes in their agents' stead, having read those that they left.
    standing_in: BTreeSet<String>,
    /// The helpers, by lineage, whose Events it has read.
    recalled_helpers: BTreeSet<Name>,
    /// When more Events may be read, and whether any are waiting to be.
    recall_pause: Option<(Instant, bool)>,
    /// The DaemonSets and verdicts of the last round.
    previous: (Vec<Arc<DaemonSet>>, Report),
}

impl Role for Cluster {
    const COMPONENT: &'static str = "cluster";
    const SCOPE: Scope = Scope::ClusterOverTime;
    const PODS_READ: PodsRead = PodsRead::All;
    const EVENT_LIMIT: (u32, Duration) = (50, Duration::from_millis(500));
    const REST: u32 = 40;

    fn instance(&self) -> String {
        std::env::var("HOSTNAME")
            .ok()
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| Self::COMPONENT.into())
    }

    fn follow(&self, api: &Rc<Api>, view: &Rc<View>) {
        for kind in [ApiKind::Node, ApiKind::Namespace, ApiKind::DaemonSet, ApiKind::Pod] {
            mirror(api, view, Resource::new(kind));
        }
    }

    fn narrow(&self, _: &mut Inventory) -> Result<()> {
        Ok(())
    }

    async fn judge(&mut self, judge: &mut Judge) -> Result<bool> {
        let Some(report) = judge.update() else { return Ok(false) };
        let to_recall = self.take_over(&report, &judge.shared.view.inventory());
        judge.recall(&to_recall).await;

        self.evidence.want(Query::for_advice(report.gaps()));
        let answers = self.evidence.fetch(&judge.api, LOOKUP_BUDGET).await;
        let mut inventory = judge.shared.view.inventory();
        answers
            .into_iter()
            .flat_map(|(_, objects)| objects)
            .for_each(|object| inventory.apply(object));
        inventory.prune_workloads();
        Ok(true)
    }

    fn next_due(&self) -> Option<Instant> {
        let recalls = self.recall_pause.filter(|(_, has_more)| *has_more).map(|(until, _)| until);
        [recalls, self.evidence.next_due(), self.chronicle.next_due()].into_iter().flatten().min()
    }

    fn agents(&self, inventory: &Inventory) -> Option<BTreeMap<String, bool>> {
        Some(oversight::agents(inventory, &self.agent_selector))
    }

    fn announce(&mut self, Published { report, .. }: &Published, judge: &Judge) {
        let on_nodes =
            self.chronicle.update(report, |node| self.standing_in.contains(node), &judge.outbox);
        let on_nodes = on_nodes.into_iter().map(|notice| Notice { is_minor: true, ..notice });
        let on_helpers =
            report.helpers.iter().filter(|helper| helper.is_gap()).filter_map(Notice::of_gap);
        judge
            .outbox
            .hold(coverage_gaps(report).into_iter().chain(on_helpers).chain(on_nodes).collect());

        let inventory = judge.shared.view.inventory();
        let (daemons, before) = &self.previous;
        for gone in oversight::departures(daemons, before, &inventory) {
            let notice = Notice::of_departure(gone.daemon, gone.was_deleted, &gone.nodes);
            tracing::warn!(daemon = %gone.daemon.name, why = notice.note, "a daemon has left");
            judge.outbox.post(notice);
        }
        self.previous = (inventory.daemons().cloned().collect(), report.clone());
    }
}

impl Cluster {
    /// Takes on the nodes whose agents are not ready and the new helpers, as fast as their Events
    /// may be read, and gives the findings to read them for.
    fn take_over<'a>(&mut self, report: &'a Report, inventory: &Inventory) -> Vec<&'a Finding> {
        // With no agents installed there is nobody to take a start time from, or to hand one to.
        let has_agents =
            inventory.daemons().any(|daemon| self.agent_selector.matches(&daemon.pod_labels));
        let mut silent = if has_agents {
            oversight::agents(inventory, &self.agent_selector)
        } else {
            BTreeMap::new()
        };
        silent.retain(|_, is_ready| !*is_ready);
        self.standing_in.retain(|node| silent.contains_key(node));
        let helpers = report.helpers.iter().filter_map(|helper| match &helper.subject {
            Subject::Helper(pod) => Some((pod.lineage(), helper)),
            _ => None,
        });
        let helpers: BTreeMap<_, _> = helpers.collect();
        self.recalled_helpers.retain(|lineage| helpers.contains_key(lineage));

        let pause =
            self.recall_pause.map(|(until, _)| until).filter(|until| *until > Instant::now());
        let (mut findings, mut has_more) = (vec![], false);
        let mut admit = |troubled: Vec<&'a Finding>| {
            let has_room = troubled.is_empty() || (pause.is_none() && findings.len() < RECALLS);
            has_more |= !has_room;
            findings.extend(troubled.into_iter().filter(|_| has_room));
            has_room
        };
        let is_troubled = |finding: &&Finding| finding.is_gap() || finding.state == State::Settling;
        for (lineage, helper) in helpers {
            if !self.recalled_helpers.contains(&lineage)
                && admit(Some(helper).into_iter().filter(is_troubled).collect())
            {
                self.recalled_helpers.insert(lineage);
            }
        }
        for (name, node) in report.nodes.iter().filter(|(name, _)| silent.contains_key(*name)) {
            if !self.standing_in.contains(name)
                && admit(node.findings.iter().filter(is_troubled).collect())
            {
                self.standing_in.insert(name.clone());
            }
        }
        let pause = pause.or((!findings.is_empty()).then(|| Instant::now() + secs(1)));
        self.recall_pause = pause.map(|until| (until, has_more));
        findings
    }
}

fn coverage_gaps(report: &Report) -> Vec<Notice> {
    let mut by_daemon = BTreeMap::<&Name, Vec<&Finding>>::new();
    for gap in report.pairs().filter(|finding| finding.is_gap()) {
        by_daemon.entry(gap.name()).or_default().push(gap);
    }
    let coverage = if by_daemon.is_empty() { BTreeMap::new() } else { report.coverage() };
    let notice = |(name, gaps): (&Name, Vec<&Finding>)| {
        Notice::of_coverage(gaps.first()?.subject.daemon()?, &gaps, coverage.get(name)?.wanted)
    };
    by_daemon.into_iter().filter_map(notice).collect()
}
