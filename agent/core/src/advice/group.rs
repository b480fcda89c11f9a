//! Findings with one daemon and one cause, told once.

use std::collections::BTreeMap;

use super::message::{message, message_about};
use crate::{report::Finding, words::count};

/// Never empty.
#[derive(Debug)]
pub struct Group<'a>(Vec<&'a Finding>);

/// Groups `findings`, gaps first, then by daemon, the worst state first.
pub fn group<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Group<'a>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for finding in findings {
        let mut taints: Vec<_> = finding.taints().map(|t| (&t.key, &t.value, t.effect)).collect();
        taints.sort();
        let subject = (
            finding.name(),
            finding.subject.kind(),
            finding.pool.as_ref().filter(|_| finding.node.is_none()),
        );
        let key = (!finding.is_gap(), subject, finding.state, finding.reason(), taints);
        groups.entry(key).or_default().push(finding);
    }
    groups.into_values().map(Group).collect()
}

impl<'a> Group<'a> {
    /// The finding that stands for the rest.
    pub fn first(&self) -> &'a Finding {
        self.0[0]
    }

    pub fn findings(&self) -> &[&'a Finding] {
        &self.0
    }

    pub fn nodes(&self) -> Vec<&'a str> {
        self.0.iter().filter_map(|finding| finding.node_name()).collect()
    }

    pub fn message(&self) -> String {
        match self.0.len() {
            1 => message(self.first()),
            nodes => message_about(self.first(), &count(nodes, "node")),
        }
    }
}
