//! Kubeconfig files, read and merged by kubectl's rules.

use std::{
    collections::BTreeMap,
    env, fs, io,
    path::{Path, PathBuf},
    sync::Mutex,
};

use anyhow::{Context as _, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::Value;

/// A string as Go reads it: absent, null and empty all mean unset.
#[derive(Clone, Default, Deserialize)]
#[serde(transparent)]
pub struct Text(Option<String>);

impl Text {
    pub fn get(&self) -> Option<&str> {
        self.0.as_deref().filter(|text| !text.is_empty())
    }

    /// Takes a flag's value, if it has one, and says whether it had.
    pub fn replace(&mut self, flag: &Option<String>) -> bool {
        let given = flag.as_ref().filter(|text| !text.is_empty());
        given.inspect(|&text| self.0 = Some(text.clone())).is_some()
    }

    fn resolve_in(&mut self, folder: &Path) {
        self.0 = self.get().map(|path| folder.join(path).to_string_lossy().into_owned());
    }
}

/// kubectl itself writes `null` for an empty list.
fn nullable<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    from: D,
) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Kubeconfig {
    pub current_context: Text,
    #[serde(deserialize_with = "nullable")]
    pub contexts: Vec<Entry>,
    #[serde(deserialize_with = "nullable")]
    pub clusters: Vec<Entry>,
    #[serde(deserialize_with = "nullable")]
    pub users: Vec<Entry>,
}

