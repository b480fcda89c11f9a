//! Requests to the API server, each with a deadline.

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::{Method, Request, StatusCode, header};
use kube::client::Body;
use serde::Deserialize;
use tokio::{
    sync::Notify,
    time::{Instant, timeout},
};

use crate::{
    api::connect::connect,
    cli::Access,
    failure::describe,
    pace::{Retry, secs},
};

pub const JSON: &str = "application/json";

/// A page of a list is far smaller, and far quicker.
const MOST_BYTES: usize = 512 << 20;
const LONGEST_BODY: Duration = secs(120);

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{0}")]
    Connection(String),
    #[error("no answer within {0:?}")]
    Silence(Duration),
    #[error("{message} (HTTP {code})")]
    Refused {
        code: u16,
        message: String,
        retry_after: Option<Duration>,
        /// The API server's own word that there is no such object. A load balancer sends 404s too.
        is_not_found: bool,
    },
    #[error("the answer cannot be read: {0}")]
    Garbled(String),
}

impl ApiError {
    pub fn is(&self, status: StatusCode) -> bool {
        matches!(self, Self::Refused { code, .. } if *code == status.as_u16())
    }

    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Refused { retry_after, .. } => *retry_after,
            _ => None,
        }
    }

    /// The time to wait before the next try. Waiting in vain for an answer counts towards it.
    pub fn wait(&self, retry: &mut Retry) -> Duration {
        let wait = retry.wait(self.retry_after());
        match self {
            Self::Silence(waited) => wait.saturating_sub(*waited / 2).max(wait / 8),
            _ => wait,
        }
    }

    /// Reads a `Status` object. Priority and Fairness, and proxies, answer in plain text instead.
    pub fn from_status(http_code: Option<u16>, body: &[u8], retry_after: Option<Duration>) -> Self {
        #[derive(Default, Deserialize)]
        struct Status {
            code: Option<u16>,
            reason: Option<String>,
            message: Option<String>,
        }
        let Status { code, reason, message } = serde_json::from_slice(body).unwrap_or_default();
        let message = message.unwrap_or_else(|| String::from_utf8_lossy(body).into_owned());
        let message = nodemuster_core::words::clip(message.trim(), 400);
        let is_not_found = reason.as_deref() == Some("NotFound");
        Self::Refused {
            code: http_code.or(code).unwrap_or(500),
            message,
            retry_after,
            is_not_found,
        }
    }
}

impl From<serde_json::Error> for ApiError {
    fn from(error: serde_json::Error) -> Self {
        Self::Garbled(error.to_string())
    }
}

pub struct Api {
    client: RefCell<kube::Client>,
    connected: Cell<Instant>,
    access: Access,
    /// How long the server may take to start an answer, or to go on with one.
    patience: Duration,
    /// Words for which cluster this is.
    pub place: String,
    /// Raised when a list or a watch gets no answer.
    pub silence: Notify,
    pub requests: Cell<u64>,
    pub failures: Cell<u64>,
}

impl Api {
    pub async fn connect(access: &Access, patience: Duration) -> anyhow::Result<Self> {
        let (client, place) = connect(access, patience).await?;
        Ok(Self {
            client: client.into(),
            connected: Instant::now().into(),
            access: access.clone(),
            patience,
            place,
            silence: Notify::new(),
            requests: 0.into(),
            failures: 0.into(),
        })
    }

    /// The body of a successful GET, as it arrives.
    pub async fn open(&self, path: &str, accept: &str) -> Result<Body, ApiError> {
        self.start(Request::get(path).header(header::ACCEPT, accept), vec![]).await
    }

    pub async fn get(&self, path: &str, accept: &str) -> Result<Vec<u8>, ApiError> {
        self.get_into(vec![], path, accept).await
    }

