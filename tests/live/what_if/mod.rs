//! Random changes, with the real controller as the judge of what `what-if` foretold.
//!
//! The cluster is cut into cells: a few nodes, and DaemonSets that select no others. Each round makes
//! one change in every cell, so that the controller's work on all of them is waited for once.

mod cell;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::ensure;
use fastrand::Rng;
use nodemuster_rig::*;
use serde_json::{Value, json};

use self::cell::{Cell, Change, DAEMONS};
use super::stage::{BINARY, seed, text};

const CELLS: usize = 30;
const ROUNDS: usize = 10;
const DAEMON_SETS: &str = "/apis/apps/v1/namespaces/kube-system/daemonsets";

/// The state of each pair, by node and daemon; `withdrawn` where only an earlier revision wanted it.
type Verdicts = BTreeMap<(String, String), String>;

/// What a change does, as sorted lines of `opens|closes|withdraws node daemon [state]`.
type Outcome = BTreeSet<String>;

/// What `what-if` says of the change, given the cell's part of the cluster.
async fn foretell(
    cluster: &ControlPlane,
    objects: &[Value],
    cell: &Cell,
    change: &Change,
) -> Outcome {
    let file = |name: &str, object: &Object| {
        cluster.scratch().write(name, object.0.to_string()).display().to_string()
    };
    let on = |node: &str| format!("--nodes=kubernetes.io/hostname={node}");
    let flags = match change {
        Change::Taint { node, taint } => vec![format!("--taint={taint}"), on(node)],
        Change::Untaint { node, key } => vec![format!("--taint={key}-"), on(node)],
        Change::Label { node, label } => vec![format!("--label={label}"), on(node)],
        Change::Delete { daemon } => vec![format!("--delete={daemon}")],
        Change::AddPool { definition, .. } => {
            vec![format!("--apply={}", file("next.json", definition))]
        }
        Change::Apply { manifest, previous } => {
            let previous =
                previous.iter().map(|it| format!("--previous={}", file("previous.json", it)));
            previous.chain([format!("--apply={}", file("next.json", manifest))]).collect()
        }
    };
    let in_cell = |object: &&Value| {
        object["kind"] == "Namespace" || text(object, "/metadata/name").starts_with(&cell.name)
    };
    let dump = json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(objects.iter().filter(in_cell))});
    let mut what_if = cluster.command(BINARY);
    what_if.args(["what-if", "-o", "json", "-f", "-"]).args(flags);
    let output = run(what_if, &dump.to_string()).await;
    assert_ne!(output.code, Some(2), "{change:?}: {}", output.stderr);

    let forecast = output.json();
    let entries = |list: &str| forecast[list].as_array().unwrap().iter();
    let pair = |entry: &Value| {
        // A new pool is named after the node that it will make.
        format!(
            "{} {}",
            entry["node"].as_str().unwrap_or_else(|| text(entry, "/pool")),
            text(entry, "/name")
        )
    };
    assert_eq!(output.code == Some(1), entries("findings").next().is_some(), "{forecast:#}");
    // A `Withdrawn` gap also names the nodes of earlier revisions, of which the controller knows nothing.
    let opens = (entries("findings").filter(|it| it["reason"] != "Withdrawn"))
        .map(|it| format!("opens {} {}", pair(it), text(it, "/state")));
    let closes = entries("closed").map(|it| format!("closes {}", pair(it)));
    let withdraws = entries("withdrawn").map(|it| format!("withdraws {}", pair(it)));
    opens.chain(closes).chain(withdraws).collect()
}

fn outcome(cell: &Cell, before: &Verdicts, after: &Verdicts) -> Outcome {
    let pairs = before.keys().chain(after.keys()).filter(|(node, _)| node.starts_with(&cell.name));
    let line = |pair: &(String, String)| {
        let (node, daemon) = pair;
        match [before, after].map(|verdicts| verdicts.get(pair).map(String::as_str)) {
            [was, is] if was == is => None,
            [None, Some("ready" | "withdrawn")] => None,
            [_, Some("ready")] | [Some("withdrawn"), None] => {
                Some(format!("closes {node} {daemon}"))
            }
            // It is wanted again, and still a gap.
            [Some("withdrawn"), _] => None,
            [_, None | Some("withdrawn")] => Some(format!("withdraws {node} {daemon}")),
            [_, Some(state)] => Some(format!("opens {node} {daemon} {state}")),
        }
    };
    pairs.filter_map(line).collect()
}

