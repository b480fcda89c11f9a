//! The roll call: judges nodes, and remembers enough to judge them again.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp, civil::Date};

use crate::{
    Finding, Inventory, Name, NodeReport, PodsRead, Policy, Readiness, Reason, Report, State,
    Subject,
    clock::{Clock, Sight, plus},
    helper::Helpers,
    inventory::{Kind, Touched},
    model::rule::day_of,
    placement::{Roster, static_pods},
    verdict::Judge,
};

/// Judges a cluster once. What cannot be dated counts as having settled.
pub fn assess(inventory: &Inventory, policy: &Policy, now: Timestamp) -> Report {
    Muster::default().judge_all(inventory, policy, Sight::Only, now)
}

/// A gap as an earlier process recorded it.
#[derive(Clone, Copy, Debug)]
pub struct Recalled {
    pub since: Timestamp,
    pub reason: Reason,
    pub has_run: bool,
}

/// Judges a cluster as it changes. Each verdict is made afresh, from the objects and the last one.
#[derive(Clone, Debug, Default)]
pub struct Muster {
    nodes: BTreeMap<String, Arc<NodeReport>>,
    /// When each node's verdicts may change though no object does.
    reviews: BTreeMap<String, Timestamp>,
    helpers: Helpers,
    helpers_review: Option<Timestamp>,
    /// `until` runs out at midnight.
    day: Option<Date>,
}

impl Muster {
    /// Judges whatever has been touched or has come due.
    pub fn update(&mut self, inventory: &mut Inventory, policy: &Policy, now: Timestamp) {
        let touched = inventory.take_touched();
        self.judge(inventory, policy, touched, Sight::First, now);
    }

    /// What an update would find, without remembering it. It judges every node, so it suits few.
    pub fn preview(&self, inventory: &Inventory, policy: &Policy, now: Timestamp) -> Report {
        self.clone().judge_all(inventory, policy, Sight::First, now)
    }

    fn judge_all(
        mut self,
        inventory: &Inventory,
        policy: &Policy,
        first: Sight,
        now: Timestamp,
    ) -> Report {
        self.judge(
            inventory,
            policy,
            Touched { everything: true, ..Touched::default() },
            first,
            now,
        );
        self.report(inventory, policy, now)
    }

    /// Whether time alone may have changed a verdict.
    pub fn is_due(&self, now: Timestamp) -> bool {
        self.day != Some(day_of(now)) || self.next_review().is_some_and(|review| review <= now)
    }

    pub fn next_review(&self) -> Option<Timestamp> {
        self.reviews.values().copied().chain(self.helpers_review).min()
    }

    /// The verdicts as they stand, without notes.
    pub fn report(&self, inventory: &Inventory, policy: &Policy, now: Timestamp) -> Report {
        Report {
            placement_only: inventory.pods_read == PodsRead::None,
            nodes: self.nodes.clone(),
            helpers: self.helpers.findings(policy, now),
            notes: vec![],
        }
    }

    /// Takes over a gap on `node`, or a helper's by its lineage. The next update shows the result.
    pub fn recall(
        &mut self,
        inventory: &mut Inventory,
        node: Option<&str>,
        name: &Name,
        gap: Recalled,
    ) {
        let finding = match node {
            Some(node) => {
                inventory.touch_node(node);
                let report = self.nodes.get_mut(node).map(Arc::make_mut);
                report.and_then(|report| report.findings.iter_mut().find(|f| f.name() == name))
            }
            None => {
                inventory.touch_helpers();
                let mut helpers = self.helpers.findings_mut();
                helpers.find(|(lineage, _)| *lineage == name).map(|(_, finding)| finding)
            }
        };
        let Some(Finding { trouble: Some(trouble), state, .. }) = finding else { return };
        // Settling for another kind of reason means that the recorded gap closed meanwhile.
        let stage = |reason: Reason| (reason.is_placement(), reason <= Reason::Unschedulable);
        if !state.is_gap() && stage(gap.reason) != stage(trouble.cause.reason()) {
            return;
        }
        let expire =
            |clock: &mut Option<Clock>| *clock = clock.map(|_| Clock::expired_since(gap.since));
        match node.is_some() && gap.reason == Reason::UntoleratedTaint {
            // A gap that stands by itself says nothing of the passing taints beside it.
            true if state.is_gap() => {}
            true => expire(&mut trouble.memory.blocked),
            false => expire(&mut trouble.memory.down),
        }
        trouble.memory.ran |= gap.has_run;
        trouble.since = gap.since;
        *state = if state.is_gap() { *state } else { State::Missing };
    }

