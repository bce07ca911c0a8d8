//! A study made ready to run: its programs built, its machines resolved, its points numbered.

use super::{Axis, MAX_POINTS, Study};
use crate::program::{Program, ProgramSpec, Provenance};
use crate::results::Variant;
use anyhow::{Context, Result, bail, ensure};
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
        variants.push(Variant { machine: machine.name(), values: Vec::new(), target });
    }
    study.vary.iter().try_fold(variants, |variants, axis| multiply(&variants, axis))
}

fn multiply(variants: &[Variant], axis: &Axis) -> Result<Vec<Variant>> {
    let pairs = variants.iter().flat_map(|variant| axis.values.iter().map(move |v| (variant, v)));
    pairs
        .map(|(variant, value)| {
            let mut variant = variant.clone();
            variant.target.set(&axis.key, value)?;
            variant.values.push(value.clone());
            Ok(variant)
        })
        .collect()
}

fn repeated<T: Clone + Eq + std::hash::Hash>(mut all: impl Iterator<Item = T>) -> Option<T> {
    let mut seen = HashSet::new();
    all.find(|item| !seen.insert(item.clone()))
}
