//! Lets the pointers of a loop share one counter.
//!
//! Compilers for WebAssembly give each array its own pointer, since it has no indexed addresses.
//! A pointer that is used only as an address becomes a fixed base plus a scaled counter.

use super::cost;
use super::emit::Emitter;
use crate::analysis::{Cfg, Definitions, LoopId, Loops, use_counts};
use crate::ssa::{Function, Replacements, Value};
use beltsim_machine::ops::{Address, Opcode::*, Type};

/// A parameter of a loop's header to which each iteration adds a constant.
#[derive(Clone, Copy)]
struct Counter {
    index: usize,
    step: u32,
    /// Whether it is used for nothing but addresses and its own step.
    is_pointer: bool,
}

/// What it replaces is left for the removal of dead code.
pub fn share_counters(function: &mut Function) -> bool {
    let cfg = Cfg::of(function);
    let loops = Loops::of(&cfg);
    if loops.ids().next().is_none() {
        return false;
    }
    let counters = find_counters(function, &cfg, &loops);
    let mut replacements = Replacements::default();
    for (id, counters) in counters {
        let shift = |pointer: &Counter, leader: &Counter| {
            (0..=Address::MAX_SHIFT).find(|&shift| leader.step << shift == pointer.step)
        };
        let followers = |leader: Counter| {
            let pointers = counters.iter().filter(move |c| c.is_pointer && c.index != leader.index);
            pointers.filter_map(move |pointer| Some((pointer.index, shift(pointer, &leader)?)))
        };
        let best = counters.iter().take(8).max_by_key(|leader| followers(**leader).count());
        let Some(&leader) = best.filter(|leader| followers(**leader).next().is_some()) else {
            continue;
        };
        let header = loops[id].header;
        let before = function.add_forwarder(header, &loops.entries(id, &cfg));
        let starts = function.blocks[before].params.clone();
        for (index, shift) in followers(leader) {
            let mut add_counter = |id, opcode, value| {
                let block = &mut function.blocks[id];
                let mut code = Emitter::new(&mut function.types, block.exit_origin);
                let scaled = code.with_constant(Shl, block.params[leader.index], shift.into());
                let sum = code.alu(opcode, &[value, scaled]);
                block.insts.splice(..0, code.insts);
                sum
            };
            let base = add_counter(before, Sub, starts[index]);
            let pointer = add_counter(header, Add, base);
            replacements.insert(function.blocks[header].params[index], pointer);
        }
    }
    replacements.apply(function)
}

/// The counters of each inner loop that has one edge back.
fn find_counters(function: &Function, cfg: &Cfg, loops: &Loops) -> Vec<(LoopId, Vec<Counter>)> {
    let definitions = Definitions::of(function);
    let (uses, address_uses) = (use_counts(function), cost::address_uses(function));
    let counters = |id: LoopId| {
        let header = loops[id].header;
        let edge = loops.only_latch(id, cfg)?;
        let pairs = function.blocks[header].params.iter().zip(&function[edge].args).enumerate();
        let counters = pairs.filter_map(|(index, (&param, &next)): (_, (&Value, &Value))| {
            let (Add, from, step) = definitions.inst(function, next)?.binary()? else {
                return None;
            };
            let step = definitions.constant(function, step).filter(|step| step.ty == Type::I32)?;
            let is_pointer = uses[param] == address_uses[param] + 1 && uses[next] == 1;
            (from == param).then_some(Counter { index, step: step.bits as u32, is_pointer })
        });
        Some((id, counters.collect()))
    };
    loops.inner().filter_map(counters).collect()
}
