//! Helper pods that taints keep off every node that they select.

use std::{collections::BTreeMap, sync::Arc};

use jiff::{SignedDuration, Timestamp};

use crate::{
    Cause, Finding, Inventory, Name, Node, Obstacle, Policy, Readiness, State, Stranding, Subject,
    Taint, Trouble, WaitingPod,
    clock::{Clock, Onset, Sight, plus},
    passing::{self, CORDON},
    placement::obstacles,
    report::Memory,
};

/// How long a stranded helper's start time waits for the next try.
const REMEMBER: SignedDuration = SignedDuration::from_mins(15);

/// The stranded helpers, and those that were stranded until their pod went.
#[derive(Clone, Debug, Default)]
pub(crate) struct Helpers(BTreeMap<Name, Case>);

#[derive(Clone, Debug)]
struct Case {
    finding: Finding,
    pod_gone: Option<Timestamp>,
}

impl Helpers {
    pub fn update(&mut self, inventory: &Inventory, policy: &Policy, sight: Sight, now: Timestamp) {
        let mut waiting = BTreeMap::<Name, Vec<&Arc<WaitingPod>>>::new();
        for pod in inventory.waiting.values().filter(|pod| policy.is_helper(pod)) {
            waiting.entry(pod.lineage()).or_default().push(pod);
        }
        let judge = |pod: &Arc<WaitingPod>, previous: Option<&Case>| {
            verdict(pod, previous.map(|case| &case.finding), inventory, policy, sight, now)
        };
        let mut cases = BTreeMap::new();
        for (lineage, mut pods) in waiting {
            let previous = self.0.remove(&lineage);
            pods.sort_by_key(|pod| pod.created);
            if let Some(finding) = pods.into_iter().find_map(|pod| judge(pod, previous.as_ref())) {
                cases.insert(lineage, Case { finding, pod_gone: None });
            }
        }
        // A Job that fails at its deadline and is made again is one lasting problem.
        for (lineage, case) in &self.0 {
            let pod_gone = case.pod_gone.unwrap_or(now);
            if let Subject::Helper(pod) = &case.finding.subject
                && case.finding.state != State::Settling
                && now < plus(pod_gone, REMEMBER)
                && let Some(finding) = judge(pod, Some(case))
            {
                cases.insert(lineage.clone(), Case { finding, pod_gone: Some(pod_gone) });
            }
        }
        self.0 = cases;
    }

    /// A helper whose pod is gone stays in the report for as long as a new one would settle.
    pub fn findings(&self, policy: &Policy, now: Timestamp) -> Vec<Finding> {
        let lasts =
            |case: &&Case| case.pod_gone.is_none_or(|gone| now < plus(gone, policy.short_settle()));
        self.0.values().filter(lasts).map(|case| case.finding.clone()).collect()
    }

    pub fn next_review(&self, policy: &Policy, now: Timestamp) -> Option<Timestamp> {
        let times = self.0.values().flat_map(|case| {
            let after_pod = |wait| case.pod_gone.map(|gone| plus(gone, wait));
            let settled = case.finding.trouble.as_ref().and_then(|trouble| trouble.memory.review);
            [settled, after_pod(policy.short_settle()), after_pod(REMEMBER)]
        });
        times.flatten().filter(|time| *time > now).min()
    }

    pub fn findings_mut(&mut self) -> impl Iterator<Item = (&Name, &mut Finding)> {
        self.0.iter_mut().map(|(lineage, case)| (lineage, &mut case.finding))
    }
}

