//! Every step of one verdict, for a person to follow.

use crate::{
    DaemonSet, Finding, Health, Inventory, Node, PodsRead, Policy, Readiness, Scheduling, Subject,
    model::taint::{Answer, answer},
    passing::is_passing,
    placement::asks_for_windows,
    presence::pods_of,
    words::join,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub question: &'static str,
    /// `None` where it was not judged.
    pub answer: Option<bool>,
    pub grounds: Vec<String>,
}

/// The steps for `subject` on `node`. `finding` is its verdict, if it has one.
pub fn steps(
    subject: &Subject,
    node: &Node,
    finding: Option<&Finding>,
    inventory: &Inventory,
    policy: &Policy,
) -> Vec<Step> {
    let required = finding.is_some_and(|finding| finding.required);
    let step = |question, answer, ground: &str| Step {
        question,
        answer: Some(answer),
        grounds: vec![ground.into()],
    };
    let mut steps = match subject.daemon() {
        Some(daemon) => {
            let platform =
                policy.platform(daemon).or_else(|why| required.then_some(REQUIRED).ok_or(why));
            vec![
                step("Platform?", platform.is_ok(), platform.unwrap_or_else(|why| why)),
                wanted(daemon, node, required, inventory),
                tolerated(daemon, node, policy),
            ]
        }
        None => vec![step("Wanted?", true, REQUIRED)],
    };
    steps.push(present(subject, node, inventory));
    steps
}

const REQUIRED: &str = "a require rule names it";

/// What `scheduling` asks for that `node` lacks, as a clause.
pub(crate) fn unmet(scheduling: &Scheduling, node: &Node) -> String {
    let lacking = scheduling.node_selector.0.iter().filter(|test| !test.matches(&node.labels));
    let lacking = join(lacking, ",");
    match (&scheduling.node_name, &scheduling.affinity) {
        (Some(name), _) if *name != node.name => format!("its nodeName is {name}"),
        _ if !lacking.is_empty() => format!("its node selector asks for {lacking}"),
        (_, Some(terms)) if !terms.is_empty() => {
            format!("its node affinity asks for {}", join(terms, " or "))
        }
        _ => "its node affinity has no term that can match".to_owned(),
    }
}

fn wanted(daemon: &DaemonSet, node: &Node, required: bool, inventory: &Inventory) -> Step {
    let scheduling = &daemon.scheduling;
    let (wanted, ground) = if node.is_virtual() {
        (false, "the node is virtual, and runs no daemons".to_owned())
    } else if node.is_windows() && !asks_for_windows(daemon) {
        (false, "the node runs Windows, which it does not ask for".to_owned())
    } else if !scheduling.selects(node) {
        (false, unmet(scheduling, node))
    } else {
        let term = scheduling
            .affinity
            .iter()
            .flatten()
            .find(|term| term.matches(&node.name, &node.labels));
        let met = [
            scheduling.node_name.as_ref().map(|_| "its nodeName".to_owned()),
            Some(&scheduling.node_selector)
                .filter(|s| !s.is_empty())
                .map(|s| format!("its node selector {s}")),
            term.map(|term| format!("its node affinity {term}")),
        ];
        match join(met.into_iter().flatten(), " and ") {
            met if met.is_empty() => (true, "it selects every node".to_owned()),
            met => (true, format!("the node matches {met}")),
        }
    };
    let mut grounds = vec![ground];
    grounds.extend(required.then(|| REQUIRED.to_owned()));
    grounds.extend(
        crate::notes::selector_near_miss(daemon, node).map(|miss| format!("near miss: {miss}")),
    );
    grounds.extend(inventory.confinements.get(daemon.name.namespace()).map(|confinement| {
        let effect =
            if confinement.selector.matches(&node.labels) { "admits" } else { "leaves out" };
        format!("its namespace selects {}, which {effect} the node", confinement.selector)
    }));
    Step { question: "Wanted?", answer: Some(wanted || required), grounds }
}

fn tolerated(daemon: &DaemonSet, node: &Node, policy: &Policy) -> Step {
    let tolerations = daemon.pod_tolerations();
    let answers = node.taints.iter().map(|taint| (taint, answer(&tolerations, taint)));
    let tolerated = answers
        .clone()
        .all(|(_, answer)| matches!(answer, Answer::Harmless | Answer::Tolerated(_)));
    let ground = |(taint, answer)| {
        let passing = if is_passing(taint, policy) { " (a passing taint)" } else { "" };
        let outcome = match answer {
            Answer::Harmless => "is only a preference".to_owned(),
            Answer::Tolerated(by) if daemon.scheduling.tolerations.contains(by) => {
                format!("is tolerated by {by}")
            }
            Answer::Tolerated(_) => "is tolerated by one that the controller adds".to_owned(),
            Answer::Timed(seconds) => format!("is tolerated only for {seconds}s"),
            Answer::Blocked => "is not tolerated".to_owned(),
        };
        format!("{taint}{passing} {outcome}")
    };
    let mut grounds: Vec<_> = answers.map(ground).collect();
    grounds.extend(node.taints.is_empty().then(|| "the node has no taints".to_owned()));
    if !tolerated {
        grounds.push(match &daemon.scheduling.tolerations[..] {
            [] => "it has no tolerations of its own".to_owned(),
            own => format!("it tolerates {}", join(own, ", ")),
        });
    }
    Step { question: "Tolerated?", answer: Some(tolerated), grounds }
}

fn present(subject: &Subject, node: &Node, inventory: &Inventory) -> Step {
    let unjudged =
        |why: &str| Step { question: "Present?", answer: None, grounds: vec![why.into()] };
    if inventory.pods_read == PodsRead::None {
        return unjudged("the input has no Pod, so only placement is judged");
    }
    if node.readiness == Readiness::Lost {
        return unjudged("the node is lost, so what the API says of its pods is stale");
    }
    let pods: Vec<_> = pods_of(subject, node, inventory).collect();
    let ground = |pod: &&crate::DaemonPod| {
        let status = match &pod.health {
            Health::Ready { .. } => "is ready",
            Health::Unscheduled(_) => "waits for the scheduler",
            Health::Down(fault) => &fault.detail,
            Health::Unreadable => "could not be read",
        };
        format!("pod {} {status}", pod.name.name())
    };
    let mut grounds: Vec<_> = pods.iter().map(ground).collect();
    grounds.extend(pods.is_empty().then(|| "it has no pod on the node".to_owned()));
    let ready = pods.iter().any(|pod| matches!(pod.health, Health::Ready { .. }));
    Step { question: "Present?", answer: Some(ready), grounds }
}
