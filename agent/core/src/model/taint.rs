//! Taints, tolerations, and the tolerations that the DaemonSet controller adds.

use std::{cmp::Ordering, fmt, str::FromStr};

use jiff::Timestamp;

use super::syntax::{SyntaxError, check_key, check_value};

pub const MASTER: &str = "node-role.kubernetes.io/master";
pub const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Effect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl FromStr for Effect {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        match text {
            "NoSchedule" => Ok(Self::NoSchedule),
            "PreferNoSchedule" => Ok(Self::PreferNoSchedule),
            "NoExecute" => Ok(Self::NoExecute),
            _ => Err(SyntaxError::new(
                "effect",
                text,
                "write NoSchedule, PreferNoSchedule or NoExecute",
            )),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: Effect,
    /// `timeAdded`, which few of those who set taints fill in.
    pub added: Option<Timestamp>,
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.value.as_str() {
            "" => write!(f, "{}:{}", self.key, self.effect),
            value => write!(f, "{}={value}:{}", self.key, self.effect),
        }
    }
}

impl FromStr for Taint {
    type Err = SyntaxError;

    /// Reads `key[=value]:Effect`.
    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        let bad = |why: String| SyntaxError::new("taint", text, why);
        let (pair, effect) = text
            .split_once(':')
            .ok_or_else(|| bad("it has no effect; write KEY[=VALUE]:EFFECT".into()))?;
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        check_key(key).and(check_value(value)).map_err(bad)?;
        Ok(Self { key: key.into(), value: value.into(), effect: effect.parse()?, added: None })
    }
}

/// Some taints, as a rule names them: `key[=value][:Effect]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaintPattern {
    pub key: String,
    /// `None` matches any.
    pub value: Option<String>,
    pub effect: Option<Effect>,
}

impl TaintPattern {
    pub fn matches(&self, taint: &Taint) -> bool {
        self.key == taint.key
            && self.value.as_ref().is_none_or(|value| *value == taint.value)
            && self.effect.is_none_or(|effect| effect == taint.effect)
    }
}

impl fmt::Display for TaintPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.key)?;
        self.value.iter().try_for_each(|value| write!(f, "={value}"))?;
        self.effect.iter().try_for_each(|effect| write!(f, ":{effect}"))
    }
}

impl FromStr for TaintPattern {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        let (pair, effect) = text.split_once(':').map_or((text, None), |(a, b)| (a, Some(b)));
        let (key, value) = pair.split_once('=').map_or((pair, None), |(a, b)| (a, Some(b)));
        check_key(key)
            .and(check_value(value.unwrap_or_default()))
            .map_err(|why| SyntaxError::new("taint", text, why))?;
        let effect = effect.map(str::parse).transpose()?;
        Ok(Self { key: key.into(), value: value.map(str::to_owned), effect })
    }
}

/// A toleration's `operator`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    Exists,
    Gt,
    Lt,
    /// An operator that Kubernetes does not know, which matches nothing.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Toleration {
    /// Empty matches every key.
    pub key: String,
    pub comparison: Comparison,
    pub value: String,
    /// `None` matches every effect.
    pub effect: Option<Effect>,
    pub seconds: Option<i64>,
}

impl Toleration {
    /// The narrowest toleration of `taint`.
    pub fn of(taint: &Taint) -> Self {
        let has_value = !taint.value.is_empty();
        Self {
            key: taint.key.clone(),
            comparison: if has_value { Comparison::Equal } else { Comparison::Exists },
            value: taint.value.clone(),
            effect: Some(taint.effect),
            seconds: None,
        }
    }

    pub fn covers(&self, taint: &Taint) -> bool {
        (self.key.is_empty() || self.key == taint.key)
            && self.covers_effect(taint)
            && self.covers_value(taint)
    }

    pub(crate) fn covers_effect(&self, taint: &Taint) -> bool {
        self.effect.is_none_or(|effect| effect == taint.effect)
    }

    pub(crate) fn covers_value(&self, taint: &Taint) -> bool {
        let order = || Some(decimal(&taint.value)?.cmp(&decimal(&self.value)?));
        match self.comparison {
            Comparison::Exists => true,
            Comparison::Equal => self.value == taint.value,
            Comparison::Gt => order() == Some(Ordering::Greater),
            Comparison::Lt => order() == Some(Ordering::Less),
            Comparison::Unknown => false,
        }
    }
}

