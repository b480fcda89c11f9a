//! The first two questions: is a daemon wanted on a node, and is it tolerated there?

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    DaemonSet, Inventory, Name, Node, Obstacle, Operator, Owner, Policy, Require, Requirement,
    Subject, Toleration,
    inventory::Kind,
    model::node::OS_LABELS,
    model::taint::{Answer, answer},
    passing::is_passing,
};

/// The DaemonSets, with what is the same on every node worked out once.
pub(crate) struct Roster<'a> {
    daemons: Vec<Entry<'a>>,
    rules: Vec<Rule<'a>>,
}

struct Entry<'a> {
    daemon: &'a Arc<DaemonSet>,
    platform: bool,
    asks_for_windows: bool,
    tolerations: Vec<Toleration>,
}

struct Rule<'a> {
    require: &'a Require,
    /// Indexes of the DaemonSets that it names.
    named: Vec<usize>,
    /// It may name a DaemonSet that could not be read.
    doubted: bool,
}

/// A daemon that should be on a node.
pub(crate) struct Wanted<'a> {
    pub subject: Subject,
    pub tolerations: &'a [Toleration],
    /// The `require` rules that name it here, by their place in the policy.
    pub rules: Vec<usize>,
}

impl<'a> Roster<'a> {
    pub fn new(inventory: &'a Inventory, policy: &'a Policy) -> Self {
        let entry = |daemon: &'a Arc<DaemonSet>| Entry {
            daemon,
            platform: policy.platform(daemon).is_ok(),
            asks_for_windows: asks_for_windows(daemon),
            tolerations: daemon.pod_tolerations(),
        };
        let daemons: Vec<_> = inventory.daemons().map(entry).collect();
        let doubted = inventory.doubted.iter().filter(|(kind, _)| *kind == Kind::DaemonSet);
        let doubted: Vec<Name> = doubted.filter_map(|(_, name)| name.parse().ok()).collect();
        let rule = |require: &'a Require| Rule {
            require,
            named: (0..daemons.len())
                .filter(|&index| require.daemon.matches(&daemons[index].daemon.name))
                .collect(),
            doubted: doubted.iter().any(|name| require.daemon.matches(name)),
        };
        let rules = policy.require.iter().map(rule).collect();
        Self { daemons, rules }
    }

    /// What should be on `node`, in the order of the names. `static_pods` are the ones it has.
    pub fn wanted_on(&self, node: &Node, static_pods: &BTreeSet<Name>) -> Vec<Wanted<'_>> {
        if node.is_virtual() {
            return vec![];
        }
        let windows = node.is_windows();
        let belongs = |entry: &&Entry| !windows || entry.asks_for_windows;
        let selects = |entry: &&Entry| belongs(entry) && entry.daemon.scheduling.selects(node);
        let own_accord = self.daemons.iter().filter(|entry| entry.platform && selects(entry));
        let mut wanted: Vec<_> = own_accord.map(Entry::wanted).collect();

        for (index, rule) in self.rules.iter().enumerate() {
            let Require { daemon: pattern, nodes } = rule.require;
            if !nodes.matches(&node.labels) {
                continue;
            }
            let named = || rule.named.iter().map(|&index| &self.daemons[index]);
            let is_named = |name: &&Name| {
                let mirror = Name::new(name.namespace(), &format!("{}-{}", name.name(), node.name));
                pattern.matches(name) || pattern.matches(&mirror)
            };
            let statics = static_pods.iter().filter(is_named).cloned().map(Subject::StaticPod);
            let mut matches: Vec<_> = statics.map(Wanted::without_daemon).collect();
            matches.extend(named().filter(selects).map(Entry::wanted));
            if matches.is_empty() && !rule.doubted {
                matches.extend(named().find(belongs).map(Entry::wanted));
                if matches.is_empty() && (!windows || nodes.0.iter().any(is_for_windows)) {
                    matches.push(Wanted::without_daemon(Subject::Absent(pattern.as_name())));
                }
            }
            for new in matches {
                match wanted.iter_mut().find(|known| known.subject.name() == new.subject.name()) {
                    Some(known) => known.rules.push(index),
                    None => wanted.push(Wanted { rules: vec![index], ..new }),
                }
            }
        }
        wanted.sort_by(|one, other| one.subject.name().cmp(other.subject.name()));
        wanted
    }
}

impl Entry<'_> {
    fn wanted(&self) -> Wanted<'_> {
        let subject = Subject::Daemon(self.daemon.clone());
        Wanted { subject, tolerations: &self.tolerations, rules: vec![] }
    }
}

impl Wanted<'_> {
    fn without_daemon(subject: Subject) -> Self {
        Self { subject, tolerations: &[], rules: vec![] }
    }
}

/// The static pods that the API shows on `node`.
pub(crate) fn static_pods<'a>(
    inventory: &'a Inventory,
    node: &str,
) -> impl Iterator<Item = &'a Name> {
    inventory.pods_on(node).iter().filter_map(|pod| match &*pod.owner {
        Owner::Kubelet(name) => Some(name),
        _ => None,
    })
}

/// Kubernetes sends a Linux daemon without an OS selector to Windows nodes, where it cannot run.
pub(crate) fn asks_for_windows(daemon: &DaemonSet) -> bool {
    let terms = daemon.scheduling.affinity.iter().flatten().map(|term| &term.labels);
    let selectors = terms.chain([&daemon.scheduling.node_selector]);
    daemon.windows || selectors.flat_map(|selector| &selector.0).any(is_for_windows)
}

fn is_for_windows(requirement: &Requirement) -> bool {
    let names = |os: &str| requirement.values.iter().any(|value| value == os);
    match (requirement.key.as_str(), requirement.operator) {
        ("node.kubernetes.io/windows-build", Operator::In | Operator::Exists) => true,
        (key, Operator::In) => OS_LABELS.contains(&key) && names("windows"),
        (key, Operator::NotIn) => OS_LABELS.contains(&key) && names("linux") && !names("windows"),
        _ => false,
    }
}

/// The taints on `node` that keep out, or will evict, a pod with these tolerations.
pub(crate) fn obstacles(node: &Node, tolerations: &[Toleration], policy: &Policy) -> Vec<Obstacle> {
    let obstacle = |taint: &crate::Taint| {
        let evicts_after = match answer(tolerations, taint) {
            Answer::Harmless | Answer::Tolerated(_) => return None,
            Answer::Timed(seconds) => Some(seconds),
            Answer::Blocked => None,
        };
        Some(Obstacle { taint: taint.clone(), evicts_after, passing: is_passing(taint, policy) })
    };
    node.taints.iter().filter_map(obstacle).collect()
}
