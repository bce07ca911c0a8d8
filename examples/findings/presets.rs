//! What `presets.ron` shows: where the cycles, the spills and the bytes of code go. Results hold
//! only totals, so each point is run again for its profile.

use crate::by_machine;
use anyhow::Result;
use beltsim::machine::conasm::{Resource, Verified, size};
use beltsim::machine::ops::{Action, Limit, Slot};
use beltsim::{Program, ProgramSpec, Results, RunOptions, Target, breakdown};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// What is not there is zero.
pub type Amounts = BTreeMap<String, f64>;

#[derive(Serialize, Deserialize)]
pub struct Preset {
    pub name: String,
    pub operands: usize,
    pub has_belt: bool,
    pub cycles: f64,
    pub instructions: f64,
    pub bound: f64,
    pub guided_cycles: f64,
    /// Per thousand operations.
    pub fills: f64,
    pub frame_spills: f64,
    pub mean: Breakdown,
    /// The shares of each program's cycles.
    pub programs: BTreeMap<String, Amounts>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Breakdown {
    /// As shares of the whole.
    pub cycles: Amounts,
    /// By their reason, per thousand operations.
    pub spills: Amounts,
    pub rescues: Amounts,
    /// In bytes.
    pub code: Amounts,
}

pub fn all(results: &Results) -> Result<Vec<Preset>> {
    let means = results.means();
    let names = means.programs.iter().map(|&program| &results.programs[program].name);
    let programs = names.map(|name| Program::load(&ProgramSpec::new(name)));
    let programs = programs.collect::<Result<Vec<_>>>()?;
    let preset = |variants: Vec<usize>| {
        let (plain, guided) = (variants[0], variants[1]);
        let target = &results.variants[plain].target;
        let each = programs.par_iter().map(|program| Breakdown::of(program, target));
        let each = each.collect::<Result<Vec<_>>>()?;
        let names = programs.iter().map(|program| program.name().to_owned());
        Ok(Preset {
            name: results.variants[plain].machine.clone(),
            operands: target.machine.operands(),
            has_belt: target.machine.belt.is_some(),
            cycles: means.cycles(plain),
            instructions: means.geometric(plain, |totals| totals.counts.instructions),
            bound: means.geometric(plain, |totals| totals.bound),
            guided_cycles: means.cycles(guided),
            fills: means.rate(plain, |totals| totals.counts.fills),
            frame_spills: means.rate(plain, |totals| totals.counts.frame_spills),
            mean: Breakdown::mean(&each),
            programs: names.zip(each.into_iter().map(|one| one.cycles)).collect(),
        })
    };
    by_machine(results).into_iter().map(preset).collect()
}

impl Breakdown {
    fn of(program: &Program, target: &Target) -> Result<Breakdown> {
        let code = program.specialize(target)?;
        let run = program.run(&code, &RunOptions::default(), program.quiet_streams())?;
        let counts = run.totals.counts;
        let mut all = Breakdown { code: code_bytes(&code), ..Default::default() };
        for part in breakdown::parts(&run) {
            let name = part.resource.map_or(part.kind, limit);
            add(&mut all.cycles, name, part.cycles as f64 / counts.cycles as f64);
        }
        for cause in breakdown::causes(&code, &run.profile) {
            let name = cause.noted.map_or("none".into(), |reason| reason.to_string());
            let rate = |count| 1000.0 * count as f64 / counts.operations as f64;
            add(&mut all.spills, &name, rate(cause.spills));
            add(&mut all.rescues, &name, rate(cause.rescues));
        }
        Ok(all)
    }

    /// Arithmetic, so that the parts still add up.
    fn mean(each: &[Breakdown]) -> Breakdown {
        let mean = |field: fn(&Breakdown) -> &Amounts| {
            let mut mean = Amounts::new();
            for (name, amount) in each.iter().flat_map(field) {
                add(&mut mean, name, amount / each.len() as f64);
            }
            mean
        };
        Breakdown {
            cycles: mean(|one| &one.cycles),
            spills: mean(|one| &one.spills),
            rescues: mean(|one| &one.rescues),
            code: mean(|one| &one.code),
        }
    }
}

fn add(amounts: &mut Amounts, name: &str, amount: f64) {
    *amounts.entry(name.into()).or_default() += amount;
}

fn limit(resource: Resource) -> &'static str {
    match resource {
        Resource::Dependences | Resource::Recurrence => "dependences",
        Resource::Slot(Slot::Exu) | Resource::Limit(Limit::Multiply) => "exu",
        Resource::Slot(Slot::Flow) | Resource::Limit(Limit::Memory | Limit::Control) => "flow",
        Resource::Slot(_) | Resource::RetireStations => "other",
    }
}

fn code_bytes(code: &Verified) -> Amounts {
    let blocks = code.module().code().flat_map(|(_, function)| function.blocks.values());
    let instructions = blocks.flat_map(|block| &block.instructions);
    let mut bytes = Amounts::new();
    for operation in instructions.flat_map(|instruction| &instruction.operations) {
        let kind = match &operation.action {
            Action::Spill(_) | Action::Fill { .. } => "spills",
            Action::Rescue | Action::Move => "rescues",
            action if action.is_exit() => "exits",
            _ => "work",
        };
        add(&mut bytes, kind, f64::from(size::operation_bits(operation, code.machine())) / 8.0);
    }
    let whole = size::module_bytes(code.module(), code.machine()) as f64;
    let headers = whole - bytes.values().sum::<f64>();
    add(&mut bytes, "headers", headers);
    bytes
}
