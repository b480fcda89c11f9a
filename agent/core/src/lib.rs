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
mod health;
mod helper;
mod inventory;
mod muster;
mod name;
pub mod notes;
mod object;
pub mod oversight;
mod passing;
mod placement;
mod policy;
mod presence;
mod report;
#[cfg(test)]
mod scenarios;
mod selector;
mod syntax;
mod taint;
#[cfg(test)]
mod testing;
mod verdict;
pub mod words;

pub use health::{ContainerStatus, Exit, Fault, Health, PodStatus};
pub use inventory::{Inventory, Kind, PodsRead};
pub use muster::{Muster, Recalled, assess};
pub use name::{Name, Pattern};
pub use object::{
    Confinement, Containers, DaemonPod, DaemonSet, Manager, Namespace, Node, Object, Owner, Parent,
    ParentKind, Pod, Readiness, Refusal, Revision, Role, Scheduling, WaitingPod, Workload,
};
pub use policy::{Ignore, Policy, Require, Target};
pub use report::{
    Cause, Coverage, Finding, NodeReport, Note, NoteKind, Obstacle, Reason, Report, State,
    Stranding, Subject, Trouble,
};
pub use selector::{Labels, Operator, Requirement, Selector, Term};
pub use syntax::{SyntaxError, check_key};
pub use taint::{Comparison, Effect, Taint, Toleration};
