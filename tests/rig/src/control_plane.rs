//! etcd, the API server, the controller manager and the scheduler, as child processes.

use std::fs;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};

use crate::api::Api;
use crate::etcd::Etcd;
use crate::process::{Port, Process, Scratch, try_tool};
use crate::wait::{OrPanic, PATIENCE, try_eventually};

const CONTROLLERS: &str =
    "daemonset,job,replicationcontroller,serviceaccount,garbagecollector,resourcequota";

/// How to start a [`ControlPlane`]. Of two flags with one name, the later wins.
pub struct Options {
    pub address: IpAddr,
    /// Controllers beyond the usual ones, such as `taint-eviction-controller` or `nodelifecycle`.
    pub controllers: &'static [&'static str],
    pub api_server_flags: Vec<String>,
    pub controller_manager_flags: Vec<String>,
    pub scheduler: bool,
    /// Record what service accounts ask for; see [`ControlPlane::requests_by`].
    pub audit: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            address: Ipv4Addr::LOCALHOST.into(),
            controllers: &[],
            api_server_flags: Vec::new(),
            controller_manager_flags: Vec::new(),
            scheduler: true,
            audit: false,
        }
    }
}

pub struct ControlPlane {
    /// The API, as the administrator.
    pub api: Api,
    /// The administrator's kubeconfig.
    pub kubeconfig: PathBuf,
    // Fields drop in this order: the processes go before their ports and files.
    controllers: Vec<Process>,
    api_server: Option<Process>,
    pub etcd: Etcd,
    pub(crate) site: Site,
}

/// What stays the same when the API server restarts.
pub(crate) struct Site {
    options: Options,
    token: String,
    api_port: Port,
    etcd_url: String,
    pub(crate) scratch: Scratch,
}

impl ControlPlane {
    pub async fn start() -> Self {
        Self::start_with(Options::default()).await
    }

    pub async fn start_with(options: Options) -> Self {
        Self::try_start(options).await.or_panic()
    }

    pub async fn try_start(options: Options) -> Result<Self> {
        let etcd = Etcd::start()?;
        let site = Site {
            token: std::iter::repeat_with(fastrand::alphanumeric).take(32).collect(),
            api_port: Port::reserve_on(options.address),
            etcd_url: etcd.url(),
            scratch: Scratch::default(),
            options,
        };
        let kubeconfig = site.kubeconfig(&site.token, site.api_port.address());
        let (api_server, api) = site.api_server(&kubeconfig).await?;
        let controllers = site.controllers(&kubeconfig)?;
        let mut cluster =
            Self { api, kubeconfig, controllers, api_server: Some(api_server), etcd, site };

        // No pod is admitted until a controller has made its namespace's service account.
        try_eventually(PATIENCE, "the controller manager", async || {
            let account =
                cluster.api.try_get("/api/v1/namespaces/kube-system/serviceaccounts/default").await;
            match cluster.controllers.iter_mut().try_for_each(Process::ensure_running) {
                Ok(()) => account.map(|_| Ok(())),
                ended => Ok(ended),
            }
        })
        .await??;
        Ok(cluster)
    }

    pub fn address(&self) -> SocketAddr {
        self.site.api_port.address()
    }

    /// A folder that lasts as long as the cluster.
    pub fn scratch(&self) -> &Scratch {
        &self.site.scratch
    }

    /// The API server's certificate, followed by that of its authority.
    pub fn certificate(&self) -> PathBuf {
        self.site.file("apiserver.crt")
    }

    pub fn private_key(&self) -> PathBuf {
        self.site.file("apiserver.key")
    }

    pub fn admin_token(&self) -> &str {
        &self.site.token
    }

    /// Writes a kubeconfig for `server`: [`Self::address`], or a proxy in front of it.
    pub fn kubeconfig_for(&self, token: &str, server: SocketAddr) -> PathBuf {
        self.site.kubeconfig(token, server)
    }

    /// The running API server, for its id or a signal.
    pub fn api_server(&self) -> &Process {
        self.api_server.as_ref().expect("the API server was killed")
    }

    /// SIGKILL. Its port refuses connections until [`Self::restart_api_server`].
    pub fn kill_api_server(&mut self) {
        self.api_server = None;
    }

    /// Starts the API server again on the same port and data, and waits until it is ready.
    pub async fn restart_api_server(&mut self) {
        self.kill_api_server();
        self.api_server = Some(self.site.api_server(&self.kubeconfig).await.or_panic().0);
    }

