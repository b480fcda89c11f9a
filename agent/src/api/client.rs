//! Requests to the API server, each with a deadline.

use std::{
    cell::{Cell, RefCell},
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::{StatusCode, header};
use kube::client::Body;
use tokio::time::{Instant, timeout};

use super::{connect::connect, error::ApiError};
use crate::{cli::Access, pace::secs};

/// A page of a list is far smaller, and far quicker.
const MAX_BODY_BYTES: usize = 512 << 20;
const BODY_TIMEOUT: Duration = secs(120);
/// Requests that fail together share one new client.
const RECONNECT_INTERVAL: Duration = secs(2);

/// As [`kube::core::Request`] builds one.
pub type Request = hyper::Request<Vec<u8>>;

type Connecting = Pin<Box<dyn Future<Output = anyhow::Result<kube::Client>>>>;

/// What the metrics say of the traffic. Another thread reads them.
#[derive(Default)]
pub struct Counters {
    pub requests: AtomicU64,
    pub failures: AtomicU64,
    pub event_writes: AtomicU64,
    pub event_failures: AtomicU64,
}

/// Marks a request for an optional kind, to which 403 is an answer and no failure.
#[derive(Clone, Copy)]
pub struct MayBeForbidden;

pub struct Api {
    client: RefCell<kube::Client>,
    connected: Cell<Instant>,
    connect: Box<dyn Fn() -> Connecting>,
    /// How long the server may take to start an answer, or to go on with one.
    timeout: Duration,
    /// Words for which cluster this is.
    pub place: String,
    pub counters: Arc<Counters>,
}

impl Api {
    pub async fn connect(access: &Access, timeout: Duration) -> anyhow::Result<Self> {
        let (client, place) = connect(access, timeout).await?;
        let access = access.clone();
        Ok(Self::new(client, place, timeout, move || {
            let access = access.clone();
            Box::pin(async move { Ok(connect(&access, timeout).await?.0) })
        }))
    }

    /// `connect` makes the client that replaces `client` after a 401 or a timeout.
    pub fn new(
        client: kube::Client,
        place: String,
        timeout: Duration,
        connect: impl Fn() -> Connecting + 'static,
    ) -> Self {
        Self {
            client: client.into(),
            connected: Instant::now().into(),
            connect: Box::new(connect),
            timeout,
            place,
            counters: Arc::default(),
        }
    }

    /// The body of a successful answer, as it arrives.
    pub async fn open(&self, request: Request) -> Result<Body, ApiError> {
        self.counters.requests.fetch_add(1, Relaxed);
        let may_be_forbidden = request.extensions().get::<MayBeForbidden>().is_some();
        let error = match self.exchange(request).await {
            Ok(body) => return Ok(body),
            Err(error) => error,
        };
        let is_expected = error.is(StatusCode::NOT_FOUND)
            || error.is(StatusCode::CONFLICT)
            || (may_be_forbidden && error.is(StatusCode::FORBIDDEN));
        self.counters.failures.fetch_add(u64::from(!is_expected), Relaxed);
        if error.is(StatusCode::UNAUTHORIZED) || matches!(error, ApiError::Timeout(_)) {
            self.reconnect().await;
        }
        Err(error)
    }

    /// The whole body of a successful answer.
    pub async fn send(&self, request: Request) -> Result<Vec<u8>, ApiError> {
        let mut body = vec![];
        self.send_into(request, &mut body).await.map(|()| body)
    }

    /// The same, into a buffer that has served before. A new one for each page of a long list
    /// would leave holes in the heap, between the records that are kept.
    pub async fn send_into(&self, request: Request, buffer: &mut Vec<u8>) -> Result<(), ApiError> {
        self.collect(self.open(request).await?, buffer).await
    }

    /// The same, with `None` for an object that does not exist.
    pub async fn find(&self, request: Request) -> Result<Option<Vec<u8>>, ApiError> {
        match self.send(request).await {
            Err(error) if error.is_not_found() => Ok(None),
            found => found.map(Some),
        }
    }

    /// Reads the credentials afresh, and drops idle connections, which may have gone silent too.
    pub async fn reconnect(&self) {
        if self.connected.get().elapsed() > RECONNECT_INTERVAL {
            self.connected.set(Instant::now());
            match (self.connect)().await {
                Ok(client) => drop(self.client.replace(client)),
                Err(error) => tracing::debug!(%error, "keeping the old connection settings"),
            }
        }
    }

    async fn exchange(&self, request: Request) -> Result<Body, ApiError> {
        let client = self.client.borrow().clone();
        let sent = timeout(self.timeout, client.send(request.map(Body::from))).await;
        let (head, body) = sent.map_err(|_| ApiError::Timeout(self.timeout))??.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let retry_after = head.headers.get(header::RETRY_AFTER);
        let retry_after = retry_after.and_then(|value| value.to_str().ok()?.parse().ok());
        let mut reason = vec![];
        // The status code stands even if the reason is cut short.
        let _ = self.collect(body, &mut reason).await;
        Err(ApiError::refused(Some(head.status), &reason, retry_after.map(secs)))
    }

    async fn collect(&self, mut body: Body, bytes: &mut Vec<u8>) -> Result<(), ApiError> {
        let started = Instant::now();
        bytes.clear();
        while let Some(chunk) = next_chunk(&mut body, self.timeout).await? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > MAX_BODY_BYTES || started.elapsed() > BODY_TIMEOUT {
                return Err(ApiError::Malformed("it does not end".into()));
            }
        }
        Ok(())
    }
}

/// `None` at the clean end of the body.
pub(super) async fn next_chunk(
    body: &mut Body,
    limit: Duration,
) -> Result<Option<Bytes>, ApiError> {
    let frame = timeout(limit, body.frame()).await.map_err(|_| ApiError::Timeout(limit))?;
    Ok(frame.transpose()?.map(|frame| frame.into_data().unwrap_or_default()))
}
