//! The config file: its shape, its schema, and the policy that it stands for.

mod load;
mod scalar;

pub use load::{Reloader, load};
use nodemuster_core::{Ignore, Pattern, Policy, Reason, Require, Selector, Target};
pub use scalar::Text;
use scalar::{Day, Settle, TaintKey};
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// nodemuster's configuration. Every key is optional.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping of config keys")]
#[schemars(title = "nodemuster config")]
pub struct Config {
    /// How long a daemon may take to arrive or leave before that is a gap. The default is 10m.
    #[serde(skip_serializing_if = "Option::is_none")]
    settle: Option<Text<Settle>>,
    /// Which DaemonSets are judged, on top of the default rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    platform: Option<Platform>,
    /// Keys of taints that go away by themselves, on top of the built-in ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    passing_taints: Option<Vec<Text<TaintKey>>>,
    /// Jobs and pods that count as helpers, on top of the built-in ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    helpers: Option<Vec<Text<Pattern>>>,
    /// Daemons that must run, whatever their own specs say.
    #[serde(skip_serializing_if = "Option::is_none")]
    require: Option<Vec<RequireRule>>,
    /// Gaps that are accepted. These win over `require`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Vec<IgnoreRule>>")]
    pub ignore: Option<Vec<Checked>>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Platform {
    /// DaemonSets to judge as well.
    #[serde(skip_serializing_if = "Option::is_none")]
    include: Option<Vec<Text<Pattern>>>,
    /// DaemonSets to leave alone. These win over `include`.
    #[serde(skip_serializing_if = "Option::is_none")]
    exclude: Option<Vec<Text<Pattern>>>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RequireRule {
    /// DaemonSets or static pods, of which one must run on each of the nodes.
    daemonset: Text<Pattern>,
    /// The nodes that need it. Absent means every node.
    #[serde(skip_serializing_if = "Option::is_none")]
    nodes: Option<Text<Selector>>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("oneOf" = [
    {"required": ["daemonset"]},
    {"required": ["helper"], "not": {"required": ["nodes"]}},
]))]
pub struct IgnoreRule {
    /// The DaemonSets whose gaps are accepted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub daemonset: Option<Text<Pattern>>,
    /// The Jobs or pods that may stay unplaceable.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub helper: Option<Text<Pattern>>,
    /// The nodes on which they are accepted. Absent means every node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<Text<Selector>>,
    /// The reasons for which they are accepted. Absent means any.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub reasons: Option<Vec<Text<Reason>>>,
    /// Why this is acceptable.
    #[schemars(required, regex(pattern = r"\S"))]
    pub because: Option<String>,
    /// The last day on which the rule holds, in UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Text<Day>>,
}

/// An `ignore` rule whose keys fit together: as written, and as meant.
#[derive(Clone, Debug)]
pub struct Checked(pub IgnoreRule, Ignore);

impl<'de> Deserialize<'de> for Checked {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::source::checked(deserializer, |written: IgnoreRule| {
            let IgnoreRule { daemonset, helper, nodes, reasons, because, until } = written.clone();
            let target = match (daemonset, helper, nodes) {
                (Some(name), None, nodes) => {
                    Target::Daemon { name: name.0, nodes: selector(nodes) }
                }
                (None, Some(name), None) => Target::Helper(name.0),
                (None, Some(_), Some(_)) => {
                    return Err("a helper has no node, so its rule takes no `nodes`".into());
                }
                _ => return Err("an ignore rule needs either `daemonset` or `helper`".into()),
            };
            if reasons.as_ref().is_some_and(Vec::is_empty) {
                return Err("`reasons` is empty; leave it out to accept any reason".into());
            }
            let because = because.filter(|because| !because.trim().is_empty());
            let because = because
                .ok_or("an ignore rule needs `because`, to say why the gap is acceptable")?;
            Ok(Self(
                written,
                Ignore {
                    target,
                    reasons: values(reasons),
                    because,
                    until: until.map(|day| day.0.0),
                },
            ))
        })
    }
}

impl Serialize for Checked {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

fn values<T>(list: Option<Vec<Text<T>>>) -> Vec<T> {
    list.into_iter().flatten().map(|text| text.0).collect()
}

fn selector(nodes: Option<Text<Selector>>) -> Selector {
    nodes.map(|text| text.0).unwrap_or_default()
}

impl Config {
    pub fn policy(&self) -> Policy {
        let Self { settle, platform, passing_taints, helpers, require, ignore } = self.clone();
        let Platform { include, exclude } = platform.unwrap_or_default();
        let require = require.into_iter().flatten();
        Policy {
            settle: settle.map_or(Policy::default().settle, |settle| settle.0.0),
            include: values(include),
            exclude: values(exclude),
            passing_taints: values(passing_taints).into_iter().map(|key| key.0).collect(),
            helpers: values(helpers),
            require: require
                .map(|rule| Require { daemon: rule.daemonset.0, nodes: selector(rule.nodes) })
                .collect(),
            ignore: ignore.into_iter().flatten().map(|rule| rule.1).collect(),
        }
    }

    /// Draft 7, which Helm and most editors read.
    pub fn schema() -> Schema {
        let settings = schemars::generate::SchemaSettings::draft07()
            .with(|settings| settings.inline_subschemas = true);
        settings.into_generator().into_root_schema_for::<Self>()
    }
}
