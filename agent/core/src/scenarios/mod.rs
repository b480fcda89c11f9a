//! The rules at work together, on small clusters and over time.

mod helpers;
mod planning;
mod rules;
mod settling;

const DAEMON: &str = "logging/vector";
const GPU: &str = "pool=gpu:NoSchedule";
const LEAVING: &str = "karpenter.sh/disrupted:NoSchedule";
