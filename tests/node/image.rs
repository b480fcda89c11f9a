//! Images, built by buildah with no daemon and no registry.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use nodemuster_rig::{Scratch, project_root, run, tool};
use serde_json::{Value, json};

/// Names a binary to take as it is, which spares a release build.
pub const STATIC_BINARY: &str = "NODEMUSTER_STATIC_BINARY";
/// An image whose one process sleeps: each pod's sandbox, and every daemon but nodemuster.
pub const SLEEPER: &str = "localhost/sleeper:1";

const ARCH: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };

/// Builds it as the Dockerfile's own build stage does, whose base image would need a registry.
pub fn static_binary() -> PathBuf {
    if let Some(given) = env::var_os(STATIC_BINARY) {
        return project_root().join(given);
    }
    let built = Command::new(project_root().join("scripts/image-binary")).status();
    assert!(built.unwrap().success(), "scripts/image-binary failed");
    project_root().join("dist").join(ARCH).join("nodemuster")
}

pub struct Image {
    name: String,
    scratch: Scratch,
}

impl Image {
    pub async fn nodemuster(name: &str, binary: &Path) -> Self {
        let dockerfile = fs::read_to_string(project_root().join("Dockerfile")).unwrap();
        let notices = run(Command::new(project_root().join("scripts/notices")), "").await.exits(0);
        let files = [
            (format!("dist/{ARCH}/nodemuster"), fs::read(binary).unwrap()),
            (format!("dist/{ARCH}/THIRD-PARTY-NOTICES"), notices.stdout.into_bytes()),
        ];
        Self::build(name, &dockerfile, &files, &["--target=prebuilt"]).await
    }

    pub async fn sleeper() -> Self {
        // As process 1 it would ignore SIGTERM, and each deletion would take the whole grace period.
        let dockerfile = r#"
            FROM scratch
            COPY --chmod=755 busybox /busybox
            STOPSIGNAL SIGKILL
            ENTRYPOINT ["/busybox", "sleep", "86400"]
        "#;
        let files = [("busybox".into(), fs::read(tool("busybox")).unwrap())];
        Self::build(SLEEPER, dockerfile, &files, &[]).await
    }

    async fn build(
        name: &str,
        dockerfile: &str,
        files: &[(String, Vec<u8>)],
        flags: &[&str],
    ) -> Self {
        let image = Self { name: name.to_owned(), scratch: Scratch::default() };
        let policy = json!({"default": [{"type": "insecureAcceptAnything"}]});
        let write = |name: &str, contents: &[u8]| image.scratch.write(name, contents);
        write("policy.json", policy.to_string().as_bytes());
        write("context/Dockerfile", dockerfile.as_bytes());
        for (path, contents) in files {
            write(&format!("context/{path}"), contents);
        }

        let platform = format!("--platform=linux/{ARCH}");
        let fixed = ["--isolation=chroot", "--format=docker", "--pull-never"];
        let named = [&platform, "--tag", name, "context"];
        image.buildah("bud", &[&fixed, flags, &named].concat()).await;
        image.buildah("push", &[name, "oci:layout"]).await;
        let archive = format!("docker-archive:image.tar:{name}");
        image.buildah("push", &[name, &archive]).await;
        image
    }

    async fn buildah(&self, verb: &str, arguments: &[&str]) {
        let mut command = Command::new(tool("buildah"));
        command
            .current_dir(self.scratch.path())
            .arg(format!("--root={}", self.file("storage").display()))
            .arg(format!("--runroot={}", self.file("run").display()))
            .args(["--storage-driver=vfs", verb])
            .arg("--signature-policy=policy.json")
            .args(arguments);
        run(command, "").await.exits(0);
    }

    pub fn archive(&self) -> PathBuf {
        self.file("image.tar")
    }

    /// The bytes that a node pulls.
    pub fn compressed_size(&self) -> u64 {
        let sizes = self.layers().into_iter().map(|layer| {
            let kind = layer["mediaType"].as_str().unwrap();
            assert!(kind.ends_with("gzip"), "{} has a {kind}", self.name);
            layer["size"].as_u64().unwrap()
        });
        sizes.sum()
    }

    /// Every file in it, sorted.
    pub async fn files(&self) -> Vec<String> {
        let mut files = Vec::new();
        for layer in self.layers() {
            let mut tar = Command::new("tar");
            tar.arg("-tzf").arg(self.blob(&layer));
            let listing = run(tar, "").await.exits(0).stdout;
            files.extend(listing.lines().map(str::to_owned));
        }
        files.sort();
        files
    }

    fn layers(&self) -> Vec<Value> {
        let read = |path| serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap();
        let index = read(self.file("layout/index.json"));
        let manifest = read(self.blob(&index["manifests"][0]));
        manifest["layers"].as_array().unwrap().clone()
    }

    fn blob(&self, descriptor: &Value) -> PathBuf {
        let digest = descriptor["digest"].as_str().unwrap();
        self.file("layout/blobs").join(digest.replace(':', "/"))
    }

    fn file(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }
}
