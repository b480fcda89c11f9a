use super::stage::*;
use super::upgrade::*;
use nodemuster_rig::*;
#[tokio::test]
#[ignore = "needs a control plane; run make test"]
async fn under_the_released_roles_every_released_verdict_comes_with_a_note() {
    let stage = healthy_stage().await;
    stage.kubectl(&["apply", "--filename", fixture("roles.yaml").to_str().unwrap()]).await;
    stage.api.apply(object("v1", "ServiceAccount", "default/viewer")).await;
    stage.sh("kubectl create clusterrolebinding viewer --clusterrole nodemuster-check --serviceaccount default:viewer").await;
    break_everything(&stage).await;

    let (agent, cluster) = (stage.agent("a").await, stage.cluster().await);
    let viewer = stage.kubeconfig_of("default/viewer").await;
    let check = ["check", "-o", "json", "--kubeconfig", viewer.to_str().unwrap()];
    let check = stage.run(BINARY, &[&check[..], &stage.config_flag()].concat()).await.exits(1);
    for report in [check.json(), cluster.report().await] {
        assert_eq!(summary(&report["findings"]), GAPS);
        says(&report["notes"].to_string().to_lowercase(), &["deployments", "csinodes"]).unwrap();
    }
    assert_eq!(summary(&agent.report().await["findings"]), GAPS[1..]);

    for reason in ["DaemonMissing", "DaemonUnready", "DaemonAtRisk"] {
        stage.event(reason, "a", &[]).await;
    }
    stage.event("CoverageGap", "logs", &[]).await;
    stage.event("HelperUnplaceable", "cleanup", &[]).await;
    consistently(A_WHILE, "both to stay synced", async || {
        agent.is_synced().await && cluster.is_synced().await
    })
    .await;
}
