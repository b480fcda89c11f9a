//! One process under test, with a proxy and a service account of its own.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nodemuster_rig::proxy::*;
use nodemuster_rig::*;
use serde_json::{Value, json};

use super::bounds::{self, SLACK};
use super::sampler::{Look, Sampler};
use super::stage::BINARY;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Agent,
    Cluster,
}

/// A service account that holds a shipped role, and the way to the API server for it.
pub struct Account {
    pub role: Role,
    /// Also the name of its namespace.
    pub scene: String,
    pub proxy: Arc<Proxy>,
    token_file: PathBuf,
    kubeconfig: PathBuf,
}

impl Role {
    /// The node of `scene` that it reports for.
    pub fn node(self, scene: &str) -> String {
        format!("{scene}-{}", self.command())
    }

    fn command(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Cluster => "cluster",
        }
    }
}

impl Account {
    pub async fn open(cluster: &ControlPlane, scene: &str, role: Role) -> Self {
        let proxy = Arc::new(Proxy::start(cluster));
        let folder = cluster.scratch().path();
        let token_file = folder.join(format!("{scene}-{}.token", role.command()));
        // A pod's token is a file too.
        let kubeconfig = cluster.kubeconfig_for("", proxy.address());
        let mut config: Value = serde_json::from_slice(&fs::read(&kubeconfig).unwrap()).unwrap();
        config["users"][0]["user"] = json!({"tokenFile": token_file});
        fs::write(&kubeconfig, config.to_string()).unwrap();

        let account = Self { role, scene: scene.to_owned(), proxy, token_file, kubeconfig };
        cluster.api.apply(account.service_account()).await;
        cluster.api.apply(account.cluster_role_binding()).await;
        if role == Role::Agent {
            cluster.api.apply(account.binding("Role", "default/")).await;
        }
        account.renew_token(cluster).await;
        account
    }

    pub fn service_account(&self) -> Object {
        object("v1", "ServiceAccount", &self.id())
    }

    pub fn cluster_role_binding(&self) -> Object {
        self.binding("ClusterRole", "")
    }

    fn binding(&self, kind: &str, scope: &str) -> Object {
        let (group, name) = ("rbac.authorization.k8s.io", self.role.command());
        let id = format!("{scope}{}-{name}", self.scene);
        object(&format!("{group}/v1"), &format!("{kind}Binding"), &id)
            .set(
                "/roleRef",
                json!({"apiGroup": group, "kind": kind, "name": format!("nodemuster-{name}")}),
            )
            .set(
                "/subjects",
                json!([{"kind": "ServiceAccount", "namespace": self.scene, "name": name}]),
            )
    }

    pub async fn renew_token(&self, cluster: &ControlPlane) {
        self.write_token(&cluster.token(&self.id()).await);
    }

    /// In one step, as the kubelet does.
    pub fn write_token(&self, token: &str) {
        let draft = self.token_file.with_extension("draft");
        fs::write(&draft, token).unwrap();
        fs::rename(draft, &self.token_file).unwrap();
    }

    /// `namespace/name`
    pub fn id(&self) -> String {
        format!("{}/{}", self.scene, self.role.command())
    }

    pub fn node(&self) -> String {
        self.role.node(&self.scene)
    }

    pub async fn launch(self, config: &Path, environment: &[(&str, PathBuf)]) -> Subject {
        let agents = format!("--agent-selector=app={}-agent", self.scene);
        let mut command = Command::new(BINARY);
        command
            .args([self.role.command(), "--listen", "127.0.0.1:0"])
            .arg("--kubeconfig")
            .arg(&self.kubeconfig)
            .arg("--config")
            .arg(config)
            .args((self.role == Role::Cluster).then_some(agents))
            .env("NODE_NAME", self.node())
            .envs(environment.iter().cloned());
        let product = Nodemuster::spawn(&mut command).await;
        Subject {
            sampler: Sampler::start(product.address, self.node(), self.proxy.clone()),
            name: self.id(),
            proxy: self.proxy.clone(),
            account: self,
            product,
        }
    }
}

pub struct Subject {
    /// For messages.
    pub name: String,
    pub sampler: Sampler,
    pub product: Nodemuster,
    pub proxy: Arc<Proxy>,
    pub account: Account,
}

