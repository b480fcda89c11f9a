//! What is worth knowing and is no gap: rules that do nothing, selectors that nearly match.

use jiff::Timestamp;

use crate::{
    DaemonSet, Inventory, Name, Node, Note, NoteKind, Operator, Pattern, Policy, Report,
    Requirement, Selector, Target,
    words::{count, some_of},
};

/// How much of the cluster the inventory shows, and so which rules can be called idle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Selectors and static pods may match elsewhere.
    OneNode,
    /// Helpers come and go, so a rule for one may match later.
    ClusterOverTime,
    ClusterNow,
}

/// The rules that have expired or match nothing.
pub fn on_rules(
    inventory: &Inventory,
    policy: &Policy,
    report: &Report,
    scope: Scope,
    now: Timestamp,
) -> Vec<Note> {
    let mut notes = vec![];
    let mut idle = |is_idle: bool, rule: String, what: &str| {
        if is_idle {
            notes.push(Note {
                kind: NoteKind::UnmatchedRule,
                message: format!("{rule} matches no {what}"),
            });
        }
    };
    let no_daemon = |pattern: &Pattern| !inventory.daemons.keys().any(|name| pattern.matches(name));
    let no_node = |nodes: &Selector| {
        scope != Scope::OneNode && !inventory.nodes().any(|node| nodes.matches(&node.labels))
    };
    let no_helper = |pattern: &Pattern| {
        scope == Scope::ClusterNow
            && !inventory.waiting.values().any(|pod| pod.is_named_by(pattern))
    };
    // A required daemon that is absent, or a static pod, has findings and no DaemonSet.
    let no_finding = |pattern: &Pattern| match scope {
        Scope::OneNode => {
            !policy.require.iter().any(|rule| pattern.matches(&rule.daemon.as_name()))
        }
        _ => !report
            .pairs()
            .any(|finding| finding.subject.daemon().is_none() && pattern.matches(finding.name())),
    };

    for (key, patterns) in [("include", &policy.include), ("exclude", &policy.exclude)] {
        for pattern in patterns {
            idle(no_daemon(pattern), format!("platform.{key} {pattern}"), "DaemonSet");
        }
    }
    for pattern in &policy.helpers {
        idle(no_helper(pattern), format!("helpers {pattern}"), "waiting pod");
    }
    for rule in &policy.require {
        idle(no_node(&rule.nodes), format!("require {} on {}", rule.daemon, rule.nodes), "node");
    }
    for rule in policy.ignore.iter().filter(|rule| !rule.is_expired(now)) {
        let text = format!("ignore {}", rule.target);
        match &rule.target {
            Target::Daemon { name, .. } if no_daemon(name) && no_finding(name) => {
                idle(true, text, "DaemonSet")
            }
            Target::Daemon { nodes, .. } => idle(no_node(nodes), text, "node"),
            Target::Helper(name) => idle(no_helper(name), text, "waiting pod"),
        }
    }
    notes.extend(policy.ignore.iter().filter(|rule| rule.is_expired(now)).filter_map(|rule| {
        let message = format!(
            "ignore {} expired after {} ({})",
            rule.target,
            rule.until?,
            rule.because.trim()
        );
        Some(Note { kind: NoteKind::ExpiredRule, message })
    }));
    notes
}

/// The platform daemons whose selectors miss some nodes by a hair.
pub fn on_selectors(inventory: &Inventory, policy: &Policy) -> Vec<Note> {
    let note = |daemon: &DaemonSet| {
        let real = || inventory.nodes().filter(|node| !node.is_virtual() && !node.is_windows());
        let mut misses =
            real().filter_map(|node| Some((&node.name, selector_near_miss(daemon, node)?)));
        let (first, miss) = misses.next()?;
        let nodes: Vec<_> = [first].into_iter().chain(misses.map(|(name, _)| name)).collect();
        Some(near_miss_note(&daemon.name, &nodes, &miss))
    };
    let platform = inventory.daemons().filter(|daemon| policy.platform(daemon).is_ok());
    platform.filter_map(|daemon| note(daemon)).collect()
}

fn near_miss_note(daemon: &Name, nodes: &[&String], miss: &str) -> Note {
    let (number, names) = (count(nodes.len(), "node"), some_of(nodes.iter(), 3));
    let message = format!("{daemon} nearly selects {number} ({names}): {miss}");
    Note { kind: NoteKind::SelectorNearMiss, message }
}

/// Labels whose values tell machines apart on purpose.
const DELIBERATE: [&str; 4] = ["/os", "/arch", "/hostname", "/zone"];

/// Each label that Kubernetes has retired, and the one that took its place.
const RETIRED: [(&str, &str); 6] = [
    ("beta.kubernetes.io/os", "kubernetes.io/os"),
    ("beta.kubernetes.io/arch", "kubernetes.io/arch"),
    ("beta.kubernetes.io/instance-type", "node.kubernetes.io/instance-type"),
    ("failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"),
    ("failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"),
    ("node-role.kubernetes.io/master", "node-role.kubernetes.io/control-plane"),
];

/// How `daemon` misses `node`, if all that is amiss looks like a slip.
pub(crate) fn selector_near_miss(daemon: &DaemonSet, node: &Node) -> Option<String> {
    let scheduling = &daemon.scheduling;
    let slip = |test: &Requirement| {
        if let Some((_, new)) = RETIRED.iter().find(|(old, _)| *old == test.key)
            && let Some(value) =
                node.labels.get(*new).filter(|_| !node.labels.contains_key(&test.key))
            && (test.accepts(Some(value)) || value.is_empty())
        {
            return Some(format!(
                "it asks for the retired label {}, and the node has {new}",
                test.key
            ));
        }
        let value = node.labels.get(&test.key).filter(|_| test.operator == Operator::In)?;
        let deliberate = DELIBERATE.iter().any(|suffix| test.key.ends_with(suffix));
        let only_case = test.values.iter().any(|wanted| wanted.eq_ignore_ascii_case(value));
        (only_case || !deliberate)
            .then(|| format!("it asks for {test}, and the node has {}={value:?}", test.key))
    };
    let first_if_all_slips = |affinity: &[Requirement]| {
        let unmet = scheduling
            .node_selector
            .0
            .iter()
            .chain(affinity)
            .filter(|test| !test.matches(&node.labels));
        unmet.map(slip).collect::<Option<Vec<_>>>()?.into_iter().next()
    };
    match &scheduling.affinity {
        _ if scheduling.node_name.is_some() || scheduling.selects(node) => None,
        None => first_if_all_slips(&[]),
        Some(terms) => terms.iter().find_map(|term| first_if_all_slips(&term.labels.0)),
    }
}
