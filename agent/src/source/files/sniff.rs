//! What the name or the start of a file shows about the whole.

use memchr::memmem;
use nodemuster_input::json::lines;

use crate::wire::{
    descriptor::{Descriptor, Need},
    event, registry,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Json,
    Yaml,
}

/// YAML could read JSON too, but more slowly, and not as a stream of several values.
pub fn format(start: &str) -> Format {
    let start = start.split(super::logs::START).next().unwrap_or_default();
    let opened = start.trim_start().trim_start_matches(|c: char| c == '[' || c.is_whitespace());
    let first_key = opened.strip_prefix('{').map(str::trim_start);
    let is_json = first_key.is_some_and(|key| key.is_empty() || key.starts_with(['"', '}']));
    if is_json && !start.contains("\n---") { Format::Json } else { Format::Yaml }
}

/// Blanks the warnings that kubectl prints ahead of its output, and `2>&1` puts in the file.
pub fn blank_warnings(head: &mut [u8]) {
    for line in head.split_mut(|byte| *byte == b'\n') {
        let is_log = matches!(
            line,
            [b'I' | b'W' | b'E', b'0' | b'1', _, _, b'0'..=b'9', b' ', _, _, b':', ..]
        );
        if !is_log && !line.starts_with(b"Warning: ") && !line.trim_ascii().is_empty() {
            return;
        }
        line.fill(b' ');
    }
}

/// Recognises what people pass by mistake, and gives its line.
pub fn other_output(start: &str) -> Option<(usize, &'static str)> {
    let (index, first) = start.lines().enumerate().find(|(_, line)| !line.trim().is_empty())?;
    let words: Vec<_> = first.split_whitespace().take(3).collect();
    let what = match words[..] {
        ["NAME" | "NAMESPACE", _, ..] => "kubectl's table output",
        ["Name:", _] if first.contains("   ") => "the output of `kubectl describe`",
        ["Error", "from", "server"] | ["Unable", "to", "connect"] => "an error from kubectl",
        _ if first.starts_with("{\"@level\"") => {
            "Terraform's log (for a plan, use `terraform show -json`)"
        }
        _ if start.contains('\0') => "binary data",
        _ => return None,
    };
    Some((index + 1, what))
}

/// A bundle also holds the output of other tools.
pub fn may_hold_objects(start: &str) -> bool {
    ["apiVersion", "kind", "items", "metadata", "format_version"]
        .iter()
        .any(|word| start.contains(word))
}

/// The line of the first Helm or Go template action that stands where YAML would.
pub fn template_action(start: &str) -> Option<usize> {
    let is_action = |line: &str| {
        let (line, value) =
            (line.trim_start(), line.split_once(": ").map(|(_, value)| value.trim_start()));
        let mut places = [Some(line), line.strip_prefix("- "), value].into_iter().flatten();
        !line.starts_with('#') && places.any(|text| text.starts_with("{{"))
    };
    start.lines().position(is_action).map(|index| index + 1)
}

/// Several times as fast as `str::contains` in a build for size.
fn has(text: &str, part: &str) -> bool {
    memmem::find(text.as_bytes(), part.as_bytes()).is_some()
}

/// The kinds that YAML's documents give themselves.
fn top_level_kinds(yaml: &str) -> impl Iterator<Item = &str> {
    let starts = memmem::find_iter(yaml.as_bytes(), "\nkind: ").map(|at| at + 1);
    let lines = [0].into_iter().chain(starts).filter_map(|at| yaml[at..].lines().next());
    let lines = lines.filter_map(|line| line.strip_prefix("kind: "));
    lines.filter_map(|rest| Some(rest.split_whitespace().next()?.trim_matches(['"', '\''])))
}

/// Whether `yaml` is one object, or one list of objects, of a kind that is not read. Most of a
/// must-gather is, and need not be parsed.
pub fn is_other_kind(yaml: &str) -> bool {
    let is_other = |kind: &str| {
        let kind = kind.strip_suffix("List").unwrap_or(kind);
        kind.starts_with(|first: char| first.is_ascii_uppercase()) && !registry::has_name(kind)
    };
    only_kind(yaml).is_some_and(is_other)
}

/// The kind of `yaml`, if that is one document as kubectl writes it.
fn only_kind(yaml: &str) -> Option<&str> {
    let is_kubectl = yaml.starts_with("apiVersion: ") || yaml.starts_with("---\napiVersion: ");
    let mut kinds = top_level_kinds(yaml);
    let is_one_document = is_kubectl && !has(yaml, "\n---") && !has(yaml, "\n...");
    is_one_document.then(|| kinds.next().filter(|_| kinds.next().is_none()))?
}

/// An `EventList` with blank lines in place of each item that cannot be the cause of a gap. Events
/// are a quarter of a must-gather, and few of them can.
pub fn without_idle_events(yaml: &str) -> Option<String> {
    // An alias may point into such an item.
    let is_plain = only_kind(yaml) == Some("EventList") && !has(yaml, ": *") && !has(yaml, "- *");
    let find = |text: &str, part: &str| memmem::find(text.as_bytes(), part.as_bytes());
    let first = find(yaml, "\nitems:\n- ").filter(|_| is_plain)? + "\nitems:".len();
    let end = first + find(&yaml[first..], "\nkind: ")?;
    let starts = memmem::find_iter(&yaml.as_bytes()[first..end], "\n- ").map(|at| first + at);
    let (mut fewer, mut start) = (yaml[..first].to_owned(), first);
    for next in starts {
        let item = &yaml[std::mem::replace(&mut start, next)..next];
        match event::may_matter(item) {
            true => fewer.push_str(item),
            false => fewer.extend((0..lines(item.as_bytes())).map(|_| '\n')),
        }
    }
    // The last item stays, as any other keys of the list are behind it.
    Some(fewer + &yaml[start..])
}

/// Whether any document is of a kind that verdicts need. A chart's values have no `apiVersion`.
pub fn has_required_document(yaml: &str) -> bool {
    yaml.lines().any(|line| line.starts_with("apiVersion: "))
        && top_level_kinds(yaml).filter_map(|kind| registry::find(kind, None)).any(is_required)
}

pub fn is_required(kind: &Descriptor) -> bool {
    kind.need == Need::Required
}

/// The kinds that a file and its folder are named after, as in `pods.json` and `pods/default.json`.
pub struct Named {
    pub file: Option<&'static Descriptor>,
    pub folder: Option<&'static Descriptor>,
}

impl Named {
    pub fn after(path: &str) -> Self {
        let mut names = path.trim_end_matches(".gz").rsplit(['/', '\\']);
        let stem = names.next().and_then(|file| Some(file.rsplit_once('.')?.0));
        let kind = |plural| {
            registry::all().find(|kind| Some(kind.plural) == plural && !registry::is_pool(kind))
        };
        Self { file: kind(stem), folder: kind(names.next()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_events_that_can_explain_a_gap_are_left_to_parse_and_they_keep_their_lines() {
        let list =
            |items: &[&str]| format!("apiVersion: v1\nitems:\n{}kind: EventList\n", items.concat());
        let (idle, blank) = ("- reason: Pulled\n  type: Normal\n", "\n\n");
        let (warning, scale_up) = ("- reason: BackOff\n  type: Warning\n", "- reason: Nominated\n");
        let fewer = without_idle_events(&list(&[idle, warning, idle, scale_up, idle]));
        assert_eq!(fewer, Some(list(&[blank, warning, blank, scale_up, idle])));
        assert_eq!(without_idle_events(&list(&[idle, idle]).replace("EventList", "List")), None);
    }
}
