//! The flags that say which cluster to reach, and as whom.

use std::path::PathBuf;

use clap::Args;

#[derive(Clone, Debug, Args)]
pub struct Access {
    /// The kubeconfig file [default: $KUBECONFIG, then ~/.kube/config, then in-cluster]
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
}
