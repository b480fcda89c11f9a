//! Polling, so that no test depends on how fast the machine is.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use tokio::time::sleep;

pub(crate) const PATIENCE: Duration = Duration::from_secs(120);
const PAUSE: Duration = Duration::from_millis(200);

/// What a probe may return. The error of a `Result` ends up in the failure's message.
pub trait Outcome {
    type Value;
    fn into_result(self) -> Result<Self::Value>;
}

impl Outcome for bool {
    type Value = ();
    fn into_result(self) -> Result<()> {
        self.then_some(()).ok_or_else(|| anyhow!("it was false"))
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;
    fn into_result(self) -> Result<T> {
        self.context("there was none")
    }
}

impl<T> Outcome for Result<T> {
    type Value = T;
    fn into_result(self) -> Result<T> {
        self
    }
}

/// Polls until `probe` succeeds, for two minutes at most.
pub async fn eventually<O: Outcome>(what: &str, probe: impl AsyncFnMut() -> O) -> O::Value {
    eventually_within(PATIENCE, what, probe).await
}

pub async fn eventually_within<O: Outcome>(
    limit: Duration,
    what: &str,
    probe: impl AsyncFnMut() -> O,
) -> O::Value {
    try_eventually(limit, what, probe).await.or_panic()
}

pub async fn try_eventually<O: Outcome>(
    limit: Duration,
    what: &str,
    mut probe: impl AsyncFnMut() -> O,
) -> Result<O::Value> {
    let start = Instant::now();
    loop {
        match probe().await.into_result() {
            Err(_) if start.elapsed() < limit => sleep(PAUSE).await,
            last => return last.with_context(|| format!("waited {limit:?} for {what}")),
        }
    }
}

/// Polls for the whole of `period`, and panics as soon as `probe` fails.
pub async fn consistently<O: Outcome>(
    period: Duration,
    what: &str,
    mut probe: impl AsyncFnMut() -> O,
) {
    let start = Instant::now();
    loop {
        let elapsed = start.elapsed();
        let outcome = probe().await.into_result();
        outcome.with_context(|| format!("expected {what}, but after {elapsed:.1?}")).or_panic();
        if elapsed >= period {
            return;
        }
        sleep(PAUSE).await;
    }
}

/// `unwrap` with the chain of causes on one line.
pub(crate) trait OrPanic<T> {
    fn or_panic(self) -> T;
}

impl<T> OrPanic<T> for Result<T> {
    fn or_panic(self) -> T {
        self.unwrap_or_else(|error| panic!("{error:#}"))
    }
}
