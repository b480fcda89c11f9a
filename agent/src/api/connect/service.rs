//! What kube's `Client` sends through: the server's address, the user's headers, and retries.

use std::{io, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use hyper::{
    HeaderMap, Request, Response, StatusCode,
    body::Incoming,
    header::{self, HeaderName},
};
use kube::{Client, client::Body};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::time::{Instant, sleep};
use tower::service_fn;
use tower_http::decompression::Decompression;

use super::{
    credentials::Authorization,
    kubeconfig::User,
    target::Target,
    transport::{Http, Transport},
};
use crate::failure::describe;

// Both are client-go's.
const MAX_RETRIES: usize = 10;
const WAIT_AFTER_CUT: Duration = Duration::from_secs(1);

pub struct Service {
    http: Http,
    base: String,
    impersonation: HeaderMap,
    authorization: Authorization,
    gzip: bool,
}

impl Service {
    pub fn new(
        target: &Target,
        transport: Transport,
        authorization: Authorization,
    ) -> Result<Self> {
        Ok(Self {
            http: transport.to(&target.server),
            base: target.server.to_string(),
            impersonation: impersonation(&target.user).context("cannot impersonate that user")?,
            authorization,
            gzip: target.cluster.disable_compression != Some(true),
        })
    }

    /// With `retry_within`, a request is repeated as kubectl would repeat it, for that long.
    pub fn into_client(self, retry_within: Option<Duration>) -> Client {
        let (gzip, service) = (self.gzip, Arc::new(self));
        let send = service_fn(move |request| {
            let service = service.clone();
            async move { service.send(request, retry_within.unwrap_or_default()).await }
        });
        Client::new(Decompression::new(send).gzip(gzip), "default")
    }

    async fn send(&self, request: Request<Body>, within: Duration) -> Result<Response<Incoming>> {
        let deadline = Instant::now() + within;
        let (mut head, body) = request.into_parts();
        head.uri = format!("{}{}", self.base, head.uri).parse()?;
        head.headers.extend(self.impersonation.clone());
        let request = Request::from_parts(head, body.collect_bytes().await?);

        for _ in 0..MAX_RETRIES {
            let outcome = self.send_once(request.clone()).await;
            let wait = match &outcome {
                Ok(response) => retry_after(response),
                Err(error) => {
                    (request.method().is_safe() && was_cut(error)).then_some(WAIT_AFTER_CUT)
                }
            };
            // The server's last answer says more than a timeout would.
            match wait.filter(|&wait| wait < deadline.saturating_duration_since(Instant::now())) {
                Some(wait) => sleep(wait).await,
                None => return outcome,
            }
        }
        self.send_once(request).await
    }

    async fn send_once(&self, mut request: Request<Bytes>) -> Result<Response<Incoming>> {
        // Callers print the innermost cause, so this one must be whole.
        let login = self.authorization.header().await.map_err(|e| anyhow!(describe(&*e)))?;
        request.headers_mut().extend(login.map(|login| (header::AUTHORIZATION, login)));
        self.http.send(request).await
    }
}

fn retry_after<B>(response: &Response<B>) -> Option<Duration> {
    let status = response.status();
    let seconds = response.headers().get(header::RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    (status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error())
        .then(|| Duration::from_secs(seconds))
}

/// Whether the server took the connection, and dropped it before it answered.
fn was_cut(error: &anyhow::Error) -> bool {
    use io::ErrorKind::{ConnectionReset, UnexpectedEof};
    error.chain().any(|cause| {
        let kind = cause.downcast_ref().map(io::Error::kind);
        matches!(kind, Some(ConnectionReset | UnexpectedEof))
            || cause.downcast_ref().is_some_and(hyper::Error::is_incomplete_message)
    })
}

fn impersonation(user: &User) -> Result<HeaderMap> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    let mut headers = HeaderMap::new();
    let mut add = |name: &str, value: &str| -> Result<()> {
        let name = HeaderName::try_from(format!("impersonate-{name}"))?;
        headers.append(name, value.as_bytes().try_into()?);
        Ok(())
    };
    user.as_user.get().into_iter().try_for_each(|name| add("user", name))?;
    user.as_uid.get().into_iter().try_for_each(|uid| add("uid", uid))?;
    user.as_groups.iter().try_for_each(|group| add("group", group))?;
    for (key, values) in &user.as_user_extra {
        let name = format!("extra-{}", utf8_percent_encode(key, ESCAPED));
        values.iter().try_for_each(|value| add(&name, value))?;
    }
    Ok(headers)
}
