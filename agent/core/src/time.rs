//! Sums of times that saturate, as a file may hold any timestamp.

use jiff::{SignedDuration, Timestamp};

pub fn plus(time: Timestamp, span: SignedDuration) -> Timestamp {
    time.saturating_add(span).unwrap_or(time)
}

pub fn minus(time: Timestamp, span: SignedDuration) -> Timestamp {
    time.saturating_sub(span).unwrap_or(time)
}
