//! What a change to a cluster would do, once the controllers have caught up with it.

use std::{collections::BTreeMap, str::FromStr, sync::Arc};

use jiff::Timestamp;

use crate::{
    diagnose::tolerated::blocking_taints,
    history::assess,
    inventory::Inventory,
    model::{
        daemonset::DaemonSet,
        name::Name,
        node::Node,
        object::Object,
        reason::{Reason, State},
        selector::Selector,
        syntax::{SyntaxError, check_key, check_value},
        taint::{Effect, Taint},
    },
    policy::Policy,
    report::{Finding, Note, NoteKind, Report},
    words::{count, some_of},
};

/// One argument of `kubectl taint` or `kubectl label`.
#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    Taint(Taint),
    Untaint { key: String, effect: Option<Effect> },
    Label { key: String, value: String },
    Unlabel(String),
}

impl Edit {
    /// Reads `key[=value]:Effect`, or `key[=value][:Effect]-`.
    pub fn taint(text: &str) -> Result<Self, SyntaxError> {
        match text.strip_suffix('-') {
            None => text.parse().map(Self::Taint),
            Some(taint) if taint.contains(':') => Taint::from_str(taint)
                .map(|taint| Self::Untaint { key: taint.key, effect: Some(taint.effect) }),
            Some(pair) => {
                let key = pair.split_once('=').map_or(pair, |(key, _)| key);
                check_key(key).map_err(|why| SyntaxError::new("taint", text, why))?;
                Ok(Self::Untaint { key: key.into(), effect: None })
            }
        }
    }

    /// Reads `key=value` or `key-`.
    pub fn label(text: &str) -> Result<Self, SyntaxError> {
        let edit = match (text.split_once('='), text.strip_suffix('-')) {
            (Some((key, value)), _) => (check_key(key).and(check_value(value)))
                .map(|()| Self::Label { key: key.into(), value: value.into() }),
            (None, Some(key)) => check_key(key).map(|()| Self::Unlabel(key.into())),
            (None, None) => Err("write KEY=VALUE, or KEY- to remove it".to_owned()),
        };
        edit.map_err(|why| SyntaxError::new("label", text, why))
    }

