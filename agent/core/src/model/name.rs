//! Names of namespaced objects, and the globs that the config matches them with.

use std::{
    collections::BTreeMap,
    fmt,
    str::FromStr,
    sync::{Arc, OnceLock},
};

use globset::Glob;
use regex_lite::Regex;

use super::syntax::SyntaxError;

/// `namespace/name`. Cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(Arc<str>);

impl Name {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self([namespace, name].join("/").into())
    }

    pub fn namespace(&self) -> &str {
        self.0.split_once('/').map_or("", |(namespace, _)| namespace)
    }

    pub fn name(&self) -> &str {
        self.0.split_once('/').map_or(&self.0, |(_, name)| name)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether the namespace is one that, by convention, holds the platform.
    pub fn in_system_namespace(&self) -> bool {
        let namespace = self.namespace();
        namespace.starts_with("kube-")
            || namespace.starts_with("openshift-")
            || namespace.ends_with("-system")
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl FromStr for Name {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        match text.split('/').collect::<Vec<_>>()[..] {
            [namespace, name] if !namespace.is_empty() && !name.is_empty() => {
                Ok(Self::new(namespace, name))
            }
            _ => Err(SyntaxError::new("name", text, "write NAMESPACE/NAME")),
        }
    }
}

/// A glob over `namespace/name`. `*` also matches the slash, so `*` alone is everything.
#[derive(Clone, Debug)]
pub struct Pattern {
    text: Arc<str>,
    form: Form,
}

/// A config may hold thousands of patterns, so a matcher is made only for a name that needs it.
#[derive(Clone, Debug)]
enum Form {
    Name,
    /// `{a/b,c/d}`, as `baseline` writes.
    List,
    /// With the length of the text ahead of its first special character.
    Glob(usize, Arc<OnceLock<Option<Regex>>>),
}

const SPECIAL: [char; 7] = ['*', '?', '[', ']', '{', '}', '\\'];

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Pattern {
    /// A pattern for `name` and nothing else.
    pub fn escape(name: &str) -> String {
        // No real name holds these, and a file for people to read should not.
        globset::escape(name).replace(|c| c == '\\' || crate::words::is_invisible(c), "*")
    }

    pub fn matches(&self, name: &Name) -> bool {
        let (text, name) = (&*self.text, name.as_str());
        match &self.form {
            Form::Name => text == name,
            Form::List => text[1..text.len() - 1].split(',').any(|listed| listed == name),
            Form::Glob(_, regex) => {
                // globset's own matcher takes tens of kilobytes, and half a megabyte of code.
                let compile = || Regex::new(Glob::new(text).ok()?.regex()).ok();
                name.starts_with(self.prefix())
                    && regex.get_or_init(compile).as_ref().is_some_and(|it| it.is_match(name))
            }
        }
    }

    /// What every name that it matches begins with.
    fn prefix(&self) -> &str {
        match self.form {
            Form::Name => &self.text,
            Form::List => "",
            Form::Glob(length, _) => &self.text[..length],
        }
    }

    /// Whether it matches any key, without trying those that begin otherwise.
    pub(crate) fn matches_any<V>(&self, map: &BTreeMap<Name, V>) -> bool {
        let later = map.range(Name(self.prefix().into())..).map(|(name, _)| name);
        later.take_while(|name| name.0.starts_with(self.prefix())).any(|name| self.matches(name))
    }

    /// The pattern's own text as a name, for a finding about something that does not exist.
    pub fn as_name(&self) -> Name {
        let (namespace, name) = self.text.split_once('/').unwrap_or(("*", &self.text));
        Name::new(namespace, name)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl FromStr for Pattern {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        // Within these, every glob compiles.
        const MAX_BYTES: usize = 512;
        const MAX_GROUPS: usize = 16;
        let bad = |why: String| SyntaxError::new("name pattern", text, why);
        if text.len() > MAX_BYTES || text.matches('{').count() > MAX_GROUPS {
            return Err(bad(format!(
                "it may hold {MAX_BYTES} bytes and {MAX_GROUPS} {{a,b}} groups at most"
            )));
        }
        if !text.contains(['/', '*']) {
            return Err(bad(format!("write NAMESPACE/NAME, or \"*/{text}\" for any namespace")));
        }
        let is_name = |part: &str| !part.is_empty() && !part.contains(SPECIAL);
        let list = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
        let form = match text.find(SPECIAL) {
            None => Form::Name,
            Some(_) if list.is_some_and(|list| list.split(',').all(is_name)) => Form::List,
            Some(first) => {
                Glob::new(text).map_err(|error| bad(error.kind().to_string()))?;
                Form::Glob(first, Arc::default())
            }
        };
        Ok(Self { text: text.into(), form })
    }
}

#[cfg(test)]
mod tests {
    use proptest::{
        prelude::*,
        test_runner::{Config, RngSeed},
    };

    use super::*;

    proptest! {
        #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_pattern_matches_what_globset_does(
            text in r"([ab/*?,.-]|\*\*|a/b|\[!?[ab^&~-]{1,3}\]|\{[ab/*,]{0,7}\}|\\[ab*]){1,4}",
            names in prop::collection::vec(("[ab]{1,2}", "[ab.-]{1,2}"), 20),
        ) {
            let Ok(pattern) = text.parse::<Pattern>() else { return Ok(()) };
            let glob = Glob::new(&text).unwrap().compile_matcher();
            for name in names.iter().map(|(namespace, name)| Name::new(namespace, name)) {
                let expected = glob.is_match(name.as_str());
                prop_assert_eq!(pattern.matches(&name), expected, "{}", &name);
                prop_assert_eq!(pattern.matches_any(&BTreeMap::from([(name, ())])), expected);
            }
        }
    }

    #[test]
    fn a_pattern_matches_the_whole_of_namespace_and_name() {
        let name = Name::new("logging", "vector");
        for (pattern, matches) in [
            ("logging/vector", true),
            ("logging/*", true),
            ("*/vector", true),
            ("*", true),
            ("log*tor", true),
            ("logging/{fluentd,vector}", true),
            ("logging/vec", false),
            ("ogging/*", false),
        ] {
            let parsed: Pattern = pattern.parse().unwrap();
            assert_eq!(parsed.matches(&name), matches, "{pattern}");
        }
    }

    #[test]
    fn a_pattern_that_could_never_match_or_compile_is_refused() {
        let nested = format!("a/{}{}", "{".repeat(200), "}".repeat(200));
        for pattern in ["vector", "", "logging/[", &nested] {
            assert!(pattern.parse::<Pattern>().is_err(), "{pattern}");
        }
    }
}
