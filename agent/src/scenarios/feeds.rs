//! Lists and watches, when the API server or the network misbehaves.

use nodemuster_core::ownership::Component::{Agent, Cluster};
use tokio::time::{Instant, sleep};

use super::rig::{
    BOTH, LOGS_MISSING, RECOVERY, Scene, TICK, lasts,
    objects::{daemon, node, pod},
    request::Request,
    server::{Fault, Mishap},
    throughout, within,
};
use crate::pace::secs;

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_server_that_is_down_at_the_start_is_waited_for() {
    for component in BOTH {
        let scene = Scene::new();
        scene.inject("* *", Fault::Refuse);
        let process = scene.start(component);
        sleep(secs(60)).await;
        let (status, why) = process.get("/readyz").await;
        assert!(status == 503 && why.contains("cannot list nodes in the scene"), "{why}");
        assert_eq!((process.get("/report").await.0, process.get("/healthz").await.0), (503, 200));
        assert_eq!(process.series("synced").await, ["0"]);
        assert!(process.series("node_info").await.is_empty());

        scene.server.heal();
        within(RECOVERY, || process.is_synced_with(&[LOGS_MISSING])).await;
        assert_eq!(process.get("/readyz").await.0, 200);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_quiet_cluster_costs_an_agent_only_renewals_relists_and_checks() {
    let (scene, agent) = Scene::steady(Agent).await;
    throughout(secs(1800), || agent.is_synced()).await;
    assert!(scene.waits("watch pods").iter().all(|&wait| lasts(wait, 300.0, 600.0)));
    assert!(scene.waits("list daemonsets").iter().all(|&wait| lasts(wait, 480.0, 600.0)));
    assert!(scene.waits("check").iter().all(|&wait| lasts(wait, 90.0, 100.0)));
    let count = |pattern| scene.requests(pattern).len();
    assert!(count("watch pods") >= 3 && count("list daemonsets") == 3 && count("check") >= 18);
    let expected = ["watch *", "list daemonsets", "get namespaces", "check", "* events"];
    assert_eq!(expected.map(count).iter().sum::<usize>(), count("* *"));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_failed_connection_unsyncs_at_once_and_each_watch_resumes_where_it_stopped() {
    let faults = [Fault::Refuse, Fault::Sever, Fault::Status(503), Fault::Raw(404, "no route")];
    for (component, fault) in
        BOTH.into_iter().flat_map(|it| faults.clone().map(|fault| (it, fault)))
    {
        let (scene, process) = Scene::steady(component).await;
        scene.outage(fault.clone());
        within(TICK, || !process.is_synced()).await;
        scene.untaint();
        throughout(secs(5), || !process.is_synced() && process.gaps() == [LOGS_MISSING]).await;
        assert_eq!(process.get("/healthz").await.0, 200);

        scene.server.heal();
        within(RECOVERY, || process.is_synced_with(&[])).await;
        assert_eq!(scene.requests("list pods").len(), 0, "{fault:?}");
        assert_eq!(scene.requests("check").len(), 1, "the feeds share one");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn retries_double_to_eight_seconds_then_to_a_minute_and_fall_out_of_step() {
    let (scene, agent) = Scene::steady(Agent).await;
    scene.outage(Fault::Refuse);
    sleep(secs(900)).await;
    let (waits, mut elapsed) = (scene.waits("* pods"), secs(0));
    for (wait, most) in waits.iter().zip([2.0, 4.0].into_iter().chain(std::iter::repeat(8.0))) {
        match elapsed.as_secs() {
            ..179 => assert!(lasts(*wait, most / 2.0, most), "{waits:?}"),
            260.. => assert!(lasts(*wait, 30.0, 60.0), "{waits:?}"),
            _ => {}
        }
        elapsed += *wait;
    }
    assert!(waits.iter().zip(scene.waits("* nodes")).filter(|(a, b)| *a == b).count() < 3);

    scene.server.heal();
    within(secs(61), || agent.is_synced()).await;
    sleep(secs(10)).await;
    scene.server.befall("pods", Mishap::IsReset);
    within(TICK, || !agent.is_synced()).await;
    within(secs(2), || agent.is_synced()).await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn any_one_failing_feed_is_enough() {
    let agent = ["nodes", "pods", "controllerrevisions"].map(|it| (Agent, it));
    let cluster = ["nodes", "namespaces", "daemonsets", "pods"].map(|it| (Cluster, it));
    for (component, resource) in agent.into_iter().chain(cluster) {
        let (scene, process) = Scene::steady(component).await;
        scene.server.inject(move |request| request.resource == resource, Fault::Status(500));
        scene.server.befall(resource, Mishap::Fails(500));
        within(TICK, || !process.is_synced()).await;
        throughout(secs(40), || !process.is_synced()).await;
        scene.server.heal();
        within(RECOVERY, || process.is_synced()).await;
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn silence_on_every_connection_is_noticed_within_100_seconds() {
    for component in BOTH {
        let (scene, process) = Scene::steady(component).await;
        // Just after a bookmark and a check is the worst moment.
        sleep(secs(91)).await;
        scene.inject("* *", Fault::Hang);
        scene.server.befall("*", Mishap::GoesSilent);
        scene.untaint();
        within(secs(100), || !process.is_synced()).await;
        assert!(process.connections.get() > 1, "it tries new connections");
        scene.server.heal();
        within(secs(20), || process.is_synced_with(&[])).await;
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_fetch_that_gets_no_answer_has_the_watches_probed() {
    let (scene, agent) = Scene::steady(Agent).await;
    scene.inject("get daemonsets", Fault::Hang);
    scene.apply([daemon("cni", &["gpu", "spot"])]);
    sleep(TICK).await;
    scene.server.befall("*", Mishap::GoesSilent);
    sleep(TICK).await;
    scene.untaint();
    within(secs(14), || !agent.is_synced()).await;
    scene.server.heal();
    within(secs(3), || agent.is_synced_with(&[])).await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn one_silent_watch_is_replaced_without_a_loss_of_sync() {
    for component in BOTH {
        let (scene, process) = Scene::steady(component).await;
        scene.server.befall("pods", Mishap::GoesSilent);
        scene.untaint();
        throughout(secs(53), || process.is_synced()).await;
        let watches = scene.requests("watch pods");
        let of_one_feed = watches.iter().filter(|it| it.fields() == watches[0].fields());
        let lengths = of_one_feed.map(|it| it.query["timeoutSeconds"].clone());
        assert_eq!(lengths.map(|length| length == "2").collect::<Vec<_>>(), [true, false]);
        assert!(process.gaps().is_empty() && scene.requests("list pods").is_empty());
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_watch_that_closes_at_once_is_a_failure_and_five_lead_to_a_list() {
    let (scene, agent) = Scene::steady(Agent).await;
    scene.inject("watch pods", Fault::Raw(200, ""));
    scene.server.befall("pods", Mishap::Ends);
    within(secs(1), || !agent.is_synced()).await;
    throughout(secs(40), || !agent.is_synced()).await;
    let verbs: Vec<_> = scene.requests("* pods").iter().map(|request| request.verb).collect();
    assert_eq!(verbs[..7], ["watch", "watch", "watch", "watch", "watch", "list", "watch"]);
    scene.server.heal();
    within(RECOVERY, || agent.is_synced()).await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_watch_that_never_begins_fails_after_ten_seconds_which_count_towards_the_wait() {
    let (scene, agent) = Scene::steady(Agent).await;
    scene.inject("watch pods", Fault::Hang);
    scene.server.befall("pods", Mishap::Ends);
    assert!(lasts(within(secs(11), || !agent.is_synced()).await, 10.0, 11.02));
    throughout(secs(50), || !agent.is_synced()).await;
    assert!(scene.waits("watch pods").iter().all(|&wait| lasts(wait, 10.0, 13.0)));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_watch_that_ends_early_in_good_order_is_resumed_after_a_pause() {
    let (scene, agent) = Scene::steady(Agent).await;
    for (lasted, least, most) in [(20, 0.0, 1.0), (3, 2.0, 5.0), (20, 0.0, 1.0)] {
        throughout(secs(lasted), || agent.is_synced()).await;
        scene.forget_requests();
        scene.server.befall("pods", Mishap::Ends);
        let ended = Instant::now();
        within(secs(5), || !scene.requests("* pods").is_empty()).await;
        let next = &scene.requests("* pods")[0];
        assert!(next.verb == "watch" && lasts(next.at - ended, least, most), "{next:?}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn history_that_is_lost_is_made_good_by_a_list() {
    let faults = [Fault::Status(410), Fault::ErrorEvent(410), Fault::ErrorEvent(504)];
    for (component, fault) in
        BOTH.into_iter().flat_map(|it| faults.clone().map(|fault| (it, fault)))
    {
        let (scene, process) = Scene::steady(component).await;
        let has_daemon_pods = |it: &Request| it.is("watch pods") && !it.fields().ends_with('=');
        scene.server.inject(has_daemon_pods, fault);
        scene.server.befall("pods", Mishap::Ends);
        scene.delete(&pod("cni", "n1"));
        within(secs(1), || !process.is_synced()).await;
        scene.server.heal();
        within(secs(2), || process.is_synced()).await;
        assert_eq!(scene.requests("list pods").len(), 1);
        within(secs(60), || process.gaps() == ["n1 cni missing NotCreated", LOGS_MISSING]).await;
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn history_that_is_always_lost_causes_no_storm_of_lists() {
    let (scene, cluster) = Scene::steady(Cluster).await;
    scene.inject("watch pods", Fault::ErrorEvent(410));
    scene.server.befall("pods", Mishap::Fails(410));
    sleep(secs(3)).await;
    throughout(secs(90), || !cluster.is_synced()).await;
    let mut lists = scene.requests("list pods");
    lists.retain(|it| it.namespace.is_some());
    let waits: Vec<_> = lists.windows(2).map(|pair| pair[1].at - pair[0].at).collect();
    assert!(waits[3..].iter().all(|&wait| lasts(wait, 4.0, 8.0)), "{waits:?}");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn part_of_a_list_is_never_evaluated() {
    let faults = [
        (Fault::Hang, 10),
        (Fault::Stall, 10),
        (Fault::Trickle, 125),
        (Fault::Sever, 0),
        (Fault::Status(410), 0),
        (Fault::Raw(200, ""), 0),
        (Fault::Raw(200, "{}"), 0),
        (Fault::Raw(200, r#"{"metadata": {}}"#), 0),
        (Fault::Raw(200, "<html>Sign in</html>"), 0),
    ];
    for ((fault, deadline), on_later_page) in faults.iter().flat_map(|it| [(it, false), (it, true)])
    {
        let (scene, cluster) = Scene::steady(Cluster).await;
        scene.server.state().page_size = Some(1);
        let is_hit = move |request: &Request| {
            request.is("list pods") && request.query.contains_key("continue") == on_later_page
        };
        scene.server.inject(is_hit, fault.clone());
        scene.server.befall("pods", Mishap::Fails(410));
        within(secs(2 + deadline), || cluster.snapshot().waiting_for.contains("cannot list pods"))
            .await;
        throughout(secs(70), || !cluster.is_synced() && cluster.gaps() == [LOGS_MISSING]).await;
        scene.server.heal();
        within(secs(*deadline + 61), || cluster.is_synced()).await;
        throughout(secs(70), || cluster.gaps() == [LOGS_MISSING]).await;
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_list_of_many_more_pages_than_the_channel_holds_arrives_whole() {
    let scene = Scene::new();
    scene.server.state().page_size = Some(2);
    scene.apply((0..100).map(|number| node(&format!("m{number}"), &[])));
    let cluster = scene.start(Cluster);
    within(TICK, || cluster.is_synced()).await;
    assert_eq!(cluster.series("node_info").await.len(), 102);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn retry_after_is_honoured_up_to_five_minutes() {
    for (asked, least) in [(20, 20.0), (9000, 300.0)] {
        let (scene, agent) = Scene::steady(Agent).await;
        scene.outage(Fault::RetryAfter(asked));
        sleep(secs(800)).await;
        let waits = scene.waits("* pods");
        let most = f64::max(least * 1.25, 60.0);
        assert!(lasts(waits[0], least, least * 1.25), "{waits:?}");
        assert!(waits.iter().all(|&wait| lasts(wait, least, most)) && !agent.is_synced());
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_permission_that_is_taken_away_is_missed_at_the_next_request() {
    let (scene, agent) = Scene::steady(Agent).await;
    scene.inject("* pods", Fault::Status(403));
    throughout(secs(269), || agent.is_synced()).await;
    within(secs(302), || !agent.is_synced()).await;
    assert!(
        agent
            .snapshot()
            .waiting_for
            .contains("cannot watch pods in the scene: scripted (HTTP 403)")
    );
    assert_eq!(agent.series("api_failures_total").await, ["1"]);
    scene.server.heal();
    within(RECOVERY, || agent.is_synced()).await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_401_makes_it_read_its_credentials_again() {
    let (scene, agent) = Scene::steady(Agent).await;
    scene.outage(Fault::Status(401));
    within(secs(1), || agent.connections.get() == 2).await;
    scene.server.heal();
    within(RECOVERY, || agent.is_synced()).await;
    assert_eq!(agent.connections.get(), 2);
}
