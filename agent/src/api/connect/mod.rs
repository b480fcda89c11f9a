//! Finding the cluster as kubectl does.

use std::{env, path::PathBuf, time::Duration};

use anyhow::{Result, anyhow};
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};

use crate::{
    cli::Access,
    failure::{describe, failure},
};

/// A client, and words for where it points.
pub async fn connect(access: &Access, patience: Duration) -> Result<(Client, String)> {
    let (mut config, context) = match kubeconfig(access)? {
        Some(kubeconfig) => {
            let context = access.context.clone().or(kubeconfig.current_context.clone());
            let options =
                KubeConfigOptions { context: context.clone(), ..KubeConfigOptions::default() };
            let config =
                Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(|error| {
                    let message = format!("cannot use the kubeconfig: {}", describe(&error));
                    failure(
                        message,
                        "`kubectl config get-contexts` lists the contexts; name one with --context",
                    )
                })?;
            (config, context)
        }
        None => (in_cluster(access)?, None),
    };
    // Its retries would hide an outage for minutes.
    config.default_retry = false;
    config.connect_timeout = Some(patience);
    let agent = concat!("nodemuster/", env!("CARGO_PKG_VERSION"));
    config
        .headers
        .push((hyper::header::USER_AGENT, hyper::header::HeaderValue::from_static(agent)));

    let server = config.cluster_url.to_string();
    let server = server.trim_end_matches('/');
    let place = context
        .map_or(format!("the cluster at {server}"), |name| format!("context {name:?} ({server})"));
    let client = Client::try_from(config)
        .map_err(|error| anyhow!("cannot connect to {place}: {}", describe(&error)))?;
    Ok((client, place))
}

/// A kubeconfig that exists and is broken is an error, never a reason to try another cluster.
fn kubeconfig(access: &Access) -> Result<Option<Kubeconfig>> {
    let mut paths: Vec<PathBuf> = match env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty())
    {
        Some(paths) => env::split_paths(&paths).collect(),
        None => env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    };
    paths.retain(|path| path.exists());
    let mut merged: Option<Kubeconfig> = None;
    for path in access.kubeconfig.clone().map_or(paths, |path| vec![path]) {
        let read = Kubeconfig::read_from(&path).and_then(|next| match merged.take() {
            Some(earlier) => earlier.merge(next),
            None => Ok(next),
        });
        // Past its first line, a parser's error quotes the file, which holds credentials.
        let cause = |error| describe(&error).lines().next().unwrap_or_default().to_owned();
        merged = Some(read.map_err(|error| {
            anyhow!("cannot read the kubeconfig {}: {}", path.display(), cause(error))
        })?);
    }
    Ok(merged)
}

fn in_cluster(access: &Access) -> Result<Config> {
    if access.context.is_some() || env::var_os("KUBERNETES_SERVICE_HOST").is_none() {
        let help = "pass --kubeconfig FILE, set KUBECONFIG, or judge a dump with `-f FILE`";
        return Err(failure("no cluster to connect to: no kubeconfig was found", help));
    }
    Config::incluster()
        .map_err(|error| anyhow!("cannot use the pod's service account: {}", describe(&error)))
}
