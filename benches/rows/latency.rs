//! From a write to the API until a scrape shows it, beside a bare watch and one scrape.

use std::time::{Duration, Instant};

use nodemuster_rig::{GAP, Nodemuster, eventually};
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::Bench;
use crate::stage::{READY, Stage, Taint, Watch};
use crate::table::{Figure, Unit, median};
use crate::workload::{NAMESPACE, daemon_id, daemon_name, node_name};

const ROUNDS: usize = 31;
/// Lets the controllers and the agent finish with one change before the next.
const PAUSE: Duration = Duration::from_millis(250);

pub async fn measure(bench: &Bench) -> Vec<Figure> {
    let stage = Stage::full_node().await;
    let api = &stage.cluster.api;
    // No proxy here: the bare watch has none.
    let kubeconfig = stage.cluster.kubeconfig_of("nodemuster/nodemuster-agent");
    let agent = Nodemuster::agent(&bench.binary, &kubeconfig.await, &node_name(0), &[]).await;

    let pod = api.pods_of(&daemon_id(1)).await.remove(0);
    let pod = pod["metadata"]["name"].as_str().expect("a pod has a name");
    let pods = format!("/api/v1/namespaces/{NAMESPACE}/pods");
    let set_ready = async |status: &str| {
        let patch = json!({"status": {"conditions": [{"type": "Ready", "status": status}]}});
        api.patch(&format!("{pods}/{pod}/status"), patch).await;
    };
    let mut node_watch = stage.watch("/api/v1/nodes", "").await;
    let only_the_pod = format!("fieldSelector=metadata.name%3D{pod}");
    let mut pod_watch = stage.watch(&pods, &only_the_pod).await;

    let has_gap = |line: &str| line.starts_with(GAP) && line.contains("UntoleratedTaint");
    let daemon = daemon_name(1);
    let is_unready =
        |line: &str| line.starts_with(READY) && line.contains(&daemon) && line.ends_with(" 0");
    let (mut taints, mut failures) = (Vec::new(), Vec::new());
    for _ in 0..bench.size(ROUNDS) {
        let taint = stage.set_taint(0, Taint::Present);
        taints.push(trial(&agent, &mut node_watch, taint, has_gap).await);
        stage.set_taint(0, Taint::Absent).await;
        failures.push(trial(&agent, &mut pod_watch, set_ready("False"), is_unready).await);
        set_ready("True").await;
    }

    let figure = |what, trials: Vec<[f64; 2]>| {
        let [measured, baseline] = [0, 1].map(|who| median(trials.iter().map(|it| it[who])));
        Figure::new(what, Unit::Seconds, measured)
            .beside(baseline, "bare watch, one scrape")
            .at_most_times(2.0)
    };
    vec![
        figure("taint to gap series, median", taints),
        figure("unready pod to ready series, median", failures),
    ]
}

/// Seconds from sending `change` until a scrape has a line that `shows` it, and the baseline's.
async fn trial(
    agent: &Nodemuster,
    watch: &mut Watch,
    change: impl Future<Output = ()>,
    shows: impl Fn(&str) -> bool,
) -> [f64; 2] {
    let scrape = async || {
        let body = agent.get("/metrics").await.body;
        (Instant::now(), body.lines().any(&shows))
    };
    eventually("the last change to be undone", async || !scrape().await.1).await;
    sleep(PAUSE).await;
    // Timed while the agent is idle, so that its work on the change cannot slow the baseline.
    let idle = Instant::now();
    let one_scrape = scrape().await.0 - idle;

    let start = Instant::now();
    let observe = async {
        let event = watch.seen.wait_for(|seen| seen.last_event > Some(start));
        let watched = event.await.expect("the watch is open").last_event;
        // Scraping any sooner would only take a core from the API server.
        loop {
            if let (shown, true) = scrape().await {
                return [shown, watched.expect("an event came") + one_scrape];
            }
        }
    };
    let (ends, ()) = tokio::join!(timeout(Duration::from_secs(60), observe), change);
    let ends = ends.expect("the metric shows the change");
    ends.map(|end| (end - start).as_secs_f64())
}
