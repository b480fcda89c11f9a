//! The words for each finding, so that every output says the same.

mod command;
mod group;
mod hint;

pub use command::Kubectl;
pub use group::{Group, group};
pub use hint::{GENERAL_HINT, hints};

use crate::{
    Cause, DaemonSet, Effect, Finding, Manager, Obstacle, Reason, State, Stranding, Subject,
    Trouble,
    words::{count, join},
};

/// One sentence that a person on call can act on.
pub fn message(finding: &Finding) -> String {
    message_about(finding, finding.node_name().unwrap_or("any node"))
}

/// The same, with `place` where the node's name would stand.
pub(crate) fn message_about(finding: &Finding, place: &str) -> String {
    let name = finding.name();
    let Some(trouble) = &finding.trouble else {
        let verb = if finding.has_ready_pod { "is ready" } else { "can be placed" };
        return format!("{name} {verb} on {place}.");
    };
    let what = what(finding, trouble, place);
    match (&trouble.accepted, finding.state) {
        (Some(because), _) => {
            format!("{name} {what}; this is accepted: {}.", because.trim().trim_end_matches('.'))
        }
        (None, State::Settling) => format!("{name} {what}; this is expected to pass."),
        (None, _) => format!("{name} {what}; {}.", remedy(finding, trouble)),
    }
}

fn what(finding: &Finding, trouble: &Trouble, place: &str) -> String {
    let has_pod = finding.has_ready_pod || finding.state == State::AtRisk;
    let kept_out = |why: &str| match has_pod {
        true => format!("will not come back to {place} once its pod is deleted, because {why}"),
        false => format!("has no pod on {place} because {why}"),
    };
    let and_taints = match &trouble.obstacles[..] {
        [] => String::new(),
        obstacles => format!(", and {}", untolerated(obstacles)),
    };
    match &trouble.cause {
        Cause::Absent => {
            format!("is required on {place}, but no such DaemonSet or static pod exists")
        }
        Cause::Selector => {
            let node = finding.node.as_deref();
            let unmet = finding
                .subject
                .daemon()
                .zip(node)
                .map(|(daemon, node)| crate::explain::unmet(&daemon.scheduling, node));
            format!("is required on {place}, but {}{and_taints}", unmet.unwrap_or_default())
        }
        Cause::Namespace(confinement) => kept_out(&format!(
            "its namespace's {} annotation selects only {}{and_taints}",
            confinement.annotation, confinement.selector
        )),
        Cause::Taints { .. } => {
            let why = untolerated(&trouble.obstacles);
            let all_timed =
                trouble.obstacles.iter().all(|obstacle| obstacle.evicts_after.is_some());
            if all_timed {
                format!("is evicted from {place} and made again, over and over, because {why}")
            } else if has_pod && finding.taints().any(|taint| taint.effect == Effect::NoExecute) {
                format!("will be evicted from {place} because {why}")
            } else {
                kept_out(&why)
            }
        }
        Cause::NotCreated { refusal: Some(refusal), .. } => {
            kept_out(&format!("the controller could not make one ({refusal})"))
        }
        Cause::NotCreated { certain: true, .. } => kept_out("the controller has made none"),
        Cause::NotCreated { .. } => kept_out("none has been made, or none has been scheduled"),
        Cause::Unschedulable { message: Some(message), .. } => {
            kept_out(&format!("the scheduler cannot fit it there ({message})"))
        }
        Cause::Unschedulable { .. } => kept_out("the scheduler has not placed it"),
        Cause::Pod { fault, .. } => {
            format!("does not work on {place}: its pod {}{and_taints}", fault.detail)
        }
        Cause::Stranded(stranding) => {
            let each = trouble.obstacles.iter().zip(&stranding.blocked_nodes);
            let each = each.map(|(obstacle, &nodes)| {
                format!("{} blocks {}", obstacle.taint, count(nodes, "node"))
            });
            let selected = count(stranding.selected_nodes, "node");
            let each = crate::words::some_of(each, 8);
            format!("cannot start, because taints close the {selected} that it selects ({each})")
        }
    }
}

