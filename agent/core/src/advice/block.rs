//! What a person reads about one group of findings, for a terminal or for Markdown to lay out.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{
    command::Kubectl,
    group::{Group, identity},
    hint::{Topic, by_topic},
    places::{Pools, pools},
    remedy::source,
    snippet::Snippet,
    tolerations::Fixes,
};
use crate::{
    model::{
        name::{Name, Pattern},
        reason::{Priority, State},
    },
    report::{Cause, Clue, Finding, Report, Subject},
    words::{age, join},
};

/// With more gaps to tell than this, each is told briefly.
const MAX_FULL_BLOCKS: usize = 4;
const MAX_COMMANDS: usize = 8;
const MAX_HINTS: usize = 5;

#[derive(Debug)]
pub struct Block {
    pub state: State,
    /// Its name, after its kind unless that is DaemonSet.
    pub subject: String,
    /// Its reason, priority, age and the like, or nothing.
    pub details: String,
    pub fields: Vec<(&'static str, Value)>,
}

#[derive(Debug)]
pub enum Value {
    Prose(String),
    Command(String),
    /// The words that say where it goes, and the YAML.
    Yaml(String, Snippet),
    /// The same, to be shown in as few lines as it takes.
    FlowYaml(String, Snippet),
}

/// How much a block says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// One fix, and the hints that set it apart from the other blocks.
    Brief,
    Full,
}

impl Detail {
    pub fn fitting(groups: &[Group]) -> Self {
        let gaps = groups.iter().filter(|group| group.first().is_gap());
        if gaps.count() > MAX_FULL_BLOCKS { Self::Brief } else { Self::Full }
    }

    fn yaml(self, lead: String, snippet: Snippet) -> Value {
        match self {
            Self::Brief => Value::FlowYaml(lead, snippet),
            Self::Full => Value::Yaml(lead, snippet),
        }
    }
}

/// Words the blocks of one output, and remembers what it has said.
pub struct Blocks<'a> {
    /// All of it, whatever is shown: a fix has to suit the nodes that are filtered out too.
    report: &'a Report,
    kubectl: &'a Kubectl,
    /// `None` for findings that are only foreseen.
    now: Option<Timestamp>,
    fixes: Fixes<'a>,
    pools: Pools<'a>,
    /// Hints and commands, each with the subject that it holds for, if only for one.
    said: BTreeSet<(Option<Name>, String)>,
    /// Topics on which one hint does for the whole output.
    told: BTreeSet<Topic>,
    /// Each list of tolerations, with the first subject that got it.
    lists: BTreeMap<Vec<String>, Name>,
}

impl<'a> Blocks<'a> {
    pub fn new(report: &'a Report, kubectl: &'a Kubectl, now: Option<Timestamp>) -> Self {
        let (fixes, pools) = (Fixes::of(report.findings()), Pools::of(report));
        let (said, told, lists) = Default::default();
        Self { report, kubectl, now, fixes, pools, said, told, lists }
    }

    pub fn nodes(&self, group: &Group) -> String {
        self.pools.nodes(group.findings())
    }

    /// Only what and where.
    pub fn heading(&self, group: &Group) -> Block {
        let (first, findings) = (group.first(), group.findings());
        let oldest = findings.iter().filter_map(|finding| finding.since()).min();
        let priority = first.priority().filter(|it| first.is_gap() && *it != Priority::Normal);
        let details = [
            first.reason().map(|reason| reason.to_string()),
            priority.map(|priority| format!("{priority} priority")),
            first.is_critical().then(|| "critical".to_owned()),
            group.is_required().then(|| "required".to_owned()),
            oldest
                .zip(self.now)
                .filter(|(since, now)| since < now)
                .map(|(since, now)| format!("for {}", age(since, now))),
            first.trouble.as_ref().and_then(|it| it.until).map(|day| format!("until {day}")),
        ];
        let place = match (&first.node, &first.pool, findings.len()) {
            (Some(_), _, 1) => Some(("node", self.pools.nodes(findings))),
            (Some(_), ..) => Some(("nodes", self.pools.nodes(findings))),
            (None, Some(_), _) => Some(("nodes", format!("the new ones of {}", pools(findings)))),
            (None, None, _) => None,
        };
        Block {
            state: first.state,
            subject: subject(first),
            details: join(details.into_iter().flatten(), ", "),
            fields: place.into_iter().map(|(label, text)| (label, Value::Prose(text))).collect(),
        }
    }

