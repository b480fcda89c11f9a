//! What counts as platform, what must run, and which gaps are accepted.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::{DaemonSet, Ignore, Name, Node, Pattern, Reason, Require, Target, WaitingPod};

#[derive(Clone, Debug)]
pub struct Policy {
    pub settle: SignedDuration,
    pub include: Vec<Pattern>,
    pub exclude: Vec<Pattern>,
    pub passing_taints: Vec<String>,
    pub helpers: Vec<Pattern>,
    pub require: Vec<Require>,
    pub ignore: Vec<Ignore>,
    /// Labels that name a node's pool, ahead of the platforms' own.
    pub pool_labels: Vec<String>,
    /// How long a daemon that is wanted nowhere any more is a gap.
    pub withdrawn_for: SignedDuration,
    /// The CSI driver that each of these DaemonSets registers.
    pub csi_drivers: BTreeMap<Name, String>,
    /// Whether a DaemonSet's own `nodemuster/ignore` annotation counts.
    pub annotations: bool,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            settle: SignedDuration::from_mins(10),
            include: vec![],
            exclude: vec![],
            passing_taints: vec![],
            helpers: vec![],
            require: vec![],
            ignore: vec![],
            pool_labels: vec![],
            withdrawn_for: SignedDuration::from_hours(24),
            csi_drivers: BTreeMap::new(),
            annotations: true,
        }
    }
}

impl Policy {
    /// Why `daemon` is part of the platform, or else why not.
    pub fn platform(&self, daemon: &DaemonSet) -> Result<&'static str, &'static str> {
        let named = |patterns: &[Pattern]| patterns.iter().any(|p| p.matches(&daemon.name));
        if named(&self.exclude) {
            Err("platform.exclude names it")
        } else if named(&self.include) {
            Ok("platform.include names it")
        } else if daemon.critical {
            Ok("it has a system-critical priority class")
        } else if daemon.name.in_system_namespace() {
            Ok("it is in a system namespace")
        } else if daemon.host_network || daemon.host_access {
            Ok("it has access to the host")
        } else {
            Err("it has no critical priority class, system namespace or access to the host")
        }
    }

    pub fn is_helper(&self, pod: &WaitingPod) -> bool {
        pod.known_helper
            || (pod.job().is_some() && pod.name.in_system_namespace())
            || self.helpers.iter().any(|pattern| pod.is_named_by(pattern))
    }

    /// The patience for what cannot wait out `settle`: an unpack Job gives up after ten minutes.
    pub fn short_settle(&self) -> SignedDuration {
        self.settle.min(SignedDuration::from_mins(1))
    }

    pub(crate) fn accepting_daemon(
        &self,
        daemon: &Name,
        node: &Node,
        reason: Reason,
        now: Timestamp,
    ) -> Option<&Ignore> {
        self.ignore.iter().find(|rule| rule.accepts(reason, now) && rule.names_daemon(daemon, node))
    }

    pub(crate) fn accepting_helper(&self, helper: &Name, now: Timestamp) -> Option<&Ignore> {
        self.ignore.iter().find(|rule| {
            rule.accepts(Reason::UntoleratedTaint, now)
                && matches!(&rule.target, Target::Helper(name) if name.matches(helper))
        })
    }
}
