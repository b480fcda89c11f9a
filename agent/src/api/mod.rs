//! The API server: a client with deadlines, and lists and watches on kube's request types.
//!
//! kube's own watcher is not used. It cannot tell a quiet connection from a dead one, and it fails
//! a whole list on one object that does not parse.

pub mod client;
pub mod collection;
pub mod connect;
pub mod error;
pub mod plain;
pub mod watch;
