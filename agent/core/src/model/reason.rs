//! The names that verdicts go by: states, reasons and priorities.

use std::{fmt, str::FromStr};

use super::syntax::SyntaxError;
use crate::words;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Missing,
    Unready,
    AtRisk,
    Unplaceable,
    Settling,
    Ignored,
    Ready,
    /// As good as `Ready` gets where only placement is judged.
    Placeable,
}

impl State {
    pub fn is_gap(self) -> bool {
        matches!(self, Self::Missing | Self::Unready | Self::AtRisk | Self::Unplaceable)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Unready => "unready",
            Self::AtRisk => "at-risk",
            Self::Unplaceable => "unplaceable",
            Self::Settling => "settling",
            Self::Ignored => "ignored",
            Self::Ready => "ready",
            Self::Placeable => "placeable",
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    DaemonSetAbsent,
    SelectorMismatch,
    NamespaceNodeSelector,
    UntoleratedTaint,
    NotCreated,
    Unschedulable,
    Terminating,
    Evicted,
    Completed,
    ImagePull,
    CrashLoop,
    NotReady,
    NotOnNode,
    Withdrawn,
    StaticPodAbsent,
    NotRegistered,
    NoDevices,
    RolloutStuck,
}

impl Reason {
    pub const ALL: [Self; 18] = [
        Self::DaemonSetAbsent,
        Self::SelectorMismatch,
        Self::NamespaceNodeSelector,
        Self::UntoleratedTaint,
        Self::NotCreated,
        Self::Unschedulable,
        Self::Terminating,
        Self::Evicted,
        Self::Completed,
        Self::ImagePull,
        Self::CrashLoop,
        Self::NotReady,
        Self::NotOnNode,
        Self::Withdrawn,
        Self::StaticPodAbsent,
        Self::NotRegistered,
        Self::NoDevices,
        Self::RolloutStuck,
    ];

    /// Whether specs alone give this reason, with no look at a pod.
    pub fn is_placement(self) -> bool {
        matches!(
            self,
            Self::DaemonSetAbsent
                | Self::SelectorMismatch
                | Self::NamespaceNodeSelector
                | Self::UntoleratedTaint
                | Self::Withdrawn
        )
    }

    /// Whether it is about a pod that is bound and does not work.
    pub fn is_pod_fault(self) -> bool {
        matches!(
            self,
            Self::Terminating
                | Self::Evicted
                | Self::Completed
                | Self::ImagePull
                | Self::CrashLoop
                | Self::NotReady
                | Self::NotOnNode
        )
    }

    /// Whether it takes other nodes, or pods that are bound to none, to see it.
    pub fn needs_cluster_view(self) -> bool {
        matches!(
            self,
            Self::Withdrawn | Self::StaticPodAbsent | Self::NotRegistered | Self::RolloutStuck
        )
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl FromStr for Reason {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        let known = Self::ALL.into_iter().find(|reason| reason.to_string() == text);
        known.ok_or_else(|| {
            SyntaxError::new(
                "reason",
                text,
                format!("write one of {}", words::join(Self::ALL, ", ")),
            )
        })
    }
}

/// How soon a gap needs a person. It orders the output, and changes no state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    High,
    Normal,
    Low,
}

impl Priority {
    /// Higher is more urgent.
    pub fn urgency(self) -> u8 {
        match self {
            Self::High => 2,
            Self::Normal => 1,
            Self::Low => 0,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::High => "high",
            Self::Normal => "normal",
            Self::Low => "low",
        }
    }
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
