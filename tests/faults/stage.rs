//! One control plane, shared by scenarios that run side by side.

use std::any::type_name_of_val;
use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, join_all};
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
    /// With the shipped roles and no agent DaemonSet, so that `cluster` exports every node's gaps.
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
        sleep(seconds(3)).await;
    }
}

/// It resolves to its function's name if it fails.
pub type Scenario<'a> = LocalBoxFuture<'a, Option<&'static str>>;

pub fn scenario<'a>(steps: impl Future<Output = ()> + 'a) -> Scenario<'a> {
    let name = type_name_of_val(&steps).trim_end_matches("::{{closure}}");
    let outcome = AssertUnwindSafe(steps).catch_unwind();
    outcome.map(move |outcome| outcome.is_err().then_some(name)).boxed_local()
}

/// Plays all of them to their end, so that one failure hides no other.
pub async fn together<'a>(scenarios: impl IntoIterator<Item = Scenario<'a>>) {
    let failed: Vec<_> = join_all(scenarios).await.into_iter().flatten().collect();
    assert!(failed.is_empty(), "these scenarios failed: {failed:#?}");
}
