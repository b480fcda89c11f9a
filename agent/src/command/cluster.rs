//! `cluster`: checks what no single node can see, and stands in where no agent is ready.

use anyhow::Result;

use super::serve::serve;
use crate::{
    cli::{self, Input},
    runtime::role::Role,
};

pub async fn run(input: &Input, args: &cli::Cluster) -> Result<()> {
    let (agent_selector, node_condition) = (args.agent_selector.clone(), args.node_condition);
    serve(input, &args.serving, Role::Cluster { agent_selector, node_condition }).await
}
