//! Taints, tolerations, selectors and affinity.

use jiff::Timestamp;
use nodemuster_core::model::{
    selector::{Operator, Requirement, Selector, Term},
    taint::{self as model, Comparison, Effect},
};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use super::{
    meta::Labels,
    scalar::{Integer, List},
};
use crate::text::checked;

/// Checked as it is read, so that an error points at the taint.
#[derive(Debug)]
pub struct Taint(pub model::Taint);

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase", expecting = "a taint with a key and an effect")]
struct TaintFields {
    key: Option<String>,
    value: Option<String>,
    effect: Option<OptionalEffect>,
    time_added: Option<Timestamp>,
}

impl<'de> Deserialize<'de> for Taint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked(deserializer, |TaintFields { key, value, effect, time_added: added }| {
            let key = key.filter(|key| !key.is_empty()).ok_or("a taint has no key")?;
            let effect = effect.and_then(|effect| effect.0);
            let effect = effect.ok_or_else(|| format!("the taint {key:?} has no effect"))?;
            Ok(Self(model::Taint { key, value: value.unwrap_or_default(), effect, added }))
        })
    }
}

impl Serialize for Taint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let model::Taint { key, value, effect, added: time_added } = self.0.clone();
        let (value, effect) = (Some(value).filter(|value| !value.is_empty()), Some(effect));
        TaintFields { key: Some(key), value, effect: Some(OptionalEffect(effect)), time_added }
            .serialize(serializer)
    }
}

#[derive(Debug)]
struct OptionalEffect(Option<Effect>);

impl<'de> Deserialize<'de> for OptionalEffect {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match String::deserialize(deserializer)?.as_str() {
            "" => Ok(Self(None)),
            effect => effect.parse().map(Some).map(Self).map_err(D::Error::custom),
        }
    }
}

impl Serialize for OptionalEffect {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.map(|effect| effect.to_string()).serialize(serializer)
    }
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", expecting = "a toleration")]
pub struct Toleration {
    key: Option<String>,
    operator: Option<String>,
    value: Option<String>,
    effect: Option<OptionalEffect>,
    toleration_seconds: Option<Integer>,
}

pub fn tolerations(tolerations: List<Toleration>) -> Vec<model::Toleration> {
    let toleration = |toleration: Toleration| model::Toleration {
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
        seconds: toleration.toleration_seconds.map(|seconds| seconds.0),
    };
    tolerations.into_iter().flatten().map(toleration).collect()
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", expecting = "a selector")]
pub struct LabelSelector {
    #[serde(default)]
    match_labels: Labels,
    match_expressions: List<Expression>,
    match_fields: List<Expression>,
}

pub fn selector(selector: Option<LabelSelector>) -> Result<Selector, String> {
    let LabelSelector { match_labels, match_expressions, .. } = selector.unwrap_or_default();
    let mut selector = Selector::from_labels(&match_labels.0);
    selector.0.extend(requirements(match_expressions)?);
    Ok(selector)
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(expecting = "a key, an operator and values")]
pub struct Expression {
    pub key: Option<String>,
    pub operator: Option<String>,
    pub values: List<Option<String>>,
}

impl Expression {
    pub fn convert(self) -> Result<Requirement, String> {
        let key = self.key.unwrap_or_default();
        let operator = match self.operator.as_deref().unwrap_or_default() {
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
        let values = self.values.into_iter().flatten().map(Option::unwrap_or_default).collect();
        Ok(Requirement { key, operator, values })
    }
}

fn requirements(expressions: List<Expression>) -> Result<Vec<Requirement>, String> {
    expressions.into_iter().flatten().map(Expression::convert).collect()
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Affinity {
    node_affinity: Option<NodeAffinity>,
}

#[derive(Debug, Deserialize, Serialize)]
struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Option<Terms>,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Terms {
    node_selector_terms: List<Option<LabelSelector>>,
}

/// The terms of the required node affinity, if there is one.
pub fn terms(affinity: Option<Affinity>) -> Result<Option<Vec<Term>>, String> {
    let term = |term: LabelSelector| {
        Ok(Term::new(requirements(term.match_expressions)?, requirements(term.match_fields)?))
    };
    let required = affinity.and_then(|affinity| affinity.node_affinity?.required);
    let terms = required.map(|required| {
        let terms = required.node_selector_terms.into_iter().flatten().flatten();
        terms.filter_map(|one| term(one).transpose()).collect()
    });
    terms.transpose()
}
