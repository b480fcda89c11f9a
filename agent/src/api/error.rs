//! Why a request failed, and how long to wait before the next.

use std::{error::Error, iter, time::Duration};

use hyper::StatusCode;
use kube::core::{Status, response::reason};
use nodemuster_core::words::clip;

use crate::pace::Retry;

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{0}")]
    Connection(String),
    #[error("no answer within {0:?}")]
    Timeout(Duration),
    #[error("{} (HTTP {})", status.message, status.code)]
    Refused { status: Box<Status>, retry_after: Option<Duration> },
    #[error("the answer cannot be read: {0}")]
    Malformed(String),
    #[error("the request cannot be made: {0}")]
    Request(#[from] kube::core::request::Error),
}

impl ApiError {
    /// Reads a `Status`. Priority and Fairness, and proxies, answer in plain text instead.
    pub fn refused(code: Option<StatusCode>, body: &[u8], retry_after: Option<Duration>) -> Self {
        let mut status: Status = serde_json::from_slice(body).unwrap_or_default();
        if status.message.is_empty() {
            status.message = String::from_utf8_lossy(body).into_owned();
        }
        status.message = clip(status.message.trim(), 400);
        let code = code.or(StatusCode::from_u16(status.code).ok());
        status.code = code.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR).as_u16();
        Self::Refused { status: status.boxed(), retry_after }
    }

    pub fn is(&self, code: StatusCode) -> bool {
        matches!(self, Self::Refused { status, .. } if status.code == code.as_u16())
    }

    /// Whether the API server itself says that there is no such object. Proxies send 404s too.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused { status, .. } if status.reason == reason::NOT_FOUND)
    }

    /// Whether the server was reached, and failed or made no sense.
    pub fn is_bad_answer(&self) -> bool {
        match self {
            Self::Refused { status, .. } => status.code >= 500,
            other => matches!(other, Self::Malformed(_)),
        }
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
            Self::Timeout(waited) => wait.saturating_sub(*waited / 2).max(wait / 8),
            _ => wait,
        }
    }
}

impl From<serde_json::Error> for ApiError {
    fn from(error: serde_json::Error) -> Self {
        Self::Malformed(error.to_string())
    }
}

/// The innermost cause is the one that means something: "connection refused", "bad certificate".
impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        let causes = iter::successors(Some(&error as &dyn Error), |&error| error.source());
        Self::Connection(causes.last().map(ToString::to_string).unwrap_or_default())
    }
}
