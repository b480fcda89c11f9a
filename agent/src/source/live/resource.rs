//! Collections on the API server, and the objects that come from them.

use nodemuster_core::{Name, Object};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::api::{Api, ApiError, JSON};
use crate::convert::{
    self, Options,
    wire::{ApiKind, Metadata, Raw},
};

const PAGE: &str = "500";

#[derive(Clone, Debug)]
pub struct Resource {
    pub kind: ApiKind,
    namespace: Option<String>,
    selectors: Vec<(&'static str, String)>,
    metadata_only: bool,
    /// Read from the API server's cache in one piece, not page by page.
    cached: bool,
    options: Options,
}

/// One object as the API sent it.
pub struct Item {
    pub name: Name,
    /// The DaemonSet that owns it.
    pub daemon: Option<Name>,
    pub version: Option<String>,
    pub content: Result<Option<Object>, Unreadable>,
}

pub struct Unreadable {
    pub cause: String,
    /// What can still be said of a daemon's pod.
    pub stand_in: Option<Object>,
}

impl Resource {
    pub fn new(kind: ApiKind) -> Self {
        let metadata_only = kind == ApiKind::Namespace;
        Self {
            kind,
            namespace: None,
            selectors: vec![],
            metadata_only,
            cached: false,
            options: Options::default(),
        }
    }

    pub fn within(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.to_owned()), ..self }
    }

    pub fn with_fields(mut self, selector: impl Into<String>) -> Self {
        self.selectors.push(("fieldSelector", selector.into()));
        self
    }

    pub fn with_labels(mut self, selector: impl ToString) -> Self {
        self.selectors.push(("labelSelector", selector.to_string()));
        self
    }

    pub fn metadata_only(self) -> Self {
        Self { metadata_only: true, ..self }
    }

    pub fn cached(self) -> Self {
        Self { cached: true, ..self }
    }

    pub fn with_container_ids(mut self, container_ids: bool) -> Self {
        self.options.container_ids = container_ids;
        self
    }

    fn group_and_plural(&self) -> (&'static str, &'static str) {
        match self.kind {
            ApiKind::Node => ("api/v1", "nodes"),
            ApiKind::Namespace => ("api/v1", "namespaces"),
            ApiKind::Pod => ("api/v1", "pods"),
            ApiKind::Event => ("api/v1", "events"),
            ApiKind::ReplicationController => ("api/v1", "replicationcontrollers"),
            ApiKind::DaemonSet => ("apis/apps/v1", "daemonsets"),
            ApiKind::ControllerRevision => ("apis/apps/v1", "controllerrevisions"),
            ApiKind::Job => ("apis/batch/v1", "jobs"),
        }
    }

    pub fn plural(&self) -> &'static str {
        self.group_and_plural().1
    }

    /// As RBAC names it: `daemonsets.apps`.
    pub fn permission(&self) -> String {
        let (group, plural) = self.group_and_plural();
        let group = group.strip_prefix("apis/").and_then(|group| group.strip_suffix("/v1"));
        group.map_or(plural.to_owned(), |group| format!("{plural}.{group}"))
    }

    fn path(&self) -> String {
        let (group, plural) = self.group_and_plural();
        let scope = self.namespace.as_ref().map(|namespace| format!("/namespaces/{namespace}"));
        format!("/{group}{}/{plural}", scope.unwrap_or_default())
    }

    pub fn url(&self, parameters: &[(&str, &str)]) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(&self.selectors).extend_pairs(parameters);
        format!("{}?{}", self.path(), query.finish())
    }

    /// The `Accept` header for one object, or for a watch of them.
    pub fn accept(&self) -> &'static str {
        match self.metadata_only {
            true => "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json",
            false => JSON,
        }
    }

    pub async fn get(&self, api: &Api, name: &str) -> Result<Option<Item>, ApiError> {
        let query = if self.cached { "?resourceVersion=0" } else { "" };
        let body = api.find(&format!("{}/{name}{query}", self.path()), self.accept()).await?;
        body.map(|body| Ok(self.read(serde_json::from_slice(&body)?))).transpose()
    }

    /// Hands over the collection a page at a time, and gives the version to watch from.
    ///
    /// A cached list could be older than what was seen before, which `not_before` rules out.
    pub async fn list(
        &self,
        api: &Api,
        not_before: Option<&str>,
        mut take: impl FnMut(Vec<Item>),
    ) -> Result<String, ApiError> {
        #[derive(Deserialize)]
        struct Page<'a> {
            metadata: Metadata,
            /// Null in an empty list, but never left out: that is some other answer.
            #[serde(borrow, deserialize_with = "Option::deserialize")]
            items: Option<Vec<&'a RawValue>>,
        }
        let accept = self.accept().replace("Metadata;", "MetadataList;");
        let mut url = match not_before {
            _ if !self.cached => self.url(&[("limit", PAGE)]),
            Some(version) => {
                self.url(&[("resourceVersion", version), ("resourceVersionMatch", "NotOlderThan")])
            }
            None => self.url(&[("resourceVersion", "0")]),
        };
        let mut body = vec![];
        loop {
            body = api.get_into(body, &url, &accept).await?;
            let Page { metadata, items } = serde_json::from_slice(&body)?;
            take(items.into_iter().flatten().map(|item| self.read(item)).collect());
            match metadata.more.filter(|token| !token.is_empty()) {
                Some(token) => url = self.url(&[("limit", PAGE), ("continue", &token)]),
                None => return Ok(metadata.resource_version.unwrap_or_default()),
            }
        }
    }

    pub async fn list_all(&self, api: &Api) -> Result<Vec<Item>, ApiError> {
        let mut all = vec![];
        self.list(api, None, |page| all.extend(page)).await.map(|_| all)
    }

    /// One object that cannot be read must not cost the others.
    pub fn read(&self, text: &RawValue) -> Item {
        let (raw, flaw) = match serde_json::from_str::<Raw>(text.get()) {
            Ok(raw) => (raw, None),
            Err(error) => (salvage(text), Some(error.to_string())),
        };
        let name = raw.metadata.name(self.options);
        let daemon = raw.metadata.owner(ApiKind::DaemonSet).map(|owner| owner.beside(&name));
        let version = raw.metadata.resource_version.clone();
        let content = flaw.map_or_else(|| convert::object(self.kind, raw, self.options), Err);
        let content = content.map_err(|cause| {
            let stand_in = (self.kind == ApiKind::Pod)
                .then(|| convert::unreadable_pod(name.clone(), &salvage(text)));
            Unreadable { cause, stand_in: stand_in.flatten().map(Object::Pod) }
        });
        Item { name, daemon, version, content }
    }
}

/// The fields that tell which object this is, each where it has the right type.
fn salvage(text: &RawValue) -> Raw {
    let object: Value = serde_json::from_str(text.get()).unwrap_or_default();
    let field = |name: &str| object["metadata"][name].as_str();
    let read = |owners: &Value| {
        let metadata = json!({
            "name": field("name"),
            "namespace": field("namespace"),
            "resourceVersion": field("resourceVersion"),
            "ownerReferences": owners,
        });
        serde_json::from_str(&json!({"metadata": metadata, "spec": {"nodeName": object["spec"]["nodeName"].as_str()}}).to_string())
    };
    read(&object["metadata"]["ownerReferences"]).or_else(|_| read(&Value::Null)).unwrap_or_default()
}
