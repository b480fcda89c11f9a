//! The binary against a real API server that misbehaves, or a proxy that does so for it.
//!
//! There is one scenario for each kind of fault. Its variants, and every exact deadline, are tested
//! beside the code against a scripted server. A scenario has a [`scene::Scene`] to itself: two nodes,
//! their daemons, and an `agent` and a `cluster` that are sampled throughout and held to [`promises`].

mod answers;
mod check;
mod clock;
mod connections;
mod credentials;
mod etcd;
mod events;
mod objects;
mod outage;
mod proxy;
mod scrapers;
mod stampede;

mod bounds;
mod promises;
mod sampler;
mod scene;
mod stage;
mod subject;

use nodemuster_rig::together;

use self::stage::Stage;

/// These wait out timeouts of a minute or more, so they do it at the same time.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a control plane; run make test"]
async fn dead_connections_and_changed_credentials_need_no_restart() {
    let stage = &Stage::start().await;
    together([connections::scenarios(stage), credentials::scenarios(stage)].into_iter().flatten())
        .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a control plane; run make test"]
async fn failed_reads_stop_the_verdicts_and_failed_writes_do_not() {
    let stage = &Stage::start().await;
    together([answers::scenarios(stage), events::scenarios(stage)].into_iter().flatten()).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a control plane and libfaketime; run make test"]
async fn odd_objects_clocks_and_scrapers_open_and_close_no_gap() {
    let stage = &Stage::start().await;
    let scenarios =
        [objects::scenarios(stage), clock::scenarios(stage), scrapers::scenarios(stage)];
    together(scenarios.into_iter().flatten()).await;
}
