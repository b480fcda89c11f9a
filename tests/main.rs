//! The built binary, seen from outside.

mod faults;
mod install;
mod live;
mod node;
mod tools;
