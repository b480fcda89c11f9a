//! What is known of a cluster, and which verdicts each change to it puts in doubt.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    mem,
    sync::Arc,
};

use jiff::Timestamp;

use crate::{
    Confinement, DaemonPod, DaemonSet, Health, Name, Node, Object, Owner, ParentKind, Pod, Refusal,
    Revision, Role, Toleration, WaitingPod,
};

/// Which pods the source has read. "Not read" differs from "none".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PodsRead {
    #[default]
    None,
    /// Those bound to a node, and those unscheduled ones that were looked up.
    Bound,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Node,
    Namespace,
    DaemonSet,
    Pod,
}

/// The verdicts that are out of date.
#[derive(Clone, Debug, Default)]
pub struct Touched {
    pub everything: bool,
    pub nodes: BTreeSet<String>,
    pub helpers: bool,
}

/// What a DaemonSet's other objects, and its own past, say about it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Background {
    pub revisions: BTreeMap<i64, Revision>,
    pub refusal: Option<Refusal>,
    /// The tolerations that it was last seen to replace.
    pub former_tolerations: Option<Vec<Toleration>>,
    pub unscheduled_read: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Inventory {
    pub pods_read: PodsRead,
    pub(crate) nodes: BTreeMap<String, Arc<Node>>,
    pub(crate) daemons: BTreeMap<Name, Arc<DaemonSet>>,
    pub(crate) confinements: BTreeMap<String, Confinement>,
    pub(crate) pods: HashMap<String, Vec<DaemonPod>>,
    /// Unreadable daemon pods, which may be on any node.
    pub(crate) astray: BTreeMap<Name, DaemonPod>,
    pub(crate) waiting: BTreeMap<Name, Arc<WaitingPod>>,
    pub(crate) backgrounds: BTreeMap<Name, Background>,
    pub(crate) workloads: BTreeMap<(ParentKind, Name), Vec<Toleration>>,
    /// Containers that the API calls running and the node does not hold, and since when.
    pub(crate) vanished: BTreeMap<String, Timestamp>,
    /// Objects whose verdicts stand still, as what is known of them is out of date.
    pub(crate) doubted: BTreeSet<(Kind, String)>,
    /// One copy of each owner, shared by its thousands of pods.
    owners: HashSet<Arc<Owner>>,
    touched: Touched,
}

impl Inventory {
    pub fn new(pods_read: PodsRead) -> Self {
        Self { pods_read, ..Self::default() }
    }

    pub fn nodes(&self) -> impl ExactSizeIterator<Item = &Arc<Node>> {
        self.nodes.values()
    }

    pub fn node(&self, name: &str) -> Option<&Arc<Node>> {
        self.nodes.get(name)
    }

    pub fn daemons(&self) -> impl ExactSizeIterator<Item = &Arc<DaemonSet>> {
        self.daemons.values()
    }

    pub fn daemon(&self, name: &Name) -> Option<&Arc<DaemonSet>> {
        self.daemons.get(name)
    }

    /// The daemon and static pods that are on `node` or meant for it.
    pub fn pods_on(&self, node: &str) -> &[DaemonPod] {
        self.pods.get(node).map_or(&[], Vec::as_slice)
    }

    /// Whether any pod names a DaemonSet as its owner.
    pub fn has_daemon_pods(&self) -> bool {
        self.owners.iter().any(|owner| matches!(**owner, Owner::DaemonSet { .. }))
    }

    pub(crate) fn is_doubted(&self, kind: Kind, name: &str) -> bool {
        self.doubted.iter().any(|(doubted_kind, doubted)| *doubted_kind == kind && doubted == name)
    }

