//! An agent over time: DaemonSets come and go, it restarts, its config changes, Events expire.

use nodemuster_rig::*;
use serde_json::json;

use super::stage::*;

#[tokio::test]
#[ignore = "needs a control plane; run make test"]
async fn an_agent_follows_daemon_sets_without_watching_them_or_listing_events() {
    let stage =
        Stage::with(Options { audit: true, ..Options::default() }, [node("infra-1").taint(INFRA)])
            .await;
    // Its next relist is ten minutes away, longer than any wait here.
    let agent = stage.agent("infra-1").await;
    let logs = || daemon_set("kube-system/logs");

    stage.apply([logs()]).await;
    agent.gap(&[("daemonset", "logs")]).await;
    stage.event("DaemonMissing", "infra-1", &["kube-system/logs"]).await;

    stage.apply([logs().tolerating(INFRA)]).await;
    is_ready(&agent, "logs").await;

    // A rollback makes no new revision; it renumbers an old one.
    stage.kubectl(&["rollout", "undo", "daemonset/logs", "-n", "kube-system"]).await;
    agent.gap(&[("daemonset", "logs")]).await;

    stage.api.delete(&path_of(logs())).await;
    eventually("its series to go", async || !agent.metrics().await.text.contains("\"logs\"")).await;

    let requests = stage.requests_by("nodemuster/nodemuster-agent");
    assert!(requests.iter().any(|request| request["verb"] == "watch"));
    for request in &requests {
        let (verb, uri) = (text(request, "/verb"), text(request, "/requestURI"));
        assert_ne!(request["responseStatus"]["code"], 403, "{verb} {uri}");
        match request["objectRef"]["resource"].as_str() {
            Some("daemonsets") => assert_ne!(verb, "watch", "{uri}"),
            Some("events") => assert!(!["list", "watch"].contains(&verb), "{verb} {uri}"),
            Some("nodes" | "pods") => says(uri, &["fieldSelector="]).unwrap(),
            _ => {}
        }
    }
}

#[tokio::test]
#[ignore = "needs a control plane; run make test"]
async fn a_restart_keeps_each_start_time_and_writes_no_second_event() {
    let stage = Stage::new([
        node("a"),
        daemon_set("kube-system/logs"),
        daemon_set("kube-system/dns").tolerating(""),
    ])
    .await;
    let mut first = stage.agent("a").await;
    is_ready(&first, "logs").await;
    is_ready(&first, "dns").await;

    // A pod's status says since when; a taint set by hand does not.
    stage.configure("settle: 1s");
    stage.kubelet.set("kube-system/dns", "a", Fate::CrashLoop);
    stage.api.set_taints("a", &[INFRA]).await;
    first.gap(&[("daemonset", "dns"), ("reason", "CrashLoop")]).await;
    first.gap(&[("daemonset", "logs"), ("state", "at-risk")]).await;
    stage.event("DaemonUnready", "a", &[]).await;
    stage.event("DaemonAtRisk", "a", &[]).await;
    // Time enough for a start time taken from the clock to differ.
    tokio::time::sleep(A_WHILE).await;
    let (gaps, events) = (first.gaps().await, stage.warnings().await);

    assert_eq!(first.process.terminate().await.code(), Some(0), "SIGTERM is a clean stop");
    let second = stage.agent("a").await;

    consistently(A_WHILE, "nothing to change", async || {
        assert_eq!(second.gaps().await, gaps);
        stage.has_just_warnings(&events).await
    })
    .await;
}

#[tokio::test]
#[ignore = "needs a control plane; run make test"]
async fn a_lasting_gap_keeps_its_event_alive_past_the_expiry() {
    let options =
        Options { api_server_flags: vec!["--event-ttl=20s".into()], ..Options::default() };
    let stage =
        Stage::with(options, [node("infra-1").taint(INFRA), daemon_set("kube-system/logs")]).await;
    let _agent =
        Nodemuster::agent(BINARY, &stage.accounts.agent, "infra-1", &["--event-refresh=6s"]).await;
    let first = stage.event("DaemonMissing", "infra-1", &[]).await;

    let control = object("v1", "Event", "default/control")
        .set("/involvedObject", json!({"kind": "Node", "name": "x"}));
    stage.api.post("/api/v1/namespaces/default/events", control.clone()).await;
    let control = path_of(control);
    eventually("a younger Event to expire", async || stage.api.try_get(&control).await.is_err())
        .await;

    let kept = stage.event("DaemonMissing", "infra-1", &[]).await;
    assert_eq!(kept["metadata"]["uid"], first["metadata"]["uid"]);
    assert!(kept["series"]["count"].as_u64() >= Some(2), "{kept:#}");

    // One that is lost all the same comes back.
    stage
        .api
        .delete(&format!("/api/v1/namespaces/default/events/{}", text(&kept, "/metadata/name")))
        .await;
    stage.event("DaemonMissing", "infra-1", &["kube-system/logs"]).await;
}

#[tokio::test]
#[ignore = "needs a control plane; run make test"]
async fn a_swapped_config_takes_effect_and_a_broken_one_leaves_the_last_in_force() {
    const RELOADED: &str = "nodemuster_config_last_reload_successful";
    let stage = Stage::new([node("infra-1").taint(INFRA), daemon_set("kube-system/logs")]).await;
    let agent = stage.agent("infra-1").await;
    agent.gap(&[("daemonset", "logs")]).await;

    stage.configure("ignore: [{daemonset: kube-system/logs, because: infra nodes ship their own}]");
    eventually("the gap to be ignored", async || agent.no_gaps().await).await;

    stage.configure("settle: 5m\nignroe: []");
    reads(&agent, RELOADED, &[], 0).await;
    consistently(A_WHILE, "the last good config to hold", async || agent.no_gaps().await).await;
    says(&agent.process.logs(), &["ignroe"]).unwrap();

    stage.configure(
        "settle: 5m\n\
         ignore: [{daemonset: kube-system/logs, because: for a while, until: 2020-01-31}]",
    );
    reads(&agent, RELOADED, &[], 1).await;
    reads(&agent, "nodemuster_config_rules", &[("status", "expired")], 1).await;
    agent.gap(&[("daemonset", "logs"), ("required", "false")]).await;
}
