//! The rig's own promises, which other tests lean on without checking.

use std::net::TcpStream;
use std::path::Path;

use nodemuster_rig::*;

#[tokio::test]
#[ignore = "needs a control plane; run make test"]
async fn the_control_plane_survives_a_restart_and_leaves_nothing_behind() {
    let mut cluster = ControlPlane::start().await;
    let kubelet = Kubelet::start(&cluster);
    cluster
        .api
        .apply_all([node("a"), node("b").taint("infra:NoSchedule"), daemon_set("kube-system/dns")])
        .await;
    cluster.api.rolled_out("kube-system/dns", 1).await;

    cluster.kill_api_server();
    assert!(TcpStream::connect(cluster.address()).is_err());
    cluster.restart_api_server().await;

    kubelet.set("kube-system/dns", "b", Fate::CrashLoop);
    cluster.api.set_taints("b", &[]).await;
    eventually("one pod to run and one to crash", async || {
        let pods = cluster.kubectl(&["get", "pods", "-n", "kube-system"]).await;
        pods.contains("Running") && pods.contains("CrashLoopBackOff")
    })
    .await;

    let process = format!("/proc/{}", cluster.api_server().pid());
    let files = cluster.scratch().path().to_owned();
    drop(cluster);
    assert!(!Path::new(&process).exists() && !files.exists());
}