    /// The same, into a buffer that has served before. A new one for each page of a long list
    /// would leave holes in the heap, between the records that are kept.
    pub async fn get_into(
        &self,
        buffer: Vec<u8>,
        path: &str,
        accept: &str,
    ) -> Result<Vec<u8>, ApiError> {
        self.collect(self.open(path, accept).await?, buffer).await
    }

    /// The same, with `None` for an object that does not exist.
    pub async fn find(&self, path: &str, accept: &str) -> Result<Option<Vec<u8>>, ApiError> {
        match self.get(path, accept).await {
            Err(ApiError::Refused { is_not_found: true, .. }) => Ok(None),
            found => found.map(Some),
        }
    }

    pub async fn write(
        &self,
        method: Method,
        path: &str,
        body: &serde_json::Value,
    ) -> Result<(), ApiError> {
        let content = if method == Method::PATCH { "application/merge-patch+json" } else { JSON };
        let request =
            Request::builder().method(method).uri(path).header(header::CONTENT_TYPE, content);
        let answer = self.start(request, body.to_string().into_bytes()).await?;
        self.collect(answer, vec![]).await.map(drop)
    }

    async fn start(
        &self,
        request: hyper::http::request::Builder,
        body: Vec<u8>,
    ) -> Result<Body, ApiError> {
        self.requests.update(|count| count + 1);
        let error = match self.send(request, body).await {
            Ok(body) => return Ok(body),
            Err(error) => error,
        };
        if !error.is(StatusCode::NOT_FOUND) && !error.is(StatusCode::CONFLICT) {
            self.failures.update(|count| count + 1);
        }
        if error.is(StatusCode::UNAUTHORIZED) || matches!(error, ApiError::Silence(_)) {
            self.reconnect().await;
        }
        Err(error)
    }

    async fn send(
        &self,
        request: hyper::http::request::Builder,
        body: Vec<u8>,
    ) -> Result<Body, ApiError> {
        let request = request
            .body(Body::from(body))
            .map_err(|error| ApiError::Connection(error.to_string()))?;
        let client = self.client.borrow().clone();
        let sent = timeout(self.patience, client.send(request)).await;
        let response = sent.map_err(|_| ApiError::Silence(self.patience))?.map_err(connection)?;
        let (head, body) = response.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let retry_after = head
            .headers
            .get(header::RETRY_AFTER)
            .and_then(|value| value.to_str().ok()?.parse().ok());
        let body = self.collect(body, vec![]).await.unwrap_or_default();
        Err(ApiError::from_status(Some(head.status.as_u16()), &body, retry_after.map(secs)))
    }

    /// Reads the credentials afresh, and drops idle connections, which may have gone silent too.
    pub async fn reconnect(&self) {
        if self.connected.get().elapsed() > secs(2) {
            self.connected.set(Instant::now());
            match connect(&self.access, self.patience).await {
                Ok((client, _)) => drop(self.client.replace(client)),
                Err(error) => tracing::debug!(%error, "keeping the old connection settings"),
            }
        }
    }

    async fn collect(&self, mut body: Body, mut bytes: Vec<u8>) -> Result<Vec<u8>, ApiError> {
        let started = Instant::now();
        bytes.clear();
        while let Some(chunk) = next_chunk(&mut body, self.patience).await? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > MOST_BYTES || started.elapsed() > LONGEST_BODY {
                return Err(ApiError::Garbled("it does not end".into()));
            }
        }
        Ok(bytes)
    }
}

/// `None` at the clean end of the body.
pub async fn next_chunk(body: &mut Body, patience: Duration) -> Result<Option<Bytes>, ApiError> {
    let frame = timeout(patience, body.frame()).await.map_err(|_| ApiError::Silence(patience))?;
    let frame = frame.transpose().map_err(connection)?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

/// The innermost cause is the one that means something: "connection refused", "bad certificate".
fn connection(error: kube::Error) -> ApiError {
    let causes =
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    ApiError::Connection(match &error {
        kube::Error::Auth(_) => describe(&error),
        _ => causes.last().map(ToString::to_string).unwrap_or_default(),
    })
}
