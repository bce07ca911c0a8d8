//! Unrolls a tight loop with all its exits, where one iteration is too small to fill an instruction.
//!
//! A loop runs at most one pass in a cycle, however wide the machine is. With copies in a row and
//! loads that speculate past the exits, several iterations start together. No count is needed.

use super::cost::Tally;
use super::emit::Emitter;
use super::tight::{TightLoop, memory_recurrence};
use super::tuning::{MAX_WIDENING, MIN_WIDENED_TRIPS};
use crate::analysis::{Aliases, Sum};
use crate::ssa::{Function, Inst, Values};
use beltsim_machine::config::Machine;
use beltsim_machine::ops::Opcode::Add;

pub fn loops(function: &mut Function, machine: &Machine) -> bool {
    let mut tights = TightLoop::all(function);
    tights.retain(|tight| {
        tight.trips(function) >= MIN_WIDENED_TRIPS && factor(function, tight, machine) > 1
    });
    if tights.is_empty() || !machine.rules().speculation {
        return false;
    }
    let aliases = Aliases::of(function);
    // Anything else that one iteration hands to the next would hold up the copies.
    let steps = |tight: &TightLoop| {
        let counted = tight.counted(function, &aliases);
        let steps = (0..counted.params().len())
            .map(|index| counted.step(index)?.distance_from(&Sum::default()));
        steps
            .collect::<Option<Vec<_>>>()
            .filter(|_| memory_recurrence(function, &aliases, &[tight.body], machine) == 0)
    };
    let plans: Vec<_> = tights.iter().filter_map(|tight| Some((tight, steps(tight)?))).collect();
    for (tight, steps) in &plans {
        widen(function, tight, steps, factor(function, tight, machine));
    }
    if !plans.is_empty() {
        function.restore_ssa();
    }
    !plans.is_empty()
}

/// How many iterations the slots of one instruction hold. A sum for an address takes none.
fn factor(function: &Function, tight: &TightLoop, machine: &Machine) -> u32 {
    let insts = &function.blocks[tight.body].insts;
    let is_address = |inst: &Inst| {
        matches!(inst.binary(), Some((Add, ..)))
            && insts
                .iter()
                .any(|other| other.is_access() && other.args.first() == inst.results.first())
            && !function[tight.back].args.contains(&inst.results[0])
    };
    let mut tally = Tally::of(insts.iter().filter(|inst| !is_address(inst)));
    tally.add_branches(1.);
    ((1. / tally.cycles(machine)) as u32).min(MAX_WIDENING)
}

/// Each copy's counters follow from the first's, and not from those of the copy before.
fn widen(function: &mut Function, tight: &TightLoop, steps: &[u32], factor: u32) {
    let (block, mut back) = (function.blocks[tight.body].clone(), tight.back);
    let mut code = Emitter::new(&mut function.types, block.exit_origin);
    let later = |copy: u32| {
        block
            .params
            .iter()
            .zip(steps)
            .map(|(&param, step)| code.with_constant(Add, param, step.wrapping_mul(copy).into()))
            .collect()
    };
    let counters: Vec<Values> = (1..=factor).map(later).collect();
    function.blocks[tight.body].insts.splice(..0, code.insts);
    for (copy, args) in (1..).zip(counters) {
        function[back].args = args;
        if copy < factor {
            function[back].target = function.blocks.next_key();
            back.from = function.blocks.push(block.clone());
        }
    }
}
