//! `scripts/tools`, with a loopback mirror standing in for the makers' download sites.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{env, thread};

use nodemuster_rig::{Output, Port, Process, Scratch, eventually, http, project_root, run, tool};

/// A machine with no tools yet, and its mirror.
struct Machine {
    scratch: Scratch,
    mirror: SocketAddr,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Machine {
    /// The mirror answers every request for checksums with the file `sums`, and any other with `release`.
    fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let machine = Self {
            scratch: Scratch::default(),
            mirror: listener.local_addr().unwrap(),
            requests: Arc::default(),
        };
        let (root, requests) = (machine.scratch.path().to_owned(), machine.requests.clone());
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let head = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = head.take_while(|line| !line.is_empty()).collect();
                let path = head[0].split(' ').nth(1).unwrap();
                requests.lock().unwrap().push(path.to_owned());
                let file = if path.to_lowercase().contains("sha256") { "sums" } else { "release" };
                let body = fs::read(root.join(file)).unwrap();
                write!(stream, "HTTP/1.0 200 OK\r\n\r\n")
                    .and_then(|()| stream.write_all(&body))
                    .unwrap();
            }
        });
        machine
    }

    fn program(&self, path: &str, says: &str) {
        let file = self.scratch.write(path, format!("#!/bin/sh\necho {says}\n"));
        fs::set_permissions(file, Permissions::from_mode(0o755)).unwrap();
    }

    async fn sh(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(self.scratch.path());
        run(shell, "").await.exits(0).stdout
    }

    async fn publish_kubectl(&self) {
        self.program("release", "downloaded");
        self.sh("sha256sum release | cut -c1-64 >sums").await;
    }

    async fn provide(&self, sources: &str, name: &str) -> Output {
        let mut tools = Command::new(project_root().join("scripts/tools"));
        tools
            .arg(name)
            .env("PATH", format!("{}:{}", self.file("path").display(), env::var("PATH").unwrap()))
            .env("no_proxy", "127.0.0.1")
            .env("NODEMUSTER_TOOLS", self.file("tools"))
            .env("NODEMUSTER_TOOL_SOURCES", sources)
            .env("NODEMUSTER_TOOL_MIRROR", format!("http://{}", self.mirror));
        run(tools, "").await
    }

    fn file(&self, name: impl AsRef<Path>) -> PathBuf {
        self.scratch.path().join(name)
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

#[tokio::test]
#[ignore = "needs Linux and curl; run make test"]
async fn copies_that_run_at_once_download_a_release_once() {
    let machine = Machine::new();
    machine.publish_kubectl().await;

    let provide = async || machine.provide("release", "kubectl").await.exits(0);
    tokio::join!(provide(), provide(), provide());

    assert_eq!(machine.sh("tools/bin/kubectl").await, "downloaded\n");
    let [checksum, file] = machine.requests().try_into().unwrap();
    assert!(file.starts_with("/dl.k8s.io/release/v"), "{file}");
    assert_eq!(checksum, format!("{file}.sha256"));
}

#[tokio::test]
#[ignore = "needs Linux and curl; run make test"]
async fn a_download_that_differs_from_its_checksum_is_refused() {
    let machine = Machine::new();
    machine.publish_kubectl().await;
    machine.program("release", "damaged");

    let refusal = machine.provide("release", "kubectl").await.exits(1);

    assert!(refusal.stderr.contains("checksum mismatch"), "{refusal:?}");
    assert!(!machine.file("tools/bin/kubectl").exists());
}

#[tokio::test]
#[ignore = "needs Linux and curl; run make test"]
async fn an_archive_is_unpacked_only_if_the_checksum_list_has_a_line_for_it() {
    let machine = Machine::new();
    machine.program("archive/etcd-linux/etcd", "unpacked");
    machine.sh("tar -czf release -C archive . && sha256sum release >sums").await;

    let refusal = machine.provide("release", "etcd").await.exits(1);
    assert!(refusal.stderr.contains("published none"), "{refusal:?}");

    let address = machine.requests().pop().unwrap();
    let name = address.rsplit('/').next().unwrap();
    machine.sh(&format!("cp release {name} && sha256sum archive/*/etcd {name} >sums")).await;
    machine.provide("release", "etcd").await.exits(0);
    assert_eq!(machine.sh("tools/bin/etcd").await, "unpacked\n");
}

#[tokio::test]
#[ignore = "needs Linux and curl; run make test"]
async fn a_program_on_path_is_taken_only_if_its_minor_version_is_the_pinned_one() {
    for (version, taken) in
        [("v1.34.9", true), ("v1.33.4", false), ("v1.341.0", false), ("v11.34.3", false)]
    {
        let machine = Machine::new();
        machine.publish_kubectl().await;
        machine.program("path/kubectl", version);

        machine.provide("path release", "kubectl").await.exits(0);

        let expected = if taken { version } else { "downloaded" };
        assert_eq!(machine.sh("tools/bin/kubectl").await.trim(), expected);
    }
}

#[tokio::test]
#[ignore = "needs Linux; run make test"]
async fn what_cannot_be_provided_is_named() {
    let machine = Machine::new();
    for (name, message) in [("kubectol", "is called kubectol"), ("busybox", "cannot get busybox")] {
        let refusal = machine.provide("path", name).await.exits(1);
        assert!(refusal.stderr.contains(message), "{refusal:?}");
    }
}

#[tokio::test]
#[ignore = "needs Alertmanager; run make test"]
async fn alertmanager_starts_by_hand_on_the_shipped_route() {
    let (scratch, port) = (Scratch::default(), Port::reserve());
    let mut alertmanager = Process::spawn(
        Command::new(tool("alertmanager"))
            .current_dir(scratch.path())
            .arg("--config.file")
            .arg(project_root().join("deploy/prometheus/alertmanager.yaml"))
            .args([
                &format!("--web.listen-address={}", port.address()),
                "--cluster.listen-address=",
            ]),
    );
    eventually("Alertmanager to be ready", async || {
        alertmanager.ensure_running().unwrap();
        http::get(port.address(), "/-/ready").await.is_ok_and(|answer| answer.status == 200)
    })
    .await;
}
