//! The options that several commands share.

mod program;

pub use program::OneProgram;

use super::guard::Outputs;
use super::terminal::{tell_warning, tell_warnings_of};
use crate::point::Call;
use crate::study::{OPERANDS_KEY, PROFILE_KEY, Plan, require_oracle_fits, require_used, transform};
use crate::{
    Axis, Clock, Engine, MachineSpec, Program, ProgramSpec, RunOptions, Setting, Study, Target,
    files,
};
use anyhow::{Context, Result, bail, ensure};
use beltsim_machine::text::{Scale, parse_number};
use beltsim_specializer::Transform;
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use program::ProgramArgs;
use std::ops::Range;
use std::path::{Path, PathBuf};

/// One program on one machine.
#[derive(Args)]
pub struct PointArgs {
    #[command(flatten)]
    pub program: OneProgram,
    /// A preset or a RON file
    #[arg(short, long, default_value = "silver", help_heading = "Machine")]
    pub machine: MachineSpec,
    #[command(flatten)]
    pub target: TargetArgs,
}

/// Any number of points.
#[derive(Args, Default, PartialEq)]
pub struct StudyArgs {
    /// Bundled workloads, or .c, .cpp, .ll, .wasm, .wat, .genasm or .conasm files [default: the
    /// bundled suite]
    #[arg(value_name = "PROGRAM")]
    programs: Vec<PathBuf>,
    /// A preset or a RON file, with optional changes as in silver:belt=24,slots.exu=2
    #[arg(short, long = "machine", value_name = "MACHINE", help_heading = "Machine")]
    machines: Vec<MachineSpec>,
    /// An axis: a key of --set, with values or ranges such as 4..8, 8..32:4 and 8..256:x2
    #[arg(long, value_name = "KEY=V1,V2,...", help_heading = "Machine")]
    vary: Vec<Axis>,
    /// Start from a study file. Programs and machines that are named here replace its own
    #[arg(long, value_name = "FILE")]
    study: Option<PathBuf>,
    /// Require all the programs to give the same result as each other
    #[arg(long)]
    same_result: bool,
    /// The exit status of a program that went well [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    expect_status: Option<i32>,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    program: ProgramArgs,
}

#[derive(Args, Default, PartialEq)]
pub struct TargetArgs {
    /// Change a field of the machine, as in belt=24 or slots.exu=2. `beltsim list` has the keys
    #[arg(long, value_name = "KEY=VALUE", help_heading = "Machine")]
    set: Vec<Setting>,
    /// Schedule the program as it is written, block by block
    #[arg(long, help_heading = "Specializer")]
    no_opt: bool,
    /// Switch off transformations. `beltsim list` has their names
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = transform)]
    #[arg(help_heading = "Specializer")]
    disable: Vec<Transform>,
    /// Run the program once first, and schedule for the branches that it took
    #[arg(long, help_heading = "Specializer")]
    profile_guided: bool,
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Simulation")]
pub struct RunArgs {
    /// Perfect memory and prediction, so that a static machine never stalls
    #[arg(long)]
    ideal: bool,
    /// Also count the oracle's cycles: the same slots and latencies, with nothing else in the way
    #[arg(long)]
    pub oracle: bool,
    /// All give the same counts. auto steps each function until the jit pays off [default: auto]
    #[arg(long, ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(["auto", "jit", "step"]).try_map(|name| name.parse::<Engine>()))]
    engine: Option<Engine>,
    #[arg(long, value_name = "N", value_parser = count)]
    #[arg(help = format!("Stop a run after about this many cycles [default: {:e}]", RunOptions::default().max_cycles))]
    max_cycles: Option<u64>,
    /// The time that a program sees [default: simulated in run and trace, and else work]
    #[arg(long, value_enum, ignore_case = true)]
    clock: Option<Clock>,
}

/// A whole number, which may be written as `1e9`, `1_000_000` or `10M`.
pub fn count(text: &str) -> Result<u64> {
    let number = parse_number(text, Scale::Decimal).filter(|&number| number >= 0);
    let number = number.context("expected a whole number, such as 5000, 1e9 or 10M")?;
    Ok(number.try_into().unwrap_or(u64::MAX))
}

