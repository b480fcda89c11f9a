//! Every query of the dashboards, run as Grafana would run it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::{Result, ensure};
use nodemuster_rig::monitoring::{Prometheus, Targets};
use nodemuster_rig::{Sample, eventually, project_root};
use serde_json::Value;

use super::stage::Stage;
use nodemuster_rig::monitoring::fleet::{Fleet, kept_out};

/// A dashboard with its variables filled in.
struct Dashboard(Value);

/// For each panel, a row for each series of each query: its labels' values, then its own.
/// `+` stands for a value above 0, and `*` for any.
type Drawn<'a> = &'a [(&'a str, &'a [&'a str])];

impl Dashboard {
    fn open(view: &str, cluster: &str, node: &str) -> Self {
        let path = project_root().join(format!("dashboards/nodemuster-{view}.json"));
        let text = fs::read_to_string(path)
            .unwrap()
            .replace("$cluster", cluster)
            .replace("$node", node)
            .replace("$__rate_interval", "1m");
        Self(serde_json::from_str(&text).unwrap())
    }

    /// By the panel's title.
    fn queries(&self) -> BTreeMap<&str, Vec<&str>> {
        let panels = self.0["panels"].as_array().unwrap().iter();
        panels
            .map(|panel| {
                let targets = panel["targets"].as_array().unwrap().iter();
                let exprs = targets.map(|target| target["expr"].as_str().unwrap());
                (panel["title"].as_str().unwrap(), exprs.collect())
            })
            .collect()
    }

    async fn draws(&self, prometheus: &Prometheus, expected: Drawn<'_>) -> Result<()> {
        for (title, wanted) in expected {
            let mut rows = Vec::new();
            for expr in &self.queries()[title] {
                let mut of_query: Vec<_> = prometheus.query(expr).await.iter().map(row).collect();
                of_query.sort();
                rows.extend(of_query);
            }
            let same = rows.len() == wanted.len()
                && rows.iter().zip(*wanted).all(|(row, wanted)| fits(row, wanted));
            ensure!(same, "{title} shows {rows:?}, not {wanted:?}");
        }
        Ok(())
    }

    /// Also fails if a panel is not accounted for, or fails over a range of time.
    async fn assert_draws_all(&self, prometheus: &Prometheus, expected: Drawn<'_>) {
        let mut titles: Vec<_> = expected.iter().map(|(title, _)| title).collect();
        titles.sort();
        assert_eq!(titles, self.queries().keys().collect::<Vec<_>>());
        eventually("the panels", async || self.draws(prometheus, expected).await).await;

        let now = prometheus.query("vector(time())").await[0].value;
        let (start, end) = ((now - 600.0).to_string(), now.to_string());
        for expr in self.queries().into_values().flatten() {
            let form = [("query", expr), ("start", &start), ("end", &end), ("step", "1")];
            let over_time = prometheus.api("query_range", &form).await;
            assert!(over_time["result"][0].is_object(), "{expr}");
        }
    }

    /// The choices of each `label_values(SERIES,LABEL)` variable.
    async fn choices(&self, prometheus: &Prometheus) -> BTreeMap<String, Vec<String>> {
        let variables = self.0["templating"]["list"].as_array().unwrap().iter();
        let mut choices = BTreeMap::new();
        for variable in variables.filter(|variable| variable["type"] == "query") {
            let call = variable["query"].as_str().unwrap();
            let arguments = call.strip_prefix("label_values(").unwrap().strip_suffix(')');
            let (series, label) = arguments.unwrap().rsplit_once(',').unwrap();
            let found = prometheus.api("series", &[("match[]", series)]).await;
            let values =
                found.as_array().unwrap().iter().filter_map(|series| series[label].as_str());
            let mut values: Vec<_> = values.map(str::to_owned).collect();
            values.sort();
            values.dedup();
            choices.insert(variable["name"].as_str().unwrap().to_owned(), values);
        }
        choices
    }
}

fn row(sample: &Sample) -> String {
    let labels = sample.labels.values().cloned();
    labels.chain([format!("{:.3}", sample.value)]).collect::<Vec<_>>().join(" ")
}

fn fits(row: &str, wanted: &str) -> bool {
    let (labels, value) = row.rsplit_once(' ').unwrap_or(("", row));
    let (wanted_labels, wanted_value) = wanted.rsplit_once(' ').unwrap_or(("", wanted));
    let value: f64 = value.parse().unwrap();
    labels == wanted_labels
        && match wanted_value {
            "*" => value.is_finite(),
            "+" => value > 0.0,
            number => number.parse() == Ok(value),
        }
}

const FLEET: Drawn = &[
    ("Coverage", &["0.667"]),
    ("Open gaps", &["2"]),
    ("Nodes with a gap", &["2"]),
    ("Not reporting", &["2"]),
    ("Helpers stranded", &["1"]),
    ("Config rules to review", &["1"]),
    (
        "Open gaps by cause and age",
        &[
            "kube-system/cni CrashLoop unready 1",
            "kube-system/dns UntoleratedTaint missing infra:NoSchedule 1",
            "kube-system/cni CrashLoop unready +",
            "kube-system/dns UntoleratedTaint missing infra:NoSchedule +",
        ],
    ),
    ("Gaps over time", &["CrashLoop 1", "UntoleratedTaint 1"]),
    // 0 is ready, 3 unready and 4 missing.
    (
        "Nodes by daemons",
        &["kube-system/cni infra-1 0", "kube-system/cni worker-2 3", "kube-system/dns infra-1 4"],
    ),
    (
        "Coverage by daemon",
        &["kube-system/cni 3", "kube-system/dns 3", "kube-system/cni 1", "kube-system/dns 1"],
    ),
    // 1 is no agent, 2 a stale one and 3 a lost node.
    ("Nodes not reporting", &["lost-1 3", "worker-2 1"]),
    ("Stranded helpers", &["kube-system Job unpack infra:NoSchedule +"]),
];

const INFRA_NODE: Drawn = &[
    ("Open gaps", &["kube-system/dns UntoleratedTaint missing infra:NoSchedule +"]),
    ("Node", &["infra-1 0"]),
    ("Agent", &["infra-1 0"]),
    ("Daemons", &["kube-system/cni infra-1 0", "kube-system/dns infra-1 4"]),
    ("Agent memory", &["+"]),
    ("Agent CPU", &["*"]),
    ("Agent API failures", &["*"]),
];

#[tokio::test]
#[ignore = "needs a control plane and Prometheus; run make test"]
async fn every_panel_and_variable_shows_the_staged_faults() {
    let mut stage = Stage::set().await;
    // West is one healthy agent: a panel that forgot the label would show it the faults of east.
    let unlabelled = Prometheus::start(Targets::Static(stage.addresses())).await;
    let labelled = Prometheus::start(Targets::Clusters(vec![
        ("east", stage.addresses()),
        ("west", stage.addresses()[..1].to_vec()),
    ]))
    .await;

    for (prometheus, cluster, clusters) in
        [(&unlabelled, "", &[][..]), (&labelled, "east", &["east", "west"])]
    {
        let (fleet, node) =
            (Dashboard::open("fleet", cluster, ""), Dashboard::open("node", cluster, "infra-1"));
        fleet.assert_draws_all(prometheus, FLEET).await;
        node.assert_draws_all(prometheus, INFRA_NODE).await;
        assert_eq!(fleet.choices(prometheus).await["cluster"], clusters);
        let choices = node.choices(prometheus).await;
        assert_eq!(choices["cluster"], clusters);
        assert_eq!(choices["node"], ["infra-1", "lost-1", "worker-1", "worker-2"]);
    }

    let shows = async |prometheus, dashboard: Dashboard, expected: Drawn<'_>| {
        eventually("the panels", async || dashboard.draws(prometheus, expected).await).await;
    };
    let one_healthy_agent_alone: Drawn = &[
        ("Coverage", &["1"]),
        ("Open gaps", &["0"]),
        ("Not reporting", &["0"]),
        ("Nodes by daemons", &[]),
        ("Helpers stranded", &[]),
    ];
    shows(&labelled, Dashboard::open("fleet", "west", ""), one_healthy_agent_alone).await;
    let no_agent: Drawn = &[
        ("Agent", &["worker-2 1"]),
        ("Daemons", &["kube-system/cni worker-2 3"]),
        ("Agent memory", &[]),
    ];
    shows(&unlabelled, Dashboard::open("node", "", "worker-2"), no_agent).await;
    let lost: Drawn = &[("Node", &["lost-1 2"]), ("Daemons", &[])];
    shows(&unlabelled, Dashboard::open("node", "", "lost-1"), lost).await;

    stage.cluster.kill_api_server();
    let unknown_not_healthy: Drawn =
        &[("Coverage", &[]), ("Open gaps", &[]), ("Nodes not reporting", &["worker-1 2"])];
    shows(&labelled, Dashboard::open("fleet", "west", ""), unknown_not_healthy).await;
    shows(&unlabelled, Dashboard::open("node", "", "infra-1"), &[("Agent API failures", &["+"])])
        .await;
}

#[tokio::test]
#[ignore = "needs Prometheus; run make test"]
async fn at_1000_nodes_the_matrix_is_bounded_and_keeps_the_worst_node() {
    let daemons: Vec<&str> = (0..20).map(|index| &*format!("daemon-{index}").leak()).collect();
    let mut fleet = Fleet::healthy(1000);
    for (index, node) in fleet.nodes.iter_mut().enumerate() {
        let lacking = if index == 777 { 20 } else { 15 };
        node.gaps = daemons[..lacking].iter().map(|daemon| kept_out(daemon, 0)).collect();
    }
    let prometheus = Prometheus::start(Targets::Static(vec![fleet.serve().await])).await;
    let dashboard = Dashboard::open("fleet", "", "");
    let queries = dashboard.queries();
    let rows = async |title: &str| {
        let some = async || {
            Some(prometheus.query(queries[title][0]).await).filter(|rows| !rows.is_empty())
        };
        eventually(title, some).await
    };

    assert_eq!(rows("Open gaps").await[0].value, 15_005.0);
    assert_eq!(rows("Open gaps by cause and age").await.len(), 20);
    let cells = rows("Nodes by daemons").await;
    let distinct = |label| BTreeSet::from_iter(cells.iter().map(|cell| cell.label(label)));
    assert_eq!((distinct("node").len(), distinct("daemon").len(), cells.len()), (40, 12, 480));
    assert!(distinct("node").contains("node-777"));
}
