//! The built binary, seen from outside.