/// A plain decimal: no plus sign, no leading zero.
fn decimal(text: &str) -> Option<i64> {
    text.parse().ok().filter(|number: &i64| number.to_string() == text)
}

impl fmt::Display for Toleration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.key.is_empty() { "*" } else { &self.key })?;
        match self.comparison {
            Comparison::Exists => {}
            Comparison::Equal if self.value.is_empty() => f.write_str("=\"\"")?,
            Comparison::Equal => write!(f, "={}", self.value)?,
            Comparison::Gt => write!(f, ">{}", self.value)?,
            Comparison::Lt => write!(f, "<{}", self.value)?,
            Comparison::Unknown => f.write_str(" (unknown operator)")?,
        }
        if let Some(effect) = self.effect {
            write!(f, ":{effect}")?;
        }
        self.seconds.map_or(Ok(()), |seconds| write!(f, " for {seconds}s"))
    }
}

/// A taint that keeps a pod out or will drive it out.
#[derive(Clone, Debug, PartialEq)]
pub struct BlockingTaint {
    pub taint: Taint,
    /// Set where a timed toleration admits the pod for this many seconds.
    pub evicts_after: Option<i64>,
    /// It goes away by itself.
    pub passing: bool,
}

impl BlockingTaint {
    /// Whether no new pod can come, not even for a while.
    pub fn keeps_out(&self) -> bool {
        self.evicts_after.is_none()
    }
}

/// The tolerations of a pod that the DaemonSet controller makes from a template that has `own`.
///
/// The template alone would report every cordoned node. An added toleration takes the place of
/// its exact twin, and so drops that one's `tolerationSeconds`.
pub fn with_controller_tolerations(own: &[Toleration], host_network: bool) -> Vec<Toleration> {
    let always = [
        ("not-ready", Effect::NoExecute),
        ("unreachable", Effect::NoExecute),
        ("disk-pressure", Effect::NoSchedule),
        ("memory-pressure", Effect::NoSchedule),
        ("pid-pressure", Effect::NoSchedule),
        ("unschedulable", Effect::NoSchedule),
    ];
    let network = host_network.then_some(("network-unavailable", Effect::NoSchedule));
    let mut all = own.to_vec();
    for (condition, effect) in always.into_iter().chain(network) {
        let key = format!("node.kubernetes.io/{condition}");
        let added = Toleration::of(&Taint { key, value: String::new(), effect, added: None });
        for twin in &mut all {
            if (Toleration { seconds: None, ..twin.clone() }) == added {
                twin.seconds = None;
            }
        }
        if !all.contains(&added) {
            all.push(added);
        }
    }
    all
}

/// How a list of tolerations answers one taint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer<'a> {
    /// `PreferNoSchedule` keeps nothing out.
    Harmless,
    Tolerated(&'a Toleration),
    /// Admitted, then evicted after this many seconds.
    Timed(i64),
    Blocked,
}

