//! How a program is run.

use beltsim_machine::module::FunctionId;
use serde::{Deserialize, Serialize};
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    pub engine: Engine,
    /// Perfect memory and prediction, so that nothing stalls.
    pub ideal: bool,
    /// For each invocation, warm-up included. It is tested at backward branches, calls and
    /// returns, so a run that is stopped has gone a little past it.
    pub max_cycles: u64,
    /// Counts only these functions and their callees, if there are any. The rest warms up the
    /// caches and the predictor.
    pub measure: Vec<FunctionId>,
    /// [`Engine::Auto`] compiles a function once it has issued this many times as many instructions
    /// as it has reached, or six times that with stalls.
    pub compile_after: u32,
}

impl Options {
    pub const DEFAULT_MAX_CYCLES: u64 = 10_000_000_000;
}

impl Default for Options {
    fn default() -> Options {
        Options {
            engine: Engine::default(),
            ideal: false,
            max_cycles: Options::DEFAULT_MAX_CYCLES,
            measure: Vec::new(),
            compile_after: 1000,
        }
    }
}
