//! The binary against a real API server, through a proxy that misbehaves.

mod proxy;
