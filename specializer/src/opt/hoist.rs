//! Moves arithmetic that gives the same result in every iteration out of inner loops.

use super::cost;
use crate::analysis::{Cfg, Definitions, LoopId, Loops, frequencies, use_counts};
use crate::ssa::{Function, Inst, Value};
use beltsim_machine::config::Machine;
use beltsim_machine::ops::{Action, Opcode};
use rustc_hash::FxHashSet;

pub fn invariants(function: &mut Function, machine: &Machine) -> bool {
    let cfg = Cfg::of(function);
    let loops = Loops::of(&cfg);
    if loops.ids().next().is_none() {
        return false;
    }
    let plans = plan(function, &cfg, &loops, machine);
    for (id, moved) in &plans {
        let before = function.add_forwarder(loops[*id].header, &loops.entries(*id, &cfg));
        for &block in loops.blocks(*id) {
            let is_moved =
                |inst: &mut Inst| inst.results.iter().any(|result| moved.contains(result));
            let insts: Vec<_> = function.blocks[block].insts.extract_if(.., is_moved).collect();
            function.blocks[before].insts.extend(insts);
        }
    }
    !plans.is_empty()
}

/// For each loop, the results to compute in front of it. Each is one more value to keep through the
/// loop, so a short belt gets fewer of them.
fn plan(
    function: &Function,
    cfg: &Cfg,
    loops: &Loops,
    machine: &Machine,
) -> Vec<(LoopId, FxHashSet<Value>)> {
    let definitions = Definitions::of(function);
    let (uses, address_uses) = (use_counts(function), cost::address_uses(function));
    let runs = frequencies(function, cfg, loops);
    let mut plans = Vec::new();
    for id in loops.inner() {
        let header = loops[id].header;
        let mut moved = FxHashSet::default();
        let mut room = machine.operands() / 2;
        let often = loops.blocks(id).iter().filter(|&&block| runs[block] >= runs[header] / 4.);
        for inst in often.flat_map(|&block| &function.blocks[block].insts) {
            let is_invariant = |value: &Value| {
                moved.contains(value)
                    || definitions.get(*value).is_some_and(|d| !loops.contains(id, d.block()))
            };
            let is_pure = matches!(inst.action, Action::Alu { .. } | Action::Pick)
                && !inst.action.faults_on_retiring();
            if !is_pure || !inst.args.iter().all(is_invariant) {
                continue;
            }
            let result = inst.results[0];
            let is_free = matches!(inst.binary(), Some((Opcode::Add, ..)))
                && uses[result] == address_uses[result];
            let ends_operand = inst
                .args
                .iter()
                .any(|&arg| uses[arg] == 1 && definitions.constant(function, arg).is_none());
            if !is_free && (ends_operand || room > 0) {
                room -= usize::from(!ends_operand);
                moved.insert(result);
            }
        }
        if !moved.is_empty() {
            plans.push((id, moved));
        }
    }
    plans
}
