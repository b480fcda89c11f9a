//! Cuts a stream of JSON or YAML into Kubernetes objects. It is internal to nodemuster.
//!
//! Every byte of a dump passes through here, so this crate is compiled for speed, while the rest of
//! the program is compiled for size.

pub mod json;
pub mod limits;
pub mod outline;
pub mod text;
mod window;
pub mod yaml;
