//! Verdicts for a person to read. Whatever came from a cluster passes through `printable`.

use std::{
    collections::BTreeSet,
    fmt::Display,
    io::{self, Write},
};

use anstyle::Style;
use jiff::Timestamp;
use nodemuster_core::{
    advice::{self, Group, Kubectl, Step},
    model::{name::Name, reason::State},
    plan::what_if::Forecast,
    report::{Finding, Note, Report},
    words::{count, join, printable, some_of},
};

use super::terminal::{BOLD, CYAN, DIM, GREEN, RED, YELLOW};

const NODES_NAMED: usize = 8;
const PLACEMENT_ONLY: &str = "the input has no Pod, so only placement was judged";

pub struct Text<'a> {
    pub out: &'a mut dyn Write,
    pub kubectl: &'a Kubectl,
    pub now: Timestamp,
}

impl Text<'_> {
    pub fn report(&mut self, report: &Report, all: bool) -> io::Result<()> {
        self.groups(report.findings().filter(|finding| all || finding.is_gap()), true)?;
        let lost: Vec<_> = report.lost_nodes().collect();
        if !lost.is_empty() {
            let (number, names) =
                (count(lost.len(), "lost node"), some_of(lost.iter(), NODES_NAMED));
            self.note(format!("{number} not judged, as Ready is Unknown: {names}"))?;
        }
        self.notes(&report.notes, report.placement_only)?;

        let in_state = |state| report.findings().filter(|finding| finding.state == state).count();
        let others = [State::Ready, State::Placeable, State::Settling, State::Ignored];
        let others = others
            .into_iter()
            .map(|state| (in_state(state), state))
            .filter(|(number, _)| *number > 0);
        let others = join(others.map(|(number, state)| format!(", {number} {state}")), "");
        let daemons: BTreeSet<_> = report.pairs().map(Finding::name).collect();
        let judged = format!(
            "{} on {}",
            count(daemons.len(), "platform daemon"),
            count(report.nodes.len(), "node")
        );
        let (style, gaps) = tally(report.gaps().count());
        writeln!(self.out, "{style}{gaps}{style:#}{others} ({judged})")
    }

    pub fn forecast(&mut self, forecast: &Forecast) -> io::Result<()> {
        if !forecast.opened.is_empty() {
            writeln!(self.out, "{BOLD}Would open:{BOLD:#}\n")?;
            self.groups(&forecast.opened, false)?;
        }
        if !forecast.closed.is_empty() {
            writeln!(self.out, "{BOLD}Would close:{BOLD:#}\n")?;
            for group in advice::group(&forecast.closed) {
                self.heading(&group, false)?;
                writeln!(self.out)?;
            }
        }
        self.notes(&forecast.notes, forecast.placement_only)?;
        let ((style, opened), (_, closed)) =
            (tally(forecast.opened.len()), tally(forecast.closed.len()));
        writeln!(self.out, "The change opens {style}{opened}{style:#} and closes {closed}.")
    }

    pub fn explanation(
        &mut self,
        daemon: &Name,
        node: &str,
        steps: &[Step],
        finding: Option<&Finding>,
    ) -> io::Result<()> {
        writeln!(self.out, "{BOLD}{}{BOLD:#}\n", printable(&format!("{daemon} on {node}")))?;
        for Step { question, answer, grounds } in steps {
            let (style, answer) = match answer {
                Some(true) => (GREEN, "yes"),
                Some(false) => (RED, "no"),
                None => (DIM, "-"),
            };
            let grounds =
                join(grounds.iter().map(|ground| printable(ground)), &format!("\n{:16}", ""));
            writeln!(self.out, "{question:<11}{style}{answer:<5}{style:#}{grounds}")?;
        }
        writeln!(self.out)?;
        match finding {
            Some(finding) => self.groups([finding], true),
            None => writeln!(self.out, "{DIM}no verdict{DIM:#}"),
        }
    }

    fn groups<'f>(
        &mut self,
        findings: impl IntoIterator<Item = &'f Finding>,
        dated: bool,
    ) -> io::Result<()> {
        // One fix often closes several of a daemon's groups, and is to be run only once.
        let mut said = BTreeSet::new();
        for group in advice::group(findings) {
            let finding = group.first();
            self.heading(&group, dated)?;
            if finding.trouble.is_some() {
                self.field("why", group.message())?;
            }
            for hint in advice::hints(finding) {
                let about = Some(finding.name()).filter(|_| hint != advice::GENERAL_HINT);
                if said.insert((about, hint.clone())) {
                    self.field("hint", hint)?;
                }
            }
            self.kubectl
                .inspect(finding)
                .iter()
                .try_for_each(|command| self.field("look", command))?;
            let fixes: BTreeSet<_> =
                group.findings().iter().filter_map(|gap| self.kubectl.fix(gap)).collect();
            for fix in fixes.iter().take(NODES_NAMED) {
                let is_new = said.insert((None, fix.clone()));
                self.field("fix", if is_new { fix } else { "the same as above" })?;
            }
            if fixes.len() > NODES_NAMED {
                self.field("", format!("and {} more, in -o json", fixes.len() - NODES_NAMED))?;
            }
            writeln!(self.out)?;
        }
        Ok(())
    }

    fn heading(&mut self, group: &Group, dated: bool) -> io::Result<()> {
        let finding = group.first();
        let (state, style) = (finding.state, colour(finding.state));
        let kind = if finding.subject.kind() == "DaemonSet" { "" } else { finding.subject.kind() };
        let name = format!("{kind} {}", finding.name());
        let oldest = group.findings().iter().filter_map(|finding| finding.since()).min();
        let details = [
            finding.reason().map(|reason| reason.to_string()),
            finding.is_critical().then(|| "critical".to_owned()),
            finding.required.then(|| "required".to_owned()),
            oldest
                .filter(|since| dated && *since < self.now)
                .map(|since| format!("for {}", age(since, self.now))),
        ];
        let details = join(details.into_iter().flatten(), ", ");
        let details = if details.is_empty() { details } else { format!("  ({details})") };
        writeln!(
            self.out,
            "{style}{state}{style:#}  {BOLD}{}{BOLD:#}{details}",
            printable(name.trim_start())
        )?;
        match &group.nodes()[..] {
            [] => Ok(()),
            [node] => self.field("node", node),
            nodes => self.field("nodes", some_of(nodes.iter(), NODES_NAMED)),
        }
    }

    fn field(&mut self, label: &str, value: impl Display) -> io::Result<()> {
        writeln!(self.out, "  {DIM}{label:<6}{DIM:#}{}", printable(&value.to_string()))
    }

    fn notes(&mut self, notes: &[Note], placement_only: bool) -> io::Result<()> {
        let messages = notes.iter().map(|note| note.message.as_str());
        messages
            .chain(placement_only.then_some(PLACEMENT_ONLY))
            .try_for_each(|message| self.note(message))
    }

    fn note(&mut self, message: impl Display) -> io::Result<()> {
        writeln!(self.out, "{CYAN}note{CYAN:#}: {}", printable(&message.to_string()))
    }
}

fn tally(gaps: usize) -> (Style, String) {
    if gaps == 0 { (GREEN, "no gaps".to_owned()) } else { (RED, count(gaps, "gap")) }
}

fn colour(state: State) -> Style {
    match state {
        State::Missing | State::Unready | State::Unplaceable => RED,
        State::AtRisk => YELLOW,
        State::Settling | State::Ignored => CYAN,
        State::Ready | State::Placeable => GREEN,
    }
}

/// In one unit, as kubectl's AGE column is.
fn age(since: Timestamp, now: Timestamp) -> String {
    match now.duration_since(since).as_secs() {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7_200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3_600),
        seconds => format!("{}d", seconds / 86_400),
    }
}