async fn make(cluster: &ControlPlane, changes: &[(&Cell, Change)]) {
    let (api, mut manifests) = (&cluster.api, Vec::new());
    for (cell, change) in changes {
        match change {
            Change::Taint { node, .. } | Change::Untaint { node, .. } => {
                api.set_taints(node, &cell.nodes[node]).await
            }
            Change::Label { node, label } => {
                let labelled = object("v1", "Node", node).label(label);
                api.patch(&path_of(labelled.clone()), labelled.0).await;
            }
            Change::Apply { manifest, .. } => manifests.push(&manifest.0),
            Change::Delete { daemon } => api.delete(&path_of(daemon_set(daemon))).await,
            Change::AddPool { node, .. } => api.apply_all([node.clone()]).await,
        }
    }
    if !manifests.is_empty() {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": manifests});
        let file = cluster.scratch().write("round.json", list.to_string());
        cluster.kubectl(&["apply", "--validate=false", "--filename", file.to_str().unwrap()]).await;
    }
}

/// The verdicts, once the controller has done all that it is going to.
async fn at_rest(cluster: &ControlPlane, round: usize) -> Verdicts {
    let api = &cluster.api;
    // It hears of nodes in order, so once it has heard of this one, it knows of every change to the others.
    api.apply(node(&format!("canary-{round}")).label("canary")).await;
    api.rolled_out("default/canary", round + 1).await;
    // A new generation, with the same template, shows when it has looked at each DaemonSet since.
    for daemon in api.list(DAEMON_SETS).await {
        let path = format!("{DAEMON_SETS}/{}", text(&daemon, "/metadata/name"));
        api.patch(&path, json!({"spec": {"revisionHistoryLimit": 20 + round}})).await;
    }

    let mut last = Value::Null;
    eventually("the controller to rest", async || {
        let daemons = api.list(DAEMON_SETS).await;
        let is_seen =
            |it: &Value| it["status"]["observedGeneration"] == it["metadata"]["generation"];
        ensure!(daemons.iter().all(is_seen), "it has yet to see a DaemonSet");
        let check = cluster.run(BINARY, &["check", "--all", "-o", "json"]).await.json();
        let findings = check["findings"].as_array().unwrap().iter();
        let verdicts: Verdicts = findings
            .map(|it| {
                let state =
                    if it["reason"] == "Withdrawn" { "withdrawn" } else { text(it, "/state") };
                ((text(it, "/node").into(), text(it, "/name").into()), state.into())
            })
            .collect();
        ensure!(verdicts.values().all(|state| state != "settling"), "{verdicts:?}");

        let version = api.get("/api/v1/pods?limit=1").await["metadata"]["resourceVersion"].take();
        ensure!(std::mem::replace(&mut last, version) == last, "objects still change");
        Ok(verdicts)
    })
    .await
}

async fn dump(cluster: &ControlPlane) -> Vec<Value> {
    let kinds = "namespaces,nodes,daemonsets,controllerrevisions,pods";
    let list = cluster.kubectl(&["get", kinds, "-n", "kube-system", "-o", "json"]).await;
    serde_json::from_value(serde_json::from_str::<Value>(&list).unwrap()["items"].take()).unwrap()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a control plane; run make test"]
async fn what_if_foretells_what_the_real_controller_makes_of_each_random_change() {
    let cluster = &ControlPlane::start().await;
    let _kubelet = Kubelet::start(cluster);
    cluster.api.apply(daemon_set("default/canary").selecting("canary")).await;
    let mut dice = Rng::with_seed(seed());
    let mut cells: Vec<_> = (0..CELLS).map(|index| Cell::new(index, dice.fork())).collect();
    for index in 0..DAEMONS {
        let mut changes = Vec::new();
        for cell in &mut cells {
            let (pool, daemon) = (cell.new_pool(), cell.new_spec(&cell.daemon(index)));
            changes.extend([(&*cell, pool), (&*cell, daemon)]);
        }
        make(cluster, &changes).await;
    }

    let mut before = at_rest(cluster, 0).await;
    let (mut wrong, mut tally) = (Vec::new(), BTreeMap::<String, usize>::new());
    for round in 1..=ROUNDS {
        let objects = dump(cluster).await;
        let (mut changes, mut forecasts) = (Vec::new(), Vec::new());
        for cell in &mut cells {
            let change = cell.draw();
            forecasts.push(foretell(cluster, &objects, cell, &change).await);
            changes.push((&*cell, change));
        }
        make(cluster, &changes).await;

        let after = at_rest(cluster, round).await;
        for ((cell, change), foretold) in changes.iter().zip(forecasts) {
            let followed = outcome(cell, &before, &after);
            for word in followed.iter().flat_map(|line| line.split(' ')) {
                *tally.entry(word.to_owned()).or_default() += 1;
            }
            if foretold != followed {
                wrong.push(format!(
                    "round {round}: foretold {foretold:?}, but {followed:?} followed {change:?}"
                ));
            }
        }
        before = after;
    }
    assert!(wrong.is_empty(), "seed {}: {} wrong:\n{}", seed(), wrong.len(), wrong.join("\n"));
    for word in ["missing", "at-risk", "closes", "withdraws"] {
        assert!(tally.get(word) >= Some(&10), "too few changes gave {word}: {:?}", tally.get(word));
    }
}
