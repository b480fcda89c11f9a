//! Random nodes and DaemonSets, with the real DaemonSet controller as the judge of placement.

use std::collections::BTreeSet;

use fastrand::Rng;
use nodemuster_rig::*;
use serde_json::{Value, json};

use super::stage::{BINARY, seed, text};

const NODES: usize = 45;
const DAEMONS: usize = 50;

// Few enough that they often meet.
const LABEL_KEYS: &[&str] = &["pool", "zone", "example.com/size"];
const LABEL_VALUES: &[&str] = &["a", "b", "", "2", "10"];
const TAINT_VALUES: &[&str] = &["", "a", "b"];
const EFFECTS: &[&str] = &["NoSchedule", "NoExecute", "PreferNoSchedule"];
const TAINT_KEYS: &[&str] = &[
    "dedicated",
    "dedicated",
    "example.com/gpu",
    "example.com/gpu",
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/unschedulable",
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/network-unavailable",
];

struct Dice(Rng);

impl Dice {
    fn pick(&mut self, from: &[&'static str]) -> &'static str {
        from[self.0.usize(..from.len())]
    }

    fn one_in(&mut self, odds: u8) -> bool {
        self.0.u8(..odds) == 0
    }

    fn several<T>(&mut self, least: usize, most: usize, make: impl Fn(&mut Self) -> T) -> Vec<T> {
        (0..self.0.usize(least..=most)).map(|_| make(self)).collect()
    }

    fn node_name(&mut self) -> String {
        format!("node-{}", self.0.usize(..NODES))
    }

    fn label(&mut self) -> String {
        format!("{}={}", self.pick(LABEL_KEYS), self.pick(LABEL_VALUES))
    }

    fn node(&mut self, index: usize) -> Object {
        let mut node = node(&format!("node-{index}"));
        for label in self.several(0, 5, Self::label) {
            node = node.label(&label);
        }
        // The API allows one taint for each key and effect.
        let taints = self.several(0, 3, |dice| (dice.pick(TAINT_KEYS), dice.pick(EFFECTS)));
        for (key, effect) in BTreeSet::from_iter(taints) {
            node = node.taint(&format!("{key}={}:{effect}", self.pick(TAINT_VALUES)));
        }
        node
    }

    fn toleration(&mut self) -> Value {
        let key = self.pick(TAINT_KEYS);
        let mut toleration = match self.0.u8(..12) {
            0 => json!({"operator": "Exists"}),
            1..=5 => json!({"key": key, "operator": "Exists"}),
            6..=8 => json!({"key": key, "operator": "Equal", "value": self.pick(TAINT_VALUES)}),
            _ => json!({"key": key, "value": self.pick(TAINT_VALUES)}),
        };
        if self.0.bool() {
            toleration["effect"] = self.pick(EFFECTS).into();
        }
        if toleration["effect"] == "NoExecute" && self.0.bool() {
            toleration["tolerationSeconds"] = 300.into();
        }
        toleration
    }

    fn expression(&mut self) -> Value {
        let operator = self.pick(&["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]);
        let values = match operator {
            "In" | "NotIn" => self.several(1, 3, |dice| dice.pick(LABEL_VALUES)),
            "Gt" | "Lt" => vec![self.pick(&["2", "5", "10"])],
            _ => Vec::new(),
        };
        json!({"key": self.pick(LABEL_KEYS), "operator": operator, "values": values})
    }

    fn term(&mut self) -> Value {
        let mut term = json!({"matchExpressions": self.several(0, 2, Self::expression)});
        if self.one_in(4) {
            let operator = self.pick(&["In", "NotIn"]);
            term["matchFields"] = json!([{"key": "metadata.name", "operator": operator, "values": [self.node_name()]}]);
        }
        term
    }

    fn daemon_set(&mut self, index: usize) -> Object {
        let mut daemon = daemon_set(&format!("kube-system/daemon-{index}"))
            .pod_spec("tolerations", self.several(0, 5, Self::toleration))
            .pod_spec("hostNetwork", self.one_in(3));
        if self.one_in(6) {
            daemon = daemon.selecting(&self.label());
        }
        if self.one_in(20) {
            daemon = daemon.pod_spec("nodeName", self.node_name());
        }
        if !self.one_in(3) {
            let required = "affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution";
            daemon = daemon
                .pod_spec(&format!("{required}/nodeSelectorTerms"), self.several(1, 3, Self::term));
        }
        daemon
    }
}

/// (DaemonSet, node)
type Pairs = BTreeSet<(String, String)>;

/// Where the controller makes pods for the DaemonSets of a namespace, once it is done.
async fn placed(api: &Api, namespace: &str) -> Pairs {
    eventually("the controller to make every pod", async || {
        let daemons = api.list(&format!("/apis/apps/v1/namespaces/{namespace}/daemonsets")).await;
        daemons.iter().map(|daemon| &daemon["status"]).all(|status| {
            status["observedGeneration"] == 1
                && status["currentNumberScheduled"] == status["desiredNumberScheduled"]
        })
    })
    .await;
    let target = "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution\
        /nodeSelectorTerms/0/matchFields/0/values/0";
    let pods = api.list(&format!("/api/v1/namespaces/{namespace}/pods")).await;
    let pair = |pod: &Value| {
        let node = pod["spec"]["nodeName"].as_str().unwrap_or_else(|| text(pod, target));
        (text(pod, "/metadata/ownerReferences/0/name").to_owned(), node.to_owned())
    };
    pods.iter().map(pair).collect()
}

#[tokio::test]
#[ignore = "needs a control plane; run make test"]
async fn placement_agrees_with_the_real_controller_on_every_random_pair() {
    let seed = seed();
    let mut dice = Dice(Rng::with_seed(seed));
    let cluster =
        ControlPlane::start_with(Options { scheduler: false, ..Options::default() }).await;
    let api = &cluster.api;
    api.apply_all((0..NODES).map(|index| dice.node(index))).await;

    // The controller must know every node before its counts mean "done".
    let canary = daemon_set("kube-public/canary").tolerating("");
    api.apply(canary.clone()).await;
    let canary = path_of(canary);
    eventually("the controller to see every node", async || {
        api.get(&canary).await["status"]["desiredNumberScheduled"] == NODES
    })
    .await;

    for index in 0..DAEMONS {
        let daemon = dice.daemon_set(index);
        // A twin that tolerates everything shows where the daemon is wanted, taints aside.
        let twin = daemon.clone().set("/metadata/namespace", "default").tolerating("");
        api.apply_all([daemon, twin]).await;
    }
    let (wanted, tolerated) = (placed(api, "default").await, placed(api, "kube-system").await);
    let classes = [NODES * DAEMONS - wanted.len(), wanted.len() - tolerated.len(), tolerated.len()];
    assert!(classes.iter().all(|pairs| *pairs > 200), "unwanted, blocked, placed: {classes:?}");

    // With no pods and no settling time, a verdict is about placement alone.
    let dump =
        cluster.kubectl(&["get", "nodes,daemonsets", "-n", "kube-system", "-o", "json"]).await;
    let mut check = cluster.command(BINARY);
    check.args(["check", "--all", "-o", "json", "-f", "-", "--config"]);
    check.arg(cluster.scratch().write("config.yaml", "settle: 0s"));
    let report = run(check, &dump).await.exits(1).json();
    let judged = |states: &[&str]| -> Pairs {
        let findings = report["findings"].as_array().unwrap().iter();
        findings
            .filter(|finding| states.contains(&text(finding, "/state")))
            .map(|finding| (text(finding, "/name").to_owned(), text(finding, "/node").to_owned()))
            .collect()
    };

    // The controller makes a pod under a timed toleration too.
    assert_eq!(&judged(&["placeable", "at-risk"]) ^ &tolerated, Pairs::new(), "seed {seed}");
    assert_eq!(&judged(&["missing"]) ^ &(&wanted - &tolerated), Pairs::new(), "seed {seed}");
    assert_eq!(report["findings"].as_array().unwrap().len(), wanted.len(), "seed {seed}");
}
