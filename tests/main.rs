//! The built binary, seen from outside.

mod faults;
mod live;
mod tools;
