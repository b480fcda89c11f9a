//! `cluster` on 5,000 nodes, through its first list and three more, beside itself on 500.

use std::sync::Arc;
use std::time::Duration;

use nodemuster_rig::{Nodemuster, eventually_within};

use super::{TENFOLD_MEMORY, TENFOLD_TIME};
use crate::Bench;
use crate::fleet::{AGENT, Fleet, Format};
use crate::probe::probed;
use crate::stand_in::StandIn;
use crate::table::{Figure, MIB, Unit};
use crate::usage::{cpu, peak_resident, resident};
use crate::workload::daemon_name;

const MOST_MEMORY: f64 = 128.0 * MIB;
/// More than one, to show a heap that grows with each.
const RELISTS: usize = 3;

struct Cost {
    cpu: f64,
    listed: f64,
    resident: f64,
    peak: f64,
    resident_after_relists: f64,
    peak_after_relists: f64,
    series: f64,
    scrape: f64,
    slowest_probe: f64,
}

pub async fn measure(bench: &Bench) -> Vec<Figure> {
    let [few, many] = [500, 5000].map(|nodes| bench.size(nodes));
    let (small, large) = (observe(bench, few).await, observe(bench, many).await);
    let compare = |name, unit, figure: fn(&Cost) -> f64| {
        Figure::new(format!("{many} nodes: {name}"), unit, figure(&large))
            .beside(figure(&small), format!("{few} nodes"))
    };
    let memory = |name, figure| compare(name, Unit::Memory, figure);
    vec![
        compare("CPU until synced", Unit::Seconds, |it| it.cpu).at_most_times(TENFOLD_TIME),
        memory("peak memory until synced", |it| it.peak).at_most_times(TENFOLD_MEMORY),
        memory("resident memory", |it| it.resident).at_most(MOST_MEMORY),
        memory("after the relists", |it| it.resident_after_relists).at_most(MOST_MEMORY),
        memory("peak through it all", |it| it.peak_after_relists).at_most(MOST_MEMORY),
        compare("slowest /healthz in the relists", Unit::Seconds, |it| it.slowest_probe)
            .at_most(1.0),
        compare("series", Unit::Count, |it| it.series),
        compare("one scrape", Unit::Bytes, |it| it.scrape),
        compare("one full list, not gzipped", Unit::Bytes, |it| it.listed),
    ]
}

async fn observe(bench: &Bench, nodes: usize) -> Cost {
    let fleet = Arc::new(Fleet::new(nodes, Format::Served).await);
    let server = StandIn::start(fleet.clone()).await;
    let agents = format!("--agent-selector=app={}", daemon_name(AGENT));
    let product = Nodemuster::start(&bench.binary, &server.kubeconfig, &["cluster", &agents]).await;
    let process = &product.process;
    let synced_after = async |lists| {
        eventually_within(Duration::from_secs(600), "a sync", async || {
            server.pod_lists() >= lists && product.is_synced().await
        })
        .await;
    };
    let verify = async || {
        fleet.verify(&product.report().await);
        let metrics = product.metrics().await;
        let agents = metrics.select("nodemuster_node_agent_ready", &[]);
        assert_eq!(agents.len(), nodes, "a series for each node's agent");
        metrics
    };

    synced_after(1).await;
    let (cpu, peak, listed) = (cpu(process), peak_resident(process), server.listed_bytes());
    let metrics = verify().await;
    let resident_at_first = resident(process);

    let relists = async {
        for _ in 0..RELISTS {
            let lists = server.pod_lists();
            server.forget_history();
            synced_after(lists + 1).await;
            verify().await;
        }
    };
    let ((), slowest_probe) = probed(&product, relists).await;
    Cost {
        slowest_probe,
        cpu,
        listed: listed as f64,
        resident: resident_at_first,
        peak,
        resident_after_relists: resident(process),
        peak_after_relists: peak_resident(process),
        series: metrics.samples.len() as f64,
        scrape: metrics.text.len() as f64,
    }
}
