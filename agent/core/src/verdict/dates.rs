//! When a pair's trouble began, as far as the objects tell.

use jiff::Timestamp;

use super::{Judge, NEWS_DELAY, Pair};
use crate::{
    clock::{Onset, Sight, plus},
    passing,
};

impl Pair<'_> {
    /// Since when passing taints have been in the way, if any is.
    pub(super) fn passing_onset(&self) -> Option<Onset> {
        let passing = self.obstacles.iter().filter(|obstacle| obstacle.passing);
        let onsets = passing.map(|obstacle| passing::onset(&obstacle.taint, self.judge.node));
        // Of several, the one with the oldest date: an undated one says less.
        let oldest = onsets.min_by_key(|onset| onset.time().unwrap_or(Timestamp::MAX))?;
        Some(oldest.not_before(self.subject_created()))
    }

    /// A pod leaves no trace of when it went, but each of these gives the controller work to do.
    pub(super) fn absence_onset(&self) -> Onset {
        let node = self.judge.node;
        let passing =
            node.taints.iter().filter(|taint| passing::is_passing(taint, self.judge.policy));
        let tainted = passing.filter_map(|taint| passing::onset(taint, node).time()).max();
        let node_events = [node.created, node.deleted, node.readiness_changed, node.taints_written];
        Onset::after(node_events.into_iter().chain([tainted, self.spec_changed()]))
    }

    /// The start of a gap that needs no waiting, given when the node's part in it began.
    pub(super) fn lasting_since(&self, on_node: Option<Timestamp>) -> Timestamp {
        let Judge { sight, now, .. } = *self.judge;
        let by_objects = on_node.max(self.spec_changed()).map_or(now, |time| time.min(now));
        // Objects that explain a change just seen give every judge the same answer.
        if sight != Sight::Again || plus(by_objects, NEWS_DELAY) >= now { by_objects } else { now }
    }

    pub(super) fn subject_created(&self) -> Option<Timestamp> {
        self.subject.daemon()?.created
    }

    fn spec_changed(&self) -> Option<Timestamp> {
        let daemon = self.subject.daemon()?;
        let background = self.judge.inventory.backgrounds.get(&daemon.name);
        let revised =
            background.and_then(|known| known.revisions.values().map(|r| r.created).max());
        daemon.created.max(daemon.changed).max(revised.flatten())
    }
}
