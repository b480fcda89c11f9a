//! A program that was written against the first release.
#![allow(deprecated)]

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
#[allow(unused_imports, reason = "that each name resolves is the point")]
use nodemuster_core::{
    Cause, Comparison, Confinement, ContainerStatus, Containers, Coverage, DaemonPod, DaemonSet,
    Effect, Exit, Fault, Finding, Health, Ignore, Inventory, Kind, Labels, Manager, Muster, Name,
    Namespace, Node, NodeReport, Note, NoteKind, Object, Obstacle, Operator, Owner, Parent,
    ParentKind, Pattern, Pod, PodStatus, PodsRead, Policy, Readiness, Reason, Recalled, Refusal,
    Report, Require, Requirement, Revision, Role, Scheduling, Selector, State, Stranding, Subject,
    SyntaxError, Taint, Target, Term, Toleration, Trouble, WaitingPod, Workload,
    advice::{GENERAL_HINT, Group, Kubectl, group, hints, message},
    assess,
    baseline::{Draft, drafts},
    change::{Change, Edit, Forecast, what_if},
    check_key,
    explain::{Step, steps},
    notes::{Scope, on_rules, on_selectors},
    oversight::{Departure, agent_daemons, agents, departures},
    words::{clip, count, is_invisible, join, printable, some_of},
};

#[test]
fn the_first_releases_calls_still_give_its_answers() {
    let (policy, name) = (Policy::default(), Name::new("kube-system", "logs"));
    let now = Timestamp::from_second(1_800_000_000).unwrap();
    let node = Node {
        name: "n".into(),
        taints: vec!["db:NoSchedule".parse().unwrap()],
        ..Node::default()
    };
    let mut inventory = Inventory::new(PodsRead::All);
    inventory.apply(Object::Node(Arc::new(node.clone())));
    inventory.apply(Object::DaemonSet(Arc::new(DaemonSet::new(name.clone()))));

    let mut muster = Muster::default();
    assert!(muster.is_due(now) && inventory.is_touched());
    muster.update(&mut inventory, &policy, now);
    assert!(!muster.is_due(now) && muster.next_review().is_none());
    let since = now - SignedDuration::from_hours(3);
    muster.recall(
        &mut inventory,
        Some("n"),
        &name,
        Recalled { since, reason: Reason::UntoleratedTaint, has_run: true },
    );
    muster.shift_clocks(&mut inventory, SignedDuration::ZERO);
    assert_eq!(muster.preview(&inventory, &policy, now).gaps().count(), 1);
    inventory.touch_node("n");
    inventory.touch_helpers();
    inventory.touch_everything();
    inventory.prune_workloads();
    inventory.doubt(Kind::Node, "other");
    muster.update(&mut inventory, &policy, now);

    let report = muster.report(&inventory, &policy, now);
    let gap = report.gaps().next().unwrap();
    let obstacles: &[Obstacle] = &gap.trouble.as_ref().unwrap().obstacles;
    assert_eq!(
        (gap.state, gap.since(), gap.is_displaced(), obstacles.len()),
        (State::Missing, Some(since), true, 1)
    );
    assert!(Kubectl::default().fix(gap).is_some() && message(gap).contains("db:NoSchedule"));
    assert_eq!(steps(&gap.subject, &node, Some(gap), &inventory, &policy).len(), 4);
    let Draft { name: pattern, reason, .. } = &drafts(&report)[0];
    assert_eq!((pattern.as_str(), *reason), ("kube-system/logs", Reason::UntoleratedTaint));
    assert_eq!(agents(&inventory, &"app=agent".parse().unwrap()), [("n".into(), false)].into());
    let change = Change { edits: vec![Edit::taint("db-").unwrap()], ..Change::default() };
    assert_eq!(what_if(&inventory, &change, &policy, now).closed.len(), 1);

    let daemons: Vec<_> = inventory.daemons().cloned().collect();
    inventory.remove(Kind::DaemonSet, &name);
    let [Departure { was_deleted, nodes, .. }] = &departures(&daemons, &report, &inventory)[..]
    else {
        panic!("one daemon has left");
    };
    assert!(*was_deleted && *nodes == ["n"]);
}
