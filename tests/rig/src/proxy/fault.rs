//! The ways in which one request can go wrong.

use std::future::{pending, ready};
use std::time::Duration;

use anyhow::{Result, anyhow};
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use hyper::header::{ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER};
use hyper::{Request, Response, StatusCode};
use serde_json::{Value, json};
use tokio::time::sleep;

/// A body. An error in it closes the connection.
pub(super) type Chunks = BoxStream<'static, Result<Bytes>>;

#[derive(Clone, Debug)]
pub enum Fault {
    /// This status and body, in place of the server's.
    Reply(u16, String),
    /// 429 with `Retry-After` and a plain-text body, as Priority and Fairness sends it.
    Throttle { seconds: u64 },
    /// No answer, ever.
    Hang,
    /// The server gets the request only after this long.
    Delay(Duration),
    /// The server acts on the request, and the connection closes in place of its answer.
    LoseAnswer,
    /// Half of the answer, which then ends as if it were whole.
    Truncate,
    /// Half of the answer, and then the connection closes.
    Sever,
    /// Half of the answer, and then nothing.
    Stall,
    /// The server ends the watch in good order after this long, whatever the client asked for.
    EndAfter(Duration),
    /// A list that may be paged comes one object to a page, and pages after the first meet this.
    AfterFirstPage(Box<Fault>),
    /// Each object passes through this function, be it alone, in a list or in a watch.
    Rewrite(fn(&mut Value)),
}

impl Fault {
    /// An error as the API server words one.
    pub fn status(code: u16) -> Self {
        Self::Reply(code, failure(code).to_string())
    }

    /// A watch that begins well and holds one error. Lost history is reported so, with code 410.
    pub fn error_event(code: u16) -> Self {
        let event = json!({"type": "ERROR", "object": failure(code)});
        Self::Reply(200, format!("{event}\n"))
    }

    /// An answer that ends at once, with nothing in it.
    pub fn empty() -> Self {
        Self::Reply(200, String::new())
    }

    /// Answers `request`, where `forward` would fetch the true answer.
    pub(super) async fn answer<B, F: Future<Output = Result<Response<Chunks>>>>(
        self,
        mut request: Request<B>,
        forward: impl FnOnce(Request<B>) -> F,
    ) -> Result<Response<Chunks>> {
        let lost = || anyhow!("the proxy closes the connection");
        let is_later_page = request.uri().query().is_some_and(|query| query.contains("continue="));
        let fault = match self {
            Self::AfterFirstPage(fault) if is_later_page => *fault,
            fault => fault,
        };
        match fault {
            Self::Reply(status, body) => Ok(Response::builder()
                .status(status)
                .header(CONTENT_TYPE, "application/json")
                .body(whole(body))?),
            Self::Throttle { seconds } => Ok(Response::builder()
                .status(429)
                .header(CONTENT_TYPE, "text/plain; charset=utf-8")
                .header(RETRY_AFTER, seconds)
                .body(whole("Too many requests, please try again later.\n"))?),
            Self::Hang => pending().await,
            Self::Delay(delay) => {
                sleep(delay).await;
                forward(request).await
            }
            Self::LoseAnswer => forward(request).await.and(Err(lost())),
            Self::Truncate => halve(forward(request).await?, stream::empty().boxed()).await,
            Self::Sever => {
                // Without the pause, the first half would be lost with the connection.
                let end = stream::once(sleep(Duration::from_millis(50))).map(move |()| Err(lost()));
                halve(forward(request).await?, end.boxed()).await
            }
            Self::Stall => halve(forward(request).await?, stream::pending().boxed()).await,
            Self::EndAfter(life) => {
                forward(overriding(request, &format!("timeoutSeconds={}", life.as_secs()))?).await
            }
            Self::AfterFirstPage(_) => forward(overriding(request, "limit=1")?).await,
            Self::Rewrite(edit) => {
                request.headers_mut().remove(ACCEPT_ENCODING);
                let mut response = forward(request).await?;
                // The 404 for a kind that is not installed is plain text.
                if !response.status().is_success() {
                    return Ok(response);
                }
                response.headers_mut().remove(CONTENT_LENGTH);
                Ok(response.map(|body| rewrite(body, edit)))
            }
        }
    }
}

/// Of two parameters with one name, the server reads the first.
fn overriding<B>(mut request: Request<B>, parameter: &str) -> Result<Request<B>> {
    let uri = request.uri().to_string().replacen('?', &format!("?{parameter}&"), 1);
    *request.uri_mut() = uri.parse()?;
    Ok(request)
}

fn failure(code: u16) -> Value {
    let phrase = StatusCode::from_u16(code).ok();
    let phrase = phrase.and_then(|status| status.canonical_reason());
    let phrase = phrase.expect("a standard status");
    let reason = match code {
        410 => "Expired".to_owned(),
        500 => "InternalError".to_owned(),
        _ => phrase.replace(' ', ""),
    };
    json!({
        "apiVersion": "v1",
        "kind": "Status",
        "metadata": {},
        "status": "Failure",
        "code": code,
        "reason": reason,
        "message": format!("{phrase}, says the proxy"),
    })
}

fn whole(body: impl Into<Bytes>) -> Chunks {
    stream::once(ready(Ok(body.into()))).boxed()
}

/// It reads the answer to its end first, so it is no use on a watch.
async fn halve(response: Response<Chunks>, ending: Chunks) -> Result<Response<Chunks>> {
    let (mut head, body) = response.into_parts();
    head.headers.remove(CONTENT_LENGTH);
    let mut bytes = body.try_collect::<Vec<_>>().await?.concat();
    bytes.truncate(bytes.len() / 2);
    let body = whole(bytes).chain(ending).boxed();
    Ok(Response::from_parts(head, body))
}

/// The API server ends every JSON document, and so every watch event, with its only newline.
fn rewrite(body: Chunks, edit: fn(&mut Value)) -> Chunks {
    let mut unfinished = Vec::new();
    body.map(move |chunk| {
        unfinished.extend_from_slice(&chunk?);
        let mut rewritten = String::new();
        while let Some(end) = unfinished.iter().position(|byte| *byte == b'\n') {
            let line: Vec<_> = unfinished.drain(..=end).collect();
            let mut document: Value = serde_json::from_slice(&line)?;
            if let Some(items) = document.get_mut("items").and_then(Value::as_array_mut) {
                items.iter_mut().for_each(edit);
            } else if let Some(object) = document.get_mut("object") {
                edit(object);
            } else {
                edit(&mut document);
            }
            rewritten += &format!("{document}\n");
        }
        Ok(rewritten.into())
    })
    .boxed()
}
