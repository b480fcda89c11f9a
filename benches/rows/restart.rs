//! An agent for each of 200 nodes, through a rollout and an API server restart, beside 20.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use nodemuster_rig::proxy::{ANY, Door, Verb};
use tokio::time::sleep_until;

use super::FLAT;
use crate::Bench;
use crate::stage::{Agent, Stage, Taint};
use crate::table::{Figure, Unit};

const DAEMONS: usize = 2;
/// Longer than a restart takes, and so the same at both sizes.
const OUTAGE: Duration = Duration::from_secs(20);
/// A fleet in step comes back all in one second.
const MOST_IN_ONE_SECOND: f64 = 0.5;

struct Cost {
    rollout_requests: f64,
    restart_requests: f64,
    busiest_second: f64,
    recovery: f64,
}

pub async fn measure(bench: &Bench) -> Vec<Figure> {
    let [few, many] = [20, 200].map(|agents| bench.size(agents));
    let (small, large) = (observe(bench, few).await, observe(bench, many).await);
    let compare = |name, unit, figure: fn(&Cost) -> f64| {
        Figure::new(format!("{many} agents: {name}"), unit, figure(&large))
            .beside(figure(&small), format!("{few} agents"))
    };
    let requests = |name, figure| compare(name, Unit::Count, figure);
    vec![
        requests("requests each", |it| it.rollout_requests + it.restart_requests)
            .at_most_times(FLAT),
        requests("of which in the rollout", |it| it.rollout_requests),
        compare("reconnects in the busiest second", Unit::Share, |it| it.busiest_second)
            .at_most(MOST_IN_ONE_SECOND),
        compare("until every verdict is right", Unit::Seconds, |it| it.recovery),
    ]
}

async fn observe(bench: &Bench, nodes: usize) -> Cost {
    let mut stage = Stage::start(nodes, DAEMONS).await;
    let starting = stream::iter(0..nodes).map(|node| stage.agent(bench, node));
    let agents: Vec<_> = starting.buffered(10).collect().await;
    let requests_each = || {
        let counts = agents.iter().map(|agent| agent.proxy.exchanges(ANY).len());
        counts.sum::<usize>() as f64 / nodes as f64
    };

    let at_start = requests_each();
    let rolled = stage.roll().await;
    for agent in &agents {
        agent.comes_to_fetch_daemons(rolled).await;
        agent.comes_to_judge(Taint::Absent).await;
    }
    let after_rollout = requests_each();

    // The proxies play a load balancer, which sends nothing to a server that is not ready. A
    // starting server holds connections and then answers all at once, whatever their timing was.
    let set_doors = |door| agents.iter().for_each(|agent| agent.proxy.set_door(door));
    set_doors(Door::Reset);
    let killed = Instant::now();
    stage.cluster.restart_api_server().await;
    // Verdicts that merely stood still must not pass for right ones.
    let taint_of = |node| match node % 10 {
        0 => Taint::Present,
        _ => Taint::Absent,
    };
    for node in (0..nodes).filter(|&node| taint_of(node) == Taint::Present) {
        stage.set_taint(node, Taint::Present).await;
    }
    sleep_until((killed + OUTAGE).into()).await;
    set_doors(Door::Open);
    let back = Instant::now();
    for (node, agent) in agents.iter().enumerate() {
        agent.comes_to_judge(taint_of(node)).await;
    }
    Cost {
        recovery: back.elapsed().as_secs_f64(),
        rollout_requests: after_rollout - at_start,
        restart_requests: requests_each() - after_rollout,
        busiest_second: busiest_second(&agents, back),
    }
}

/// Of each feed's first watch on the new server, the largest share that falls within one second.
fn busiest_second(agents: &[Agent], back: Instant) -> f64 {
    let mut times = Vec::new();
    for agent in agents {
        let mut feeds = agent.proxy.exchanges(Verb::Watch.any());
        feeds.retain(|watch| watch.at > back);
        feeds.sort_by_key(|watch| (watch.resource.clone(), watch.at));
        feeds.dedup_by_key(|watch| watch.resource.clone());
        assert!(!feeds.is_empty(), "an agent never watched again");
        times.extend(feeds.iter().map(|watch| watch.at));
    }
    let within_a_second_of = |&start: &Instant| {
        let second = start..start + Duration::from_secs(1);
        times.iter().filter(|time| second.contains(time)).count()
    };
    let most = times.iter().map(within_a_second_of).max();
    most.unwrap_or_default() as f64 / times.len() as f64
}
