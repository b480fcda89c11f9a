//! The connection to the API server.

pub mod connect;
