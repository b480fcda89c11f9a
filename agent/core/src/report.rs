//! What an assessment yields: a finding for each wanted pair and each stranded helper.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use jiff::Timestamp;

use crate::{
    Confinement, DaemonSet, Fault, Name, Node, Readiness, Reason, State, Taint, WaitingPod,
    clock::Clock,
};

/// What a finding is about.
#[derive(Clone, Debug)]
pub enum Subject {
    Daemon(Arc<DaemonSet>),
    StaticPod(Name),
    /// Required, and nothing of that name exists.
    Absent(Name),
    Helper(Arc<WaitingPod>),
}

impl Subject {
    pub fn name(&self) -> &Name {
        match self {
            Self::Daemon(daemon) => &daemon.name,
            Self::StaticPod(name) | Self::Absent(name) => name,
            Self::Helper(pod) => pod.subject(),
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Daemon(_) | Self::Absent(_) => "DaemonSet",
            Self::StaticPod(_) => "StaticPod",
            Self::Helper(pod) if pod.job().is_some() => "Job",
            Self::Helper(_) => "Pod",
        }
    }

    pub fn daemon(&self) -> Option<&Arc<DaemonSet>> {
        match self {
            Self::Daemon(daemon) => Some(daemon),
            _ => None,
        }
    }
}

/// A taint that keeps a pod out or will drive it out.
#[derive(Clone, Debug, PartialEq)]
pub struct Obstacle {
    pub taint: Taint,
    /// Set where a timed toleration admits the pod for this many seconds.
    pub evicts_after: Option<i64>,
    pub passing: bool,
}

/// The facts behind a reason, from which the advice is worded.
#[derive(Clone, Debug)]
pub enum Cause {
    Absent,
    Selector,
    Namespace(Confinement),
    Taints {
        /// How many revisions ago the daemon tolerated them, if it ever did.
        tolerated_before: Option<usize>,
        /// The passing taints among them have outstayed `settle`.
        overdue: bool,
    },
    NotCreated {
        refusal: Option<Arc<str>>,
        /// False where an unscheduled pod has not been ruled out.
        certain: bool,
    },
    Unschedulable {
        pod: Name,
        message: Option<String>,
    },
    Pod {
        pod: Name,
        fault: Fault,
    },
    Stranded(Stranding),
}

/// Why no node admits a helper.
#[derive(Clone, Debug)]
pub struct Stranding {
    pub selected_nodes: usize,
    /// For each of the finding's obstacles, the number of nodes that it blocks.
    pub blocked_nodes: Vec<usize>,
    /// The fewest taints to tolerate, and how many nodes that would open.
    pub opening: Vec<Taint>,
    pub opened_nodes: usize,
    /// The owner's template tolerates `opening`, and the pod does not.
    pub parent_tolerates: bool,
}

impl Cause {
    pub fn reason(&self) -> Reason {
        match self {
            Self::Absent => Reason::DaemonSetAbsent,
            Self::Selector => Reason::SelectorMismatch,
            Self::Namespace(_) => Reason::NamespaceNodeSelector,
            Self::Taints { .. } | Self::Stranded(_) => Reason::UntoleratedTaint,
            Self::NotCreated { .. } => Reason::NotCreated,
            Self::Unschedulable { .. } => Reason::Unschedulable,
            Self::Pod { fault, .. } => fault.reason,
        }
    }
}

/// What is wrong with a pair that is not simply ready.
#[derive(Clone, Debug)]
pub struct Trouble {
    pub cause: Cause,
    pub since: Timestamp,
    pub obstacles: Vec<Obstacle>,
    /// The `because` of the rule that accepts it.
    pub accepted: Option<String>,
    /// Of the node's platform daemons, how many run there, and how many it has.
    pub peers: (usize, usize),
    pub(crate) memory: Memory,
}

/// What one verdict hands to the next on the same pair.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Memory {
    /// Runs while passing taints are in the way.
    pub blocked: Option<Clock>,
    /// Runs while no ready pod is there, whichever pods come and go.
    pub down: Option<Clock>,
    /// No pod could be made, so `down` starts afresh once one can.
    pub barred: bool,
    /// `down` has counted a bound pod. The first to arrive gets a count of its own.
    pub had_pod: bool,
    /// Since when a pod that did not work has been making way for the next.
    pub replacing: Option<Timestamp>,
    /// Its pod has been seen to work on this node.
    pub ran: bool,
    /// When the verdict may change though no object does.
    pub review: Option<Timestamp>,
}

#[derive(Clone, Debug)]
pub struct Finding {
    /// `None` for a helper.
    pub node: Option<Arc<Node>>,
    pub subject: Subject,
    pub state: State,
    pub required: bool,
    pub has_ready_pod: bool,
    pub trouble: Option<Box<Trouble>>,
}

impl Finding {
    pub fn is_gap(&self) -> bool {
        self.state.is_gap()
    }

