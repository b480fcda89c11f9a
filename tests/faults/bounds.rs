//! The bounds that docs/faults.md states.

use std::time::Duration;

use super::subject::Role;

pub const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// Added to every deadline, for a loaded machine.
pub const SLACK: Duration = seconds(20);

pub const AT_ONCE: Duration = Duration::ZERO;
/// Until a watch that has gone silent counts as dead.
pub const SILENCE: Duration = seconds(100);
/// The least time between two of an agent's requests that only ask whether its view is current.
pub const FRESHNESS_CHECK: Duration = seconds(90);
/// From the end of a short outage to the right verdict.
pub const RECOVERY: Duration = seconds(20);
/// How often a token file is read again.
pub const TOKEN_REREAD: Duration = seconds(60);

/// The most namespaces that have a DaemonSet on one stage: its scenes', and their agents'.
const NAMESPACES: usize = 9;

/// The most that it keeps open, with the three optional kinds that a stage has.
pub fn watches(role: Role) -> usize {
    match role {
        Role::Agent => 3,
        Role::Cluster => 5 + 3 + NAMESPACES,
    }
}

/// Held to the API server at one time.
pub fn api_connections(role: Role) -> usize {
    2 * watches(role) + 8
}

/// Held to scrapers at one time.
pub const SCRAPER_CONNECTIONS: usize = 64;
pub const SCRAPER_DEADLINE: Duration = seconds(10);

/// The most attempts at one request that backoff allows in the first `period` of a failure.
pub fn attempts(period: Duration) -> usize {
    6 + period.as_secs() as usize / 4
}

/// A token bucket of changes to Events.
pub struct EventRate {
    burst: usize,
    then_every: Duration,
}

pub const AGENT_EVENTS: EventRate = EventRate { burst: 20, then_every: seconds(6) };
pub const CLUSTER_EVENTS: EventRate =
    EventRate { burst: 50, then_every: Duration::from_millis(500) };

impl EventRate {
    pub fn changes(&self, period: Duration) -> usize {
        self.burst + period.div_duration_f64(self.then_every) as usize
    }
}
