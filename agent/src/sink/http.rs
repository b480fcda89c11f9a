//! The four endpoints. They serve the last verdicts, and never wait on the API server.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, VecDeque},
    convert::Infallible,
    rc::Rc,
    time::Duration,
};

use anyhow::Result;
use bytes::{Buf, Bytes, buf::Chain};
use http_body_util::Full;
use hyper::{Method, Response, StatusCode, header, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use nodemuster_core::{Report, advice::Kubectl};
use tokio::{
    net::{TcpListener, TcpStream},
    task::{JoinHandle, spawn_local, yield_now},
    time::{sleep, timeout},
};

use super::{
    json::Document,
    metrics::{self, Vitals},
};
use crate::{failure::failure, pace::secs};

const MOST_CONNECTIONS: usize = 64;
const HEADER_DEADLINE: Duration = secs(10);
const CONNECTION_DEADLINE: Duration = secs(30);
const MOST_HEADER_BYTES: usize = 16 << 10;

const TEXT: &str = "text/plain; charset=utf-8";

/// One round's verdicts. Each body is made once, so that many readers cost no more than one.
#[derive(Default)]
pub struct Published {
    pub report: Report,
    /// From `cluster`: each node that should have an agent, and whether it has a ready one.
    pub agents: Option<BTreeMap<String, bool>>,
    metrics: OnceCell<Bytes>,
    /// One while out of sync, one while in sync.
    json: [OnceCell<Bytes>; 2],
}

impl Published {
    pub fn new(report: Report, agents: Option<BTreeMap<String, bool>>) -> Self {
        Self { report, agents, ..Self::default() }
    }

    fn metrics(&self) -> Bytes {
        self.metrics
            .get_or_init(|| metrics::of_report(&self.report, self.agents.as_ref()).into())
            .clone()
    }

    fn json(&self, synced: bool) -> Bytes {
        let render = || {
            let (kubectl, mut body) = (Kubectl::default(), vec![]);
            let document = Document::of_report(&self.report, false, &kubectl)
                .served(synced, self.agents.as_ref());
            // Writing to memory cannot fail.
            let _ = document.write(&mut body);
            body.into()
        };
        self.json[usize::from(synced)].get_or_init(render).clone()
    }
}

/// What the endpoints serve.
pub trait Site: 'static {
    /// Before the first verdicts, what they wait for.
    fn published(&self) -> Result<Rc<Published>, String>;

    fn vitals(&self) -> Vitals;
}

pub async fn bind(address: &str) -> Result<TcpListener> {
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
    bound.map_err(|error| {
        failure(
            format!("cannot listen on {address}: {error}"),
            "give --listen a free HOST:PORT or :PORT",
        )
    })
}

/// Makes room for each new connection by dropping the oldest, so that clients which never finish
/// cannot lock out the kubelet's probes.
pub async fn serve(listener: TcpListener, site: Rc<impl Site>) {
    let mut open = VecDeque::<JoinHandle<()>>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        open.retain(|connection| !connection.is_finished());
        if open.len() >= MOST_CONNECTIONS {
            open.pop_front().inspect(JoinHandle::abort);
        }
        open.push_back(spawn_local(answer(stream, site.clone())));
        // Lets it be served before a flood can push it out.
        yield_now().await;
    }
}

async fn answer(stream: TcpStream, site: Rc<impl Site>) {
    let service = service_fn(|request| {
        std::future::ready(Ok::<_, Infallible>(respond(
            request.method(),
            request.uri().path(),
            &*site,
        )))
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_DEADLINE)
        .max_buf_size(MOST_HEADER_BYTES)
        .keep_alive(false)
        .half_close(true)
        .writev(true)
        .serve_connection(TokioIo::new(stream), service);
    // A client's failure is its own.
    let _ = timeout(CONNECTION_DEADLINE, connection).await;
}

type Body = Full<Chain<Bytes, Bytes>>;

fn respond(method: &Method, path: &str, site: &impl Site) -> Response<Body> {
    let text = |status, text: String| reply(status, TEXT, Bytes::new(), text);
    if method != Method::GET && method != Method::HEAD {
        let mut response = text(StatusCode::METHOD_NOT_ALLOWED, "only GET and HEAD\n".into());
        response.headers_mut().insert(header::ALLOW, header::HeaderValue::from_static("GET, HEAD"));
        return response;
    }
    match (path, site.published()) {
        ("/metrics", published) => {
            let verdicts = published.map(|published| published.metrics()).unwrap_or_default();
            let format = "text/plain; version=0.0.4; charset=utf-8";
            reply(StatusCode::OK, format, verdicts, metrics::of_vitals(&site.vitals()))
        }
        ("/healthz", _) | ("/readyz", Ok(_)) => text(StatusCode::OK, "ok\n".into()),
        ("/report", Ok(published)) => reply(
            StatusCode::OK,
            "application/json",
            published.json(site.vitals().synced),
            String::new(),
        ),
        ("/readyz" | "/report", Err(waiting)) => {
            text(StatusCode::SERVICE_UNAVAILABLE, format!("waiting for the first sync\n{waiting}"))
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
