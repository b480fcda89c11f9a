//! Prometheus with the shipped scrape config, and its query API.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use hyper::Request;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Alert, MINUTE, shipped, shortened_config};
use crate::http;
use crate::metrics::Sample;
use crate::process::{Port, Process, Scratch, run, tool};
use crate::wait::{OrPanic, eventually};

pub enum Targets {
    Static(Vec<SocketAddr>),
    /// Lists of targets, each with its value for the label `cluster`.
    Clusters(Vec<(&'static str, Vec<SocketAddr>)>),
    /// Whatever the shipped discovery finds through this kubeconfig.
    Discovered(PathBuf),
}

pub struct Prometheus {
    _process: Process,
    port: Port,
    config: Value,
    scratch: Scratch,
}

impl Prometheus {
    /// Without rules, once it has tried every target and a nodemuster has answered.
    pub async fn start(targets: Targets) -> Self {
        Self::start_with(targets, MINUTE, None).await
    }

    /// With another scrape interval, and with past samples in the OpenMetrics format.
    pub async fn start_with(targets: Targets, interval: Duration, history: Option<&str>) -> Self {
        let mut config = shortened_config(&shipped("scrape.yaml"));
        let job = &mut config["scrape_configs"][0];
        // A scrape may last no longer than the interval, and the machine may be busy.
        job["scrape_interval"] = format!("{}s", interval.as_secs()).into();
        job["scrape_timeout"] = job["scrape_interval"].clone();
        let interval = job["scrape_interval"].clone();
        let listing = |groups: Value| {
            json!({
                "job_name": "any-name",
                "scrape_interval": interval,
                "scrape_timeout": interval,
                // So that one port can stand in for many targets.
                "honor_labels": true,
                "static_configs": groups,
            })
        };
        match targets {
            Targets::Static(addresses) => *job = listing(json!([{"targets": addresses}])),
            Targets::Clusters(clusters) => {
                let group =
                    |(name, addresses)| json!({"targets": addresses, "labels": {"cluster": name}});
                *job = listing(clusters.into_iter().map(group).collect());
            }
            Targets::Discovered(kubeconfig) => {
                job["kubernetes_sd_configs"][0]["kubeconfig_file"] = json!(kubeconfig);
            }
        }

        let (scratch, port) = (Scratch::default(), Port::reserve());
        if let Some(history) = history {
            let mut promtool = Command::new(tool("promtool"));
            promtool.args(["tsdb", "create-blocks-from", "openmetrics"]);
            promtool.arg(scratch.write("history", history)).arg(scratch.path().join("data"));
            run(promtool, "").await.exits(0);
        }
        let mut process = Process::spawn(
            Command::new(tool("prometheus"))
                .arg("--config.file")
                .arg(scratch.write("config.json", config.to_string()))
                .arg("--storage.tsdb.path")
                .arg(scratch.path().join("data"))
                .arg(format!("--web.listen-address={}", port.address()))
                .arg("--web.enable-lifecycle")
                // An alert lapses after four of these, so a stalled machine needs some slack.
                .arg(format!("--rules.alert.resend-delay={}s", 5 * MINUTE.as_secs())),
        );
        super::ready(&mut process, port.address()).await;
        let prometheus = Self { _process: process, port, config, scratch };
        eventually("the first scrapes", async || {
            let targets = prometheus.targets().await;
            targets.iter().all(|target| target["health"] != "unknown")
                && !prometheus.query("nodemuster_build_info").await.is_empty()
        })
        .await;
        prometheus
    }

    /// Loads rules. They come after the first scrapes because discovery takes real seconds,
    /// which shortened rules would take for many minutes without a target.
    pub async fn load(&mut self, rules: &str, alertmanager: Option<SocketAddr>) {
        self.config["rule_files"] = json!([self.scratch.write("rules.yaml", rules)]);
        self.config["alerting"] =
            json!({"alertmanagers": [{"static_configs": [{"targets": alertmanager.as_slice()}]}]});
        self.scratch.write("config.json", self.config.to_string());
        self.post("/-/reload", &[]).await.or_panic();
        eventually("Prometheus to find Alertmanager", async || {
            alertmanager.is_none()
                || self.get("alertmanagers").await["activeAlertmanagers"][0].is_object()
        })
        .await;
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// The result of an instant query.
    pub async fn query(&self, expr: &str) -> Vec<Sample> {
        #[derive(Deserialize)]
        struct Element {
            metric: BTreeMap<String, String>,
            value: (f64, String),
        }
        let result = self.api("query", &[("query", expr)]).await["result"].take();
        let elements: Vec<Element> = serde_json::from_value(result).expect("an instant vector");
        let sample = |mut element: Element| Sample {
            name: element.metric.remove("__name__").unwrap_or_default(),
            labels: element.metric,
            value: element.value.1.parse().expect("a number"),
        };
        elements.into_iter().map(sample).collect()
    }

    /// The alerts that are firing now.
    pub async fn firing(&self) -> Vec<Alert> {
        let mut alerts = list(self.get("alerts").await["alerts"].take());
        alerts.retain(|alert| alert["state"] == "firing");
        serde_json::from_value(alerts.into()).expect("alerts have labels and annotations")
    }

    /// The active targets, as `/api/v1/targets` gives them.
    pub async fn targets(&self) -> Vec<Value> {
        list(self.get("targets").await["activeTargets"].take())
    }

    /// The `data` that `/api/v1/ENDPOINT` answers to a form, as for `query_range` or `series`.
    pub async fn api(&self, endpoint: &str, form: &[(&str, &str)]) -> Value {
        data(&self.post(&format!("/api/v1/{endpoint}"), form).await.or_panic())
    }

    /// The `data` of `/api/v1/ENDPOINT`, as for `rules`.
    pub async fn get(&self, endpoint: &str) -> Value {
        let response = http::get(self.address(), &format!("/api/v1/{endpoint}")).await;
        data(&response.or_panic().body)
    }

    async fn post(&self, path: &str, form: &[(&str, &str)]) -> Result<String> {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let request = Request::post(path)
            .header("content-type", "application/x-www-form-urlencoded")
            .body(body)?;
        let response = http::send(self.address(), request).await?;
        ensure!(response.status == 200, "{path} {form:?}: {}", response.body);
        Ok(response.body)
    }
}

fn data(body: &str) -> Value {
    let mut answer: Value = serde_json::from_str(body).expect("the API answers in JSON");
    assert_eq!(answer["status"], "success", "{body}");
    answer["data"].take()
}

fn list(value: Value) -> Vec<Value> {
    serde_json::from_value(value).expect("a list")
}
