//! Following one collection: list, watch, and start again whenever that fails.
//!
//! ```text
//!          ┌───────── 410, 504, five bad answers, a long outage, a restore ─────────┐
//!          ▼                                                                        │
//!        List ──► Watch ◄── ends, or fails: resume from the last version ──► Watch ─┘
//!                   │ ▲
//!           silence ▼ │ ends in good order
//!                  Probe
//! ```

use std::{cell::Cell, convert::Infallible, future::pending, rc::Rc, time::Duration};

use hyper::StatusCode;
use nodemuster_core::inventory::PodSet;
use tokio::{
    select,
    sync::{Mutex, Notify},
    time::{Instant, sleep, sleep_until},
};

use super::{etcd::Etcd, optional::unavailable};
use crate::{
    api::{
        client::Api,
        collection::{Collection, Version, version},
        error::ApiError,
        watch::{Watch, WatchEvent},
    },
    pace::{Retry, between, secs},
    source::change::{Change, Changes, Status, Unavailable},
    wire::{descriptor::Need, node},
};

/// Bookmarks come about once a minute, so a watch that is quiet for longer may be dead.
const QUIET: Duration = secs(80);
/// A watch that the server is asked to end this soon shows whether it is still there.
const PROBE: Duration = secs(2);
const PROBE_TIMEOUT: Duration = secs(10);
/// A watch that lasts this long was accepted, and has replayed what was missed.
const ACCEPTED: Duration = secs(1);
/// A watch that lasts this long ends a run of failures.
const STEADY: Duration = secs(10);
/// After this many watches in a row that the server answers badly, the version is the suspect.
const MAX_BAD_ANSWERS: u32 = 5;
/// In a longer outage etcd may have been restored, and written to until its version is no clue.
const MAX_RESUME_AGE: Duration = secs(60);

/// What the feeds of one process have in common.
#[derive(Clone)]
pub struct Context {
    pub api: Rc<Api>,
    pub changes: Changes,
    pub etcd: Rc<Etcd>,
    /// Raised when a request gets no answer: what silenced it may have silenced the watches.
    silence: Rc<Notify>,
    /// Held through each list of a set of pods, as a page of them takes megabytes.
    pub pod_list: Rc<Mutex<()>>,
}

impl Context {
    pub fn new(api: &Rc<Api>, changes: &Changes) -> Rc<Self> {
        Rc::new(Self {
            api: api.clone(),
            changes: changes.clone(),
            etcd: Etcd::new(api.clone()).into(),
            silence: Rc::default(),
            pod_list: Rc::default(),
        })
    }

    pub fn suspect_watches(&self, error: &ApiError) {
        if matches!(error, ApiError::Timeout(_)) {
            self.silence.notify_waiters();
        }
    }

    pub fn for_pods(&self, set: &PodSet) -> Rc<Self> {
        Rc::new(Self { changes: self.changes.for_pods(set), ..self.clone() })
    }
}

/// What becomes of a collection's objects.
pub trait Handler {
    /// Takes in the collection as it stands, and gives the version to watch from.
    async fn list(&self, context: &Context, collection: &Collection) -> Result<String, ApiError>;

    async fn handle(&self, context: &Context, collection: &Collection, event: WatchEvent);

    /// etcd was restored, so the versions that were seen mean nothing any more.
    fn forget_versions(&self) {}
}

pub struct Feed<H> {
    context: Rc<Context>,
    collection: Collection,
    need: Need,
    handler: H,
}

enum Step {
    List,
    Watch(Cursor),
    Probe(Cursor),
}

/// Where the watches that follow one list have got to.
struct Cursor {
    version: String,
    listed: Instant,
    bad_answers: u32,
    /// Set from a failure until etcd is known to have come through it.
    outage: Cell<Option<Outage>>,
}

#[derive(Clone, Copy)]
struct Outage {
    first_failure: Instant,
    last_failure: Instant,
    seen: Option<Version>,
}

enum End {
    /// By the server, in good order. The next watch is to wait this long.
    Closed(Duration),
    Silent,
}

