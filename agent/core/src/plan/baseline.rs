//! Drafts the `ignore` rules that accept today's gaps, and still hold once the nodes are replaced.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use crate::{
    model::{
        name::Pattern,
        node::Node,
        reason::Reason,
        selector::{Operator, Requirement},
        syntax::{check_key, check_value},
        taint::Taint,
    },
    report::{Finding, Report, Subject},
};

/// One rule for a person to keep or delete.
#[derive(Clone, Debug)]
pub struct Draft<'a> {
    /// A glob for the daemon or helper.
    pub name: String,
    pub nodes: Option<Requirement>,
    pub reason: Reason,
    /// The gaps that it accepts, of which there is at least one.
    pub gaps: Vec<&'a Finding>,
    /// Nodes that it also covers, though they have no such gap: no label tells them apart.
    pub bystanders: usize,
}

pub fn drafts(report: &Report) -> Vec<Draft<'_>> {
    let mut by_daemon = BTreeMap::<_, Vec<&Finding>>::new();
    for finding in report.pairs() {
        by_daemon.entry(finding.name()).or_default().push(finding);
    }
    let labels = lasting_labels(report);
    let mut drafts = vec![];
    for (name, findings) in by_daemon {
        let reasons: BTreeSet<_> =
            findings.iter().filter(|f| f.is_gap()).filter_map(|f| f.reason()).collect();
        for reason in reasons {
            let (gaps, others): (Vec<_>, Vec<_>) =
                findings.iter().partition(|f| f.is_gap() && f.reason() == Some(reason));
            let others = others.into_iter().filter(|finding: &&Finding| {
                finding.trouble.as_ref().is_none_or(|t| t.accepted.is_none())
            });
            let others: Vec<&Node> = others.filter_map(|finding| finding.node.as_deref()).collect();
            drafts.extend(cover(gaps, &others, &labels).into_iter().map(
                |(nodes, gaps, bystanders)| Draft {
                    name: Pattern::escape(name.as_str()),
                    nodes,
                    reason,
                    gaps,
                    bystanders,
                },
            ));
        }
    }
    drafts.extend(
        report.helpers.iter().filter(|it| it.is_gap() && it.subject.daemon().is_none()).map(
            |finding| Draft {
                name: helper_pattern(finding),
                nodes: None,
                reason: Reason::UntoleratedTaint,
                gaps: vec![finding],
                bystanders: 0,
            },
        ),
    );
    drafts
}

/// A helper's lineage also names its next try, and nothing else.
fn helper_pattern(finding: &Finding) -> String {
    match &finding.subject {
        Subject::Helper(pod) => Pattern::escape(pod.lineage().as_str()),
        subject => Pattern::escape(subject.name().as_str()),
    }
}

/// Picks selectors until every gap has one: each time the one that takes in the fewest other
/// nodes, then the most telling, then the widest.
fn cover<'a>(
    mut gaps: Vec<&'a Finding>,
    others: &[&Node],
    lasting: &BTreeSet<&str>,
) -> Vec<(Option<Requirement>, Vec<&'a Finding>, usize)> {
    let mut rules = vec![];
    while let Some((first, node)) =
        gaps.first().and_then(|first| Some((*first, first.node.as_deref()?)))
    {
        let taints: Vec<_> = first.taints().collect();
        let has = |test: &Option<Requirement>, node: &Node| {
            test.as_ref().is_none_or(|test| test.matches(&node.labels))
        };
        let gap_has = |test: &Option<Requirement>, gap: &Finding| {
            gap.node.as_ref().is_some_and(|node| has(test, node))
        };

        let labels = node
            .labels
            .iter()
            .filter(|(key, value)| lasting.contains(key.as_str()) && check_value(value).is_ok());
        let candidates =
            labels.map(|(key, value)| (rank(key, value, &taints), Some(label_test(key, value))));
        let scored = candidates.chain([(Rank::EveryNode, None)]).map(|(rank, test)| {
            let bystanders = others.iter().filter(|node| has(&test, node)).count();
            let covered = gaps.iter().filter(|gap| gap_has(&test, gap)).count();
            ((bystanders, rank, Reverse(covered)), test)
        });
        let Some(((bystanders, ..), test)) = scored.min_by_key(|(score, _)| *score) else { break };
        let covered = gaps.extract_if(.., |gap| gap_has(&test, gap)).collect();
        rules.push((test, covered, bystanders));
    }
    rules
}

/// How well a label says why a node is special, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    EchoesTaint,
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

fn rank(key: &str, value: &str, taints: &[&Taint]) -> Rank {
    if taints.iter().any(|taint| {
        key.starts_with(&taint.key)
            || (!value.is_empty() && value != "true" && taint.value == value)
    }) {
        Rank::EchoesTaint
    } else if is_role_or_pool(key) {
        Rank::RoleOrPool
    } else if key.contains("kubernetes.io/") {
        Rank::Standard
    } else {
        Rank::Custom
    }
}

/// Installers disagree on a role label's value, so only its presence is asked for.
fn label_test(key: &str, value: &str) -> Requirement {
    match key.starts_with(ROLE_PREFIX) {
        true => Requirement { key: key.into(), operator: Operator::Exists, values: vec![] },
        false => Requirement::equals(key, value),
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
