//! A scripted API server, in process: a store with lists, watches and Events, and faults on demand.
//!
//! Where it plays etcd's part, it does as Kubernetes 1.34 was seen to: see `tests/faults`.

use std::{
    collections::BTreeMap,
    io,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use http_body_util::StreamBody;
use hyper::{Response, body::Frame, header};
use kube::client::Body;
use serde_json::{Value, json};
use tokio::{
    select,
    sync::{broadcast, mpsc, watch},
    time::{Instant, interval_at, sleep, sleep_until},
};

use super::{request::Request, store::Store};
use crate::pace::secs;

#[derive(Clone, Debug)]
pub enum Fault {
    /// The connection is refused.
    Refuse,
    /// No answer begins.
    Hang,
    /// An answer begins, and does not go on.
    Stall,
    /// An answer begins, and the connection is reset.
    Sever,
    /// An answer that never ends, a byte every few seconds.
    Trickle,
    Delay(Duration),
    /// The request takes effect, and the connection is reset.
    LoseAnswer,
    Status(u16),
    RetryAfter(u64),
    /// This status code, with a body that is no `Status`.
    Raw(u16, &'static str),
    /// A watch that holds only an `ERROR` with this code.
    ErrorEvent(u16),
}

/// What can happen to an open watch.
#[derive(Clone, Copy, Debug)]
pub enum Mishap {
    Ends,
    IsReset,
    GoesSilent,
    Fails(u16),
}

type Filter = Box<dyn Fn(&Request) -> bool + Send>;
type Answer = Response<StreamBody<BoxStream<'static, io::Result<Frame<Bytes>>>>>;

#[derive(Default)]
pub struct State {
    pub store: Store,
    /// What cached reads are served from, where the cache lags.
    pub lagging_cache: Option<Store>,
    /// Cut off from etcd: watches stay open with no events, and only cached reads are answered.
    pub is_cut_off: bool,
    /// Fewer objects in a page than the client asks for.
    pub page_size: Option<usize>,
    pub requests: Vec<Request>,
    faults: Vec<(Filter, Fault)>,
}

#[derive(Clone)]
pub struct Server {
    state: Arc<Mutex<State>>,
    changed: watch::Sender<()>,
    mishaps: broadcast::Sender<(&'static str, Mishap)>,
}

impl Server {
    pub fn new() -> Self {
        let mishaps = broadcast::Sender::new(16);
        Self { state: Arc::default(), changed: watch::Sender::default(), mishaps }
    }

    /// Open watches hear of whatever is changed through it.
    pub fn edit(&self) -> MutexGuard<'_, State> {
        self.changed.send_replace(());
        self.state()
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn inject(&self, filter: impl Fn(&Request) -> bool + Send + 'static, fault: Fault) {
        self.state().faults.push((Box::new(filter), fault));
    }

    pub fn heal(&self) {
        self.state().faults.clear();
    }

    /// For the open watches on `resource`, or on all with `*`.
    pub fn befall(&self, resource: &'static str, mishap: Mishap) {
        self.mishaps.send((resource, mishap)).expect("a watch is open");
    }

    pub fn client(&self) -> kube::Client {
        let server = self.clone();
        kube::Client::new(
            tower::service_fn(move |request| server.clone().serve(request)),
            "default",
        )
    }

    async fn serve(self, request: hyper::Request<Body>) -> io::Result<Answer> {
        let request = Request::read(request).await;
        let fault = {
            let mut state = self.state();
            state.requests.push(request.clone());
            let fault = state.faults.iter().find(|(filter, _)| filter(&request));
            let needs_etcd = request.verb != "watch" && request.version().is_none();
            let hangs = (state.is_cut_off && needs_etcd).then_some(Fault::Hang);
            fault.map(|(_, fault)| fault.clone()).or(hangs)
        };
        let begun = || stream::iter([Ok(Bytes::from("{"))]);
        let reset = || io::Error::from(io::ErrorKind::ConnectionReset);
        match fault {
            None => Ok(self.answer(request)),
            Some(Fault::Refuse) => Err(io::ErrorKind::ConnectionRefused.into()),
            Some(Fault::Hang) => std::future::pending().await,
            Some(Fault::Stall) => Ok(streamed(200, begun().chain(stream::pending()))),
            Some(Fault::Sever) => Ok(streamed(200, begun().chain(stream::iter([Err(reset())])))),
            Some(Fault::Trickle) => {
                let spaces = stream::repeat(()).then(async |()| sleep(secs(5)).await);
                Ok(streamed(200, begun().chain(spaces.map(|()| Ok(" ".into())))))
            }
            Some(Fault::Delay(delay)) => {
                sleep(delay).await;
                Ok(self.answer(request))
            }
            Some(Fault::LoseAnswer) => {
                self.answer(request);
                Err(reset())
            }
            Some(Fault::Status(code)) => Ok(whole(code, status(code))),
            Some(Fault::RetryAfter(seconds)) => {
                let mut answer = whole(429, "Too many requests, please try again later.");
                answer.headers_mut().insert(header::RETRY_AFTER, seconds.into());
                Ok(answer)
            }
            Some(Fault::Raw(code, body)) => Ok(whole(code, body)),
            Some(Fault::ErrorEvent(code)) => Ok(whole(200, line("ERROR", &status(code)))),
        }
    }

    fn answer(&self, request: Request) -> Answer {
        let mut state = if request.is_write() { self.edit() } else { self.state() };
        let State { store, lagging_cache, page_size, .. } = &mut *state;
        if !store.is_installed(&request.resource) {
            return whole(404, "404 page not found");
        }
        let cache = lagging_cache.as_ref().filter(|_| request.version().is_some()).unwrap_or(store);
        let answer = match request.verb {
            "watch" => return self.watch(request),
            _ if request.version() > Some(cache.version) => Err(504),
            "get" => cache.get(&request).ok_or(404),
            "list" => Ok(cache.list(&request, *page_size)),
            _ => store.write(&request),
        };
        answer.map_or_else(|code| whole(code, status(code)), |object| whole(200, object))
    }

    fn watch(&self, request: Request) -> Answer {
        let (lines, body) = mpsc::unbounded_channel();
        let (mut changed, mut mishaps) = (self.changed.subscribe(), self.mishaps.subscribe());
        let end = Instant::now() + secs(request.query["timeoutSeconds"].parse().unwrap());
        let mut bookmarks = interval_at(Instant::now() + secs(60), secs(60));
        let (server, mut version) = (self.clone(), request.version().unwrap());
        tokio::spawn(async move {
            let send = |kind: &str, object: &Value| drop(lines.send(Ok(line(kind, object).into())));
            loop {
                {
                    let state = server.state();
                    if !state.is_cut_off {
                        state
                            .store
                            .changes(&request, version)
                            .for_each(|(kind, it)| send(kind, it));
                        version = version.max(state.store.version);
                    }
                }
                select! {
                    biased;
                    () = lines.closed() => return,
                    Ok((resource, mishap)) = mishaps.recv() => match mishap {
                        _ if resource != "*" && resource != request.resource => {}
                        Mishap::Ends => return,
                        Mishap::IsReset => return drop(lines.send(Err(io::ErrorKind::ConnectionReset.into()))),
                        Mishap::GoesSilent => return lines.closed().await,
                        Mishap::Fails(code) => return send("ERROR", &status(code)),
                    },
                    _ = changed.changed() => {}
                    () = sleep_until(end) => return,
                    _ = bookmarks.tick() => {
                        send("BOOKMARK", &json!({"metadata": {"resourceVersion": version.to_string()}}));
                    }
                }
            }
        });
        streamed(200, stream::unfold(body, async |mut body| Some((body.recv().await?, body))))
    }
}

fn status(code: u16) -> Value {
    let reasons = BTreeMap::from([(403, "Forbidden"), (404, "NotFound"), (409, "AlreadyExists")]);
    let reason = reasons.get(&code).unwrap_or(&"");
    json!({"kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": "scripted"})
}

fn line(kind: &str, object: &Value) -> String {
    format!("{}\n", json!({"type": kind, "object": object}))
}

/// In chunks that end anywhere, as on a network.
fn whole(code: u16, body: impl ToString) -> Answer {
    let body = body.to_string();
    let chunks: Vec<_> =
        body.as_bytes().chunks(61).map(|it| Ok(Bytes::copy_from_slice(it))).collect();
    streamed(code, stream::iter(chunks))
}

fn streamed(
    code: u16,
    chunks: impl stream::Stream<Item = io::Result<Bytes>> + Send + 'static,
) -> Answer {
    let body = StreamBody::new(chunks.map(|chunk| chunk.map(Frame::data)).boxed());
    Response::builder().status(code).body(body).unwrap()
}
