//! Splits a run's cycles by what they went to, and its spills, rescues and moves by their reasons.

use super::words;
use crate::Run;
use beltsim_machine::conasm::{Reason, Resource, Verified};
use beltsim_machine::ops::Action;
use beltsim_simulator::Profile;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Every cycle of a run belongs to exactly one part.
#[derive(Clone, Debug, Serialize)]
pub struct Part {
    pub name: String,
    /// `bound`, `excess`, or the cause of a stall.
    pub kind: &'static str,
    /// What sets this part of the bound.
    #[serde(skip)]
    pub resource: Option<Resource>,
    pub cycles: u64,
}

/// The executed spills, rescues and moves that have one reason.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Cause {
    /// As the conAsm notes it.
    #[serde(skip)]
    pub noted: Option<Reason>,
    /// In plain words.
    pub reason: &'static str,
    pub spills: u64,
    pub rescues: u64,
    pub moves: u64,
}

/// The largest comes first.
pub fn parts(run: &Run) -> Vec<Part> {
    let counts = &run.totals.counts;
    let part = |name, kind, cycles| Part { name, kind, resource: None, cycles };
    let mut left = counts.instructions;
    let mut parts = Vec::new();
    for (resource, bound) in run.profile.lower_bound() {
        let cycles = bound.min(left);
        left -= cycles;
        parts.push(Part {
            resource: Some(resource),
            ..part(words::resource(resource), "bound", cycles)
        });
    }
    let unfinished = if run.is_dynamic { 0 } else { run.profile.unfinished().min(left) };
    left -= unfinished;
    let name = match parts[..] {
        [] if run.is_dynamic => words::COMMITTING,
        [] => "issuing instructions",
        _ => words::EXCESS,
    };
    parts.push(part("calls that never returned".into(), "excess", unfinished));
    parts.push(part(name.into(), "excess", left));
    let stalls = counts.stalls.by_cause();
    parts.extend(stalls.map(|(cause, cycles)| part(words::stall(cause), cause, cycles)));
    parts.retain(|part| part.cycles > 0);
    parts.sort_by_key(|part| Reverse(part.cycles));
    parts
}

/// For a run of this code. The most frequent comes first.
pub fn causes(code: &Verified, profile: &Profile) -> Vec<Cause> {
    let mut causes = BTreeMap::new();
    for function in &profile.functions {
        let body = code.module().bodies[function.function].code().expect("only code runs");
        let instructions = body.blocks.values().flat_map(|block| &block.instructions);
        let counted = function.blocks.values().flat_map(|block| &block.issued);
        for (instruction, &issued) in instructions.zip(counted).filter(|(_, issued)| **issued > 0) {
            for operation in &instruction.operations {
                let field: fn(&mut Cause) -> &mut u64 = match operation.action {
                    Action::Spill(_) | Action::Save(_) => |cause| &mut cause.spills,
                    Action::Rescue => |cause| &mut cause.rescues,
                    Action::Move => |cause| &mut cause.moves,
                    _ => continue,
                };
                let noted = operation.note.reason;
                let reason = words::reason(noted, code.machine());
                let cause =
                    causes.entry(noted).or_insert(Cause { noted, reason, ..Cause::default() });
                *field(cause) += issued;
            }
        }
    }
    let mut causes: Vec<_> = causes.into_values().collect();
    causes.sort_by_key(|cause| Reverse(cause.spills + cause.rescues + cause.moves));
    causes
}
