//! `check`, `explain` and `baseline`: look once, print, and exit.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use nodemuster_core::{
    Inventory, Note, NoteKind, Policy, Report, Subject,
    advice::{self, Kubectl},
    history::assess,
    notes::{self, Scope},
    plan::what_if::Forecast,
    words::some_of,
};

use super::Outcome;
use crate::{
    api::client::Api,
    cli::{Check, Explain, Format, Input, Output},
    config::{self, Config},
    failure::failure,
    pace::secs,
    sink::{
        self,
        json::Document,
        terminal::{Progress, print},
        text::Text,
    },
    source::{files, live::list::Lister},
    wire::descriptor::Options,
};

const PATIENCE: Duration = secs(30);

/// A cluster as it was at one moment, and its findings.
pub struct Assessment {
    pub config: Config,
    pub policy: Policy,
    pub inventory: Inventory,
    pub report: Report,
    pub now: Timestamp,
    /// The name of its context, or the one that its snapshot carries.
    pub cluster: Option<String>,
    pub kubectl: Kubectl,
}

impl Assessment {
    pub async fn take(input: &Input) -> Result<Self> {
        Self::take_with(input, Options::default()).await
    }

    pub async fn take_with(input: &Input, options: Options) -> Result<Self> {
        let config = config::load(input.config.as_deref())?;
        let policy = config.policy();
        let (inventory, mut notes, at, named) = match input.files.is_empty() {
            true => list(input, &policy, options)
                .await
                .map(|(all, notes)| (all, notes, input.at, None))?,
            false => {
                let dump = files::dump(&input.files, input.at, options)?;
                (dump.inventory, dump.notes, dump.at, dump.cluster)
            }
        };
        let now = at.unwrap_or_else(Timestamp::now);
        let mut report = assess(&inventory, &policy, now);
        if inventory.daemons().len() == 0 {
            if inventory.has_daemon_pods()
                && !input.files.is_empty()
                && report.gaps().next().is_none()
            {
                return Err(failure(
                    "the input holds pods of DaemonSets, but no DaemonSet",
                    "add daemonsets to the dump",
                ));
            }
            notes.push(Note {
                kind: NoteKind::Input,
                message: "there is no DaemonSet to judge".into(),
            });
        }
        notes.extend(notes::of(&inventory, &policy, &report, Scope::ClusterNow, now));
        report.notes = notes;
        let kubectl = Kubectl { context: None, flags: input.access.kubectl_flags() };
        let cluster = match input.files.is_empty() {
            true => input.access.current_context()?,
            false => named.or(input.access.context.clone()),
        };
        Ok(Self { config, policy, inventory, report, now, cluster, kubectl })
    }

    /// Prints what a change would do, and says whether that fails the command.
    pub fn print_forecast(&self, forecast: &Forecast, output: Output) -> Result<Outcome> {
        print(|out| match output.format {
            Format::Text => self.text(out).forecast(forecast),
            Format::Json => Document::of_forecast(forecast, &self.kubectl)
                .about(self.cluster.as_deref(), self.now)
                .write(out),
        })?;
        Ok(Outcome::of(output.fail_on.is_met_by(&forecast.opened)))
    }

    pub fn text<'a>(&'a self, out: &'a mut dyn std::io::Write) -> Text<'a> {
        Text { out, kubectl: &self.kubectl, now: self.now }
    }
}

/// Lists a live cluster, then fetches what explains its gaps.
async fn list(input: &Input, policy: &Policy, options: Options) -> Result<(Inventory, Vec<Note>)> {
    let (api, progress) = (
        Api::connect(&input.access.retrying(), input.access.timeout(PATIENCE)).await?,
        Progress::new(),
    );
    let (progress, inspect) = (&|status: &str| progress.show(status), &mut |_, _: &mut _| ());
    Lister { api: &api, options, progress, inspect }.list(policy, input.at).await
}

pub async fn check(input: &Input, args: &Check) -> Result<Outcome> {
    let assessment = Assessment::take(input).await?;
    print(|out| match args.output.format {
        Format::Text => assessment.text(out).report(&assessment.report, args.all),
        Format::Json => Document::of_report(&assessment.report, args.all, &assessment.kubectl)
            .about(assessment.cluster.as_deref(), assessment.now)
            .write(out),
    })?;
    Ok(Outcome::of(args.output.fail_on.is_met_by(assessment.report.findings())))
}

pub async fn explain(input: &Input, Explain { daemon, node }: &Explain) -> Result<Outcome> {
    let assessment = Assessment::take(input).await?;
    let Assessment { inventory, report, policy, .. } = &assessment;
    let Some(judged) = report.nodes.get(node) else {
        return Err(failure(
            format!("there is no node {node:?}"),
            format!("the nodes are {}", some_of(report.nodes.keys(), 5)),
        ));
    };
    let finding = judged.finding(daemon);
    let subject = finding.map(|finding| finding.subject.clone());
    let Some(subject) = subject.or_else(|| inventory.daemon(daemon).cloned().map(Subject::Daemon))
    else {
        let mut names: Vec<_> = inventory.daemons().map(|known| &known.name).collect();
        names.sort_by_key(|name| {
            (name.name() != daemon.name(), name.namespace() != daemon.namespace())
        });
        let help = if names.is_empty() {
            "there are none".into()
        } else {
            format!("there are {}", some_of(names.iter(), 5))
        };
        return Err(failure(format!("there is no DaemonSet {daemon}"), help));
    };
    let steps = advice::steps(&subject, &judged.node, finding, inventory, policy);
    print(|out| assessment.text(out).explanation(daemon, node, &steps, finding))?;
    Ok(Outcome::Clean)
}

pub async fn baseline(input: &Input) -> Result<Outcome> {
    let Assessment { config, report, now, .. } = Assessment::take(input).await?;
    let text = sink::baseline::render(config, &report, now)?;
    print(|out| out.write_all(text.as_bytes())).map(|()| Outcome::Clean)
}