    /// Adds an object, or replaces the one of its name.
    pub fn apply(&mut self, object: Object) {
        match object {
            Object::Node(node) => self.apply_node(node),
            Object::DaemonSet(daemon) => self.apply_daemon(daemon),
            Object::Pod(pod) => self.apply_pod(pod),
            Object::Namespace(namespace) => {
                let old = match namespace.confinement.clone() {
                    Some(new) => self.confinements.insert(namespace.name, new),
                    None => self.confinements.remove(&namespace.name),
                };
                self.touched.everything |= old != namespace.confinement;
            }
            Object::Revision(revision)
                if self.is_current(&revision.daemon, &revision.daemon_uid) =>
            {
                let revisions =
                    &mut self.backgrounds.entry(revision.daemon.clone()).or_default().revisions;
                let old = revisions.insert(revision.number, revision.clone());
                self.touched.everything |= old != Some(revision);
            }
            Object::Refusal(refusal) if self.is_current(&refusal.daemon, &refusal.daemon_uid) => {
                let known =
                    &mut self.backgrounds.entry(refusal.daemon.clone()).or_default().refusal;
                if known.as_ref().is_none_or(|known| known.at <= refusal.at) {
                    let old = known.replace(refusal.clone());
                    self.touched.everything |= old.is_none_or(|old| old.message != refusal.message);
                }
            }
            Object::Revision(_)
            | Object::Refusal(_)
            | Object::Deployment(_)
            | Object::PodEvent(_)
            | Object::CsiNode(_)
            | Object::CsiDriver(_)
            | Object::PoolDefinition(_) => {}
            Object::Workload(workload) => {
                self.workloads.insert((workload.kind, workload.name), workload.tolerations);
                self.touched.helpers = true;
            }
        }
    }

    fn is_current(&self, daemon: &Name, uid: &str) -> bool {
        self.daemons.get(daemon).is_some_and(|daemon| daemon.has_uid(uid))
    }

    fn apply_node(&mut self, node: Arc<Node>) {
        let was_doubted = self.doubted.remove(&(Kind::Node, node.name.clone()));
        if was_doubted || self.nodes.get(&node.name) != Some(&node) {
            self.touch_node(&node.name);
            self.touched.helpers = true;
            self.nodes.insert(node.name.clone(), node);
        }
    }

    fn apply_daemon(&mut self, daemon: Arc<DaemonSet>) {
        self.touched.everything |= self.doubted.remove(&(Kind::DaemonSet, daemon.name.to_string()));
        match self.daemons.get(&daemon.name) {
            Some(old) if *old == daemon => return,
            Some(old) if !old.has_uid(&daemon.uid) => drop(self.backgrounds.remove(&daemon.name)),
            Some(old) if old.scheduling.tolerations != daemon.scheduling.tolerations => {
                let background = self.backgrounds.entry(daemon.name.clone()).or_default();
                background.former_tolerations = Some(old.scheduling.tolerations.clone());
            }
            _ => {}
        }
        self.daemons.insert(daemon.name.clone(), daemon);
        self.touched.everything = true;
    }

    fn apply_pod(&mut self, Pod { name, node, role }: Pod) {
        self.touched.everything |= self.astray.remove(&name).is_some();
        match (role, node) {
            (Role::Daemon(pod), None) if pod.health == Health::Unreadable => {
                self.astray.insert(name, pod);
                self.touched.everything = true;
            }
            (Role::Daemon(mut pod), Some(node)) => {
                pod.owner = self.intern(pod.owner);
                let pods = self.pods.entry(node.clone()).or_default();
                match pods.iter_mut().find(|known| known.name == name) {
                    Some(known) if *known == pod => return,
                    Some(known) => *known = pod,
                    None => pods.push(pod),
                }
                self.touched.nodes.insert(node);
            }
            (Role::Waiting(pod), _) => {
                self.touched.helpers |= self.waiting.insert(name, pod.clone()) != Some(pod);
            }
            (_, node) => self.remove_pod(&name, node.as_deref()),
        }
    }

    fn intern(&mut self, owner: Arc<Owner>) -> Arc<Owner> {
        self.owners.get(&owner).cloned().unwrap_or_else(|| {
            self.owners.retain(|known| Arc::strong_count(known) > 1);
            self.owners.insert(owner.clone());
            owner
        })
    }

    pub fn remove_pod(&mut self, name: &Name, node: Option<&str>) {
        self.touched.helpers |= self.waiting.remove(name).is_some();
        self.touched.everything |= self.astray.remove(name).is_some();
        if let Some(node) = node {
            self.remove_pods_on(node, |pod| pod.name == *name);
        }
    }

    /// The same, for a pod whose node is not known.
    pub fn remove_pod_anywhere(&mut self, name: &Name) {
        let holder = self.pods.iter().find(|(_, pods)| pods.iter().any(|pod| pod.name == *name));
        let node = holder.map(|(node, _)| node.clone());
        self.remove_pod(name, node.as_deref());
    }

