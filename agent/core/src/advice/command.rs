//! Shell commands that close a gap, or look into it.

use std::borrow::Cow;

use serde::Serialize;

use crate::{
    model::{
        health::Symptom,
        name::Name,
        passing::is_leaving,
        reason::Reason,
        taint::{Comparison, Taint, Toleration},
    },
    report::{Cause, Finding, Subject, Trouble},
    words::join,
};

const TEMPLATE_TOLERATIONS: &str = "/spec/template/spec/tolerations";

/// Writes kubectl commands for one cluster.
#[derive(Clone, Debug, Default)]
pub struct Kubectl {
    /// Named in each command, so that a fix cannot land on whichever cluster is current.
    pub context: Option<String>,
    /// The other global flags that say which cluster and as whom, each without its dashes.
    pub flags: Vec<(String, String)>,
}

#[derive(Serialize)]
struct Operation<'a, T> {
    op: &'static str,
    path: &'a str,
    value: T,
}

#[derive(Serialize)]
struct ApiToleration {
    key: String,
    operator: &'static str,
    #[serde(skip_serializing_if = "String::is_empty")]
    value: String,
    effect: String,
}

impl Kubectl {
    /// A command that closes the gap, where one exists.
    pub fn fix(&self, finding: &Finding) -> Option<String> {
        let trouble = finding.trouble.as_deref().filter(|_| finding.is_gap())?;
        match (&trouble.cause, &finding.subject) {
            (Cause::Taints { overdue, .. }, _) => self.tolerate(finding, trouble, *overdue),
            (Cause::Namespace(selector), _) => {
                let namespace = operand(finding.name().namespace())?;
                let annotation = selector.annotation;
                let annotate = format!("{} annotate namespace {namespace} --overwrite {annotation}=", self.program());
                let steps = self.tolerate(finding, trouble, false).into_iter().chain([annotate]);
                Some(join(steps, " && "))
            }
            (Cause::Pod { pod, fault }, Subject::Daemon(_))
                // Where a taint is in the way, no new pod would come.
                if matches!(fault.reason, Reason::Completed | Reason::Evicted) && trouble.obstacles.is_empty() =>
            {
                self.on(pod, "delete pod")
            }
            // A Job's template is fixed, but a waiting pod may gain tolerations.
            (Cause::Stranded(unplaceable), Subject::Helper(pod)) if !unplaceable.opening.is_empty() => {
                let additions: Vec<_> = unplaceable.opening.iter().map(|taint| (taint, false)).collect();
                let patch = self.on(&pod.name, "patch pod")?;
                Some(add(&patch, "/spec/tolerations", &pod.scheduling.tolerations, &additions))
            }
            (Cause::Stranded(unplaceable), Subject::Deployment(deployment)) if !unplaceable.opening.is_empty() => {
                let additions: Vec<_> = unplaceable.opening.iter().map(|taint| (taint, false)).collect();
                let patch = self.on(&deployment.name, "patch deployment")?;
                Some(add(&patch, TEMPLATE_TOLERATIONS, &deployment.scheduling.tolerations, &additions))
            }
            (Cause::NotRegistered { pod, .. } | Cause::NoDevices { pod, .. }, _) if trouble.obstacles.is_empty() => self.on(pod, "delete pod"),
            _ => None,
        }
    }

    /// A command that shows more, for a gap that no one command is sure to close.
    pub fn inspect(&self, finding: &Finding) -> Option<String> {
        match &finding.trouble.as_deref().filter(|_| finding.is_gap())?.cause {
            Cause::Pod { pod, fault } if fault.symptom == Symptom::Exits => {
                Some(format!("{} --all-containers --previous", self.on(pod, "logs")?))
            }
            Cause::NotRegistered { pod, .. } | Cause::NoDevices { pod, .. } => {
                Some(format!("{} --all-containers", self.on(pod, "logs")?))
            }
            Cause::Withdrawn { deleted: false } => {
                self.on(finding.name(), "rollout history daemonset")
            }
            Cause::Pod { pod, .. }
            | Cause::Unschedulable { pod, .. }
            | Cause::RolloutStuck { pod, .. } => self.on(pod, "describe pod"),
            Cause::NotCreated { .. } => self.on(finding.name(), "describe daemonset"),
            _ => None,
        }
    }

    fn tolerate(&self, finding: &Finding, trouble: &Trouble, passing_too: bool) -> Option<String> {
        let daemon = finding.subject.daemon()?;
        let lasting = trouble
            .obstacles
            .iter()
            .filter(|it| !it.passing || (passing_too && !is_leaving(&it.taint)));
        let additions: Vec<_> = lasting.map(|o| (&o.taint, o.evicts_after.is_some())).collect();
        let patch = self.on(&daemon.name, "patch daemonset").filter(|_| !additions.is_empty())?;
        Some(add(&patch, TEMPLATE_TOLERATIONS, &daemon.scheduling.tolerations, &additions))
    }

    fn program(&self) -> String {
        let context = self.context.iter().map(|context| ("context", context));
        let others = self.flags.iter().map(|(flag, value)| (flag.as_str(), value));
        let flags =
            others.filter(|(flag, _)| self.context.is_none() || *flag != "context").chain(context);
        // A switch takes its value only after an equals sign.
        let flags = flags.map(|(flag, value)| match value.as_str() {
            "true" | "false" => format!(" --{flag}={value}"),
            value => format!(" --{flag} {}", quote(value)),
        });
        format!("kubectl{}", join(flags, ""))
    }

    fn on(&self, object: &Name, verb: &str) -> Option<String> {
        let (namespace, name) = (operand(object.namespace())?, operand(object.name())?);
        Some(format!("{} -n {namespace} {verb} {name}", self.program()))
    }
}

/// A JSON patch that adds a toleration for each taint, at the front where its flag is set: only
/// there does it overrule a timed one. A merge patch would replace the whole list.
fn add(patch: &str, list: &str, existing: &[Toleration], taints: &[(&Taint, bool)]) -> String {
    let command = |operations: &[String]| {
        format!("{patch} --type=json -p {}", quote(&format!("[{}]", operations.join(","))))
    };
    let tolerations = || taints.iter().map(|(taint, _)| ApiToleration::of(taint));
    let places =
        taints.iter().map(|(_, first)| format!("{list}/{}", if *first { "0" } else { "-" }));
    let appends: Vec<_> =
        places.zip(tolerations()).map(|(at, new)| operation("add", &at, new)).collect();
    if !existing.is_empty() {
        return command(&appends);
    }
    // No patch both makes a list and appends to one, and another fix may have made it by now.
    let create =
        [operation("test", list, ()), operation("add", list, tolerations().collect::<Vec<_>>())];
    format!("{} || {}", command(&create), command(&appends))
}

fn operation(op: &'static str, path: &str, value: impl Serialize) -> String {
    serde_json::to_string(&Operation { op, path, value }).unwrap_or_default()
}

impl ApiToleration {
    fn of(taint: &Taint) -> Self {
        let Toleration { key, comparison, value, .. } = Toleration::of(taint);
        let operator = if comparison == Comparison::Exists { "Exists" } else { "Equal" };
        Self { key, operator, value, effect: taint.effect.to_string() }
    }
}

/// `None` for a name that kubectl would take for a flag, and that no real object has.
fn operand(name: &str) -> Option<Cow<'_, str>> {
    (!name.starts_with('-')).then(|| quote(name))
}

/// `word` as one argument of a POSIX shell.
fn quote(word: &str) -> Cow<'_, str> {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_./:@".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''")).into()
}