    /// Follows a step of the wall clock, so that it neither shortens nor stretches any wait.
    pub fn shift_clocks(&mut self, inventory: &mut Inventory, step: SignedDuration) {
        let pairs = self.nodes.values_mut().flat_map(|report| &mut Arc::make_mut(report).findings);
        let findings = pairs.chain(self.helpers.findings_mut().map(|(_, finding)| finding));
        for trouble in findings.filter_map(|finding| finding.trouble.as_mut()) {
            let clocks = [&mut trouble.memory.blocked, &mut trouble.memory.down];
            clocks.into_iter().flatten().for_each(|clock| clock.shift(step));
        }
        inventory.vanished.values_mut().for_each(|since| *since = plus(*since, step));
        inventory.touch_everything();
    }

    fn judge(
        &mut self,
        inventory: &Inventory,
        policy: &Policy,
        mut touched: Touched,
        first: Sight,
        now: Timestamp,
    ) {
        touched.everything |= self.day.replace(day_of(now)) != Some(day_of(now));
        let due = self.reviews.iter().filter(|(_, review)| **review <= now);
        touched.nodes.extend(due.map(|(name, _)| name.clone()));
        if touched.everything {
            touched.nodes.extend(inventory.nodes.keys().chain(self.nodes.keys()).cloned());
        }
        let roster = Roster::new(inventory, policy);
        for name in touched.nodes {
            self.reviews.remove(&name);
            if inventory.is_doubted(Kind::Node, &name) {
                continue;
            }
            let previous = self.nodes.remove(&name);
            let Some(node) = inventory.node(&name) else { continue };
            // A node that registers again under its old name has no past.
            let previous = previous.filter(|previous| previous.node.uid == node.uid);
            let sight = if previous.is_some() { Sight::Again } else { first };
            let judge = Judge { inventory, policy, node, sight, now };
            let report = judge_node(&judge, &roster, previous.as_deref());

            let troubles = report.findings.iter().filter_map(|finding| finding.trouble.as_ref());
            let reviews = troubles.filter_map(|trouble| trouble.memory.review);
            let vanishing =
                inventory.vanished.values().map(|since| plus(*since, policy.short_settle()));
            if let Some(review) = reviews.chain(vanishing).filter(|review| *review > now).min() {
                self.reviews.insert(name.clone(), review);
            }
            self.nodes.insert(name, Arc::new(report));
        }
        if touched.everything
            || touched.helpers
            || self.helpers_review.is_some_and(|due| due <= now)
        {
            self.helpers.update(inventory, policy, first, now);
            self.helpers_review = self.helpers.next_review(policy, now);
        }
    }
}

fn judge_node(judge: &Judge, roster: &Roster, previous: Option<&NodeReport>) -> NodeReport {
    let Judge { inventory, node, .. } = *judge;
    let earlier = || previous.iter().flat_map(|report| &report.findings);
    let is_held = |name: &Name| inventory.is_doubted(Kind::DaemonSet, name.as_str());
    // A static pod that is being replaced is still expected.
    let expected = earlier().filter(|finding| matches!(finding.subject, Subject::StaticPod(_)));
    let statics: BTreeSet<Name> =
        static_pods(inventory, &node.name).chain(expected.map(Finding::name)).cloned().collect();

    let wanted = roster.wanted_on(node, &statics);
    let mut judged = Vec::with_capacity(wanted.len());
    for wanted in wanted.iter().filter(|wanted| !is_held(wanted.subject.name())) {
        let previous = previous.and_then(|report| report.finding(wanted.subject.name()));
        judged.extend(judge.verdict(wanted, previous).map(|finding| (finding, &wanted.rules)));
    }
    let mut findings = settle_requirements(judged, judge.policy);
    findings.extend(earlier().filter(|finding| is_held(finding.name())).cloned());
    findings.sort_by(|one, other| one.name().cmp(other.name()));

    if node.readiness == Readiness::Lost {
        // The API's picture of a lost node is stale. Only the node's own word counts.
        findings.retain(|finding| finding.reason() == Some(Reason::NotOnNode));
    }
    let running =
        findings.iter().filter(|f| f.has_ready_pod || f.state == State::Placeable).count();
    let peers = (running, findings.len());
    findings
        .iter_mut()
        .filter_map(|f| f.trouble.as_mut())
        .for_each(|trouble| trouble.peers = peers);
    NodeReport { node: node.clone(), findings }
}

/// A `require` rule asks for one match. Once it has one, the others count on their own merits.
fn settle_requirements(judged: Vec<(Finding, &Vec<usize>)>, policy: &Policy) -> Vec<Finding> {
    let working = judged.iter().filter(|(finding, _)| finding.trouble.is_none());
    let met: BTreeSet<usize> = working.flat_map(|(_, rules)| rules.iter().copied()).collect();
    let mut findings = Vec::with_capacity(judged.len());
    for (mut finding, rules) in judged {
        if finding.required
            && finding.trouble.is_some()
            && rules.iter().all(|rule| met.contains(rule))
        {
            finding.required = false;
            if finding.subject.daemon().is_none_or(|daemon| policy.platform(daemon).is_err()) {
                continue;
            }
        }
        findings.push(finding);
    }
    findings
}
