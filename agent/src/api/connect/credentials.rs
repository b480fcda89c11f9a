//! Which of a user's credentials are sent, and when a token is renewed.

use std::{fs, sync::Arc};

use anyhow::{Context, Result, anyhow, bail, ensure};
use hyper::header::HeaderValue;
use jiff::Timestamp;
use tokio::sync::Mutex;

use super::{
    address::basic_auth,
    exec::Plugin,
    kubeconfig::{Pem, User},
    oidc::Oidc,
    target::Target,
    tls::Identity,
};
use crate::failure::failure;

pub struct Credentials {
    pub authorization: Authorization,
    pub identity: Option<Identity>,
}

pub enum Authorization {
    Fixed(Option<HeaderValue>),
    Renewed(Arc<Mutex<Token>>),
}

pub struct Token {
    source: Source,
    value: String,
    expires: Option<Timestamp>,
}

enum Source {
    File(String),
    Plugin(Plugin),
    Oidc(Oidc),
}

impl Credentials {
    /// Logs in now, so that no request's deadline runs while a person types a password.
    pub async fn obtain(target: &Target) -> Result<Self> {
        let user = &target.user;
        let mut identity = identity(user)?;
        let authorization = if let Some(path) = user.token_file.get() {
            let value = read_token(path).or_else(|e| user.token.get().map(Into::into).ok_or(e))?;
            Authorization::renewed(Source::File(path.into()), value, None)
        } else if let Some(token) = user.token.get() {
            Authorization::Fixed(Some(bearer(token)?))
        } else if let Some(name) = user.username.get() {
            Authorization::Fixed(Some(basic_auth(name, user.password.get().unwrap_or_default())))
        } else if let Some(provider) = &user.auth_provider {
            if provider.name != "oidc" {
                return Err(failure(
                    format!("the auth-provider {:?} is gone from kubectl too", provider.name),
                    "use an exec plugin, such as gke-gcloud-auth-plugin or kubelogin",
                ));
            }
            let oidc = Oidc::new(target.user_entry.clone());
            let (value, expires) = oidc.id_token().await?;
            Authorization::renewed(Source::Oidc(oidc), value, expires)
        } else if let Some(exec) = user.exec.as_ref().filter(|_| identity.is_none()) {
            let plugin = Plugin::new(exec, target)?;
            let granted = plugin.run().await?;
            identity = granted.identity;
            granted.token.map_or(Authorization::Fixed(None), |value| {
                Authorization::renewed(Source::Plugin(plugin), value, granted.expires)
            })
        } else {
            Authorization::Fixed(target.server.basic_auth())
        };
        Ok(Self { authorization, identity })
    }
}

impl Authorization {
    fn renewed(source: Source, value: String, expires: Option<Timestamp>) -> Self {
        Self::Renewed(Arc::new(Mutex::new(Token { source, value, expires: ahead(expires) })))
    }

    pub async fn header(&self) -> Result<Option<HeaderValue>> {
        match self {
            Self::Fixed(header) => Ok(header.clone()),
            Self::Renewed(token) => {
                // In a task of its own: a request that gives up must not cut a renewal short.
                let mut token = token.clone().lock_owned().await;
                tokio::spawn(async move { bearer(token.current().await?).map(Some) }).await?
            }
        }
    }
}

impl Token {
    async fn current(&mut self) -> Result<&str> {
        let has_expired = self.expires.is_some_and(|expires| expires <= Timestamp::now());
        let (value, expires) = match &self.source {
            // The kubelet rotates the file. If it is taken away, the last token serves on.
            Source::File(path) => (read_token(path).unwrap_or_else(|_| self.value.clone()), None),
            Source::Plugin(plugin) if has_expired => {
                let granted = plugin.run().await?;
                (granted.token.context("the exec plugin no longer gives a token")?, granted.expires)
            }
            Source::Oidc(oidc) if has_expired => oidc.id_token().await?,
            _ => return Ok(&self.value),
        };
        (self.value, self.expires) = (value, ahead(expires));
        Ok(&self.value)
    }
}

/// A token that arrives expired shows that the clocks disagree. It serves until the server
/// refuses it, or every request would log in again.
fn ahead(expires: Option<Timestamp>) -> Option<Timestamp> {
    expires.filter(|&expires| expires > Timestamp::now())
}

fn identity(user: &User) -> Result<Option<Identity>> {
    let certificate =
        Pem::of("client-certificate", &user.client_certificate_data, &user.client_certificate)?;
    let Some(certificate) = certificate else { return Ok(None) };
    match Pem::of("client-key", &user.client_key_data, &user.client_key)? {
        Some(key) => Ok(Some(Identity { certificate, key })),
        None => bail!("the client certificate in {} has no client-key", certificate.origin()),
    }
}

fn read_token(path: &str) -> Result<String> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read tokenFile {path}"))?;
    ensure!(!text.trim().is_empty(), "tokenFile {path} is empty");
    Ok(text.trim().to_owned())
}

fn bearer(token: &str) -> Result<HeaderValue> {
    let mut header = HeaderValue::try_from(format!("Bearer {}", token.trim()))
        .map_err(|_| anyhow!("the token holds a line break or another control character"))?;
    header.set_sensitive(true);
    Ok(header)
}
