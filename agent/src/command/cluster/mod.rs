//! `cluster`: judges what no single node can see, and stands in for agents that are not ready.

mod relief;

use std::{collections::BTreeMap, rc::Rc, sync::Arc, time::Duration};

use anyhow::Result;
use nodemuster_core::{
    DaemonSet, Finding, Inventory, Name, PodsRead, Report, Selector, notes::Scope, oversight,
};
use relief::Relief;
use tokio::time::Instant;

use super::serve::{Judge, LOOKUP_BUDGET, Role, serve};
use crate::{
    cli::{self, Input},
    sink::{
        events::{Chronicle, Notice},
        http::Published,
    },
    source::live::{
        Api, Resource, View,
        evidence::{Query, Schedule},
        mirror,
    },
    wire,
};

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
    relief: Relief,
    /// Set after a round whose last verdicts came too late for its lookups.
    follow_up: Option<Instant>,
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
        for kind in
            [&wire::node::KIND, &wire::namespace::KIND, &wire::daemonset::KIND, &wire::pod::KIND]
        {
            mirror(api, view, Resource::new(kind));
        }
    }

    fn narrow(&self, _: &mut Inventory) -> Result<()> {
        Ok(())
    }

    async fn judge(&mut self, judge: &mut Judge) -> Result<Option<Published>> {
        let Some(first) = self.verdicts(judge) else { return Ok(None) };
        self.take_over(&first, judge).await;
        self.look_into_gaps(&first.report, judge).await;
        self.follow_up = (!judge.is_up_to_date()).then(Instant::now);
        Ok(if self.follow_up.is_none() { Some(first) } else { self.verdicts(judge) })
    }

    fn next_due(&self) -> Option<Instant> {
        let dues = [
            self.follow_up,
            self.relief.next_due,
            self.evidence.next_due(),
            self.chronicle.next_due(),
        ];
        dues.into_iter().flatten().min()
    }

    fn agents(&self, inventory: &Inventory) -> Option<BTreeMap<String, bool>> {
        Some(oversight::agents(inventory, &self.agent_selector))
    }

    fn announce(&mut self, Published { report, .. }: &Published, judge: &Judge) {
        let on_nodes =
            self.chronicle.update(report, |node| self.relief.stands_in_on(node), &judge.outbox);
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
    fn verdicts(&self, judge: &mut Judge) -> Option<Published> {
        let report = judge.update()?;
        Some(Published::new(report, self.agents(&judge.shared.view.inventory())))
    }

    /// Reads the Events that others left, for the start times of the gaps that it takes on.
    async fn take_over(&mut self, Published { report, agents, .. }: &Published, judge: &mut Judge) {
        // With no agents installed there is nobody to take a start time from, or to hand one to.
        let has_agents =
            oversight::agent_daemons(&judge.shared.view.inventory(), &self.agent_selector)
                .next()
                .is_some();
        let agents = agents.as_ref().filter(|_| has_agents);
        let is_silent = |node: &str| agents.is_some_and(|agents| agents.get(node) == Some(&false));
        judge.recall(&self.relief.take_over(report, is_silent)).await;
    }

    async fn look_into_gaps(&mut self, report: &Report, judge: &Judge) {
        self.evidence.want(Query::for_advice(report.gaps()));
        let answers = self.evidence.fetch(&judge.api, LOOKUP_BUDGET).await;
        let mut inventory = judge.shared.view.inventory();
        answers
            .into_iter()
            .flat_map(|(_, objects)| objects)
            .for_each(|object| inventory.apply(object));
        inventory.prune_workloads();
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
