//! How to build and call a program.

use super::suite;
use crate::files;
use crate::table::grouped;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::str::FromStr;

/// A program as a study names it. Only `name` or `sources` is required.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename = "Program")]
pub struct ProgramSpec {
    /// Its name in results. Without `sources` or `workload`, also the bundled workload to run.
    pub name: String,
    /// The bundled workload to run, where that differs from `name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<String>,
    /// One file of any kind, or several that clang compiles and links. Each may be a pattern.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<PathBuf>,
    /// In a study: a pattern, which stands for one such program for each file that it matches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub each: Option<PathBuf>,
    /// The clang to run, instead of `BELTSIM_CC` or the one on the path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compiler: Option<String>,
    /// Passed to clang after the default flags.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<String>,
    /// Where clang runs, for the paths in `flags` and `compiler`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub directory: Option<PathBuf>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub includes: Vec<PathBuf>,
    /// Each `NAME` or `NAME=VALUE`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub defines: Vec<String>,
    /// Undefined functions that take no cycles and return a deterministic value.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub opaque: Vec<String>,
    /// The function to call, instead of `_start` or `main`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entry: Option<String>,
    /// The command line, or the parameters of `entry`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    /// The file that is its standard input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdin: Option<PathBuf>,
    /// The folders that it may read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dirs: Vec<Grant>,
    /// Its environment, each `NAME=VALUE`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<String>,
    /// Count only these functions and their callees.
    #[serde(skip_serializing_if = "Vec::is_empty", with = "one_or_more")]
    pub measure: Vec<String>,
    /// Count only after so many WebAssembly operators.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip: Option<u64>,
    /// Stop once so many operators have been counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// The input of the run that guides its schedule, where that differs from the measured one's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub train: Option<Training>,
    /// The exit status of a run that went well.
    #[serde(skip_serializing_if = "is_zero")]
    pub status: i32,
}

/// What is absent is as in the measured run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Training {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub args: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdin: Option<PathBuf>,
}

/// A folder of the host that a program may read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub host: PathBuf,
    /// The path under which the program finds it.
    pub guest: String,
}

fn is_zero(status: &i32) -> bool {
    *status == 0
}

/// A list that may be written as its only item.
pub(crate) mod one_or_more {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a name or a list of names")]
    enum Written {
        One(String),
        More(Vec<String>),
    }

    pub fn serialize<S: Serializer>(items: &[String], out: S) -> Result<S::Ok, S::Error> {
        match items {
            [] => out.serialize_none(),
            [item] => item.serialize(out),
            _ => items.serialize(out),
        }
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(file: D) -> Result<Vec<String>, D::Error> {
        Ok(match Option::deserialize(file)? {
            None => Vec::new(),
            Some(Written::One(item)) => vec![item],
            Some(Written::More(items)) => items,
        })
    }
}

impl ProgramSpec {
    /// A bundled workload by its name, or else a file.
    pub fn new(program: impl AsRef<Path>) -> ProgramSpec {
        let path = program.as_ref();
        let group = path.to_str().filter(|name| suite::group(name).is_some() && !path.is_file());
        match path.to_str().and_then(suite::find).or(group) {
            Some(name) => ProgramSpec { name: name.into(), ..Default::default() },
            None => ProgramSpec { sources: vec![path.into()], ..Default::default() }.named(),
        }
    }

    /// Fills in a missing name, from the workload or the first source.
    pub(crate) fn named(mut self) -> ProgramSpec {
        let stem = self.sources.first().and_then(|source| {
            source.ancestors().find(|path| !files::is_pattern(path))?.file_stem()
        });
        if self.name.is_empty() {
            let stem = stem.map(|stem| stem.to_string_lossy().into_owned());
            self.name = self.workload.clone().or(stem).unwrap_or_default();
        }
        self
    }

