//! Following one collection for good: list, watch, and start again whenever that fails.

use std::{rc::Rc, time::Duration};

use hyper::StatusCode;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep};

use super::{
    api::{Api, ApiError, next_chunk},
    resource::{Item, Resource},
    view::View,
};
use crate::pace::{Retry, between, secs};

/// Bookmarks come about once a minute, so a watch that is quiet for longer may be dead.
const QUIET: Duration = secs(80);
/// A watch that the server is asked to end after `PROBE` shows whether it is still there.
const PROBE: Duration = secs(2);
const PROBE_DEADLINE: Duration = secs(10);
/// A watch that lasts this long was accepted, and has replayed what was missed.
const PROVEN: Duration = secs(1);
/// A watch that lasts this long ends a run of failures.
const STEADY: Duration = secs(10);
/// After this many watches in a row that the server answers badly, the version is the suspect.
const BAD_ANSWERS: u32 = 5;
const LONGEST_LINE: usize = 32 << 20;

/// A server that shuts down ends every agent's watch at once, and a proxy may keep ending them.
fn pause_after(lasted: Duration, asked: Duration) -> Duration {
    match lasted {
        _ if lasted + PROVEN >= asked => Duration::ZERO,
        _ if lasted < STEADY => between(secs(2), secs(5)),
        _ => between(Duration::ZERO, secs(1)),
    }
}

/// What becomes of a collection's objects.
pub trait Follower {
    /// Takes in the collection as it stands, and gives the version to watch from.
    async fn list(
        &self,
        api: &Api,
        resource: &Resource,
        last_seen: Option<&str>,
    ) -> Result<String, ApiError>;

    fn update(&self, resource: &Resource, item: Item, deleted: bool);
}

/// Keeps a copy of `resource` in `view`.
pub fn mirror(api: &Rc<Api>, view: &Rc<View>, resource: Resource) {
    follow(api, view, resource, view.clone());
}

impl Follower for Rc<View> {
    /// Refills in place, so that a large cluster is never held twice. The view is stale meanwhile.
    async fn list(
        &self,
        api: &Api,
        resource: &Resource,
        last_seen: Option<&str>,
    ) -> Result<String, ApiError> {
        let mut is_first = true;
        let take = |page: Vec<Item>| {
            if std::mem::take(&mut is_first) {
                self.clear(resource.kind);
            }
            page.into_iter().for_each(|item| self.apply(resource.kind, item));
        };
        resource.list(api, last_seen, take).await
    }

    fn update(&self, resource: &Resource, item: Item, deleted: bool) {
        if deleted { self.remove(resource.kind, item) } else { self.apply(resource.kind, item) }
    }
}

pub fn follow(
    api: &Rc<Api>,
    view: &Rc<View>,
    resource: Resource,
    follower: impl Follower + 'static,
) {
    view.expect(resource.plural());
    let (api, view) = (api.clone(), view.clone());
    let feed = Feed {
        api,
        view,
        resource,
        follower,
        version: None,
        listed: None,
        probing: false,
        bad_answers: 0,
        retry: Retry::default(),
    };
    tokio::task::spawn_local(feed.run());
}

struct Feed<F> {
    api: Rc<Api>,
    view: Rc<View>,
    resource: Resource,
    follower: F,
    /// The last version seen.
    version: Option<String>,
    /// When the list that the watches carry on was made; `None` while one is needed.
    listed: Option<Instant>,
    probing: bool,
    bad_answers: u32,
    retry: Retry,
}

impl<F: Follower> Feed<F> {
    async fn run(mut self) {
        loop {
            let (verb, result) = match self.listed {
                None => ("list", self.list().await),
                Some(_) => ("watch", self.watch().await),
            };
            if let Err(error) = result {
                let wait = self.recover_from(&error);
                let permission = self.resource.permission();
                self.view.fail(
                    self.resource.plural(),
                    format!("cannot {verb} {permission} in {}: {error}", self.api.place),
                );
                sleep(wait).await;
            }
        }
    }

    /// Decides how to go on, and gives the time to wait first.
    fn recover_from(&mut self, error: &ApiError) -> Duration {
        let is_bad_answer =
            matches!(error, ApiError::Garbled(_) | ApiError::Refused { code: 500.., .. });
        self.bad_answers += u32::from(is_bad_answer);
        if matches!(error, ApiError::Silence(_)) {
            self.api.silence.notify_waiters();
        }
        // 504 is how the server says that it has yet to reach the version, as after a restore.
        let is_ahead = error.is(StatusCode::GATEWAY_TIMEOUT);
        if is_ahead {
            self.version = None;
        }
        let Some(listed) = self.listed else { return error.wait(&mut self.retry) };
        let is_gone = error.is(StatusCode::GONE);
        if is_gone || is_ahead || self.bad_answers >= BAD_ANSWERS {
            (self.listed, self.bad_answers) = (None, 0);
        }
        match is_gone && listed.elapsed() > STEADY {
            // The server is there, and every other client has been told the same.
            true => between(Duration::ZERO, secs(2)),
            false => error.wait(&mut self.retry),
        }
    }

