//! One cluster and one user: the kubeconfig's or the pod's, with the flags applied.

use std::{env, path::PathBuf};

use anyhow::{Context as _, Result, anyhow, bail};
use nodemuster_core::words::nearest;

use super::{
    address::Address,
    kubeconfig::{Cluster, Entry, Kubeconfig, Pem, Text, User, find},
    proxy,
    tls::Authority,
};
use crate::{
    cli::Access,
    failure::{describe, failure},
};

pub struct Target {
    pub server: Address,
    /// Words for which cluster this is.
    pub place: String,
    pub cluster: Cluster,
    pub user: User,
    /// The user's name, and the file that defines it.
    pub user_entry: (String, PathBuf),
    is_in_cluster: bool,
}

impl Target {
    pub fn find(access: &Access) -> Result<Self> {
        let kubeconfig = Kubeconfig::load(access.kubeconfig.as_deref())?;
        let is_in_cluster = kubeconfig.is_none() && given(&access.server).is_none();
        let kubeconfig = kubeconfig.unwrap_or_default();
        let Entry { mut cluster, mut user, name, file, .. } =
            if is_in_cluster { service_account(access)? } else { select(access, &kubeconfig)? };
        override_cluster(&mut cluster, access);
        override_user(&mut user, access);

        let context = context_name(access, &kubeconfig);
        let server = cluster.server.get().ok_or_else(|| match context {
            Some(name) => unusable(format!("context {name:?} leads to no cluster with a server")),
            None => unusable("it has no current context".into()),
        })?;
        let server = Address::parse(server, &["https", "http"])
            .map_err(|error| anyhow!("cannot use the server's address: {error}"))?;
        let place = match context {
            Some(name) => format!("context {name:?} ({server})"),
            None => format!("the cluster at {server}"),
        };
        let impersonates = user.as_uid.get().is_some()
            || !user.as_groups.is_empty()
            || !user.as_user_extra.is_empty();
        if impersonates && user.as_user.get().is_none() {
            bail!("cannot impersonate a group or a uid without a user: add --as USER");
        }
        // kubectl sends no credentials without TLS. A kubeconfig that is written for a loopback
        // server keeps them, since they cross no network.
        if !server.is_https() && (!server.is_loopback() || given(&access.server).is_some()) {
            let User { as_user, as_uid, as_groups, as_user_extra, .. } = user;
            user = User { as_user, as_uid, as_groups, as_user_extra, ..User::default() };
        }
        Ok(Self { server, place, cluster, user, user_entry: (name, file), is_in_cluster })
    }

    pub fn proxy(&self) -> Result<Option<Address>> {
        match self.cluster.proxy_url.get() {
            Some(url) => proxy::parse(url).context("proxy-url").map(Some),
            // Variables that a webhook puts in every pod are meant for the way out of the cluster.
            None if self.is_in_cluster => Ok(None),
            None => proxy::from_environment(&self.server),
        }
    }

    pub fn authority(&self) -> Result<Authority> {
        if self.cluster.insecure_skip_tls_verify == Some(true) {
            return Ok(Authority::Anyone);
        }
        Ok(self.certificate_authority()?.map_or(Authority::System, Authority::Certificates))
    }

    pub fn certificate_authority(&self) -> Result<Option<Pem>> {
        let Cluster { certificate_authority: file, certificate_authority_data: data, .. } =
            &self.cluster;
        Pem::of("certificate-authority", data, file)
    }
}

pub fn context_name<'a>(access: &'a Access, kubeconfig: &'a Kubeconfig) -> Option<&'a str> {
    access.context().map(String::as_str).or(kubeconfig.current_context.get())
}

/// `--context=` is the same as no flag.
fn given(flag: &Option<String>) -> Option<&str> {
    flag.as_deref().filter(|value| !value.is_empty())
}

fn unusable(cause: String) -> anyhow::Error {
    let help = "`kubectl config get-contexts` lists the contexts; name one with --context";
    failure(format!("cannot use the kubeconfig: {cause}"), help)
}

/// The user's entry, with the cluster added. As in kubectl, a context may name a cluster or a
/// user that does not exist, and a flag may not.
fn select(access: &Access, kubeconfig: &Kubeconfig) -> Result<Entry> {
    let context = required("context", &kubeconfig.contexts, context_name(access, kubeconfig))?;
    let cluster = required("cluster", &kubeconfig.clusters, given(&access.cluster))?
        .or_else(|| find(&kubeconfig.clusters, context?.context.cluster.get()?));
    let user = required("user", &kubeconfig.users, given(&access.user))?
        .or_else(|| find(&kubeconfig.users, context?.context.user.get()?));
    let (cluster, user) = (cluster.cloned().unwrap_or_default(), user.cloned().unwrap_or_default());
    Ok(Entry { cluster: cluster.cluster, ..user })
}

fn required<'a>(kind: &str, entries: &'a [Entry], name: Option<&str>) -> Result<Option<&'a Entry>> {
    let missing = |name| {
        let nearest = nearest(name, entries.iter().map(|entry| entry.name.as_str()));
        let help = format!("{nearest}; `kubectl config get-{kind}s` lists them");
        failure(format!("cannot use the kubeconfig: it has no {kind} {name:?}"), help)
    };
    name.map(|name| find(entries, name).ok_or_else(|| missing(name))).transpose()
}

fn service_account(access: &Access) -> Result<Entry> {
    let names_an_entry =
        access.context().is_some() || [&access.cluster, &access.user].map(given) != [None; 2];
    if names_an_entry || env::var_os("KUBERNETES_SERVICE_HOST").is_none() {
        let help = "pass --kubeconfig FILE, set KUBECONFIG, or check a dump with `-f FILE`";
        return Err(failure("no cluster to connect to: no kubeconfig was found", help));
    }
    let pod = kube::Config::incluster()
        .map_err(|error| anyhow!("cannot use the pod's service account: {}", describe(&error)))?;
    let authority = pod.root_cert_file.map(|path| path.display().to_string());
    let mut entry = Entry::default();
    entry.cluster.server.replace(&Some(pod.cluster_url.to_string()));
    entry.cluster.certificate_authority.replace(&authority);
    entry.user.token_file.replace(&pod.auth_info.token_file);
    Ok(entry)
}

fn override_cluster(cluster: &mut Cluster, access: &Access) {
    if cluster.server.replace(&access.server) {
        cluster.tls_server_name = Text::default();
    }
    cluster.tls_server_name.replace(&access.tls_server_name);
    if cluster.certificate_authority.replace(&access.certificate_authority) {
        cluster.certificate_authority_data = Text::default();
        cluster.insecure_skip_tls_verify = None;
    }
    cluster.insecure_skip_tls_verify =
        access.insecure_skip_tls_verify.or(cluster.insecure_skip_tls_verify);
    cluster.disable_compression = access.disable_compression.or(cluster.disable_compression);
}

fn override_user(user: &mut User, access: &Access) {
    if user.token.replace(&access.token) {
        user.token_file = Text::default();
    }
    if user.client_certificate.replace(&access.client_certificate) {
        user.client_certificate_data = Text::default();
    }
    if user.client_key.replace(&access.client_key) {
        user.client_key_data = Text::default();
    }
    user.username.replace(&access.username);
    user.password.replace(&access.password);
    user.as_user.replace(&access.as_user);
    user.as_uid.replace(&access.as_uid);
    if !access.as_groups.is_empty() {
        user.as_groups = access.as_groups.clone();
    }
}
