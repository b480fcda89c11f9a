//! Helper pods that taints keep off every node, with the real Job controller and scheduler.

use nodemuster_rig::proxy::{Fault, Proxy, Verb};
use nodemuster_rig::*;
use serde_json::json;

use super::stage::*;

const DEDICATED: &str = "dedicated=shop:NoSchedule";

/// Waits for the only unplaceable helper, and returns since when it is.
async fn unplaceable(cluster: &Nodemuster, namespace: &str, kind: &str, name: &str) -> f64 {
    let series = eventually("one unplaceable helper", async || {
        cluster.metrics().await.one(UNPLACEABLE, &[])
    })
    .await;
    assert_eq!(
        ["helper_namespace", "kind", "name"].map(|label| series.label(label)),
        [namespace, kind, name]
    );
    series.value
}

async fn clears(stage: &Stage, cluster: &Nodemuster, name: &str) {
    eventually("the series to go", async || !cluster.metrics().await.has(UNPLACEABLE, &[])).await;
    eventually("the Event to go", async || {
        stage.events("HelperUnplaceable", name).await.is_empty()
    })
    .await;
}

#[tokio::test]
#[ignore = "needs a control plane; run make test"]
async fn an_unpack_job_is_one_lasting_problem_until_a_node_becomes_usable() {
    let unpack = job("olm/unpack").label("operatorframework.io/bundle-unpack-ref=unpack").set(
        "/spec/template/metadata/labels",
        json!({"operatorframework.io/bundle-unpack-ref": "unpack"}),
    );
    let stage = Stage::new([
        node("master-1").taint(MASTER),
        node("worker-1").taint(DEDICATED),
        node("worker-2").taint(DEDICATED),
        // Both stay Pending too, and are not ours to report.
        job("shop/tenant"),
        job("kube-system/greedy")
            .tolerating("")
            .container("resources", json!({"requests": {"cpu": "64"}})),
        unpack.clone(),
    ])
    .await;
    stage.configure("settle: 1s");
    let cluster = stage.cluster().await;

    let began = unplaceable(&cluster, "olm", "Job", "unpack").await;
    stage
        .described(&["job", "unpack", "-n", "olm"], &["Warning", "HelperUnplaceable", DEDICATED])
        .await;
    let check = stage.nodemuster(&["check", "-o", "json"]).await.exits(1).json();
    assert_eq!(summary(&check["findings"]), ["- unpack unplaceable UntoleratedTaint"]);

    // It fails at its deadline, and its operator makes it again.
    let path = path_of(unpack.clone());
    stage.api.patch(&path, json!({"spec": {"activeDeadlineSeconds": 1}})).await;
    stage
        .kubectl(&["wait", "--for=condition=Failed", "--timeout=2m", "job/unpack", "-n", "olm"])
        .await;
    stage.api.delete(&path).await;
    stage.apply([unpack]).await;
    stage.described(&["job", "unpack", "-n", "olm"], &["HelperUnplaceable"]).await;
    assert_eq!(unplaceable(&cluster, "olm", "Job", "unpack").await, began);
    stage.event("HelperUnplaceable", "unpack", &[]).await;

    stage.api.set_taints("worker-1", &[]).await;
    clears(&stage, &cluster, "unpack").await;
}

#[tokio::test]
#[ignore = "needs a control plane; run make test"]
async fn a_deployer_pod_that_lacks_its_applications_toleration_is_unplaceable() {
    let template = daemon_set("hello").tolerating(DEDICATED).0["spec"]["template"].take();
    let application = object("v1", "ReplicationController", "shop/hello-6")
        .set("/spec", json!({"replicas": 0, "template": template}));
    let stage = Stage::new([node("worker-1").taint(DEDICATED), application.clone()]).await;
    let uid = stage.api.get(&path_of(application)).await["metadata"]["uid"].take();
    let owner =
        json!({"apiVersion": "v1", "kind": "ReplicationController", "name": "hello-6", "uid": uid});
    let deployer = pod("shop/hello-6-deploy").label("openshift.io/deployer-pod-for.name=hello-6");
    stage.apply([deployer.set("/metadata/ownerReferences", json!([owner]))]).await;

    // It settles while its earlier Event is being looked for, and nothing changes after that.
    let proxy = Proxy::start(&stage);
    proxy.inject(Verb::Get.of("events"), Fault::Delay(A_WHILE));
    let token = stage.token("nodemuster/nodemuster-cluster").await;
    let kubeconfig = stage.kubeconfig_for(&token, proxy.address());
    stage.configure("settle: 5s");
    let cluster = Nodemuster::cluster(BINARY, &kubeconfig, &stage.config_flag()).await;
    proxy.heal();

    unplaceable(&cluster, "shop", "Pod", "hello-6-deploy").await;
    stage
        .described(
            &["pod", "hello-6-deploy", "-n", "shop"],
            &["Warning", "HelperUnplaceable", DEDICATED],
        )
        .await;
    finding(&cluster, "hello-6-deploy", &[DEDICATED, "template has that toleration"]).await;

    stage.apply([node("worker-2")]).await;
    clears(&stage, &cluster, "hello-6-deploy").await;
}
