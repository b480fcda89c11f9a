//! One scenario's corner of the cluster, and the steps that most scenarios share.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Context;
use futures_util::future::join_all;
use nodemuster_rig::proxy::*;
use nodemuster_rig::*;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::bounds::{RECOVERY, seconds};
use super::promises::{self, Truth};
use super::stage::Stage;
use super::subject::{Account, Role, Subject};

/// Ready throughout: a gap would be false.
pub const HEALTHY: &str = "healthy";
/// Kept out by a taint throughout: a recovery would be false.
pub const KEPT_OUT: &str = "kept-out";
/// Ready at first. [`Scene::move_on`] taints the nodes against it and deletes its pods.
pub const OUSTED: &str = "ousted";
/// Kept out at first. [`Scene::move_on`] deletes it.
pub const RETIRED: &str = "retired";
/// [`Scene::move_on`] creates it, and a taint keeps it out.
pub const NEWCOMER: &str = "newcomer";

pub const GAPS_AT_FIRST: &[(&str, &str)] = &[(KEPT_OUT, "missing"), (RETIRED, "missing")];
pub const GAPS_LATER: &[(&str, &str)] =
    &[(KEPT_OUT, "missing"), (NEWCOMER, "missing"), (OUSTED, "missing")];

pub const FIRST_TAINT: &str = "infra:NoSchedule";
pub const LATER_TAINT: &str = "later:NoSchedule";

/// Longer than `settle` and an Event's delay together, so that a wrong verdict or Event comes out.
pub const A_WHILE: Duration = seconds(5);

/// A scene before its processes start.
pub struct Setting {
    /// Short by default, so that a torn view of the cluster would soon show as a gap.
    pub settle: &'static str,
    pub environment: Vec<(&'static str, PathBuf)>,
    pub accounts: [Account; 2],
    name: String,
    api: Api,
    config: PathBuf,
}

pub struct Scene {
    /// Of its namespace.
    pub name: String,
    /// The administrator's, past the proxies.
    pub api: Api,
    pub subjects: Vec<Subject>,
    truth: Truth,
}

impl Stage {
    pub async fn setting(&self, name: &str) -> Setting {
        self.take_turn().await;
        let cluster = &self.cluster;
        cluster.create_namespace(name).await;
        cluster.api.apply_all(scene_nodes(name)).await;
        let agents = format!("default/{name}-agent");
        self.kubelet.set(&agents, &Role::Cluster.node(name), Fate::Starting);
        let agents = daemon_set(&agents).selecting(&format!("scene={name}")).tolerating("");
        cluster.api.apply(agents.clone()).await;
        let daemons = [HEALTHY, KEPT_OUT, OUSTED, RETIRED];
        cluster.api.apply_all(daemons.map(|daemon| scene_daemon(name, daemon))).await;
        for daemon in [HEALTHY, OUSTED] {
            cluster.api.rolled_out(&format!("{name}/{daemon}"), 2).await;
        }
        eventually("one node to have a ready agent", async || {
            cluster.api.get(&path_of(agents.clone())).await["status"]["numberReady"] == 1
        })
        .await;
        Setting {
            settle: "1s",
            environment: Vec::new(),
            accounts: [
                Account::open(cluster, name, Role::Agent).await,
                Account::open(cluster, name, Role::Cluster).await,
            ],
            name: name.to_owned(),
            api: cluster.api.clone(),
            config: cluster.scratch().path().join(format!("{name}.yaml")),
        }
    }

    /// A scene whose processes have synced and written their first Events.
    pub async fn scene(&self, name: &str) -> Scene {
        self.setting(name).await.launch().await.at_rest().await
    }
}

/// Two that are alike, but only one has a ready agent: each process reports for a node of its own.
pub fn scene_nodes(scene: &str) -> [Object; 2] {
    [Role::Agent, Role::Cluster]
        .map(|role| node(&role.node(scene)).label(&format!("scene={scene}")).taint(FIRST_TAINT))
}

pub fn scene_daemon(scene: &str, daemon: &str) -> Object {
    let toleration = match daemon {
        HEALTHY => "",
        OUSTED => FIRST_TAINT,
        _ => LATER_TAINT,
    };
    daemon_set(&format!("{scene}/{daemon}"))
        .selecting(&format!("scene={scene}"))
        .tolerating(toleration)
}

pub fn force_relist(proxy: &Proxy) {
    proxy.inject_until_relisted(Fault::error_event(410));
    proxy.cut(Verb::Watch.any());
}

impl Setting {
    pub async fn launch(self) -> Scene {
        // Nothing else makes a scene's daemons platform, so its `cluster` judges no other scene's.
        let config =
            json!({"settle": self.settle, "platform": {"include": [format!("{}/*", self.name)]}});
        std::fs::write(&self.config, config.to_string()).unwrap();
        let truth = [KEPT_OUT, RETIRED].map(|daemon| (daemon, Instant::now()));
        let launches = self.accounts.map(|account| account.launch(&self.config, &self.environment));
        Scene {
            subjects: join_all(launches).await,
            name: self.name,
            api: self.api,
            truth: truth.into(),
        }
    }
}

impl Scene {
    /// Runs one step for `agent` and `cluster` at the same time.
    pub async fn each<T>(&self, step: impl AsyncFn(&Subject) -> T) -> Vec<T> {
        join_all(self.subjects.iter().map(|subject| step(subject))).await
    }

