//! Objects that do not parse or come back under an old name.

use nodemuster_rig::proxy::*;
use nodemuster_rig::*;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::bounds::*;
use super::scene::*;
use super::stage::*;
use super::subject::Role;

pub fn scenarios(stage: &Stage) -> Vec<Scenario<'_>> {
    vec![
        scenario(an_unreadable_pod_or_daemon_set_keeps_its_verdict(stage)),
        scenario(an_unreadable_node_keeps_its_verdicts(stage)),
        scenario(a_node_that_registers_again_is_judged_afresh(stage)),
        scenario(a_daemon_set_that_is_recreated_is_judged_by_its_new_spec(stage)),
    ]
}

/// A scene whose proxies pass every object through `rewrite`.
async fn garbling_scene(stage: &Stage, name: &str, rewrite: fn(&mut Value)) -> Scene {
    let setting = stage.setting(name).await;
    for account in &setting.accounts {
        account.proxy.inject(ANY, Fault::Rewrite(rewrite));
    }
    setting.launch().await.at_rest().await
}

/// Spoils an object that [`mark`] has marked for `scene`. `cluster` reads other scenes' too.
fn garble(object: &mut Value, scene: &str) {
    if object["metadata"]["annotations"]["garbled-for"] == scene && object["spec"].is_object() {
        object["spec"] = json!("not a spec");
    }
}

async fn mark(scene: &Scene, path: &str, garbled: bool) {
    let annotations = json!({"garbled-for": garbled.then_some(&scene.name)});
    scene.api.patch(path, json!({"metadata": {"annotations": annotations}})).await;
}

async fn counts_unreadable(scene: &Scene, count: u8) {
    for subject in &scene.subjects {
        eventually(&format!("{} to count {count} unreadable", subject.name), async || {
            subject.product.metrics().await.value("nodemuster_unreadable_objects", &[])
                == Some(count.into())
        })
        .await;
    }
}

async fn an_unreadable_pod_or_daemon_set_keeps_its_verdict(stage: &Stage) {
    let mut scene = garbling_scene(stage, "garbled", |it| garble(it, "garbled")).await;
    let pods = scene.api.pods_of(&format!("garbled/{HEALTHY}")).await;
    let seen_by_both = |pod: &&Value| pod["spec"]["nodeName"] == Role::Agent.node(&scene.name);
    let pod = pods.iter().find(seen_by_both).unwrap();
    let pod = path_of(object(
        "v1",
        "Pod",
        &format!("garbled/{}", pod["metadata"]["name"].as_str().unwrap()),
    ));
    let daemon_set = path_of(scene.daemon(KEPT_OUT));

    // The pod comes in a watch first, then both come in a list.
    mark(&scene, &pod, true).await;
    counts_unreadable(&scene, 1).await;
    mark(&scene, &daemon_set, true).await;
    scene.proxies(force_relist);
    counts_unreadable(&scene, 2).await;

    scene.move_on().await;
    scene.judges(RECOVERY, GAPS_LATER).await;
    sleep(A_WHILE).await;

    mark(&scene, &pod, false).await;
    mark(&scene, &daemon_set, false).await;
    scene.proxies(force_relist);
    counts_unreadable(&scene, 0).await;
    scene.judges(RECOVERY, GAPS_LATER).await;
    scene.end().await;
}

async fn an_unreadable_node_keeps_its_verdicts(stage: &Stage) {
    let mut scene = garbling_scene(stage, "bad-node", |it| garble(it, "bad-node")).await;
    let node = path_of(node(&Role::Agent.node(&scene.name)));
    mark(&scene, &node, true).await;
    counts_unreadable(&scene, 1).await;
    sleep(A_WHILE).await;
    // An agent can judge nothing without its node, while `cluster` has others.
    scene
        .each(async |subject| {
            subject
                .shows("its own kind of sync", AT_ONCE, |look| {
                    look.synced == subject.is(Role::Cluster)
                })
                .await
        })
        .await;

    mark(&scene, &node, false).await;
    counts_unreadable(&scene, 0).await;
    scene.move_on().await;
    scene.recovers().await;
}

async fn a_node_that_registers_again_is_judged_afresh(stage: &Stage) {
    let mut setting = stage.setting("reborn").await;
    // The controller takes a moment to give the new node its pods.
    setting.settle = "10m";
    let scene = setting.launch().await.at_rest().await;
    let old = scene.subjects[0].judges(AT_ONCE, GAPS_AT_FIRST).await;

    for node in scene_nodes(&scene.name) {
        scene.api.delete(&path_of(node)).await;
    }
    scene
        .each(async |subject| {
            subject
                .shows("that the node is gone", AT_ONCE, |look| match subject.account.role {
                    Role::Agent => !look.synced && look.gaps.keys().eq(old.gaps.keys()),
                    Role::Cluster => look.synced && look.gaps.is_empty(),
                })
                .await
        })
        .await;
    // Start times count in seconds.
    sleep(seconds(2)).await;

    scene.api.apply_all(scene_nodes(&scene.name)).await;
    scene
        .each(async |subject| {
            let look = subject.judges(RECOVERY, GAPS_AT_FIRST).await;
            assert!(
                look.gaps[KEPT_OUT].since > old.gaps[KEPT_OUT].since,
                "{}: older than its node",
                subject.name
            );
            subject.shows("the healthy daemon", AT_ONCE, |look| look.shows_healthy_daemon).await;
        })
        .await;
    // kubectl hides an Event that carries the old node's UID.
    eventually("the new node's Event", async || {
        let described =
            stage.cluster.kubectl(&["describe", "node", &Role::Agent.node(&scene.name)]).await;
        let shown =
            described.lines().any(|line| line.contains("DaemonMissing") && line.contains(KEPT_OUT));
        anyhow::ensure!(shown, "it is described as:\n{described}");
        Ok(())
    })
    .await;
    scene.end_after_lapse().await;
}

async fn a_daemon_set_that_is_recreated_is_judged_by_its_new_spec(stage: &Stage) {
    let mut scene = stage.scene("recreated").await;
    scene.expect_gap(OUSTED);
    let swaps = [
        scene.daemon(RETIRED).tolerating(FIRST_TAINT),
        scene.daemon(OUSTED).pod_spec("tolerations", json!([])),
    ];
    for daemon_set in swaps {
        scene.api.delete(&path_of(daemon_set.clone())).await;
        scene.api.apply(daemon_set).await;
    }
    scene.judges(RECOVERY, &[(KEPT_OUT, "missing"), (OUSTED, "missing")]).await;
    scene.warns_of(&[OUSTED]).await;
    scene.end().await;
}
