//! Signs that a dump holds only part of a cluster, or parts of two.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use nodemuster_core::{
    model::{
        health::Health,
        name::Name,
        object::Object,
        pod::{Owner, Role},
        reason::Reason,
    },
    words::some_of,
};

use crate::{failure::failure, wire::descriptor::Provenance};

#[derive(Default)]
pub struct Tally {
    /// The uid of each `kube-system` Namespace, which is as old as its cluster, and its file.
    clusters: BTreeMap<String, String>,
    namespaces: BTreeSet<String>,
    node_files: BTreeSet<String>,
    /// Whether a Node has a uid, and so came from a cluster.
    is_real: bool,
    daemons: BTreeMap<Name, Daemon>,
    /// A DaemonSet that was given with two uids, and the two files.
    twice: Option<(Name, String, String)>,
    pod_namespaces: BTreeSet<String>,
    /// The DaemonSets that own pods which are not being deleted.
    owners: BTreeSet<Name>,
}

struct Daemon {
    uid: String,
    file: String,
    /// How many pods its status counts.
    pods: Option<u32>,
}

/// Namespaces that every cluster has, and that may well hold no pod.
const BUILT_IN: [&str; 4] = ["default", "kube-node-lease", "kube-public", "kube-system"];
const DUMP_ALL: &str =
    "dump every namespace: `kubectl get nodes,namespaces,daemonsets,pods -A -o json`";

fn add(set: &mut BTreeSet<String>, member: &str) {
    if !set.contains(member) {
        set.insert(member.into());
    }
}

impl Tally {
    pub fn count(&mut self, object: &Object, provenance: Provenance, file: &str) {
        match object {
            Object::Node(node) => {
                add(&mut self.node_files, file);
                self.is_real |= !node.uid.is_empty();
            }
            Object::Namespace(namespace) => {
                add(&mut self.namespaces, &namespace.name);
                if let Some(uid) = provenance.uid.filter(|_| namespace.name == "kube-system") {
                    self.clusters.entry(uid).or_insert(file.into());
                }
            }
            Object::DaemonSet(daemon) => {
                let new =
                    Daemon { uid: daemon.uid.clone(), file: file.into(), pods: provenance.pods };
                let old = self.daemons.insert(daemon.name.clone(), new);
                if let Some(old) = old.filter(|old| !daemon.has_uid(&old.uid)) {
                    self.twice = Some((daemon.name.clone(), old.file, file.into()));
                }
            }
            Object::Pod(pod) => {
                add(&mut self.pod_namespaces, pod.name.namespace());
                if let Role::Daemon(pod) = &pod.role
                    && let Owner::DaemonSet { name, .. } = &*pod.owner
                    && !matches!(&pod.health, Health::Down(fault) if fault.reason == Reason::Terminating)
                {
                    self.owners.insert(name.clone());
                }
            }
            _ => {}
        }
    }

    pub fn has_pods(&self) -> bool {
        !self.pod_namespaces.is_empty()
    }

    /// Fails on two clusters. A sign that has an innocent cause too is a note.
    pub fn check_one_cluster(&self) -> Result<Option<String>> {
        let refuse = |sign: String| {
            Err(failure(
                format!("the input mixes two clusters: {sign}"),
                "judge each cluster's dump on its own",
            ))
        };
        if let [first, second, ..] = self.clusters.values().collect::<Vec<_>>()[..] {
            return refuse(format!(
                "the kube-system Namespace has one UID in {first} and another in {second}"
            ));
        }
        let Some((name, first, second)) = &self.twice else { return Ok(None) };
        let sign = format!("the DaemonSet {name} has one UID in {first} and another in {second}");
        if self.clusters.is_empty()
            && self.node_files.contains(first)
            && self.node_files.contains(second)
        {
            return refuse(sign);
        }
        Ok(Some(format!("the input may mix two clusters or two times: {sign}; the last counts")))
    }

    /// Fails where verdicts would be false. Where some would only be left out, that is a note.
    pub fn check_whole(&self) -> Result<Vec<String>> {
        let namespaces_of = |wanted: &dyn Fn(&Daemon) -> bool| -> BTreeSet<&str> {
            self.daemons
                .iter()
                .filter(|(_, daemon)| wanted(daemon))
                .map(|(name, _)| name.namespace())
                .collect()
        };
        let without_pods = |mut namespaces: BTreeSet<&str>| {
            namespaces
                .retain(|namespace| self.has_pods() && !self.pod_namespaces.contains(*namespace));
            (!namespaces.is_empty()).then(|| some_of(namespaces.iter(), 5))
        };
        if let Some(namespaces) = without_pods(namespaces_of(&|daemon| daemon.pods > Some(0))) {
            let cause = format!(
                "the input holds Pods, but none of the namespace {namespaces}, where DaemonSets say that they have some"
            );
            return Err(failure(cause, DUMP_ALL));
        }

        let mut notes = vec![];
        let silent = without_pods(namespaces_of(&|daemon| daemon.pods.is_none()));
        if let Some(namespaces) = silent.filter(|_| self.pod_namespaces.len() == 1) {
            notes.push(format!("the input holds no Pod of the namespace {namespaces}; if the dump was made without -A, pods there only seem to be missing"));
        }
        let mut held = namespaces_of(&|_| true);
        let unjudged: Vec<_> =
            self.owners.iter().filter(|name| !held.contains(name.namespace())).collect();
        if !unjudged.is_empty() && !held.is_empty() {
            notes.push(format!("the input holds pods of {}, but no DaemonSet of their namespaces, so these were not judged; {DUMP_ALL}", some_of(unjudged.iter(), 5)));
        }
        held.extend(self.pod_namespaces.iter().map(String::as_str));
        if let [only] = Vec::from_iter(held)[..]
            && self.lacks_others_than(only)
        {
            notes.push(format!("the input holds DaemonSets and Pods of the namespace {only} alone; if the dump was made without -A, daemons elsewhere were not judged"));
        }
        if self.is_real && self.namespaces.is_empty() {
            notes.push("the input holds no Namespace, so a node selector that one gives its pods is not known".into());
        }
        Ok(notes)
    }

    /// Whether the cluster is likely to run something outside `namespace`.
    fn lacks_others_than(&self, namespace: &str) -> bool {
        match self.namespaces.is_empty() {
            true => self.is_real,
            false => self.namespaces.iter().any(|other| {
                other != namespace
                    && (other == "kube-system" || !BUILT_IN.contains(&other.as_str()))
            }),
        }
    }
}
