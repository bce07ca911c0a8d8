//! A specializer and cycle-accurate simulator for belt machines.
//!
//! One program on one machine is a *point*: load a [`Program`] and simulate it on a [`Target`].
//!
//! ```
//! use beltsim::{Machine, Program, ProgramSpec, RunOptions, Target};
//!
//! let program = Program::load(&ProgramSpec::new("saturation"))?;
//! let tin = Target { machine: Machine::preset("tin").unwrap(), ..Default::default() };
//! let run = program.simulate(&tin, &RunOptions { ideal: true, ..Default::default() })?;
//! assert_eq!(run.totals.counts.cycles, 19);
//! # anyhow::Ok(())
//! ```
//!
//! A [`Study`] names many points and runs them in parallel, to [`Results`].
//!
//! ```
//! use beltsim::{ProgramSpec, Study};
//!
//! let study = Study {
//!     programs: vec![ProgramSpec::new("saturation")],
//!     machines: vec!["tin".parse()?],
//!     vary: vec!["belt=8,16".parse()?],
//!     ..Default::default()
//! };
//! let results = study.run()?;
//! let spills = |variant| results.totals(0, variant).unwrap().counts.spills;
//! assert!(spills(0) > 0 && spills(1) == 0);
//! # anyhow::Ok(())
//! ```
//!
//! The crates under [`machine`], [`specializer`] and [`simulator`] give each step on its own.

/// Lets a type with `FromStr` and `Display` use serde's `try_from` and `into` with `String`.
macro_rules! stored_as_text {
    ($type:ty) => {
        impl TryFrom<String> for $type {
            type Error = anyhow::Error;

            fn try_from(text: String) -> anyhow::Result<$type> {
                text.parse().map_err(anyhow::Error::from)
            }
        }

        impl From<$type> for String {
            fn from(value: $type) -> String {
                value.to_string()
            }
        }
    };
}

mod baseline;
#[doc(hidden)]
pub mod cli;
mod explain;
mod files;
mod oracle;
mod page;
mod point;
mod program;
pub mod report;
pub mod results;
mod study;
mod sweep;
mod table;
mod work;

pub use beltsim_machine as machine;
pub use beltsim_simulator as simulator;
pub use beltsim_specializer as specializer;

pub use explain::breakdown;
pub use machine::config::Machine;
pub use point::{
    Answer, Backtrace, Ending, Frame, FunctionCounts, Interval, Run, RunOptions, Streams, Totals,
    WrittenFiles,
};
pub use program::{
    Grant, Kind, Program, ProgramSpec, Provenance, SourceError, Training, Workload, all_workloads,
    workloads,
};
pub use results::Results;
pub use simulator::{Counts, Engine};
pub use study::{Axis, MachineSpec, Setting, Study, Target};
pub use work::Clock;

const VERSION: &str = env!("CARGO_PKG_VERSION");
