//! A few lines of YAML to paste into a manifest, a chart's values or the config.

use super::tolerations::TolerationSpec;
use crate::{
    model::taint::Taint,
    words::{join, printable},
};

/// A key whose value is a list.
#[derive(Clone, Debug, PartialEq)]
pub struct Snippet {
    pub key: &'static str,
    /// Each is a mapping in flow style.
    pub items: Vec<String>,
    /// Those of them that are there today.
    kept: Vec<String>,
}

impl Snippet {
    pub fn tolerations(list: &[TolerationSpec], today: &[TolerationSpec]) -> Self {
        let item = |it: &TolerationSpec| {
            let fields = [
                (!it.key.is_empty()).then(|| format!("key: {}", scalar(&it.key))),
                // Beside a value, the default goes without saying.
                (it.operator != "Equal" || it.value.is_empty())
                    .then(|| format!("operator: {}", it.operator)),
                (!it.value.is_empty()).then(|| format!("value: {}", scalar(&it.value))),
                it.effect.as_ref().map(|effect| format!("effect: {effect}")),
                it.toleration_seconds.map(|seconds| format!("tolerationSeconds: {seconds}")),
            ];
            format!("{{{}}}", join(fields.into_iter().flatten(), ", "))
        };
        let (items, kept) = (list.iter().map(item).collect(), today.iter().map(item).collect());
        Self { key: "tolerations", items, kept }
    }

    /// A rule that accepts what these taints do to the DaemonSets that `pattern` names.
    pub fn ignore<'a>(
        pattern: &str,
        taints: impl IntoIterator<Item = &'a Taint>,
        because: &str,
    ) -> Self {
        let taints = join(taints.into_iter().map(|taint| scalar(&taint.to_string())), ", ");
        let (pattern, because) = (scalar(pattern), scalar(because));
        let rule = format!("{{daemonset: {pattern}, taints: [{taints}], because: {because}}}");
        Self { key: "ignore", items: vec![rule], kept: vec![] }
    }

    /// The new items, if they all come after today's.
    pub fn appended(&self) -> Option<&[String]> {
        self.items.strip_prefix(&self.kept[..])
    }

    /// One line for the key, and one for each item.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let items = self.items.iter().map(|item| {
            let stands_out = !self.kept.is_empty() && !self.kept.contains(item);
            format!("- {}{}", printable(item), if stands_out { "  # new" } else { "" })
        });
        [format!("{}:", self.key)].into_iter().chain(items)
    }

    /// The same in flow style, in the pieces between which a line may break.
    pub fn flow(&self) -> impl Iterator<Item = String> {
        self.items.iter().enumerate().map(|(index, item)| {
            let open = if index == 0 { format!("{}: [", self.key) } else { String::new() };
            let close = if index + 1 == self.items.len() { ']' } else { ',' };
            format!("{open}{}{close}", printable(item))
        })
    }
}

/// Quoted unless every YAML parser reads it as this very string. Helm's takes `on` for true.
fn scalar(text: &str) -> String {
    const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
        && !KEYWORDS.iter().any(|word| text.eq_ignore_ascii_case(word));
    if is_plain { text.to_owned() } else { serde_json::Value::from(text).to_string() }
}
