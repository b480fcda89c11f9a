//! What one agent is sent while the other nodes join and then roll, beside a watch on DaemonSets.

use nodemuster_rig::proxy::{ANY, Requests};

use super::FLAT;
use crate::Bench;
use crate::stage::{Stage, Taint};
use crate::table::{Figure, Unit};

/// Each further daemon would add to the baseline alone.
const DAEMONS: usize = 2;

struct Bytes {
    agent: f64,
    own_pods: f64,
    plain_watch: f64,
}

pub async fn measure(bench: &Bench) -> Vec<Figure> {
    let [few, many] = [20, 200].map(|nodes| bench.size(nodes));
    let (small, large) = (observe(bench, few).await, observe(bench, many).await);
    let figure = || Figure::new(format!("to one agent, {many} nodes"), Unit::Bytes, large.agent);
    vec![
        figure().beside(large.plain_watch, "DaemonSet watch").at_most_times(0.02),
        figure().beside(small.agent, format!("{few} nodes")).at_most_times(FLAT),
        Figure::new("its own pods, besides", Unit::Bytes, large.own_pods),
    ]
}

async fn observe(bench: &Bench, nodes: usize) -> Bytes {
    let mut stage = Stage::start(1, DAEMONS).await;
    let agent = stage.agent(bench, 0).await;
    let sent = || {
        [ANY, Requests::of("pods")].map(|requests| {
            let exchanges = agent.proxy.exchanges(requests);
            exchanges.iter().map(|it| it.bytes as f64).sum::<f64>()
        })
    };
    let before = sent();
    let watch = stage.watch("/apis/apps/v1/daemonsets", "").await;

    stage.grow_to(nodes).await;
    let rolled = stage.roll().await;
    agent.comes_to_fetch_daemons(rolled).await;
    agent.comes_to_judge(Taint::Absent).await;

    let after = sent();
    let [all, own_pods] = [0, 1].map(|part| after[part] - before[part]);
    let plain_watch = watch.seen.borrow().bytes as f64;
    Bytes { agent: all - own_pods, own_pods, plain_watch }
}