/// Eviction reads only the first toleration that covers a taint, whatever later ones say.
pub fn answer<'a>(tolerations: &'a [Toleration], taint: &Taint) -> Answer<'a> {
    let first = tolerations.iter().find(|toleration| toleration.covers(taint));
    match (taint.effect, first) {
        (Effect::PreferNoSchedule, _) => Answer::Harmless,
        (_, None) => Answer::Blocked,
        (Effect::NoExecute, Some(&Toleration { seconds: Some(seconds), .. })) => {
            Answer::Timed(seconds)
        }
        (_, Some(toleration)) => Answer::Tolerated(toleration),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{seeded, toleration};

    fn daemon_answer(taint: &str, own: &[&str], host_network: bool) -> &'static str {
        let own: Vec<_> = own.iter().map(|text| toleration(text)).collect();
        match answer(&with_controller_tolerations(&own, host_network), &taint.parse().unwrap()) {
            Answer::Harmless | Answer::Tolerated(_) => "stays",
            Answer::Timed(_) => "evicted",
            Answer::Blocked => "blocked",
        }
    }

    #[test]
    fn a_taint_blocks_unless_a_toleration_covers_it() {
        let cases: [(&str, &str, &[&str], &str); 17] = [
            ("same key and value", "pool=gpu:NoSchedule", &["pool=gpu"], "stays"),
            ("another value", "pool=gpu:NoSchedule", &["pool=cpu"], "blocked"),
            ("Equal to nothing", "pool=gpu:NoSchedule", &["pool="], "blocked"),
            ("any value", "pool=gpu:NoSchedule", &["pool"], "stays"),
            ("another effect", "pool=gpu:NoExecute", &["*:NoSchedule"], "blocked"),
            ("everything", "pool=gpu:NoExecute", &["*"], "stays"),
            ("only a preference", "pool=gpu:PreferNoSchedule", &[], "stays"),
            ("a greater value", "sla=950:NoSchedule", &["sla>900"], "stays"),
            ("not a plain decimal", "sla=0950:NoSchedule", &["sla>900"], "blocked"),
            ("a cordon", "node.kubernetes.io/unschedulable:NoSchedule", &[], "stays"),
            ("added for NoExecute", "node.kubernetes.io/not-ready:NoExecute", &[], "stays"),
            ("but not its twin", "node.kubernetes.io/not-ready:NoSchedule", &[], "blocked"),
            ("timed", "db:NoExecute", &["db:NoExecute/60"], "evicted"),
            ("the first match decides", "db:NoExecute", &["*:NoExecute/60", "db"], "evicted"),
            ("either way", "db:NoExecute", &["db", "*:NoExecute/60"], "stays"),
            (
                "the controller's replaces its twin",
                "node.kubernetes.io/not-ready:NoExecute",
                &["node.kubernetes.io/not-ready:NoExecute/60"],
                "stays",
            ),
            (
                "but only an exact twin",
                "node.kubernetes.io/not-ready:NoExecute",
                &["*:NoExecute/60"],
                "evicted",
            ),
        ];
        for (why, taint, own, expected) in cases {
            assert_eq!(daemon_answer(taint, own, false), expected, "{why}");
        }
    }

    #[test]
    fn only_the_host_network_does_without_a_pod_network() {
        let taint = "node.kubernetes.io/network-unavailable:NoSchedule";
        assert_eq!(daemon_answer(taint, &[], true), "stays");
        assert_eq!(daemon_answer(taint, &[], false), "blocked");
    }

    #[test]
    fn a_malformed_taint_is_refused() {
        for text in ["pool=gpu", "pool:", ":NoSchedule", "pool:noschedule", "a=b=c:NoExecute"] {
            assert!(text.parse::<Taint>().is_err(), "{text}");
        }
    }

    const TAINT: &str = "(x\\.io/)?[ab](=[a12])?:(NoSchedule|PreferNoSchedule|NoExecute)";
    const TOLERATION: &str = "([ab*]|[ab][=<>][a12])(:NoSchedule|:NoExecute(/60)?)?";

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_taint_prints_as_it_was_written(text in TAINT) {
            prop_assert_eq!(text.parse::<Taint>().unwrap().to_string(), text);
        }

        #[test]
        fn parsing_never_panics(text in "\\PC{0,12}:?(NoExecute)?") {
            let _ = text.parse::<Taint>();
        }

        #[test]
        fn one_more_toleration_never_keeps_a_pod_out(
            taint in TAINT,
            own in prop::collection::vec(TOLERATION, 0..4),
            extra in TOLERATION,
        ) {
            let mut own: Vec<&str> = own.iter().map(String::as_str).collect();
            let before = daemon_answer(&taint, &own, false);
            own.push(&extra);
            prop_assert!(before == "blocked" || daemon_answer(&taint, &own, false) == before);
        }

        #[test]
        fn the_narrowest_toleration_covers_no_other_key_or_effect(one in TAINT, other in TAINT) {
            let (one, other): (Taint, Taint) = (one.parse().unwrap(), other.parse().unwrap());
            let narrowest = Toleration::of(&one);
            prop_assert!(narrowest.covers(&one));
            prop_assert!(!narrowest.covers(&other) || (one.key, one.effect) == (other.key, other.effect));
        }
    }
}
