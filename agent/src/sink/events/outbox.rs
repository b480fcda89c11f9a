//! The Events that should exist, and the pace at which they are brought about.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    rc::Rc,
    time::Duration,
};

use jiff::Timestamp;
use nodemuster_core::{Finding, Recalled};
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout},
};

use super::{Key, Notice, store::Store};
use crate::{
    pace::{Backoff, Limit, between, secs},
    source::live::{Api, ApiError, View},
};

/// However a gap flaps, its Event changes this often: a burst, then one for each interval.
const EACH_EVENT: (u32, Duration) = (4, secs(60));
/// What is over and still could not be written is given up after this long.
const SHELF_LIFE: Duration = secs(600);
/// The wait before a write. One taint can open gaps on every node in the same instant, and a
/// `NoExecute` one is `at-risk` only for the moment until the eviction.
const SPREAD: Range<Duration> = Duration::from_millis(500)..secs(2);

pub struct Outbox {
    store: Store,
    entries: RefCell<BTreeMap<Key, Entry>>,
    changed: Notify,
    pub writes: Cell<u64>,
    pub failures: Cell<u64>,
}

struct Entry {
    /// `None` for an Event that an earlier process left open.
    notice: Option<Notice>,
    is_open: bool,
    /// Counts changes, so that a write which was overtaken is not taken for the last.
    version: u64,
    /// The server has the notice, so that closing it takes only a mark.
    is_written: bool,
    /// The server may have the Event in some form.
    was_tried: bool,
    seen: Timestamp,
    changed: Instant,
    due: Option<Instant>,
    limit: Limit,
    retry: Backoff,
}

fn retry() -> Backoff {
    Backoff::new(secs(2), secs(120))
}

impl Entry {
    fn new() -> Self {
        Self {
            notice: None,
            is_open: false,
            version: 0,
            is_written: true,
            was_tried: false,
            seen: Timestamp::now(),
            changed: Instant::now(),
            due: None,
            limit: Limit::new(EACH_EVENT.0, EACH_EVENT.1),
            retry: retry(),
        }
    }

    fn set(&mut self, notice: Notice, is_open: bool) {
        let gist = |notice: &Notice| {
            (notice.topic.clone(), notice.since, notice.gap.map(|gap| gap.has_run))
        };
        if self.notice.as_ref().map(gist) != Some(gist(&notice)) || self.is_open != is_open {
            self.seen = Timestamp::now();
            self.change(is_open, false);
        }
        self.notice = Some(notice);
    }

    fn change(&mut self, is_open: bool, keeps_notice: bool) {
        let now = Instant::now();
        // A write that is waiting, perhaps after a failure, keeps its turn.
        if self.is_written {
            self.due = Some(now + between(SPREAD.start, SPREAD.end));
        }
        self.is_written &= keeps_notice;
        (self.is_open, self.changed) = (is_open, now);
        self.version += 1;
    }

    fn ready_at(&self, now: Instant) -> Option<Instant> {
        let limited = if self.is_written { now } else { now + self.limit.wait(now) };
        self.due.map(|due| due.max(limited))
    }

    fn is_spent(&self, now: Instant) -> bool {
        let is_done = self.due.is_none() && self.limit.is_rested(now);
        !self.is_open && (is_done || now > self.changed + SHELF_LIFE)
    }
}

