//! nodemuster's verdicts. No I/O, no clock, no API types: objects and a time go in, a [`Report`]
//! comes out.
//!
//! Three questions are asked of each node and platform DaemonSet, and kept apart:
//!
//! 1. **Wanted?** Its selectors match the node, taints aside, or a rule requires it (`placement`).
//! 2. **Tolerated?** Its tolerations cover the node's taints for good (`placement`, `taint`).
//! 3. **Present?** Its pod is there, and ready (`presence`, `health`).
//!
//! Kubernetes folds the second into the first, which is why it calls these faults healthy.
//! `verdict` weighs the answers against the time. [`assess`] does that once for a whole
//! [`Inventory`], and a [`Muster`] keeps doing it as the inventory changes.

pub mod advice;
pub mod baseline;
pub mod change;
mod clock;
pub mod explain;
mod helper;
mod inventory;
pub mod model;
mod muster;
pub mod notes;
pub mod oversight;
mod passing;
mod placement;
mod policy;
mod presence;
mod report;
#[cfg(test)]
mod scenarios;
#[cfg(test)]
mod testing;
mod time;
mod verdict;
pub mod words;

pub use inventory::{Inventory, Kind, PodsRead};
pub use model::{
    daemonset::{DaemonSet, Revision},
    event::FailedCreate as Refusal,
    health::{ContainerStatus, Fault, Health, PodStatus},
    manager::Manager,
    name::{Name, Pattern},
    namespace::{Namespace, NamespaceSelector as Confinement},
    node::{Node, Readiness},
    object::Object,
    pod::{Containers, DaemonPod, Owner, Parent, ParentKind, Pod, Role, WaitingPod, Workload},
    reason::{Reason, State},
    restarts::Exit,
    rule::{Ignore, Require, Target},
    scheduling::Scheduling,
    selector::{Labels, Operator, Requirement, Selector, Term},
    syntax::{SyntaxError, check_key},
    taint::{Comparison, Effect, Taint, Toleration},
};
pub use muster::{Muster, Recalled, assess};
pub use policy::Policy;
pub use report::{
    Cause, Coverage, Finding, NodeReport, Note, NoteKind, Obstacle, Report, Stranding, Subject,
    Trouble,
};
