//! The one-shot commands on a live cluster.

use std::os::unix::fs::symlink;

use nodemuster_rig::*;

use super::stage::*;

fn pools(generation: &str) -> [Object; 4] {
    [
        node(&format!("worker-{generation}")).label("pool=general"),
        node(&format!("infra-{generation}")).label("node-role.kubernetes.io/infra").taint(INFRA),
        node(&format!("gpu-{generation}1")).label("pool=gpu").taint("pool=gpu:NoSchedule"),
        node(&format!("gpu-{generation}2")).label("pool=gpu").taint("pool=gpu:NoSchedule"),
    ]
}

async fn stage() -> Stage {
    let daemons = [
        daemon_set("kube-system/logs").tolerating(INFRA),
        daemon_set("kube-system/proxy").tolerating(""),
    ];
    let stage =
        Stage::new(pools("a").into_iter().chain(daemons).chain([daemon_set("shop/cache")])).await;
    stage.api.rolled_out("kube-system/logs", 2).await;
    stage.api.rolled_out("kube-system/proxy", 4).await;
    stage
}

#[tokio::test]
#[ignore = "needs a control plane; run make test"]
async fn the_one_shot_commands_agree_with_dumps_and_with_the_controller() {
    let stage = stage().await;
    the_kubectl_plugin_and_every_dump_that_kubectl_writes_give_the_live_verdicts(&stage).await;
    check_explain_and_what_if_tell_what_the_controller_then_does(&stage).await;
}

async fn check_explain_and_what_if_tell_what_the_controller_then_does(stage: &Stage) {
    let gaps = ["gpu-a1 logs missing UntoleratedTaint", "gpu-a2 logs missing UntoleratedTaint"];

    let check = stage.nodemuster(&["check", "-o", "json"]).await.exits(1).json();
    assert_eq!(summary(&check["findings"]), gaps, "shop/cache is no platform daemon");
    assert_eq!(check["placementOnly"], false);
    // A snapshot's fixes name the context that it was taken from.
    let all = stage.nodemuster(&["check", "--all", "-o", "json", "--context", "rig"]).await;
    let all = all.exits(1).json();
    assert_eq!(summary(&all["findings"]).len(), 8);

    let snapshot = stage.nodemuster(&["snapshot"]).await.exits(0).stdout;
    let snapshot = stage.scratch().write("snapshot.json", snapshot);
    let offline = ["check", "--all", "-o", "json", "-f", snapshot.to_str().unwrap()];
    assert_eq!(stage.nodemuster(&offline).await.exits(1).json()["findings"], all["findings"]);

    let blocked = stage.nodemuster(&["explain", "kube-system/logs", "--node", "gpu-a1"]).await;
    says(&blocked.stdout, &["missing", "pool=gpu:NoSchedule", "kubectl"]).unwrap();
    let healthy =
        stage.nodemuster(&["explain", "kube-system/logs", "--node", "infra-a"]).await.exits(0);
    says(&healthy.stdout, &["ready", INFRA]).unwrap();

    let upgrade = daemon_set("kube-system/logs").tolerating(INFRA).tolerating("pool=gpu");
    let upgrade = stage.scratch().write("upgrade.json", upgrade.0.to_string());
    let forecast =
        stage.nodemuster(&["what-if", "-o", "json", "--apply", upgrade.to_str().unwrap()]).await;
    assert_eq!(summary(&forecast.exits(0).json()["closed"]), gaps);

    let taint = "dedicated=web:NoExecute";
    let forecast = stage
        .nodemuster(&["what-if", "-o", "json", "--taint", taint, "--nodes", "pool=general"])
        .await;
    let opened = summary(&forecast.exits(1).json()["findings"]);
    assert_eq!(opened, ["worker-a logs missing UntoleratedTaint"]);
    stage.kubectl(&["taint", "nodes", "-l", "pool=general", taint]).await;
    eventually("the forecast to come true", async || {
        summary(&stage.nodemuster(&["check", "-o", "json"]).await.json()["findings"])
            .contains(&opened[0])
    })
    .await;
}

#[tokio::test]
#[ignore = "needs a control plane; run make test"]
async fn a_baseline_outlives_the_nodes_and_hides_no_later_fault() {
    let stage = stage().await;
    stage.nodemuster(&["check"]).await.exits(1);

    let baseline = stage.nodemuster(&["baseline"]).await.exits(0).stdout;
    stage.configure(&baseline);
    stage.nodemuster(&["check"]).await.exits(0);

    for old in pools("a") {
        stage.api.delete(&path_of(old)).await;
    }
    stage.apply(pools("b")).await;
    eventually("the new nodes to be clean and settled", async || {
        let report = stage.nodemuster(&["check", "--all", "-o", "json"]).await.exits(0).json();
        let verdicts = summary(&report["findings"]);
        verdicts.len() == 8 && !verdicts.concat().contains("settling")
    })
    .await;

    // The rule accepts one taint: neither a crash on its pool, nor another value of its key.
    stage.api.set_taints("gpu-b1", &[]).await;
    stage.kubelet.set("kube-system/logs", "gpu-b1", Fate::CrashLoop);
    stage.api.set_taints("worker-b", &["pool=general:NoSchedule"]).await;
    stage.configure(&format!("{baseline}\nsettle: 1s"));
    eventually("both faults", async || {
        let found = stage.check().await;
        let faults = ["gpu-b1 logs unready CrashLoop", "worker-b logs at-risk UntoleratedTaint"];
        anyhow::ensure!(found == faults, "it finds {found:?} under\n{baseline}");
        Ok(())
    })
    .await;
}

async fn the_kubectl_plugin_and_every_dump_that_kubectl_writes_give_the_live_verdicts(
    stage: &Stage,
) {
    let live = stage.nodemuster(&["check", "--all", "-o", "json"]).await.exits(1).json();
    let live = summary(&live["findings"]);
    assert_eq!(live.len(), 8);

    let folder = Scratch::default();
    symlink(BINARY, folder.path().join("kubectl-nodemuster")).unwrap();
    let get = "kubectl get nodes,namespaces,daemonsets,pods --all-namespaces";
    let dump = "kubectl cluster-info dump --all-namespaces";
    let check = "kubectl nodemuster check --all -o json";
    for script in [
        check.to_owned(),
        format!("{get} -o yaml | {check} -f -"),
        format!("{get} -o json --show-managed-fields >all.json && {check} -f all.json"),
        format!("{dump} --output-directory json >&2 && {check} -f json"),
        format!("{dump} --output-directory yaml -o yaml >&2 && {check} -f yaml"),
    ] {
        let mut shell = stage.command("sh");
        shell.current_dir(folder.path()).args(["-c", &format!("PATH=$PWD:$PATH; {script}")]);
        let report = run(shell, "").await.exits(1).json();
        assert_eq!(summary(&report["findings"]), live, "{script}");
    }
}
