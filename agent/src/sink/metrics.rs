//! Samples in Prometheus's text format. They are built afresh from each report, so none lingers.

use std::collections::BTreeMap;

use jiff::Timestamp;
use nodemuster_core::{Coverage, Finding, NoteKind, Readiness, Report, State, words::join};
use prometheus::{
    TextEncoder,
    proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType},
};

use super::process;

/// How a server is doing, apart from its verdicts.
pub struct Vitals {
    pub component: &'static str,
    pub started: Timestamp,
    pub synced: bool,
    pub config_is_good: bool,
    pub unreadable_objects: usize,
    /// `None` where the cgroups are not looked at.
    pub cgroups_readable: Option<bool>,
    pub api_requests: u64,
    pub api_failures: u64,
    pub event_writes: u64,
    pub event_failures: u64,
}

type Labels = Vec<(&'static str, String)>;

#[derive(Default)]
struct Page(String);

impl Page {
    /// A name that ends in `_total` is a counter's.
    fn add(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = (Labels, f64)>) {
        // The library's samples are bulky, so few are held at once.
        const BATCH: usize = 256;
        let is_counter = name.ends_with("_total");
        let mut samples =
            samples.into_iter().map(|(labels, value)| metric(labels, value, is_counter)).peekable();
        let mut header_lines = 0;
        while samples.peek().is_some() {
            let mut family = MetricFamily::default();
            family.set_name(name.to_owned());
            family.set_help(help.to_owned());
            family.set_field_type(if is_counter { MetricType::COUNTER } else { MetricType::GAUGE });
            family.set_metric(samples.by_ref().take(BATCH).collect());
            // Fails only for a family with no name or no samples.
            let text = TextEncoder.encode_to_string(&[family]).unwrap_or_default();
            self.0.extend(text.split_inclusive('\n').skip(header_lines));
            header_lines = 2;
        }
    }

    fn add_one(&mut self, name: &str, help: &str, value: Option<impl Into<f64>>) {
        self.add(name, help, value.map(|value| (vec![], value.into())));
    }
}

fn metric(labels: Labels, value: f64, is_counter: bool) -> Metric {
    let pair = |(name, value): (&str, String)| {
        let mut pair = LabelPair::default();
        pair.set_name(name.to_owned());
        pair.set_value(value);
        pair
    };
    let mut metric = Metric::from_label(labels.into_iter().map(pair).collect());
    if is_counter {
        let mut counter = Counter::default();
        counter.set_value(value);
        metric.set_counter(counter);
    } else {
        let mut gauge = Gauge::default();
        gauge.set_value(value);
        metric.set_gauge(gauge);
    }
    metric
}

/// The series that change with the verdicts. `agents` is `cluster`'s list of the nodes that should
/// have an agent, and whether each has a ready one; an agent has none.
pub fn of_report(report: &Report, agents: Option<&BTreeMap<String, bool>>) -> String {
    let mut page = Page::default();
    let has_agent = |node: &str| agents.is_some_and(|agents| agents.get(node) == Some(&true));
    let gaps = report
        .pairs()
        .filter(|finding| finding.is_gap() && !finding.node_name().is_some_and(has_agent));
    page.add(
        "nodemuster_daemon_gap_start_time_seconds",
        "When a platform daemon's gap on a node began. Exists only while the gap lasts.",
        gaps.map(|gap| (gap_labels(gap), start_time(gap))),
    );
    let nodes = report
        .nodes
        .iter()
        .filter(|(name, _)| agents.is_none_or(|agents| agents.contains_key(*name)));
    page.add(
        "nodemuster_node_condition",
        "1, with the status of the node's Ready condition as a label.",
        nodes.map(|(name, report)| {
            let ready = match report.node.readiness {
                Readiness::Ready => "true",
                Readiness::NotReady => "false",
                Readiness::Lost => "unknown",
            };
            (vec![("node", name.clone()), ("ready", ready.to_owned())], 1.0)
        }),
    );
    let rules = [("expired", NoteKind::ExpiredRule), ("unmatched", NoteKind::UnmatchedRule)].map(
        |(status, kind)| {
            (
                vec![("status", status.to_owned())],
                report.notes.iter().filter(|note| note.kind == kind).count() as f64,
            )
        },
    );
    page.add("nodemuster_config_rules", "Config rules that have expired or match nothing.", rules);
    match agents {
        Some(agents) => add_cluster_series(&mut page, report, agents),
        None => page.add(
            "nodemuster_daemon_ready",
            "1 if a ready pod of a wanted platform daemon is on the node, else 0.",
            (report
                .pairs()
                .filter(|finding| !matches!(finding.state, State::Ignored | State::Placeable)))
            .map(|finding| (pair_labels(finding), finding.has_ready_pod.into())),
        ),
    }
    page.0
}

fn add_cluster_series(page: &mut Page, report: &Report, agents: &BTreeMap<String, bool>) {
    page.add(
        "nodemuster_node_agent_ready",
        "1 if a node that should have an agent has a ready one, else 0.",
        agents.iter().map(|(node, &ready)| (vec![("node", node.clone())], ready.into())),
    );
    page.add(
        "nodemuster_helper_unplaceable_start_time_seconds",
        "When taints began to keep a helper off every node that it selects. Exists only while they do.",
        report.helpers.iter().filter(|helper| helper.is_gap()).map(|helper| {
            let labels = vec![
                ("helper_namespace", helper.name().namespace().to_owned()),
                ("kind", helper.subject.kind().to_owned()),
                ("name", helper.name().name().to_owned()),
                ("taints", taints(helper)),
            ];
            (labels, start_time(helper))
        }),
    );
    let coverage = report.coverage();
    let mut add = |name, help, nodes: fn(&Coverage) -> usize| {
        page.add(
            name,
            help,
            coverage.iter().map(|(daemon, all)| (daemon_labels(daemon), nodes(all) as f64)),
        );
    };
    add(
        "nodemuster_daemonset_nodes_wanted",
        "Nodes that want the daemon, taints aside.",
        |nodes| nodes.wanted,
    );
    add("nodemuster_daemonset_nodes_ready", "Nodes on which it has a ready pod.", |nodes| {
        nodes.ready
    });
    add("nodemuster_daemonset_nodes_gap", "Nodes on which it has a gap.", |nodes| nodes.gap);
}

fn daemon_labels(daemon: &nodemuster_core::Name) -> Labels {
    vec![("ds_namespace", daemon.namespace().to_owned()), ("daemonset", daemon.name().to_owned())]
}

fn pair_labels(finding: &Finding) -> Labels {
    [
        vec![("node", finding.node_name().unwrap_or_default().to_owned())],
        daemon_labels(finding.name()),
    ]
    .concat()
}

fn gap_labels(gap: &Finding) -> Labels {
    let node_ready = gap.node.as_ref().is_some_and(|node| node.readiness == Readiness::Ready);
    let mut labels = pair_labels(gap);
    labels.extend([
        ("state", gap.state.to_string()),
        ("reason", join(gap.reason(), "")),
        ("critical", gap.is_critical().to_string()),
        ("required", gap.required.to_string()),
        ("displaced", gap.is_displaced().to_string()),
        ("node_ready", node_ready.to_string()),
        ("taints", taints(gap)),
    ]);
    labels
}

fn taints(finding: &Finding) -> String {
    let finding = finding.steady();
    let mut taints: Vec<_> = finding.taints().collect();
    taints.sort();
    nodemuster_core::words::clip(&join(taints, ","), 500)
}

fn start_time(finding: &Finding) -> f64 {
    finding.since().unwrap_or_default().as_second() as f64
}

/// The series that are read at each scrape.
pub fn of_vitals(vitals: &Vitals) -> String {
    let mut page = Page::default();
    let build = vec![
        ("version", env!("CARGO_PKG_VERSION").to_owned()),
        ("component", vitals.component.to_owned()),
    ];
    page.add(
        "nodemuster_build_info",
        "1, with the version and the component as labels.",
        [(build, 1.0)],
    );
    for (name, help, flag) in [
        (
            "nodemuster_synced",
            "1 while the view of the cluster is current, else 0.",
            Some(vitals.synced),
        ),
        (
            "nodemuster_config_last_reload_successful",
            "0 while the config file is broken.",
            Some(vitals.config_is_good),
        ),
        (
            "nodemuster_cgroups_readable",
            "1 while the node's cgroups can be read and understood.",
            vitals.cgroups_readable,
        ),
    ] {
        page.add_one(name, help, flag);
    }
    for (name, help, count) in [
        (
            "nodemuster_unreadable_objects",
            "Objects from the API that cannot be read.",
            vitals.unreadable_objects as u64,
        ),
        ("nodemuster_api_requests_total", "Requests made to the API server.", vitals.api_requests),
        (
            "nodemuster_api_failures_total",
            "Requests that were refused or not answered.",
            vitals.api_failures,
        ),
        ("nodemuster_event_writes_total", "Events created or changed.", vitals.event_writes),
        (
            "nodemuster_event_failures_total",
            "Tries at writing an Event that failed.",
            vitals.event_failures,
        ),
    ] {
        page.add_one(name, help, Some(count as f64));
    }
    for (name, help, value) in [
        (
            "process_cpu_seconds_total",
            "CPU time used, in user and system mode.",
            process::cpu_seconds(),
        ),
        ("process_resident_memory_bytes", "Resident memory.", process::resident_bytes()),
        ("process_open_fds", "Open file descriptors.", process::open_files()),
        (
            "process_start_time_seconds",
            "When the process started.",
            Some(vitals.started.as_second() as f64),
        ),
    ] {
        page.add_one(name, help, value);
    }
    page.0
}
