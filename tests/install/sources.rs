//! What is kept in two places is the same in both.

use std::process::Command;

use nodemuster_rig::{Output, Scratch, project_root, run, tool};
use serde_json::{Value, json};

use super::chart::{self, Objects, everything, read, render};

/// Runs a shell script in the project's root, with a folder to write to in `$SCRATCH`.
async fn sh(script: &str, scratch: &Scratch) -> Output {
    let mut shell = Command::new("sh");
    shell
        .args(["-ec", script])
        .current_dir(project_root())
        .env("SCRATCH", scratch.path())
        .env("HELM", tool("helm"))
        .env("KUBECTL", tool("kubectl"));
    run(shell, "").await.exits(0)
}

#[tokio::test]
#[ignore = "needs helm and jq; run make test"]
async fn the_derived_files_are_what_scripts_manifests_writes() {
    let script = r#"
        cp -r deploy "$SCRATCH"
        scripts/manifests "$SCRATCH/deploy"
        diff -ru deploy "$SCRATCH/deploy" || { echo "run scripts/manifests"; exit 1; }
    "#;
    sh(script, &Scratch::default()).await;
}

#[tokio::test]
#[ignore = "needs helm and kubectl; run make test"]
async fn the_kustomization_is_the_charts_default_and_a_namespace() {
    let kustomized = sh(r#""$KUBECTL" kustomize deploy"#, &Scratch::default()).await;
    let mut kustomized = Objects::parse(&kustomized.stdout).0;
    for mut object in render(json!({})).await.0 {
        let labels = object["metadata"]["labels"].as_object_mut().unwrap();
        labels.remove("helm.sh/chart");
        labels.remove("app.kubernetes.io/managed-by");
        let twin = kustomized.iter().position(|twin| *twin == object);
        kustomized.remove(twin.unwrap_or_else(|| panic!("the kustomization lacks {object:#}")));
    }
    let extra: Vec<_> = kustomized.iter().map(|object| &object["kind"]).collect();
    assert_eq!(extra, ["Namespace"]);
}

#[tokio::test]
#[ignore = "needs helm; run make test"]
async fn the_chart_needs_nothing_outside_its_folder() {
    let scratch = Scratch::default();
    let script = r#"
        cp -rP deploy/helm/nodemuster "$SCRATCH"
        "$HELM" lint --strict "$SCRATCH/nodemuster"
        "$HELM" package "$SCRATCH/nodemuster" --destination "$SCRATCH"
    "#;
    sh(script, &scratch).await;
    let package = format!("nodemuster-{}.tgz", env!("CARGO_PKG_VERSION"));
    let packaged = chart::template(&scratch.path().join(package), &everything(true)).await;
    let packaged = Objects::parse(&packaged.exits(0).stdout);
    assert_eq!(packaged.0, render(everything(true)).await.0);
}

#[tokio::test]
#[ignore = "needs helm; run make test"]
async fn two_renders_are_equal_byte_for_byte() {
    let mut values = everything(true);
    values["commonLabels"] = json!({"a": "1", "b": "2", "c": "3", "d": "4"});
    values["prometheusRule"]["alertLabels"] = values["commonLabels"].clone();
    let once = async || chart::template(&chart::folder(), &values).await.exits(0).stdout;
    assert_eq!(once().await, once().await);
}

#[test]
fn the_chart_has_the_binarys_version() {
    let chart: Value = serde_saphyr::from_str(&read("deploy/helm/nodemuster/Chart.yaml")).unwrap();
    assert_eq!(chart["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(chart["appVersion"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn the_image_and_the_workflows_use_the_rust_that_the_manifest_names() {
    let rust = env!("CARGO_PKG_RUST_VERSION");
    assert!(read("Dockerfile").contains(&format!("/rust:{rust}-")));
    for workflow in ["ci", "release"] {
        let text = read(&format!(".github/workflows/{workflow}.yaml"));
        assert!(text.contains(&format!("rustup default {rust}\n")));
    }
}

#[test]
fn the_manual_lists_every_value() {
    let manual = read("docs/install.md");
    let values: Value =
        serde_saphyr::from_str(&read("deploy/helm/nodemuster/values.yaml")).unwrap();
    for (key, value) in values.as_object().unwrap() {
        let names = match value.as_object().filter(|inner| !inner.is_empty()) {
            Some(inner) => inner.keys().map(|leaf| format!("{key}.{leaf}")).collect(),
            None => vec![key.clone()],
        };
        for name in names {
            assert!(manual.contains(&format!("`{name}`")), "{name}");
        }
    }
}
