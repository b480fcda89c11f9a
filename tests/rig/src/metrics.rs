//! Prometheus's text format, read strictly: a malformed or repeated series is an error.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use anyhow::{Context, Error, Result, bail, ensure};

pub const GAP: &str = "nodemuster_daemon_gap_start_time_seconds";

#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub value: f64,
}

impl Sample {
    /// The label's value; an absent label is empty, as in Prometheus.
    pub fn label(&self, name: &str) -> &str {
        self.labels.get(name).map_or("", String::as_str)
    }
}

/// One scrape.
#[derive(Clone, Debug)]
pub struct Metrics {
    pub samples: Vec<Sample>,
    pub text: String,
}

impl Metrics {
    /// The series called `name` that carry all of `labels`.
    pub fn select(&self, name: &str, labels: &[(&str, &str)]) -> Vec<Sample> {
        let matches = |sample: &&Sample| {
            sample.name == name && labels.iter().all(|(key, value)| sample.label(key) == *value)
        };
        self.samples.iter().filter(matches).cloned().collect()
    }

    pub fn has(&self, name: &str, labels: &[(&str, &str)]) -> bool {
        !self.select(name, labels).is_empty()
    }

    /// The one series that matches; the error shows the others of that name.
    pub fn one(&self, name: &str, labels: &[(&str, &str)]) -> Result<Sample> {
        match <[Sample; 1]>::try_from(self.select(name, labels)) {
            Ok([sample]) => Ok(sample),
            Err(found) => bail!(
                "{} series match {name}{labels:?} among {:?}",
                found.len(),
                self.select(name, &[])
            ),
        }
    }

    /// The value of the one series that matches.
    pub fn value(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        self.one(name, labels).ok().map(|sample| sample.value)
    }
}

impl FromStr for Metrics {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut samples = Vec::new();
        let mut seen = BTreeSet::new();
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let sample = parse_sample(line).with_context(|| format!("not a sample: {line}"))?;
            ensure!(
                seen.insert((sample.name.clone(), sample.labels.clone())),
                "a repeated series: {line}"
            );
            samples.push(sample);
        }
        Ok(Self { samples, text: text.to_owned() })
    }
}

fn parse_sample(line: &str) -> Option<Sample> {
    let (series, value) = line.rsplit_once(' ')?;
    let (name, mut rest) = series.split_once('{').unwrap_or((series, "}"));
    let mut labels = BTreeMap::new();
    while rest != "}" {
        let (key, quoted) = rest.split_once("=\"")?;
        let mut characters = quoted.chars();
        let mut text = String::new();
        loop {
            text.push(match characters.next()? {
                '"' => break,
                '\\' => match characters.next()? {
                    'n' => '\n',
                    escaped @ ('"' | '\\') => escaped,
                    _ => return None,
                },
                plain => plain,
            });
        }
        labels.insert(key.to_owned(), text);
        rest = characters.as_str().trim_start_matches(',');
    }
    Some(Sample { name: name.to_owned(), labels, value: value.parse().ok()? })
}
