//! The API as paths and JSON: far cheaper than a kubectl for each step.

use std::path::Path;

use anyhow::{Context, Result};
use hyper::Request;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::{Value, json};

use crate::objects::{object, ready_condition};
use crate::wait::{OrPanic, PATIENCE};

#[derive(Clone)]
pub struct Api {
    pub client: Client,
}

/// The object's own path, such as `/api/v1/nodes/infra-1`.
pub fn path_of(object: impl Into<Value>) -> String {
    let object = object.into();
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
    let version = text("/apiVersion").expect("an object has an apiVersion");
    let root = if version.contains('/') { "apis" } else { "api" };
    let scope =
        text("/metadata/namespace").map(|name| format!("namespaces/{name}/")).unwrap_or_default();
    let kind = text("/kind").expect("an object has a kind").to_lowercase();
    let plural = match kind.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None if kind.ends_with('s') => format!("{kind}es"),
        None => format!("{kind}s"),
    };
    let name = text("/metadata/name").expect("an object has a name");
    format!("/{root}/{version}/{scope}{plural}/{name}")
}

impl Api {
    pub async fn try_connect(kubeconfig: &Path) -> Result<Self> {
        let kubeconfig = Kubeconfig::read_from(kubeconfig)?;
        let mut config =
            Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
        config.disable_compression = true;
        config.proxy_url = None;
        Ok(Self { client: config.try_into()? })
    }

    /// Any request. An answer that is not JSON comes back as a string.
    pub async fn try_request(
        &self,
        method: &str,
        path: &str,
        content_type: &str,
        body: &Value,
    ) -> Result<Value> {
        let body = if body.is_null() { Vec::new() } else { serde_json::to_vec(body)? };
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header("content-type", content_type)
            .body(body)?;
        let answer = async {
            anyhow::Ok(tokio::time::timeout(PATIENCE, self.client.request_text(request)).await??)
        };
        let text = answer.await.with_context(|| format!("{method} {path}"))?;
        Ok(serde_json::from_str(&text).unwrap_or(Value::String(text)))
    }

    pub async fn try_get(&self, path: &str) -> Result<Value> {
        self.try_request("GET", path, "application/json", &Value::Null).await
    }

    pub async fn get(&self, path: &str) -> Value {
        self.try_get(path).await.or_panic()
    }

    pub async fn list(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.get(path).await["items"].take()).expect("a list has items")
    }

    pub async fn post(&self, path: &str, body: impl Into<Value>) -> Value {
        self.try_request("POST", path, "application/json", &body.into()).await.or_panic()
    }

    /// Creates the object, status and all, or else makes it so as a server-side apply does.
    pub async fn apply(&self, object: impl Into<Value>) -> Value {
        let object = object.into();
        let path = path_of(object.clone());
        let request = if object["kind"] == "Node" && self.try_get(&path).await.is_err() {
            self.try_request("POST", "/api/v1/nodes", "application/json", &object).await
        } else {
            // Under any other name it would be taken for an operator, which undoes patches.
            let path = format!("{path}?fieldManager=kubectl&force=true");
            self.try_request("PATCH", &path, "application/apply-patch+yaml", &object).await
        };
        request.or_panic()
    }

    pub async fn apply_all(&self, objects: impl IntoIterator<Item = impl Into<Value>>) {
        for object in objects {
            self.apply(object).await;
        }
    }

    /// A strategic merge patch.
    pub async fn try_patch(&self, path: &str, patch: Value) -> Result<Value> {
        self.try_request("PATCH", path, "application/strategic-merge-patch+json", &patch).await
    }

    pub async fn patch(&self, path: &str, patch: Value) -> Value {
        self.try_patch(path, patch).await.or_panic()
    }

    /// Deletes as kubectl does, dependants included, and does not wait.
    pub async fn delete(&self, path: &str) {
        let options = json!({"propagationPolicy": "Background"});
        self.try_request("DELETE", path, "application/json", &options).await.or_panic();
    }

    /// Replaces all of the node's taints with these, each `key[=value]:Effect`.
    pub async fn set_taints(&self, node: &str, taints: &[&str]) {
        let tainted =
            taints.iter().fold(object("v1", "Node", node), |node, taint| node.taint(taint));
        let patch = json!({"spec": {"taints": tainted.0["spec"]["taints"]}});
        self.patch(&path_of(tainted), patch).await;
    }

    /// Turns the node's Ready condition `True`, `False` or `Unknown`.
    pub async fn set_node_ready(&self, node: &str, status: &str) {
        let patch = json!({"status": {"conditions": [ready_condition(status)]}});
        self.patch(&format!("/api/v1/nodes/{node}/status"), patch).await;
    }

    /// The pods that the DaemonSet or Job `namespace/name` owns.
    pub async fn pods_of(&self, owner: &str) -> Vec<Value> {
        let (namespace, name) = owner.split_once('/').expect("namespace/name");
        let mut pods = self.list(&format!("/api/v1/namespaces/{namespace}/pods")).await;
        pods.retain(|pod| pod["metadata"]["ownerReferences"][0]["name"] == name);
        pods
    }

    /// Waits until the controller counts `pods` up-to-date, available pods of the DaemonSet, and wants no more.
    pub async fn rolled_out(&self, daemon_set: &str, pods: usize) {
        let path = path_of(object("apps/v1", "DaemonSet", daemon_set));
        crate::eventually(&format!("{pods} ready pods of {daemon_set}"), async || {
            let current = self.get(&path).await;
            let status = &current["status"];
            let counts = ["desiredNumberScheduled", "updatedNumberScheduled", "numberAvailable"];
            anyhow::ensure!(
                status["observedGeneration"] == current["metadata"]["generation"]
                    && counts
                        .iter()
                        .all(|count| status[count].as_u64().unwrap_or(0) == pods as u64),
                "its status is {status}"
            );
            Ok(())
        })
        .await;
    }

    /// The `events.k8s.io` Events with this reason, in all namespaces.
    pub async fn events(&self, reason: &str) -> Vec<Value> {
        self.list(&format!("/apis/events.k8s.io/v1/events?fieldSelector=reason%3D{reason}")).await
    }
}
