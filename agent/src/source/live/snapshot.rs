//! The whole cluster, listed once.

use anyhow::Result;
use hyper::StatusCode;
use nodemuster_core::{Inventory, PodsRead};

use super::{
    api::{Api, ApiError},
    resource::{Item, Resource},
};
use crate::{failure::failure, wire::registry};

/// Lists what verdicts need. Anything less than all of it is an
/// error. `progress` is told the resource and how many of it have arrived.
pub async fn snapshot(api: &Api, mut progress: impl FnMut(&str, usize)) -> Result<Inventory> {
    let mut inventory = Inventory::new(PodsRead::All);
    // Pods come last, so that whatever they belong to has had time to get them.
    for kind in registry::listed() {
        let resource = Resource::new(kind);
        let (mut count, mut unreadable) = (0, None);
        let take = |page: Vec<Item>| {
            count += page.len();
            progress(resource.plural(), count);
            for Item { name, content, .. } in page {
                match content {
                    Ok(object) => object.into_iter().for_each(|object| inventory.apply(object)),
                    Err(flaw) => {
                        unreadable = Some(format!("{kind:?} {}: {}", kind.shown(&name), flaw.cause))
                    }
                }
            }
        };
        resource
            .list(api, None, take)
            .await
            .map_err(|error| cannot_list(api, &resource, &error))?;
        if let Some(unreadable) = unreadable {
            anyhow::bail!("cannot read an object in {}: {unreadable}", api.place);
        }
    }
    if inventory.nodes().len() == 0 {
        anyhow::bail!("{} has no Node, so nothing can be judged", api.place);
    }
    Ok(inventory)
}

fn cannot_list(api: &Api, resource: &Resource, error: &ApiError) -> anyhow::Error {
    let permission = resource.permission();
    let help = match error {
        _ if error.is(StatusCode::FORBIDDEN) => {
            format!("ask for `list` on {permission} across the cluster")
        }
        _ if error.is(StatusCode::UNAUTHORIZED) => "log in again".to_owned(),
        ApiError::Connection(_) | ApiError::Silence(_) => {
            "check that kubectl reaches the cluster".to_owned()
        }
        _ => "try again".to_owned(),
    };
    failure(
        format!("cannot list {permission} in {}: {error}", api.place),
        format!("{help}, or judge a dump with `-f FILE`"),
    )
}
