//! The cluster as its users reach it: kubectl, a shell, and the shipped service accounts.

use std::env;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use crate::control_plane::ControlPlane;
use crate::objects::namespace;
use crate::process::{Output, project_root, run, tool, tools_bin};
use crate::wait::eventually;

/// Kubeconfigs that may do what the shipped RBAC allows, and no more.
pub struct Accounts {
    pub agent: PathBuf,
    pub cluster: PathBuf,
}

impl ControlPlane {
    /// A command that finds this cluster, as its administrator, and the pinned programs.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut path = tools_bin().into_os_string();
        path.push(":");
        path.push(env::var_os("PATH").unwrap_or_default());
        let mut command = Command::new(program);
        command
            .env("PATH", path)
            .env("KUBECONFIG", &self.kubeconfig)
            .env("KUBECACHEDIR", self.scratch().path().join("kubectl"));
        command
    }

    /// Runs a program against this cluster, whatever its exit code.
    pub async fn run(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Output {
        let mut command = self.command(program);
        command.args(arguments);
        run(command, "").await
    }

    /// What kubectl prints. It must succeed.
    pub async fn kubectl(&self, arguments: &[&str]) -> String {
        self.run(tool("kubectl"), arguments).await.exits(0).stdout
    }

    /// What a shell command, such as a finding's `fix`, prints. It must succeed.
    pub async fn sh(&self, script: &str) -> String {
        self.run("sh", &["-c", script]).await.exits(0).stdout
    }

    /// Creates a namespace and waits until it admits pods.
    pub async fn create_namespace(&self, name: &str) {
        self.api.apply(namespace(name)).await;
        let account = format!("/api/v1/namespaces/{name}/serviceaccounts/default");
        eventually("the default service account", async || self.api.try_get(&account).await).await;
    }

    /// A token for the service account `namespace/name`.
    pub async fn token(&self, account: &str) -> String {
        let (namespace, name) = account.split_once('/').expect("namespace/name");
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
        let granted = self.api.post(&path, json!({"spec": {"expirationSeconds": 86400}})).await;
        granted["status"]["token"].as_str().expect("a token").to_owned()
    }

    /// A kubeconfig for the service account `namespace/name`.
    pub async fn kubeconfig_of(&self, account: &str) -> PathBuf {
        self.kubeconfig_for(&self.token(account).await, self.address())
    }

    /// Applies `deploy/kustomization.yaml`.
    ///
    /// The agent's DaemonSet gets pods as any other does, but they run nothing: start a
    /// [`Nodemuster`](crate::Nodemuster) for each node that needs one.
    pub async fn install(&self) -> Accounts {
        let deploy = project_root().join("deploy");
        self.kubectl(&["apply", "--kustomize", &deploy.to_string_lossy()]).await;
        Accounts {
            agent: self.kubeconfig_of("nodemuster/nodemuster-agent").await,
            cluster: self.kubeconfig_of("nodemuster/nodemuster-cluster").await,
        }
    }
}
