//! Kinds that a cluster may lack or a role may not allow. They cost a note and nothing more.

use std::collections::BTreeMap;

use hyper::StatusCode;
use nodemuster_core::{
    report::{Note, NoteKind},
    words::join,
};

use crate::{api::error::ApiError, source::change::Unavailable, wire::descriptor::Descriptor};

pub fn unavailable(error: &ApiError) -> Unavailable {
    match error {
        _ if error.is(StatusCode::NOT_FOUND) => Unavailable::NotInstalled,
        _ if error.is(StatusCode::FORBIDDEN) => Unavailable::Forbidden,
        _ => Unavailable::Failed(error.to_string()),
    }
}

/// One note for each cause. `verbs` are those that the role needs.
pub fn notes<'a>(
    kinds: impl IntoIterator<Item = (&'static Descriptor, &'a Unavailable)>,
    verbs: &str,
) -> Vec<Note> {
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for (kind, cause) in kinds {
        by_cause.entry(cause).or_default().push(kind.permission());
    }
    let note = |(cause, kinds)| {
        let kinds = join(kinds, ", ");
        let message = match cause {
            &Unavailable::NotInstalled => format!("not installed, so not checked: {kinds}"),
            Unavailable::Forbidden => {
                format!("forbidden, so not checked: {kinds}; ask for {verbs} across the cluster")
            }
            Unavailable::Failed(error) => format!("cannot read {kinds}: {error}"),
        };
        Note { kind: NoteKind::Input, message }
    };
    by_cause.into_iter().map(note).collect()
}
