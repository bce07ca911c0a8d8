//! Multiplication by a constant next to a power of two becomes a shift and a sum.

use super::emit::expand_each;
use crate::analysis::Definitions;
use crate::ssa::Function;
use beltsim_machine::config::Machine;
use beltsim_machine::ops::Opcode::*;
use rustc_hash::FxHashMap;

/// Two operations replace one, so it takes a machine with exu slots to spare.
pub fn by_constants(function: &mut Function, machine: &Machine) -> bool {
    let latency = &machine.latency;
    if latency.shift + latency.alu >= latency.multiply || machine.slots.exu <= 2 {
        return false;
    }
    let definitions = Definitions::of(function);
    let insts = function.blocks.values().flat_map(|block| &block.insts);
    let products = insts.filter_map(|inst| {
        let (Mul, x, y) = inst.binary()? else { return None };
        let factor = u64::try_from(definitions.constant(function, y)?.signed()).ok()?;
        let ways = [(Add, factor.wrapping_sub(1)), (Sub, factor + 1)];
        let (opcode, power) = ways.into_iter().find(|way| factor > 2 && way.1.is_power_of_two())?;
        Some((inst.results[0], (x, power.ilog2(), opcode)))
    });
    let products: FxHashMap<_, _> = products.collect();
    !products.is_empty()
        && expand_each(function, |code, inst| {
            let &(x, shift, opcode) = products.get(inst.results.first()?)?;
            let shifted = code.with_constant(Shl, x, shift.into());
            Some(code.alu(opcode, &[shifted, x]))
        })
}