    pub fn block(&mut self, group: &Group, detail: Detail) -> Block {
        let (first, mut block) = (group.first(), self.heading(group));
        let fields = &mut block.fields;
        fields.extend(first.trouble.as_ref().map(|_| ("why", Value::Prose(group.message()))));
        if first.is_gap() {
            let hints = self.hints(group, detail);
            fields.extend(hints.into_iter().map(|hint| ("hint", Value::Prose(hint))));
            fields.extend(self.kubectl.inspect(first).map(|look| ("look", Value::Command(look))));
            fields.extend(self.fixes(group, detail).into_iter().map(|fix| ("fix", fix)));
        }
        block
    }

    fn hints(&mut self, group: &Group, detail: Detail) -> Vec<String> {
        let (first, findings) = (group.first(), group.findings());
        let is_low = |finding: &Finding| finding.priority() == Some(Priority::Low);
        let mut seen = BTreeSet::new();
        let samples = findings.iter().filter(|finding| {
            seen.insert((is_low(finding), finding.taints().map(identity).collect::<Vec<_>>()))
        });
        let (mut hints, mut topics) = (vec![], BTreeSet::new());
        for (topic, hint) in samples.flat_map(|finding| by_topic(finding)) {
            let (about, hint) = match (topic, detail) {
                // The fix names the owner.
                (Topic::Owner, _) | (Topic::Peers | Topic::General, Detail::Brief) => continue,
                (Topic::Slip, _) => (Some(first.name().clone()), hint),
                _ if !topics.insert(topic) => continue,
                (Topic::NewTaint, _) if !self.told.insert(topic) => continue,
                (Topic::Intent, _) if !is_low(first) => {
                    let low: Vec<_> = findings.iter().copied().filter(|it| is_low(it)).collect();
                    (Some(first.name().clone()), format!("On {}: {hint}", pools(&low)))
                }
                (Topic::General | Topic::NewTaint, _) => (None, hint),
                (Topic::Intent | Topic::Peers, _) => (Some(first.name().clone()), hint),
            };
            if hints.len() < MAX_HINTS && self.said.insert((about, hint.clone())) {
                hints.push(hint);
            }
        }
        hints.extend(self.fixes.side_effects(findings));
        hints
    }

    /// The likeliest to be right comes first.
    fn fixes(&mut self, group: &Group, detail: Detail) -> Vec<Value> {
        let first = group.first();
        let is_meant = first.priority() == Some(Priority::Low);
        let mut fixes = if is_meant { self.if_meant(group, detail) } else { vec![] };
        let list = self.list(group, detail, is_meant);
        let is_tolerated = matches!(first.cause(), Some(Cause::Taints { .. }));
        let is_long = is_meant || group.taints().count() > 1 || first.subject.manager().is_some();
        let commands = match detail {
            Detail::Brief if is_tolerated && is_long && list.is_some() => vec![],
            _ => self.commands(group),
        };
        match first.subject.manager() {
            Some(_) => fixes.extend(list.into_iter().chain(commands)),
            None => fixes.extend(commands.into_iter().chain(list)),
        }
        fixes
    }

