//! The fingerprints of a workload's whole pod template, by which `what-if` sees a rollout.

use std::sync::Arc;

use nodemuster_core::model::{object::Object, template::Template};
use serde_json::{Value, json};

/// Holds them in a snapshot, whose templates are cut down.
const ANNOTATION: &str = "nodemuster/template";

/// Gives a DaemonSet or a Deployment, and its `slim` copy, the fingerprints of the template in `text`.
pub fn attach(object: &mut Object, slim: Option<&mut Value>, text: &str) {
    let field = match object {
        Object::DaemonSet(daemon) => &mut Arc::make_mut(daemon).template,
        Object::Deployment(deployment) => &mut Arc::make_mut(deployment).template,
        _ => return,
    };
    let mut whole: Value = serde_json::from_str(text).unwrap_or_default();
    let stored = whole["metadata"]["annotations"][ANNOTATION].as_str();
    let stored = stored.and_then(|text| serde_json::from_str(text).ok()).map(Template);
    let template = stored.unwrap_or_else(|| {
        read_octal_modes(&mut whole);
        Template::of(&whole["spec"]["template"])
    });
    if let Some(slim) = slim {
        slim["metadata"]["annotations"][ANNOTATION] = json!(template.0).to_string().into();
    }
    *field = Some(template);
}

/// A manifest's `defaultMode: 0644` is 420 on the API server.
fn read_octal_modes(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(read_octal_modes),
        Value::Object(fields) => {
            for (key, value) in fields {
                let digits = value.as_str().filter(|_| key == "defaultMode" || key == "mode");
                let digits =
                    digits.and_then(|text| text.strip_prefix("0o").or(text.strip_prefix('0')));
                match digits.and_then(|digits| u32::from_str_radix(digits, 8).ok()) {
                    Some(mode) => *value = mode.into(),
                    None => read_octal_modes(value),
                }
            }
        }
        _ => {}
    }
}
