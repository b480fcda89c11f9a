//! A running `nodemuster agent` or `nodemuster cluster`.

use std::ffi::OsStr;
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::http::{self, Response};
use crate::metrics::{GAP, Metrics, Sample};
use crate::process::Process;
use crate::wait::{OrPanic, eventually};

pub struct Nodemuster {
    /// Its logs, id and signals.
    pub process: Process,
    pub address: SocketAddr,
}

impl Nodemuster {
    /// An agent on a free loopback port, once it has synced.
    pub async fn agent(
        binary: impl AsRef<OsStr>,
        kubeconfig: &Path,
        node: &str,
        flags: &[&str],
    ) -> Self {
        let arguments = [&["agent", "--node-name", node], flags].concat();
        Self::start(binary, kubeconfig, &arguments).await.synced().await
    }

    /// `cluster` on a free loopback port, once it has synced.
    pub async fn cluster(binary: impl AsRef<OsStr>, kubeconfig: &Path, flags: &[&str]) -> Self {
        let arguments = [&["cluster"], flags].concat();
        Self::start(binary, kubeconfig, &arguments).await.synced().await
    }

    /// Either command on a free loopback port, synced or not.
    pub async fn start(binary: impl AsRef<OsStr>, kubeconfig: &Path, arguments: &[&str]) -> Self {
        let mut command = Command::new(binary);
        command.args(arguments).args(["--listen", "127.0.0.1:0", "--kubeconfig"]).arg(kubeconfig);
        Self::spawn(&mut command).await
    }

    /// Any command line that logs JSON, once it says where it listens.
    pub async fn spawn(command: &mut Command) -> Self {
        let mut process = Process::spawn(command);
        let address = eventually("nodemuster to listen", async || {
            process.ensure_running().or_panic();
            let logs = process.logs();
            let mut lines =
                logs.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            lines.find(|line| line["message"] == "listening")?["address"].as_str()?.parse().ok()
        })
        .await;
        Self { process, address }
    }

    async fn synced(self) -> Self {
        eventually("the first sync", async || self.is_synced().await).await;
        self
    }

    pub async fn is_synced(&self) -> bool {
        self.metrics().await.value("nodemuster_synced", &[]) == Some(1.0)
    }

    pub async fn get(&self, path: &str) -> Response {
        http::get(self.address, path).await.or_panic()
    }

    async fn body(&self, path: &str) -> String {
        let response = self.get(path).await;
        assert_eq!(response.status, 200, "{path}: {}", response.body);
        response.body
    }

    pub async fn metrics(&self) -> Metrics {
        self.body("/metrics").await.parse().or_panic()
    }

    pub async fn report(&self) -> Value {
        serde_json::from_str(&self.body("/report").await).expect("the report is JSON")
    }

    /// The gap series that it exports now.
    pub async fn gaps(&self) -> Vec<Sample> {
        self.metrics().await.select(GAP, &[])
    }

    /// Waits for exactly one gap series that carries `labels`.
    pub async fn gap(&self, labels: &[(&str, &str)]) -> Sample {
        eventually("a gap", async || self.metrics().await.one(GAP, labels)).await
    }

    /// A probe that fails with the gaps that it sees.
    pub async fn no_gaps(&self) -> Result<()> {
        let gaps = self.gaps().await;
        ensure!(gaps.is_empty(), "there are gaps: {gaps:?}");
        Ok(())
    }
}
