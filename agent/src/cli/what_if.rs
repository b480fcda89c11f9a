//! The flags of `what-if`.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use nodemuster_core::{model::selector::Selector, plan::what_if::Edit};

use super::output::Output;

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("change").required(true).multiple(true))]
pub struct WhatIf {
    /// Add KEY[=VALUE]:EFFECT, or remove KEY[:EFFECT]- (repeatable)
    #[arg(long, group = "change", value_parser = Edit::taint)]
    pub taint: Vec<Edit>,
    /// Set KEY=VALUE, or remove KEY- (repeatable)
    #[arg(long, group = "change", value_parser = Edit::label)]
    pub label: Vec<Edit>,
    /// The nodes to taint or label, as a label selector [default: every node]
    #[arg(long, value_name = "SELECTOR")]
    pub nodes: Option<Selector>,
    /// Apply the DaemonSets, Nodes and Namespaces in a file, a folder or standard input (repeatable)
    #[arg(long, group = "change", value_name = "FILE|DIR|-")]
    pub apply: Vec<PathBuf>,
    /// The namespace of applied DaemonSets that name none [default: that of the one DaemonSet
    /// of the same name, else "default"]
    #[arg(short, long)]
    pub namespace: Option<String>,
    #[command(flatten)]
    pub output: Output,
}