    pub fn name(&self) -> &Name {
        self.subject.name()
    }

    pub fn node_name(&self) -> Option<&str> {
        self.node.as_ref().map(|node| node.name.as_str())
    }

    pub fn reason(&self) -> Option<Reason> {
        self.trouble.as_ref().map(|trouble| trouble.cause.reason())
    }

    /// When the trouble began, to the second, as the API keeps time.
    pub fn since(&self) -> Option<Timestamp> {
        Timestamp::from_second(self.trouble.as_ref()?.since.as_second()).ok()
    }

    pub fn taints(&self) -> impl Iterator<Item = &Taint> {
        self.trouble.iter().flat_map(|trouble| &trouble.obstacles).map(|obstacle| &obstacle.taint)
    }

    /// The same, less the passing taints that it does not rest on. They come and go with every
    /// node's start and end, and must not make one gap look like several.
    pub fn steady(&self) -> Cow<'_, Self> {
        let Some(trouble) = self.trouble.as_deref() else { return Cow::Borrowed(self) };
        let passing = trouble.obstacles.iter().filter(|obstacle| obstacle.passing).count();
        let rests_on_them = passing == trouble.obstacles.len()
            && trouble.cause.reason() == Reason::UntoleratedTaint;
        if passing == 0 || rests_on_them {
            return Cow::Borrowed(self);
        }
        let mut steady = trouble.clone();
        steady.obstacles.retain(|obstacle| !obstacle.passing);
        if let Cause::Stranded(stranding) = &mut steady.cause {
            let mut was_kept = trouble.obstacles.iter().map(|obstacle| !obstacle.passing);
            stranding.blocked_nodes.retain(|_| was_kept.next() == Some(true));
        }
        Cow::Owned(Self { trouble: Some(Box::new(steady)), ..self.clone() })
    }

    pub fn is_critical(&self) -> bool {
        self.subject.daemon().is_some_and(|daemon| daemon.critical)
    }

    /// Whether its pod has been seen to work on this node.
    pub fn has_run(&self) -> bool {
        self.has_ready_pod || self.trouble.as_ref().is_some_and(|trouble| trouble.memory.ran)
    }

    /// Whether it ran on this node until a taint or a change of spec drove it out.
    pub fn is_displaced(&self) -> bool {
        self.state == State::Missing
            && self.has_run()
            && self.reason().is_some_and(Reason::is_placement)
    }
}

/// The findings of one node, in the order of their names.
#[derive(Clone, Debug)]
pub struct NodeReport {
    pub node: Arc<Node>,
    pub findings: Vec<Finding>,
}

impl NodeReport {
    pub fn finding(&self, name: &Name) -> Option<&Finding> {
        let index = self.findings.binary_search_by(|finding| finding.name().cmp(name)).ok()?;
        self.findings.get(index)
    }
}

/// Something worth knowing that is no gap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub kind: NoteKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoteKind {
    ExpiredRule,
    UnmatchedRule,
    SelectorNearMiss,
    Input,
    Change,
}

/// How many nodes want one daemon, and how they fare.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    pub wanted: usize,
    pub ready: usize,
    pub gap: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Report {
    pub placement_only: bool,
    pub nodes: BTreeMap<String, Arc<NodeReport>>,
    pub helpers: Vec<Finding>,
    pub notes: Vec<Note>,
}

impl Report {
    /// The findings on pairs of a node and a daemon.
    pub fn pairs(&self) -> impl Iterator<Item = &Finding> {
        self.nodes.values().flat_map(|node| &node.findings)
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.pairs().chain(&self.helpers)
    }

    pub fn gaps(&self) -> impl Iterator<Item = &Finding> {
        self.findings().filter(|finding| finding.is_gap())
    }

    /// This report's finding on the same pair or helper as `other`.
    pub fn counterpart(&self, other: &Finding) -> Option<&Finding> {
        match other.node_name() {
            Some(node) => self.nodes.get(node)?.finding(other.name()),
            None => self.helpers.iter().find(|helper| helper.name() == other.name()),
        }
    }

    pub fn lost_nodes(&self) -> impl Iterator<Item = &str> {
        let lost = self.nodes.values().filter(|report| report.node.readiness == Readiness::Lost);
        lost.map(|report| report.node.name.as_str())
    }

    /// Each daemon's coverage. A node whose gap is accepted does not want it.
    pub fn coverage(&self) -> BTreeMap<&Name, Coverage> {
        let mut all = BTreeMap::<_, Coverage>::new();
        for finding in self.pairs() {
            let coverage = all.entry(finding.name()).or_default();
            if finding.state != State::Ignored {
                coverage.wanted += 1;
                coverage.ready += usize::from(finding.has_ready_pod);
                coverage.gap += usize::from(finding.is_gap());
            }
        }
        all
    }
}