    /// Puts back what [`Etcd::back_up`] copied, and restarts every component, as a restore calls for.
    pub async fn restore_backup(&mut self) {
        self.controllers.clear();
        self.kill_api_server();
        self.etcd.restore_backup();
        self.restart_api_server().await;
        self.controllers = self.site.controllers(&self.kubeconfig).or_panic();
    }

    /// The audit records of the service account `namespace/name`, one for each request. Needs [`Options::audit`].
    pub fn requests_by(&self, account: &str) -> Vec<Value> {
        let user = format!("system:serviceaccount:{}", account.replace('/', ":"));
        let log = fs::read_to_string(self.site.file("audit.log")).expect("auditing is on");
        let records = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        // A watch is recorded when it starts and again when it ends.
        let mut seen = std::collections::HashSet::new();
        records
            .filter(|record| {
                record["user"]["username"] == *user && seen.insert(record["auditID"].to_string())
            })
            .collect()
    }
}

impl Site {
    fn file(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    fn command(&self, program: &str) -> Result<Command> {
        let mut command = Command::new(try_tool(program)?);
        command.current_dir(self.scratch.path());
        Ok(command)
    }

    fn kubeconfig(&self, token: &str, server: SocketAddr) -> PathBuf {
        let cluster = json!({
            "server": format!("https://{server}"),
            "certificate-authority": self.file("apiserver.crt"),
            // The certificate holds this name, whichever address leads to the server.
            "tls-server-name": "kubernetes",
        });
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "rig",
            "clusters": [{"name": "rig", "cluster": cluster}],
            "users": [{"name": "rig", "user": {"token": token}}],
            "contexts": [{"name": "rig", "context": {"cluster": "rig", "user": "rig"}}],
        });
        self.scratch.write(&format!("kubeconfig-{:08x}", fastrand::u32(..)), config.to_string())
    }

    async fn api_server(&self, kubeconfig: &Path) -> Result<(Process, Api)> {
        let address = self.api_port.address();
        self.scratch.write("tokens.csv", format!("{},admin,admin,system:masters\n", self.token));
        let mut command = self.command("kube-apiserver")?;
        command
            .arg(format!("--etcd-servers={}", self.etcd_url))
            .arg(format!("--bind-address={}", address.ip()))
            .arg(format!("--advertise-address={}", address.ip()))
            .arg(format!("--secure-port={}", address.port()))
            .args([
                "--cert-dir=.",
                "--token-auth-file=tokens.csv",
                "--authorization-mode=RBAC",
                "--allow-privileged=true",
                "--endpoint-reconciler-type=none",
                "--service-cluster-ip-range=10.96.0.0/24",
                // The server makes this key for its certificate before it reads these flags.
                "--service-account-key-file=apiserver.key",
                "--service-account-signing-key-file=apiserver.key",
                "--service-account-issuer=https://kubernetes.default.svc",
                // Else every new Node is tainted not-ready, and no controller here lifts that.
                "--disable-admission-plugins=TaintNodesByCondition",
            ]);
        if self.options.audit {
            let policy = json!({
                "apiVersion": "audit.k8s.io/v1",
                "kind": "Policy",
                "omitStages": ["RequestReceived"],
                "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}],
            });
            self.scratch.write("audit.json", policy.to_string());
            command.args(["--audit-policy-file=audit.json", "--audit-log-path=audit.log"]);
        }
        let mut process = Process::try_spawn(command.args(&self.options.api_server_flags))?;

        let api = try_eventually(2 * PATIENCE, "the API server", async || {
            if let Err(ended) = process.ensure_running() {
                return Ok(Err(ended));
            }
            let api = Api::try_connect(kubeconfig).await?;
            api.try_get("/readyz").await?;
            anyhow::Ok(Ok(api))
        })
        .await??;
        Ok((process, api))
    }

    fn controllers(&self, kubeconfig: &Path) -> Result<Vec<Process>> {
        let client = |program| {
            let mut command = self.command(program)?;
            command.arg("--kubeconfig").arg(kubeconfig);
            command.args([
                "--leader-elect=false",
                "--secure-port=0",
                "--kube-api-qps=500",
                "--kube-api-burst=1000",
            ]);
            anyhow::Ok(command)
        };
        let controllers = [&[CONTROLLERS], self.options.controllers].concat().join(",");
        let mut processes = vec![Process::try_spawn(
            client("kube-controller-manager")?
                .arg(format!("--controllers={controllers}"))
                .args(["--root-ca-file=apiserver.crt", "--flex-volume-plugin-dir=flex"])
                .args(&self.options.controller_manager_flags),
        )?];
        if self.options.scheduler {
            processes.push(Process::try_spawn(&mut client("kube-scheduler")?)?);
        }
        Ok(processes)
    }
}
