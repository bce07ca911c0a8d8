//! The figures of a run, as results and baselines store them.

use crate::results::flatten;
use beltsim_machine::conasm::{Resource, Verified, size};
use beltsim_simulator::{Counts, Profile};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The simulator's counts, and what is known of the code that gave them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    #[serde(flatten)]
    pub counts: Counts,
    /// The size of the whole program's code.
    pub code_bytes: u64,
    /// The fewest instructions that any schedule of the executed regions needs. Hand-written
    /// conAsm has none unless it states its own.
    pub bound: u64,
    /// The oracle's cycles, if they were asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oracle: Option<u64>,
    /// What sets the largest part of the bound.
    pub limited_by: Option<Resource>,
}

/// The counts of one function, without its callees.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FunctionCounts {
    pub name: String,
    /// How often it was called.
    pub entries: u64,
    #[serde(flatten)]
    pub counts: Counts,
    pub code_bytes: u64,
    /// Its parts of [`Totals::bound`] and [`Totals::oracle`].
    pub bound: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oracle: Option<u64>,
}

impl Totals {
    pub(crate) fn new(code: &Verified, profile: &Profile) -> Totals {
        Totals::of(
            profile.total(),
            &profile.lower_bound(),
            size::module_bytes(code.module(), code.machine()),
        )
    }

    pub(super) fn of(counts: Counts, bounds: &BTreeMap<Resource, u64>, code_bytes: u64) -> Totals {
        Totals {
            counts,
            code_bytes,
            bound: bounds.values().sum(),
            oracle: None,
            limited_by: bounds.iter().max_by_key(|&(_, bound)| bound).map(|(&limit, _)| limit),
        }
    }

    /// The names that [`Totals::named`] can give.
    pub fn names() -> Vec<String> {
        Totals { oracle: Some(0), ..Totals::default() }
            .named()
            .into_iter()
            .map(|(name, _)| name)
            .collect()
    }

    /// Every number under its dotted name, with `stalls` as the sum of its causes.
    pub fn named(&self) -> Vec<(String, u64)> {
        let numbers = flatten(self).into_iter();
        let mut named: Vec<_> = numbers.filter_map(|(k, v)| Some((k, v.as_u64()?))).collect();
        let causes = named.iter().position(|(name, _)| name.starts_with("stalls."));
        named.insert(causes.unwrap_or(0), ("stalls".into(), self.counts.stalls.total()));
        named
    }
}

impl FunctionCounts {
    pub(crate) fn all(code: &Verified, profile: &Profile) -> Vec<FunctionCounts> {
        let functions = &code.module().interface.functions;
        let all = profile.functions.iter().map(|function| FunctionCounts {
            name: functions[function.function].name.clone(),
            entries: function.entries(),
            counts: function.counts,
            bound: function.bound(),
            oracle: None,
            code_bytes: code.module().bodies[function.function]
                .code()
                .map_or(0, |body| size::function_bytes(body, code.machine())),
        });
        all.collect()
    }
}

/// The machine's field that sets the limit, where there is one.
pub fn resource_name(resource: Resource) -> String {
    match resource {
        Resource::Slot(slot) => format!("slots.{slot}"),
        Resource::Limit(limit) => format!("slots.{limit}"),
        Resource::RetireStations => "retire_stations".into(),
        Resource::Dependences => "dependences".into(),
        Resource::Recurrence => "recurrence".into(),
    }
}

#[test]
fn no_count_has_the_name_of_an_axis() {
    let keys = crate::Machine::keys();
    assert_eq!(Totals::names().iter().find(|name| keys.contains(name)), None);
}