/// The same, above zero.
pub fn positive(text: &str) -> Result<u64> {
    count(text).ok().filter(|&count| count > 0).context("expected a whole number above 0")
}

/// `FIRST..LAST`, which includes `LAST` as the ranges of `--vary` do, or one cycle.
pub fn cycle_range(text: &str) -> Result<Range<u64>> {
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    let end = |part: &str, open| if part.is_empty() { Ok(open) } else { count(part) };
    let (first, last) =
        (end(first.trim(), 0)?, end(last.trim_start_matches('=').trim(), u64::MAX)?);
    ensure!(first <= last, "the range does not rise");
    Ok(first..last.saturating_add(1))
}

/// The format that an output file's extension names.
pub fn format_of<F: clap::ValueEnum>(file: Option<&Path>) -> Option<F> {
    F::from_str(&files::extension(file?), true).ok()
}

/// Builds a study's programs, none of whose inputs the outputs may replace.
pub fn plan(study: &Study, outputs: &Outputs) -> Result<Plan> {
    outputs.spare_machines(&study.machines)?;
    let plan = Plan::new(study)?;
    for program in &plan.programs {
        outputs.spare_program(program)?;
        tell_warnings_of(program);
    }
    Ok(plan)
}

impl PointArgs {
    pub fn load(&self, outputs: &Outputs) -> Result<(Program, Target)> {
        let (program, mut targets) =
            self.target.load(&self.program, std::slice::from_ref(&self.machine), outputs)?;
        Ok((program, targets.remove(0)))
    }

    /// For the commands that schedule a program and do not run it.
    pub fn load_without_run(&self, outputs: &Outputs) -> Result<(Program, Target)> {
        let (program, target) = self.load(outputs)?;
        let spec = program.spec();
        if spec.entry.is_some() || !spec.measure.is_empty() {
            Call::require_named(&program)?;
        }
        let has_input =
            spec.stdin.is_some() || [spec.dirs.len(), spec.env.len(), spec.args.len()] != [0; 3];
        if has_input && !target.profile_guided {
            tell_warning(
                "the program does not run here, so its arguments and input change nothing",
            );
        }
        Ok((program, target))
    }

    pub fn machine_name(&self) -> String {
        self.target.name_of(&self.machine)
    }
}

impl TargetArgs {
    /// The program, and each machine with these changes, if it is possible.
    pub fn load(
        &self,
        program: &OneProgram,
        machines: &[MachineSpec],
        outputs: &Outputs,
    ) -> Result<(Program, Vec<Target>)> {
        outputs.spare_machines(machines)?;
        let mut settings = self.settings();
        settings.extend(program.is_trained().then(Setting::profile_guided));
        require_standing(&settings, machines, &[])?;
        let targets = machines.iter().map(|machine| machine.target(&settings));
        let targets = targets.collect::<Result<Vec<_>>>()?;
        targets.iter().try_for_each(|target| target.machine.validate())?;
        let program = program.load(outputs)?;
        let settings = settings.iter().chain(machines.iter().flat_map(MachineSpec::changes));
        require_used(
            std::slice::from_ref(&program),
            targets.iter(),
            settings.map(|setting| &*setting.key),
        )?;
        Ok((program, targets))
    }

    pub fn name_of(&self, machine: &MachineSpec) -> String {
        machine.name_with(&self.set)
    }

    fn settings(&self) -> Vec<Setting> {
        let mut settings = self.set.clone();
        settings.extend(self.no_opt.then(Setting::no_opt));
        settings.extend(self.disable.iter().copied().map(Setting::disable));
        settings.extend(self.profile_guided.then(Setting::profile_guided));
        settings
    }
}

