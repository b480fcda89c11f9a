//! The four endpoints. They serve the last snapshot, and wait for neither a round nor the API server.

use std::{
    cell::{OnceCell, RefCell, RefMut},
    collections::VecDeque,
    convert::Infallible,
    io, net,
    rc::Rc,
    sync::{Arc, Weak},
    thread,
    time::Duration,
};

use anyhow::Result;
use bytes::{Buf, Bytes, buf::Chain};
use http_body_util::Full;
use hyper::{Method, Response, StatusCode, header, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use jiff::Timestamp;
use nodemuster_core::{advice::Kubectl, ownership::Ownership};
use tokio::{
    net::{TcpListener, TcpStream},
    runtime,
    sync::watch,
    task::{JoinHandle, LocalSet, spawn_local, yield_now},
    time::{sleep, timeout},
};

use super::{
    json::Document,
    metrics::{process, verdicts},
};
use crate::{
    api::client::Counters,
    failure::failure,
    pace::secs,
    runtime::snapshot::{Results, Snapshot},
};

const MAX_CONNECTIONS: usize = 64;
const HEADER_TIMEOUT: Duration = secs(10);
const CONNECTION_TIMEOUT: Duration = secs(30);
const MAX_HEADER_BYTES: usize = 16 << 10;

const TEXT: &str = "text/plain; charset=utf-8";

/// What the endpoints serve.
pub struct Site {
    component: &'static str,
    started: Timestamp,
    snapshots: watch::Receiver<Snapshot>,
    counters: Arc<Counters>,
    bodies: RefCell<Bodies>,
}

/// Each is made once for one round's results, so that many readers cost no more than one.
#[derive(Default)]
struct Bodies {
    of: Weak<Results>,
    metrics: OnceCell<Bytes>,
    /// One while out of sync, one while in sync.
    report: [OnceCell<Bytes>; 2],
}

impl Site {
    pub fn new(
        component: &'static str,
        snapshots: watch::Receiver<Snapshot>,
        counters: Arc<Counters>,
    ) -> Self {
        Self {
            component,
            started: Timestamp::now(),
            snapshots,
            counters,
            bodies: RefCell::default(),
        }
    }

    fn bodies(&self, results: &Arc<Results>) -> RefMut<'_, Bodies> {
        let (mut bodies, of) = (self.bodies.borrow_mut(), Arc::downgrade(results));
        if !bodies.of.ptr_eq(&of) {
            *bodies = Bodies { of, ..Bodies::default() };
        }
        bodies
    }

    fn verdict_series(&self, results: &Arc<Results>) -> Bytes {
        self.bodies(results).metrics.get_or_init(|| verdicts::render(results).into()).clone()
    }

    fn report(&self, results: &Arc<Results>, synced: bool) -> Bytes {
        let render = || {
            let (kubectl, mut body) = (Kubectl::default(), vec![]);
            let agents = results.ownership.as_ref().map(Ownership::agents);
            let document = Document::of_report(&results.report, false, &kubectl);
            // Writing to memory cannot fail.
            let _ = document.about(None, results.at).served(synced, agents).write(&mut body);
            body.into()
        };
        self.bodies(results).report[usize::from(synced)].get_or_init(render).clone()
    }
}

pub async fn bind(address: &str) -> Result<net::TcpListener> {
    let bound = match address.strip_prefix(':').and_then(|port| port.parse::<u16>().ok()) {
        // The first takes IPv4 as well, where the kernel has IPv6 at all.
        Some(port) => match TcpListener::bind(("::", port)).await {
            Err(error) if error.kind() != std::io::ErrorKind::AddrInUse => {
                TcpListener::bind(("0.0.0.0", port)).await
            }
            bound => bound,
        },
        None => TcpListener::bind(address).await,
    };
    bound.and_then(TcpListener::into_std).map_err(|error| {
        failure(
            format!("cannot listen on {address}: {error}"),
            "give --listen a free HOST:PORT or :PORT",
        )
    })
}

/// Serves on a thread of its own, so that no round delays an answer, however long it takes.
pub fn start(listener: net::TcpListener, site: Site) -> io::Result<()> {
    let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
    let listener = {
        let _context = runtime.enter();
        TcpListener::from_std(listener)?
    };
    let serve = move || LocalSet::new().block_on(&runtime, accept(listener, Rc::new(site)));
    thread::Builder::new().name("http".into()).spawn(serve).map(drop)
}

/// Makes room for each new connection by dropping the oldest, so that clients which never finish
/// cannot lock out the kubelet's probes.
async fn accept(listener: TcpListener, site: Rc<Site>) {
    let mut open = VecDeque::<JoinHandle<()>>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        open.retain(|connection| !connection.is_finished());
        if open.len() >= MAX_CONNECTIONS {
            open.pop_front().inspect(JoinHandle::abort);
        }
        open.push_back(spawn_local(answer(stream, site.clone())));
        // Lets it be served before a flood can push it out.
        yield_now().await;
    }
}

async fn answer(stream: TcpStream, site: Rc<Site>) {
    let service = service_fn(|request| {
        std::future::ready(Ok::<_, Infallible>(respond(
            request.method(),
            request.uri().path(),
            &site,
        )))
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(MAX_HEADER_BYTES)
        .keep_alive(false)
        .half_close(true)
        .writev(true)
        .serve_connection(TokioIo::new(stream), service);
    // A client's failure is its own.
    let _ = timeout(CONNECTION_TIMEOUT, connection).await;
}

type Body = Full<Chain<Bytes, Bytes>>;

pub fn respond(method: &Method, path: &str, site: &Site) -> Response<Body> {
    let text = |status, text: String| reply(status, TEXT, Bytes::new(), text);
    if method != Method::GET && method != Method::HEAD {
        let mut response = text(StatusCode::METHOD_NOT_ALLOWED, "only GET and HEAD\n".into());
        response.headers_mut().insert(header::ALLOW, header::HeaderValue::from_static("GET, HEAD"));
        return response;
    }
    let snapshot = site.snapshots.borrow().clone();
    match (path, &snapshot.results) {
        ("/metrics", results) => {
            let verdicts = results.as_ref().map(|results| site.verdict_series(results));
            let process = process::render(site.component, site.started, &snapshot, &site.counters);
            let format = "text/plain; version=0.0.4; charset=utf-8";
            reply(StatusCode::OK, format, verdicts.unwrap_or_default(), process)
        }
        ("/healthz", _) | ("/readyz", Some(_)) => text(StatusCode::OK, "ok\n".into()),
        ("/report", Some(results)) => {
            let report = site.report(results, snapshot.synced);
            reply(StatusCode::OK, "application/json", report, String::new())
        }
        ("/readyz" | "/report", None) => {
            let waiting = format!("waiting for the first sync\n{}", snapshot.waiting_for);
            text(StatusCode::SERVICE_UNAVAILABLE, waiting)
        }
        _ => text(StatusCode::NOT_FOUND, "try /metrics, /report, /healthz or /readyz\n".into()),
    }
}

fn reply(
    status: StatusCode,
    content_type: &'static str,
    shared: Bytes,
    own: String,
) -> Response<Body> {
    let mut response = Response::new(Full::new(shared.chain(Bytes::from(own))));
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, header::HeaderValue::from_static(content_type));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, header::HeaderValue::from_static("nosniff"));
    response
}
