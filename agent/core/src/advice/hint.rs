//! Why a gap looks like a slip: near misses, a lost toleration, the odd daemon out.

use crate::{Cause, Comparison, Finding, Reason, State, Taint, Toleration};

const MASTER: &str = "node-role.kubernetes.io/master";
const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

/// The one hint that is the same for every daemon.
pub const GENERAL_HINT: &str =
    "A daemon that should run on every node can tolerate everything, with operator: Exists.";

/// Sentences that help to judge a gap, the most telling first.
pub fn hints(finding: &Finding) -> Vec<String> {
    let Some(trouble) = finding.trouble.as_deref().filter(|_| finding.is_gap()) else {
        return vec![];
    };
    let daemon = finding.subject.daemon();
    let own = match &finding.subject {
        crate::Subject::Helper(pod) => &pod.scheduling.tolerations[..],
        _ => daemon.map_or(&[][..], |daemon| &daemon.scheduling.tolerations),
    };
    let blocking = trouble.obstacles.iter().filter(|obstacle| obstacle.evicts_after.is_none());
    let mut hints: Vec<_> =
        blocking.filter_map(|obstacle| near_miss(own, &obstacle.taint)).collect();
    hints.dedup();
    let Some(daemon) = daemon else { return hints };

    if let (Cause::Selector, Some(node)) = (&trouble.cause, &finding.node) {
        hints.extend(
            crate::notes::selector_near_miss(daemon, node)
                .map(|miss| format!("Near miss: {miss}.")),
        );
    }
    if let Cause::Taints { tolerated_before: Some(revisions_ago), .. } = trouble.cause {
        let revision = if revisions_ago == 1 { "The previous" } else { "An earlier" };
        hints.push(format!(
            "{revision} revision tolerated this; setting tolerations in a chart or an operator replaces the default list."
        ));
    }
    let (running, all) = trouble.peers;
    if finding.state == State::Missing && running >= 2 && running * 2 > all {
        let node = finding.node_name().unwrap_or_default();
        let lead = if all - running <= (all / 4).max(1) { "It is the odd one out: " } else { "" };
        hints.push(format!("{lead}{running} of {all} platform daemons run on {node}."));
    }
    if trouble.cause.reason() == Reason::UntoleratedTaint {
        if let Some(source) = super::source(daemon) {
            hints.push(format!("A patch would be undone: make the change in {source}."));
        }
        hints.push(GENERAL_HINT.into());
    }
    hints
}

/// The toleration that was probably meant to cover `taint`, and what is off about it.
fn near_miss(tolerations: &[Toleration], taint: &Taint) -> Option<String> {
    let misses =
        tolerations.iter().filter_map(|toleration| Some((toleration, miss(toleration, taint)?)));
    let (toleration, what) = misses.min_by_key(|(toleration, _)| toleration.key != taint.key)?;
    Some(format!("Near miss: it tolerates {toleration}, and the node has {taint}: {what}."))
}

fn miss(toleration: &Toleration, taint: &Taint) -> Option<&'static str> {
    let (key, wanted) = (toleration.key.as_str(), taint.key.as_str());
    if key == wanted || key.is_empty() {
        let means_any = toleration.comparison == Comparison::Equal && toleration.value.is_empty();
        return Some(match (toleration.covers_value(taint), toleration.covers_effect(taint)) {
            (true, _) => "the effect differs",
            (false, _) if means_any => {
                "Equal with no value matches only an empty one, so Exists was probably meant"
            }
            (false, true) => "the value differs",
            (false, false) => "the value and the effect differ",
        });
    }
    if [[MASTER, CONTROL_PLANE], [CONTROL_PLANE, MASTER]].contains(&[key, wanted]) {
        return Some("the master taint was renamed control-plane");
    }
    let (name, wanted_name) = (unprefixed(key), unprefixed(wanted));
    // Short names are a letter apart by design, as cpu and gpu are.
    let slips = match wanted_name.len() {
        0..=3 => 0,
        4..=9 => 1,
        _ => 2,
    };
    if name == wanted_name {
        Some("the key's prefix differs")
    } else if key.eq_ignore_ascii_case(wanted) || strsim::osa_distance(key, wanted) <= slips {
        Some("the key looks like a typo")
    } else {
        None
    }
}

fn unprefixed(key: &str) -> &str {
    key.rsplit('/').next().unwrap_or(key)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::toleration;

    #[test]
    fn a_near_miss_is_named_and_an_unrelated_toleration_is_not() {
        for (has, taint, expected) in [
            (MASTER, "node-role.kubernetes.io/control-plane:NoSchedule", Some("renamed")),
            ("pool=cpu", "pool=gpu:NoSchedule", Some("the value differs")),
            ("pool=", "pool=gpu:NoSchedule", Some("Exists was probably meant")),
            ("pool:NoSchedule", "pool=gpu:NoExecute", Some("the effect differs")),
            ("*:NoSchedule", "pool=gpu:NoExecute", Some("the effect differs")),
            ("dedicatde", "dedicated=db:NoSchedule", Some("typo")),
            ("criticaladdonsonly", "CriticalAddonsOnly:NoSchedule", Some("typo")),
            ("gpu", "nvidia.com/gpu:NoSchedule", Some("prefix")),
            (MASTER, "node-role.kubernetes.io/infra:NoSchedule", None),
            ("cpu", "gpu:NoSchedule", None),
        ] {
            let found = near_miss(&[toleration(has)], &taint.parse().unwrap());
            assert_eq!(found.is_some(), expected.is_some(), "{has} against {taint}: {found:?}");
            assert!(
                found.unwrap_or_default().contains(expected.unwrap_or_default()),
                "{has} against {taint}"
            );
        }
    }
}
