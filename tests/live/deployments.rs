//! Platform Deployments that taints close out, with the real controllers and scheduler.

use anyhow::ensure;
use nodemuster_rig::*;

use super::fleet::Fleet;
use super::stage::*;

pub const AT_RISK: &str = "nodemuster_deployment_at_risk_start_time_seconds";

#[tokio::test]
#[ignore = "needs a control plane; run make test"]
async fn a_deployment_is_at_risk_while_its_pod_runs_and_unplaceable_once_it_has_gone() {
    let options = Options { controllers: &["deployment", "replicaset"], ..Options::default() };
    // The tenant's is closed out just the same, and is not ours to report.
    let objects = [node("a"), deployment("kube-system/coredns"), deployment("shop/web")];
    let stage = &Stage::with(options, objects).await;
    stage
        .kubectl(&[
            "wait",
            "--for=condition=Available",
            "--timeout=2m",
            "deployments",
            "--all",
            "-A",
        ])
        .await;
    stage.configure("settle: 1s");
    let fleet = Fleet::start(stage, &["a"]).await;

    let shows = async |expected: Option<(&str, &str)>| {
        eventually(&format!("{expected:?} alone"), async || {
            let metrics = fleet.cluster.metrics().await;
            let series = [AT_RISK, UNPLACEABLE].map(|name| metrics.select(name, &[])).concat();
            let seen = series.iter().map(|it| (&*it.name, it.label("name"), it.label("taints")));
            ensure!(
                seen.eq(expected.map(|(name, _)| (name, "coredns", INFRA))),
                "there are {series:?}"
            );

            let warnings = stage.warnings().await;
            let seen = warnings
                .iter()
                .map(|event| ["/regarding/kind", "/regarding/name"].map(|it| text(event, it)));
            ensure!(
                seen.eq(expected.map(|_| ["Deployment", "coredns"])),
                "there are {warnings:#?}"
            );

            let (found, line) = (
                stage.check().await,
                expected.map(|(_, state)| format!("- coredns {state} UntoleratedTaint")),
            );
            ensure!(found == line.as_slice(), "check finds {found:?}");
            Ok(())
        })
        .await;
        let agent = fleet.agents["a"].metrics().await;
        assert!(!agent.text.contains("coredns"), "{}", agent.text);
    };
    shows(None).await;

    stage.api.set_taints("a", &[INFRA]).await;
    shows(Some((AT_RISK, "at-risk"))).await;

    stage.kubectl(&["delete", "pods", "-A", "-l", "app in (coredns, web)"]).await;
    shows(Some((UNPLACEABLE, "unplaceable"))).await;
    assert!(fleet.cluster.metrics().await.has(UNPLACEABLE, &[("kind", "Deployment")]));
    stage
        .described(
            &["deployment", "coredns", "-n", "kube-system"],
            &["Warning", "DeploymentUnplaceable", INFRA],
        )
        .await;

    stage.fix(&finding(&fleet.cluster, "coredns", &[INFRA]).await).await;
    shows(None).await;
}
