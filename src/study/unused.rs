//! Refuses the options that could change nothing, since their author believes that they do.

use super::{Plan, Target};
use crate::program::{Format, Program, takes_macros};
use crate::{Clock, ProgramSpec};
use anyhow::{Result, bail, ensure};
use beltsim_machine::text::did_you_mean;

impl Plan {
    /// A baseline is exempt, since the release that blessed it may have let such options pass.
    pub fn require_used(&self) -> Result<()> {
        self.programs.iter().try_for_each(|program| program.require_fits(self.study.clock))?;
        let targets = self.variants.iter().map(|variant| &variant.target);
        let machines = self.study.machines.iter().flat_map(|machine| machine.changes());
        require_oracle_fits(self.study.oracle, self.study.clock, &self.programs)?;
        let keys = self.study.set.iter().chain(machines).map(|setting| &*setting.key);
        require_used(&self.programs, targets.clone(), keys)?;
        self.study.vary.iter().try_for_each(|axis| require_heeded(&axis.key, targets.clone()))
    }
}

/// An option for all the programs or all the machines need only reach one of them.
pub fn require_used<'a>(
    programs: &[Program],
    targets: impl Iterator<Item = &'a Target> + Clone,
    keys: impl Iterator<Item = &'a str>,
) -> Result<()> {
    programs.iter().try_for_each(|program| require_built_with(program.spec()))?;
    require_opaque(programs)?;
    if let Some(program) = programs.iter().find(|program| program.spec().train.is_some()) {
        ensure!(
            targets.clone().any(|target| target.profile_guided),
            "`{}` has an input to train on, and no schedule is profile-guided",
            program.name()
        );
    }
    let instructs_specializer =
        |target: &Target| target.profile_guided || target.options != Default::default();
    if programs.iter().all(|program| program.format() == Format::ConAsm) {
        ensure!(
            !targets.clone().any(instructs_specializer),
            "{} is conAsm, which is scheduled already, so --profile-guided, --no-opt and \
             --disable can do nothing",
            programs[0].path().display()
        );
    }
    for key in keys {
        ensure!(
            key != "allocator" || targets.clone().any(|target| target.machine.registers.is_some()),
            "`allocator` assigns registers, and no machine here has any"
        );
        require_heeded(key, targets.clone())?;
    }
    Ok(())
}

fn require_heeded<'a>(key: &str, mut targets: impl Iterator<Item = &'a Target>) -> Result<()> {
    ensure!(
        targets.any(|Target { machine, .. }| !machine.is_dynamic() || !machine.ignores(key)),
        "`{key}` means nothing on a dynamic core, and every machine here is one"
    );
    Ok(())
}

/// The oracle runs the program again, which must then do the same work.
pub fn require_oracle_fits(oracle: bool, clock: Option<Clock>, programs: &[Program]) -> Result<()> {
    ensure!(!oracle || clock != Some(Clock::Simulated), "--oracle needs --clock work");
    match programs {
        [first, ..]
            if oracle && programs.iter().all(|program| program.require_oracle().is_err()) =>
        {
            first.require_oracle()
        }
        _ => Ok(()),
    }
}

fn require_built_with(spec: &ProgramSpec) -> Result<()> {
    let name = &spec.name;
    ensure!(
        spec.workload.is_none() || spec.sources.is_empty(),
        "`{name}` has both a `workload` and `sources`; keep one"
    );
    let has_macros = spec.sources.iter().any(|source| takes_macros(source));
    let unused = [
        ("flags", !spec.flags.is_empty() && !spec.is_compiled()),
        ("compiler", spec.compiler.is_some() && !spec.is_compiled()),
        ("directory", spec.directory.is_some() && !spec.is_compiled()),
        ("includes", !spec.includes.is_empty() && !has_macros),
        ("defines", !spec.defines.is_empty() && !has_macros),
    ];
    match unused.iter().find(|(_, is_unused)| *is_unused) {
        Some((field, _)) => bail!("`{name}` has `{field}`, but no C or C++ source to use them on"),
        None => Ok(()),
    }
}

fn require_opaque(programs: &[Program]) -> Result<()> {
    for name in programs.iter().flat_map(|program| &program.spec().opaque) {
        let (mut undefined, mut is_defined) = (Vec::new(), false);
        for program in programs.iter().filter(|program| program.spec().opaque.contains(name)) {
            undefined.extend(program.undefined_functions()?);
            is_defined |= program.interface()?.find(name).is_some();
        }
        if undefined.contains(&name.as_str()) {
            continue;
        }
        ensure!(!is_defined, "`{name}` is defined, and only an undefined function can be opaque");
        bail!(
            "nothing calls an undefined function `{name}`, so it cannot be opaque{}",
            did_you_mean(name, undefined)
        );
    }
    Ok(())
}

impl Program {
    /// A window is in operators, which a program that saw simulated time would run more or less of.
    pub(crate) fn require_fits(&self, clock: Option<Clock>) -> Result<()> {
        let has_window = self.spec().skip.or(self.spec().count).is_some();
        ensure!(
            !has_window || clock != Some(Clock::Simulated),
            "--skip and --count need --clock work"
        );
        Ok(())
    }
}
