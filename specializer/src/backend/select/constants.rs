//! Deciding where constants are made.

use super::Selected;
use crate::analysis::{self, Cfg, LoopId, Loops};
use crate::backend::tuning::{BYTES_PER_PIN, FLOW_BOUND, WORTH_PINNING};
use crate::ssa::{BlockId, Function, Inst, Value};
use beltsim_machine::config::Machine;
use beltsim_machine::ops::{Action, Slot};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

pub fn is_constant(inst: &Inst) -> bool {
    matches!(inst.action, Action::Constant(_) | Action::None(_))
}

/// Moves all constants to the start of the entry block, one of each.
pub fn gather(function: &mut Function) {
    let mut gathered = Vec::new();
    let mut known = FxHashMap::<Action, Value>::default();
    let mut renamed = function.value_table::<Option<Value>>();
    for block in function.blocks.values_mut() {
        for inst in block.insts.extract_if(.., |inst| is_constant(inst)) {
            let value = inst.results[0];
            renamed[value] = Some(*known.entry(inst.action.clone()).or_insert_with(|| {
                gathered.push(inst);
                value
            }));
        }
    }
    for block in function.blocks.values_mut() {
        block.replace_uses(|value| renamed[value].unwrap_or(value));
    }
    let entry = function.entry();
    function.blocks[entry].insts.splice(0..0, gathered);
}

/// Where flow slots limit a loop, its `con` constants are made once, before the nest that it is
/// in. They then ride the belt or are filled, which takes a reader slot.
pub fn pin(selected: &mut Selected, machine: &Machine) {
    let cfg = Cfg::of(&selected.function);
    let loops = Loops::of(&cfg);
    let frequency = analysis::frequencies(&selected.function, &cfg, &loops);

    let mut own_blocks = SecondaryMap::<LoopId, Vec<BlockId>>::new();
    for &block in cfg.order() {
        loops.innermost(block).into_iter().for_each(|id| own_blocks[id].push(block));
    }
    let mut gains = BTreeMap::<LoopId, BTreeMap<Value, f32>>::new();
    let mut nests = SecondaryMap::<LoopId, Option<LoopId>>::new();
    for id in loops.ids().rev() {
        let nest = loops[id].parent.and_then(|parent| nests[parent]).unwrap_or(id);
        nests[id] = Some(nest);
        // On a dynamic core every constant takes one of the few places that a cycle has.
        if !machine.is_dynamic() && !is_flow_bound(selected, &own_blocks[id], &frequency, machine) {
            own_blocks[id].clear();
        }
        for &block in &own_blocks[id] {
            for constant in costly_constants(selected, block) {
                *gains.entry(nest).or_default().entry(constant).or_default() += frequency[block];
            }
        }
    }

    let most = machine.registers.map_or(machine.scratchpad.bytes / BYTES_PER_PIN, |count| count / 4)
        as usize;
    for (nest, gains) in gains {
        let Some(before) = cfg.idom(loops[nest].header) else { continue };
        let mut gains: Vec<_> = gains.into_iter().collect();
        gains.retain(|&(_, gain)| gain > WORTH_PINNING * frequency[before]);
        gains.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut pinned = FxHashMap::default();
        for (constant, _) in gains.into_iter().take(most) {
            let Some(action) = selected.floating[constant].clone() else { continue };
            let ty = selected.function.types[constant];
            let value = selected.function.append(before, action.clone(), &[], ty, None);
            selected.pinned[value] = Some(action);
            pinned.insert(constant, value);
        }
        for &block in loops.blocks(nest) {
            if loops.innermost(block).is_some_and(|id| !own_blocks[id].is_empty()) {
                selected.function.blocks[block].replace_uses(|v| *pinned.get(&v).unwrap_or(&v));
            }
        }
    }
}

fn costly_constants(selected: &Selected, block: BlockId) -> Vec<Value> {
    let is_costly = |&value: &Value| selected.is_costly_constant(value);
    let mut constants: Vec<_> = selected.function.blocks[block].uses().filter(is_costly).collect();
    constants.sort();
    constants.dedup();
    constants
}

fn is_flow_bound(
    selected: &Selected,
    blocks: &[BlockId],
    frequency: &SecondaryMap<BlockId, f32>,
    machine: &Machine,
) -> bool {
    let (mut flow, mut exu, mut runs) = (0.0, 0.0, 0.0);
    for &id in blocks {
        let block = &selected.function.blocks[id];
        let count = |slot| block.insts.iter().filter(|inst| inst.action.slot() == slot).count();
        flow +=
            frequency[id] * (count(Slot::Flow) + costly_constants(selected, id).len() + 1) as f32;
        exu += frequency[id] * count(Slot::Exu) as f32;
        runs += frequency[id];
    }
    let flow = flow / machine.slots.flow as f32;
    flow > runs && flow > FLOW_BOUND * exu / machine.slots.exu as f32
}
