//! The Node condition, and the admission policy that confines the account which writes it.

use anyhow::ensure;
use nodemuster_rig::*;
use serde_json::{Value, json};

use super::stage::*;

const CONDITION: &str = "PlatformDaemonsReady";
const NODE: &str = "/api/v1/nodes/a";

/// A stage with `nodeCondition.enabled`, and the API as `cluster`'s account.
async fn enabled_stage() -> (Stage, Api) {
    let stage = Stage::new([node("a").label("pool=web")]).await;
    let api = Api::try_connect(&stage.accounts.cluster).await.unwrap();
    assert!(attempt(&api, &own_condition()).await.is_err(), "it is off by default");

    let chart = project_root().join("deploy/helm/nodemuster");
    let values = "--namespace nodemuster --kube-version 1.30.0 --set nodeCondition.enabled=true";
    stage
        .sh(&format!(
            "helm template nodemuster '{}' {values} | kubectl apply -f -",
            chart.display()
        ))
        .await;
    eventually("the role and the policy to apply", async || {
        attempt(&api, &own_condition()).await.is_ok()
            && attempt(&api, &json!({"metadata": {"labels": {"new": ""}}})).await.is_err()
    })
    .await;
    (stage, api)
}

fn own_condition() -> Value {
    json!({"status": {"conditions": [{"type": CONDITION, "status": "True"}]}})
}

async fn attempt(api: &Api, patch: &Value) -> anyhow::Result<Value> {
    api.try_patch(&format!("{NODE}/status?dryRun=All"), patch.clone()).await
}

#[tokio::test]
#[ignore = "needs a control plane; run make test"]
async fn cluster_keeps_its_node_condition_and_may_change_nothing_else() {
    let (stage, api) = enabled_stage().await;
    all_else_is_refused(&stage, &api).await;
    the_condition_follows_the_daemons(&stage).await;
}

async fn all_else_is_refused(stage: &Stage, api: &Api) {
    let conditions = |list: Value| json!({"status": {"conditions": list}});
    let patches = [
        json!({"metadata": {"labels": {"pool": "db"}}}),
        json!({"metadata": {"labels": null}}),
        json!({"metadata": {"annotations": {"new": ""}}}),
        json!({"metadata": {"finalizers": ["example.com/new"]}}),
        json!({"status": {"allocatable": {"cpu": "1"}}}),
        json!({"status": {"addresses": [{"type": "Hostname", "address": "b"}]}}),
        conditions(json!([{"type": "Ready", "status": "False"}])),
        conditions(json!([{"type": "Ready", "$patch": "delete"}])),
        conditions(
            json!([{"type": CONDITION, "status": "True"}, {"type": "DiskPressure", "status": "True"}]),
        ),
    ];
    for patch in &patches {
        let refusal = attempt(api, patch).await.expect_err(&patch.to_string());
        says(&format!("{refusal:#}"), &["ValidatingAdmissionPolicy", CONDITION]).unwrap();
        attempt(&stage.api, patch).await.expect("the policy binds no one else");
    }
    let taint = json!({"spec": {"taints": [{"key": "new", "effect": "NoExecute"}]}});
    says(&format!("{:#}", api.try_patch(NODE, taint).await.unwrap_err()), &["forbidden"]).unwrap();
}

async fn the_condition_follows_the_daemons(stage: &Stage) {
    let condition = async |kind: &str| {
        let conditions = stage.api.get(NODE).await["status"]["conditions"].take();
        conditions.as_array().unwrap().iter().find(|it| it["type"] == kind).cloned()
    };
    let becomes = async |status: &str, phrases: &[&str]| {
        eventually(&format!("{CONDITION} to be {status}"), async || {
            let held = condition(CONDITION).await.unwrap_or_default();
            ensure!(held["status"] == status, "it is {held}");
            says(&held.to_string(), phrases)
        })
        .await;
    };
    let ready = condition("Ready").await;
    stage.kubelet.set("kube-system/network", "a", Fate::Starting);
    // No waiting cures a taint, so the daemon that it keeps out holds nothing up.
    stage.api.set_taints("a", &[INFRA]).await;
    stage
        .apply([daemon_set("kube-system/network").tolerating(""), daemon_set("kube-system/logs")])
        .await;
    let flags = [&["--node-condition"], &stage.config_flag()[..]].concat();
    let _cluster = Nodemuster::cluster(BINARY, &stage.accounts.cluster, &flags).await;
    becomes("False", &["Starting", "kube-system/network"]).await;

    stage.kubelet.set("kube-system/network", "a", Fate::Ready);
    stage
        .kubectl(&["wait", &format!("--for=condition={CONDITION}"), "--timeout=2m", "node/a"])
        .await;
    let version = async || stage.api.get(NODE).await["metadata"]["resourceVersion"].take();
    let written = version().await;
    consistently(A_WHILE, "no write without a change", async || version().await == written).await;

    stage.configure("settle: 1s");
    stage.kubelet.set("kube-system/network", "a", Fate::CrashLoop);
    becomes("False", &["Gap", "kube-system/network"]).await;
    assert_eq!(condition("Ready").await, ready);
}
