use jiff::Timestamp;

use super::{GPU, LEAVING};
use crate::{testing::*, *};

fn add_job(world: &mut World, job: &str, selector: &str, created: Option<Timestamp>) {
    let name: Name = format!("{job}-pod").parse().unwrap();
    let pod = WaitingPod {
        name: name.clone(),
        uid: String::new(),
        created,
        scheduling: Scheduling {
            node_selector: selector.parse().unwrap(),
            ..Scheduling::default()
        },
        parent: Some(Parent {
            kind: ParentKind::Job,
            name: job.parse().unwrap(),
            uid: String::new(),
        }),
        ..WaitingPod::default()
    };
    world.inventory.apply(Object::Pod(Pod { name, node: None, role: Role::Waiting(pod.into()) }));
}

#[test]
fn a_helper_is_stranded_only_when_taints_close_every_node_that_it_selects() {
    for (why, job, selector, age, expected) in [
        (
            "pinned to a tainted node",
            "kube-system/wipe",
            "pool=gpu",
            "2m",
            "unplaceable UntoleratedTaint",
        ),
        ("young", "kube-system/wipe", "pool=gpu", "30s", "settling"),
        ("a node is open, so it waits for room", "kube-system/wipe", "", "2m", ""),
        ("its pool is scaled to zero", "kube-system/wipe", "pool=spot", "2m", ""),
        ("its node is starting", "kube-system/wipe", "pool=new", "2m", "settling"),
        ("a tenant's", "shop/train", "pool=gpu", "2m", ""),
    ] {
        let new = Node {
            created: ago("1m"),
            ..node("new", "pool=new", &["karpenter.sh/unregistered:NoExecute"])
        };
        let mut world =
            World::new([node("gpu", "pool=gpu", &[GPU]), node("cpu", "", &[]), new], []);
        add_job(&mut world, job, selector, ago(age));
        assert_eq!(verdicts(&world.check()), expected, "{why}");
    }
}

#[test]
fn the_advice_counts_nodes_by_taint_and_offers_the_fewest_tolerations() {
    let nodes = [
        node("a", "", &[GPU, "spot:NoExecute"]),
        node("b", "", &[GPU, "spot:NoExecute"]),
        node("c", "", &[GPU]),
    ];
    let mut world = World::new(nodes, []);
    add_job(&mut world, "kube-system/wipe", "", ago("1h"));
    assert_eq!(
        advice::message(&world.check().helpers[0]),
        "kube-system/wipe cannot start, because taints close the 3 nodes that it selects \
         (pool=gpu:NoSchedule blocks 3 nodes, spot:NoExecute blocks 2 nodes); \
         tolerating pool=gpu:NoSchedule would open 1 node."
    );
}

#[test]
fn a_steady_helper_keeps_each_count_with_its_taint() {
    let mut world = World::new([node("a", "", &[GPU, LEAVING]), node("b", "", &[GPU])], []);
    add_job(&mut world, "kube-system/wipe", "", ago("1h"));
    let message = advice::message(&world.check().helpers[0].steady());
    assert!(message.contains("(pool=gpu:NoSchedule blocks 2 nodes)"), "{message}");
}

#[test]
fn a_job_that_is_made_again_is_one_lasting_problem() {
    let mut world = World::new([node("gpu", "", &[GPU])], []);
    add_job(&mut world, "kube-system/wipe-29671920", "", ago("10m"));
    world.after("0s");
    world.inventory.remove_pod(&"kube-system/wipe-29671920-pod".parse().unwrap(), None);
    assert_eq!(verdicts(&world.after("1s")), "unplaceable UntoleratedTaint");
    assert_eq!(verdicts(&world.after("5m")), "");
    let now = world.now;
    add_job(&mut world, "kube-system/wipe-29671930", "", Some(now));
    let report = world.after("0s");
    assert_eq!(
        (report.helpers[0].state, report.helpers[0].since()),
        (State::Unplaceable, ago("10m"))
    );
    world.set_node(node("gpu", "", &[]));
    assert_eq!(verdicts(&world.after("0s")), "");
}
