//! Taking over from earlier processes: the nodes whose agents are not ready, and the helpers.
//!
//! Each trouble's Event is read first, for its start time, and those reads are paced.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use nodemuster_core::{Finding, Name, Report, State, Subject};
use tokio::time::Instant;

use crate::pace::Limit;

/// The findings whose Events are read back: a burst, then one for each interval.
const RECALLS: (u32, Duration) = (20, Duration::from_millis(50));

pub struct Relief {
    /// The nodes whose Events it writes in their agents' stead.
    nodes: BTreeSet<String>,
    /// By lineage.
    helpers: BTreeSet<Name>,
    limit: Limit,
    /// Set while the limit holds some back.
    pub next_due: Option<Instant>,
}

impl Default for Relief {
    fn default() -> Self {
        Self {
            nodes: BTreeSet::new(),
            helpers: BTreeSet::new(),
            limit: Limit::new(RECALLS.0, RECALLS.1),
            next_due: None,
        }
    }
}

impl Relief {
    pub fn stands_in_on(&self, node: &str) -> bool {
        self.nodes.contains(node)
    }

    /// Takes on as much as the limit allows, and gives the findings whose Events are to be read.
    pub fn take_over<'a>(
        &mut self,
        report: &'a Report,
        is_silent: impl Fn(&str) -> bool,
    ) -> Vec<&'a Finding> {
        let helpers = report.helpers.iter().filter_map(|helper| match &helper.subject {
            Subject::Helper(pod) => Some((pod.lineage(), helper)),
            _ => None,
        });
        let helpers: BTreeMap<_, _> = helpers.collect();
        self.helpers.retain(|lineage| helpers.contains_key(lineage));
        self.nodes.retain(|node| is_silent(node));

        let (now, mut to_recall, mut has_more) = (Instant::now(), vec![], false);
        let mut admit = |findings: &'a [Finding]| {
            let troubled = || findings.iter().filter(|f| f.is_gap() || f.state == State::Settling);
            if troubled().next().is_some() && !self.limit.wait(now).is_zero() {
                has_more = true;
                return false;
            }
            to_recall.extend(troubled().inspect(|_| self.limit.spend(now)));
            true
        };
        for (lineage, helper) in helpers {
            if !self.helpers.contains(&lineage) && admit(std::slice::from_ref(helper)) {
                self.helpers.insert(lineage);
            }
        }
        for (name, node) in report.nodes.iter().filter(|(name, _)| is_silent(name)) {
            if !self.nodes.contains(name) && admit(&node.findings) {
                self.nodes.insert(name.clone());
            }
        }
        self.next_due = has_more.then(|| now + self.limit.wait(now));
        to_recall
    }
}
