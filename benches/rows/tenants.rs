//! What `check` and `cluster` are sent with 80 tenants' pods on each node, beside with none.

use nodemuster_rig::proxy::{ANY, Proxy};
use nodemuster_rig::{Nodemuster, eventually};
use serde_json::{Value, json};

use crate::Bench;
use crate::stage::{PODS_ON_A_FULL_NODE, Stage};
use crate::table::{Figure, Unit};
use crate::usage::Run;
use crate::workload::DAEMONS;

pub async fn measure(bench: &Bench) -> Vec<Figure> {
    let nodes = bench.size(10);
    let stage = Stage::start(nodes, DAEMONS).await;
    let without = sent(bench, &stage, nodes).await;
    stage.fill_nodes().await;
    let with = sent(bench, &stage, nodes).await;
    let tenants = PODS_ON_A_FULL_NODE - DAEMONS;
    let figure = |(index, command)| {
        let what = format!("to `{command}`, {tenants} tenant pods on each of {nodes} nodes");
        let bytes = |all: [f64; 2]| all[index];
        Figure::new(what, Unit::Bytes, bytes(with))
            .beside(bytes(without), "none")
            .at_most_times(1.5)
    };
    ["check", "cluster"].into_iter().enumerate().map(figure).collect()
}

async fn sent(bench: &Bench, stage: &Stage, nodes: usize) -> [f64; 2] {
    let token = stage.cluster.token("nodemuster/nodemuster-cluster").await;
    let proxies = [(); 2].map(|()| Proxy::start(&stage.cluster));
    let [for_check, for_cluster] =
        proxies.each_ref().map(|proxy| stage.cluster.kubeconfig_for(&token, proxy.address()));
    let ready = |report: &Value| {
        let daemons = report["daemons"].as_array().expect("a report");
        report["findings"] == json!([])
            && daemons.iter().filter(|daemon| daemon["ready"] == nodes).count() == DAEMONS
    };

    let arguments =
        ["check".as_ref(), "-ojson".as_ref(), "--kubeconfig".as_ref(), for_check.as_ref()];
    let run = Run::of(&bench.binary, &arguments).await;
    assert!(ready(&serde_json::from_str(&run.stdout).expect("a JSON report")), "{}", run.stdout);
    let cluster = Nodemuster::cluster(&bench.binary, &for_cluster, &[]).await;
    eventually("every daemon to be ready", async || ready(&cluster.report().await)).await;
    proxies.map(|proxy| proxy.exchanges(ANY).iter().map(|it| it.bytes as f64).sum())
}
