//! The same fault from a bundled dump, for a machine where no control plane can run.

use std::path::Path;
use std::process::Command;

use nodemuster_rig::{Nodemuster, project_root, run};

use crate::narrator::{heading, quote, quote_metrics, say};
use crate::{Flags, until_interrupted};

const DUMP: &str = "tests/fixtures/cases/infra-taint/cluster.yaml";

pub async fn tell(cause: &anyhow::Error, binary: &Path, flags: &Flags) {
    heading("No control plane can run here");
    say(&format!("{cause:#}"));
    say(
        "The agent runs on a bundled dump instead, so there is no Event, page or recovery to show.\n\
         In it, a DaemonSet reads fully ready while a taint keeps it off infra-1.",
    );
    let nodemuster = |arguments: &[&str]| {
        let mut command = Command::new(binary);
        command.current_dir(project_root()).args(arguments).args(["-f", DUMP]);
        command
    };

    heading("What nodemuster sees");
    let check = run(nodemuster(&["check"]), "").await.exits(1);
    quote(&format!("$ nodemuster check -f {DUMP}"), &check.stdout);

    let agent = Nodemuster::spawn(&mut nodemuster(&[
        "agent",
        "--node-name",
        "infra-1",
        "--listen",
        "127.0.0.1:0",
    ]))
    .await;
    agent.gap(&[]).await;
    say("The agent for infra-1 has a series to alert on.");
    quote_metrics(&agent, "nodemuster_daemon_").await;
    if flags.keep {
        until_interrupted().await;
    }
}
