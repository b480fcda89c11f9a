//! The Events that should exist, and the pace at which they are brought about.

use std::{
    collections::BTreeMap, mem, ops::Range, rc::Rc, sync::atomic::Ordering::Relaxed, time::Duration,
};

use jiff::Timestamp;
use nodemuster_core::model::name::Name;
use tokio::{
    select,
    sync::{mpsc, watch},
    time::{Instant, sleep_until},
};

use super::{event::Event, store::Store};
use crate::{
    pace::{Backoff, Limit, between, secs},
    runtime::snapshot::Snapshot,
};

/// However a gap flaps, its Event changes this often: a burst, then one for each interval.
const EACH_EVENT: (u32, Duration) = (4, secs(60));
/// What is over and still could not be written is given up after this long.
const MAX_DELAY: Duration = secs(600);
const MAX_RETRY_AFTER: Duration = secs(300);
/// The wait before a write. One taint can open gaps on every node in the same instant, and a
/// `NoExecute` one is `at-risk` only for the moment until the eviction.
const SPREAD: Range<Duration> = Duration::from_millis(500)..secs(2);
/// A process's first look can show a gap as settling for a few seconds.
const SWEEP_DELAY: Duration = secs(10);

/// What is to become of an Event.
pub enum Order {
    /// Write it, and keep it alive.
    Open(Rc<Event>),
    /// Write it once: it tells of something that has happened.
    Post(Rc<Event>),
    /// Leave it open without renewing it: its gap cannot be seen just now.
    Suspend,
    /// Mark it as closed. If it has yet to be written, it still is.
    Close,
    /// The same, but what has yet to be written is no longer true.
    Withdraw,
    Delete,
    /// An earlier process left it open on a Node.
    Adopt,
    /// An earlier process left it. Delete it, unless it is opened soon.
    Sweep,
    /// Leave it as it is, for another process to carry on.
    Release,
}

#[derive(Clone)]
enum State {
    /// To be written as open, and then to be `Open`.
    Opening(Rc<Event>),
    /// To be renewed.
    Open(Rc<Event>),
    /// To be written as open, and then to be `Suspended`.
    Suspending(Rc<Event>),
    Suspended,
    /// To be written as closed.
    Posting(Rc<Event>),
    Closing,
    Deleting,
    /// Kept only for its rate limit.
    Done,
}

impl State {
    /// Whether the server has yet to hear what it says.
    fn is_news(&self) -> bool {
        matches!(self, Self::Opening(_) | Self::Suspending(_) | Self::Posting(_))
    }
}

struct Entry {
    state: State,
    is_on_node: bool,
    /// Whether the server may have the Event in some form.
    may_exist: bool,
    /// When what it says came to be true.
    seen: Timestamp,
    changed: Instant,
    due: Instant,
    limit: Limit,
    retry: Backoff,
}

fn retry() -> Backoff {
    Backoff::new(secs(2), secs(120))
}

impl Entry {
    fn new(seen: Timestamp) -> Self {
        Self {
            state: State::Done,
            is_on_node: false,
            may_exist: false,
            seen,
            changed: Instant::now(),
            due: Instant::now(),
            limit: Limit::new(EACH_EVENT.0, EACH_EVENT.1),
            retry: retry(),
        }
    }

    fn follow(&mut self, order: Order, now: Timestamp) {
        use State::*;
        let is_same = |old: &Event, new: &Event| old.annotations == new.annotations;
        if let Order::Open(event) | Order::Post(event) = &order {
            self.is_on_node = event.is_on_node();
        }
        let next = match (order, &mut self.state) {
            // Only its wording has changed.
            (Order::Open(new), Opening(old) | Open(old)) if is_same(old, &new) => {
                return *old = new;
            }
            (Order::Open(event), _) => Opening(event),
            (Order::Post(event), _) => Posting(event),
            (Order::Suspend, Opening(event)) => Suspending(event.clone()),
            (Order::Suspend, Open(_)) => Suspended,
            (Order::Close, Opening(event) | Suspending(event)) => Posting(event.clone()),
            (Order::Close | Order::Withdraw, Open(_) | Suspended) => Closing,
            (Order::Withdraw, Opening(_) | Suspending(_)) if self.may_exist => Closing,
            (Order::Withdraw, Opening(_) | Suspending(_) | Posting(_)) | (Order::Release, _) => {
                Done
            }
            (Order::Delete, _) => Deleting,
            (Order::Adopt, Done) => {
                (self.is_on_node, self.may_exist) = (true, true);
                Suspended
            }
            (Order::Sweep, Done) => {
                (self.state, self.due) = (Deleting, Instant::now() + SWEEP_DELAY);
                return;
            }
            _ => return,
        };
        if matches!(next, Opening(_)) || (next.is_news() && !self.state.is_news()) {
            self.seen = now;
        }
        self.changed = Instant::now();
        // A write that is waiting, perhaps after a failure, keeps its turn.
        if !mem::replace(&mut self.state, next).is_news() {
            self.due = self.changed + between(SPREAD.start, SPREAD.end);
        }
    }

