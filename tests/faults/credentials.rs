//! Permissions and tokens that change under a running process, on the real authorizer.

use std::time::{Duration, Instant};

use nodemuster_rig::proxy::*;
use nodemuster_rig::*;
use serde_json::json;
use tokio::time::sleep;

use super::bounds::*;
use super::scene::*;
use super::stage::*;
use super::subject::Subject;

/// The API server goes on accepting a dead token for up to ten seconds.
const AUTHENTICATION_CACHE: Duration = seconds(11);

pub fn scenarios(stage: &Stage) -> Vec<Scenario<'_>> {
    vec![
        scenario(a_permission_is_taken_away_and_given_back(stage)),
        scenario(a_token_that_is_rotated_in_good_time_is_never_refused(stage)),
        scenario(a_revoked_token_is_replaced_from_its_file(stage)),
    ]
}

async fn a_permission_is_taken_away_and_given_back(stage: &Stage) {
    let mut scene = stage.scene("forbidden").await;
    scene
        .each(async |subject| {
            let binding = path_of(subject.account.cluster_role_binding());
            scene.api.delete(&binding).await;
            reconnects_until_refused(subject, 403).await;
        })
        .await;
    scene.goes_blind(AT_ONCE).await;
    for subject in &scene.subjects {
        let logs = subject.product.process.logs();
        assert!(logs.contains("forbidden"), "the log does not say why:\n{logs}");
        scene.api.apply(subject.account.cluster_role_binding()).await;
    }
    scene.recovers().await;
}

async fn a_token_that_is_rotated_in_good_time_is_never_refused(stage: &Stage) {
    let setting = stage.setting("rotated").await;
    // A token that is bound to a Secret dies with it.
    let secret = object("v1", "Secret", "rotated/first-tokens");
    stage.cluster.api.apply(secret.clone()).await;
    for account in &setting.accounts {
        let owner = json!({"apiVersion": "v1", "kind": "Secret", "name": "first-tokens"});
        let request = json!({"spec": {"boundObjectRef": owner}});
        let path = format!("{}/token", path_of(account.service_account()));
        let granted = stage.cluster.api.post(&path, request).await;
        account.write_token(granted["status"]["token"].as_str().unwrap());
    }
    let mut scene = setting.launch().await.at_rest().await;

    scene.each(async |subject| subject.account.renew_token(&stage.cluster).await).await;
    sleep(TOKEN_REREAD).await;
    scene.api.delete(&path_of(secret)).await;
    sleep(AUTHENTICATION_CACHE).await;

    let start = Instant::now();
    scene.proxies(|proxy| proxy.cut(ANY));
    scene.move_on().await;
    scene.judges(RECOVERY, GAPS_LATER).await;
    for subject in &scene.subjects {
        let requests = subject.requests_since(start, ANY);
        assert!(requests.iter().all(|request| request.status != Some(401)), "{requests:#?}");
    }
    scene.end().await;
}

async fn a_revoked_token_is_replaced_from_its_file(stage: &Stage) {
    let mut scene = stage.scene("revoked").await;
    scene
        .each(async |subject| {
            // A token names its account's UID, and bindings only the name.
            let account = subject.account.service_account();
            scene.api.delete(&path_of(account.clone())).await;
            scene.api.apply(account).await;
            sleep(AUTHENTICATION_CACHE).await;
            reconnects_until_refused(subject, 401).await;
        })
        .await;
    scene.goes_blind(AT_ONCE).await;
    scene.each(async |subject| subject.account.renew_token(&stage.cluster).await).await;
    scene.judges(TOKEN_REREAD + RECOVERY, GAPS_LATER).await;
    scene.end().await;
}

/// The API server checks a watch only as it begins.
async fn reconnects_until_refused(subject: &Subject, status: u16) {
    eventually(&format!("{} to meet {status}", subject.name), async || {
        subject.proxy.cut(Verb::Watch.any());
        sleep(seconds(2)).await;
        let requests = subject.proxy.exchanges(ANY);
        requests.iter().any(|request| request.status == Some(status))
    })
    .await;
}
