//! The control plane's store, which can be frozen, backed up and restored.

use std::fs;
use std::process::Command;

use anyhow::Result;
use nix::sys::signal::Signal;

use crate::process::{Port, Process, Scratch, run, try_tool};
use crate::wait::OrPanic;

pub struct Etcd {
    // Fields drop in this order: the process goes before its ports and files.
    process: Option<Process>,
    clients: Port,
    peers: Port,
    scratch: Scratch,
}

impl Etcd {
    pub(crate) fn start() -> Result<Self> {
        let mut etcd = Self {
            process: None,
            clients: Port::reserve(),
            peers: Port::reserve(),
            scratch: Scratch::default(),
        };
        etcd.process = Some(etcd.spawn()?);
        Ok(etcd)
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.clients.address())
    }

    /// Its connections stay open and carry nothing, as over a link that drops every packet.
    pub fn freeze(&self) {
        self.signal(Signal::SIGSTOP);
    }

    pub fn thaw(&self) {
        self.signal(Signal::SIGCONT);
    }

    /// Copies its folder, for [`ControlPlane::restore_backup`](crate::ControlPlane::restore_backup).
    pub async fn back_up(&self) {
        let mut copy = Command::new("cp");
        copy.current_dir(self.scratch.path()).args(["-R", "data", "backup"]);
        self.freeze();
        run(copy, "").await.exits(0);
        self.thaw();
    }

    pub(crate) fn restore_backup(&mut self) {
        self.process = None;
        let [data, backup] = ["data", "backup"].map(|name| self.scratch.path().join(name));
        fs::remove_dir_all(&data).expect("its folder is ours");
        fs::rename(backup, data).expect("there is a backup");
        self.process = Some(self.spawn().or_panic());
    }

    fn signal(&self, signal: Signal) {
        self.process.as_ref().expect("it runs").signal(signal);
    }

    fn spawn(&self) -> Result<Process> {
        let (clients, peers) = (self.url(), format!("http://{}", self.peers.address()));
        Process::try_spawn(
            Command::new(try_tool("etcd")?)
                .current_dir(self.scratch.path())
                .env("ETCD_UNSUPPORTED_ARCH", "arm64")
                .args(["--data-dir=data", "--unsafe-no-fsync"])
                // Without it, etcd 3.4 fails every watch that names no resourceVersion.
                // Each notice goes to every kind's cache, so more of them cost an idle server dear.
                .arg("--experimental-watch-progress-notify-interval=1s")
                .args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients])
                .args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers])
                .arg(format!("--initial-cluster=default={peers}")),
        )
    }
}
