//! Figures, their targets, and the Markdown table that shows them.

use std::fmt;

pub const MIB: f64 = 1024.0 * 1024.0;

#[derive(Clone, Copy)]
pub enum Unit {
    /// Of memory, shown in MiB.
    Memory,
    /// Of data, shown in kB or MB.
    Bytes,
    Seconds,
    Count,
    Share,
}

impl Unit {
    fn show(self, value: f64) -> String {
        match self {
            Self::Memory => format!("{:.1} MiB", value / MIB),
            Self::Bytes if value < 1e6 => format!("{:.1} kB", value / 1e3),
            Self::Bytes => format!("{:.1} MB", value / 1e6),
            Self::Seconds if value < 1.0 => format!("{:.1} ms", value * 1e3),
            Self::Seconds => format!("{value:.2} s"),
            Self::Count => format!("{}", (value * 10.0).round() / 10.0),
            Self::Share => format!("{:.0}%", value * 100.0),
        }
    }
}

pub struct Figure {
    what: String,
    unit: Unit,
    measured: f64,
    baseline: Option<(f64, String)>,
    /// The target in words, and the most that `measured` may be.
    target: Option<(String, f64)>,
}

impl Figure {
    pub fn new(what: impl Into<String>, unit: Unit, measured: f64) -> Self {
        Self { what: what.into(), unit, measured, baseline: None, target: None }
    }

    pub fn beside(mut self, baseline: f64, name: impl Into<String>) -> Self {
        self.baseline = Some((baseline, name.into()));
        self
    }

    pub fn at_most_times(mut self, ratio: f64) -> Self {
        let (baseline, _) = self.baseline.as_ref().expect("a ratio has a baseline");
        self.target = Some((format!("≤ {ratio}×"), ratio * baseline));
        self
    }

    pub fn at_most(mut self, limit: f64) -> Self {
        self.target = Some((format!("≤ {}", self.unit.show(limit)), limit));
        self
    }

    /// A meter that read nothing has not met anything.
    fn is_met(&self) -> Option<bool> {
        let (_, limit) = self.target.as_ref()?;
        Some(self.measured > 0.0 && self.measured <= *limit)
    }
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

const HEADINGS: [&str; 7] = ["row", "figure", "measured", "baseline", "ratio", "target", "result"];

#[derive(Default)]
pub struct Table {
    lines: Vec<[String; HEADINGS.len()]>,
    pub has_miss: bool,
}

impl Table {
    pub fn add(&mut self, row: &str, figures: &[Figure]) {
        for figure in figures {
            let Figure { unit, measured, .. } = figure;
            let (baseline, ratio) = match &figure.baseline {
                Some((value, name)) => {
                    (format!("{} ({name})", unit.show(*value)), format!("{:.3}×", measured / value))
                }
                None => Default::default(),
            };
            let target = figure.target.as_ref().map(|(words, _)| words.clone());
            let result = match figure.is_met() {
                Some(true) => "met",
                Some(false) => "MISSED",
                None => "",
            };
            self.has_miss |= figure.is_met() == Some(false);
            self.lines.push([
                row.into(),
                figure.what.clone(),
                unit.show(*measured),
                baseline,
                ratio,
                target.unwrap_or_default(),
                result.into(),
            ]);
        }
    }

    pub fn add_failure(&mut self, row: &str) {
        let line = [row, "see the panic above", "", "", "", "", "FAILED"];
        self.lines.push(line.map(String::from));
        self.has_miss = true;
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let headings = HEADINGS.map(String::from);
        let widths: [usize; HEADINGS.len()] = std::array::from_fn(|column| {
            let lines = self.lines.iter().chain([&headings]);
            lines.fold(0, |widest, line| widest.max(line[column].chars().count()))
        });
        let rule = widths.map(|width| "-".repeat(width));
        for line in [&headings, &rule].into_iter().chain(&self.lines) {
            for (cell, width) in line.iter().zip(widths) {
                write!(out, "| {cell:width$} ")?;
            }
            writeln!(out, "|")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_misses_above_its_target_or_when_nothing_was_measured() {
        let cases = [
            // why, measured beside 10 with a target of half, misses
            ("under", 4.0, false),
            ("on the line", 5.0, false),
            ("over", 5.1, true),
            ("a dead meter", 0.0, true),
            ("no reading", f64::NAN, true),
        ];
        for (why, measured, misses) in cases {
            let figure = Figure::new("memory", Unit::Count, measured).beside(10.0, "baseline");
            let without_target = Figure::new("series", Unit::Count, 1.0);
            let mut table = Table::default();
            table.add("row", &[figure.at_most_times(0.5), without_target]);
            assert_eq!(table.has_miss, misses, "{why}");
            assert_eq!(table.to_string().contains("MISSED"), misses, "{why}");
        }
    }
}