/// Refuses a value that a later one would replace on every machine.
pub fn require_standing(set: &[Setting], machines: &[MachineSpec], axes: &[Axis]) -> Result<()> {
    // Beside `operands`, a value for `belt` or `registers` still chooses the kind.
    let undoes = |key: &str, setting: &Setting| {
        setting.overrides(key) && (key != OPERANDS_KEY || setting.key == key)
    };
    for setting in set.iter().chain(machines.iter().flat_map(MachineSpec::changes)) {
        if let Some(Axis { key, .. }) = axes.iter().find(|axis| undoes(&axis.key, setting)) {
            bail!("{setting} would change nothing, since `{key}` is varied");
        }
    }
    for setting in set {
        let has_own = |m: &MachineSpec| m.changes().iter().any(|own| undoes(&own.key, setting));
        ensure!(
            machines.is_empty() || !machines.iter().all(has_own),
            "{setting} would change nothing, since every machine has its own value for it"
        );
    }
    Ok(())
}

impl RunArgs {
    /// For a command that runs one program, and has this clock unless another is asked for.
    pub fn options(&self, program: &Program, clock: Clock) -> Result<RunOptions> {
        program.require_fits(self.clock)?;
        require_oracle_fits(self.oracle, self.clock, std::slice::from_ref(program))?;
        let needs_work = self.oracle || program.spec().skip.or(program.spec().count).is_some();
        let mut study = Study { clock: (!needs_work).then_some(clock), ..Study::default() };
        self.apply(&mut study);
        Ok(study.run_options())
    }

    fn apply(&self, study: &mut Study) {
        study.clock = self.clock.or(study.clock);
        study.ideal |= self.ideal;
        study.oracle |= self.oracle;
        study.engine = self.engine.or(study.engine);
        study.max_cycles = self.max_cycles.or(study.max_cycles);
    }
}

impl StudyArgs {
    /// The study with its programs built, once every option is known to have a use.
    pub fn plan(&self, study: &Study, outputs: &Outputs) -> Result<Plan> {
        outputs.spare(self.file())?;
        let plan = plan(study, outputs)?;
        plan.require_used()?;
        Ok(plan)
    }

    pub fn study(&self) -> Result<Study> {
        require_standing(&self.target.settings(), &self.machines, &self.vary)?;
        let mut study = self.study.as_deref().map(Study::read).transpose()?.unwrap_or_default();
        if !self.programs.is_empty() {
            study.programs = self.specs();
        }
        if self.program != ProgramArgs::default() || self.expect_status.is_some() {
            study.programs = study.programs_or_suite();
            self.program.apply(&mut study.programs)?;
            for spec in &mut study.programs {
                spec.status = self.expect_status.unwrap_or(spec.status);
            }
        }
        if !self.machines.is_empty() {
            study.machines.clone_from(&self.machines);
        }
        study.set.extend(self.target.settings());
        let is_varied = self.vary.iter().chain(&study.vary).any(|axis| axis.key == PROFILE_KEY);
        study.set.extend((self.program.is_trained() && !is_varied).then(Setting::profile_guided));
        let is_replaced = |old: &Axis| {
            let mut keys = self.vary.iter().map(|new| &new.key);
            keys.any(|key| *key == old.key)
                || self.target.settings().iter().any(|new| new.key == old.key)
        };
        study.vary.retain(|old| !is_replaced(old));
        study.vary.extend_from_slice(&self.vary);
        study.same_result |= self.same_result;
        self.run.apply(&mut study);
        Ok(study)
    }

    pub fn file(&self) -> Option<&Path> {
        self.study.as_deref()
    }

    /// Files whose stems are the same are named by their paths.
    fn specs(&self) -> Vec<ProgramSpec> {
        let specs: Vec<_> = self.programs.iter().map(ProgramSpec::new).collect();
        let rename = |spec: &ProgramSpec| match spec.sources.first() {
            Some(path) if specs.iter().filter(|other| other.name == spec.name).count() > 1 => {
                ProgramSpec { name: path.display().to_string(), ..spec.clone() }
            }
            _ => spec.clone(),
        };
        specs.iter().map(rename).collect()
    }
}
