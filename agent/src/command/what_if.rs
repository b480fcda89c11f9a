//! `what-if`: what a change would do, before it is made.

use std::{path::Path, sync::Arc};

use anyhow::{Result, bail};
use nodemuster_core::{
    Inventory, Name, Note, NoteKind, Object,
    change::{Change, what_if},
};

use super::{Outcome, once::Assessment};
use crate::{
    cli::{Input, WhatIf},
    failure::failure,
    source::files::{self, STDIN},
};

pub async fn run(input: &Input, args: WhatIf) -> Result<Outcome> {
    let WhatIf { taint, label, nodes, apply, namespace, output } = args;
    if input.files.iter().chain(&apply).filter(|path| *path == Path::new(STDIN)).count() > 1 {
        bail!("standard input can be read only once; put the dump or the change in a file");
    }
    let files::Manifests { mut objects, not_understood, notes: on_files } =
        files::manifests(&apply)?;
    let assessment = Assessment::take(input).await?;
    let mut notes = assign_namespaces(&mut objects, namespace.as_deref(), &assessment.inventory)?;
    notes.extend(on_files);
    if !not_understood.is_empty() {
        let message =
            format!("not judged: {}", nodemuster_core::words::some_of(not_understood.iter(), 10));
        notes.push(Note { kind: NoteKind::Change, message });
    }
    if !apply.is_empty()
        && !objects
            .iter()
            .any(|o| matches!(o, Object::DaemonSet(_) | Object::Node(_) | Object::Namespace(_)))
    {
        notes.push(Note {
            kind: NoteKind::Change,
            message: "what is applied holds no DaemonSet, Node or Namespace".into(),
        });
    }
    let change = Change {
        edits: [taint, label].concat(),
        nodes: nodes.unwrap_or_default(),
        objects,
        ..Change::default()
    };
    if !assessment.inventory.nodes().any(|node| change.nodes.matches(&node.labels)) {
        return Err(failure(
            format!("no node matches --nodes {}", change.nodes),
            "`kubectl get nodes --show-labels` shows the labels",
        ));
    }

    let mut forecast = what_if(&assessment.inventory, &change, &assessment.policy, assessment.now);
    forecast.notes.append(&mut notes);
    assessment.print_forecast(&forecast, output)
}

/// Many charts leave the namespace to `helm install`, and an upgrade taken for a new DaemonSet in
/// `default` would be judged wrongly.
fn assign_namespaces(
    objects: &mut [Object],
    given: Option<&str>,
    inventory: &Inventory,
) -> Result<Vec<Note>> {
    let mut notes = vec![];
    for object in objects {
        let Object::DaemonSet(daemon) = object else { continue };
        if !daemon.name.namespace().is_empty() {
            continue;
        }
        let name = daemon.name.name().to_owned();
        let namesakes =
            inventory.daemons().map(|known| &known.name).filter(|known| known.name() == name);
        let namespace = match (given, &namesakes.collect::<Vec<_>>()[..]) {
            (Some(given), _) => given,
            (None, []) => "default",
            (None, [only]) => {
                notes.push(Note {
                    kind: NoteKind::Change,
                    message: format!("{name} names no namespace, and was taken for {only}"),
                });
                only.namespace()
            }
            (None, _) => {
                let message = format!(
                    "the DaemonSet {name} names no namespace, and several have one of that name"
                );
                return Err(failure(message, "say which with --namespace"));
            }
        };
        Arc::make_mut(daemon).name = Name::new(namespace, &name);
    }
    Ok(notes)
}
