//! One control plane, shared by scenarios that run side by side.

use nodemuster_rig::*;
use tokio::sync::Mutex;
use tokio::time::sleep;

use super::bounds::seconds;

pub const BINARY: &str = env!("CARGO_BIN_EXE_nodemuster");

pub struct Stage {
    pub kubelet: Kubelet,
    pub cluster: ControlPlane,
    turn: Mutex<()>,
}

impl Stage {
    /// With the shipped roles, which each scene binds to accounts of its own.
    pub async fn start() -> Self {
        let cluster = ControlPlane::start().await;
        let files = ["namespace.yaml", "manifests/agent-rbac.yaml", "manifests/cluster-rbac.yaml"]
            .map(|file| format!("--filename={}/deploy/{file}", project_root().display()));
        cluster.kubectl(&["apply", &files[0], &files[1], &files[2]]).await;
        Self { kubelet: Kubelet::start(&cluster), cluster, turn: Mutex::default() }
    }

    /// Spaces the scenes out: on a loaded machine, all their TLS handshakes at once would time out.
    pub async fn take_turn(&self) {
        let _turn = self.turn.lock().await;
        sleep(seconds(1)).await;
    }
}