    async fn list(&mut self) -> Result<(), ApiError> {
        let listed = self.follower.list(&self.api, &self.resource, self.version.as_deref()).await;
        self.version = Some(listed?);
        (self.listed, self.bad_answers) = (Some(Instant::now()), 0);
        // After a failure it takes a working watch, or a broken one would make the view flicker.
        if !self.retry.is_failing() {
            self.view.confirm(self.resource.plural());
        }
        Ok(())
    }

    /// `Ok` means that another watch can carry on from this one with nothing missed.
    async fn watch(&mut self) -> Result<(), ApiError> {
        let length = if self.probing { PROBE } else { between(secs(300), secs(600)) };
        let url = self.resource.url(&[
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", self.version.as_deref().unwrap_or_default()),
            ("timeoutSeconds", &length.as_secs().to_string()),
        ]);
        let asked = Instant::now();
        let mut body = self.api.open(&url, self.resource.accept()).await?;
        let (opened, mut pending, mut is_proven) = (Instant::now(), Vec::new(), false);
        loop {
            let age = opened.elapsed();
            if age >= STEADY {
                self.retry.reset();
                self.bad_answers = 0;
            }
            if !is_proven && !self.probing && age >= PROVEN {
                is_proven = true;
                self.view.confirm(self.resource.plural());
            }
            let patience = match (self.probing, is_proven) {
                (true, _) => PROBE_DEADLINE,
                (false, false) => PROVEN - age,
                (false, true) => QUIET,
            };
            let next = tokio::select! {
                next = next_chunk(&mut body, patience) => next,
                // What silenced another watch may have silenced this one.
                () = self.api.silence.notified(), if is_proven => Err(ApiError::Silence(age)),
            };
            match next {
                Ok(Some(chunk)) => {
                    self.take_lines(&mut pending, &chunk)?;
                    self.probing = false;
                }
                Err(ApiError::Silence(_)) if !self.probing && !is_proven => {}
                Err(ApiError::Silence(_)) if !self.probing => {
                    self.retry.reset();
                    self.probing = true;
                    self.api.reconnect().await;
                    return Ok(());
                }
                ended => {
                    if opened.elapsed() >= STEADY && !self.probing {
                        self.retry.reset();
                    }
                    // One that ran its course was no shorter for having started late.
                    let lasted = if asked.elapsed() >= length { length } else { opened.elapsed() };
                    ended.and_then(|_| self.closed(lasted, &pending))?;
                    sleep(pause_after(lasted, length)).await;
                    return Ok(());
                }
            }
        }
    }

    /// Judges a watch that the server has ended.
    fn closed(&mut self, lasted: Duration, pending: &[u8]) -> Result<(), ApiError> {
        if !pending.trim_ascii().is_empty() {
            // A refusal may come as a last line with no end.
            self.take_line(pending)?;
        }
        if lasted < PROVEN {
            return Err(ApiError::Garbled("the watch was closed at once".into()));
        }
        self.probing = false;
        self.view.confirm(self.resource.plural());
        Ok(())
    }

    fn take_lines(&mut self, pending: &mut Vec<u8>, chunk: &[u8]) -> Result<(), ApiError> {
        for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
            pending.extend_from_slice(piece);
            if pending.len() > LONGEST_LINE {
                return Err(ApiError::Garbled("a watch event does not end".into()));
            }
            if piece.ends_with(b"\n") {
                let line = std::mem::take(pending);
                if !line.trim_ascii().is_empty() {
                    self.take_line(&line)?;
                }
            }
        }
        Ok(())
    }

    fn take_line(&mut self, line: &[u8]) -> Result<(), ApiError> {
        #[derive(Deserialize)]
        struct Event<'a> {
            r#type: &'a str,
            #[serde(borrow)]
            object: &'a RawValue,
        }
        let Event { r#type, object } = serde_json::from_slice(line)?;
        if r#type == "ERROR" {
            return Err(ApiError::from_status(None, object.get().as_bytes(), None));
        }
        let mut item = self.resource.read(object);
        self.version = item.version.take().or(self.version.take());
        if r#type != "BOOKMARK" {
            self.follower.update(&self.resource, item, r#type == "DELETED");
        }
        Ok(())
    }
}