impl Outbox {
    /// Starts the task that writes, within `limit` and only while `view` is in sync.
    pub fn start(
        api: Rc<Api>,
        view: Rc<View>,
        names: (&'static str, String),
        refresh: Duration,
        limit: Limit,
    ) -> Rc<Self> {
        let (component, instance) = names;
        let outbox = Rc::new(Self {
            store: Store { api, component, instance, refresh },
            entries: RefCell::default(),
            changed: Notify::new(),
            writes: 0.into(),
            failures: 0.into(),
        });
        tokio::task::spawn_local(outbox.clone().run(view, limit));
        outbox
    }

    /// Keeps these Events alive, and closes all others.
    pub fn hold(&self, lasting: Vec<Notice>) {
        let mut entries = self.entries.borrow_mut();
        let keys: BTreeSet<_> = lasting.iter().map(|notice| &notice.key).collect();
        for (_, entry) in
            entries.iter_mut().filter(|(key, entry)| entry.is_open && !keys.contains(key))
        {
            entry.change(false, true);
        }
        for notice in lasting {
            entries.entry(notice.key.clone()).or_insert_with(Entry::new).set(notice, true);
        }
        self.changed.notify_one();
    }

    /// Writes an Event about something that has happened.
    pub fn post(&self, notice: Notice) {
        self.entries
            .borrow_mut()
            .entry(notice.key.clone())
            .or_insert_with(Entry::new)
            .set(notice, false);
        self.changed.notify_one();
    }

    /// Drops an Event that was overtaken before it could be written.
    pub fn withdraw(&self, key: &Key) {
        let mut entries = self.entries.borrow_mut();
        match entries.get_mut(key) {
            Some(entry) if !entry.was_tried => drop(entries.remove(key)),
            Some(entry) if !entry.is_open && !entry.is_written => {
                (entry.is_written, entry.due) = (true, None);
                entry.version += 1;
            }
            _ => {}
        }
    }

    /// Leaves the Events of a gap as they are, for another process to carry on.
    pub fn release(&self, gap: &Finding) {
        Key::candidates(gap).iter().for_each(|key| drop(self.entries.borrow_mut().remove(key)));
    }

    /// The gap that an earlier process left open for the pair or helper of `finding`.
    pub async fn recall(&self, finding: &Finding) -> Result<Option<Recalled>, ApiError> {
        for key in Key::candidates(finding) {
            if let Some(gap) = self.store.recall(&key).await? {
                // From here on it is either held or closed.
                self.entries.borrow_mut().entry(key).or_insert_with(|| Entry {
                    is_open: true,
                    was_tried: true,
                    ..Entry::new()
                });
                return Ok(Some(gap));
            }
        }
        Ok(None)
    }

    async fn run(self: Rc<Self>, view: Rc<View>, mut limit: Limit) {
        loop {
            let now = Instant::now();
            let key = match self.next(now) {
                // Each return to sync ends in a call of `hold`.
                Ok(_) if !view.is_synced() => Err(None),
                next => next,
            };
            match key {
                Ok(_) if !limit.wait(now).is_zero() => sleep(limit.wait(now)).await,
                Ok(key) => {
                    limit.spend(now);
                    sleep(self.deliver(&key).await).await;
                }
                Err(Some(due)) => drop(timeout(due - now, self.changed.notified()).await),
                Err(None) => self.changed.notified().await,
            }
        }
    }

    /// The Event to write now, or else when one will be ready.
    fn next(&self, now: Instant) -> Result<Key, Option<Instant>> {
        let mut entries = self.entries.borrow_mut();
        entries.retain(|_, entry| !entry.is_spent(now));
        let waiting =
            entries.iter().filter_map(|(key, entry)| Some((key, entry, entry.ready_at(now)?)));
        let is_minor = |entry: &Entry| entry.notice.as_ref().is_some_and(|notice| notice.is_minor);
        let ready = waiting.clone().filter(|(_, _, ready)| *ready <= now);
        match ready.min_by_key(|(_, entry, _)| (entry.is_written, is_minor(entry), entry.due)) {
            Some((key, ..)) => Ok(key.clone()),
            None => Err(waiting.map(|(_, _, ready)| ready).min()),
        }
    }

    /// Makes one try, and gives the time that the server asks to be left alone for.
    async fn deliver(&self, key: &Key) -> Duration {
        let task = self.entries.borrow_mut().get_mut(key).map(|entry| {
            entry.was_tried = true;
            (entry.notice.clone(), entry.is_written, entry.is_open, entry.seen, entry.version)
        });
        let Some((notice, is_written, is_open, seen, version)) = task else {
            return Duration::ZERO;
        };
        let result = match &notice {
            Some(notice) if notice.is_status && !is_open => self.store.delete(key).await,
            Some(notice) if is_open || !is_written => self.store.write(notice, is_open, seen).await,
            _ => self.store.close(key).await,
        };

        let (now, mut entries) = (Instant::now(), self.entries.borrow_mut());
        let Some(entry) = entries.get_mut(key) else { return Duration::ZERO };
        match result {
            Ok(wrote) => {
                self.writes.update(|count| count + u64::from(wrote));
                if wrote && !entry.is_written {
                    entry.limit.spend(now);
                }
                entry.retry = retry();
                if entry.version == version {
                    let refresh = self.store.refresh;
                    entry.is_written = true;
                    entry.due = is_open.then(|| now + between(refresh / 2, refresh));
                }
                Duration::ZERO
            }
            Err(error) => {
                self.failures.update(|count| count + 1);
                tracing::warn!(event = %key.0, %error, "cannot write an Event; it will be tried again");
                entry.due = Some(now + entry.retry.wait());
                error.retry_after().unwrap_or_default().min(secs(300))
            }
        }
    }
}
