//! The workloads that are embedded in the binary.

use super::saturation;
use serde::Deserialize;
use strum::Display;

/// Each workload's name, module and C source.
const MODULES: &[(&str, &[u8], &str)] = include!(concat!(env!("OUT_DIR"), "/workloads.rs"));

/// A bundled workload.
#[derive(Clone, Debug, Deserialize)]
pub struct Workload {
    pub name: String,
    /// What it computes.
    pub about: String,
    /// What it stresses.
    pub kind: Kind,
    /// Whether it has more data or code than the caches hold, which keeps it out of the default suite.
    #[serde(default)]
    pub large: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Display)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Branchy,
    Numeric,
    Float,
    Crypto,
    Memory,
    Calls,
    Fetch,
    Library,
    Test,
}

impl Workload {
    /// The names that stand for it and others.
    pub fn groups(&self) -> [String; 3] {
        [self.kind.to_string(), if self.large { "large" } else { "small" }.into(), "all".into()]
    }
}

/// The default suite, in order of name.
pub fn workloads() -> Vec<Workload> {
    all_workloads().into_iter().filter(|workload| !workload.large).collect()
}

/// The names of the workloads in a group, if there is such a group.
pub fn group(name: &str) -> Option<Vec<String>> {
    let members = all_workloads()
        .into_iter()
        .filter(|workload| workload.groups().contains(&name.to_lowercase()));
    Some(members.map(|workload| workload.name).collect::<Vec<_>>())
        .filter(|names| !names.is_empty())
}

/// With the large ones, in order of name.
pub fn all_workloads() -> Vec<Workload> {
    let mut all: Vec<Workload> = ron::from_str(include_str!("../../workloads/suite.ron"))
        .expect("the suite's list is valid");
    all.push(Workload {
        name: saturation::NAME.into(),
        about: saturation::ABOUT.into(),
        kind: Kind::Test,
        large: false,
    });
    all.sort_by(|a, b| a.name.cmp(&b.name));
    all
}

pub fn names() -> impl Iterator<Item = &'static str> {
    MODULES.iter().map(|&(name, ..)| name).chain([saturation::NAME])
}

/// The suite's own spelling of a workload's name.
pub fn find(name: &str) -> Option<&'static str> {
    names().find(|known| known.eq_ignore_ascii_case(name))
}

/// Whether a workload is a test of a few instructions. Its stalls are those of starting cold, and
/// say nothing about programs.
pub fn is_test(name: &str) -> bool {
    name == saturation::NAME
}

pub fn module(name: &str) -> Option<&'static [u8]> {
    MODULES.iter().find(|(known, ..)| known.eq_ignore_ascii_case(name)).map(|&(_, bytes, _)| bytes)
}

/// The text of a workload's C file, such as `fft.c`, or of the header that they share.
pub fn bundled_source(file: &str) -> Option<&'static str> {
    if file == "workload.h" {
        return Some(include_str!("../../workloads/support/workload.h"));
    }
    let name = file.strip_suffix(".c").or(file.strip_suffix(".cpp"))?;
    MODULES.iter().find(|&&(known, ..)| known == name).map(|&(.., source)| source)
}
