//! Collections on the API server, and the objects that come from them.

use kube::core::{DynamicObject, Resource as _};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::api::{Api, ApiError, JSON};
pub use crate::wire::item::Item;
use crate::wire::{
    descriptor::{Descriptor, Options},
    item,
    meta::ListMetadata,
};

const PAGE: &str = "500";

#[derive(Clone, Debug)]
pub struct Resource {
    pub kind: &'static Descriptor,
    namespace: Option<String>,
    selectors: Vec<(&'static str, String)>,
    metadata_only: bool,
    /// Read from the API server's cache in one piece, not page by page.
    cached: bool,
    options: Options,
}

impl Resource {
    pub fn new(kind: &'static Descriptor) -> Self {
        let metadata_only = kind.metadata_only();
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

    pub fn plural(&self) -> &'static str {
        self.kind.plural
    }

    pub fn permission(&self) -> String {
        self.kind.permission()
    }

    fn path(&self) -> String {
        DynamicObject::url_path(&self.kind.api_resource(), self.namespace.as_deref())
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
            metadata: ListMetadata,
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
        item::read(self.kind, text, self.options)
    }
}
