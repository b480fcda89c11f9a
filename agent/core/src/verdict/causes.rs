//! The facts behind a reason, gathered for the advice.

use super::Pair;
use crate::{
    Cause, PodsRead, Toleration, clock::Clock, model::taint::with_controller_tolerations,
    placement::obstacles,
};

impl Pair<'_> {
    pub(super) fn not_created(&self) -> Cause {
        let Some(daemon) = self.subject.daemon() else { return Cause::Absent };
        let inventory = self.judge.inventory;
        let background = inventory.backgrounds.get(&daemon.name);
        Cause::NotCreated {
            refusal: background.and_then(|known| Some(known.refusal.as_ref()?.message.clone())),
            certain: inventory.pods_read == PodsRead::All
                || background.is_some_and(|known| known.unscheduled_read),
        }
    }

    pub(super) fn taint_cause(&self) -> Cause {
        let overdue =
            [self.memory.blocked, self.memory.down].into_iter().flatten().any(Clock::is_expired);
        Cause::Taints { tolerated_before: self.tolerated_before(), overdue }
    }

    /// How many revisions ago the daemon tolerated what is now in its way.
    fn tolerated_before(&self) -> Option<usize> {
        let daemon = self.subject.daemon()?;
        let background = self.judge.inventory.backgrounds.get(&daemon.name)?;
        let tolerates = |own: &Vec<Toleration>| {
            let all = with_controller_tolerations(own, daemon.host_network);
            obstacles(self.judge.node, &all, self.judge.policy).is_empty()
        };
        if background.former_tolerations.as_ref().is_some_and(tolerates) {
            return Some(1);
        }
        let newest_first = background.revisions.values().rev();
        newest_first.map(|revision| &revision.tolerations).position(tolerates).map(|ago| ago.max(1))
    }
}
