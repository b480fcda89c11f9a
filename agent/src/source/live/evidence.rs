//! What is fetched only to explain a gap, and only while there is one.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use nodemuster_core::{Cause, DaemonSet, Finding, Name, Object, ParentKind, Subject};
use tokio::time::Instant;

use super::{
    api::{Api, ApiError},
    daemons::REVISION_LABEL,
    resource::Resource,
};
use crate::{pace::Backoff, wire};

/// One thing to fetch.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Query {
    /// The earlier templates of a DaemonSet, as of one version of it.
    Revisions {
        daemon: Name,
        selector: String,
        version: String,
    },
    /// Why the controller could not make its pods.
    Refusals(Name),
    /// Its pods that are bound to no node. No selector finds them by the node that they are for.
    Unscheduled {
        daemon: Name,
        selector: String,
    },
    /// All its pods, for a second look.
    Pods {
        daemon: Name,
        selector: String,
    },
    Parent(ParentKind, Name),
}

impl Query {
    /// What would sharpen the advice on `gaps`.
    pub fn for_advice<'a>(gaps: impl Iterator<Item = &'a Finding>) -> BTreeSet<Self> {
        let (mut tainted, mut queries) =
            (BTreeMap::<&Name, &Arc<DaemonSet>>::new(), BTreeSet::new());
        for gap in gaps {
            match (&gap.subject, gap.trouble.as_ref().map(|trouble| &trouble.cause)) {
                (Subject::Daemon(daemon), Some(Cause::Taints { .. })) => {
                    tainted.insert(&daemon.name, daemon);
                }
                (Subject::Daemon(daemon), Some(Cause::NotCreated { .. })) => {
                    queries.insert(Self::Refusals(daemon.name.clone()));
                }
                (Subject::Helper(pod), _) => {
                    queries.extend(
                        pod.parent
                            .as_ref()
                            .map(|parent| Self::Parent(parent.kind, parent.name.clone())),
                    );
                }
                _ => {}
            }
        }
        queries.extend(tainted.into_values().map(|daemon| Self::Revisions {
            daemon: daemon.name.clone(),
            selector: daemon.pod_selector.to_string(),
            version: format!("{} {:?}", daemon.uid, daemon.changed),
        }));
        queries
    }

    pub fn unscheduled(daemon: &DaemonSet) -> Self {
        Self::Unscheduled { daemon: daemon.name.clone(), selector: daemon.pod_selector.to_string() }
    }

    pub fn pods(daemon: &DaemonSet) -> Self {
        Self::Pods { daemon: daemon.name.clone(), selector: daemon.pod_selector.to_string() }
    }

    pub fn resource(&self) -> Resource {
        let of = |kind, owner: &Name| Resource::new(kind).within(owner.namespace());
        match self {
            Self::Revisions { daemon, selector, .. } => {
                let selector = [REVISION_LABEL, selector].join(",");
                of(&wire::revision::KIND, daemon).with_labels(selector.trim_end_matches(','))
            }
            Self::Refusals(daemon) => of(&wire::event::KIND, daemon).with_fields(format!(
                "reason=FailedCreate,involvedObject.kind=DaemonSet,involvedObject.name={}",
                daemon.name()
            )),
            Self::Unscheduled { daemon, selector } => of(&wire::pod::KIND, daemon)
                .cached()
                .with_labels(selector)
                .with_fields("spec.nodeName="),
            Self::Pods { daemon, selector } => of(&wire::pod::KIND, daemon).with_labels(selector),
            Self::Parent(ParentKind::Job, name) => of(&wire::job::KIND, name),
            Self::Parent(ParentKind::ReplicationController, name) => {
                of(&wire::replication_controller::KIND, name)
            }
        }
    }

    pub async fn fetch(&self, api: &Api) -> Result<Vec<Object>, ApiError> {
        let items = match self {
            Self::Parent(_, name) => {
                self.resource().get(api, name.name()).await?.into_iter().collect()
            }
            _ => self.resource().list_all(api).await?,
        };
        Ok(items.into_iter().filter_map(|item| item.content.ok()?).collect())
    }
}

/// Asks each query at once, then less and less often for as long as it is wanted.
#[derive(Default)]
pub struct Schedule(BTreeMap<Query, (Instant, Backoff)>);

impl Schedule {
    const FIRST: Duration = Duration::from_secs(10);
    const CEILING: Duration = Duration::from_secs(600);

    /// Sets what is wanted, and gives the queries that no longer are.
    pub fn want(&mut self, wanted: BTreeSet<Query>) -> Vec<Query> {
        let dropped = self
            .0
            .extract_if(.., |query, _| !wanted.contains(query))
            .map(|(query, _)| query)
            .collect();
        self.want_too(wanted);
        dropped
    }

    pub fn want_too(&mut self, wanted: BTreeSet<Query>) {
        for query in wanted {
            self.0
                .entry(query)
                .or_insert_with(|| (Instant::now(), Backoff::new(Self::FIRST, Self::CEILING)));
        }
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.0.values().map(|(due, _)| *due).min()
    }

    /// Fetches what is due, for as long as `budget` lasts. A failure only costs detail.
    pub async fn fetch(&mut self, api: &Api, budget: Duration) -> Vec<(Query, Vec<Object>)> {
        let (start, mut answers) = (Instant::now(), vec![]);
        for (query, (due, backoff)) in self.0.iter_mut().filter(|(_, (due, _))| *due <= start) {
            if start.elapsed() >= budget {
                break;
            }
            let answer = tokio::time::timeout(budget, query.fetch(api)).await;
            *due = Instant::now() + backoff.wait();
            match answer.unwrap_or(Err(ApiError::Silence(budget))) {
                Ok(objects) => answers.push((query.clone(), objects)),
                Err(error) => {
                    let resource = query.resource().permission();
                    tracing::warn!(resource, %error, "cannot look into a gap; its advice will be less exact");
                }
            }
        }
        answers
    }
}
