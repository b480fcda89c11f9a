//! The words for each finding, so that every output says the same.

mod block;
mod command;
mod group;
mod hint;
mod message;
mod places;
mod remedy;
mod snippet;
mod steps;
pub mod table;
mod tolerations;

pub use block::{Block, Blocks, Detail, Value, subject};
pub use command::Kubectl;
pub use group::{Group, group, worst_first};
pub(crate) use hint::selector_miss_clause;
pub use hint::{GENERAL_HINT, hints};
pub use message::message;
pub use places::{SharedTaint, shared_taints};
pub use remedy::source;
pub use snippet::Snippet;
pub use steps::{Step, steps, why_not_wanted};
pub use tolerations::{Additions, Fixes, TolerationSpec};