    pub fn proxies(&self, action: impl Fn(&Proxy)) {
        self.subjects.iter().for_each(|subject| action(&subject.proxy));
    }

    pub fn daemon(&self, name: &str) -> Object {
        scene_daemon(&self.name, name)
    }

    pub async fn set_taints(&self, taints: &[&str]) {
        for role in [Role::Agent, Role::Cluster] {
            self.api.set_taints(&role.node(&self.name), taints).await;
        }
    }

    pub async fn at_rest(self) -> Self {
        self.judges(seconds(180), GAPS_AT_FIRST).await;
        self.warns_of(&[KEPT_OUT, RETIRED]).await;
        self
    }

    pub async fn judges(&self, stated: Duration, gaps: &[(&str, &str)]) {
        self.each(async |subject| subject.judges(stated, gaps).await).await;
    }

    pub async fn warns_of(&self, daemons: &[&str]) {
        for subject in &self.subjects {
            for daemon in daemons {
                eventually("a Warning", async || subject.has_warned(&self.api, daemon).await).await;
            }
        }
    }

    /// From now on, a gap of `daemon` is no false one.
    pub fn expect_gap(&mut self, daemon: &'static str) {
        self.truth.entry(daemon).or_insert_with(Instant::now);
    }

    /// Changes a Node, a Pod and DaemonSets: only a view that missed none shows [`GAPS_LATER`].
    pub async fn move_on(&mut self) {
        self.expect_gap(OUSTED);
        self.expect_gap(NEWCOMER);
        self.set_taints(&[FIRST_TAINT, LATER_TAINT]).await;
        self.api.delete(&path_of(self.daemon(RETIRED))).await;
        self.api.apply(self.daemon(NEWCOMER)).await;
        // The controller replaces the pod until it has seen the taint, which only its count proves.
        eventually("the ousted daemon to have no pod, and to want none", async || {
            let status = self.api.get(&path_of(self.daemon(OUSTED))).await["status"].take();
            self.delete_pods(OUSTED).await == 0 && status["desiredNumberScheduled"] == 0
        })
        .await;
    }

    /// Returns how many there were.
    async fn delete_pods(&self, daemon: &str) -> usize {
        let pods = self.api.pods_of(&format!("{}/{daemon}", self.name)).await;
        for pod in &pods {
            let name = pod["metadata"]["name"].as_str().unwrap();
            let path = format!("/api/v1/namespaces/{}/pods/{name}", self.name);
            // It may be gone by now.
            let _ = self.api.try_request("DELETE", &path, "application/json", &json!({})).await;
        }
        pods.len()
    }

    /// Under a fault that shows within `stated`: the cluster moves on, the verdicts stand still.
    pub async fn goes_blind(&mut self, stated: Duration) {
        let start = Instant::now();
        self.each(async |subject| subject.loses_sync(stated).await).await;
        let blind = Instant::now();
        self.move_on().await;
        sleep(A_WHILE).await;
        for subject in &self.subjects {
            subject.always_showed("no sync and the old verdicts", blind, |look| {
                !look.synced && look.gaps.keys().eq([KEPT_OUT, RETIRED])
            });
            subject.backed_off_since(start, ANY);
        }
    }

    /// Heals the proxies, expects all that [`Self::move_on`] did to show, and ends the scene.
    pub async fn recovers(self) {
        self.proxies(Proxy::heal);
        self.judges(RECOVERY, GAPS_LATER).await;
        self.warns_of(&[NEWCOMER, OUSTED]).await;
        self.end().await;
    }

    /// The usual course of a fault that blinds them within `stated`.
    pub async fn rides_out(mut self, stated: Duration, fault: impl Fn(&Proxy)) {
        self.proxies(fault);
        self.goes_blind(stated).await;
        self.recovers().await;
    }

    /// Checks all that was sampled.
    pub async fn end(self) {
        self.check(true).await;
    }

    /// The same, where even the healthy daemon and the open gap had cause to lapse.
    pub async fn end_after_lapse(self) {
        self.check(false).await;
    }

    async fn check(mut self, unbroken: bool) {
        for subject in &mut self.subjects {
            let kept = promises::were_kept(subject, &self.truth, unbroken);
            kept.context(subject.name.clone()).unwrap();
        }
        for event in self.events_about(KEPT_OUT).await {
            assert_eq!(event["type"], "Warning", "a false recovery: {event}");
        }
        let false_alarms = self.events_about(HEALTHY).await;
        assert!(false_alarms.is_empty(), "{false_alarms:#?}");
    }

    /// Those that nodemuster wrote.
    pub async fn events_about(&self, daemon: &str) -> Vec<Value> {
        let is_daemon = |it: &Value| it["namespace"] == self.name && it["name"] == daemon;
        let path = "/apis/events.k8s.io/v1/events?fieldSelector=reportingController%3Dnodemuster";
        let mut events = self.api.list(&format!("{path}/agent")).await;
        events.extend(self.api.list(&format!("{path}/cluster")).await);
        events.retain(|event| is_daemon(&event["regarding"]) || is_daemon(&event["related"]));
        events
    }
}
