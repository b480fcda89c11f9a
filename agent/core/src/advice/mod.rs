//! The words for each finding, so that every output says the same.

mod command;
mod group;
mod hint;
mod message;
mod remedy;
mod steps;
mod tolerations;

pub use command::Kubectl;
pub use group::{Group, group};
pub(crate) use hint::selector_miss_clause;
pub use hint::{GENERAL_HINT, hints};
pub use message::message;
pub use steps::{Step, steps};
pub use tolerations::{Additions, Fixes, TolerationSpec};
