//! What each Event says, and which name it has.

use jiff::Timestamp;
use nodemuster_core::{
    DaemonSet, Finding, Name, Node, Recalled, State, Subject,
    advice::{self, Kubectl},
    words::{clip, count, join, printable, some_of},
};
use serde::Serialize;

/// The API refuses a longer note.
const NOTE_BYTES: usize = 1024;
/// Events about a Node may live only here or in `kube-system`.
const NODE_EVENTS: &str = "default";

const PAIR_REASONS: [(State, &str); 3] = [
    (State::Missing, "DaemonMissing"),
    (State::Unready, "DaemonUnready"),
    (State::AtRisk, "DaemonAtRisk"),
];
const HELPER: &str = "HelperUnplaceable";

/// An Event's namespace and name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(pub Name);

impl Key {
    fn new(namespace: &str, about: &str, identity: &[&str]) -> Self {
        let about = &about[..about.floor_char_boundary(200)];
        let about = about.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
        Self(Name::new(namespace, &format!("{about}.{}", fingerprint(identity))))
    }

    fn on_node(node: &Node, daemon: &Name, reason: &str) -> Self {
        Self::new(NODE_EVENTS, &node.name, &[reason, &node.uid, daemon.as_str()])
    }

    fn on_helper(lineage: &Name) -> Self {
        Self::new(lineage.namespace(), lineage.name(), &[HELPER, lineage.as_str()])
    }

    /// The Events that may record an open gap of `finding`'s, the likeliest first.
    pub fn candidates(finding: &Finding) -> Vec<Self> {
        match (&finding.node, &finding.subject) {
            (Some(node), _) => {
                let mut reasons = PAIR_REASONS;
                reasons.sort_by_key(|(state, _)| *state != finding.state);
                reasons.map(|(_, reason)| Self::on_node(node, finding.name(), reason)).into()
            }
            (None, Subject::Helper(pod)) => vec![Self::on_helper(&pod.lineage())],
            (None, _) => vec![],
        }
    }
}

