//! `agent`: checks its own node continuously.

use anyhow::Result;

use super::serve::serve;
use crate::{
    cli::{self, Input},
    runtime::role::{Agent, Role},
    source::cgroups::Cgroups,
};

pub async fn run(input: &Input, args: &cli::Agent) -> Result<()> {
    let cgroups = args.cgroup_root.clone().zip(args.pod_uid.clone());
    let cgroups = cgroups.map(|(root, own_pod)| Cgroups::new(root, own_pod));
    let agent = Agent::new(args.node_name.clone(), args.relist, cgroups);
    serve(input, &args.serving, Role::Agent(agent)).await
}
