//! The binary against a real API server, controller manager and scheduler, under the shipped RBAC.

mod bad_input;
mod causes;
mod cluster;
mod commands;
mod helpers;
mod lifecycle;
mod oracle;
mod quiet;
mod rig;
mod stage;
mod taints;
mod upgrade;
