//! A stand-in for every node's kubelet: it runs nothing, and writes the status that a real one would.

use std::collections::HashMap;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::TryStreamExt;
use hyper::Request;
use kube::api::WatchEvent;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::api::Api;
use crate::control_plane::ControlPlane;
use crate::objects::now;

/// What becomes of a pod once it is bound to a node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Ready,
    /// Stays in `ContainerCreating`.
    Starting,
    /// Runs, and fails its readiness probe.
    NotReady,
    CrashLoop,
    ImagePull,
    Succeeded,
    /// Its kubelet is away: the status stands still, and a deletion never finishes.
    Untouched,
}

#[derive(Clone)]
struct Rule {
    pods: String,
    node: String,
    fate: Fate,
}

/// Makes every bound pod ready and finishes its deletion, unless told otherwise.
pub struct Kubelet {
    rules: watch::Sender<Vec<Rule>>,
    task: JoinHandle<()>,
}

impl Kubelet {
    pub fn start(cluster: &ControlPlane) -> Self {
        let (rules, mut changes) = watch::channel(Vec::new());
        let mut worker =
            Worker { api: cluster.api.clone(), rules: rules.subscribe(), written: HashMap::new() };
        let task = tokio::spawn(async move {
            loop {
                tokio::select! {
                    _ = changes.changed() => {}
                    // An error is an API server that is down, or a pod that has just gone.
                    _ = worker.follow() => tokio::time::sleep(Duration::from_millis(200)).await,
                }
            }
        });
        Self { rules, task }
    }

    /// Decides the fate of present and future pods; the latest rule that matches wins.
    ///
    /// `pods` is the `namespace/name` of a pod or of its owner, or an image.
    /// Either it or `node` may be `*`.
    pub fn set(&self, pods: &str, node: &str, fate: Fate) {
        let rule = Rule { pods: pods.to_owned(), node: node.to_owned(), fate };
        self.rules.send_modify(|rules| rules.push(rule));
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        self.task.abort();
    }
}

struct Worker {
    api: Api,
    rules: watch::Receiver<Vec<Rule>>,
    /// By pod UID.
    written: HashMap<String, Fate>,
}

impl Worker {
    async fn follow(&mut self) -> Result<()> {
        let bound = "/api/v1/pods?fieldSelector=spec.nodeName!%3D";
        let list = self.api.try_get(bound).await?;
        for pod in list["items"].as_array().into_iter().flatten() {
            self.tend(pod).await?;
        }
        let watch = format!(
            "{bound}&watch=true&resourceVersion={}",
            text(&list, "/metadata/resourceVersion")
        );
        let client = self.api.client.clone();
        let mut events =
            pin!(client.request_events::<Value>(Request::get(watch).body(Vec::new())?).await?);
        while let Some(event) = events.try_next().await? {
            match event {
                WatchEvent::Added(pod) | WatchEvent::Modified(pod) => self.tend(&pod).await?,
                WatchEvent::Error(status) => bail!(status),
                WatchEvent::Deleted(_) | WatchEvent::Bookmark(_) => {}
            }
        }
        Ok(())
    }

    async fn tend(&mut self, pod: &Value) -> Result<()> {
        let (fate, uid) = (self.fate_of(pod), text(pod, "/metadata/uid"));
        let path = format!(
            "/api/v1/namespaces/{}/pods/{}",
            text(pod, "/metadata/namespace"),
            text(pod, "/metadata/name")
        );
        if fate == Fate::Untouched {
            return Ok(());
        }
        if pod["metadata"]["deletionGracePeriodSeconds"].as_i64() > Some(0) {
            let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid}});
            self.api.try_request("DELETE", &path, "application/json", &options).await?;
        } else if self.written.get(uid) != Some(&fate) {
            self.api
                .try_patch(&format!("{path}/status"), json!({"status": status(pod, fate)}))
                .await?;
            self.written.insert(uid.to_owned(), fate);
        }
        Ok(())
    }

    fn fate_of(&self, pod: &Value) -> Fate {
        let ids = ["/metadata/name", "/metadata/ownerReferences/0/name"]
            .map(|name| format!("{}/{}", text(pod, "/metadata/namespace"), text(pod, name)));
        let image = text(pod, "/spec/containers/0/image");
        let rules = self.rules.borrow();
        let rule = rules.iter().rfind(|rule| {
            (rule.pods == "*" || rule.pods == image || ids.contains(&rule.pods))
                && (rule.node == "*" || rule.node == text(pod, "/spec/nodeName"))
        });
        rule.map_or(Fate::Ready, |rule| rule.fate)
    }
}

fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

fn status(pod: &Value, fate: Fate) -> Value {
    let waiting = |reason| json!({"waiting": {"reason": reason}});
    let exited = |code, reason| json!({"terminated": {"exitCode": code, "reason": reason, "finishedAt": now()}});
    let (phase, state) = match fate {
        Fate::Ready | Fate::NotReady => ("Running", json!({"running": {"startedAt": now()}})),
        Fate::Starting | Fate::Untouched => ("Pending", waiting("ContainerCreating")),
        Fate::ImagePull => ("Pending", waiting("ImagePullBackOff")),
        Fate::CrashLoop => ("Running", waiting("CrashLoopBackOff")),
        Fate::Succeeded => ("Succeeded", exited(0, "Completed")),
    };
    let (ready, crashing) = (fate == Fate::Ready, fate == Fate::CrashLoop);
    let containers = pod["spec"]["containers"].as_array().into_iter().flatten().map(|container| {
        json!({
            "name": container["name"],
            "image": container["image"],
            "ready": ready,
            "state": state,
            "lastState": if crashing { exited(1, "Error") } else { json!({}) },
            "restartCount": if crashing { 5 } else { 0 },
        })
    });
    let conditions = ["ContainersReady", "Ready"].map(|kind| {
        let status = if ready { "True" } else { "False" };
        let mut held = pod["status"]["conditions"].as_array().into_iter().flatten();
        let unchanged = held.find(|held| held["type"] == kind && held["status"] == status);
        unchanged
            .cloned()
            .unwrap_or_else(|| json!({"type": kind, "status": status, "lastTransitionTime": now()}))
    });
    json!({
        "phase": phase,
        "startTime": pod["status"]["startTime"].as_str().map_or_else(now, str::to_owned),
        "conditions": conditions,
        "containerStatuses": containers.collect::<Vec<_>>(),
    })
}
