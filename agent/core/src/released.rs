//! The names that the first release exported, for programs that were written against it.
#![allow(deprecated)]

use jiff::{SignedDuration, Timestamp};

pub use crate::{
    history::assess,
    inventory::{Inventory, Kind, PodsRead},
    model::{
        daemonset::{DaemonSet, Revision},
        health::{ContainerStatus, Fault, Health, PodStatus},
        manager::Manager,
        name::{Name, Pattern},
        namespace::Namespace,
        node::{Node, Readiness},
        object::Object,
        pod::{Containers, DaemonPod, Owner, Parent, ParentKind, Pod, Role, WaitingPod, Workload},
        reason::{Reason, State},
        restarts::Exit,
        rule::{Ignore, Require, Target},
        scheduling::Scheduling,
        selector::{Labels, Operator, Requirement, Selector, Term},
        syntax::{SyntaxError, check_key},
        taint::{Comparison, Effect, Taint, Toleration},
    },
    policy::Policy,
    report::{Cause, Coverage, Finding, NodeReport, Note, NoteKind, Report, Subject, Trouble},
};
use crate::{
    history::{Key, Ledger, StoredGap},
    model,
    ownership::Component,
    report,
};

#[deprecated(note = "use `model::namespace::NamespaceSelector`")]
pub type Confinement = model::namespace::NamespaceSelector;
#[deprecated(note = "use `model::event::FailedCreate`")]
pub type Refusal = model::event::FailedCreate;
#[deprecated(note = "use `model::taint::BlockingTaint`")]
pub type Obstacle = model::taint::BlockingTaint;
#[deprecated(note = "use `report::Unplaceable`")]
pub type Stranding = report::Unplaceable;

#[deprecated(note = "use `plan::baseline`")]
pub mod baseline {
    pub use crate::plan::baseline::{Draft, drafts};
}

#[deprecated(note = "use `plan::what_if`")]
pub mod change {
    pub use crate::plan::what_if::{Change, Edit, Forecast, what_if};
}

#[deprecated(note = "use `advice`")]
pub mod explain {
    pub use crate::advice::{Step, steps};
}

#[deprecated(note = "use `ownership` and `departures`")]
pub mod oversight {
    use std::{collections::BTreeMap, sync::Arc};

    use super::{DaemonSet, Inventory, Name, Report, Selector};
    pub use crate::{departures::Departure, ownership::agent_daemons};
    use crate::{departures::among, ownership::Ownership};

    pub fn departures<'a>(
        daemons: &'a [Arc<DaemonSet>],
        before: &'a Report,
        now: &'a Inventory,
    ) -> Vec<Departure<'a>> {
        let had = |daemon: &'a Name| {
            before.nodes.values().filter(|it| it.finding(daemon).is_some()).map(|it| &*it.node)
        };
        among(daemons, had, now)
    }

    pub fn agents(inventory: &Inventory, selector: &Selector) -> BTreeMap<String, bool> {
        Ownership::of(inventory, selector).agents().clone()
    }
}

#[deprecated(note = "use `history::StoredGap`")]
#[derive(Clone, Copy, Debug)]
pub struct Recalled {
    pub since: Timestamp,
    pub reason: Reason,
    pub has_run: bool,
}

#[deprecated(note = "use `history::Ledger`")]
#[derive(Clone, Debug)]
pub struct Muster(Ledger);

impl Default for Muster {
    fn default() -> Self {
        Self(Ledger::new(Component::Cluster))
    }
}

impl Muster {
    pub fn update(&mut self, inventory: &mut Inventory, policy: &Policy, now: Timestamp) {
        self.0.update(inventory, policy, now);
    }

    pub fn preview(&self, inventory: &Inventory, policy: &Policy, now: Timestamp) -> Report {
        self.0.preview(inventory, policy, now)
    }

    pub fn is_due(&self, now: Timestamp) -> bool {
        self.0.next_wake().is_none_or(|wake| wake <= now)
    }

    pub fn next_review(&self) -> Option<Timestamp> {
        self.0.next_deadline()
    }

    pub fn report(&self, inventory: &Inventory, _: &Policy, _: Timestamp) -> Report {
        self.0.report(inventory)
    }

    pub fn recall(
        &mut self,
        inventory: &mut Inventory,
        node: Option<&str>,
        name: &Name,
        Recalled { since, reason, has_run }: Recalled,
    ) {
        let key = match node {
            Some(node) => Key::Pair { node: node.to_owned(), daemon: name.clone() },
            None => Key::Workload(name.clone()),
        };
        self.0.restore(inventory, key, StoredGap { since, reason, has_run, flapping: false });
    }

    pub fn shift_clocks(&mut self, inventory: &mut Inventory, step: SignedDuration) {
        self.0.shift_clocks(inventory, step);
    }
}

impl Inventory {
    #[deprecated(note = "use `hold`")]
    pub fn doubt(&mut self, kind: Kind, name: &str) {
        self.hold(kind, name);
    }

    #[deprecated(note = "use `prune`")]
    pub fn prune_workloads(&mut self) {
        self.prune();
    }

    #[deprecated(note = "applying a change marks what it affects")]
    pub fn touch_node(&mut self, name: &str) {
        self.mark_node_dirty(name);
    }

    #[deprecated(note = "applying a change marks what it affects")]
    pub fn touch_helpers(&mut self) {
        self.dirty.workloads = true;
    }

    #[deprecated(note = "use `mark_all_dirty`")]
    pub fn touch_everything(&mut self) {
        self.mark_all_dirty();
    }

    #[deprecated(note = "use `is_dirty`")]
    pub fn is_touched(&self) -> bool {
        self.is_dirty()
    }
}
