//! How a program is run.

use beltsim_machine::config::Machine;
use beltsim_machine::module::FunctionId;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use strum::{Display, EnumIter, EnumString};

/// The engines give the same results and the same counts.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    Display,
    EnumIter,
    EnumString,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    /// Interprets each function until it has run long enough to be worth compiling.
    #[default]
    Auto,
    /// Compiles each function to host code at its first call.
    Jit,
    /// The definition: a real belt, one phase at a time.
    Step,
}

/// What times the code of a dynamic core.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sequential {
    /// The core itself.
    #[default]
    Core,
    /// The same with perfect memory and prediction, where only work takes time: see
    /// [`Action::is_work`](beltsim_machine::ops::Action::is_work).
    Oracle,
    /// The oracle, over samples once it has counted [`EXACT_OPERATIONS`](crate::EXACT_OPERATIONS).
    /// Only the profile's cycles are then of the whole run.
    SampledOracle,
    /// Nothing: each operation takes a cycle.
    Untimed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    pub engine: Engine,
    /// Perfect memory and prediction, so that a static machine never stalls.
    pub ideal: bool,
    pub sequential: Sequential,
    /// For each invocation, warm-up included. It is tested at backward branches and calls,
    /// so a run that is stopped has gone a little past it.
    pub max_cycles: u64,
    /// Counts only these functions and their callees, if there are any. The rest warms up the
    /// caches and the predictor.
    pub measure: Vec<FunctionId>,
    /// Counts the regions that the program marks with these names too. If nothing at all is chosen,
    /// a program that marks regions is counted in all of them.
    pub regions: Vec<String>,
    /// Counts only from so many instructions on, and stops after so many, each as soon as it is tested.
    pub window: Option<Range<u64>>,
    /// Machines that differ from the program's only in timing. The one execution is timed on each,
    /// and stops when any passes the cycle limit.
    pub also_timed: Vec<Machine>,
    /// [`Engine::Auto`] compiles a function once it has issued this many times as many instructions
    /// as it has reached.
    pub compile_after: u32,
}

impl Options {
    /// Enough for a benchmark that runs for ten simulated seconds, and for its calibration.
    pub const DEFAULT_MAX_CYCLES: u64 = 100_000_000_000;
}

impl Default for Options {
    fn default() -> Options {
        Options {
            engine: Engine::default(),
            ideal: false,
            sequential: Sequential::default(),
            max_cycles: Options::DEFAULT_MAX_CYCLES,
            measure: Vec::new(),
            regions: Vec::new(),
            window: None,
            also_timed: Vec::new(),
            compile_after: 1000,
        }
    }
}
