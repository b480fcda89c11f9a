//! What only a view of the whole cluster shows: silent agents, and daemons that vanish.

use std::{collections::BTreeMap, sync::Arc};

use crate::{DaemonSet, Health, Inventory, Kind, Node, Readiness, Report, Selector};

/// The agents' DaemonSets, which `selector` picks by their pods' labels.
pub fn agent_daemons<'a>(
    inventory: &'a Inventory,
    selector: &Selector,
) -> impl Iterator<Item = &'a Arc<DaemonSet>> {
    inventory.daemons().filter(|daemon| selector.matches(&daemon.pod_labels))
}

/// Each node that should have an agent, and whether it has a ready one. With none installed, every
/// real Linux node lacks one.
pub fn agents(inventory: &Inventory, selector: &Selector) -> BTreeMap<String, bool> {
    let daemons: Vec<_> = agent_daemons(inventory, selector).collect();
    let needs_one = |node: &&Arc<Node>| {
        let is_selected =
            daemons.is_empty() || daemons.iter().any(|daemon| daemon.scheduling.selects(node));
        is_selected && !node.is_virtual() && !node.is_windows()
    };
    let has_one = |node: &Node| {
        let mut ready = inventory
            .pods_on(&node.name)
            .iter()
            .filter(|pod| matches!(pod.health, Health::Ready { .. }));
        node.readiness != Readiness::Lost
            && ready.any(|pod| daemons.iter().any(|daemon| daemon.owns(pod)))
    };
    inventory.nodes().filter(needs_one).map(|node| (node.name.clone(), has_one(node))).collect()
}

/// A platform daemon that nodes have lost without any gap, as it no longer wants them.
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
        if now.is_doubted(Kind::DaemonSet, old.name.as_str())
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
