//! How far the controller has got with each DaemonSet.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use kube::core::ObjectMeta;
use nodemuster_core::{
    model::name::Name,
    rollout::{Rollout, Rollouts},
};
use serde::Deserialize;

use crate::api::{client::Api, plain};

/// A StatefulSet's revisions have another label.
const HASH: &str = "controller-revision-hash";

#[derive(Deserialize)]
struct DaemonSet {
    metadata: ObjectMeta,
    status: Option<Status>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    observed_generation: Option<i64>,
}

#[derive(Deserialize)]
struct ControllerRevision {
    metadata: ObjectMeta,
    revision: i64,
}

/// The controller writes a revision before it calls the generation observed, so the revisions
/// are read second. A rollback gives an old one the highest number.
pub async fn read(api: &Api) -> Result<Rollouts> {
    let cannot_list = |kind| format!("cannot list {kind}.apps in {}", api.place);
    let daemons: Vec<DaemonSet> = (plain::list(api, "/apis/apps/v1/daemonsets", "").await)
        .with_context(|| cannot_list("daemonsets"))?;
    let mut revisions: Vec<ControllerRevision> =
        (plain::list(api, "/apis/apps/v1/controllerrevisions", HASH).await)
            .with_context(|| cannot_list("controllerrevisions"))?;
    revisions.sort_by_key(|it| it.revision);
    let mut newest = BTreeMap::new();
    for ObjectMeta { owner_references, labels, .. } in revisions.into_iter().map(|it| it.metadata) {
        let hash = labels.and_then(|mut labels| labels.remove(HASH));
        newest.extend(owner_references.into_iter().flatten().map(|it| (it.uid, hash.clone())));
    }
    let rollout = |DaemonSet { metadata, status }| {
        let rollout = Rollout {
            generation: metadata.generation.unwrap_or_default(),
            observed_generation: status.and_then(|it| it.observed_generation).unwrap_or_default(),
            revision: metadata.uid.and_then(|uid| newest.remove(&uid)).flatten(),
        };
        Some((Name::new(&metadata.namespace?, &metadata.name?), rollout))
    };
    Ok(daemons.into_iter().filter_map(rollout).collect())
}
