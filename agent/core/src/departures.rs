//! Daemons that leave some nodes or all, which is worth an Event whether or not it is a gap.

use std::sync::Arc;

use crate::{
    inventory::{Inventory, Kind},
    model::{daemonset::DaemonSet, node::Node},
    report::Report,
};

/// A platform daemon that nodes have lost, as it no longer wants them.
#[derive(Debug)]
pub struct Departure<'a> {
    pub daemon: &'a DaemonSet,
    pub was_deleted: bool,
    pub nodes: Vec<&'a str>,
}

/// Those of `daemons`, as `before` judged them, that have since been deleted, or are critical and
/// have been narrowed.
pub fn departures<'a>(
    daemons: &'a [Arc<DaemonSet>],
    before: &'a Report,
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
        let had = before.nodes.values().filter(|report| report.finding(&old.name).is_some());
        let loses = |node: &Node| {
            new.is_none_or(|new| old.scheduling.selects(node) && !new.scheduling.selects(node))
        };
        let nodes: Vec<_> = had
            .filter(|report| loses(&report.node))
            .map(|report| report.node.name.as_str())
            .collect();
        (!nodes.is_empty()).then(|| Departure {
            daemon: new.unwrap_or(old),
            was_deleted: new.is_none(),
            nodes,
        })
    };
    daemons.iter().filter_map(departure).collect()
}