    fn apply(&self, node: &mut Node, now: Timestamp) {
        match self {
            Self::Taint(new)
                if node.taints.iter().any(|old| old.to_string() == new.to_string()) => {}
            Self::Taint(new) => {
                node.taints.retain(|old| (&old.key, old.effect) != (&new.key, new.effect));
                node.taints.push(Taint { added: Some(now), ..new.clone() });
            }
            Self::Untaint { key, effect } => {
                node.taints
                    .retain(|old| old.key != *key || effect.is_some_and(|e| e != old.effect));
            }
            Self::Label { key, value } => drop(node.labels.insert(key.clone(), value.clone())),
            Self::Unlabel(key) => drop(node.labels.remove(key)),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Change {
    pub edits: Vec<Edit>,
    /// The nodes that `edits` are made to.
    pub nodes: Selector,
    pub objects: Vec<Object>,
}

#[derive(Clone, Debug)]
pub struct Forecast {
    pub placement_only: bool,
    pub opened: Vec<Finding>,
    /// As they stand before the change.
    pub closed: Vec<Finding>,
    pub notes: Vec<Note>,
}

/// Only placement can be foreseen: a crash is neither opened nor closed by a change of spec.
pub fn what_if(
    inventory: &Inventory,
    change: &Change,
    policy: &Policy,
    now: Timestamp,
) -> Forecast {
    let changed = change.applied_to(inventory, policy, now);
    let (before, after) = (assess(inventory, policy, now), assess(&changed, policy, now));
    let is_placement_gap =
        |finding: &&Finding| finding.is_gap() && finding.reason().is_some_and(Reason::is_placement);
    let is_opened = |new: &&Finding| match before.counterpart(new).filter(|old| old.is_gap()) {
        Some(old) => {
            new.state == State::Missing && (old.state == State::AtRisk || !is_placement_gap(&old))
        }
        None => true,
    };
    let is_closed = |old: &&Finding| match after.counterpart(old) {
        Some(new) => is_placement_gap(old) && !is_placement_gap(&new),
        None => true,
    };
    let mut notes = deselected(&before, &after);
    if !change.edits.is_empty() && change.objects.is_empty() && changed.nodes == inventory.nodes {
        notes.push(Note {
            kind: NoteKind::Change,
            message: "the change leaves every node as it is".into(),
        });
    }
    Forecast {
        placement_only: after.placement_only,
        opened: after.findings().filter(is_placement_gap).filter(is_opened).cloned().collect(),
        closed: before.gaps().filter(is_closed).cloned().collect(),
        notes,
    }
}

impl Change {
    fn applied_to(&self, inventory: &Inventory, policy: &Policy, now: Timestamp) -> Inventory {
        let mut changed = inventory.clone();
        let mut rolled = vec![];
        for object in &self.objects {
            changed.apply(match object {
                Object::DaemonSet(new) => {
                    let old = inventory.daemon(&new.name);
                    if !new.on_delete && old.is_some_and(|old| old.scheduling != new.scheduling) {
                        rolled.push(&new.name);
                    }
                    Object::DaemonSet(Arc::new(DaemonSet {
                        uid: old.map(|old| old.uid.clone()).unwrap_or_default(),
                        created: old.map_or(Some(now), |old| old.created),
                        changed: Some(now),
                        manager: old.and_then(|old| old.manager.clone()).or(new.manager.clone()),
                        ..DaemonSet::clone(new)
                    }))
                }
                Object::Node(_) | Object::Namespace(_) => object.clone(),
                _ => continue,
            });
        }
        for node in changed.nodes.values_mut().filter(|node| self.nodes.matches(&node.labels)) {
            self.edits.iter().for_each(|edit| edit.apply(Arc::make_mut(node), now));
        }
        drive_out(&mut changed, inventory, &rolled, policy);
        changed
    }
}

/// Removes the pods that eviction, the controller or a rollout would remove for good.
fn drive_out(changed: &mut Inventory, original: &Inventory, rolled: &[&Name], policy: &Policy) {
    let nodes: Vec<_> = changed.nodes().cloned().collect();
    for daemon in changed.daemons().cloned().collect::<Vec<_>>() {
        let tolerations = daemon.pod_tolerations();
        let is_new = original.daemon(&daemon.name) != Some(&daemon);
        for node in nodes.iter().filter(|&node| is_new || original.node(&node.name) != Some(node)) {
            let evicted =
                blocking_taints(node, &tolerations, original, policy).iter().any(|obstacle| {
                    obstacle.evicts_after.is_none()
                        && (obstacle.taint.effect == Effect::NoExecute
                            || rolled.contains(&&daemon.name))
                });
            if evicted || !daemon.scheduling.selects(node) {
                changed.remove_pods_on(&node.name, |pod| daemon.owns(pod));
            }
        }
    }
}

/// A daemon that stops wanting a node opens no gap, and may still be a surprise.
fn deselected(before: &Report, after: &Report) -> Vec<Note> {
    let mut left = BTreeMap::<&Name, Vec<&str>>::new();
    for finding in
        before.pairs().filter(|old| old.trouble.is_none() && after.counterpart(old).is_none())
    {
        left.entry(finding.name()).or_default().extend(finding.node_name());
    }
    let note = |(daemon, nodes): (&Name, Vec<&str>)| {
        let (number, names) = (count(nodes.len(), "node"), some_of(nodes.iter(), 3));
        Note {
            kind: NoteKind::Change,
            message: format!("{daemon} would no longer be wanted on {number} ({names})"),
        }
    };
    left.into_iter().map(note).collect()
}
