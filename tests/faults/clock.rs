//! A wall clock that steps, as when NTP corrects a node.

use std::env::consts::ARCH;
use std::time::Instant;

use nodemuster_rig::*;
use serde_json::Value;
use tokio::time::sleep;

use super::bounds::*;
use super::scene::*;
use super::stage::*;

pub fn scenarios(stage: &Stage) -> Vec<Scenario<'_>> {
    vec![
        scenario(a_clock_that_steps_back_closes_no_gap_and_delays_none(stage)),
        scenario(a_clock_that_steps_forward_ends_no_settling(stage)),
    ]
}

/// The function that comes with it sets an offset on the processes' wall clock, and no other.
async fn scene_with_a_clock(
    stage: &Stage,
    name: &str,
    settle: &'static str,
) -> (Scene, impl Fn(&str)) {
    let program = tool("faketime").canonicalize().unwrap();
    let library = program
        .ancestors()
        .nth(2)
        .unwrap()
        .join(format!("lib/{ARCH}-linux-gnu/faketime/libfaketimeMT.so.1"));
    assert!(library.exists(), "{} is missing", library.display());

    let file = stage.cluster.scratch().write(&format!("{name}.clock"), "+0");
    let mut setting = stage.setting(name).await;
    setting.settle = settle;
    setting.environment = vec![
        ("LD_PRELOAD", library),
        ("FAKETIME_TIMESTAMP_FILE", file.clone()),
        ("FAKETIME_NO_CACHE", "1".into()),
        ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into()),
    ];
    let step = move |offset: &str| {
        let draft = file.with_extension("draft");
        std::fs::write(&draft, offset).unwrap();
        std::fs::rename(draft, &file).unwrap();
    };
    (setting.launch().await.at_rest().await, step)
}

/// The log's own timestamps prove that the step has reached the process.
async fn logs_a_time(scene: &Scene, test: impl Fn(jiff::SignedDuration) -> bool) {
    for subject in &scene.subjects {
        eventually("a log line by the stepped clock", async || {
            let logs = subject.product.process.logs();
            let line: Value = serde_json::from_str(logs.lines().last()?).ok()?;
            let logged: jiff::Timestamp = line["timestamp"].as_str()?.parse().ok()?;
            test(logged.duration_since(jiff::Timestamp::now())).then_some(())
        })
        .await;
    }
}

async fn a_clock_that_steps_back_closes_no_gap_and_delays_none(stage: &Stage) {
    let (mut scene, step) = scene_with_a_clock(stage, "backward", "3s").await;
    let crashing = &[(KEPT_OUT, "missing"), (OUSTED, "unready"), (RETIRED, "missing")];
    let ousted = format!("backward/{OUSTED}");
    scene.expect_gap(OUSTED);
    stage.kubelet.set(&ousted, "*", Fate::CrashLoop);
    scene.judges(seconds(5), crashing).await;

    // The API server's certificate is valid from an hour before it was made.
    step("-30m");
    let stepped = Instant::now();
    sleep(A_WHILE).await;
    for subject in &scene.subjects {
        subject.always_showed("the gap that had settled", stepped, |look| {
            look.synced && look.gaps.contains_key(OUSTED)
        });
    }

    stage.kubelet.set(&ousted, "*", Fate::Ready);
    scene.judges(AT_ONCE, GAPS_AT_FIRST).await;
    // The pod's timestamps now lie half an hour in the future.
    stage.kubelet.set(&ousted, "*", Fate::CrashLoop);
    scene.judges(seconds(5), crashing).await;

    scene.move_on().await;
    scene.judges(seconds(10), GAPS_LATER).await;
    logs_a_time(&scene, |offset| offset.as_mins() <= -29).await;
    scene.recovers().await;
}

async fn a_clock_that_steps_forward_ends_no_settling(stage: &Stage) {
    let (mut scene, step) = scene_with_a_clock(stage, "forward", "10m").await;
    stage.kubelet.set("forward/slow", "*", Fate::Starting);
    scene.api.apply(scene.daemon("slow").tolerating(FIRST_TAINT)).await;
    eventually("the agent to await the slow daemon", async || {
        scene.subjects[0]
            .product
            .metrics()
            .await
            .has("nodemuster_daemon_ready", &[("daemonset", "slow")])
    })
    .await;
    sleep(seconds(5)).await;

    step("+30m");
    scene.move_on().await;
    scene.judges(seconds(10), GAPS_LATER).await;
    logs_a_time(&scene, |offset| offset.as_mins() >= 27).await;
    scene.recovers().await;
}