    /// As in `f and its callees`, unless the whole run is counted.
    pub(crate) fn counted_part(&self) -> Option<String> {
        let functions = match &self.measure[..] {
            [] => None,
            [function] => Some(format!("{function} and its callees")),
            functions => Some(format!("{} and their callees", functions.join(", "))),
        };
        let [skip, count] = [self.skip, self.count].map(|operators| operators.map(grouped));
        let window = match (skip, count) {
            (Some(skip), Some(count)) => Some(format!("{count} operators after the first {skip}")),
            (Some(skip), None) => Some(format!("the operators after the first {skip}")),
            (None, count) => count.map(|count| format!("the first {count} operators")),
        };
        functions
            .into_iter()
            .chain(window)
            .reduce(|functions, window| format!("{functions} within {window}"))
    }

    /// The programs that it stands for: those of a group of workloads or of `each`, or itself.
    pub(crate) fn members(&self) -> Vec<ProgramSpec> {
        let group =
            suite::group(&self.name).filter(|_| self.sources.is_empty() && self.workload.is_none());
        let matched = self.each.as_deref().and_then(|pattern| files::matches(pattern).ok());
        match (matched, group) {
            (Some(matched), _) => {
                let own = |file| ProgramSpec {
                    sources: [vec![file], self.sources.clone()].concat(),
                    name: String::new(),
                    each: None,
                    ..self.clone()
                };
                let prefix =
                    if self.name.is_empty() { String::new() } else { format!("{}/", self.name) };
                matched
                    .into_iter()
                    .map(own)
                    .map(ProgramSpec::named)
                    .map(|spec| ProgramSpec { name: format!("{prefix}{}", spec.name), ..spec })
                    .collect()
            }
            (None, Some(names)) => {
                names.into_iter().map(|name| ProgramSpec { name, ..self.clone() }).collect()
            }
            (None, None) => vec![self.clone()],
        }
    }

    /// Each `NAME=VALUE`. Of several with one name, the last holds.
    pub(crate) fn environment(&self) -> Result<Vec<String>> {
        let mut variables = BTreeMap::new();
        for variable in &self.env {
            let name =
                variable.split_once('=').map(|(name, _)| name).filter(|name| !name.is_empty());
            let name =
                name.with_context(|| format!("expected NAME=VALUE, and not `{variable}`"))?;
            variables.insert(name, variable.clone());
        }
        Ok(variables.into_values().collect())
    }

    /// Those of `flags` that say where clang's headers and libraries are.
    pub(crate) fn toolchain_flags(&self) -> impl Iterator<Item = &String> {
        let names = ["--sysroot", "-resource-dir", "-stdlib", "--target", "-nostd"];
        let is_one = move |flag: &String| names.iter().any(|name| flag.starts_with(name));
        let is_value =
            move |index: usize| index > 0 && names[..2].contains(&&*self.flags[index - 1]);
        self.flags
            .iter()
            .enumerate()
            .filter(move |&(index, flag)| is_one(flag) || is_value(index))
            .map(|(_, flag)| flag)
    }

    /// Whether clang builds it.
    pub(crate) fn is_compiled(&self) -> bool {
        self.sources.iter().chain(&self.each).any(|source| super::is_source(source))
    }

    /// Whether `flags` or `compiler` may hold a relative path.
    pub(crate) fn needs_directory(&self) -> bool {
        !self.flags.is_empty() || self.compiler.is_some()
    }

    pub(crate) fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let lists = self.sources.iter_mut().chain(&mut self.includes);
        let dirs = self.dirs.iter_mut().map(|grant| &mut grant.host);
        let training = self.train.iter_mut().flat_map(|train| &mut train.stdin);
        lists
            .chain(&mut self.each)
            .chain(training)
            .chain(&mut self.directory)
            .chain(&mut self.stdin)
            .chain(dirs)
    }
}

impl FromStr for Grant {
    type Err = Infallible;

    /// `HOST` or `HOST::GUEST`.
    fn from_str(text: &str) -> Result<Grant, Infallible> {
        let (host, guest) = text.split_once("::").unwrap_or((text, text));
        Ok(Grant { host: host.into(), guest: guest.into() })
    }
}
