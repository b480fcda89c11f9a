//! A random walk of changes, after each of which the agents, `cluster` and `check` agree.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use fastrand::Rng;
use nodemuster_rig::*;
use serde_json::json;

use super::fleet::{Fleet, Source};
use super::stage::*;

const STEPS: usize = 30;
const NODES: [&str; 3] = ["n1", "n2", "n3"];
const DAEMONS: [&str; 3] = ["kube-system/d1", "kube-system/d2", "kube-system/d3"];
const POOLS: [&str; 2] = ["a", "b"];
const TAINTS: [&str; 4] = [INFRA, "dedicated=db:NoExecute", STARTING, LEAVING];

struct Walk {
    dice: Rng,
    stage: Stage,
    fleet: Fleet,
}

impl Walk {
    fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.dice.usize(..from.len())]
    }

    fn some_taints(&mut self) -> Vec<&'static str> {
        TAINTS.into_iter().filter(|_| self.dice.u8(..3) == 0).collect()
    }

    /// Makes one change, and says which.
    async fn step(&mut self) -> String {
        let (name, daemon) = (self.pick(&NODES), self.pick(&DAEMONS));
        match self.dice.u8(..12) {
            0..=2 => {
                let taints = self.some_taints();
                self.stage.api.set_taints(name, &taints).await;
                format!("taint {name} with {taints:?}")
            }
            3 => {
                let pool = self.pick(&POOLS);
                let patch = json!({"metadata": {"labels": {"pool": pool}}});
                self.stage.api.patch(&path_of(node(name)), patch).await;
                format!("move {name} to pool {pool}")
            }
            4..=5 => {
                let (tolerations, pool) =
                    (self.some_taints(), self.pick(&[None, Some("pool=a"), Some("pool=b")]));
                let spec = tolerations.iter().copied().fold(daemon_set(daemon), Object::tolerating);
                self.stage.apply([pool.into_iter().fold(spec, Object::selecting)]).await;
                format!("let {daemon} select {pool:?} and tolerate {tolerations:?}")
            }
            6..=7 => {
                let fate =
                    self.pick(&[Fate::Ready, Fate::NotReady, Fate::CrashLoop, Fate::ImagePull]);
                self.stage.kubelet.set(daemon, name, fate);
                format!("make {daemon} {fate:?} on {name}")
            }
            8 => {
                let status = self.pick(&["True", "True", "False", "Unknown"]);
                self.stage.api.set_node_ready(name, status).await;
                format!("make {name} Ready={status}")
            }
            9 => {
                self.stage
                    .api
                    .delete(&format!(
                        "/api/v1/namespaces/kube-system/pods?fieldSelector=spec.nodeName%3D{name}"
                    ))
                    .await;
                format!("delete the pods on {name}")
            }
            10 if self.fleet.agents.remove(name).is_some() => {
                self.stage.kubelet.set(AGENTS, name, Fate::CrashLoop);
                format!("kill the agent on {name}")
            }
            10 => {
                self.fleet.agents.insert(name.to_owned(), self.stage.agent(name).await);
                self.stage.kubelet.set(AGENTS, name, Fate::Ready);
                format!("start the agent on {name}")
            }
            _ => {
                self.fleet.cluster = self.stage.cluster().await;
                "restart cluster".to_owned()
            }
        }
    }

    /// The series, if they are the gaps that `check` and `cluster`'s report list, once each.
    async fn agreed_gaps(&self) -> Result<Vec<(Source, Sample)>> {
        let mut check = self.stage.nodemuster(&["check", "--all", "-o", "json"]).await.json();
        let findings = check["findings"].as_array_mut().unwrap();
        findings.retain(|finding| finding["state"] != "ready");
        let found = summary(&check["findings"]);

        let series = self.fleet.series(&[]).await;
        let line = |(_, it): &(_, Sample)| {
            ["node", "daemonset", "state", "reason"].map(|label| it.label(label)).join(" ")
        };
        let mut exported: Vec<_> = series.iter().map(line).collect();
        exported.sort();
        let reported = summary(&self.fleet.cluster.report().await["findings"]);
        // What is settling is in neither, so this waits for the cluster to come to rest.
        ensure!(
            exported == found && reported == found,
            "check {found:#?}, series {exported:#?}, cluster {reported:#?}"
        );
        Ok(series)
    }
}

#[tokio::test]
#[ignore = "needs a control plane; run make test"]
async fn agents_cluster_and_check_agree_after_each_random_change() {
    let seed = seed();
    // Every pool keeps a node: only `cluster` could know that a daemon has lost its last one.
    let anchors = POOLS.map(|pool| node(&format!("anchor-{pool}")).label(&format!("pool={pool}")));
    let nodes = NODES.map(|name| node(name).label("pool=a"));
    let stage = Stage::new(anchors.into_iter().chain(nodes).chain(DAEMONS.map(daemon_set))).await;
    stage.configure("settle: 1s");
    let fleet = Fleet::start(&stage, &NODES).await;
    let mut walk = Walk { dice: Rng::with_seed(seed), stage, fleet };

    let (mut states, mut sources) = (BTreeSet::new(), BTreeSet::new());
    for number in 1..=STEPS {
        let step = walk.step().await;
        println!("seed {seed}, step {number}: {step}");
        // An agreement that is over by the second look came before the change had its effect.
        let twice = async || walk.agreed_gaps().await.and(walk.agreed_gaps().await);
        for (source, gap) in eventually(&format!("agreement after step {number}"), twice).await {
            states.insert(gap.label("state").to_owned());
            sources.insert(source);
        }
    }
    assert_eq!((states.len(), sources.len()), (3, 2), "a dull walk: {states:?} from {sources:?}");
}
