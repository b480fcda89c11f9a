//! The proxy's own promises, which the other tests and the benchmarks lean on.

use std::net::TcpStream;
use std::time::Duration;

use nodemuster_rig::proxy::*;
use nodemuster_rig::*;

const NODES: &str = "/api/v1/nodes";

#[tokio::test]
#[ignore = "needs a control plane; run make test"]
async fn the_proxy_passes_credentials_on_counts_bytes_and_fails_only_what_it_is_told_to() {
    let cluster = ControlPlane::start().await;
    cluster.api.apply(node("a")).await;
    let proxy = Proxy::start(&cluster);
    let connect = async |token: &str| {
        let kubeconfig = cluster.kubeconfig_for(token, proxy.address());
        Api::try_connect(&kubeconfig).await.unwrap()
    };
    let latest = || proxy.exchanges(ANY).pop().unwrap();

    let powerless = connect(&cluster.token("kube-system/default").await).await;
    assert!(powerless.try_get(NODES).await.is_err());
    assert_eq!(latest().status, Some(403));

    let api = connect(cluster.admin_token()).await;
    let health = api.get("/livez").await;
    assert_eq!(latest().bytes, health.as_str().unwrap().len());

    proxy.inject(Verb::List.of("nodes"), Fault::status(500));
    assert!(api.try_get(NODES).await.is_err());
    api.get("/api/v1/nodes/a").await;
    proxy.inject(ANY, Fault::Truncate);
    assert!(api.get(NODES).await.is_string(), "half of it is no JSON");
    proxy.inject(ANY, Fault::Sever);
    assert!(api.try_get(NODES).await.is_err());
    proxy.inject(ANY, Fault::Rewrite(|node| node["spec"] = 7.into()));
    assert_eq!(api.list(NODES).await[0]["spec"], 7);
    proxy.heal();

    let watch = tokio::spawn(async move { api.try_get("/api/v1/nodes?watch=true").await });
    eventually("the watch to bring the node", async || {
        latest().verb == Verb::Watch && latest().bytes > 0
    })
    .await;
    proxy.silence(Verb::Watch.any());
    let heard = latest().bytes;
    cluster.api.apply(node("b")).await;
    consistently(Duration::from_secs(2), "silence", async || {
        latest().bytes == heard && !watch.is_finished()
    })
    .await;
    proxy.cut(Verb::Watch.any());
    assert!(watch.await.unwrap().is_err());

    proxy.set_door(Door::Refuse);
    eventually("a refusal", async || TcpStream::connect(proxy.address()).is_err()).await;
    proxy.heal();
    connect(cluster.admin_token()).await.get(NODES).await;
}
