//! Waits and rate limits. Each has jitter, or a fleet of agents would act in step.

use std::time::Duration;

use tokio::time::Instant;

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// A random time between `least` and `most`.
pub fn between(least: Duration, most: Duration) -> Duration {
    least + most.saturating_sub(least).mul_f64(fastrand::f64())
}

/// Waits that double, up to a ceiling.
#[derive(Clone, Debug)]
pub struct Backoff {
    next: Duration,
    ceiling: Duration,
}

impl Backoff {
    pub fn new(first: Duration, ceiling: Duration) -> Self {
        Self { next: first, ceiling }
    }

    pub fn wait(&mut self) -> Duration {
        let wait = between(self.next / 2, self.next);
        self.next = self.ceiling.min(self.next * 2);
        wait
    }
}

/// The waits between tries at reading the cluster: short at first, so that a restart of the API
/// server is soon over, and longer once an outage lasts.
#[derive(Debug, Default)]
pub struct Retry {
    failing: Option<(Instant, Backoff)>,
}

impl Retry {
    const SHORT_OUTAGE: Duration = secs(180);

    /// `asked` is the server's `Retry-After`, which is a least wait.
    pub fn wait(&mut self, asked: Option<Duration>) -> Duration {
        let start = || (Instant::now(), Backoff::new(secs(1), secs(8)));
        let (since, backoff) = self.failing.get_or_insert_with(start);
        if since.elapsed() > Self::SHORT_OUTAGE {
            backoff.ceiling = secs(60);
        }
        let asked = asked.unwrap_or_default().min(secs(300));
        backoff.wait().max(between(asked, asked + asked / 4))
    }

    pub fn is_failing(&self) -> bool {
        self.failing.is_some()
    }

    pub fn reset(&mut self) {
        self.failing = None;
    }
}

/// Allows a burst, and after that one for each `interval`.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    burst: u32,
    interval: Duration,
    /// When the whole burst will be on offer again.
    rested: Instant,
}

impl Limit {
    pub fn new(burst: u32, interval: Duration) -> Self {
        Self { burst, interval, rested: Instant::now() }
    }

    /// How long until it allows one more.
    pub fn wait(&self, now: Instant) -> Duration {
        self.rested.saturating_duration_since(now).saturating_sub(self.interval * (self.burst - 1))
    }

    pub fn spend(&mut self, now: Instant) {
        self.rested = self.rested.max(now) + self.interval;
    }

    pub fn is_rested(&self, now: Instant) -> bool {
        self.rested <= now
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_allows_its_burst_and_then_its_rate() {
        let mut limit = Limit::new(3, secs(10));
        let start = Instant::now();
        let mut now = start;
        let times = [(); 5].map(|()| {
            now += limit.wait(now);
            limit.spend(now);
            (now - start).as_secs()
        });
        assert_eq!(times, [0, 0, 0, 10, 20]);
    }

    #[test]
    fn retries_grow_to_a_ceiling_differ_and_honour_the_server() {
        let mut retry = Retry::default();
        let waits = [(); 12].map(|()| retry.wait(None));
        assert!(waits[0] <= secs(1));
        assert!(waits[3..].iter().all(|wait| (secs(4)..=secs(8)).contains(wait)), "{waits:?}");
        assert_ne!(waits[10], waits[11]);
        assert!(retry.wait(Some(secs(30))) >= secs(30));
    }

    #[test]
    fn retries_slow_further_in_a_long_outage_and_start_over_after_it() {
        let mut retry = Retry::default();
        retry.wait(None);
        retry.failing.as_mut().unwrap().0 -= Retry::SHORT_OUTAGE + secs(1);
        let waits = [(); 12].map(|()| retry.wait(None));
        assert!(waits[6..].iter().all(|wait| (secs(30)..=secs(60)).contains(wait)), "{waits:?}");
        retry.reset();
        assert!(retry.wait(None) <= secs(1));
    }
}
