//! When and where a dump was taken, and so the time to judge it at.

use jiff::{SignedDuration, Timestamp};
use nodemuster_core::words::count;

use crate::wire::snapshot::Heading;

#[derive(Default)]
pub struct Origin {
    /// Of the latest snapshot among the files.
    pub snapshot: Option<Heading>,
    /// The time that a support bundle gives for itself.
    pub bundle: Option<Timestamp>,
    /// The latest time at which an object was made, or a node heard from.
    pub newest: Option<Timestamp>,
}

/// A kubelet reports at least every five minutes, so a fresh dump holds something younger.
const OLD: SignedDuration = SignedDuration::from_hours(1);
/// Clocks differ, and a dump takes a while.
const SKEW: SignedDuration = SignedDuration::from_mins(1);

impl Origin {
    /// Whether a bundle's file of this name may give its time.
    pub fn may_be_in(file_name: &str) -> bool {
        matches!(file_name, "timestamp" | "metadata.yaml")
    }

    /// Takes the time from a must-gather's `timestamp` or from Rancher's `metadata.yaml`, and
    /// says whether there was one. A must-gather lists when each of its steps ran.
    pub fn read_bundle_time(&mut self, text: &str) -> bool {
        let time = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["bundlecreatedat:", time] => time.trim_matches(['"', '\'']).parse().ok(),
            [date, time, offset, ..] => format!("{date}T{time}{offset}").parse().ok(),
            _ => None,
        };
        let latest = text.lines().filter_map(time).max();
        let latest =
            latest.and_then(|time: Timestamp| Timestamp::from_second(time.as_second()).ok());
        self.bundle = self.bundle.max(latest);
        latest.is_some()
    }

    /// The time to judge at, unless that is `now`, and what to say about it.
    pub fn time(
        &self,
        given: Option<Timestamp>,
        now: Timestamp,
    ) -> (Option<Timestamp>, Vec<String>) {
        let taken = self.snapshot.as_ref().map(|snapshot| snapshot.time);
        let at = given.or(taken).or(self.bundle);
        let mut notes = vec![];
        match (&self.snapshot, self.bundle, given) {
            (Some(Heading { time, cluster, .. }), ..) => {
                let of = cluster.as_ref().map(|name| format!(" of {name}")).unwrap_or_default();
                notes.push(format!(
                    "the snapshot{of} is {} old: it was taken at {time}",
                    age(*time, now)
                ));
            }
            (None, Some(time), None) => {
                notes.push(format!(
                    "the bundle is {} old, and was judged at its own time, {time}",
                    age(time, now)
                ));
            }
            _ => {}
        }
        let Some(newest) = self.newest else { return (at, notes) };
        if newest.duration_since(at.unwrap_or(now)) > SKEW {
            let time = if given.is_some() { "--at" } else { "the time that it was judged at" };
            notes.push(format!("the input holds objects from {newest}, which is after {time}, so gaps may pass for settling"));
        } else if at.is_none() && now.duration_since(newest) > OLD {
            notes.push(format!(
                "nothing in the input is newer than {newest}, {} ago, yet it was judged as of now; if it is an old dump, give its time with --at, or what was settling counts as a gap",
                age(newest, now)
            ));
        }
        (at, notes)
    }
}

fn age(then: Timestamp, now: Timestamp) -> String {
    match now.duration_since(then).as_mins().max(0) as usize {
        minutes @ ..120 => count(minutes, "minute"),
        minutes @ ..2880 => count(minutes / 60, "hour"),
        minutes => count(minutes / 1440, "day"),
    }
}
