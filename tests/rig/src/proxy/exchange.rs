//! Requests in the terms of RBAC: a verb and a resource.

use std::time::Instant;

use hyper::{Method, Request};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verb {
    Get,
    List,
    Watch,
    /// Create, update, patch or delete.
    Write,
}

/// One request and what has become of it so far.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub at: Instant,
    pub method: Method,
    /// The path and query.
    pub uri: String,
    pub verb: Verb,
    /// The plural, without its group: `pods`. Empty for a path such as `/version`.
    pub resource: String,
    /// `None` until an answer begins.
    pub status: Option<u16>,
    /// Of the answer's body as it was sent: compressed if it was, without headers or TLS.
    pub bytes: usize,
    /// When the answer ended, or either side gave up on it.
    pub ended: Option<Instant>,
}

/// Some of the requests; see [`Verb::of`] and [`Verb::any`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Requests {
    pub verb: Option<Verb>,
    pub resource: Option<&'static str>,
}

pub const ANY: Requests = Requests { verb: None, resource: None };

impl Verb {
    pub fn of(self, resource: &'static str) -> Requests {
        Requests { verb: Some(self), ..Requests::of(resource) }
    }

    pub fn any(self) -> Requests {
        Requests { verb: Some(self), ..ANY }
    }
}

impl Requests {
    /// With any verb.
    pub fn of(resource: &'static str) -> Self {
        Self { resource: Some(resource), ..ANY }
    }

    pub fn include(self, exchange: &Exchange) -> bool {
        self.verb.is_none_or(|verb| verb == exchange.verb)
            && self.resource.is_none_or(|name| name == exchange.resource)
    }
}

impl Exchange {
    /// Its path and field selector, which the lists and watches of one set of objects share.
    pub fn target(&self) -> (&str, Option<&str>) {
        let (path, query) = self.uri.split_once('?').unwrap_or((&self.uri, ""));
        (path, query.split('&').find_map(|parameter| parameter.strip_prefix("fieldSelector=")))
    }

    /// Whether this list gives `watch` a new version to start from. Only pods are read in several
    /// sets, and an agent takes the version for its revisions from a list that selects none.
    pub(super) fn renews(&self, watch: &Self) -> bool {
        self.resource == watch.resource
            && (self.resource != "pods" || self.target() == watch.target())
    }

    pub(super) fn begin<B>(request: &Request<B>) -> Self {
        let uri = request.uri();
        let segments: Vec<_> = uri.path().split('/').skip(1).collect();
        let in_group = match segments.as_slice() {
            ["api", _, rest @ ..] | ["apis", _, _, rest @ ..] => rest,
            _ => &[],
        };
        let (resource, is_collection) = match in_group {
            ["namespaces", _, resource, name @ ..] | [resource, name @ ..] => {
                (*resource, name.is_empty())
            }
            [] => ("", false),
        };
        let mut parameters = uri.query().unwrap_or_default().split('&');
        let verb = if request.method() != Method::GET {
            Verb::Write
        } else if parameters.any(|parameter| matches!(parameter, "watch=true" | "watch=1")) {
            Verb::Watch
        } else if is_collection {
            Verb::List
        } else {
            Verb::Get
        };
        Self {
            at: Instant::now(),
            method: request.method().clone(),
            uri: uri.to_string(),
            verb,
            resource: resource.to_owned(),
            status: None,
            bytes: 0,
            ended: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Verb::*, *};

    #[test]
    fn a_request_is_classified_as_rbac_would() {
        let cases = [
            ("GET /api/v1/pods?limit=500", List, "pods"),
            ("GET /api/v1/nodes?&watch=true", Watch, "nodes"),
            ("GET /api/v1/namespaces", List, "namespaces"),
            ("GET /api/v1/namespaces/dns", Get, "namespaces"),
            ("GET /api/v1/namespaces/dns/pods", List, "pods"),
            ("GET /apis/batch/v1/namespaces/dns/jobs/a", Get, "jobs"),
            ("PATCH /api/v1/nodes/a/status", Write, "nodes"),
            ("GET /version", Get, ""),
        ];
        for (line, verb, resource) in cases {
            let (method, uri) = line.split_once(' ').unwrap();
            let request = Request::builder().method(method).uri(uri).body(());
            let exchange = Exchange::begin(&request.unwrap());
            assert_eq!((exchange.verb, &*exchange.resource), (verb, resource));
        }
    }
}
