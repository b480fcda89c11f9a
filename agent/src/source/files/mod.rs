//! Objects from files, folders and standard input.

mod document;
mod json;
mod limits;
mod reading;

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Cursor, Read},
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow, bail};
use document::Document;
use nodemuster_core::{Inventory, Object, PodsRead};
use reading::Reading;
use serde_saphyr::{DuplicateKeyPolicy, Spanned};

use super::text::{self, Flaw};
use crate::{convert::Options, failure::failure};

pub const STDIN: &str = "-";
const HOW_TO_DUMP: &str =
    "make a dump with `kubectl get nodes,namespaces,daemonsets,pods -A -o json`";

/// The cluster that `paths` describe.
pub fn inventory(paths: &[PathBuf]) -> Result<Inventory> {
    let mut objects = objects(paths, Options::default())?;
    // What is said about a DaemonSet needs the DaemonSet first.
    let about_daemons: Vec<_> = objects
        .extract_if(.., |object| matches!(object, Object::Revision(_) | Object::Refusal(_)))
        .collect();
    let has_pods = objects.iter().any(|object| matches!(object, Object::Pod(_)));
    let mut inventory = Inventory::new(if has_pods { PodsRead::All } else { PodsRead::None });
    objects.into_iter().chain(about_daemons).for_each(|object| inventory.apply(object));
    if inventory.nodes().len() == 0 {
        return Err(failure("the input holds no Node, so nothing can be judged", HOW_TO_DUMP));
    }
    Ok(inventory)
}

/// The objects in `paths`, in order. Each path must hold some Kubernetes object, read or skipped.
pub fn objects(paths: &[PathBuf], options: Options) -> Result<Vec<Object>> {
    let mut loader = Loader { options, ..Loader::default() };
    for path in paths {
        let seen = loader.seen;
        let name = if path == Path::new(STDIN) {
            "standard input".into()
        } else {
            path.display().to_string()
        };
        if path == Path::new(STDIN) {
            loader.load(&name, Ok(io::stdin().lock()), false)?;
        } else if path.is_dir() {
            loader.load_folder(path)?;
        } else {
            loader.load(&name, open(path), false)?;
        }
        if loader.seen == seen {
            return Err(failure(
                format!("{name} holds no Kubernetes object"),
                "check that the command which made it succeeded",
            ));
        }
    }
    if let Some((kind, file)) = loader.unfinished.first_key_value() {
        bail!("{file}: the {kind} is cut off: metadata.continue says that more pages follow");
    }
    Ok(loader.objects)
}

fn open(path: &Path) -> io::Result<File> {
    let file = File::open(path)?;
    limits::check_size(file.metadata()?.len()).map(|()| file)
}

#[derive(Default)]
struct Loader {
    options: Options,
    objects: Vec<Object>,
    /// Objects and lists of any kind.
    seen: usize,
    /// The file of each kind of list whose last page so far was not the last.
    unfinished: BTreeMap<String, String>,
}

impl Loader {
    fn load_folder(&mut self, folder: &Path) -> Result<()> {
        let is_hidden = |entry: &walkdir::DirEntry| {
            entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        let walk = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| !is_hidden(entry)) {
            let path = entry
                .map_err(|error| anyhow!("cannot read {}: {error}", folder.display()))?
                .into_path();
            let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
            if ["yaml", "yml", "json"].iter().any(|known| extension == *known) && !path.is_dir() {
                self.load(&path.display().to_string(), open(&path), true)?;
            }
        }
        Ok(())
    }

    fn load(&mut self, name: &str, reader: io::Result<impl Read>, in_folder: bool) -> Result<()> {
        let opened = reader.and_then(text::decode).and_then(|mut reader| {
            let head = text::head(&mut reader, 64 << 10)?;
            Ok((head, reader))
        });
        let (head, rest) = opened.map_err(|error| anyhow!("cannot read {name}: {error}"))?;
        let start = String::from_utf8_lossy(&head).into_owned();
        // A must-gather also holds the output of other tools.
        if in_folder && !["apiVersion", "kind", "items"].iter().any(|word| start.contains(word)) {
            return Ok(());
        }
        if let Some((line, what)) = other_output(&start) {
            return Err(failure(
                format!("{name}, line {line}: this is {what}, not YAML or JSON"),
                HOW_TO_DUMP,
            ));
        }
        let is_json = is_json(&start);
        Reading::begin(self.options, is_json);
        let mut reader = limits::Guard::new(Cursor::new(head).chain(rest));
        let result = if is_json {
            json::read(reader, |document| self.take(name, document))
        } else {
            let mut documents = serde_saphyr::read_with_options(&mut reader, yaml_options());
            documents.try_for_each(|read| sound(read).map(|document| self.take(name, document)))
        };
        result.map_err(|flaw| anyhow!(Reading::take_breach().unwrap_or(flaw).in_file(name)))
    }

    fn take(&mut self, name: &str, mut document: Document) {
        self.seen += document.seen;
        if self.objects.is_empty() {
            // Spares a copy of what may be the whole cluster.
            std::mem::swap(&mut self.objects, &mut document.objects);
        }
        self.objects.append(&mut document.objects);
        match document.page {
            Some((kind, true)) => drop(self.unfinished.insert(kind, name.to_owned())),
            Some((kind, false)) => drop(self.unfinished.remove(&kind)),
            None => {}
        }
    }
}

fn sound(read: Result<Spanned<Document>, serde_saphyr::Error>) -> Result<Document, Flaw> {
    let Spanned { value: mut document, referenced: start, .. } = read?;
    let flaw = document
        .flaw
        .take()
        .map(|cause| Flaw { place: Some((start.line(), start.column())), cause });
    flaw.map_or(Ok(document), Err)
}

fn yaml_options() -> serde_saphyr::Options {
    let mut options = serde_saphyr::Options::default();
    options.budget = Some(limits::yaml_budget());
    options.alias_limits.max_total_replayed_events = limits::ALIASED_NODES;
    // Charts often write a label twice, and kubectl lets them.
    options.duplicate_keys = DuplicateKeyPolicy::LastWins;
    options.non_finite_float_policy = serde_saphyr::NonFiniteFloatPolicy::AsString;
    options.emit_comments = false;
    // A snippet could show a secret from a pod's environment.
    options.with_snippet = false;
    options
}

/// YAML could read JSON too, but more slowly, and not as a stream of several values.
fn is_json(start: &str) -> bool {
    let opened = start.trim_start().trim_start_matches(|c: char| c == '[' || c.is_whitespace());
    let first_key = opened.strip_prefix('{').map(str::trim_start);
    first_key.is_some_and(|key| key.is_empty() || key.starts_with(['"', '}']))
        && !start.contains("\n---")
}

/// Recognises what people pass by mistake, and gives its line.
fn other_output(start: &str) -> Option<(usize, &'static str)> {
    let (index, first) = start.lines().enumerate().find(|(_, line)| !line.trim().is_empty())?;
    let words: Vec<_> = first.split_whitespace().collect();
    let what = match words[..] {
        ["NAME" | "NAMESPACE", _, ..] => "kubectl's table output",
        ["Name:", _] if first.contains("   ") => "the output of `kubectl describe`",
        _ if start.contains('\0') => "binary data, perhaps an archive to unpack",
        _ => return None,
    };
    Some((index + 1, what))
}