    /// Removes the pods of one node that `unwanted` picks.
    pub fn remove_pods_on(&mut self, node: &str, unwanted: impl Fn(&DaemonPod) -> bool) {
        let Some(pods) = self.pods.get_mut(node) else { return };
        if pods.extract_if(.., |pod| unwanted(pod)).count() > 0 {
            self.touched.nodes.insert(node.to_owned());
        }
        if pods.is_empty() {
            self.pods.remove(node);
        }
    }

    pub fn remove_node(&mut self, name: &str) {
        self.nodes.remove(name);
        self.doubted.remove(&(Kind::Node, name.to_owned()));
        self.touch_node(name);
        self.touched.helpers = true;
    }

    pub fn remove_daemon(&mut self, name: &Name) {
        self.backgrounds.remove(name);
        self.touched.everything |= self.doubted.remove(&(Kind::DaemonSet, name.to_string()));
        self.touched.everything |= self.daemons.remove(name).is_some();
    }

    /// Forgets every object of a kind, ahead of a fresh list. Nothing may be judged until it ends.
    pub fn clear(&mut self, kind: Kind) {
        match kind {
            Kind::Node => self.nodes.clear(),
            Kind::Namespace => self.confinements.clear(),
            Kind::DaemonSet => self.daemons.clear(),
            Kind::Pod => (self.pods, self.astray, self.waiting) = Default::default(),
        }
        self.doubted.retain(|(doubted, _)| *doubted != kind);
        self.touched.everything = true;
    }

    /// Holds the verdicts that depend on a Node or DaemonSet, until it is applied or removed.
    pub fn doubt(&mut self, kind: Kind, name: &str) {
        if self.doubted.insert((kind, name.to_owned())) && kind == Kind::Node {
            self.touch_node(name);
        }
    }

    /// Replaces the unscheduled pods of `daemon` on `node` with those of `found` that are meant
    /// for it. `None` says that they are no longer looked for.
    pub fn set_unscheduled(&mut self, daemon: &Name, node: &str, found: Option<Vec<Pod>>) {
        let is_its = |pod: &DaemonPod| matches!(&*pod.owner, Owner::DaemonSet { name, .. } if name == daemon);
        self.remove_pods_on(node, |pod| {
            matches!(pod.health, Health::Unscheduled(_)) && is_its(pod)
        });
        if self.daemons.contains_key(daemon) {
            self.backgrounds.entry(daemon.clone()).or_default().unscheduled_read = found.is_some();
        }
        for pod in found.into_iter().flatten().filter(|pod| pod.node.as_deref() == Some(node)) {
            // One that was bound while the answer was on its way is known better already.
            if self.pods_on(node).iter().all(|known| known.name != pod.name) {
                self.apply_pod(pod);
            }
        }
        self.touch_node(node);
    }

    /// Forgets the other nodes, and the helpers, which belong to none.
    pub fn keep_only_node(&mut self, node: &str) {
        self.nodes.retain(|name, _| name == node);
        self.pods.retain(|name, _| name == node);
        self.waiting.clear();
    }

    /// Forgets the parents that no waiting pod has any more.
    pub fn prune_workloads(&mut self) {
        let parents = self.waiting.values().filter_map(|pod| pod.parent.as_ref());
        let wanted: BTreeSet<_> = parents.map(|parent| (parent.kind, &parent.name)).collect();
        self.workloads.retain(|(kind, name), _| wanted.contains(&(*kind, name)));
    }

    /// Records which containers, by id, `node` was found not to hold.
    pub fn set_vanished(&mut self, node: &str, ids: Vec<String>, now: Timestamp) {
        let dated = ids.into_iter().map(|id| (self.vanished.get(&id).copied().unwrap_or(now), id));
        let vanished = dated.map(|(since, id)| (id, since)).collect();
        if self.vanished != vanished {
            self.vanished = vanished;
            self.touch_node(node);
        }
    }

    pub fn touch_node(&mut self, name: &str) {
        self.touched.nodes.insert(name.to_owned());
    }

    pub fn touch_helpers(&mut self) {
        self.touched.helpers = true;
    }

    pub fn touch_everything(&mut self) {
        self.touched.everything = true;
    }

    pub fn is_touched(&self) -> bool {
        self.touched.everything || self.touched.helpers || !self.touched.nodes.is_empty()
    }

    pub(crate) fn take_touched(&mut self) -> Touched {
        mem::take(&mut self.touched)
    }
}
