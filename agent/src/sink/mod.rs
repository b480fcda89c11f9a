//! Where verdicts go. A sink words and formats; it never judges.

pub mod baseline;
pub mod condition;
pub mod events;
pub mod fleet;
pub mod http;
pub mod json;
pub mod log;
pub mod markdown;
pub mod metrics;
pub mod outline;
mod spool;
pub mod terminal;
pub mod text;
