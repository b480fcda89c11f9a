//! A request as the scripted server sees it.

use std::collections::BTreeMap;

use hyper::Method;
use kube::client::Body;
use serde_json::Value;
use tokio::time::Instant;

#[derive(Clone, Debug)]
pub struct Request {
    pub at: Instant,
    /// As RBAC has it.
    pub verb: &'static str,
    pub group: String,
    pub resource: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub query: BTreeMap<String, String>,
    pub body: Value,
}

impl Request {
    pub async fn read(request: hyper::Request<Body>) -> Self {
        let (head, body) = request.into_parts();
        let query = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        let query: BTreeMap<_, _> = query.into_owned().collect();
        let path: Vec<_> = head.uri.path().split('/').skip(1).collect();
        let (group, path) = match &path[..] {
            ["api", _, rest @ ..] => ("", rest),
            ["apis", group, _, rest @ ..] => (*group, rest),
            _ => panic!("no API path: {}", head.uri),
        };
        let (namespace, path) = match path {
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (Some(*namespace), rest),
            _ => (None, path),
        };
        let name = path.get(1).map(ToString::to_string);
        let verb = match head.method {
            Method::POST => "create",
            Method::PATCH => "patch",
            Method::DELETE => "delete",
            _ if name.is_some() => "get",
            _ if query.contains_key("watch") => "watch",
            _ => "list",
        };
        let body = serde_json::from_slice(&body.collect_bytes().await.unwrap()).unwrap_or_default();
        let (group, resource, namespace) =
            (group.into(), path[0].into(), namespace.map(Into::into));
        Self { at: Instant::now(), verb, group, resource, namespace, name, query, body }
    }

    /// `None` for a read that etcd must answer.
    pub fn version(&self) -> Option<u64> {
        self.query.get("resourceVersion").map(|version| version.parse().unwrap())
    }

    pub fn fields(&self) -> &str {
        self.query.get("fieldSelector").map_or("", String::as_str)
    }

    pub fn is_write(&self) -> bool {
        matches!(self.verb, "create" | "patch" | "delete")
    }

    pub fn is_etcd_check(&self) -> bool {
        self.resource == "nodes" && self.fields() == "metadata.name=none"
    }

    /// Whether it is `VERB RESOURCE`, where either may be `*`. `check` is the check of etcd, which
    /// is no `list nodes`.
    pub fn is(&self, pattern: &str) -> bool {
        let Some((verb, resource)) = pattern.split_once(' ') else {
            assert_eq!(pattern, "check");
            return self.is_etcd_check();
        };
        let own = if self.is_etcd_check() { "check" } else { self.verb };
        ["*", own].contains(&verb) && ["*", &self.resource].contains(&resource)
    }
}
