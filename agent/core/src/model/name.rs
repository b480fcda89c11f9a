//! Names of namespaced objects, and the globs that the config matches them with.

use std::{fmt, str::FromStr, sync::Arc};

use globset::{Glob, GlobMatcher};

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
    /// `None` for a plain name. A baseline has thousands, and a matcher takes tens of kilobytes.
    glob: Option<Arc<GlobMatcher>>,
}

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
        self.glob.as_ref().map_or(*self.text == *name.0, |glob| glob.is_match(name.as_str()))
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
        // globset panics on a pattern too big to compile.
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
        let glob = text.contains(['*', '?', '[', ']', '{', '}', '\\']).then(|| Glob::new(text));
        let glob = glob.transpose().map_err(|error| bad(error.kind().to_string()))?;
        Ok(Self { text: text.into(), glob: glob.map(|glob| glob.compile_matcher().into()) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
