//! Credentials that change while a command runs.

use std::fs;

use nodemuster_rig::{Process, eventually};

use super::{
    form::{Certificates, Home, form},
    server::Fault::Status,
};

/// The server answers a watch with a list, so `cluster` keeps coming back.
fn serve(home: &Home) -> Process {
    let mut command = home.command(env!("CARGO_BIN_EXE_nodemuster").as_ref(), "cluster");
    Process::spawn(command.args(["--listen", "127.0.0.1:0"]))
}

#[tokio::test]
#[ignore = "needs openssl; run make test"]
async fn a_plugin_runs_again_only_when_its_token_expires() {
    let plugin = r#"#!/bin/sh
        [ -e ran ] && token=second life=3600 || token=first life=4
        touch ran && printf '%s\n' "$KUBERNETES_EXEC_INFO" >>plugin-runs
        expires=$(date -u -d "+$life seconds" +%FT%TZ)
        echo "{\"status\": {\"token\": \"$token\", \"expirationTimestamp\": \"$expires\"}}"
    "#;
    // The first list is held up until the first token has expired.
    let form = form("a short life").plugin("", "").file("plugin", plugin);
    let certificates = Certificates::new().await;
    let home = certificates.set_up(&form.faults(&[Status(429, Some("5"))])).await;

    home.nodemuster().await.exits(0);

    let seen = home.seen();
    assert_eq!(seen.matches("plugin").count(), 2, "{seen}");
    assert!(seen.contains("Bearer second"), "{seen}");
}

#[tokio::test]
#[ignore = "needs openssl; run make test"]
async fn a_new_authority_and_a_new_token_are_read_without_a_restart() {
    let form = form("both rotate")
        .cluster("server: 'https://ADDRESS', certificate-authority: rotated.pem")
        .user("tokenFile: token")
        .file("token", "first");
    let certificates = Certificates::new().await;
    let home = certificates.set_up(&form).await;
    fs::copy(home.file("other-ca.crt"), home.file("rotated.pem")).unwrap();
    let cluster = serve(&home);
    eventually("a refusal", async || cluster.logs().contains("not signed by the authority")).await;

    fs::write(home.file("token"), "second").unwrap();
    fs::copy(home.file("ca.crt"), home.file("rotated.pem")).unwrap();
    eventually("the new token", async || home.seen().contains("Bearer second")).await;
}

#[tokio::test]
#[ignore = "needs openssl; run make test"]
async fn a_server_does_not_hide_a_refusal_behind_retries() {
    let certificates = Certificates::new().await;
    let home = certificates.set_up(&form("one 503").faults(&[Status(503, Some("0")); 10])).await;
    let cluster = serve(&home);
    eventually("the 503 in the log", async || cluster.logs().contains("not now")).await;
}
