//! Kubernetes Events, written at a bounded rate and never twice.
//!
//! An Event's name is a hash of what it is about, so a restarted agent, `cluster` standing in for
//! it, and a second copy of `cluster` all find the same one. Its annotations carry the gap's start
//! time from one to the next.

mod chronicle;
mod notice;
mod outbox;
mod store;

pub use chronicle::Chronicle;
pub use notice::{Key, Notice};
pub use outbox::Outbox;
