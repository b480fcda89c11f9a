//! The agent and `cluster` while a full node's pods are replaced: the last minute beside the first.

use std::time::Duration;

use nodemuster_rig::{Nodemuster, eventually, path_of};
use serde_json::json;

use super::FLAT;
use crate::Bench;
use crate::stage::{PODS_ON_A_FULL_NODE, Stage, Taint};
use crate::table::{Figure, Unit};
use crate::usage::resident;
use crate::workload::{DAEMONS, INTOLERANT, NAMESPACE, daemon_name, tenant_pod};

const SECONDS: usize = 600;

pub async fn measure(bench: &Bench) -> Vec<Figure> {
    let stage = Stage::full_node().await;
    // Both minutes must hold a relist, as the first one grows the heap. Twenty would show a leak.
    let agent = stage.agent_with(bench, 0, &["--relist", "30s"]).await;
    let kubeconfig = stage.cluster.kubeconfig_of("nodemuster/nodemuster-cluster");
    let cluster = Nodemuster::cluster(&bench.binary, &kubeconfig.await, &[]).await;
    let products = [("agent", &agent.product), ("cluster", &cluster)];

    let seconds = bench.size(SECONDS);
    let mut clock = tokio::time::interval(Duration::from_secs(1));
    let mut readings = [Vec::new(), Vec::new()];
    for second in 0..seconds {
        clock.tick().await;
        replace_pods(&stage, second).await;
        for ((name, product), readings) in products.iter().zip(&mut readings) {
            let findings = product.report().await["findings"].take();
            assert_eq!(findings, json!([]), "{name} takes churn for a gap");
            let series = product.metrics().await.samples.len();
            readings.push([resident(&product.process), series as f64]);
        }
    }

    agent.comes_to_judge(Taint::Absent).await;
    stage.set_taint(0, Taint::Present).await;
    agent.comes_to_judge(Taint::Present).await;
    eventually("cluster to see the taint", async || {
        cluster.report().await["findings"][0]["name"] == daemon_name(INTOLERANT)
    })
    .await;

    let tenth = seconds / 10;
    let mut figures = Vec::new();
    for ((name, _), readings) in products.iter().zip(&readings) {
        let columns = [("memory", Unit::Memory, FLAT), ("series", Unit::Count, 1.0)];
        for (column, (what, unit, ratio)) in columns.into_iter().enumerate() {
            let [first, last] = [&readings[..tenth], &readings[seconds - tenth..]]
                .map(|part| part.iter().map(|it| it[column]).fold(0.0, f64::max));
            let figure = Figure::new(format!("{name}: {what}, last {tenth} s"), unit, last);
            let figure = figure.beside(first, format!("first {tenth} s"));
            figures.push(figure.at_most_times(ratio));
        }
    }
    figures
}

/// One daemon's pod and the oldest tenant's. No name comes twice.
async fn replace_pods(stage: &Stage, round: usize) {
    let api = &stage.cluster.api;
    let daemon = daemon_name(round % DAEMONS);
    let its_pod = format!("/api/v1/namespaces/{NAMESPACE}/pods?labelSelector=app%3D{daemon}");
    api.delete(&its_pod).await;

    let tenant = |index| tenant_pod(&format!("tenant-{}", index + round), 0);
    api.delete(&path_of(tenant(DAEMONS))).await;
    api.apply(tenant(PODS_ON_A_FULL_NODE)).await;
}
