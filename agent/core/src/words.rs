//! Small pieces of English, and the guard that keeps a cluster's text from acting on a terminal.

use std::{borrow::Cow, fmt::Display};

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

/// `text` cut to `most` bytes, with a mark where it was cut.
pub fn clip(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.to_owned();
    }
    format!("{}...", &text[..text.floor_char_boundary(most.saturating_sub(3))])
}

/// Whether a terminal would act on `c`, or reorder the line around it, instead of showing it.
pub fn is_invisible(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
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
    }
}
