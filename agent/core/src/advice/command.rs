//! Shell commands that close a gap, or look into it.

use std::borrow::Cow;

use serde::Serialize;

use crate::{Cause, Comparison, Finding, Name, Reason, Subject, Taint, Toleration, Trouble};

/// Writes kubectl commands for one cluster.
#[derive(Clone, Debug, Default)]
pub struct Kubectl {
    /// Named in each command, so that a fix cannot land on whichever cluster is current.
    pub context: Option<String>,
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
            (Cause::Namespace(confinement), _) => {
                let namespace = operand(finding.name().namespace())?;
                let annotation = confinement.annotation;
                let annotate = format!("{} annotate namespace {namespace} --overwrite {annotation}=", self.program());
                let steps = self.tolerate(finding, trouble, false).into_iter().chain([annotate]);
                Some(crate::words::join(steps, " && "))
            }
            (Cause::Pod { pod, fault }, Subject::Daemon(_))
                // Where a taint is in the way, no new pod would come.
                if matches!(fault.reason, Reason::Completed | Reason::Evicted) && trouble.obstacles.is_empty() =>
            {
                self.on(pod, "delete pod")
            }
            // A Job's template is fixed, but a waiting pod may gain tolerations.
            (Cause::Stranded(stranding), Subject::Helper(pod)) => {
                let additions: Vec<_> = stranding.opening.iter().map(|taint| (taint, false)).collect();
                let patch = self.on(&pod.name, "patch pod")?;
                Some(add(&patch, "/spec/tolerations", &pod.scheduling.tolerations, &additions))
            }
            _ => None,
        }
    }

    /// A command that shows more, for a gap that no one command is sure to close.
    pub fn inspect(&self, finding: &Finding) -> Option<String> {
        match &finding.trouble.as_deref().filter(|_| finding.is_gap())?.cause {
            Cause::Pod { pod, fault } if fault.detail.starts_with("keeps crashing") => {
                Some(format!("{} --all-containers --previous", self.on(pod, "logs")?))
            }
            Cause::Pod { pod, .. } | Cause::Unschedulable { pod, .. } => {
                self.on(pod, "describe pod")
            }
            Cause::NotCreated { .. } => self.on(finding.name(), "describe daemonset"),
            _ => None,
        }
    }

    fn tolerate(&self, finding: &Finding, trouble: &Trouble, passing_too: bool) -> Option<String> {
        let daemon = finding.subject.daemon()?;
        let lasting = trouble.obstacles.iter().filter(|obstacle| passing_too || !obstacle.passing);
        let additions: Vec<_> = lasting.map(|o| (&o.taint, o.evicts_after.is_some())).collect();
        let patch = self.on(&daemon.name, "patch daemonset").filter(|_| !additions.is_empty())?;
        Some(add(
            &patch,
            "/spec/template/spec/tolerations",
            &daemon.scheduling.tolerations,
            &additions,
        ))
    }

    fn program(&self) -> String {
        match &self.context {
            Some(context) => format!("kubectl --context {}", quote(context)),
            None => "kubectl".to_owned(),
        }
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