impl Subject {
    pub fn is(&self, role: Role) -> bool {
        self.account.role == role
    }

    /// Waits for a new look that passes `test`, for the stated time and some slack.
    pub async fn shows(&self, what: &str, stated: Duration, test: impl Fn(&Look) -> bool) -> Look {
        let (start, what) = (Instant::now(), format!("{}: {what}", self.name));
        let look = eventually_within(stated + SLACK, &what, async || {
            let looks = self.sampler.since(start);
            let found = looks.iter().find(|look| test(look)).cloned();
            found.with_context(|| format!("the last look was {:?}", looks.last()))
        })
        .await;
        println!("{what} after {:.1?}", look.ended - start);
        look
    }

    pub async fn loses_sync(&self, stated: Duration) -> Look {
        self.shows("unsynced", stated, |look| !look.synced).await
    }

    /// Waits until it is synced and shows just these gaps, each a daemon and its state.
    pub async fn judges(&self, stated: Duration, gaps: &[(&str, &str)]) -> Look {
        let expected: BTreeMap<_, _> = gaps.iter().copied().collect();
        self.shows(&format!("synced, with {expected:?}"), stated, |look| {
            let shown = look.gaps.iter().map(|(daemon, gap)| (&**daemon, &*gap.state));
            look.synced && shown.eq(expected.clone())
        })
        .await
    }

    /// Asserts that every look since `start` passes `test`.
    #[track_caller]
    pub fn always_showed(&self, what: &str, start: Instant, test: impl Fn(&Look) -> bool) {
        let looks = self.sampler.since(start);
        assert!(!looks.is_empty(), "{} was never sampled", self.name);
        if let Some(look) = looks.iter().find(|look| !test(look)) {
            panic!(
                "{}: expected {what}, but after {:.1?}: {look:?}",
                self.name,
                look.ended - start
            );
        }
    }

    pub fn requests_since(&self, start: Instant, requests: Requests) -> Vec<Exchange> {
        let mut exchanges = self.proxy.exchanges(requests);
        exchanges.retain(|exchange| exchange.at >= start);
        exchanges
    }

    /// Those for its scene's daemon pods. `cluster` reads other sets of pods too.
    pub fn pod_requests_since(&self, start: Instant, verb: Verb) -> Vec<Exchange> {
        let own = format!("/namespaces/{}/", self.account.scene);
        let mut exchanges = self.requests_since(start, verb.of("pods"));
        exchanges.retain(|exchange| self.is(Role::Agent) || exchange.uri.contains(&own));
        // An agent looks for one daemon's unscheduled pods whenever that has none on its node.
        exchanges.retain(|exchange| !exchange.uri.contains("labelSelector="));
        exchanges
    }

    /// Asserts that no request has been repeated since `start` more often than backoff allows.
    #[track_caller]
    pub fn backed_off_since(&self, start: Instant, requests: Requests) {
        let mut attempts = BTreeMap::<_, usize>::new();
        for exchange in self.requests_since(start, requests) {
            let request =
                format!("{:?} {} {:?}", exchange.verb, exchange.method, exchange.target());
            *attempts.entry(request).or_default() += 1;
        }
        let period = start.elapsed();
        let most = attempts.values().copied().max().unwrap_or(0);
        println!("{}: {most} attempts in {period:.0?}", self.name);
        assert!(
            most <= bounds::attempts(period),
            "{} did not back off in {period:.0?}: {attempts:?}",
            self.name
        );
    }

    /// Whether all of its Warnings about a missing `daemon` are on the API server.
    pub async fn has_warned(&self, api: &Api, daemon: &str) -> Result<()> {
        let on_node = api.events("DaemonMissing").await.into_iter().any(|event| {
            event["regarding"]["name"] == self.account.node() && event["related"]["name"] == daemon
        });
        ensure!(on_node, "{} has written no DaemonMissing for {daemon}", self.name);
        if self.is(Role::Cluster) {
            let on_daemon_set = api.events("CoverageGap").await.into_iter().any(|event| {
                let regarding = &event["regarding"];
                regarding["namespace"] == self.account.scene && regarding["name"] == daemon
            });
            ensure!(on_daemon_set, "{} has written no CoverageGap for {daemon}", self.name);
        }
        Ok(())
    }
}
