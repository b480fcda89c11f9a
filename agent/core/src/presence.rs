//! The third question: is the daemon's pod on the node, and does it work?

use std::sync::Arc;

use jiff::Timestamp;

use crate::{
    DaemonPod, DaemonSet, Fault, Health, Inventory, Name, Node, Owner, PodsRead, Policy, Reason,
    Subject, clock::plus,
};

pub(crate) enum Presence<'a> {
    /// Only placement is judged.
    NotRead,
    /// One of its pods could not be read, and none is ready.
    Unreadable,
    Ready {
        restarted: Option<Timestamp>,
    },
    Down {
        pod: &'a Name,
        fault: Fault,
    },
    Unscheduled {
        pod: &'a DaemonPod,
        message: &'a Option<String>,
    },
    Absent,
}

/// The pods of `subject` that are on `node` or meant for it.
pub(crate) fn pods_of<'a>(
    subject: &Subject,
    node: &Node,
    inventory: &'a Inventory,
) -> impl Iterator<Item = &'a DaemonPod> {
    inventory.pods_on(&node.name).iter().filter(move |pod| match (subject, &*pod.owner) {
        (Subject::Daemon(daemon), _) => daemon.owns(pod),
        (Subject::StaticPod(name), Owner::Kubelet(owner)) => name == owner,
        _ => false,
    })
}

/// With surge, or beside a pod that is on its way out, a node has several: the best one counts.
pub(crate) fn presence<'a>(
    subject: &Subject,
    node: &Node,
    inventory: &'a Inventory,
    policy: &Policy,
    now: Timestamp,
) -> Presence<'a> {
    if inventory.pods_read == PodsRead::None {
        return Presence::NotRead;
    }
    let read = |pod: &'a DaemonPod| {
        let vanished = vanished(pod, inventory).map(|(container, since)| {
            let detail = format!("is said to run, but the node holds no container {container}");
            let fault = Fault {
                reason: Reason::NotOnNode,
                detail,
                began: Some(since),
                ready_until: None,
                symptom: Default::default(),
            };
            (fault, plus(since, policy.short_settle()))
        });
        match (&pod.health, vanished) {
            (_, Some((fault, due))) if now >= due => Presence::Down { pod: &pod.name, fault },
            (&Health::Ready { restarted }, _) => Presence::Ready { restarted },
            (Health::Down(fault), _) => Presence::Down { pod: &pod.name, fault: (**fault).clone() },
            (Health::Unscheduled(message), _) => Presence::Unscheduled { pod, message },
            (Health::Unreadable, _) => Presence::Unreadable,
        }
    };
    let rank = |presence: &Presence| match presence {
        Presence::Ready { .. } => 4,
        Presence::Unreadable => 3,
        Presence::Down { fault, .. } if fault.is_live() => 2,
        Presence::Down { .. } => 1,
        _ => 0,
    };
    let pods = pods_of(subject, node, inventory).map(|pod| (read(pod), pod.created));
    let best = pods.max_by_key(|(presence, created)| (rank(presence), *created));
    let may_be_here =
        |daemon: &Arc<DaemonSet>| inventory.astray.values().any(|pod| daemon.owns(pod));
    match best {
        Some((presence, _)) => presence,
        None if subject.daemon().is_some_and(may_be_here) => Presence::Unreadable,
        None => Presence::Absent,
    }
}

/// The container of `pod` that the node has been without for longest.
fn vanished<'a>(pod: &'a DaemonPod, inventory: &Inventory) -> Option<(&'a str, Timestamp)> {
    let running = pod.containers.as_ref()?.running.iter();
    let gone = running.filter_map(|(name, id)| Some((name.as_str(), *inventory.vanished.get(id)?)));
    gone.min_by_key(|(_, since)| *since)
}
