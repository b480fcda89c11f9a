//! Objects from files, folders and standard input.

mod document;
mod json;
mod limits;
mod outline;
mod yaml;

use std::{
    fs::File,
    io::{self, Cursor, Read},
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow, bail};
use document::{Contents, Documents, Format};
use jiff::Timestamp;
use nodemuster_core::{Inventory, Note, NoteKind, Object, PodsRead, words::count};

use crate::{failure::failure, text, wire::descriptor::Options};

pub const STDIN: &str = "-";
const HOW_TO_DUMP: &str =
    "make a dump with `kubectl get nodes,namespaces,daemonsets,pods -A -o json`";

/// A cluster, as files describe it.
pub struct Dump {
    pub inventory: Inventory,
    pub notes: Vec<Note>,
    /// The time to judge it at: the one that was given, else its own, if it has one.
    pub at: Option<Timestamp>,
}

/// The cluster that `paths` describe. `at` is the time that the user gave for it.
pub fn dump(paths: &[PathBuf], at: Option<Timestamp>, options: Options) -> Result<Dump> {
    let Contents { mut objects, unreadable, .. } = read(paths, options)?;
    let notes = unreadable.first().map(|(_, first)| {
        let skipped = count(unreadable.len(), "object");
        let message =
            format!("skipped {skipped} that no verdict needs and that cannot be read: {first}");
        Note { kind: NoteKind::Input, message }
    });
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
    Ok(Dump { inventory, notes: notes.into_iter().collect(), at })
}

/// The objects in `paths`, in order.
pub fn objects(paths: &[PathBuf], options: Options) -> Result<Vec<Object>> {
    let contents = read(paths, options)?;
    match contents.unreadable.into_iter().next() {
        Some((_, flaw)) => bail!(flaw),
        None => Ok(contents.objects),
    }
}

/// Each path must hold some Kubernetes object, read or skipped.
fn read(paths: &[PathBuf], options: Options) -> Result<Contents> {
    let mut loader = Loader { options, ..Loader::default() };
    for path in paths {
        let seen = loader.contents.seen;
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
        if loader.contents.seen == seen {
            return Err(failure(
                format!("{name} holds no Kubernetes object"),
                "check that the command which made it succeeded",
            ));
        }
    }
    if let Some((kind, file)) = loader.contents.unfinished.first_key_value() {
        bail!("{file}: the {kind} is cut off: metadata.continue says that more pages follow");
    }
    Ok(loader.contents)
}

fn open(path: &Path) -> io::Result<File> {
    let file = File::open(path)?;
    limits::check_size(file.metadata()?.len()).map(|()| file)
}

#[derive(Default)]
struct Loader {
    options: Options,
    contents: Contents,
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
        let format = if is_json(&start) { Format::Json } else { Format::Yaml };
        let (contents, options) = (&mut self.contents, self.options);
        let mut documents = Documents { contents, file: name, format, options, kindless: vec![] };
        let mut splitter = json::Splitter::new(&mut documents);
        let mut reader = limits::Guard::new(Cursor::new(head).chain(rest));
        let result = match format {
            Format::Json => splitter.read(&mut reader),
            Format::Yaml => yaml::read(&mut reader, &mut splitter),
        };
        result.map_err(|flaw| anyhow!(flaw.in_file(name)))
    }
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
