//! Daemons that leave some nodes or all, which is worth an Event whether or not it is a gap.

use std::{collections::BTreeSet, sync::Arc};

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
    nodes: Vec<(Arc<Node>, Arc<[Name]>)>,
}

impl Before {
    pub fn of(inventory: &Inventory, report: &Report) -> Self {
        // Most nodes want the same daemons, and share one list.
        let mut lists = BTreeSet::<Arc<[Name]>>::new();
        let wanted = |it: &Arc<NodeReport>| {
            let own: Arc<[Name]> = it.findings.iter().map(Finding::name).cloned().collect();
            let list = lists.get(&own).cloned().unwrap_or(own);
            lists.insert(list.clone());
            (it.node.clone(), list)
        };
        let nodes = report.nodes.values().map(wanted).collect();
        Self { daemons: inventory.daemons().cloned().collect(), nodes }
    }
}

/// The daemons that have been deleted since `before`, or are critical and have been narrowed.
pub fn departures<'a>(before: &'a Before, now: &'a Inventory) -> Vec<Departure<'a>> {
    let had = |daemon: &'a Name| {
        before.nodes.iter().filter(|(_, wanted)| wanted.contains(daemon)).map(|(node, _)| &**node)
    };
    among(&before.daemons, had, now)
}

/// The same, where `had` gives the nodes that wanted one of `daemons`.
pub(crate) fn among<'a, Nodes: Iterator<Item = &'a Node>>(
    daemons: &'a [Arc<DaemonSet>],
    had: impl Fn(&'a Name) -> Nodes,
    now: &'a Inventory,
) -> Vec<Departure<'a>> {
    let departure = |old: &'a Arc<DaemonSet>| {
        let new = now.daemon(&old.name);
        let is_narrowable = |new: &Arc<DaemonSet>| old.critical && new.scheduling != old.scheduling;
        if now.is_held(Kind::DaemonSet, old.name.as_str())
            || new.is_some_and(|new| !is_narrowable(new))
        {
            return None;
        }
        let loses = |node: &Node| {
            new.is_none_or(|new| old.scheduling.selects(node) && !new.scheduling.selects(node))
        };
        let nodes: Vec<_> =
            had(&old.name).filter(|node| loses(node)).map(|node| node.name.as_str()).collect();
        (!nodes.is_empty()).then(|| Departure {
            daemon: new.unwrap_or(old),
            was_deleted: new.is_none(),
            nodes,
        })
    };
    daemons.iter().filter_map(departure).collect()
}
