use proptest::prelude::*;

use super::{DAEMON, GPU};
use crate::{
    plan::{
        baseline,
        what_if::{Change, Edit, what_if},
    },
    testing::*,
    *,
};

fn forecast(world: &World, change: Change) -> String {
    let forecast = what_if(&world.inventory, &change, &world.policy, NOW);
    let opened =
        forecast.opened.iter().map(|gap| format!("+{} {}", gap.node_name().unwrap(), gap.state));
    let closed = forecast.closed.iter().map(|gap| format!("-{}", gap.node_name().unwrap()));
    words::join(opened.chain(closed), ", ")
}

fn two_pools() -> World {
    let nodes = [
        node("cpu", "pool=cpu", &[]),
        node("db", "pool=db", &["db:NoSchedule"]),
        node("gpu", "pool=gpu", &[GPU]),
    ];
    let mut world = World::new(nodes, [daemon(DAEMON, &["db"])]);
    world.set_pod(DAEMON, "cpu", running());
    world.set_pod(DAEMON, "db", running());
    world
}

#[test]
fn a_taint_is_foreseen_by_what_the_controllers_would_do() {
    for (taint, nodes, expected) in [
        ("x:NoSchedule", "pool=cpu", "+cpu at-risk"),
        ("x:NoExecute", "pool=cpu", "+cpu missing"),
        ("x:PreferNoSchedule", "", ""),
        ("db:NoExecute", "", ""),
        ("x:NoSchedule", "pool=gpu", ""),
        ("karpenter.sh/disrupted:NoSchedule", "", ""),
        ("pool-", "", "-gpu"),
        ("pool:NoExecute-", "", ""),
    ] {
        let change = Change {
            edits: vec![Edit::taint(taint).unwrap()],
            nodes: nodes.parse().unwrap(),
            ..Change::default()
        };
        assert_eq!(forecast(&two_pools(), change), expected, "{taint} on {nodes}");
    }
}

#[test]
fn a_new_template_opens_and_closes_gaps_as_its_rollout_would() {
    let apply = |daemon: DaemonSet| {
        forecast(
            &two_pools(),
            Change { objects: vec![Object::DaemonSet(daemon.into())], ..Change::default() },
        )
    };
    assert_eq!(apply(daemon(DAEMON, &["db"])), "");
    assert_eq!(apply(daemon(DAEMON, &["pool"])), "+db missing, -gpu");
    assert_eq!(apply(DaemonSet { on_delete: true, ..daemon(DAEMON, &[]) }), "+db at-risk");
    assert_eq!(apply(daemon("logging/new", &["pool"])), "+db missing");
}

#[test]
fn a_baseline_names_the_label_that_explains_the_gap_and_never_a_machine() {
    let nodes = [
        node("a", "kubernetes.io/hostname=a,instance-id=1,disk=ssd,pool=gpu", &[GPU]),
        node("b", "kubernetes.io/hostname=b,instance-id=2,disk=hdd,pool=cpu", &[]),
        node("c", "kubernetes.io/hostname=c,instance-id=3,disk=hdd,pool=cpu", &["odd:NoSchedule"]),
    ];
    let mut world = World::new(nodes, [daemon(DAEMON, &[])]);
    world.set_pod(DAEMON, "b", running());
    let report = world.check();
    let drafts = baseline::drafts(&report);
    let rules = drafts
        .iter()
        .map(|draft| format!("{} +{}", draft.nodes.as_ref().unwrap(), draft.bystanders));
    assert_eq!(words::join(rules, ", "), "pool=gpu +0, pool=cpu +1");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_baseline_accepts_every_gap(
        nodes in prop::collection::vec(("(pool=[ab],)?(role=[ab],)?(x=[ab])?", "[ab]:No(Schedule|Execute)", any::<bool>()), 1..6),
        tolerations in prop::collection::vec("[ab](:NoExecute/5)?", 1..3),
    ) {
        let nodes = nodes.iter().enumerate().map(|(index, (labels, taint, tainted))| {
            node(&format!("n{index}"), labels, &[taint.as_str()][..usize::from(*tainted)])
        });
        let daemons = tolerations.iter().enumerate().map(|(index, own)| daemon(&format!("a/d{index}"), &[own]));
        let mut world = World::new(nodes, daemons);
        let before = world.check();
        world.policy.ignore.extend(baseline::drafts(&before).into_iter().map(|draft| Ignore {
            target: Target::Daemon { name: draft.name.parse().unwrap(), nodes: Selector(draft.nodes.into_iter().collect()) },
            reasons: vec![draft.reason],
            taints: vec![],
            because: String::new(),
            until: None,
        }));
        prop_assert_eq!(world.check().gaps().count(), 0);
    }
}
