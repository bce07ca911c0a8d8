//! Names a set of points: programs, times machines, times the values of each axis.

mod axis;
mod plan;
mod runner;
mod target;
mod unused;

pub use axis::{Axis, Setting};
pub(crate) use plan::{Plan, PointId};
pub(crate) use target::{DISABLE_KEY, OPERANDS_KEY, PROFILE_KEY, transform};
pub use target::{MachineSpec, Target};
pub(crate) use unused::{require_oracle_fits, require_used};

use crate::files::Stored;
use crate::point::RunOptions;
use crate::program::{ProgramSpec, workloads};
use crate::results::Results;
use crate::{Clock, Engine, files};
use anyhow::Result;
use indicatif::ProgressBar;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// The most points that a study may have.
pub const MAX_POINTS: usize = 1_000_000;

/// What `compare`, `sweep` and `bless` run. As a RON file, every field is optional.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Study {
    /// The version of the file format.
    pub version: u32,
    /// With none, the bundled suite.
    pub programs: Vec<ProgramSpec>,
    /// With none, `silver`.
    pub machines: Vec<MachineSpec>,
    /// Changes to every machine, and the specializer's options.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub set: Vec<Setting>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub vary: Vec<Axis>,
    /// Perfect memory and prediction.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ideal: bool,
    /// Adds the oracle's cycles to the counts.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub oracle: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub engine: Option<Engine>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_cycles: Option<u64>,
    /// What the programs see when they ask for the time. With none, `work`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clock: Option<Clock>,
    /// These two are for the programs that have none of their own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// The programs must agree with each other, and not only each with itself across machines.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub same_result: bool,
}

impl Default for Study {
    fn default() -> Study {
        Study {
            version: Self::VERSION,
            programs: Vec::new(),
            machines: Vec::new(),
            set: Vec::new(),
            vary: Vec::new(),
            ideal: false,
            oracle: false,
            engine: None,
            max_cycles: None,
            clock: None,
            skip: None,
            count: None,
            same_result: false,
        }
    }
}

impl Stored for Study {
    const KIND: &str = "study";
    const VERSION: u32 = 1;

    fn version(&self) -> u32 {
        self.version
    }
}

impl Study {
    /// Reads a study file. The paths in it start from its own folder.
    pub fn read(path: &Path) -> Result<Study> {
        Ok(files::read_stored::<Study>(path)?.loaded_from(path))
    }

    /// Writes a study file, with paths that start from its own folder.
    pub fn write(&self, path: &Path) -> Result<()> {
        files::write(path, self.text_in(path)?)
    }

    pub(crate) fn text_in(&self, path: &Path) -> Result<String> {
        files::to_ron(&self.stored_in(path), 2)
    }

    /// Runs every point, on rayon's thread pool. A point that fails is a row with its reason; an
    /// error means that the study itself is wrong.
    pub fn run(&self) -> Result<Results> {
        let plan = Plan::new(self)?;
        plan.require_used()?;
        plan.run_all(&ProgressBar::hidden())
    }

    pub fn run_options(&self) -> RunOptions {
        let default = RunOptions::default();
        RunOptions {
            ideal: self.ideal,
            engine: self.engine.unwrap_or(default.engine),
            max_cycles: self.max_cycles.unwrap_or(default.max_cycles),
            clock: self.clock.unwrap_or(Clock::Work),
            intervals: None,
            oracle: self.oracle,
        }
    }

    pub(crate) fn programs_or_suite(&self) -> Vec<ProgramSpec> {
        let suite = [ProgramSpec { name: "small".into(), ..ProgramSpec::default() }];
        let named = if self.programs.is_empty() { &suite } else { &self.programs[..] };
        let windowed = |spec: ProgramSpec| ProgramSpec {
            skip: spec.skip.or(self.skip),
            count: spec.count.or(self.count),
            ..spec
        };
        named.iter().flat_map(ProgramSpec::members).map(windowed).collect()
    }

    pub(crate) fn machines_or_default(&self) -> Vec<MachineSpec> {
        match self.machines.is_empty() {
            true => vec![MachineSpec::default()],
            false => self.machines.clone(),
        }
    }

    /// The study with its paths as the file at `path` should write them.
    pub(crate) fn stored_in(&self, path: &Path) -> Study {
        self.clone().with_paths(|named| files::relative_to(named, files::folder_of(path)))
    }

    /// The opposite of [`Study::stored_in`].
    pub(crate) fn loaded_from(self, path: &Path) -> Study {
        let folder = path.parent().unwrap_or(path);
        self.with_paths(|named| folder.join(named))
    }

    /// The study with only the last name of each path.
    pub(crate) fn without_folders(&self) -> Study {
        let mut study = self.clone().with_paths(|path| path.file_name().unwrap_or_default().into());
        study.programs.iter_mut().for_each(|program| program.directory = None);
        study
    }

    /// Whether it has the whole default suite, with whatever options.
    pub(crate) fn is_of_suite(&self) -> bool {
        let programs = self.programs_or_suite();
        let has = |name: &str| {
            programs.iter().any(|program| program.name == name && program.sources.is_empty())
        };
        workloads().iter().all(|workload| has(&workload.name))
    }

    fn with_paths(mut self, convert: impl Fn(&Path) -> PathBuf) -> Study {
        for program in self.programs.iter_mut().filter(|program| program.needs_directory()) {
            program.directory.get_or_insert_with(|| ".".into());
        }
        let programs = self.programs.iter_mut().flat_map(ProgramSpec::paths_mut);
        for path in programs.chain(self.machines.iter_mut().filter_map(MachineSpec::path_mut)) {
            *path = convert(path);
        }
        self
    }
}
