//! Kubeconfigs, proxy variables and flags, given to kubectl and to nodemuster alike.

mod form;
mod forms;
mod oidc;
mod refusals;
mod renewal;
mod server;
