//! A study made ready to run: its programs built, its machines resolved, its points numbered.

use super::{Axis, MAX_POINTS, MachineSpec, Setting, Study, Target};
use crate::program::{Program, ProgramSpec, Provenance};
use crate::results::Variant;
use anyhow::{Context, Result, bail, ensure};
use beltsim_machine::config::ConfigError;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

pub struct Plan {
    pub study: Study,
    pub programs: Vec<Program>,
    /// One for each program.
    pub provenance: Vec<Provenance>,
    pub variants: Vec<Variant>,
}

/// A program on a variant, by their places in the plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PointId {
    pub program: usize,
    pub variant: usize,
}

impl Plan {
    pub fn new(study: &Study) -> Result<Plan> {
        let counts = [study.programs_or_suite().len(), study.machines_or_default().len()];
        let factors = counts.into_iter().chain(study.vary.iter().map(|axis| axis.values.len()));
        let points: f64 = factors.map(|factor| factor as f64).product();
        ensure!(
            points <= MAX_POINTS as f64,
            "the study has {points} points, and the limit is {MAX_POINTS}"
        );
        Plan::with_variants(study, variants(study)?)
    }

    pub fn with_variants(study: &Study, variants: Vec<Variant>) -> Result<Plan> {
        let specs: Vec<_> = study.programs_or_suite().into_iter().map(ProgramSpec::named).collect();
        if let Some(name) = repeated(specs.iter().map(|spec| &spec.name)) {
            bail!("two programs have the name `{name}`");
        }
        // Collected before the first error is taken, so that it is always the same one.
        let loaded: Vec<_> = specs.par_iter().map(load).collect();
        let (programs, provenance) = loaded.into_iter().collect::<Result<_>>()?;
        Ok(Plan { study: study.clone(), programs, provenance, variants })
    }

    /// In the order of the rows of results.
    pub fn points(&self) -> Vec<PointId> {
        let of =
            |program| (0..self.variants.len()).map(move |variant| PointId { program, variant });
        (0..self.programs.len()).flat_map(of).collect()
    }

    /// For the commands in which an impossible machine is a mistake and not a row.
    pub fn require_possible(&self) -> Result<()> {
        self.variants.iter().try_for_each(|variant| {
            variant.target.machine.validate().with_context(|| variant.label(&self.study.vary))
        })
    }
}

fn load(spec: &ProgramSpec) -> Result<(Program, Provenance)> {
    let program = Program::load(spec)?;
    let provenance = program.provenance()?;
    Ok((program, provenance))
}

fn variants(study: &Study) -> Result<Vec<Variant>> {
    let keys = || study.vary.iter().map(|axis| axis.key.as_str());
    if let Some(key) = repeated(keys()) {
        bail!("`{key}` is varied twice; give all its values in one list");
    }
    if keys().filter(|key| ["belt", "registers", super::OPERANDS_KEY].contains(key)).count() > 1 {
        bail!(
            "a machine has a belt or registers, so one axis would undo the other; to have both \
             kinds, name one machine of each and vary `operands`, as in \
             -m silver -m vliw --vary operands=8,16,32"
        );
    }
    let machines = study.machines_or_default();
    if let Some(machine) = repeated(machines.iter().map(ToString::to_string)) {
        bail!("the machine `{machine}` is named twice");
    }
    if let Some(name) = repeated(machines.iter().map(|machine| machine.name())) {
        bail!("two machines have the name `{name}`; rename one of the files");
    }
    let mut variants = Vec::new();
    for machine in machines {
        let target = machine.target(&study.set)?;
        let machine = name_in(study, &machine, &target)?;
        variants.push(Variant { machine, values: Vec::new(), target });
    }
    study.vary.iter().try_fold(variants, |variants, axis| multiply(&variants, axis))
}

/// A preset's name says whether it has a belt or registers, so a change of that joins the name.
fn name_in(study: &Study, machine: &MachineSpec, target: &Target) -> Result<String> {
    let store = |target: &Target| if target.machine.belt.is_some() { "belt" } else { "registers" };
    let own = store(&machine.target(&[])?);
    let other = if own == "belt" { "registers" } else { "belt" };
    let value =
        match study.vary.iter().any(|axis| axis.key == other && !target.machine.ignores(other)) {
            true => Some("*".into()),
            false => (store(target) == other).then(|| target.machine.operands().to_string()),
        };
    let mut name = machine.name();
    if let Some(value) = value {
        let separator = if machine.changes().is_empty() { ':' } else { ',' };
        name += &format!("{separator}{}", Setting { key: other.into(), value });
    }
    Ok(name)
}

/// A machine that lacks the axis's part, or is of the other kind, stays as it is, unless all would.
fn multiply(variants: &[Variant], axis: &Axis) -> Result<Vec<Variant>> {
    let (mut all, mut absent) = (Vec::new(), Vec::new());
    let is_heeded = variants.iter().any(|variant| !variant.target.machine.ignores(&axis.key));
    for (variant, value) in variants.iter().flat_map(|v| axis.values.iter().map(move |x| (v, x))) {
        let mut variant = variant.clone();
        let stays = is_heeded && variant.target.machine.ignores(&axis.key);
        if !stays && let Err(error) = variant.target.set(&axis.key, value) {
            let is_of_absent_part = axis.key.contains('.')
                && matches!(error.downcast_ref(), Some(ConfigError::AbsentPart { .. }));
            let error = error.context(format!("cannot vary {}", variant.machine));
            if !is_of_absent_part {
                return Err(error);
            }
            absent.push(error);
        }
        variant.values.push(value.clone());
        all.push(variant);
    }
    if absent.len() == all.len() { Err(absent.swap_remove(0)) } else { Ok(all) }
}

fn repeated<T: Clone + Eq + std::hash::Hash>(mut all: impl Iterator<Item = T>) -> Option<T> {
    let mut seen = HashSet::new();
    all.find(|item| !seen.insert(item.clone()))
}
