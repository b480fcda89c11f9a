//! The built binary, seen from outside.

mod faults;
mod install;
mod live;
mod monitoring;
mod node;
mod tools;
