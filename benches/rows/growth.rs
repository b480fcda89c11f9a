//! The work that could grow with the square of the cluster, at 5,000 nodes beside itself at 500.

use nodemuster_rig::Scratch;
use serde_json::Value;

use super::check::RUNS;
use crate::Bench;
use crate::fleet::{Fleet, Format};
use crate::table::{Figure, Unit};
use crate::usage::{Run, median_of};

pub async fn measure(bench: &Bench) -> Vec<Figure> {
    let [few, many] = [500, 5000].map(|nodes| bench.size(nodes));
    let (small, large) = (cpu(bench, few).await, cpu(bench, many).await);
    let figure = |(index, what)| {
        let (small, large): (f64, f64) = (small[index], large[index]);
        Figure::new(format!("{what}, {many} nodes: CPU"), Unit::Seconds, large)
            .beside(small, format!("{few} nodes"))
            .at_most_times(15.0)
    };
    let both = ["`baseline`, a pool for each node", "`check`, a helper for each node"];
    both.into_iter().enumerate().map(figure).collect()
}

async fn cpu(bench: &Bench, nodes: usize) -> [f64; 2] {
    let fleet = Fleet::new(nodes, Format::Json).await.in_tainted_pools(nodes);
    let scratch = Scratch::default();
    let [pools, helpers] = ["pools", "helpers"].map(|name| scratch.path().join(name));
    fleet.dump(&pools).expect("room for the dump");
    let fleet = fleet.in_tainted_pools(10).with_helpers();
    fleet.dump(&helpers).expect("room for the dump");

    let (mut drafts, mut checks) = (vec![], vec![]);
    for _ in 0..RUNS {
        drafts.push(
            Run::of(
                &bench.binary,
                &[
                    "baseline".as_ref(),
                    "--at=2020-02-01T00:00:00Z".as_ref(),
                    "-f".as_ref(),
                    pools.as_ref(),
                ],
            )
            .await,
        );
        let arguments = ["check", "-ojson", "kube-system/job-*", "-f"].map(AsRef::as_ref);
        checks.push(Run::of(&bench.binary, &[&arguments[..], &[helpers.as_ref()]].concat()).await);
    }
    let config = scratch.write("config", &drafts[0].stdout);
    let arguments =
        ["check".as_ref(), "-f".as_ref(), pools.as_ref(), "--config".as_ref(), config.as_ref()];
    assert_eq!(Run::of(&bench.binary, &arguments).await.code, Some(0), "it accepts every gap");
    let report: Value = serde_json::from_str(&checks[0].stdout).expect("a JSON report");
    assert_eq!(report["findings"].as_array().map(Vec::len), Some(nodes), "no helper is placed");
    [drafts, checks].map(|runs| median_of(&runs, |run| run.cpu))
}