    fn ready_at(&self, now: Instant) -> Option<Instant> {
        match &self.state {
            State::Suspended | State::Done => None,
            state if state.is_news() => Some(self.due.max(now + self.limit.wait(now))),
            _ => Some(self.due),
        }
    }

    fn is_spent(&self, now: Instant) -> bool {
        match self.state {
            State::Done => self.limit.is_rested(now),
            State::Posting(_) | State::Closing | State::Deleting => now > self.changed + MAX_DELAY,
            _ => false,
        }
    }
}

/// The handle of the task that writes.
pub struct Outbox(mpsc::UnboundedSender<(Name, Order)>);

impl Outbox {
    /// Writes within `limit`, and only while `snapshots` says that the process is in sync.
    pub fn start(store: Rc<Store>, limit: Limit, snapshots: watch::Receiver<Snapshot>) -> Self {
        let (sender, orders) = mpsc::unbounded_channel();
        let writer =
            Writer { store, limit, paused_until: Instant::now(), entries: BTreeMap::new() };
        tokio::task::spawn_local(writer.run(orders, snapshots));
        Self(sender)
    }

    pub fn send(&self, event: &Name, order: Order) {
        // The receiver goes only as the process ends.
        let _ = self.0.send((event.clone(), order));
    }
}

struct Writer {
    store: Rc<Store>,
    limit: Limit,
    /// The end of the last `Retry-After`.
    paused_until: Instant,
    entries: BTreeMap<Name, Entry>,
}

impl Writer {
    /// Orders wait while a write is under way, so none can overtake it.
    async fn run(
        mut self,
        mut orders: mpsc::UnboundedReceiver<(Name, Order)>,
        mut snapshots: watch::Receiver<Snapshot>,
    ) {
        loop {
            while let Ok((name, order)) = orders.try_recv() {
                self.follow(name, order);
            }
            let now = Instant::now();
            self.entries.retain(|_, entry| !entry.is_spent(now));
            let is_synced = snapshots.borrow_and_update().synced;
            let next = self.next(now).filter(|_| is_synced);
            if let Some((name, _)) = next.as_ref().filter(|(_, ready)| *ready <= now) {
                self.limit.spend(now);
                self.write(name).await;
                continue;
            }
            select! {
                order = orders.recv() => match order {
                    Some((name, order)) => self.follow(name, order),
                    None => return,
                },
                Ok(()) = snapshots.changed(), if !is_synced => {}
                () = sleep_until(next.as_ref().map_or(now, |(_, ready)| *ready)), if next.is_some() => {}
            }
        }
    }

    fn follow(&mut self, name: Name, order: Order) {
        let now = self.store.clock.now();
        self.entries.entry(name).or_insert_with(|| Entry::new(now)).follow(order, now);
    }

    /// The Event to write next, and when.
    fn next(&self, now: Instant) -> Option<(Name, Instant)> {
        let allowed = self.paused_until.max(now + self.limit.wait(now));
        let waiting = (self.entries.iter())
            .filter_map(|(name, entry)| Some((name, entry, entry.ready_at(now)?.max(allowed))));
        let (name, _, ready) = waiting.min_by_key(|(_, entry, ready)| {
            (*ready, entry.is_on_node, !entry.state.is_news(), entry.due)
        })?;
        Some((name.clone(), ready))
    }

    /// Makes one try.
    async fn write(&mut self, name: &Name) {
        let Some(entry) = self.entries.get_mut(name) else { return };
        let (store, seen) = (&self.store, entry.seen);
        entry.may_exist = true;
        let (result, next) = match entry.state.clone() {
            State::Opening(event) | State::Open(event) => {
                (store.write(&event, true, seen).await, State::Open(event))
            }
            State::Suspending(event) => (store.write(&event, true, seen).await, State::Suspended),
            State::Posting(event) => (store.write(&event, false, seen).await, State::Done),
            State::Closing => (store.close(name).await, State::Done),
            State::Deleting => (store.delete(name, None).await, State::Done),
            State::Suspended | State::Done => return,
        };
        let (now, counters) = (Instant::now(), &store.api.counters);
        match result {
            Ok(has_written) => {
                counters.event_writes.fetch_add(has_written.into(), Relaxed);
                if mem::replace(&mut entry.state, next).is_news() && has_written {
                    entry.limit.spend(now);
                }
                (entry.retry, entry.due) =
                    (retry(), now + between(store.refresh / 2, store.refresh));
            }
            Err(error) => {
                counters.event_failures.fetch_add(1, Relaxed);
                tracing::warn!(event = %name, %error, "cannot write an Event; it will be tried again");
                entry.due = now + entry.retry.wait();
                self.paused_until =
                    now + error.retry_after().unwrap_or_default().min(MAX_RETRY_AFTER);
            }
        }
    }
}
