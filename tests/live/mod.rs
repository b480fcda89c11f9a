//! The binary against a real API server, controller manager and scheduler, under the shipped RBAC.

mod rig;
