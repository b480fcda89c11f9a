//! The inventory that the sources keep up, and whether it can be trusted.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use nodemuster_core::{
    inventory::{Inventory, Kind},
    model::{name::Name, object::Object},
    report::Note,
};
use tokio::time::Instant;

use super::pod_sets::{PodSets, warn_of_unreadable};
use crate::{
    pace::secs,
    source::{
        change::{Change, Fetched, Status},
        live::optional,
    },
    wire::{
        daemonset, deployment,
        descriptor::{Descriptor, Need},
        item::Item,
        namespace, pod,
    },
};

/// How long an optional kind's last objects are still used while only that kind cannot be read.
/// Dropping them at once would close and reopen gaps; keeping them for good could open false ones.
const OPTIONAL_GRACE: Duration = secs(120);

type ApiKind = &'static Descriptor;

pub struct View {
    pub inventory: Inventory,
    /// Empty in an agent.
    pub pod_sets: PodSets,
    /// The kinds that are not current.
    statuses: BTreeMap<ApiKind, Status>,
    /// The objects of each optional kind. Several may share one [`Kind`] of the inventory's.
    optional: BTreeMap<ApiKind, OptionalKind>,
    unreadable: BTreeSet<(ApiKind, Name)>,
}

#[derive(Default)]
struct OptionalKind {
    names: BTreeSet<Name>,
    /// What tells its pool definitions from those of another kind, which may share their names.
    pool_kind: Option<&'static str>,
    expires: Option<Instant>,
}

impl View {
    pub fn new(inventory: Inventory, kinds: &[ApiKind]) -> Self {
        let statuses = kinds.iter().map(|&kind| (kind, Status::NotRead)).collect();
        Self {
            inventory,
            pod_sets: PodSets::default(),
            statuses,
            optional: BTreeMap::new(),
            unreadable: BTreeSet::new(),
        }
    }

    pub fn is_current(&self) -> bool {
        self.statuses.values().all(|status| matches!(status, Status::Unavailable(_)))
    }

    /// Says whether other sets of pods are to be followed. Half a list of DaemonSets decides nothing.
    pub fn update_pod_sets(&mut self) -> bool {
        let is_known = !self.statuses.contains_key(&daemonset::KIND)
            && self.statuses.get(&deployment::KIND) != Some(&Status::NotRead);
        let has_changed =
            is_known && self.inventory.is_dirty() && self.pod_sets.update(&mut self.inventory);
        if has_changed {
            // The one that was failing may be gone.
            self.set_status(&pod::KIND, self.pod_sets.status());
        }
        has_changed
    }

    /// What keeps it from being current, a line each.
    pub fn waiting_for(&self) -> String {
        let line = |(kind, status): (ApiKind, &Status)| match status {
            Status::NotRead => Some(format!("{}: not read yet\n", kind.plural)),
            Status::Stale(why) => Some(format!("{}: {why}\n", kind.plural)),
            Status::Current | Status::Unavailable(_) => None,
        };
        let is_listing = self.pod_sets.is_growing() && !self.statuses.contains_key(&pod::KIND);
        let pods = is_listing.then_some((&pod::KIND, &Status::NotRead));
        let others = self.statuses.iter().map(|(&kind, status)| (kind, status));
        others.chain(pods).filter_map(line).collect()
    }

    /// On the optional kinds that cannot be read.
    pub fn notes(&self) -> Vec<Note> {
        let unavailable = self.statuses.iter().filter_map(|(&kind, status)| match status {
            Status::Unavailable(cause) => Some((kind, cause)),
            _ => None,
        });
        optional::notes(unavailable, "`list` and `watch`")
    }

    pub fn unreadable(&self) -> usize {
        self.unreadable.len() + self.pod_sets.unreadable()
    }

    pub fn has_unreadable(&self, kind: ApiKind) -> bool {
        self.unreadable.iter().any(|(of, _)| *of == kind)
    }

    pub fn apply(&mut self, change: Change) {
        match change {
            Change::Status(kind, status) => self.set_status(kind, status),
            Change::Clear(kind) => {
                kind.stored().into_iter().for_each(|stored| self.inventory.clear(stored));
                self.unreadable.retain(|(of, _)| *of != kind);
            }
            Change::Apply(kind, items) => items.into_iter().for_each(|item| self.put(kind, item)),
            Change::Remove(kind, item) => match *item {
                // With its node, it is found without a search.
                Item { name, content: Ok(Some(Object::Pod(pod))), .. } => {
                    self.unreadable.remove(&(kind, name));
                    self.inventory.remove_pod(&pod.name, pod.node.as_deref());
                }
                item => self.remove(kind, item.name),
            },
            Change::Pods(set, change) => {
                self.pod_sets.apply(&set, *change, &mut self.inventory);
                self.set_status(&pod::KIND, self.pod_sets.status());
            }
            Change::Replace(kind, items) => self.replace(kind, items),
            Change::Outdated(name) => self.inventory.hold(Kind::DaemonSet, name.as_str()),
            Change::Fetched(Fetched { namespaces, daemons, deleted, outdated }) => {
                self.apply(Change::Apply(&namespace::KIND, namespaces));
                self.apply(Change::Apply(&daemonset::KIND, daemons));
                deleted.into_iter().for_each(|name| self.remove(&daemonset::KIND, name));
                outdated.into_iter().for_each(|name| self.apply(Change::Outdated(name)));
            }
            Change::Found(objects) => objects.into_iter().for_each(|it| self.inventory.apply(it)),
            // These are for the role and the ledger.
            Change::Unscheduled(..) | Change::Stored(_) => {}
        }
    }

