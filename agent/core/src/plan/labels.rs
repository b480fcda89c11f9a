//! Picks the labels by which a rule names some nodes, and their replacements too.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use crate::{
    model::{
        node::Node,
        selector::{Operator, Requirement},
        syntax::{check_key, check_value},
    },
    policy::Policy,
    report::{Finding, Report},
};

/// The keys that a rule may read.
pub struct Labels<'a> {
    lasting: BTreeSet<&'a str>,
    pools: BTreeSet<&'a str>,
}

/// A key and its value. Installers disagree on a role's value, so that has none.
type Label<'a> = (&'a str, Option<&'a str>);

/// One test of a label, or none for every node, and the gaps that it was picked for.
pub struct Cover<'a> {
    pub test: Option<Requirement>,
    pub gaps: Vec<&'a Finding>,
    /// The nodes that pass and have no such gap.
    pub bystanders: usize,
}

impl<'r> Labels<'r> {
    pub fn of(report: &'r Report, policy: &Policy) -> Self {
        let pools = report.nodes.values().filter_map(|it| Some(policy.pool_label(&it.node)?.0));
        let pools: BTreeSet<_> = pools.filter(|key| check_key(key).is_ok()).collect();
        Self { lasting: &lasting_labels(report) | &pools, pools }
    }

    fn on<'a>(&self, node: &'a Node) -> impl Iterator<Item = Label<'a>> {
        let labels = node.labels.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let usable =
            labels.filter(|(key, value)| self.lasting.contains(key) && check_value(value).is_ok());
        usable.map(|(key, value)| (key, (!key.starts_with(ROLE_PREFIX)).then_some(value)))
    }

    fn count<'a>(
        &self,
        nodes: impl Iterator<Item = &'a Node>,
    ) -> BTreeMap<Option<Label<'a>>, usize> {
        let mut counts = BTreeMap::new();
        for label in nodes.flat_map(|node| self.on(node).map(Some).chain([None])) {
            *counts.entry(label).or_default() += 1;
        }
        counts
    }

    /// Gives each gap the label that takes in the fewest of `others`, then the most telling, then
    /// the widest. Values of one key share a test.
    pub fn cover<'a>(&self, gaps: Vec<&'a Finding>, others: &[&'a Node]) -> Vec<Cover<'a>> {
        let (outside, inside) = (
            self.count(others.iter().copied()),
            self.count(gaps.iter().filter_map(|gap| gap.node.as_deref())),
        );
        let bystanders = |label: &Option<Label<'a>>| outside.get(label).copied().unwrap_or(0);
        let mut by_key = BTreeMap::<_, (BTreeSet<_>, Vec<_>)>::new();
        for gap in gaps {
            let labels = gap.node.iter().flat_map(|node| self.on(node)).map(Some).chain([None]);
            let best = labels.min_by_key(|label| {
                let rank = label.map_or(Rank::EveryNode, |(key, value)| {
                    rank(key, value.unwrap_or_default(), self.pools.contains(key), gap)
                });
                (bystanders(label), rank, Reverse(inside.get(label)))
            });
            let (labels, gaps) = by_key.entry(best.flatten().map(|(key, _)| key)).or_default();
            labels.insert(best.flatten());
            gaps.push(gap);
        }
        let covers = by_key.into_iter().map(|(key, (labels, gaps))| {
            let values: Vec<_> =
                labels.iter().filter_map(|&label| Some(label?.1?.to_owned())).collect();
            let operator = if values.is_empty() { Operator::Exists } else { Operator::In };
            let test = key.map(|key| Requirement { key: key.into(), operator, values });
            Cover { test, gaps, bystanders: labels.iter().map(bystanders).sum() }
        });
        covers.collect()
    }
}

/// How well a label says why a node is special, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    EchoesTaint,
    Pool,
    RoleOrPool,
    Custom,
    EveryNode,
    /// Set by Kubernetes on every node, such as the architecture.
    Standard,
}

const ROLE_PREFIX: &str = "node-role.kubernetes.io/";
const POOL_WORDS: [&str; 6] = ["pool", "group", "role", "dedicated", "machineset", "provisioner"];

fn is_role_or_pool(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    POOL_WORDS.iter().any(|word| key.contains(word))
}

fn rank(key: &str, value: &str, is_pool: bool, gap: &Finding) -> Rank {
    if gap.taints().any(|taint| {
        key.starts_with(&taint.key)
            || (!value.is_empty() && value != "true" && taint.value == value)
    }) {
        Rank::EchoesTaint
    } else if is_pool {
        Rank::Pool
    } else if is_role_or_pool(key) {
        Rank::RoleOrPool
    } else if key.contains("kubernetes.io/") {
        Rank::Standard
    } else {
        Rank::Custom
    }
}

/// Words in the key of a label whose value goes with one machine, or changes with an upgrade.
const FLEETING_WORDS: [&str; 15] = [
    "hostname",
    "host",
    "nodename",
    "id",
    "uid",
    "uuid",
    "ip",
    "serial",
    "hash",
    "version",
    "image",
    "revision",
    "generation",
    "zone",
    "rack",
];

/// The keys of the labels that a node's replacement can be expected to have too.
fn lasting_labels(report: &Report) -> BTreeSet<&str> {
    let mut uses = BTreeMap::<&str, Vec<(&str, &str)>>::new();
    for node in report.nodes.values().map(|report| &report.node) {
        for (key, value) in &node.labels {
            uses.entry(key).or_default().push((&node.name, value));
        }
    }
    uses.retain(|key, uses| {
        let lower = key.to_ascii_lowercase();
        let last_word = lower.rsplit(['/', '-', '_', '.']).next().unwrap_or_default();
        let values: BTreeSet<_> = uses.iter().map(|(_, value)| value).collect();
        let names_the_node = uses.iter().all(|(node, value)| value.contains(node));
        let all_differ = uses.len() > 2 && values.len() == uses.len() && !is_role_or_pool(key);
        check_key(key).is_ok()
            && !FLEETING_WORDS.contains(&last_word)
            && !names_the_node
            && !all_differ
    });
    uses.into_keys().collect()
}
