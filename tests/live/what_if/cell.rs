//! A few nodes, the DaemonSets that select them, and random changes to both.

use std::collections::BTreeMap;

use fastrand::Rng;
use nodemuster_rig::*;
use serde_json::json;

pub const DAEMONS: usize = 2;
const POOLS: [&str; 2] = ["pool=a", "pool=b"];
const TAINTS: [&str; 3] = ["infra:NoSchedule", "dedicated=db:NoSchedule", "spot=yes:NoExecute"];

#[derive(Debug)]
pub enum Change {
    Taint {
        node: String,
        taint: &'static str,
    },
    Untaint {
        node: String,
        key: String,
    },
    Label {
        node: String,
        label: &'static str,
    },
    Apply {
        manifest: Object,
        previous: Option<Object>,
    },
    Delete {
        daemon: String,
    },
    /// A NodePool, and the node that it then makes.
    AddPool {
        definition: Object,
        node: Object,
    },
}

pub struct Cell {
    /// The start of the name of each of its objects.
    pub name: String,
    dice: Rng,
    /// Each node's taints.
    pub nodes: BTreeMap<String, Vec<&'static str>>,
    /// Each DaemonSet as it was last applied.
    daemons: BTreeMap<String, Object>,
}

impl Cell {
    pub fn new(index: usize, dice: Rng) -> Self {
        Self { name: format!("c{index}-"), dice, nodes: BTreeMap::new(), daemons: BTreeMap::new() }
    }

    fn some_taints(&mut self) -> Vec<&'static str> {
        TAINTS.into_iter().filter(|_| self.dice.u8(..3) == 0).collect()
    }

    pub fn new_pool(&mut self) -> Change {
        let name = format!("{}n{}", self.name, self.nodes.len());
        let (cell, taints) = (format!("cell={}x", self.name), self.some_taints());
        let labels = [&cell, self.dice.choice(POOLS).unwrap()];
        let node = labels.into_iter().fold(node(&name), Object::label);
        self.nodes.insert(name.clone(), taints.clone());
        Change::AddPool {
            definition: node_pool(&name, &labels, &taints),
            node: taints.into_iter().fold(node, Object::taint),
        }
    }

    pub fn new_spec(&mut self, id: &str) -> Change {
        let strategy = match self.dice.u8(..5) {
            0 => json!({"type": "OnDelete", "rollingUpdate": null}),
            _ => json!({"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 10}}),
        };
        let base = daemon_set(id)
            .selecting(&format!("cell={}x", self.name))
            .set("/spec/updateStrategy", strategy);
        let image = format!("example.invalid/{id}:{}", self.dice.u8(..2));
        let manifest = match (self.daemons.get(id).cloned(), self.dice.u8(..4)) {
            // Half of these leave the manifest as it was.
            (Some(current), 0) => current,
            (_, 1) => self
                .some_taints()
                .into_iter()
                .fold(base, Object::tolerating)
                .selecting(self.dice.choice(POOLS).unwrap()),
            _ => self.some_taints().into_iter().fold(base, Object::tolerating),
        };
        let manifest = manifest.container("image", image);
        let previous = self.daemons.insert(id.to_owned(), manifest.clone());
        Change::Apply { manifest, previous: previous.filter(|_| self.dice.bool()) }
    }

    pub fn daemon(&self, index: usize) -> String {
        format!("kube-system/{}d{index}", self.name)
    }

    pub fn draw(&mut self) -> Change {
        let node = self.dice.choice(self.nodes.keys()).unwrap().clone();
        let (taint, pool) = (self.dice.choice(TAINTS).unwrap(), self.dice.choice(POOLS).unwrap());
        let index = self.dice.usize(..DAEMONS);
        let daemon = self.daemon(index);
        let taints = self.nodes.get_mut(&node).unwrap();
        match self.dice.u8(..12) {
            0..=3 if taints.contains(&taint) => {
                taints.retain(|held| *held != taint);
                Change::Untaint { node, key: taint.split(['=', ':']).next().unwrap().to_owned() }
            }
            0..=3 => {
                taints.push(taint);
                Change::Taint { node, taint }
            }
            4 => Change::Label { node, label: pool },
            5 => {
                Change::Apply { manifest: object("v1", "Node", &node).label(pool), previous: None }
            }
            6 => self.new_pool(),
            // A cell keeps a DaemonSet, as `what-if` refuses a cluster with none.
            7 if self.daemons.len() == DAEMONS => {
                self.daemons.remove(&daemon);
                Change::Delete { daemon }
            }
            _ => self.new_spec(&daemon),
        }
    }
}
