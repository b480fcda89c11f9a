//! Flags and help text. No behaviour.

mod access;
mod output;
mod serving;
mod what_if;

use std::path::PathBuf;

pub use access::{Access, without_userinfo};
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use jiff::Timestamp;
use nodemuster_core::model::name::Name;
pub use output::{Format, Output};
pub use serving::{Agent, Cluster, LogFormat, Serving};
pub use what_if::WhatIf;

/// Finds the platform daemons that are missing from Kubernetes nodes, and says why
#[derive(Debug, Parser)]
#[command(
    name = "nodemuster",
    version,
    after_help = "\
Examples:
  nodemuster check
  nodemuster baseline > nodemuster.yaml
  nodemuster what-if --taint pool=gpu:NoSchedule --nodes pool=gpu"
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub input: Input,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Input")]
pub struct Input {
    /// Rules for what counts as platform, what must run and which gaps are accepted
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Read objects from a file, a folder or standard input instead of a cluster (repeatable)
    #[arg(short = 'f', long = "filename", global = true, value_name = "FILE|DIR|-")]
    pub files: Vec<PathBuf>,
    /// The time at which the dump was taken, such as 2026-06-01T12:00:00Z
    #[arg(long, global = true, value_name = "RFC3339")]
    pub at: Option<Timestamp>,
    #[command(flatten)]
    pub access: Access,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Check every node once
    #[command(after_help = "\
Examples:
  nodemuster check --context prod
  nodemuster check -o json | jq -r '.findings[].fix // empty' | sort -u
  kubectl get nodes,namespaces,daemonsets,pods -A -o json | nodemuster check -f -

Exit status: 0 no gap, 1 gaps, 2 could not check.")]
    Check(Check),
    /// Show every step of one verdict, healthy or not
    #[command(after_help = "\
Examples:
  nodemuster explain kube-system/kube-proxy --node worker-1")]
    Explain(Explain),
    /// Show what a change would do, before it is made
    #[command(after_help = "\
Examples:
  nodemuster what-if --taint dedicated=db:NoExecute --nodes pool=db
  nodemuster what-if --taint dedicated- --label pool=general --nodes pool=db
  helm template logs ./chart -n logging | nodemuster what-if -n logging --apply -

Exit status: 0 it opens no gap, 1 it opens one, 2 could not check.")]
    WhatIf(WhatIf),
    /// Print a config that accepts today's gaps, to review and edit
    #[command(after_help = "\
Examples:
  nodemuster baseline > nodemuster.yaml
  nodemuster baseline --config nodemuster.yaml > extended.yaml")]
    Baseline,
    /// Print the least of the cluster that the other commands need, without secrets, for -f
    #[command(after_help = "\
Examples:
  nodemuster snapshot --context prod > prod.json
  nodemuster what-if -f prod.json --apply nodepool.yaml")]
    Snapshot,
    /// Check one node continuously, serve metrics and write Events
    #[command(after_help = "\
Examples:
  nodemuster agent --node-name worker-1 --listen 127.0.0.1:9742")]
    Agent(Agent),
    /// Check continuously what no agent can see: helpers, Deployments, pools and nodes with no agent
    #[command(after_help = "\
Examples:
  nodemuster cluster --listen 127.0.0.1:9743")]
    Cluster(Cluster),
    /// Print a shell's completion script
    #[command(
        alias = "completion",
        after_help = "\
Examples:
  source <(nodemuster completions bash)"
    )]
    Completions { shell: clap_complete::Shell },
    /// Print the config's JSON Schema
    Schema,
}

#[derive(Debug, Args)]
pub struct Check {
    #[command(flatten)]
    pub output: Output,
    /// List every verdict, not only the gaps
    #[arg(long)]
    pub all: bool,
}

#[derive(Debug, Args)]
pub struct Explain {
    /// A DaemonSet, or a static pod that a rule requires
    #[arg(value_name = "NAMESPACE/NAME")]
    pub daemon: Name,
    /// The node to check it on
    #[arg(long)]
    pub node: String,
}

/// Reads the process's arguments, or exits with help or a usage error.
pub fn parse() -> Cli {
    let program = std::env::args_os().next().map(PathBuf::from).unwrap_or_default();
    let mut command = Cli::command();
    if program.file_stem().is_some_and(|name| name == "kubectl-nodemuster") {
        command = command.bin_name("kubectl nodemuster");
    }
    Cli::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_do_not_contradict_each_other() {
        Cli::command().debug_assert();
    }
}
