//! Regression checks: a study with the counts and results that it once gave.

mod check;
mod junit;
mod tolerance;

pub use check::Check;
pub use tolerance::{Rules, Tolerances};

use crate::Clock;
use crate::files::{self, Stored};
use crate::point::{Answer, FunctionCounts};
use crate::program::Provenance;
use crate::results::{ProgramInfo, Results, Status, flatten};
use crate::study::{Plan, Study};
use anyhow::Result;
use indicatif::ProgressBar;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::Path;

const HEADER: &str = "// Written by `beltsim bless`, for `beltsim check`.\n";

/// Counts and fields are stored by name, so that a later release may have more of them.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    version: u32,
    /// The release that blessed it.
    beltsim: String,
    pub study: Study,
    programs: BTreeMap<String, Pinned>,
    /// The fields of each machine, before the axes change them.
    machines: BTreeMap<String, BTreeMap<String, String>>,
    /// By `PROGRAM on MACHINE KEY=VALUE...`.
    cases: BTreeMap<String, Case>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Pinned {
    built: Provenance,
    result: Option<Answer>,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    counts: BTreeMap<String, u64>,
    functions: BTreeMap<String, Share>,
}

/// One function's part of a case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Share {
    cycles: u64,
    spills: u64,
    rescues: u64,
}

impl Stored for Baseline {
    const KIND: &str = "baseline";
    const VERSION: u32 = 1;

    fn version(&self) -> u32 {
        self.version
    }
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Baseline> {
        let baseline: Baseline = files::read_stored(path)?;
        Ok(Baseline { study: baseline.study.loaded_from(path), ..baseline })
    }

    /// The first release named a machine by its preset even where a setting changed its kind.
    pub fn with_names_of(mut self, plan: &Plan) -> Baseline {
        let machines = plan.study.machines_or_default();
        for point in plan.points() {
            let (program, variant) =
                (plan.programs[point.program].name(), &plan.variants[point.variant]);
            let preset = machines[point.variant * machines.len() / plan.variants.len()].name();
            let label = variant.label(&plan.study.vary);
            let old = format!("{program} on {preset}{}", &label[variant.machine.len()..]);
            if let Some(case) = self.cases.remove(&old) {
                self.cases.insert(format!("{program} on {label}"), case);
            }
        }
        self
    }

    pub fn write(self, path: &Path) -> Result<()> {
        let stored = Baseline { study: self.study.stored_in(path), ..self };
        files::write(path, HEADER.to_owned() + &files::to_ron(&stored, 4)?)
    }

    /// Runs the plan. The baseline has the points that succeeded, and the results have them all.
    pub fn measure(plan: &Plan, progress: &ProgressBar) -> Result<(Baseline, Results)> {
        let runs = plan.run(&plan.points(), progress, |_, outcome, functions| {
            Ok((outcome, functions.iter().map(Share::named).collect()))
        })?;
        let (outcomes, shares): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
        let results = Results::new(plan, outcomes);

        let pin = |(index, program): (usize, &ProgramInfo)| {
            let mut outcomes = results.row(index).iter().map(|point| &point.outcome);
            let result = outcomes
                .find(|o| o.status == Status::Ok)
                .filter(|o| !o.reads_clock || results.clock != Some(Clock::Simulated))
                .and_then(|o| o.answer.clone());
            (program.name.clone(), Pinned { built: program.built.clone(), result })
        };
        let fields = |machine: crate::MachineSpec| {
            let fields = flatten(&machine.target(&plan.study.set)?.machine).into_iter();
            let text = |value: serde_json::Value| value.to_string().trim_matches('"').to_owned();
            Ok((machine.name(), fields.map(|(key, value)| (key, text(value))).collect()))
        };
        let cases = results.points.iter().zip(shares).filter_map(|(point, functions)| {
            let counts = point.outcome.succeeded()?.named().into_iter().collect();
            Some((results.name_of(point), Case { counts, functions }))
        });
        let machines = plan.study.machines_or_default().into_iter().map(fields);
        let baseline = Baseline {
            version: Self::VERSION,
            beltsim: crate::VERSION.into(),
            study: plan.study.clone(),
            programs: results.programs.iter().enumerate().map(pin).collect(),
            machines: machines.collect::<Result<_>>()?,
            cases: cases.collect(),
        };
        Ok((baseline, results))
    }
}

impl Share {
    fn named(function: &FunctionCounts) -> (String, Share) {
        let counts = &function.counts;
        let share = Share { cycles: counts.cycles, spills: counts.spills, rescues: counts.rescues };
        (function.name.clone(), share)
    }
}
