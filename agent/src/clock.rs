//! The wall clock, which can step, beside the monotonic one, which cannot.

use std::{rc::Rc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use tokio::time::Instant;

use crate::pace::secs;

/// A smaller step is taken for drift.
const MIN_STEP: Duration = secs(2);

#[derive(Clone)]
pub struct WallClock(Rc<dyn Fn() -> Timestamp>);

impl WallClock {
    pub fn new(now: impl Fn() -> Timestamp + 'static) -> Self {
        Self(Rc::new(now))
    }

    pub fn now(&self) -> Timestamp {
        self.0()
    }

    pub fn read(&self) -> Reading {
        Reading { wall: self.now(), monotonic: Instant::now() }
    }
}

/// Both clocks at one moment.
#[derive(Clone, Copy)]
pub struct Reading {
    pub wall: Timestamp,
    pub monotonic: Instant,
}

impl Reading {
    /// How far the wall clock has stepped since `earlier`, if it has.
    pub fn step_since(self, earlier: Self) -> Option<SignedDuration> {
        let passed = SignedDuration::try_from(self.monotonic - earlier.monotonic).ok()?;
        let step = self.wall.duration_since(earlier.wall) - passed;
        (step.unsigned_abs() > MIN_STEP).then_some(step)
    }

    /// When the wall clock will show `time`, unless it steps.
    pub fn instant_of(self, time: Timestamp) -> Instant {
        self.monotonic + Duration::try_from(time.duration_since(self.wall)).unwrap_or_default()
    }
}
