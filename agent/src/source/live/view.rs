//! The inventory that the feeds keep up, and whether it can be trusted.

use std::{
    cell::{Cell, RefCell, RefMut},
    collections::{BTreeMap, BTreeSet},
};

use nodemuster_core::{Inventory, Kind, Name, Namespace, Object};
use tokio::sync::Notify;

use super::resource::Item;
use crate::wire::{descriptor::Descriptor, pod};

/// Shared by tasks on one thread. No borrow of it lasts across an `await`.
pub struct View {
    inventory: RefCell<Inventory>,
    /// The parts that are not current, each with the reason.
    stale: RefCell<BTreeMap<&'static str, String>>,
    unreadable: RefCell<BTreeSet<(Kind, Name)>>,
    /// The published verdicts come from a view that has been current ever since.
    synced: Cell<bool>,
    changed: Notify,
}

const NOT_READ: &str = "not read yet";

impl View {
    pub fn new(inventory: Inventory) -> Self {
        Self {
            inventory: inventory.into(),
            stale: RefCell::default(),
            unreadable: RefCell::default(),
            synced: false.into(),
            changed: Notify::new(),
        }
    }

    pub fn inventory(&self) -> RefMut<'_, Inventory> {
        self.inventory.borrow_mut()
    }

    /// Completes once there is something new to judge.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    pub fn is_current(&self) -> bool {
        self.stale.borrow().is_empty()
    }

    pub fn is_synced(&self) -> bool {
        self.synced.get()
    }

    pub fn set_synced(&self, synced: bool) {
        self.synced.set(synced && self.is_current());
    }

    /// What is not current, and why, a line each.
    pub fn waiting_for(&self) -> String {
        self.stale.borrow().iter().map(|(part, why)| format!("{part}: {why}\n")).collect()
    }

    pub fn unreadable(&self) -> usize {
        self.unreadable.borrow().len()
    }

    pub fn unreadable_names(&self, kind: Kind) -> Vec<Name> {
        let all = self.unreadable.borrow();
        all.iter().filter(|(of, _)| *of == kind).map(|(_, name)| name.clone()).collect()
    }

    /// Marks a part as about to be read.
    pub fn expect(&self, part: &'static str) {
        self.synced.set(false);
        self.stale.borrow_mut().entry(part).or_insert_with(|| NOT_READ.to_owned());
    }

    /// Marks a part as out of date. A failure that lasts is logged once.
    pub fn fail(&self, part: &'static str, why: String) {
        self.synced.set(false);
        let mut stale = self.stale.borrow_mut();
        if stale.get(part) != Some(&why) {
            tracing::warn!(
                resource = part,
                error = why,
                "cannot read from the cluster; verdicts stand still"
            );
            stale.insert(part, why);
        }
    }

    pub fn confirm(&self, part: &'static str) {
        if let Some(why) = self.stale.borrow_mut().remove(part) {
            if why != NOT_READ {
                tracing::info!(resource = part, "reading from the cluster again");
            }
            self.changed.notify_one();
        }
    }

    /// Forgets a kind, ahead of a fresh list.
    pub fn clear(&self, kind: &'static Descriptor) {
        let Some(kind) = kind.stored() else { return };
        self.inventory().clear(kind);
        self.unreadable.borrow_mut().retain(|(of, _)| *of != kind);
    }

    pub fn apply(&self, kind: &'static Descriptor, Item { name, content, .. }: Item) {
        let Some(kept) = kind.stored() else { return };
        match content {
            Ok(None) => self.remove_named(kind, &name, None),
            Ok(Some(object)) => {
                self.unreadable.borrow_mut().remove(&(kept, name));
                self.inventory().apply(object);
            }
            Err(unreadable) => {
                if self.unreadable.borrow_mut().insert((kept, name.clone())) {
                    let name = kind.shown(&name);
                    tracing::warn!(
                        ?kind,
                        name,
                        error = unreadable.cause,
                        "an object cannot be read; its verdicts stand still"
                    );
                }
                match (kept, unreadable.stand_in) {
                    (_, Some(stand_in)) => self.inventory().apply(stand_in),
                    (Kind::Node | Kind::DaemonSet, _) => {
                        self.inventory().doubt(kept, kind.shown(&name))
                    }
                    _ => {}
                }
            }
        }
        self.announce();
    }

    pub fn remove(&self, kind: &'static Descriptor, Item { name, content, .. }: Item) {
        if *kind == pod::KIND && content.is_err() {
            self.inventory().remove_pod_anywhere(&name);
        }
        let node = match content {
            Ok(Some(Object::Pod(pod))) => pod.node,
            _ => None,
        };
        self.remove_named(kind, &name, node.as_deref());
    }

    pub fn remove_named(&self, kind: &'static Descriptor, name: &Name, node: Option<&str>) {
        let Some(kind) = kind.stored() else { return };
        self.unreadable.borrow_mut().remove(&(kind, name.clone()));
        match kind {
            Kind::Node => self.inventory().remove_node(name.name()),
            Kind::DaemonSet => self.inventory().remove_daemon(name),
            Kind::Pod => self.inventory().remove_pod(name, node),
            _ => self.inventory().remove(kind, name),
        }
        self.announce();
    }

    fn announce(&self) {
        if self.is_current() && self.inventory().is_touched() {
            self.changed.notify_one();
        }
    }
}
