//! Who reports for a node. Metrics and Events both ask here, so each gap has one source.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    inventory::Inventory,
    model::{
        daemonset::DaemonSet,
        node::{Node, Readiness},
        reason::Reason,
        selector::Selector,
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Component {
    Agent,
    Cluster,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ownership {
    agents: BTreeMap<String, bool>,
}

impl Ownership {
    /// `agent_selector` picks the agents' DaemonSets by their pods' labels.
    pub fn of(inventory: &Inventory, agent_selector: &Selector) -> Self {
        let daemons: Vec<_> = agent_daemons(inventory, agent_selector).collect();
        let needs_one = |node: &&Arc<Node>| {
            let is_selected =
                daemons.is_empty() || daemons.iter().any(|daemon| daemon.scheduling.selects(node));
            is_selected && !node.is_virtual() && !node.is_windows()
        };
        let has_one = |node: &Node| {
            let mut ready = inventory.pods_on(&node.name).iter().filter(|pod| pod.is_ready());
            node.readiness != Readiness::Lost
                && ready.any(|pod| daemons.iter().any(|daemon| daemon.owns(pod)))
        };
        let agents =
            inventory.nodes().filter(needs_one).map(|node| (node.name.clone(), has_one(node)));
        Self { agents: agents.collect() }
    }

    /// Each node that should have an agent, and whether it has a ready one. With none installed,
    /// every real Linux node lacks one.
    pub fn agents(&self) -> &BTreeMap<String, bool> {
        &self.agents
    }

    /// Who exports the series of a gap, and writes its Event.
    pub fn reporter(&self, node: Option<&str>, reason: Reason) -> Component {
        match node.and_then(|node| self.agents.get(node)) {
            Some(true) if !reason.needs_cluster_view() => Component::Agent,
            _ => Component::Cluster,
        }
    }
}

/// The agents' DaemonSets, which `selector` picks by their pods' labels.
pub fn agent_daemons<'a>(
    inventory: &'a Inventory,
    selector: &Selector,
) -> impl Iterator<Item = &'a Arc<DaemonSet>> {
    inventory.daemons().filter(|daemon| selector.matches(&daemon.pod_labels))
}
