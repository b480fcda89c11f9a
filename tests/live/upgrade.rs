//! An upgrade from release 0.1.0: its Events are taken over, and its roles are enough.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use jiff::Timestamp;
use nodemuster_rig::proxy::{ANY, Fault, Proxy};
use nodemuster_rig::*;
use serde_json::Value;
use tokio::time::sleep;

use super::stage::*;

pub fn fixture(name: &str) -> PathBuf {
    project_root().join("tests/fixtures/released").join(name)
}

/// A cluster in which [`break_everything`] brings about one gap of each state.
pub async fn healthy_stage() -> Stage {
    let daemons = [
        daemon_set("kube-system/logs").critical(),
        daemon_set("kube-system/metrics").tolerating("evicting"),
        daemon_set("kube-system/dns").tolerating(""),
    ];
    let stage = Stage::new([node("a")].into_iter().chain(daemons)).await;
    for daemon in ["kube-system/logs", "kube-system/metrics", "kube-system/dns", AGENTS] {
        stage.api.rolled_out(daemon, 1).await;
    }
    stage.configure("settle: 1s");
    stage
}

pub const GAPS: [&str; 4] = [
    "- cleanup unplaceable UntoleratedTaint",
    "a dns unready NotReady",
    "a logs missing UntoleratedTaint",
    "a metrics at-risk UntoleratedTaint",
];

pub async fn break_everything(stage: &Stage) {
    stage.api.set_taints("a", &["evicting:NoExecute", INFRA]).await;
    stage.kubelet.set("kube-system/dns", "a", Fate::NotReady);
    stage.apply([job("kube-system/cleanup")]).await;
    eventually("every gap", async || stage.check().await == GAPS).await;
}

/// From each object's UID here to the one that it had when the Events were recorded.
static RECORDED_UIDS: OnceLock<HashMap<String, String>> = OnceLock::new();

/// An Event's name is a hash of UIDs, and an API server lets nobody choose those.
fn with_recorded_uids(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(with_recorded_uids),
        Value::Object(fields) => fields.values_mut().for_each(with_recorded_uids),
        Value::String(text) => {
            if let Some(recorded) = RECORDED_UIDS.get().and_then(|uids| uids.get(text)) {
                text.clone_from(recorded);
            }
        }
        _ => {}
    }
}

/// Stores the recorded Events, dated `since`, and returns a proxy that shows their objects' UIDs.
async fn store_recorded_events(stage: &Stage, since: Timestamp) -> Proxy {
    let events: Vec<Value> =
        serde_json::from_slice(&fs::read(fixture("events.json")).unwrap()).unwrap();
    let mut uids = HashMap::new();
    for mut event in events {
        for reference in ["regarding", "related"].iter().filter_map(|field| event.get(field)) {
            let mut target = reference.clone();
            target["metadata"] = reference.clone();
            let live = stage.api.get(&path_of(target)).await;
            uids.insert(text(&live, "/metadata/uid").into(), text(reference, "/uid").into());
        }
        event["eventTime"] = format!("{since:.6}").into();
        if let Some(recorded) = event.pointer_mut("/metadata/annotations/nodemuster~1since") {
            *recorded = since.to_string().into();
        }
        let namespace = text(&event, "/metadata/namespace");
        let collection = format!("/apis/events.k8s.io/v1/namespaces/{namespace}/events");
        stage.api.post(&collection, event).await;
    }
    RECORDED_UIDS.set(uids).unwrap();
    let proxy = Proxy::start(stage);
    proxy.inject(ANY, Fault::Rewrite(with_recorded_uids));
    proxy
}

#[tokio::test]
#[ignore = "needs a control plane; run make test"]
async fn events_that_the_release_stored_are_taken_over_with_their_start_times() {
    let stage = healthy_stage().await;
    stage.kubelet.set("kube-system/dns", "a", Fate::NotReady);
    // Later than the objects, and earlier than the taints and the pods that fail, so that only the Events can tell it.
    sleep(Duration::from_secs(2)).await;
    let since = Timestamp::from_second(Timestamp::now().as_second()).unwrap();
    sleep(Duration::from_secs(2)).await;
    stage.api.delete("/api/v1/namespaces/kube-system/pods?labelSelector=app%3Ddns").await;
    eventually("a new pod", async || {
        let pods = stage.api.pods_of("kube-system/dns").await;
        pods.len() == 1 && pods[0]["metadata"]["deletionTimestamp"].is_null()
    })
    .await;
    break_everything(&stage).await;
    let proxy = store_recorded_events(&stage, since).await;
    let names = async || -> Vec<String> {
        stage.warnings().await.iter().map(|event| text(event, "/metadata/name").into()).collect()
    };
    let stored = names().await;

    let through_proxy =
        async |account| stage.kubeconfig_for(&stage.token(account).await, proxy.address());
    let flags = stage.config_flag();
    let agent = Nodemuster::agent(BINARY, &through_proxy(AGENTS).await, "a", &flags).await;
    let account = through_proxy("nodemuster/nodemuster-cluster").await;
    let cluster = Nodemuster::cluster(BINARY, &account, &flags).await;

    let since = since.as_second().try_into().unwrap();
    for daemon in ["dns", "logs", "metrics"] {
        reads(&agent, GAP, &[("daemonset", daemon)], since).await;
    }
    agent.gap(&[("daemonset", "logs"), ("displaced", "true")]).await;
    reads(&cluster, UNPLACEABLE, &[("name", "cleanup")], since).await;
    sleep(A_WHILE).await;
    assert_eq!(names().await, stored, "no Event has a twin under a new name");

    stage.api.set_taints("a", &[]).await;
    stage.kubelet.set("kube-system/dns", "a", Fate::Ready);
    eventually("each of them to be closed or deleted", async || {
        let is_closed =
            |event: &Value| event["metadata"]["annotations"]["nodemuster/gap"] == "closed";
        stage.warnings().await.iter().all(is_closed)
    })
    .await;
}
