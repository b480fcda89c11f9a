//! Clusters modelled on public bug reports.

use std::fs;

use regex_lite::Regex;
use serde_json::Value;

use super::support::{BINARY, Folder, Run, case};

/// An expected value that is a list allows any of its members.
fn agrees(expected: &Value, found: &Value) -> bool {
    let mut fields = expected.as_object().unwrap().iter();
    fields.all(|(key, want)| {
        want.as_array().map_or(*want == found[key], |any| any.contains(&found[key]))
    })
}

#[test]
fn every_case_gives_exactly_its_expected_findings() {
    let folders = fs::read_dir(case("")).unwrap().map(|entry| entry.unwrap().path());
    let folders: Vec<_> = folders.filter(|path| path.is_dir()).collect();
    assert!(folders.len() >= 48);
    for folder in folders {
        let expected: Value =
            serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
        let scratch = Folder::new();
        let mut command = scratch.command(BINARY);
        command.current_dir(&folder).args(["check", "-f", "cluster.yaml", "-o", "json"]);
        command.args(["--at", expected["at"].as_str().unwrap()]);
        if folder.join("config.yaml").exists() {
            command.args(["--config", "config.yaml"]);
        }
        let run = Run::of(&mut command);
        let report = run.json();
        let (wanted, found) =
            (expected["findings"].as_array().unwrap(), report["findings"].as_array().unwrap());
        let all_found = wanted.iter().all(|want| found.iter().any(|finding| agrees(want, finding)));
        assert!(all_found && wanted.len() == found.len(), "{folder:?}: {found:#?}");

        let texts = |fields: &[&str]| {
            found
                .iter()
                .flat_map(|it| fields.iter().map(|field| it[field].to_string()))
                .collect::<String>()
        };
        let (said, fixes) =
            (texts(&["message", "hints"]) + &report["notes"].to_string(), texts(&["fix"]));
        for (key, text, must) in
            [("says", &said, true), ("neverSays", &said, false), ("neverFix", &fixes, false)]
        {
            for pattern in expected[key].as_array().into_iter().flatten() {
                let pattern = Regex::new(&format!("(?i){}", pattern.as_str().unwrap())).unwrap();
                assert_eq!(pattern.is_match(text), must, "{folder:?} {key} {pattern}: {text}");
            }
        }
        assert_eq!(run.code, Some(i32::from(!wanted.is_empty())), "{folder:?}");
    }
}
