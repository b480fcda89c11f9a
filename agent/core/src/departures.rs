//! Daemons that leave some nodes or all, which is worth an Event whether or not it is a gap.

use std::sync::Arc;

use crate::{
    inventory::{Inventory, Kind},
    model::{daemonset::DaemonSet, name::Name, node::Node},
    report::{Finding, NodeReport, Report},
};

/// A platform daemon that nodes have lost, as it no longer wants them.
#[derive(Debug)]
pub struct Departure<'a> {
    pub daemon: &'a DaemonSet,
    pub was_deleted: bool,
    pub nodes: Vec<&'a str>,
}

/// The DaemonSets of one round, and the daemons that each node wanted then.
#[derive(Default)]
pub struct Before {
    daemons: Vec<Arc<DaemonSet>>,
    nodes: Vec<(Arc<Node>, Vec<Name>)>,
}

impl Before {
    pub fn of(inventory: &Inventory, report: &Report) -> Self {
        let wanted = |it: &Arc<NodeReport>| {
            (it.node.clone(), it.findings.iter().map(Finding::name).cloned().collect())
        };
        let nodes = report.nodes.values().map(wanted).collect();
        Self { daemons: inventory.daemons().cloned().collect(), nodes }
    }
}

/// The daemons that have been deleted since `before`, or are critical and have been narrowed.
pub fn departures<'a>(before: &'a Before, now: &'a Inventory) -> Vec<Departure<'a>> {
    let departure = |old: &'a Arc<DaemonSet>| {
        let new = now.daemon(&old.name);
        let is_narrowable = |new: &Arc<DaemonSet>| old.critical && new.scheduling != old.scheduling;
        if now.is_held(Kind::DaemonSet, old.name.as_str())
            || new.is_some_and(|new| !is_narrowable(new))
        {
            return None;
        }
        let had = before.nodes.iter().filter(|(_, wanted)| wanted.contains(&old.name));
        let loses = |node: &Node| {
            new.is_none_or(|new| old.scheduling.selects(node) && !new.scheduling.selects(node))
        };
        let nodes: Vec<_> =
            had.filter(|(node, _)| loses(node)).map(|(node, _)| node.name.as_str()).collect();
        (!nodes.is_empty()).then(|| Departure {
            daemon: new.unwrap_or(old),
            was_deleted: new.is_none(),
            nodes,
        })
    };
    before.daemons.iter().filter_map(departure).collect()
}