fn untolerated(obstacles: &[Obstacle]) -> String {
    let blocking = obstacles.iter().filter(|obstacle| obstacle.evicts_after.is_none());
    let blocking = join(blocking.map(|obstacle| &obstacle.taint), " or ");
    let blocking = (!blocking.is_empty()).then(|| format!("it does not tolerate {blocking}"));
    let timed = obstacles.iter().filter_map(|obstacle| {
        Some(format!("it tolerates {} only for {}s", obstacle.taint, obstacle.evicts_after?.max(0)))
    });
    join(blocking.into_iter().chain(timed), ", and ")
}

fn remedy(finding: &Finding, trouble: &Trouble) -> String {
    let in_source = match &finding.subject {
        Subject::Daemon(daemon) => source(daemon).map(|source| format!(" in {source}")),
        _ => None,
    };
    let in_source = in_source.unwrap_or_default();
    let text = match &trouble.cause {
        Cause::Taints { .. } if trouble.obstacles.iter().all(|obstacle| obstacle.passing) => {
            "such a taint normally passes, so find what holds it on the node, or tolerate it"
        }
        Cause::Taints { .. } if trouble.obstacles.iter().all(|o| o.evicts_after.is_some()) => {
            return format!("drop tolerationSeconds{in_source}");
        }
        Cause::Taints { .. } => return format!("add the toleration{in_source}, or an ignore rule"),
        Cause::Selector => return format!("correct the selector{in_source}, or the node's labels"),
        Cause::Stranded(stranding) => return open_a_node(stranding),
        Cause::Absent => "install it, or correct the require rule",
        Cause::Namespace(_) => "empty the annotation, or move the daemon to another namespace",
        Cause::NotCreated { refusal: Some(_), .. } => "lift what refuses it",
        Cause::NotCreated { .. } => {
            "look for a quota, Pod Security or a webhook in the DaemonSet's FailedCreate Events"
        }
        Cause::Unschedulable { .. } if finding.is_critical() => "make room on the node",
        Cause::Unschedulable { .. } => {
            "make room on the node, or give it a priority class that preempts"
        }
        Cause::Pod { fault, .. } => match fault.reason {
            Reason::Terminating => "look at its finalizers, and at the kubelet",
            Reason::Evicted => "relieve the node, then delete the pod so that a new one is made",
            Reason::Completed => "delete the pod so that a new one is made",
            Reason::ImagePull => "check the image's name, architecture and pull secret",
            Reason::CrashLoop => "read the logs of its last run",
            Reason::NotOnNode => "check the kubelet and the container runtime",
            _ => "read its Events and its readiness probe",
        },
    };
    text.to_owned()
}

fn open_a_node(stranding: &Stranding) -> String {
    let (taints, opened) =
        (join(&stranding.opening, " and "), count(stranding.opened_nodes, "node"));
    let inherited = match stranding.parent_tolerates {
        true => ", and its owner's template has that toleration but the pod lacks it",
        false => "",
    };
    format!("tolerating {taints} would open {opened}{inherited}")
}

/// Where a lasting change to `daemon` must be made, if not on the object itself.
fn source(daemon: &DaemonSet) -> Option<String> {
    Some(match daemon.manager.as_ref()? {
        Manager::Helm { release: Some(release) } => format!("the values of Helm release {release}"),
        Manager::Helm { release: None } => "the values of its Helm release".to_owned(),
        Manager::Operator { kind, name } => format!("its operator's {kind} {name}"),
        Manager::ArgoCd { application } => {
            format!("the source of Argo CD application {application}")
        }
        Manager::Flux { kind, name } => format!("the source of Flux {kind} {name}"),
        Manager::AddOn { platform, name } => {
            format!("the settings of the {platform} add-on {name}")
        }
        Manager::Tool(tool) => format!("its source in {tool}"),
    })
}
