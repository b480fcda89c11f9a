//! What Kubernetes accepts as a label's or a taint's key and value.

/// Text that is not the selector, taint or name that it should be.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("bad {what} {text:?}: {why}")]
pub struct SyntaxError {
    what: &'static str,
    text: String,
    why: String,
}

impl SyntaxError {
    pub fn new(what: &'static str, text: &str, why: impl Into<String>) -> Self {
        Self { what, text: text.to_owned(), why: why.into() }
    }
}

const WORD: &str = "up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end";

/// Checks `[prefix/]name`, and says what is wrong with it.
pub fn check_key(key: &str) -> Result<(), String> {
    let valid = match key.split_once('/') {
        Some((prefix, name)) => is_subdomain(prefix) && is_word(name),
        None => is_word(key),
    };
    match valid {
        true => Ok(()),
        false if key.is_empty() => Err("a key is missing".into()),
        false => Err(format!("{key:?} is not a key (an optional DNS prefix and '/', then {WORD})")),
    }
}

/// Checks a value, which may be empty, and says what is wrong with it.
pub fn check_value(value: &str) -> Result<(), String> {
    if value.is_empty() || is_word(value) {
        Ok(())
    } else {
        Err(format!("{value:?} is not a value ({WORD})"))
    }
}

fn is_word(word: &str) -> bool {
    word.len() <= 63 && is_framed(word, |c| c.is_ascii_alphanumeric(), "-_.")
}

fn is_subdomain(name: &str) -> bool {
    let is_label = |label| is_framed(label, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), "-");
    name.len() <= 253 && name.split('.').all(is_label)
}

fn is_framed(text: &str, anywhere: fn(char) -> bool, inside: &str) -> bool {
    text.starts_with(anywhere)
        && text.ends_with(anywhere)
        && text.chars().all(|c| anywhere(c) || inside.contains(c))
}