    fn commands(&mut self, group: &Group) -> Vec<Value> {
        let additions = self.fixes.additions(group.findings());
        // One patch serves every node, while each pod is deleted by its own name.
        let gaps = match group.first().cause() {
            Some(Cause::Taints { .. } | Cause::Namespace(_)) => &group.findings()[..1],
            _ => group.findings(),
        };
        let all: BTreeSet<_> =
            gaps.iter().filter_map(|gap| self.kubectl.fix_with(gap, &additions)).collect();
        let more = all.len().saturating_sub(MAX_COMMANDS);
        let once = |command: String| match self.said.insert((None, command.clone())) {
            true => Value::Command(command),
            false => Value::Prose("the same command as above".into()),
        };
        let mut commands: Vec<_> = all.into_iter().take(MAX_COMMANDS).map(once).collect();
        commands.extend((more > 0).then(|| Value::Prose(format!("and {more} more, in -o json"))));
        commands
    }

    /// The whole list of tolerations, since a chart's values replace the chart's own.
    fn list(&mut self, group: &Group, detail: Detail, is_meant: bool) -> Option<Value> {
        let (first, additions) = (group.first(), self.fixes.additions(group.findings()));
        let list = match &first.subject {
            _ if additions.is_empty() => return None,
            Subject::Daemon(daemon) => self.fixes.tolerations(&daemon.name)?,
            Subject::Deployment(it) => additions.added_to(&it.scheduling.tolerations),
            Subject::Helper(_) | Subject::StaticPod(_) | Subject::Absent(_) => return None,
        };
        let snippet = Snippet::tolerations(&list);
        let lead = match (source(&first.subject), is_meant) {
            (Some(source), false) => format!("A patch would be undone, so in {source}"),
            (Some(source), true) => format!("If it is not meant, in {source}"),
            (None, false) => "In its manifest".to_owned(),
            (None, true) => "If it is not meant, in its manifest".to_owned(),
        };
        Some(match self.lists.get(&snippet.items) {
            Some(other) if other == first.name() => {
                Value::Prose(format!("{lead} set the same list as above."))
            }
            Some(other) if detail == Detail::Brief && list.len() > 2 => {
                Value::Prose(format!("{lead} set the same list as for {other}."))
            }
            _ => {
                self.lists.insert(snippet.items.clone(), first.name().clone());
                detail.yaml(format!("{lead} set"), snippet)
            }
        })
    }

    fn if_meant(&self, group: &Group, detail: Detail) -> Vec<Value> {
        let mut clues = group.findings().iter().flat_map(|it| &it.trouble).flat_map(|it| &it.clues);
        let vendor = clues.find_map(|clue| match clue {
            Clue::NoSuchHardware(vendor) => Some(vendor),
            _ => None,
        });
        let selector = vendor.and_then(|vendor| self.label_naming(vendor)).map(|label| {
            format!("Give it a nodeSelector such as {label}, which also takes its pods off all other nodes.")
        });
        let lead = if selector.is_some() { "Or accept" } else { "Accept" };
        let because =
            if vendor.is_some() { "no such hardware" } else { "not for the control plane" };
        let taints = group.taints().filter(|(it, _)| !it.passing).map(|(it, _)| &it.taint);
        let rule =
            Snippet::ignore(&Pattern::escape(group.first().name().as_str()), taints, because);
        let rule = detail.yaml(format!("{lead} it in the config with"), rule);
        selector.map(Value::Prose).into_iter().chain([rule]).collect()
    }

    /// The label that the most nodes have, of those whose key names `vendor`.
    fn label_naming(&self, vendor: &str) -> Option<String> {
        let mut counts = BTreeMap::<_, usize>::new();
        let labels = self.report.nodes.values().flat_map(|report| &report.node.labels);
        for label in labels.filter(|(key, value)| key.contains(vendor) && *value != "false") {
            *counts.entry(label).or_default() += 1;
        }
        let best =
            counts.into_iter().max_by_key(|((key, _), nodes)| (*nodes, key.ends_with("present")));
        best.map(|((key, value), _)| format!("{key}={value}"))
    }
}

/// A finding's name, after its kind unless that is DaemonSet.
pub fn subject(finding: &Finding) -> String {
    match finding.subject.kind() {
        "DaemonSet" => finding.name().to_string(),
        kind => format!("{kind} {}", finding.name()),
    }
}
