//! The built binary, seen from outside.

mod live;
