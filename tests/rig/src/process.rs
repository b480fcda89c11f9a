//! Programs, ports and folders that do not outlive their owner.

use std::ffi::OsStr;
use std::fs::File;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::{env, fs, thread};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpSocket;

use crate::wait::{OrPanic, PATIENCE, eventually};

pub fn project_root() -> &'static Path {
    let rig = Path::new(env!("CARGO_MANIFEST_DIR"));
    rig.ancestors().nth(2).expect("the rig is in tests/rig")
}

/// Where `scripts/tools` puts its programs.
pub fn tools_bin() -> PathBuf {
    let tools = env::var_os("NODEMUSTER_TOOLS").unwrap_or_else(|| ".tools".into());
    project_root().join(tools).join("bin")
}

/// The path of a pinned program.
pub fn tool(name: &str) -> PathBuf {
    try_tool(name).or_panic()
}

pub(crate) fn try_tool(name: &str) -> Result<PathBuf> {
    let path = tools_bin().join(name);
    ensure!(path.exists(), "{} is missing; run scripts/tools", path.display());
    Ok(path)
}

/// A shell that cleans up if this process dies without unwinding, as it does on Ctrl-C.
///
/// It waits on a pipe that only the kernel closes; an orderly drop kills it first.
struct Janitor(Child);

impl Janitor {
    fn hire(script: &str, argument: impl AsRef<OsStr>) -> Self {
        let shell = Command::new("/bin/sh")
            .args(["-c", &format!("read -r _; {script}"), "janitor"])
            .arg(argument)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        Self(shell.expect("/bin/sh starts"))
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A temporary folder.
pub struct Scratch {
    folder: TempDir,
    _janitor: Janitor,
}

impl Default for Scratch {
    fn default() -> Self {
        let folder = TempDir::with_prefix("nodemuster-").expect("a temporary folder");
        // The pause lets the programs that write there die first.
        let _janitor = Janitor::hire(r#"sleep 1; rm -rf -- "$1""#, folder.path());
        Self { folder, _janitor }
    }
}

impl Scratch {
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file, with any folders above it, and returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().expect("it is inside the folder"))
            .expect("a writable folder");
        fs::write(&path, contents).expect("a writable file");
        path
    }
}

/// A free port that stays ours, also while its server is down.
///
/// The socket is bound and never listens. Linux then hands the port to no one
/// who asks for any port, yet lets a server with `SO_REUSEADDR` (Go's, tokio's) take it by number.
pub struct Port(TcpSocket);

impl Port {
    pub fn reserve() -> Self {
        Self::reserve_on(Ipv4Addr::LOCALHOST.into())
    }

    pub fn reserve_on(address: IpAddr) -> Self {
        let reserve = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind((address, 0).into()).map(|()| socket)
        };
        Self(reserve().with_context(|| format!("cannot bind {address}")).or_panic())
    }

    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().expect("the socket is bound")
    }
}

/// A program in the background, with its output in a file. A failing test prints the end of it.
pub struct Process {
    name: String,
    child: Child,
    janitor: Option<Janitor>,
    scratch: Scratch,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        Self::try_spawn(command).or_panic()
    }

    pub fn try_spawn(command: &mut Command) -> Result<Self> {
        let program = Path::new(command.get_program());
        let name = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let scratch = Scratch::default();
        let log = File::create(scratch.path().join("log"))?;
        let child = command
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()
            .with_context(|| format!("cannot start {name}"))?;
        let janitor = Some(Janitor::hire(r#"kill -KILL "-$1""#, child.id().to_string()));
        Ok(Self { name, child, janitor, scratch })
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// All that it has written to stdout and stderr.
    pub fn logs(&self) -> String {
        let bytes = fs::read(self.scratch.path().join("log")).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    fn last_words(&self) -> String {
        let logs = self.logs();
        let lines: Vec<_> = logs.lines().collect();
        lines[lines.len().saturating_sub(8)..].join("\n")
    }

    pub fn signal(&self, signal: Signal) {
        assert!(self.janitor.is_some(), "{} has exited", self.name);
        kill(Pid::from_raw(self.pid().cast_signed()), signal).expect("it is our child");
    }

    /// How it exited, if it has.
    pub fn status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().expect("it is our child")?;
        // The id is free for reuse now.
        self.janitor = None;
        Some(status)
    }

    /// Fails with the end of the log if it has exited.
    pub fn ensure_running(&mut self) -> Result<()> {
        match self.status() {
            Some(status) => bail!("{} ended with {status}:\n{}", self.name, self.last_words()),
            None => Ok(()),
        }
    }

    pub async fn wait(&mut self) -> ExitStatus {
        eventually(&format!("{} to exit", self.name), async || self.status()).await
    }

    /// Sends SIGTERM and waits.
    pub async fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::SIGTERM);
        self.wait().await
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.janitor.is_some() {
            let _ = kill(Pid::from_raw(-self.pid().cast_signed()), Signal::SIGKILL);
            let _ = self.child.wait();
        }
        if thread::panicking() {
            eprintln!("--- the end of {}'s log\n{}", self.name, self.last_words());
        }
    }
}

/// What a finished program left.
#[derive(Debug)]
pub struct Output {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Asserts the exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }
}

/// Runs a program to its end, with `stdin` as its input.
pub async fn run(command: Command, stdin: &str) -> Output {
    let description = format!("{command:?}");
    let finish = async {
        let mut child = tokio::process::Command::from(command)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let mut pipe = child.stdin.take().expect("it is piped");
        // A program may well exit without reading its input.
        let feed = async move { pipe.write_all(stdin.as_bytes()).await.ok() };
        let both = async { tokio::join!(child.wait_with_output(), feed).0 };
        anyhow::Ok(tokio::time::timeout(3 * PATIENCE, both).await??)
    };
    let output = finish.await.context(description).or_panic();
    Output {
        code: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}
