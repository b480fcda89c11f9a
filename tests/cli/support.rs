//! Runs the binary in a scratch folder, and builds small clusters as JSON.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_nodemuster");
/// Later than anything in the cases.
pub const AT: &str = "2027-01-01T00:00:00Z";

pub fn case(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/cases").join(name)
}

pub fn dump(name: &str) -> String {
    fs::read_to_string(case(name).join("cluster.yaml")).unwrap()
}

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A folder with this `dump` file.
    pub fn with_dump(contents: impl AsRef<[u8]>) -> Self {
        Self::new().with("dump", contents)
    }

    pub fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// `program` with no way to find a cluster.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().env("HOME", self.path()).current_dir(self.path()).stdin(Stdio::null());
        command
    }

    /// The binary with `line` for arguments. A file called `stdin` is its standard input.
    pub fn run(&self, line: &str) -> Run {
        let mut command = self.command(BINARY);
        if let Ok(file) = fs::File::open(self.path().join("stdin")) {
            command.stdin(file);
        }
        Run::of(command.args(line.split(' ')))
    }

    pub fn check(&self, more: &str) -> Run {
        self.run(format!("check -f dump --at {AT} {more}").trim_end())
    }
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("no JSON: {self:?}"))
    }

    /// The entries under `key`, each as `node name state`.
    #[track_caller]
    pub fn listed(&self, key: &str) -> Vec<String> {
        let line = |entry: &Value| {
            ["node", "name", "state"].map(|key| entry[key].as_str().unwrap_or("-")).join(" ")
        };
        self.json()[key].as_array().unwrap().iter().map(line).collect()
    }

    #[track_caller]
    pub fn prints(&self, code: i32, parts: &[&str]) {
        assert_eq!(self.code, Some(code), "{self:?}");
        parts
            .iter()
            .for_each(|part| assert!(self.out.contains(part), "no {part:?} in:\n{}", self.out));
    }

    /// Exits 2 with these words, and gives no result.
    #[track_caller]
    pub fn refuses(&self, parts: &[&str]) {
        assert_eq!((self.code, self.out.as_str()), (Some(2), ""), "{self:?}");
        parts
            .iter()
            .for_each(|part| assert!(self.err.contains(part), "no {part:?} in: {}", self.err));
    }
}

pub fn node(name: &str, labels: Value, taints: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "spec": {"taints": taints}})
}

pub fn gpu_node(name: &str) -> Value {
    node(
        name,
        json!({"pool": "gpu"}),
        json!([{"key": "pool", "value": "gpu", "effect": "NoSchedule"}]),
    )
}

pub fn daemon_set(metadata: Value, pod_spec: Value) -> Value {
    json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata, "spec": {"template": {"spec": pod_spec}}})
}

/// `kube-system/logs`, which tolerates nothing.
pub fn logs() -> Value {
    daemon_set(json!({"namespace": "kube-system", "name": "logs"}), json!({}))
}

pub fn list(items: &[Value]) -> String {
    format!("{:#}", json!({"apiVersion": "v1", "kind": "List", "items": items}))
}
