//! What counts as platform, what must run, and which gaps are accepted.

use std::fmt;

use jiff::{SignedDuration, Timestamp, civil::Date, tz::TimeZone};

use crate::{DaemonSet, Name, Node, Pattern, Reason, Selector, WaitingPod};

#[derive(Clone, Debug)]
pub struct Policy {
    pub settle: SignedDuration,
    pub include: Vec<Pattern>,
    pub exclude: Vec<Pattern>,
    pub passing_taints: Vec<String>,
    pub helpers: Vec<Pattern>,
    pub require: Vec<Require>,
    pub ignore: Vec<Ignore>,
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
        }
    }
}

#[derive(Clone, Debug)]
pub struct Require {
    pub daemon: Pattern,
    pub nodes: Selector,
}

#[derive(Clone, Debug)]
pub struct Ignore {
    pub target: Target,
    /// Empty accepts any.
    pub reasons: Vec<Reason>,
    pub because: String,
    /// The last day on which it holds, in UTC.
    pub until: Option<Date>,
}

#[derive(Clone, Debug)]
pub enum Target {
    Daemon { name: Pattern, nodes: Selector },
    Helper(Pattern),
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Daemon { name, nodes } if nodes.is_empty() => write!(f, "{name}"),
            Self::Daemon { name, nodes } => write!(f, "{name} on {nodes}"),
            Self::Helper(name) => write!(f, "helper {name}"),
        }
    }
}

pub(crate) fn day_of(time: Timestamp) -> Date {
    TimeZone::UTC.to_datetime(time).date()
}

impl Ignore {
    pub fn is_expired(&self, now: Timestamp) -> bool {
        self.until.is_some_and(|last| day_of(now) > last)
    }

    fn accepts(&self, reason: Reason, now: Timestamp) -> bool {
        (self.reasons.is_empty() || self.reasons.contains(&reason)) && !self.is_expired(now)
    }

    fn names_daemon(&self, daemon: &Name, node: &Node) -> bool {
        matches!(&self.target, Target::Daemon { name, nodes }
            if name.matches(daemon) && nodes.matches(&node.labels))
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
