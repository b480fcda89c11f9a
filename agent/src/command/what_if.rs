//! `what-if`: what a change would do, before it is made.

use std::{path::Path, sync::Arc};

use anyhow::{Result, bail};
use nodemuster_core::{
    inventory::Inventory,
    model::{name::Name, object::Object},
    plan::what_if::{Change, what_if},
    report::{Note, NoteKind},
    words::{nearest, some_of},
};

use super::{Outcome, once::Assessment};
use crate::{
    cli::{Input, WhatIf},
    failure::failure,
    source::files::{self, Manifests, STDIN},
    wire::descriptor::Options,
};

pub async fn run(input: &Input, args: WhatIf) -> Result<Outcome> {
    let WhatIf { taint, label, nodes, apply, previous, delete, namespace, output } = args;
    let paths = input.files.iter().chain(&apply).chain(&previous);
    if paths.filter(|path| *path == Path::new(STDIN)).count() > 1 {
        bail!("standard input can be read only once; put the dump or the change in a file");
    }
    let Manifests { objects, not_understood, mut notes } = files::manifests(&apply)?;
    let previous = (!previous.is_empty()).then(|| files::manifests(&previous)).transpose()?;
    // What was passed over there cannot be seen to go.
    let of_previous =
        |note: &Note| Note { message: format!("--previous: {}", note.message), ..*note };
    notes.extend(previous.iter().flat_map(|it| &it.notes).map(of_previous));
    let options = Options { templates: true, ..Options::default() };
    let assessment = Assessment::take_with(input, options).await?;
    let inventory = &assessment.inventory;

    let mut change = Change {
        edits: [taint, label].concat(),
        nodes: nodes.unwrap_or_default(),
        objects,
        previous: previous.map(|manifests| manifests.objects),
        deletions: delete,
    };
    check_targets(&change, inventory)?;
    let mut messages = vec![];
    for object in change.objects.iter_mut().chain(change.previous.iter_mut().flatten()) {
        messages.extend(assign_namespace(object, namespace.as_deref(), inventory)?);
    }
    if !not_understood.is_empty() {
        messages.push(format!("not judged: {}", some_of(not_understood.iter(), 10)));
    }
    if !apply.is_empty() && change.objects.is_empty() {
        messages.push(
            "what is applied holds no DaemonSet, Deployment, Node, Namespace or pool definition"
                .into(),
        );
    }
    notes.extend(messages.into_iter().map(|message| Note { kind: NoteKind::Change, message }));
    notes.extend(
        assessment.report.notes.iter().filter(|note| note.kind == NoteKind::Input).cloned(),
    );

    let mut forecast = what_if(inventory, &change, &assessment.policy, assessment.now);
    for note in notes {
        if !forecast.notes.contains(&note) {
            forecast.notes.push(note);
        }
    }
    assessment.print_forecast(&forecast, output)
}

/// A change to something that is not there would open no gap, and so pass.
fn check_targets(change: &Change, inventory: &Inventory) -> Result<()> {
    if let Some(name) = change.deletions.iter().find(|name| inventory.daemon(name).is_none()) {
        let known = inventory.daemons().map(|daemon| daemon.name.as_str());
        return Err(failure(
            format!("there is no DaemonSet {name} to delete"),
            nearest(name.as_str(), known),
        ));
    }
    let applied = change
        .objects
        .iter()
        .filter_map(|object| if let Object::Node(node) = object { Some(node) } else { None });
    if !inventory.nodes().chain(applied).any(|node| change.nodes.matches(&node.labels)) {
        return Err(failure(
            format!("no node matches --nodes {}", change.nodes),
            "`kubectl get nodes --show-labels` shows the labels",
        ));
    }
    Ok(())
}

/// Many charts leave the namespace to `helm install`, and an upgrade taken for a new object in
/// `default` would be judged wrongly. Gives a note where it had to choose.
fn assign_namespace(
    object: &mut Object,
    given: Option<&str>,
    inventory: &Inventory,
) -> Result<Option<String>> {
    let (kind, name, mut known): (_, _, Vec<_>) = match object {
        Object::DaemonSet(it) => (
            "DaemonSet",
            &mut Arc::make_mut(it).name,
            inventory.daemons().map(|it| &it.name).collect(),
        ),
        Object::Deployment(it) => (
            "Deployment",
            &mut Arc::make_mut(it).name,
            inventory.deployments().map(|it| &it.name).collect(),
        ),
        _ => return Ok(None),
    };
    if !name.namespace().is_empty() {
        return Ok(None);
    }
    let own = name.name().to_owned();
    known.retain(|other| other.name() == own);
    let (namespace, note) = match (given, &known[..]) {
        (Some(given), _) => (given, None),
        (None, []) => ("default", None),
        (None, [only]) => {
            (only.namespace(), Some(format!("{own} names no namespace, and was taken for {only}")))
        }
        (None, _) => {
            let message =
                format!("the {kind} {own} names no namespace, and several have one of that name");
            return Err(failure(message, "say which with --namespace"));
        }
    };
    *name = Name::new(namespace, &own);
    Ok(note)
}
