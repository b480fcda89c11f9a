//! A config that accepts today's gaps, as YAML for a person to edit.

use anyhow::Result;
use jiff::Timestamp;
use nodemuster_core::{
    model::{reason::State, selector::Selector},
    plan::baseline::{Draft, drafts},
    report::{Report, Subject},
    words::{count, join, printable, some_of},
};
use serde::Serialize;

use crate::config::{Config, IgnoreRule, Text};

const HEADER: &str = "\
# Drafted by `nodemuster baseline`. Delete each rule that hides a real fault,
# and say under `because` why the others are acceptable.
";

/// `existing`, with rules added for the gaps in `report`.
pub fn render(mut existing: Config, report: &Report, now: Timestamp) -> Result<String> {
    let kept = existing.ignore.take().unwrap_or_default();
    let (drafts, mut text) = (drafts(report), HEADER.to_owned());
    let settling = report.findings().filter(|finding| finding.state == State::Settling).count();
    if settling > 0 {
        text.push_str(&format!(
            "# Still settling, so not covered: {}.\n",
            count(settling, "verdict")
        ));
    }
    text.push_str(
        Some(yaml(&existing, "")?)
            .filter(|rest| rest.trim() != "{}")
            .as_deref()
            .unwrap_or_default(),
    );
    text.push_str(if kept.is_empty() && drafts.is_empty() { "ignore: []\n" } else { "ignore:\n" });
    for rule in &kept {
        text.push_str(&yaml(&vec![rule], "  ")?);
    }
    for draft in &drafts {
        text.push_str(&format!("  # {}\n", printable(&comment(draft))));
        text.push_str(&yaml(&vec![rule(draft, now)?], "  ")?);
    }
    Ok(text)
}

fn yaml(value: &impl Serialize, indent: &str) -> Result<String> {
    let mut options = serde_saphyr::SerializerOptions::default();
    options.prefer_block_scalars = false;
    options.compact_list_indent = false;
    let text = serde_saphyr::to_string_with_options(value, options)?;
    Ok(text.lines().map(|line| format!("{indent}{line}\n")).collect())
}

fn rule(draft: &Draft, now: Timestamp) -> Result<IgnoreRule> {
    let name = Some(Text(draft.name.parse()?));
    let (helper, daemonset) = match draft.gaps.first().map(|gap| &gap.subject) {
        Some(Subject::Helper(_) | Subject::Deployment(_)) => (name, None),
        _ => (None, name),
    };
    Ok(IgnoreRule {
        daemonset,
        helper,
        nodes: draft.nodes.clone().map(|test| Text(Selector(vec![test]))),
        reasons: Some(vec![Text(draft.reason)]),
        taints: None,
        because: Some(format!("already so in the baseline of {}", now.strftime("%Y-%m-%d"))),
        until: None,
    })
}

fn comment(draft: &Draft) -> String {
    let nodes: Vec<_> = draft.gaps.iter().filter_map(|gap| gap.node_name()).collect();
    let mut taints: Vec<_> =
        draft.gaps.iter().flat_map(|gap| gap.taints()).map(ToString::to_string).collect();
    taints.sort();
    taints.dedup();
    let parts = [
        Some(if nodes.is_empty() {
            "unplaceable".to_owned()
        } else {
            format!("a gap on {}", count(nodes.len(), "node"))
        }),
        (!taints.is_empty()).then(|| format!("kept out by {}", some_of(taints.iter(), 3))),
        (draft.bystanders > 0).then(|| {
            format!(
                "no label sets them apart, so the rule also covers {}",
                count(draft.bystanders, "other node")
            )
        }),
    ];
    join(parts.into_iter().flatten(), "; ")
}
