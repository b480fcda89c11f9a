//! Objects from an API server: listed once, or followed continuously.

mod daemons;
mod etcd;
mod feed;
pub mod follow;
pub mod installed;
pub mod list;
pub mod lookups;
mod mirror;
pub mod optional;
pub mod pods;
pub mod rollouts;
