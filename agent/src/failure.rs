//! An error that says what to do next.

use std::{error::Error, fmt::Display};

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub message: String,
    pub help: String,
}

pub fn failure(message: impl Display, help: impl Display) -> anyhow::Error {
    Failure { message: message.to_string(), help: help.to_string() }.into()
}

/// An error and its causes on one line, less those that an outer one already repeats.
pub fn describe(error: &dyn Error) -> String {
    let mut line = error.to_string();
    let mut next = error.source();
    while let Some(cause) = next {
        let text = cause.to_string();
        if !line.contains(&text) {
            line = format!("{line}: {text}");
        }
        next = cause.source();
    }
    line
}
