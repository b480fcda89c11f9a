//! Installing, installing twice, and uninstalling.

use std::collections::BTreeSet;

use nodemuster_rig::{ControlPlane, Kubelet, eventually, namespace, node, project_root};
use serde_json::json;

use super::chart::{Objects, control_plane, everything, install, render};

/// Every object but Events, which expire by themselves, as `Kind namespace name`.
async fn inventory(cluster: &ControlPlane) -> BTreeSet<String> {
    let listing = cluster.sh(
        r#"kubectl get "$(kubectl api-resources --verbs=list -o name | grep -v ^events | paste -sd,)" -A \
           -o jsonpath='{range .items[*]}{.kind} {.metadata.namespace} {.metadata.name}{"\n"}{end}'"#,
    );
    listing.await.lines().map(str::to_owned).collect()
}

async fn only_these_remain(cluster: &ControlPlane, before: &BTreeSet<String>, these: &[&str]) {
    eventually("the rest to go", async || {
        let left = &inventory(cluster).await - before;
        anyhow::ensure!(left.iter().eq(these), "there are {left:?}");
        Ok(())
    })
    .await;
}

/// Waits for both workloads of the release whose names start with `namespace/stem`.
pub async fn both_run(cluster: &ControlPlane, stem: &str) {
    cluster.api.rolled_out(&format!("{stem}-agent"), 1).await;
    let (namespace, name) = stem.split_once('/').unwrap();
    let deployment = format!("deployment/{name}-cluster");
    let status = ["-n", namespace, "rollout", "status", &deployment];
    cluster.kubectl(&status).await;
}

#[tokio::test]
#[ignore = "needs a control plane and helm; run make test"]
async fn uninstalling_leaves_nothing_behind() {
    let cluster = control_plane().await;
    let _kubelet = Kubelet::start(&cluster);
    cluster.api.apply(node("worker-1")).await;
    for name in ["default", "kube-public", "kube-node-lease"] {
        cluster.create_namespace(name).await;
    }
    let before = inventory(&cluster).await;

    cluster.install().await;
    both_run(&cluster, "nodemuster/nodemuster").await;
    let deploy = project_root().join("deploy");
    let delete = ["delete", "--kustomize", deploy.to_str().unwrap()];
    cluster.kubectl(&delete).await;
    only_these_remain(&cluster, &before, &[]).await;

    install(&cluster, "nodemuster/nodemuster", &everything(false)).await;
    both_run(&cluster, "nodemuster/nodemuster").await;
    // Argo CD renders with no cluster and Flux with one. Whatever differs is drift.
    let installed = Objects::parse(&cluster.sh("helm get manifest nodemuster -n nodemuster").await);
    assert_eq!(installed.0, render(everything(false)).await.0);
    cluster.sh("helm uninstall nodemuster -n nodemuster").await;
    // Helm never deletes a namespace, and every namespace has this account.
    let helms = ["Namespace  nodemuster", "ServiceAccount nodemuster default"];
    only_these_remain(&cluster, &before, &helms).await;
}

#[tokio::test]
#[ignore = "needs a control plane and helm; run make test"]
async fn releases_that_share_a_name_or_a_namespace_keep_out_of_each_others_way() {
    let cluster = control_plane().await;
    let _kubelet = Kubelet::start(&cluster);
    cluster.api.apply(node("worker-1")).await;
    // Helm refuses to take over an object of another release. The odd names are for YAML to misread.
    let longest = format!("123/{}", "a".repeat(53));
    for release in ["nodemuster/nodemuster", "123/nodemuster", "123/true", &longest] {
        install(&cluster, release, &everything(false)).await;
    }
    cluster.sh("helm uninstall nodemuster -n nodemuster").await;

    for stem in ["123/nodemuster", "123/true-nodemuster", &format!("{longest}-nodemuster")] {
        both_run(&cluster, stem).await;
        let account = stem.replace('/', ":");
        let may = format!("kubectl auth can-i --as system:serviceaccount:{account}-agent");
        let both = format!("{may} watch nodes && {may} create events.events.k8s.io");
        cluster.sh(&both).await;
    }
}

#[tokio::test]
#[ignore = "needs a control plane and helm; run make test"]
async fn pod_security_restricted_admits_the_default_and_refuses_host_access() {
    let cluster = control_plane().await;
    let _kubelet = Kubelet::start(&cluster);
    cluster.api.apply(node("worker-1")).await;
    let restricted = namespace("nodemuster").label("pod-security.kubernetes.io/enforce=restricted");
    cluster.api.apply(restricted).await;

    install(&cluster, "nodemuster/nodemuster", &json!({})).await;
    both_run(&cluster, "nodemuster/nodemuster").await;

    let on_the_host = json!({"hostNetwork": true, "agent": {"cgroups": true}});
    let notes = install(&cluster, "nodemuster/nodemuster", &on_the_host).await;
    eventually("Pod Security to refuse the agent", async || {
        let mut refusals = cluster.api.events("FailedCreate").await.into_iter();
        refusals.any(|event| event["note"].to_string().contains("hostPath"))
    })
    .await;

    // The way out that Helm printed; then the two pods share the one node's ports.
    let advice = notes.stdout.lines().find(|line| line.contains("kubectl label"));
    cluster.sh(advice.expect("the notes say what to do")).await;
    both_run(&cluster, "nodemuster/nodemuster").await;
}