impl<H: Handler + 'static> Feed<H> {
    pub fn new(context: &Rc<Context>, collection: Collection, need: Need, handler: H) -> Self {
        Self { context: context.clone(), collection, need, handler }
    }

    /// Runs it for as long as the process.
    pub fn spawn(context: &Rc<Context>, collection: Collection, need: Need, handler: H) {
        tokio::task::spawn_local(Self::new(context, collection, need, handler).run());
    }

    pub async fn run(self) {
        let mut restores = self.context.etcd.restores();
        let (mut step, mut retry) = (Step::List, Retry::default());
        loop {
            step = select! {
                biased;
                _ = restores.changed() => {
                    self.handler.forget_versions();
                    self.report(Status::NotRead).await;
                    Step::List
                }
                next = self.advance(step, &mut retry) => next,
            };
        }
    }

    async fn advance(&self, step: Step, retry: &mut Retry) -> Step {
        let (mut cursor, length, timeout) = match step {
            Step::List => return self.list(retry).await,
            Step::Watch(cursor) => (cursor, between(secs(300), secs(600)), QUIET),
            Step::Probe(cursor) => (cursor, PROBE, PROBE_TIMEOUT),
        };
        match self.watch(&mut cursor, length, timeout, retry).await {
            Ok(End::Closed(pause)) => {
                sleep(pause).await;
                Step::Watch(cursor)
            }
            Ok(End::Silent) => {
                self.context.api.reconnect().await;
                Step::Probe(cursor)
            }
            Err(error) => self.recover(cursor, &error, retry).await,
        }
    }

    async fn list(&self, retry: &mut Retry) -> Step {
        match self.handler.list(&self.context, &self.collection).await {
            Ok(version) => {
                // After a failure it takes a working watch, or a broken one would make sync flicker.
                if !retry.is_failing() {
                    self.report(Status::Current).await;
                }
                let (listed, outage) = (Instant::now(), Cell::default());
                Step::Watch(Cursor { version, listed, bad_answers: 0, outage })
            }
            Err(error) => {
                self.fail("list", &error).await;
                sleep(self.wait(&error, retry)).await;
                Step::List
            }
        }
    }

    /// `Ok` means that another watch can carry on from this one with nothing missed.
    async fn watch(
        &self,
        cursor: &mut Cursor,
        length: Duration,
        timeout: Duration,
        retry: &mut Retry,
    ) -> Result<End, ApiError> {
        let Self { context, collection, handler, .. } = self;
        let (asked, is_probe) = (Instant::now(), length == PROBE);
        let mut watch = Watch::open(&context.api, collection, &cursor.version, length).await?;
        let (opened, seen) = (Instant::now(), Cell::new(version(Some(&cursor.version))));
        let deliver = async {
            loop {
                let event = select! {
                    event = watch.next(timeout) => event,
                    () = context.silence.notified(), if !is_probe => return Ok(Some(End::Silent)),
                };
                match event {
                    Ok(Some(event)) => {
                        let reached = event.version().map(str::to_owned);
                        handler.handle(context, collection, event).await;
                        // Only now: a change that waits for room in the channel may yet be dropped.
                        if let Some(reached) = reached {
                            seen.set(version(Some(&reached)));
                            cursor.version = reached;
                        }
                    }
                    Ok(None) => return Ok(None),
                    Err(ApiError::Timeout(_)) if !is_probe => return Ok(Some(End::Silent)),
                    Err(error) => return Err(error),
                }
            }
        };
        let ended = select! {
            ended = deliver => ended,
            Err(error) = self.supervise(&cursor.outage, &seen), if !is_probe => Err(error),
        };
        if opened.elapsed() >= STEADY && !is_probe && cursor.outage.get().is_none() {
            retry.reset();
            cursor.bad_answers = 0;
        }
        if let Some(end) = ended? {
            return Ok(end);
        }
        // One that ran its course was no shorter for having started late.
        let lasted = if asked.elapsed() >= length { length } else { opened.elapsed() };
        if lasted < ACCEPTED {
            return Err(ApiError::Malformed("the watch was closed at once".into()));
        }
        self.confirm(&cursor.outage, &seen).await?;
        Ok(End::Closed(pause_after(lasted, length)))
    }

    /// Runs beside a watch, and fails if that cannot be trusted.
    async fn supervise(
        &self,
        outage: &Cell<Option<Outage>>,
        seen: &Cell<Option<Version>>,
    ) -> Result<Infallible, ApiError> {
        sleep(ACCEPTED).await;
        loop {
            self.confirm(outage, seen).await?;
            match self.checks_etcd() {
                true => sleep_until(self.context.etcd.due()).await,
                false => pending().await,
            }
        }
    }

    /// Reports the kind as current, after any check of etcd that is called for.
    async fn confirm(
        &self,
        outage: &Cell<Option<Outage>>,
        seen: &Cell<Option<Version>>,
    ) -> Result<(), ApiError> {
        let (etcd, now) = (&self.context.etcd, Instant::now());
        match outage.get() {
            Some(outage) if self.need == Need::Required => {
                etcd.check(outage.last_failure, outage.seen).await?;
            }
            _ if self.checks_etcd() && etcd.due() <= now => etcd.check(now, seen.get()).await?,
            _ => {}
        }
        outage.set(None);
        self.report(Status::Current).await;
        Ok(())
    }

    /// The regular check lists Nodes, and only versions of one kind are sure to be comparable.
    fn checks_etcd(&self) -> bool {
        self.collection.kind == &node::KIND
    }

    async fn recover(&self, mut cursor: Cursor, error: &ApiError, retry: &mut Retry) -> Step {
        let now = Instant::now();
        let first =
            Outage { first_failure: now, last_failure: now, seen: version(Some(&cursor.version)) };
        let outage = Outage { last_failure: now, ..cursor.outage.get().unwrap_or(first) };
        cursor.outage.set(Some(outage));
        cursor.bad_answers += u32::from(error.is_bad_answer());
        self.fail("watch", error).await;

        let is_gone = error.is(StatusCode::GONE);
        sleep(match is_gone && cursor.listed.elapsed() > STEADY {
            // The server is there, and every other client has been told the same.
            true => between(Duration::ZERO, secs(2)),
            false => self.wait(error, retry),
        })
        .await;
        // 504 is how the server says that it has yet to reach the version.
        let needs_list = is_gone
            || error.is(StatusCode::GATEWAY_TIMEOUT)
            || self.is_withheld(error)
            || cursor.bad_answers >= MAX_BAD_ANSWERS
            || outage.first_failure.elapsed() > MAX_RESUME_AGE;
        if needs_list { Step::List } else { Step::Watch(cursor) }
    }

    /// Whether this is an optional kind that is not installed or not allowed.
    fn is_withheld(&self, error: &ApiError) -> bool {
        self.need == Need::Optional && !matches!(unavailable(error), Unavailable::Failed(_))
    }

    fn wait(&self, error: &ApiError, retry: &mut Retry) -> Duration {
        let wait = error.wait(retry);
        if self.is_withheld(error) { between(secs(30), secs(60)) } else { wait }
    }

    async fn fail(&self, verb: &str, error: &ApiError) {
        if self.need == Need::Optional {
            return self.report(Status::Unavailable(unavailable(error))).await;
        }
        self.context.suspect_watches(error);
        let (permission, place) = (self.collection.kind.permission(), &self.context.api.place);
        self.report(Status::Stale(format!("cannot {verb} {permission} in {place}: {error}"))).await;
    }

    async fn report(&self, status: Status) {
        self.context.changes.send(Change::Status(self.collection.kind, status)).await;
    }
}

/// A server that shuts down ends every agent's watch at once, and a proxy may keep ending them.
fn pause_after(lasted: Duration, asked: Duration) -> Duration {
    match lasted {
        _ if lasted + ACCEPTED >= asked => Duration::ZERO,
        _ if lasted < STEADY => between(secs(2), secs(5)),
        _ => between(Duration::ZERO, secs(1)),
    }
}