/// An item of any of the three lists.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub name: String,
    #[serde(deserialize_with = "nullable")]
    pub context: Context,
    #[serde(deserialize_with = "nullable")]
    pub cluster: Cluster,
    #[serde(deserialize_with = "nullable")]
    pub user: User,
    #[serde(skip)]
    pub file: PathBuf,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Context {
    pub cluster: Text,
    pub user: Text,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Cluster {
    pub server: Text,
    pub certificate_authority: Text,
    pub certificate_authority_data: Text,
    pub insecure_skip_tls_verify: Option<bool>,
    pub tls_server_name: Text,
    pub proxy_url: Text,
    pub disable_compression: Option<bool>,
    #[serde(deserialize_with = "nullable")]
    pub extensions: Vec<Value>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct User {
    pub token: Text,
    #[serde(rename = "tokenFile")]
    pub token_file: Text,
    pub username: Text,
    pub password: Text,
    pub client_certificate: Text,
    pub client_certificate_data: Text,
    pub client_key: Text,
    pub client_key_data: Text,
    #[serde(rename = "as")]
    pub as_user: Text,
    pub as_uid: Text,
    #[serde(deserialize_with = "nullable")]
    pub as_groups: Vec<String>,
    #[serde(deserialize_with = "nullable")]
    pub as_user_extra: BTreeMap<String, Vec<String>>,
    pub auth_provider: Option<AuthProvider>,
    pub exec: Option<Exec>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct AuthProvider {
    pub name: String,
    #[serde(deserialize_with = "nullable")]
    pub config: BTreeMap<String, Text>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Exec {
    pub api_version: Text,
    pub command: Text,
    #[serde(deserialize_with = "nullable")]
    pub args: Vec<String>,
    #[serde(deserialize_with = "nullable")]
    pub env: Vec<BTreeMap<String, Text>>,
    pub install_hint: Text,
    pub interactive_mode: Text,
    pub provide_cluster_info: Option<bool>,
}

impl Kubeconfig {
    /// `None` if there is no file. One that exists and is broken is an error, never a reason to
    /// try another cluster.
    pub fn load(explicit: Option<&Path>) -> Result<Option<Self>> {
        let mut merged: Option<Self> = None;
        for path in paths(explicit) {
            let documents = Self::read(&path)
                .map_err(|error| anyhow!("cannot read the kubeconfig {}: {error}", path.display()));
            let merged = merged.get_or_insert_default();
            for next in documents? {
                if merged.current_context.get().is_none() {
                    merged.current_context = next.current_context;
                }
                merged.contexts.extend(next.contexts);
                merged.clusters.extend(next.clusters);
                merged.users.extend(next.users);
            }
        }
        Ok(merged)
    }

    /// The documents of one file, with the paths in them made independent of its folder.
    pub fn read(path: &Path) -> Result<Vec<Self>> {
        let mut documents: Vec<Self> = parse(&contents(path)?)?;
        let folder = path.parent().unwrap_or(Path::new(""));
        for document in &mut documents {
            for Entry { cluster, .. } in &mut document.clusters {
                cluster.certificate_authority.resolve_in(folder);
            }
            for Entry { user, file, .. } in &mut document.users {
                *file = path.to_owned();
                user.token_file.resolve_in(folder);
                user.client_certificate.resolve_in(folder);
                user.client_key.resolve_in(folder);
                // A bare name is looked up on the PATH.
                let command = user.exec.as_mut().map(|exec| &mut exec.command);
                if let Some(command) = command.filter(|c| c.get().is_some_and(|c| c.contains('/')))
                {
                    command.resolve_in(folder);
                }
            }
        }
        Ok(documents)
    }
}

/// The first entry of a name wins whole: later files add nothing to it.
pub fn find<'a>(entries: &'a [Entry], name: &str) -> Option<&'a Entry> {
    entries.iter().find(|entry| entry.name == name)
}

pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<Vec<T>> {
    let mut options = serde_saphyr::Options::default();
    options.duplicate_keys = serde_saphyr::DuplicateKeyPolicy::LastWins;
    // A snippet would quote credentials.
    options.with_snippet = false;
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    Ok(serde_saphyr::from_multiple_with_options(&text, options)?)
}

fn paths(explicit: Option<&Path>) -> Vec<PathBuf> {
    if let Some(path) = explicit.filter(|path| !path.as_os_str().is_empty()) {
        return vec![path.to_owned()];
    }
    let mut paths: Vec<_> = match env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty()) {
        Some(paths) => env::split_paths(&paths).collect(),
        None => env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    };
    paths.retain(|path| path.exists());
    paths
}

/// A pipe, as in `--kubeconfig <(vault read …)`, can be read only once, so its bytes are kept.
fn contents(path: &Path) -> io::Result<Vec<u8>> {
    static PIPES: Mutex<Vec<(PathBuf, Vec<u8>)>> = Mutex::new(vec![]);
    if path.is_file() {
        return fs::read(path);
    }
    let mut pipes = PIPES.lock().expect("no holder panics");
    if let Some((_, bytes)) = pipes.iter().find(|(pipe, _)| pipe == path) {
        return Ok(bytes.clone());
    }
    fs::read(path).inspect(|bytes| pipes.push((path.to_owned(), bytes.clone())))
}

/// Certificates or a key, with words for where they come from.
#[derive(Clone)]
pub enum Pem {
    Inline { origin: String, bytes: Vec<u8> },
    File(String),
}

impl Pem {
    /// From the field `{field}-data`, or else from the file that `field` names.
    pub fn of(field: &str, data: &Text, file: &Text) -> Result<Option<Self>> {
        let Some(data) = data.get() else {
            return Ok(file.get().map(|path| Self::File(path.to_owned())));
        };
        let origin = format!("{field}-data");
        // Go's decoder skips line breaks, so `base64` without `-w0` works with kubectl.
        let bytes = BASE64_STANDARD.decode(data.split_whitespace().collect::<String>());
        let bytes = bytes.map_err(|_| anyhow!("{origin} is not base64"))?;
        Ok(Some(Self::Inline { origin, bytes }))
    }

    pub fn origin(&self) -> &str {
        match self {
            Self::Inline { origin, .. } | Self::File(origin) => origin,
        }
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        match self {
            Self::Inline { bytes, .. } => Ok(bytes.clone()),
            Self::File(path) => {
                contents(path.as_ref()).with_context(|| format!("cannot read {path}"))
            }
        }
    }
}
