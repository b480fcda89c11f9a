//! The one JSON shape, for `-o json` and `/report`.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use jiff::Timestamp;
use nodemuster_core::{
    Finding, Note, Report,
    advice::{self, Kubectl},
    change::Forecast,
    words::is_invisible,
};
use serde::{Serialize, Serializer};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Document<'a> {
    placement_only: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    synced: Option<bool>,
    findings: Findings<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    closed: Option<Findings<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    daemons: Option<Vec<Daemon<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lost_nodes: Option<Vec<&'a str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    nodes_without_agent: Option<Vec<&'a str>>,
    notes: Vec<&'a str>,
}

/// Worded one at a time as they are written: there may be 150,000.
struct Findings<'a>(Vec<&'a Finding>, &'a Kubectl);

#[derive(Serialize)]
struct Entry<'a> {
    node: Option<&'a str>,
    kind: &'static str,
    namespace: &'a str,
    name: &'a str,
    state: &'static str,
    reason: Option<String>,
    since: Option<Timestamp>,
    taints: Vec<String>,
    message: String,
    fix: Option<String>,
    inspect: Option<String>,
    hints: Vec<String>,
    critical: bool,
    required: bool,
}

#[derive(Serialize)]
struct Daemon<'a> {
    namespace: &'a str,
    name: &'a str,
    wanted: usize,
    ready: usize,
    gap: usize,
}

impl Serialize for Findings<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(|finding| Entry {
            node: finding.node_name(),
            kind: finding.subject.kind(),
            namespace: finding.name().namespace(),
            name: finding.name().name(),
            state: finding.state.as_str(),
            reason: finding.reason().map(|reason| reason.to_string()),
            since: finding.since(),
            taints: finding.taints().map(ToString::to_string).collect(),
            message: advice::message(finding),
            fix: self.1.fix(finding),
            inspect: self.1.inspect(finding),
            hints: advice::hints(finding),
            critical: finding.is_critical(),
            required: finding.required,
        }))
    }
}

impl<'a> Document<'a> {
    fn new(placement_only: bool, findings: Findings<'a>, notes: &'a [Note]) -> Self {
        let notes = notes.iter().map(|note| note.message.as_str()).collect();
        Self {
            placement_only,
            synced: None,
            findings,
            closed: None,
            daemons: None,
            lost_nodes: None,
            nodes_without_agent: None,
            notes,
        }
    }

    pub fn of_report(report: &'a Report, all: bool, kubectl: &'a Kubectl) -> Self {
        let findings = report.findings().filter(|finding| all || finding.is_gap()).collect();
        let daemons = report.coverage().into_iter().map(|(name, nodes)| Daemon {
            namespace: name.namespace(),
            name: name.name(),
            wanted: nodes.wanted,
            ready: nodes.ready,
            gap: nodes.gap,
        });
        Self {
            daemons: Some(daemons.collect()),
            lost_nodes: Some(report.lost_nodes().collect()),
            ..Self::new(report.placement_only, Findings(findings, kubectl), &report.notes)
        }
    }

    pub fn of_forecast(forecast: &'a Forecast, kubectl: &'a Kubectl) -> Self {
        let findings = |list: &'a [Finding]| Findings(list.iter().collect(), kubectl);
        Self {
            closed: Some(findings(&forecast.closed)),
            ..Self::new(forecast.placement_only, findings(&forecast.opened), &forecast.notes)
        }
    }

    /// Adds what only a server knows.
    pub fn served(self, synced: bool, agents: Option<&'a BTreeMap<String, bool>>) -> Self {
        let unready = agents.map(|agents| agents.iter().filter(|(_, ready)| !**ready));
        let nodes_without_agent =
            unready.map(|nodes| nodes.map(|(node, _)| node.as_str()).collect());
        Self { synced: Some(synced), nodes_without_agent, ..self }
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        serde_json::to_writer_pretty(Escaped(out), self)?;
        writeln!(out)
    }
}

/// Also escapes the characters that JSON allows and a terminal acts on.
struct Escaped<'a>(&'a mut dyn Write);

impl Write for Escaped<'_> {
    /// serde_json writes whole characters at a time, and these can only be inside a string.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().all(|&byte| byte < 0x7f) {
            return self.0.write(bytes);
        }
        for c in String::from_utf8_lossy(bytes).chars() {
            match is_invisible(c) {
                true => write!(self.0, "\\u{:04x}", u32::from(c))?,
                false => write!(self.0, "{c}")?,
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