    /// Forgets the objects of each optional kind that has been failing for too long.
    pub fn drop_expired(&mut self) {
        let (now, is_current) = (Instant::now(), self.is_current());
        let mut expired = vec![];
        for (&kind, optional) in &mut self.optional {
            match &mut optional.expires {
                // In an outage of the whole server, each kind gets its time once that is over.
                Some(expires) if !is_current => *expires = now + OPTIONAL_GRACE,
                Some(expires) if *expires <= now => expired.push(kind),
                _ => {}
            }
        }
        expired.into_iter().for_each(|kind| self.replace(kind, vec![]));
    }

    /// A failure that lasts is logged once.
    fn set_status(&mut self, kind: ApiKind, status: Status) {
        let is_unavailable = matches!(status, Status::Unavailable(_));
        if let Some(OptionalKind { expires, .. }) = self.optional.get_mut(kind) {
            *expires = is_unavailable.then(|| expires.unwrap_or(Instant::now() + OPTIONAL_GRACE));
        }
        let earlier = self.statuses.remove(kind).unwrap_or(Status::Current);
        let resource = kind.plural;
        match (&earlier, &status) {
            _ if earlier == status => {}
            (Status::Unavailable(_), _) | (_, Status::Unavailable(_)) => {
                // The notes have changed.
                self.inventory.mark_all_dirty();
            }
            (_, Status::Stale(error)) => {
                tracing::warn!(
                    resource,
                    error,
                    "cannot read from the cluster; results are not updated"
                );
            }
            (Status::Stale(_), Status::Current) => {
                tracing::info!(resource, "reading from the cluster again");
            }
            _ => {}
        }
        if status != Status::Current {
            self.statuses.insert(kind, status);
        }
    }

    fn replace(&mut self, kind: ApiKind, items: Vec<Item>) {
        let optional = self.optional.entry(kind).or_default();
        let mut gone = std::mem::take(&mut optional.names);
        optional.expires = None;
        for item in items {
            gone.remove(&item.name);
            self.put(kind, item);
        }
        gone.into_iter().for_each(|name| self.remove(kind, name));
    }

    fn put(&mut self, kind: ApiKind, Item { name, content, .. }: Item) {
        let Some(stored) = kind.stored() else { return };
        if kind.need == Need::Optional {
            let optional = self.optional.entry(kind).or_default();
            optional.names.insert(name.clone());
            if let Ok(Some(Object::PoolDefinition(pool))) = &content {
                optional.pool_kind = Some(pool.kind);
            }
        }
        match content {
            Ok(None) => self.remove(kind, name),
            Ok(Some(object)) => {
                self.unreadable.remove(&(kind, name));
                self.inventory.apply(object);
            }
            Err(unreadable) => {
                if self.unreadable.insert((kind, name.clone())) {
                    warn_of_unreadable(kind.kind, kind.shown(&name), &unreadable.cause);
                }
                match (unreadable.stand_in, stored) {
                    (Some(stand_in), _) => self.inventory.apply(stand_in),
                    (None, Kind::Node | Kind::DaemonSet) => {
                        self.inventory.hold(stored, kind.shown(&name));
                    }
                    // Where a fact cannot be established, there is no gap.
                    (None, _) if kind.need == Need::Optional => self.evict(kind, &name),
                    (None, _) => {}
                }
            }
        }
    }

    fn remove(&mut self, kind: ApiKind, name: Name) {
        self.evict(kind, &name);
        if let Some(optional) = self.optional.get_mut(kind) {
            optional.names.remove(&name);
        }
        self.unreadable.remove(&(kind, name));
    }

    fn evict(&mut self, kind: ApiKind, name: &Name) {
        let pool_kind = self.optional.get(kind).and_then(|optional| optional.pool_kind);
        match kind.stored() {
            Some(Kind::PoolDefinition) => self.inventory.remove_pool_definitions(|pool| {
                pool.name == name.name() && Some(pool.kind) == pool_kind
            }),
            Some(stored) => self.inventory.remove(stored, name),
            None => {}
        }
    }
}
