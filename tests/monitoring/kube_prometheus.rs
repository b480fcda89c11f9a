//! The example values, behind a route shaped like kube-prometheus's.

use nodemuster_rig::monitoring::{MINUTE, Monitoring, Targets, rendered};
use nodemuster_rig::*;

use super::stage::BINARY;

const ROUTE: &str = r#"
route:
  receiver: "null"
  group_by: [namespace]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 12h
  routes:
    - {receiver: critical, matchers: ['severity = "critical"']}
inhibit_rules:
  - source_matchers: ['severity = "critical"']
    target_matchers: ['severity =~ "warning|info"']
    equal: [namespace, alertname]
receivers: [{name: "null"}, {name: critical}]
"#;

#[tokio::test]
#[ignore = "needs a control plane, helm, Prometheus and Alertmanager; run make test"]
async fn a_page_is_one_critical_notification_and_another_pool_a_second() {
    let options = Options { controllers: &["taint-eviction-controller"], ..Options::default() };
    let cluster = ControlPlane::start_with(options).await;
    let _kubelet = Kubelet::start(&cluster);
    // The later pool sorts last, by its own name and by its node's.
    let nodes = [node("a-1").label("pool=apps"), node("s-1").label("pool=storage")];
    cluster.api.apply_all(nodes).await;
    cluster.api.apply(daemon_set("kube-system/cni").critical()).await;
    cluster.api.rolled_out("kube-system/cni", 2).await;
    let accounts = cluster.install().await;
    cluster.api.rolled_out("nodemuster/nodemuster-agent", 2).await;
    let watchers = [
        Nodemuster::agent(BINARY, &accounts.agent, "a-1", &[]).await,
        Nodemuster::agent(BINARY, &accounts.agent, "s-1", &[]).await,
        Nodemuster::cluster(BINARY, &accounts.cluster, &[]).await,
    ];
    let targets = Targets::Static(watchers.iter().map(|watcher| watcher.address).collect());
    let rules = rendered("rules", &["--values=deploy/examples/kube-prometheus-stack.yaml"]).await;
    let monitoring = Monitoring::start_with(targets, &rules, ROUTE).await;

    let notified = async |times: usize| {
        let sent = || monitoring.alertmanager.sent_to("critical");
        eventually("a critical notification", async || sent().len() >= times).await;
        // Longer than `group_interval`, after which anything new would be sent.
        consistently(6 * MINUTE, "no further one", async || sent().len() == times).await;
        sent().pop().unwrap().alerts
    };

    cluster.api.set_taints("a-1", &["apps:NoExecute"]).await;
    let [alert] = &notified(1).await[..] else { panic!("one cause is one alert") };
    assert_eq!(alert.label("namespace"), "kube-system");
    let description = alert.annotation("description");
    assert!(description.starts_with("Pools: apps\nNodes: a-1\n"), "{description}");

    cluster.api.set_taints("s-1", &["storage:NoExecute"]).await;
    let alerts = notified(2).await;
    let spread = alerts.iter().find(|alert| alert.label("pool") == "storage").unwrap();
    let description = spread.annotation("description");
    let new_first =
        "Pools: storage, apps\nNodes: s-1, a-1\nCause: UntoleratedTaint storage:NoExecute";
    assert!(description.starts_with(new_first), "{description}");
}
