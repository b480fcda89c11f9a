//! Selectors, affinity and tolerations.

use nodemuster_core::{
    Comparison, Labels, Operator, Requirement, Scheduling, Selector, Term, Toleration,
};

use super::wire::{self, Expression, LabelSelector, List, Spec};

pub fn labels(labels: wire::Labels) -> Labels {
    labels.into_iter().flatten().map(|(key, value)| (key, value.unwrap_or_default())).collect()
}

/// Takes the fields that say where a pod may run out of its spec.
pub fn take(spec: &mut Spec) -> Result<Scheduling, String> {
    let required = spec.affinity.take().and_then(|affinity| affinity.node_affinity?.required);
    let terms = required.map(|required| {
        let terms = required.node_selector_terms.into_iter().flatten().flatten();
        terms.filter_map(|one| term(one).transpose()).collect()
    });
    Ok(Scheduling {
        node_name: spec.node_name.take().filter(|name| !name.is_empty()),
        node_selector: Selector::from_labels(&labels(spec.node_selector.take())),
        affinity: terms.transpose()?,
        tolerations: tolerations(spec.tolerations.take()),
    })
}

pub fn selector(selector: Option<LabelSelector>) -> Result<Selector, String> {
    let LabelSelector { match_labels, match_expressions, .. } = selector.unwrap_or_default();
    let mut selector = Selector::from_labels(&labels(match_labels));
    selector.0.extend(requirements(match_expressions)?);
    Ok(selector)
}

fn term(term: LabelSelector) -> Result<Option<Term>, String> {
    Ok(Term::new(requirements(term.match_expressions)?, requirements(term.match_fields)?))
}

fn requirements(expressions: List<Expression>) -> Result<Vec<Requirement>, String> {
    let requirement = |Expression { key, operator, values }| {
        let key = key.unwrap_or_default();
        let operator = match operator.as_deref().unwrap_or_default() {
            "In" => Operator::In,
            "NotIn" => Operator::NotIn,
            "Exists" => Operator::Exists,
            "DoesNotExist" => Operator::DoesNotExist,
            "Gt" => Operator::Gt,
            "Lt" => Operator::Lt,
            // The API refuses these, so only a file can hold one.
            other => {
                return Err(format!("the selector on {key:?} has the unknown operator {other:?}"));
            }
        };
        let values = values.into_iter().flatten().map(Option::unwrap_or_default).collect();
        Ok(Requirement { key, operator, values })
    };
    expressions.into_iter().flatten().map(requirement).collect()
}

pub fn tolerations(tolerations: List<wire::Toleration>) -> Vec<Toleration> {
    let toleration = |toleration: wire::Toleration| Toleration {
        key: toleration.key.unwrap_or_default(),
        comparison: match toleration.operator.as_deref().unwrap_or_default() {
            "" | "Equal" => Comparison::Equal,
            "Exists" => Comparison::Exists,
            "Gt" => Comparison::Gt,
            "Lt" => Comparison::Lt,
            _ => Comparison::Unknown,
        },
        value: toleration.value.unwrap_or_default(),
        effect: toleration.effect.and_then(|effect| effect.0),
        seconds: toleration.toleration_seconds,
    };
    tolerations.into_iter().flatten().map(toleration).collect()
}
