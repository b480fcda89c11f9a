//! libyaml's bare scan, through PyYAML's binding, which counts the tokens in C and makes no object.

use std::path::Path;

use nodemuster_rig::tools_bin;

use crate::usage::Run;

const SCAN: &str = "
import pathlib, sys, time, yaml
root = pathlib.Path(sys.argv[1])
paths = sorted(root.rglob('*.yaml')) if root.is_dir() else [root]
start = time.process_time()
for path in paths:
    with path.open('rb') as file:
        assert yaml.cyaml.CParser(file).raw_scan() > 0
print(time.process_time() - start)
";

/// The CPU time to scan a file, or every YAML file in a folder. Python's own start is left out.
pub async fn scan(path: &Path) -> f64 {
    let python = tools_bin().with_file_name("pyyaml/bin/python");
    let run = Run::of(python, &["-c".as_ref(), SCAN.as_ref(), path.as_ref()]).await;
    run.stdout.trim().parse().expect("libyaml scans it")
}
