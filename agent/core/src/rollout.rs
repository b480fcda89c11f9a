//! Whether a deploy is done: the rule of `wait`.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    inventory::Inventory,
    model::{
        health::Health,
        name::Name,
        node::{Node, Readiness},
        pod::DaemonPod,
        reason::{Priority, Reason, State},
    },
    report::{Finding, Report},
};

/// How far the controller has got with one DaemonSet's spec.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rollout {
    pub generation: i64,
    pub observed_generation: i64,
    /// The hash of its newest ControllerRevision.
    pub revision: Option<String>,
}

pub type Rollouts = BTreeMap<Name, Rollout>;

/// What keeps a deploy from being done.
#[derive(Debug, Default)]
pub struct Holds<'a> {
    /// Gaps, and what is still settling.
    pub findings: Vec<&'a Finding>,
    /// Other pairs, with a pod that is yet to be replaced.
    pub outdated: Vec<&'a Finding>,
    /// DaemonSets whose pods say nothing yet, as the controller has not seen their spec.
    pub unobserved: BTreeSet<&'a Name>,
}

impl<'a> Holds<'a> {
    /// `rollouts` has those that were the same before and after `report`'s objects were read.
    /// Of the DaemonSets that `report` leaves out, `also` names those that a new spec may bring in.
    /// A gap below `fail_on` holds nothing, and nor does a node that is lost or leaving.
    pub fn of(
        report: &'a Report,
        also: impl IntoIterator<Item = &'a Name>,
        inventory: &Inventory,
        rollouts: &Rollouts,
        fail_on: Priority,
    ) -> Self {
        let current = |name: &Name| {
            let rollout = rollouts.get(name)?;
            rollout
                .revision
                .as_deref()
                .filter(|_| rollout.observed_generation >= rollout.generation)
        };
        let names = report.pairs().map(Finding::name).chain(also);
        let unobserved =
            names.filter(|name| inventory.daemon(name).is_some() && current(name).is_none());
        let mut holds = Self { unobserved: unobserved.collect(), ..Self::default() };
        for finding in report.findings().filter(|it| it.node.as_deref().is_none_or(stays)) {
            let is_urgent = |priority: Priority| priority.urgency() >= fail_on.urgency();
            match finding.state {
                State::Settling => holds.findings.push(finding),
                _ if finding.is_gap() && finding.priority().is_some_and(is_urgent) => {
                    holds.findings.push(finding);
                }
                _ if is_outdated(finding, current(finding.name()), inventory) => {
                    holds.outdated.push(finding);
                }
                _ => {}
            }
        }
        holds
    }

    pub fn is_empty(&self) -> bool {
        self.findings.is_empty() && self.outdated.is_empty() && self.unobserved.is_empty()
    }
}

fn stays(node: &Node) -> bool {
    node.readiness != Readiness::Lost && !node.is_leaving()
}

/// Under `OnDelete` no pod is replaced, so none is waited for.
fn is_outdated(finding: &Finding, current: Option<&str>, inventory: &Inventory) -> bool {
    let rolling = finding.subject.daemon().filter(|daemon| !daemon.on_delete);
    let (Some(daemon), Some(node), Some(_)) = (rolling, finding.node_name(), current) else {
        return false;
    };
    let is_going = |pod: &DaemonPod| matches!(&pod.health, Health::Down(fault) if fault.reason == Reason::Terminating);
    let mut pods = inventory.pods_on(node).iter().filter(|pod| daemon.owns(pod) && !is_going(pod));
    pods.any(|pod| pod.revision.as_deref() != current)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{
        model::{
            daemonset::DaemonSet,
            object::Object,
            pod::{Owner, Pod, Role},
            taint::CONTROL_PLANE,
        },
        testing::*,
    };

    const DAEMON: &str = "logging/vector";

    /// A healthy node, and `other` with a pod of `revision`, while `new` is current.
    fn world(other: Node, revision: Option<&str>) -> World {
        let mut world = World::new([node("a", "", &[]), other], [daemon(DAEMON, &[])]);
        for (node, revision) in [("a", Some("new")), ("b", revision)] {
            let owner = Owner::DaemonSet { name: DAEMON.parse().unwrap(), uid: String::new() };
            let name = Name::new("logging", node);
            let mut pod = DaemonPod::new(name.clone(), Arc::new(owner), &running());
            pod.revision = revision.map(Into::into);
            let pod = Pod { name, node: Some(node.into()), role: Role::Daemon(pod) };
            revision.inspect(|_| world.inventory.apply(Object::Pod(pod)));
        }
        world
    }

    /// The numbers of findings, outdated pods and unobserved DaemonSets.
    fn held(world: &World, observed_generation: i64, fail_on: Priority) -> [usize; 3] {
        let rollout = Rollout { generation: 2, observed_generation, revision: Some("new".into()) };
        let (report, rollouts) = (world.check(), [(DAEMON.parse().unwrap(), rollout)].into());
        let holds = Holds::of(&report, [], &world.inventory, &rollouts, fail_on);
        [holds.findings.len(), holds.outdated.len(), holds.unobserved.len()]
    }

    #[test]
    fn a_deploy_is_held_by_the_nodes_that_stay_and_by_no_other() {
        let tainted = |taint| node("b", "", &[taint]);
        let plain = || node("b", "", &[]);
        for (why, other, revision, expected) in [
            ("done", plain(), Some("new"), [0, 0, 0]),
            ("a ready pod of the old revision", plain(), Some("old"), [0, 1, 0]),
            ("a taint hides the node", tainted("x:NoSchedule"), None, [1, 0, 0]),
            ("a new node", Node { created: ago("5s"), ..plain() }, None, [1, 0, 0]),
            ("lost", Node { readiness: Readiness::Lost, ..plain() }, Some("old"), [0, 0, 0]),
            ("leaving", tainted("karpenter.sh/disrupted:NoSchedule"), None, [0, 0, 0]),
            ("being deleted", Node { deleted: ago("1m"), ..plain() }, Some("old"), [0, 0, 0]),
        ] {
            assert_eq!(held(&world(other, revision), 2, Priority::Low), expected, "{why}");
        }
    }

    #[test]
    fn healthy_pods_prove_nothing_until_the_controller_has_seen_the_spec() {
        assert_eq!(held(&world(node("b", "", &[]), Some("new")), 1, Priority::Low), [0, 0, 1]);
    }

    #[test]
    fn neither_a_gap_below_the_threshold_nor_a_pod_under_on_delete_is_waited_for() {
        let master = world(node("b", "", &[&format!("{CONTROL_PLANE}:NoSchedule")]), None);
        assert_eq!(held(&master, 2, Priority::Low), [1, 0, 0]);
        assert_eq!(held(&master, 2, Priority::Normal), [0, 0, 0]);

        let mut manual = world(node("b", "", &[]), Some("old"));
        manual.set_daemon(DaemonSet { on_delete: true, ..daemon(DAEMON, &[]) });
        assert_eq!(held(&manual, 2, Priority::Low), [0, 0, 0]);
    }
}
