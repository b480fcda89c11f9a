//! Objects from an API server: listed once, or followed for good.
//!
//! kube supplies the connection and its credentials. Lists and watches are driven here, as its
//! watcher cannot tell a quiet connection from a dead one, and fails a whole list on one object.

mod api;
mod daemons;
pub mod evidence;
mod feed;
mod resource;
mod snapshot;
mod view;

pub use api::{Api, ApiError};
pub use daemons::follow_daemons;
pub use feed::mirror;
pub use resource::Resource;
pub use snapshot::snapshot;
pub use view::View;
