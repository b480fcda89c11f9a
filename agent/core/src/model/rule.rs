//! The `require` and `ignore` rules.

use std::fmt;

use jiff::{Timestamp, civil::Date, tz::TimeZone};

use super::{
    name::{Name, Pattern},
    node::Node,
    reason::Reason,
    selector::Selector,
    taint::TaintPattern,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Require {
    pub daemon: Pattern,
    pub nodes: Selector,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ignore {
    pub target: Target,
    /// Empty accepts any.
    pub reasons: Vec<Reason>,
    /// If any are listed, it accepts only `UntoleratedTaint` gaps that rest on these alone.
    pub taints: Vec<TaintPattern>,
    pub because: String,
    /// The last day on which it holds, in UTC.
    pub until: Option<Date>,
}

#[derive(Clone, Debug, PartialEq)]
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

    pub(crate) fn accepts(&self, reason: Reason, now: Timestamp) -> bool {
        (self.reasons.is_empty() || self.reasons.contains(&reason)) && !self.is_expired(now)
    }

    pub(crate) fn names_daemon(&self, daemon: &Name, node: &Node) -> bool {
        matches!(&self.target, Target::Daemon { name, nodes }
            if name.matches(daemon) && nodes.matches(&node.labels))
    }
}
