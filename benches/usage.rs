//! What a process costs, as the kernel counts it. Memory is in bytes and time in seconds.

use std::ffi::OsStr;
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fs};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nodemuster_rig::Process;
use serde::{Deserialize, Serialize};

use crate::table::median;

const AS_METER: &str = "--as-meter";

pub fn resident(process: &Process) -> f64 {
    memory(process, "VmRSS:")
}

pub fn peak_resident(process: &Process) -> f64 {
    memory(process, "VmHWM:")
}

/// The part of [`resident`] that is not the program's own file, and that the kernel cannot drop.
pub fn anonymous(process: &Process) -> f64 {
    memory(process, "RssAnon:")
}

fn memory(process: &Process, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", process.pid())).expect("it runs");
    let (_, rest) = status.split_once(field).expect("it runs");
    first_number(rest) * 1024.0
}

/// Summed over its threads. `/proc/PID/stat` counts in 10 ms, more than a quiet agent uses in a minute.
pub fn cpu(process: &Process) -> f64 {
    let threads = fs::read_dir(format!("/proc/{}/task", process.pid())).expect("it runs");
    threads
        .filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("schedstat")).ok())
        .map(|counters| first_number(&counters) / 1e9)
        .sum()
}

pub fn load_average() -> f64 {
    first_number(&fs::read_to_string("/proc/loadavg").expect("the benchmark needs Linux"))
}

fn first_number(text: &str) -> f64 {
    let word = text.split_whitespace().next();
    word.and_then(|word| word.parse().ok()).expect("a number")
}

/// One run of a program, to its end.
#[derive(Deserialize, Serialize)]
pub struct Run {
    pub wall: f64,
    pub cpu: f64,
    pub peak: f64,
    pub code: Option<i32>,
    pub stdout: String,
}

impl Run {
    /// `getrusage` gives one peak for all of a process's children, so a fresh copy of this
    /// program stands between, with no other child.
    pub async fn of(program: impl AsRef<OsStr>, arguments: &[&OsStr]) -> Self {
        let meter = tokio::process::Command::new(env::current_exe().expect("its own path"))
            .arg(AS_METER)
            .arg(program)
            .args(arguments)
            .stdout(Stdio::piped())
            .spawn();
        let output = meter.expect("the meter starts").wait_with_output().await;
        serde_json::from_slice(&output.expect("the meter ends").stdout).expect("a reading")
    }
}

pub fn median_of(runs: &[Run], figure: fn(&Run) -> f64) -> f64 {
    median(runs.iter().map(figure))
}

/// The other half of [`Run::of`].
pub fn serve_as_meter_if_asked() {
    let arguments: Vec<_> = env::args_os().collect();
    let (program, arguments) = match arguments.as_slice() {
        [_, flag, program, arguments @ ..] if flag == AS_METER => (program, arguments),
        _ => return,
    };
    let start = Instant::now();
    let output = Command::new(program)
        .args(arguments)
        .stderr(Stdio::inherit())
        .output()
        .unwrap_or_else(|error| panic!("cannot run {}: {error}", program.display()));
    let wall = start.elapsed().as_secs_f64();
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).expect("its child's usage");
    let run = Run {
        wall,
        cpu: (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6,
        peak: usage.max_rss() as f64 * 1024.0,
        code: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
    };
    println!("{}", serde_json::to_string(&run).expect("plain data"));
    std::process::exit(0);
}