/// FNV-1a. Stored names depend on it, so it must never change, as the standard hasher may.
fn fingerprint(parts: &[&str]) -> String {
    let bytes = parts.iter().flat_map(|part| part.bytes().chain([0]));
    let hash = bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    format!("{hash:016x}")
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reference {
    api_version: &'static str,
    kind: &'static str,
    #[serde(skip_serializing_if = "String::is_empty")]
    namespace: String,
    name: String,
    uid: String,
}

impl Reference {
    /// `kubectl describe node` shows an Event only if it has the node's uid.
    fn node(node: &Node) -> Self {
        Self {
            api_version: "v1",
            kind: "Node",
            namespace: String::new(),
            name: node.name.clone(),
            uid: node.uid.clone(),
        }
    }

    fn namespaced(api_version: &'static str, kind: &'static str, name: &Name, uid: &str) -> Self {
        Self {
            api_version,
            kind,
            namespace: name.namespace().into(),
            name: name.name().into(),
            uid: uid.into(),
        }
    }

    fn daemon(daemon: &DaemonSet) -> Self {
        Self::namespaced("apps/v1", "DaemonSet", &daemon.name, &daemon.uid)
    }
}

/// An Event as it should be.
#[derive(Clone, Debug)]
pub struct Notice {
    pub key: Key,
    pub regarding: Reference,
    pub related: Option<Reference>,
    pub is_warning: bool,
    pub reason: &'static str,
    pub note: String,
    /// A note cannot be changed, so the Event is replaced when this fingerprint of its gist does.
    pub topic: String,
    /// Tells one occurrence from the next.
    pub since: Option<Timestamp>,
    /// What a later process needs to take the gap over.
    pub gap: Option<Recalled>,
    /// No recovery follows it, so it is deleted when it stops being true.
    pub is_status: bool,
    /// Written only when nothing else waits.
    pub is_minor: bool,
}

impl Notice {
    fn new(key: Key, regarding: Reference, reason: &'static str, note: String) -> Self {
        let topic = fingerprint(&[&note]);
        Self {
            key,
            regarding,
            related: None,
            is_warning: true,
            reason,
            note,
            topic,
            since: None,
            gap: None,
            is_status: false,
            is_minor: false,
        }
    }

    /// The Warning for a gap on a node, or for a stranded helper.
    pub fn of_gap(gap: &Finding) -> Option<Self> {
        let gap = &*gap.steady();
        let (key, regarding, reason) = match (&gap.node, &gap.subject) {
            (Some(node), _) => {
                let (_, reason) =
                    PAIR_REASONS.into_iter().find(|(state, _)| *state == gap.state)?;
                (Key::on_node(node, gap.name(), reason), Reference::node(node), reason)
            }
            (None, Subject::Helper(pod)) => {
                let regarding = match pod.job() {
                    Some(job) => Reference::namespaced("batch/v1", "Job", &job.name, &job.uid),
                    None => Reference::namespaced("v1", "Pod", &pod.name, &pod.uid),
                };
                (Key::on_helper(&pod.lineage()), regarding, HELPER)
            }
            (None, _) => return None,
        };
        let (since, cause) = (gap.since()?, gap.reason()?);
        Some(Self {
            related: gap.subject.daemon().map(|daemon| Reference::daemon(daemon)),
            topic: fingerprint(&[&cause.to_string(), &join(gap.taints(), ","), &regarding.uid]),
            since: Some(since),
            is_status: gap.node.is_none(),
            gap: Some(Recalled { since, reason: cause, has_run: gap.has_run() }),
            ..Self::new(
                key,
                regarding,
                reason,
                compose(&advice::message(gap), command(gap), advice::hints(gap)),
            )
        })
    }

    /// That the gap `closed` is over. `how` finishes a sentence about the daemon.
    pub fn of_recovery(closed: &Finding, how: &str) -> Option<Self> {
        const REASON: &str = "DaemonRecovered";
        let node = closed.node.as_deref()?;
        let note = compose(&format!("{} {how} on {}.", closed.name(), node.name), None, []);
        Some(Self {
            related: closed.subject.daemon().map(|daemon| Reference::daemon(daemon)),
            is_warning: false,
            since: closed.since(),
            ..Self::new(
                Key::on_node(node, closed.name(), REASON),
                Reference::node(node),
                REASON,
                note,
            )
        })
    }

    /// The one Warning on a DaemonSet with `gaps`, of the `wanted` nodes.
    pub fn of_coverage(daemon: &DaemonSet, gaps: &[&Finding], wanted: usize) -> Option<Self> {
        let gaps: Vec<_> = gaps.iter().map(|gap| gap.steady()).collect();
        let mut groups = advice::group(gaps.iter().map(AsRef::as_ref));
        groups.sort_by_key(|group| std::cmp::Reverse(group.findings().len()));
        let (largest, others) = groups.split_first()?;
        let nodes = some_of(gaps.iter().map(|gap| gap.node_name().unwrap_or_default()), 3);
        let lead = format!(
            "A gap on {} of {wanted} wanted ({nodes}): {}",
            count(gaps.len(), "node"),
            largest.message()
        );
        let others = others
            .iter()
            .flat_map(|group| [Some(group.message()), command(group.first())])
            .flatten();
        let note = compose(&lead, command(largest.first()), others);
        Some(Self { is_status: true, ..Self::on_daemon(daemon, "CoverageGap", note) })
    }

    /// That a DaemonSet which ran on `nodes` was deleted, or no longer selects them.
    pub fn of_departure(daemon: &DaemonSet, was_deleted: bool, nodes: &[&str]) -> Self {
        let (reason, what) = match was_deleted {
            true => ("DaemonSetRemoved", "was deleted"),
            false => ("DaemonSetNarrowed", "narrowed its selector"),
        };
        let (number, names) = (count(nodes.len(), "node"), some_of(nodes.iter(), 3));
        let lead = format!(
            "{} {what}, which takes it off {number} ({names}); a require rule would make that a gap.",
            daemon.name
        );
        Self {
            is_warning: daemon.critical,
            since: daemon.changed,
            ..Self::on_daemon(daemon, reason, compose(&lead, None, []))
        }
    }

    fn on_daemon(daemon: &DaemonSet, reason: &'static str, note: String) -> Self {
        let key = Key::new(daemon.name.namespace(), daemon.name.name(), &[reason, &daemon.uid]);
        Self::new(key, Reference::daemon(daemon), reason, note)
    }
}

fn command(gap: &Finding) -> Option<String> {
    let kubectl = Kubectl::default();
    let fix = kubectl.fix(gap).map(|fix| format!("Fix: {fix}"));
    fix.or_else(|| kubectl.inspect(gap).map(|look| format!("Look: {look}")))
}

/// `lead`, as many `extras` as fit, then the `command`, which is never cut: half a one is a trap.
fn compose(
    lead: &str,
    command: Option<String>,
    extras: impl IntoIterator<Item = String>,
) -> String {
    const LEAST_LEAD: usize = 300;
    let lead = printable(lead);
    let command = command.map(|command| format!(" {}", printable(&command))).unwrap_or_default();
    let fits = command.len() + lead.len().min(LEAST_LEAD) <= NOTE_BYTES;
    let command = if fits { &command } else { " `nodemuster check` prints the fix." };
    let room = NOTE_BYTES - command.len();
    let mut note = clip(&lead, room);
    for extra in extras {
        let extra = printable(&extra);
        if note.len() + 1 + extra.len() > room {
            break;
        }
        note = format!("{note} {extra}");
    }
    note + command
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_events_name_is_the_same_in_every_release() {
        let node = Node { name: "gpu-1".into(), uid: "1234".into(), ..Node::default() };
        let key = Key::on_node(&node, &Name::new("logging", "vector"), "DaemonMissing");
        assert_eq!(key.0.as_str(), "default/gpu-1.bb58a00d36fe2d96");
    }

    #[test]
    fn the_longest_node_name_still_gives_a_valid_event_name() {
        let node =
            Node { name: format!("{}.{}", "a".repeat(199), "b".repeat(53)), ..Node::default() };
        let key = Key::on_node(&node, &Name::new("logging", "vector"), "DaemonMissing");
        assert!(key.0.name().len() <= 253 && !key.0.name().contains(".."), "{key:?}");
    }

    #[test]
    fn a_note_fits_the_limit_and_holds_its_command_whole_or_not_at_all() {
        let lead = "ä".repeat(2000);
        for (length, is_kept) in [(600, true), (900, false)] {
            let command = "k".repeat(length);
            let note = compose(&lead, Some(command.clone()), ["a hint".to_owned()]);
            assert!(note.len() <= NOTE_BYTES);
            assert_eq!((note.ends_with(&command), note.contains("kk")), (is_kept, is_kept));
        }
    }
}
