//! Finding the cluster, and logging in to it, as kubectl does.
//!
//! `kubeconfig` reads the files and `target` applies the flags. `credentials` gets a token or a
//! certificate, from `exec` or `oidc` if need be. `transport` opens connections, by way of `proxy`
//! and `tls`, and `service` sends the requests.
//!
//! kube's own setup is not used. It runs an exec plugin three times, loses rotated OIDC tokens,
//! and chooses proxies by other rules than kubectl's.

mod address;
mod credentials;
mod exec;
mod kubeconfig;
mod oidc;
mod proxy;
mod service;
mod target;
mod tls;
mod transport;

use std::time::Duration;

use anyhow::Result;
use kube::Client;

use self::{
    credentials::Credentials, kubeconfig::Kubeconfig, service::Service, target::Target, tls::Tls,
    transport::Transport,
};
use crate::{
    cli::Access,
    failure::{Failure, describe, failure},
};

/// A client, and words for where it points. Each call reads the credentials afresh.
pub async fn connect(access: &Access, timeout: Duration) -> Result<(Client, String)> {
    let target = Target::find(access)?;
    let client = client(&target, access, timeout).await.map_err(|error| {
        let message = format!("cannot connect to {}: {}", target.place, describe(&*error));
        match error.downcast::<Failure>() {
            Ok(Failure { help, .. }) => failure(message, help),
            Err(_) => anyhow::Error::msg(message),
        }
    })?;
    Ok((client, target.place))
}

async fn client(target: &Target, access: &Access, timeout: Duration) -> Result<Client> {
    // What can fail without a login comes first.
    let (proxy, authority) = (target.proxy()?, target.authority()?);
    let Credentials { authorization, identity } = Credentials::obtain(target).await?;
    let tls = Tls::new(authority, identity, target.cluster.tls_server_name.get())?;
    let transport = Transport { proxy, tls, timeout };
    let service = Service::new(target, transport, authorization)?;
    Ok(service.into_client(access.retries.then_some(timeout)))
}

impl Access {
    /// The contexts of the merged kubeconfig, by name. None without a kubeconfig.
    pub fn contexts(&self) -> Result<Vec<String>> {
        let kubeconfig = Kubeconfig::load(self.kubeconfig.as_deref())?.unwrap_or_default();
        let mut names: Vec<_> = kubeconfig.contexts.into_iter().map(|entry| entry.name).collect();
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// The context that `connect` uses: `--context`, or else the kubeconfig's current one.
    pub fn current_context(&self) -> Result<Option<String>> {
        let kubeconfig = Kubeconfig::load(self.kubeconfig.as_deref())?.unwrap_or_default();
        Ok(target::context_name(self, &kubeconfig).map(str::to_owned))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contexts_are_listed_once_and_the_flag_beats_the_current_one() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let text = "current-context: b\ncontexts: [{name: b}, {name: a}, {name: b}]";
        std::fs::write(&file, text).unwrap();
        let mut access = Access::default();
        access.kubeconfig = Some(file.path().into());

        assert_eq!(access.contexts().unwrap(), ["a", "b"]);
        assert_eq!(access.current_context().unwrap().as_deref(), Some("b"));
        assert_eq!(access.with_context("a").current_context().unwrap().as_deref(), Some("a"));
    }
}
