//! What the runtime publishes. Readers hold it for as long as they like, on any thread.

use std::{
    collections::BTreeSet,
    sync::{Arc, Weak},
};

use jiff::Timestamp;
use nodemuster_core::{
    inventory::Inventory,
    model::{node::Node, reason::Reason, rule::Ignore},
    notes,
    ownership::{Component, Ownership},
    policy::Policy,
    readiness::{DaemonsReady, conditions},
    report::{Finding, NoteKind, Report},
};

use super::role::Role;

#[derive(Clone)]
pub struct Snapshot {
    /// The last ones, also while out of sync. `None` before the first sync.
    pub results: Option<Arc<Results>>,
    /// The results come from a view that has been current ever since.
    pub synced: bool,
    /// The kinds that are not current, and why, a line each.
    pub waiting_for: String,
    pub config_is_good: bool,
    pub unreadable_objects: usize,
    /// `None` where the cgroups are not looked at.
    pub cgroups_readable: Option<bool>,
}

impl Default for Snapshot {
    fn default() -> Self {
        Self {
            results: None,
            synced: false,
            waiting_for: String::new(),
            config_is_good: true,
            unreadable_objects: 0,
            cgroups_readable: None,
        }
    }
}

impl Snapshot {
    /// Serves `results` from now on, and logs what is new about them.
    pub(super) fn publish(&mut self, results: Arc<Results>) {
        let report = &results.report;
        let earlier = self.results.iter().flat_map(|earlier| &earlier.report.notes);
        let earlier: BTreeSet<_> = earlier.map(|note| &note.message).collect();
        for note in report.notes.iter().filter(|note| !earlier.contains(&note.message)) {
            match note.kind {
                NoteKind::ExpiredRule | NoteKind::UnmatchedRule | NoteKind::UnusedRule => {
                    tracing::warn!(rule = note.message, "a config rule does nothing");
                }
                _ => tracing::info!(note = note.message, "note"),
            }
        }
        if !self.synced {
            tracing::info!(nodes = report.nodes.len(), gaps = report.gaps().count(), "synced");
        }
        (self.results, self.synced) = (Some(results), true);
    }

    /// Serves the nodes of `report` ahead of the rest of its round. Gives the results so far.
    pub(super) fn replace_nodes(&mut self, report: Report) -> Weak<Results> {
        let Some(earlier) = self.results.take() else { return Weak::new() };
        let mut results = Results::clone(&earlier);
        results.report.nodes = report.nodes;
        self.results = Some(results.into());
        Arc::downgrade(&earlier)
    }
}

/// One round's verdicts.
#[derive(Clone)]
pub struct Results {
    pub at: Timestamp,
    pub report: Report,
    /// `None` in an agent, which reports all that it finds.
    pub ownership: Option<Ownership>,
    /// The rules in force: the config's, and those that DaemonSets carry. Empty in an agent.
    pub ignore_rules: Arc<[Ignore]>,
    /// What each node's condition should be. Empty unless it is kept.
    pub conditions: Vec<(Arc<Node>, DaemonsReady)>,
}

impl Results {
    pub(super) fn new(
        role: &Role,
        inventory: &Inventory,
        policy: &Policy,
        mut report: Report,
        ownership: Option<Ownership>,
        at: Timestamp,
    ) -> Self {
        report.notes = notes::of(inventory, policy, &report, role.scope(), at);
        let annotated = inventory.daemons().flat_map(|daemon| policy.own_rules(daemon));
        let rules = policy.ignore.iter().chain(annotated);
        let in_force = rules.filter(|rule| ownership.is_some() && !rule.is_expired(at));
        let ignore_rules = in_force.cloned().collect();
        let conditions = match role {
            Role::Cluster { node_condition: true, .. } => {
                conditions(inventory, policy, &report, at)
            }
            _ => vec![],
        };
        Self { at, report, ownership, ignore_rules, conditions }
    }
}

/// Whether the process with this `ownership` reports `reason` on `node`.
pub fn reports(ownership: Option<&Ownership>, node: Option<&str>, reason: Reason) -> bool {
    ownership.is_none_or(|ownership| ownership.reporter(node, reason) == Component::Cluster)
}

/// The same, for what is wrong with `finding`.
pub fn reports_finding(ownership: Option<&Ownership>, finding: &Finding) -> bool {
    finding.reason().is_some_and(|reason| reports(ownership, finding.node_name(), reason))
}
