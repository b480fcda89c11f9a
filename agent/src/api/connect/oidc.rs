//! The legacy `oidc` auth-provider, whose tokens live in the kubeconfig.
//!
//! An issuer may honour a refresh token only once. So none is spent before the kubeconfig is known
//! to be writable, and its successor is saved before anything else can fail.

use std::{
    collections::BTreeMap,
    fs::{self, File, TryLockError},
    io::Write,
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::{Request, StatusCode, header, http::request::Builder};
use jiff::Timestamp;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::{
    address::{Address, basic_auth},
    kubeconfig::{Kubeconfig, Pem, Text, find, parse},
    proxy,
    tls::{Authority, Tls},
    transport::Transport,
};
use crate::failure::{describe, failure};

/// Long, since giving up on a slow issuer may lose the token that it is about to send.
const TIMEOUT: Duration = Duration::from_secs(60);
/// A token counts as expired this many seconds early, as in client-go.
const MARGIN: i64 = 10;
const MAX_ANSWER: usize = 1 << 20;

pub struct Oidc {
    user: String,
    file: PathBuf,
}

/// The provider's `config`.
struct Settings(BTreeMap<String, Text>);

impl Oidc {
    pub fn new((user, file): (String, PathBuf)) -> Self {
        Self { user, file }
    }

    /// The ID token and when to renew it. It is read from the file, which kubectl also updates.
    pub async fn id_token(&self) -> Result<(String, Option<Timestamp>)> {
        let token = match self.settings()?.valid_token() {
            Some(token) => token,
            None => self.refresh().await?,
        };
        let expires = expiry(&token);
        Ok((token, expires))
    }

    fn settings(&self) -> Result<Settings> {
        let documents = Kubeconfig::read(&self.file)?;
        let entry = documents.iter().find_map(|document| find(&document.users, &self.user));
        let provider = entry.and_then(|entry| entry.user.auth_provider.clone());
        Ok(Settings(provider.context("the oidc user has left the kubeconfig")?.config))
    }

    async fn refresh(&self) -> Result<String> {
        let path = self.file.display();
        let file = self.lock().await.map_err(|error| {
            failure(
                format!("the ID token has expired, and {path} cannot take a new one: {error}"),
                "make that file writable; its refresh token has not been used",
            )
        })?;
        let settings = self.settings()?;
        // Another process may have held the lock for the same purpose.
        if let Some(token) = settings.valid_token() {
            return Ok(token);
        }
        let granted = settings.redeem().await.map_err(|error| {
            let message = format!("cannot renew the OIDC ID token: {}", describe(&*error));
            failure(message, "if the issuer refuses the refresh token, log in again")
        })?;
        self.save(file, &granted).with_context(|| format!("cannot save new tokens in {path}"))?;
        Ok(granted["id_token"].as_str().context("the OIDC issuer sent no id_token")?.to_owned())
    }

    /// Not kubectl's `.lock` file: one that is left behind by Ctrl-C would stop kubectl.
    async fn lock(&self) -> Result<File> {
        ensure!(self.file.is_file(), "it is not a regular file");
        let file = File::options().write(true).open(&self.file)?;
        let acquire = async {
            while let Err(TryLockError::WouldBlock) = file.try_lock() {
                sleep(Duration::from_millis(50)).await;
            }
        };
        timeout(TIMEOUT, acquire).await.map_err(|_| anyhow!("another process has locked it"))?;
        self.rewritten(&Value::Null)?;
        Ok(file)
    }

    /// In place, as kubectl writes it, which keeps its owner, mode, links and mounts.
    fn save(&self, mut file: File, granted: &Value) -> Result<()> {
        let text = self.rewritten(granted)?;
        file.write_all(text.as_bytes())?;
        file.set_len(text.len() as u64)?;
        Ok(file.sync_all()?)
    }

    /// The file as it is now, with the tokens that an issuer has granted.
    fn rewritten(&self, granted: &Value) -> Result<String> {
        let mut documents: Vec<Value> = parse(&fs::read(&self.file)?)?;
        let [document] = &mut documents[..] else { bail!("it holds several YAML documents") };
        let users = document.get_mut("users").and_then(Value::as_array_mut);
        let config = users
            .and_then(|users| users.iter_mut().find(|entry| entry["name"] == *self.user))
            .and_then(|entry| entry.pointer_mut("/user/auth-provider/config")?.as_object_mut())
            .context("the user has no auth-provider config")?;
        for (key, field) in [("id-token", "id_token"), ("refresh-token", "refresh_token")] {
            if let Some(token) = granted[field].as_str().filter(|token| !token.is_empty()) {
                config.insert(key.into(), token.into());
            }
        }
        let text = serde_saphyr::to_string(document)?;
        ensure!(parse::<Value>(text.as_bytes())? == documents, "rewriting it would change it");
        Ok(text)
    }
}

impl Settings {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.get()
    }

    fn require(&self, key: &str) -> Result<&str> {
        self.get(key).with_context(|| format!("the auth-provider has no {key}"))
    }

    fn valid_token(&self) -> Option<String> {
        let token = self.get("id-token")?;
        (expiry(token)? > Timestamp::now()).then(|| token.to_owned())
    }

    /// Spends the refresh token, and returns the issuer's answer.
    async fn redeem(&self) -> Result<Value> {
        let grant =
            [("grant_type", "refresh_token"), ("refresh_token", self.require("refresh-token")?)];
        let (id, secret) = (self.require("client-id")?, self.get("client-secret"));
        let issuer = self.require("idp-issuer-url")?.trim_end_matches('/');
        let discovery = format!("{issuer}/.well-known/openid-configuration");
        let (status, metadata) = self.fetch(&discovery, Request::builder(), String::new()).await?;
        let endpoint = metadata["token_endpoint"].as_str();
        let endpoint =
            endpoint.with_context(|| format!("{discovery} names no token_endpoint ({status})"))?;

        let post =
            || Request::post("/").header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        let form = |pairs: &[(&str, &str)]| {
            form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
        };
        let escape =
            |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        // Issuers differ on where a client names itself. Go's oauth2 tries the same two ways.
        let login = basic_auth(&escape(id), &escape(secret.unwrap_or_default()));
        let in_header = post().header(header::AUTHORIZATION, login);
        let (mut status, mut answer) = self.fetch(endpoint, in_header, form(&grant)).await?;
        if !status.is_success() {
            let mut pairs = [&grant[..], &[("client_id", id)]].concat();
            pairs.extend(secret.map(|secret| ("client_secret", secret)));
            (status, answer) = self.fetch(endpoint, post(), form(&pairs)).await?;
        }
        let code = answer["error"].as_str().unwrap_or("no reason");
        ensure!(status.is_success(), "{endpoint} refused it with {code:?} ({status})");
        Ok(answer)
    }

    /// The body is null unless it is JSON.
    async fn fetch(
        &self,
        url: &str,
        request: Builder,
        body: String,
    ) -> Result<(StatusCode, Value)> {
        const AUTHORITY: &str = "idp-certificate-authority";
        let field = |key: &str| self.0.get(key).cloned().unwrap_or_default();
        let authority =
            Pem::of(AUTHORITY, &field(&format!("{AUTHORITY}-data")), &field(AUTHORITY))?;
        let tls =
            Tls::new(authority.map_or(Authority::System, Authority::Certificates), None, None)?;
        let server = Address::parse(url, &["https", "http"])?;
        let http = Transport { proxy: proxy::from_environment(&server)?, tls, timeout: TIMEOUT }
            .to(&server);
        let exchange = async {
            let response = http.send(request.uri(&server.uri).body(Bytes::from(body))?).await?;
            let (head, body) = response.into_parts();
            let body = Limited::new(body, MAX_ANSWER).collect().await.map_err(|e| anyhow!(e))?;
            anyhow::Ok((head.status, serde_json::from_slice(&body.to_bytes()).unwrap_or_default()))
        };
        let outcome = timeout(TIMEOUT, exchange).await.unwrap_or_else(|late| Err(late.into()));
        outcome.map_err(|error| anyhow!("{server}: {}", error.root_cause()))
    }
}

/// From the JWT's `exp`. Its signature is the API server's business.
fn expiry(token: &str) -> Option<Timestamp> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let seconds = serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()?;
    Timestamp::from_second((seconds as i64).saturating_sub(MARGIN)).ok()
}
