//! Small pieces of English, and the guard that keeps a cluster's text from acting on a terminal.

use std::{borrow::Cow, collections::BTreeSet, fmt::Display};

use jiff::Timestamp;

pub fn join(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// `1 node`, `2 nodes`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `a, b, c and 7 more`.
pub fn some_of(items: impl ExactSizeIterator<Item = impl Display>, most: usize) -> String {
    let more = items.len().saturating_sub(most);
    let shown = join(items.take(most), ", ");
    if more == 0 { shown } else { format!("{shown} and {more} more") }
}

/// A clause with the few names in `known` that `text` most likely stands for.
pub fn nearest<'a>(text: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let text = text.to_lowercase().replace('*', "");
    let last = |name: &'_ str| name.rsplit('/').next().unwrap_or_default().to_owned();
    let mut known: Vec<_> = known.into_iter().collect::<BTreeSet<_>>().into_iter().collect();
    known.sort_by_cached_key(|name| {
        let name = name.to_lowercase();
        let distances = [(last(&name), last(&text)), (name.clone(), text.clone())];
        (!name.contains(&text), distances.map(|(a, b)| strsim::osa_distance(&a, &b)))
    });
    let holders = known.iter().take_while(|name| name.to_lowercase().contains(&text)).count();
    match known.len() {
        0 => "there are none".into(),
        1 => format!("the only one is {}", known[0]),
        _ if holders == 1 => format!("the nearest is {}", known[0]),
        _ => format!("the nearest are {}", join(known.iter().take(5), ", ")),
    }
}

/// In one unit, as kubectl's AGE column is.
pub fn age(since: Timestamp, now: Timestamp) -> String {
    match now.duration_since(since).as_secs() {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7_200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3_600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// `text` cut to `most` bytes, with a mark where it was cut.
pub fn clip(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.to_owned();
    }
    format!("{}...", &text[..text.floor_char_boundary(most.saturating_sub(3))])
}

/// Whether a terminal would act on `c`, reorder the line around it, or show nothing for it:
/// controls, line separators, and Unicode's format characters and fillers.
pub fn is_invisible(c: char) -> bool {
    c.is_control()
        || matches!(u32::from(c),
            0xad | 0x34f | 0x600..=0x605 | 0x61c | 0x6dd | 0x70f | 0x890 | 0x891 | 0x8e2
            | 0x115f | 0x1160 | 0x17b4 | 0x17b5 | 0x180e | 0x200b..=0x200f | 0x2028..=0x202e
            | 0x2060..=0x206f | 0x3164 | 0xfeff | 0xffa0 | 0xfff9..=0xfffb | 0xfffe | 0xffff
            | 0x110bd | 0x110cd | 0x13430..=0x1343f | 0x1bca0..=0x1bca3 | 0x1d173..=0x1d17a
            | 0xe0000..=0xe007f)
}

/// `text` with each invisible character spelt out.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_invisible) {
        return text.into();
    }
    let spell = |c: char| if is_invisible(c) { c.escape_default().to_string() } else { c.into() };
    text.chars().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_counts_bytes_and_splits_no_character() {
        assert_eq!(clip("ääää", 8), "ääää");
        assert_eq!(clip("ääää", 6), "ä...");
    }

    #[test]
    fn escape_sequences_and_new_lines_are_spelt_out() {
        assert_eq!(printable("é\u{1b}[2J\n\u{202e}"), "é\\u{1b}[2J\\n\\u{202e}");
        assert_eq!(printable("\u{feff}\u{200b}\u{e0041}語"), "\\u{feff}\\u{200b}\\u{e0041}語");
    }
}
