//! Credential plugins, run by client-go's `ExecCredential` protocol.

use std::{
    io::{self, IsTerminal},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    kubeconfig::{Exec, Pem, Text, parse},
    target::Target,
    tls::Identity,
};
use crate::failure::failure;

pub struct Plugin {
    command: String,
    exec: Exec,
    is_interactive: bool,
    /// `KUBERNETES_EXEC_INFO`.
    request: String,
}

pub struct Granted {
    pub token: Option<String>,
    pub identity: Option<Identity>,
    pub expires: Option<Timestamp>,
}

impl Plugin {
    pub fn new(exec: &Exec, target: &Target) -> Result<Self> {
        let command = exec.command.get().context("the user's exec has no command")?.to_owned();
        let is_interactive = match (exec.interactive_mode.get(), io::stdin().is_terminal()) {
            (Some("Never"), _) => false,
            (Some("Always"), false) => bail!("the exec plugin {command} needs a terminal"),
            (Some("Always" | "IfAvailable") | None, has_terminal) => has_terminal,
            (Some(mode), _) => {
                bail!("interactiveMode is {mode:?}, not Never, IfAvailable or Always")
            }
        };
        let mut spec = json!({"interactive": is_interactive});
        if exec.provide_cluster_info == Some(true) {
            spec["cluster"] = cluster_info(target)?;
        }
        let version = exec.api_version.get();
        let request = json!({"apiVersion": version, "kind": "ExecCredential", "spec": spec});
        Ok(Self { command, exec: exec.clone(), is_interactive, request: request.to_string() })
    }

    /// Messages name only the command, since its arguments and its output may hold secrets.
    pub async fn run(&self) -> Result<Granted> {
        let name = &self.command;
        let mut command = Command::new(name);
        for variable in &self.exec.env {
            let field = |key| variable.get(key).and_then(Text::get).unwrap_or_default();
            command.env(field("name"), field("value"));
        }
        command
            .args(&self.exec.args)
            .env("KUBERNETES_EXEC_INFO", &self.request)
            .stdin(if self.is_interactive { Stdio::inherit() } else { Stdio::null() })
            .stderr(Stdio::inherit());
        let output = match tokio::task::spawn_blocking(move || command.output()).await? {
            Ok(output) => output,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let hint =
                    self.exec.install_hint.get().unwrap_or("install it, or correct the PATH");
                let hint = hint.split_whitespace().collect::<Vec<_>>().join(" ");
                return Err(failure(format!("the exec plugin {name} is not installed"), hint));
            }
            Err(error) => bail!("cannot run the exec plugin {name}: {error}"),
        };
        ensure!(output.status.success(), "the exec plugin {name} failed ({})", output.status);
        self.read(&output.stdout).map_err(|flaw| anyhow!("the exec plugin {name} printed {flaw}"))
    }

    fn read(&self, output: &[u8]) -> Result<Granted, &'static str> {
        let answer = parse::<Value>(output).ok().and_then(|documents| documents.into_iter().next());
        let status =
            answer.as_ref().and_then(|all| all.get("status")).ok_or("no ExecCredential")?;
        let field = |key: &str| status[key].as_str().filter(|text| !text.is_empty());
        let pem = |key| {
            let origin = format!("the {key} of the exec plugin {}", self.command);
            Some(Pem::Inline { origin, bytes: field(key)?.into() })
        };
        let identity = match (pem("clientCertificateData"), pem("clientKeyData")) {
            (Some(certificate), Some(key)) => Some(Identity { certificate, key }),
            (None, None) if field("token").is_some() => None,
            _ => return Err("neither a token nor a certificate with its key"),
        };
        let expires = field("expirationTimestamp").map(str::parse).transpose();
        let expires = expires.map_err(|_| "an expirationTimestamp that is not RFC 3339")?;
        Ok(Granted { token: field("token").map(str::to_owned), identity, expires })
    }
}

fn cluster_info(target: &Target) -> Result<Value> {
    let cluster = &target.cluster;
    let authority = target.certificate_authority()?.map(|pem| pem.read()).transpose()?;
    let is_for_plugins = |entry: &&Value| entry["name"] == "client.authentication.k8s.io/exec";
    let mut info = json!({
        "server": cluster.server.get(),
        "tls-server-name": cluster.tls_server_name.get(),
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify.filter(|&on| on),
        "certificate-authority-data": authority.map(|pem| BASE64_STANDARD.encode(pem)),
        "proxy-url": cluster.proxy_url.get(),
        "disable-compression": cluster.disable_compression.filter(|&on| on),
        "config": cluster.extensions.iter().find(is_for_plugins).map(|entry| &entry["extension"]),
    });
    if let Some(fields) = info.as_object_mut() {
        fields.retain(|key, value| !value.is_null() || key == "config");
    }
    Ok(info)
}
