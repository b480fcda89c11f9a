//! Turning the Node condition on, and removing it.

use nodemuster_rig::{ControlPlane, Nodemuster, eventually, node};
use serde_json::{Value, json};

use super::chart::{install, read, render};

const FLAG: &str = "--node-condition";

async fn conditions(cluster: &ControlPlane) -> Vec<Value> {
    let node = cluster.api.get("/api/v1/nodes/worker-1").await;
    let conditions = node["status"]["conditions"].as_array().unwrap().iter();
    conditions.map(|condition| condition["type"].clone()).collect()
}

#[tokio::test]
#[ignore = "needs a control plane and helm; run make test"]
async fn the_value_lets_cluster_write_the_condition_and_the_manuals_command_removes_it_alone() {
    let values = json!({"nodeCondition": {"enabled": true}});
    for (values, expected) in [(json!({}), false), (values.clone(), true)] {
        let objects = render(values).await;
        let args = objects.pods()[1]["spec"]["containers"][0]["args"].as_array().unwrap();
        assert_eq!(args.contains(&FLAG.into()), expected);
    }

    let cluster = ControlPlane::start().await;
    cluster.api.apply(node("worker-1")).await;
    install(&cluster, "nodemuster/nodemuster", &values).await;
    let account = cluster.kubeconfig_of("nodemuster/nodemuster-cluster").await;
    let writer = Nodemuster::cluster(env!("CARGO_BIN_EXE_nodemuster"), &account, &[FLAG]).await;
    eventually("the condition", async || {
        conditions(&cluster).await.contains(&"PlatformDaemonsReady".into())
    })
    .await;
    drop(writer);

    let manual = read("docs/metrics.md");
    let removal = manual.split("```").find(|block| block.contains("$patch")).unwrap();
    cluster.sh(removal.strip_prefix("sh").unwrap()).await;
    assert_eq!(conditions(&cluster).await, ["Ready"]);
}
