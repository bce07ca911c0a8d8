//! What a study found: the contents of `results.json`, and the other forms that they take.

mod analysis;
mod conclusion;
mod dimension;
mod export;
mod figures;
mod notes;
pub(crate) mod size;
mod tables;

pub use analysis::{Means, NEGLIGIBLE, enough};
pub use conclusion::{AxisFinding, Claim, Conclusion, Conclusions, Verdict};
pub(crate) use dimension::Dimension;
pub(crate) use export::{Rows, flatten};
pub use figures::{Figure, Unit, figures};
pub(crate) use tables::{Style, machine_rows};

use crate::program::{Format, is_test};
use crate::study::Plan;
use crate::{Answer, Axis, Clock, Provenance, Target, Totals};
use serde::{Deserialize, Serialize};

/// The version of `results.json` and of the object that `--stats` writes.
pub const SCHEMA: u32 = 1;

/// Every program of a study on every variant of its machines.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Results {
    pub schema: u32,
    /// The release that made them.
    pub beltsim: String,
    /// The command line that reproduces them, if one made them.
    pub command: String,
    pub ideal: bool,
    /// Absent from the results of the first release, whose clock was neither.
    #[serde(default)]
    pub clock: Option<Clock>,
    pub axes: Vec<Axis>,
    pub programs: Vec<ProgramInfo>,
    /// Each machine with each combination of the axes' values; the last axis changes fastest.
    pub variants: Vec<Variant>,
    /// For each program in turn, one for each variant.
    pub points: Vec<Point>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProgramInfo {
    pub name: String,
    pub built: Provenance,
    /// It came with the suite and is a test, not a program, so it is in no mean.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outside_means: bool,
    /// It is conAsm, so the specializer's options did not apply to it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub scheduled: bool,
    /// Its schedules are guided by a run on other input.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub trained_apart: bool,
}

/// One machine of a study, with one value on each axis.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variant {
    /// The name of the machine that the axes changed.
    pub machine: String,
    /// One for each axis.
    pub values: Vec<String>,
    pub target: Target,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Point {
    /// An index into [`Results::programs`].
    pub program: usize,
    /// An index into [`Results::variants`].
    pub variant: usize,
    #[serde(flatten)]
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub status: Status,
    /// Why the status is not `Ok`, in a sentence.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Present if the program finished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<Answer>,
    /// Present if the program started, with the counts up to where it stopped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub totals: Option<Totals>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reads_clock: bool,
    /// The regions that the program marked, if only those were counted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub regions: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    Trap,
    CycleLimit,
    /// The program ended with another status than the expected one.
    ExitStatus,
    /// The machine cannot exist.
    Impossible,
    /// The program's result is not the one that it has on most machines.
    Disagrees,
    /// Anything else, such as conAsm that is not legal on the machine.
    Error,
}

impl Results {
    /// The outcomes are in the order of [`Plan::points`].
    pub(crate) fn new(plan: &Plan, outcomes: impl IntoIterator<Item = Outcome>) -> Results {
        let programs = plan.programs.iter().zip(&plan.provenance);
        let programs = programs.map(|(program, built)| ProgramInfo {
            name: program.name().into(),
            built: built.clone(),
            outside_means: plan.study.is_of_suite() && is_test(program.name()),
            trained_apart: program.spec().train.is_some(),
            scheduled: program.format() == Format::ConAsm,
        });
        let points = plan.points().into_iter().zip(outcomes);
        let points =
            points.map(|(id, outcome)| Point { program: id.program, variant: id.variant, outcome });
        let mut results = Results {
            schema: SCHEMA,
            beltsim: crate::VERSION.into(),
            command: String::new(),
            ideal: plan.study.ideal,
            clock: Some(plan.study.run_options().clock),
            axes: plan.study.vary.clone(),
            programs: programs.collect(),
            variants: plan.variants.clone(),
            points: points.collect(),
        };
        results.mark_disagreements(plan.study.same_result);
        results
    }

    /// One program's points, in the order of the variants.
    pub fn row(&self, program: usize) -> &[Point] {
        &self.points[program * self.variants.len()..][..self.variants.len()]
    }

    /// The figures of a point, if it succeeded.
    pub fn totals(&self, program: usize, variant: usize) -> Option<&Totals> {
        self.row(program)[variant].outcome.succeeded()
    }

    pub fn failures(&self) -> impl Iterator<Item = &Point> {
        self.points.iter().filter(|point| point.outcome.status != Status::Ok)
    }

    /// As in `silver belt=8`.
    pub fn label(&self, variant: usize) -> String {
        self.variants[variant].label(&self.axes)
    }

    /// As in `fft on silver belt=8`.
    pub fn name_of(&self, point: &Point) -> String {
        format!("{} on {}", self.programs[point.program].name, self.label(point.variant))
    }
}

impl Variant {
    pub(crate) fn label(&self, axes: &[Axis]) -> String {
        let values =
            axes.iter().zip(&self.values).map(|(axis, value)| format!(" {}={value}", axis.key));
        self.machine.clone() + &values.collect::<String>()
    }
}

impl Outcome {
    pub(crate) fn failed(status: Status, reason: String) -> Outcome {
        Outcome {
            status,
            reason: Some(reason),
            answer: None,
            totals: None,
            reads_clock: false,
            regions: Vec::new(),
        }
    }

    pub fn succeeded(&self) -> Option<&Totals> {
        self.totals.as_ref().filter(|_| self.status == Status::Ok)
    }

    /// `ok`, or why not.
    pub fn describe(&self) -> &str {
        self.reason.as_deref().unwrap_or("ok")
    }
}
