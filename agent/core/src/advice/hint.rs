//! Why a gap looks like a slip, or like a choice.

use super::remedy::source;
use crate::{
    model::{
        near_miss::{self, SelectorMiss, TolerationMiss},
        reason::State,
        taint::{Taint, Toleration},
    },
    report::{Cause, Clue, Finding, Subject},
    words::count,
};

/// The one hint that is the same for every daemon.
pub const GENERAL_HINT: &str =
    "A daemon that should run on every node can tolerate everything, with operator: Exists.";

/// Sentences that help to judge a gap, the most telling first.
pub fn hints(finding: &Finding) -> Vec<String> {
    let Some(trouble) = finding.trouble.as_deref().filter(|_| finding.is_gap()) else {
        return vec![];
    };
    let mut hints: Vec<_> = trouble.clues.iter().filter_map(clue).collect();
    let own = finding.subject.scheduling().map_or(&[][..], |it| &it.tolerations);
    let blocking = trouble.obstacles.iter().filter(|it| it.keeps_out());
    hints.extend(blocking.filter_map(|it| toleration_miss(own, &it.taint)));
    hints.dedup();
    if trouble.flapping {
        hints.push(
            "Its pod turns ready now and then, but has been unready for most of the time.".into(),
        );
    }
    if let Cause::Taints { tolerated_before: Some(revisions_ago), .. } = trouble.cause {
        let revision = if revisions_ago == 1 { "The previous" } else { "An earlier" };
        hints.push(format!("{revision} revision tolerated this; setting tolerations in a chart or an operator replaces the default list."));
    }
    let (running, all) = trouble.peers;
    let is_withdrawn = matches!(trouble.cause, Cause::Withdrawn { .. });
    if finding.state == State::Missing
        && finding.subject.daemon().is_some()
        && !is_withdrawn
        && running >= 2
        && running * 2 > all
    {
        let node = finding.node_name().unwrap_or_default();
        let lead = if all - running <= (all / 4).max(1) { "It is the odd one out: " } else { "" };
        hints.push(format!("{lead}{running} of {all} platform daemons run on {node}."));
    }
    if matches!(trouble.cause, Cause::Taints { .. } | Cause::Stranded(_)) {
        let source = source(&finding.subject);
        hints.extend(
            source.map(|source| format!("A patch would be undone: make the change in {source}.")),
        );
        if matches!(finding.subject, Subject::Daemon(_))
            && trouble.obstacles.iter().any(|it| !it.passing)
        {
            hints.push(GENERAL_HINT.into());
        }
    }
    hints
}

fn clue(clue: &Clue) -> Option<String> {
    Some(match clue {
        // The message quotes it.
        Clue::Warning(..) => return None,
        Clue::HoldsRollout(nodes) => format!("This pod holds up a rollout, with {} left on the old revision.", count(*nodes, "node")),
        Clue::NewTaint(key) => format!("Only new nodes of this pool have {key}; if it goes away by itself, list it under passingTaints in the config."),
        Clue::NearlySelects(miss) => format!("Near miss: {}.", selector_miss_clause(miss)),
        Clue::ControlPlaneOnly => "This may be meant: it runs on other nodes, and only the control-plane taint keeps it out.".into(),
        Clue::NoSuchHardware(vendor) => format!("This may be meant: it is a device plugin for {vendor}, and no label, taint or resource of this node names {vendor}."),
        Clue::PartOfPool => "It selects on a label that the pool leaves open, so only some of its nodes may want it.".into(),
    })
}

pub(crate) fn selector_miss_clause(miss: &SelectorMiss) -> String {
    match miss {
        SelectorMiss::Retired { old, new } => {
            format!("it asks for the retired label {old}, and the node has {new}")
        }
        SelectorMiss::Value { wanted, found } => {
            format!("it asks for {wanted}, and the node has {}={found:?}", wanted.key)
        }
    }
}

fn toleration_miss(tolerations: &[Toleration], taint: &Taint) -> Option<String> {
    let (toleration, miss) = near_miss::of_tolerations(tolerations, taint)?;
    let what = match miss {
        TolerationMiss::Effect => "the effect differs",
        TolerationMiss::EmptyValue => {
            "Equal with no value matches only an empty one, so Exists was probably meant"
        }
        TolerationMiss::Value => "the value differs",
        TolerationMiss::ValueAndEffect => "the value and the effect differ",
        TolerationMiss::Renamed => "the master taint was renamed control-plane",
        TolerationMiss::Prefix => "the key's prefix differs",
        TolerationMiss::Typo => "the key looks like a typo",
    };
    Some(format!("Near miss: it tolerates {toleration}, and the node has {taint}: {what}."))
}
