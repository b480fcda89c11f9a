//! When trouble began, and whether its excuse has run out.

use jiff::{SignedDuration, Timestamp};

pub use crate::time::plus;

/// What the objects say about when trouble began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Onset {
    At(Timestamp),
    /// It cannot be older, and may be much younger.
    NoEarlierThan(Timestamp),
    Unknown,
}

impl Onset {
    pub fn exactly(time: Option<Timestamp>) -> Option<Self> {
        time.map(Self::At)
    }

    /// Bounded by the latest of the things that had to happen first.
    pub fn after(times: impl IntoIterator<Item = Option<Timestamp>>) -> Self {
        times.into_iter().flatten().max().map_or(Self::Unknown, Self::NoEarlierThan)
    }

    pub fn time(self) -> Option<Timestamp> {
        match self {
            Self::At(time) | Self::NoEarlierThan(time) => Some(time),
            Self::Unknown => None,
        }
    }

    /// The same, but not before `floor`.
    pub fn not_before(self, floor: Option<Timestamp>) -> Self {
        match (self.time(), floor) {
            (Some(time), Some(floor)) if time < floor => Self::NoEarlierThan(floor),
            _ => self,
        }
    }
}

/// How much of a node's past its judge has seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sight {
    /// A one-shot command, which will not look again.
    Only,
    First,
    /// It was judged before, so trouble that is new to the judge is new.
    Again,
}

/// Counts one spell of trouble.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clock {
    pub since: Timestamp,
    /// Stays set, so that a wall clock which steps back cannot close a gap.
    expired: bool,
    /// While `since` is only a guess from a first look: the end of the benefit of the doubt.
    doubt_until: Option<Timestamp>,
}

/// A first look can fall between a pod's deletion and its replacement.
const DOUBT: SignedDuration = SignedDuration::from_secs(5);

impl Clock {
    pub fn start(onset: Onset, sight: Sight, now: Timestamp) -> Self {
        let since = match (onset, sight) {
            (Onset::At(time), _) | (Onset::NoEarlierThan(time), Sight::Only | Sight::First) => time,
            _ => now,
        };
        let guessed = matches!((onset, sight), (Onset::NoEarlierThan(_), Sight::First));
        Self {
            since: since.min(now),
            expired: (onset, sight) == (Onset::Unknown, Sight::Only),
            doubt_until: guessed.then(|| plus(now, DOUBT)),
        }
    }

    pub fn expired_since(since: Timestamp) -> Self {
        Self { since, expired: true, doubt_until: None }
    }

    /// The clock as it stands at `now`, with `patience` allowed in all.
    pub fn at(mut self, now: Timestamp, patience: SignedDuration) -> Self {
        self.expired |= self.deadline(patience).is_some_and(|deadline| now >= deadline);
        self
    }

    pub fn is_expired(self) -> bool {
        self.expired
    }

    /// Whether better evidence should replace it.
    pub fn is_guess(self) -> bool {
        self.doubt_until.is_some() && !self.expired
    }

    /// When it will expire, if it has not.
    pub fn deadline(self, patience: SignedDuration) -> Option<Timestamp> {
        let deadline = plus(self.since, patience);
        (!self.expired).then(|| self.doubt_until.map_or(deadline, |doubt| doubt.max(deadline)))
    }

    /// Follows a step of the wall clock, which is no time gone by.
    pub fn shift(&mut self, step: SignedDuration) {
        if !self.expired {
            self.since = plus(self.since, step);
            self.doubt_until = self.doubt_until.map(|doubt| plus(doubt, step));
        }
    }
}