fn verdict(
    pod: &Arc<WaitingPod>,
    previous: Option<&Finding>,
    inventory: &Inventory,
    policy: &Policy,
    sight: Sight,
    now: Timestamp,
) -> Option<Finding> {
    let closed = closed_nodes(pod, inventory, policy)?;
    let remembered = previous.and_then(|finding| finding.trouble.as_deref());
    let memory = remembered.map(|trouble| trouble.memory).unwrap_or_default();
    let run = |kept: Option<Clock>, onset, patience| {
        kept.unwrap_or_else(|| Clock::start(onset, sight, now)).at(now, patience)
    };
    let created = Onset::exactly(pod.created).unwrap_or(Onset::Unknown);
    let down = run(memory.down, created, policy.short_settle());
    let blocked = opening_soon(&closed).map(|onset| run(memory.blocked, onset, policy.settle));
    let deadlines =
        [down.deadline(policy.short_settle()), blocked.and_then(|c| c.deadline(policy.settle))];
    // A node that is only passing through does not close a gap that is open.
    let was_open = previous.is_some_and(|finding| finding.state != State::Settling);
    let review = deadlines.into_iter().flatten().min().filter(|_| !was_open);

    let rule = policy.accepting_helper(pod.subject(), now).filter(|_| review.is_none());
    let state = match (review, rule) {
        (Some(_), _) => State::Settling,
        (None, Some(_)) => State::Ignored,
        (None, None) => State::Unplaceable,
    };
    let (obstacles, stranding) = summarise(pod, &closed, inventory);
    let trouble = Trouble {
        cause: Cause::Stranded(stranding),
        since: down.since,
        obstacles,
        accepted: rule.map(|rule| rule.because.clone()),
        peers: (0, 0),
        memory: Memory { down: Some(down), blocked, review, ..Memory::default() },
    };
    Some(Finding {
        node: None,
        subject: Subject::Helper(pod.clone()),
        state,
        required: false,
        has_ready_pod: false,
        trouble: Some(Box::new(trouble)),
    })
}

type Closed<'a> = Vec<(&'a Node, Vec<Obstacle>)>;

/// The nodes that `pod` selects, each with the taints that close it.
///
/// `None` if one is open, as the pod then waits for room; or if there are none, as it then waits
/// for a pool to be scaled up.
fn closed_nodes<'a>(
    pod: &WaitingPod,
    inventory: &'a Inventory,
    policy: &Policy,
) -> Option<Closed<'a>> {
    let usable = inventory.nodes().filter(|node| node.readiness != Readiness::Lost);
    let closed = usable.filter(|node| pod.scheduling.selects(node)).map(|node| {
        let mut blocking = obstacles(node, &pod.scheduling.tolerations, policy);
        blocking.retain(|obstacle| obstacle.evicts_after.is_none());
        // Daemons tolerate a cordon; a helper waits for the drain to end.
        blocking.iter_mut().for_each(|obstacle| obstacle.passing |= obstacle.taint.key == CORDON);
        (!blocking.is_empty()).then_some((&**node, blocking))
    });
    closed.collect::<Option<Closed>>().filter(|closed| !closed.is_empty())
}

/// Since when the likeliest node has been closed by passing taints alone.
fn opening_soon(closed: &Closed) -> Option<Onset> {
    let passing =
        closed.iter().filter(|(_, blocking)| blocking.iter().all(|obstacle| obstacle.passing));
    let onsets = passing
        .flat_map(|(node, blocking)| blocking.iter().map(|o| passing::onset(&o.taint, node)));
    onsets.max_by_key(|onset| onset.time())
}

fn summarise(
    pod: &WaitingPod,
    closed: &Closed,
    inventory: &Inventory,
) -> (Vec<Obstacle>, Stranding) {
    let undated = |obstacle: &Obstacle| Taint { added: None, ..obstacle.taint.clone() };
    let mut by_taint = BTreeMap::<Taint, (&Obstacle, usize)>::new();
    let mut by_set = BTreeMap::<Vec<Taint>, (bool, usize)>::new();
    for (node, blocking) in closed {
        for obstacle in blocking {
            by_taint.entry(undated(obstacle)).or_insert((obstacle, 0)).1 += 1;
        }
        let mut set: Vec<_> = blocking.iter().map(undated).collect();
        set.sort();
        let unfit = node.is_virtual() || blocking.iter().any(|obstacle| obstacle.passing);
        by_set.entry(set).or_insert((unfit, 0)).1 += 1;
    }
    let inherited = (pod.parent.as_ref())
        .and_then(|parent| inventory.workloads.get(&(parent.kind, parent.name.clone())));
    let parent_tolerates = |set: &[Taint]| {
        inherited.is_some_and(|all| set.iter().all(|taint| all.iter().any(|t| t.covers(taint))))
    };
    let best = by_set.into_iter().min_by_key(|(set, (unfit, nodes))| {
        (*unfit, set.len(), !parent_tolerates(set), std::cmp::Reverse(*nodes))
    });
    let (opening, (_, opened_nodes)) = best.unwrap_or_default();
    let stranding = Stranding {
        selected_nodes: closed.len(),
        blocked_nodes: by_taint.values().map(|(_, nodes)| *nodes).collect(),
        parent_tolerates: parent_tolerates(&opening),
        opening,
        opened_nodes,
    };
    (by_taint.into_values().map(|(obstacle, _)| obstacle.clone()).collect(), stranding)
}
