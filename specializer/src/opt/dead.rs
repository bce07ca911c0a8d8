//! Removes the instructions and block parameters that nothing needs.

use crate::analysis::{Cfg, Definition, Definitions, PossibleBits};
use crate::ssa::{Function, Inst, Value};
use beltsim_machine::module::Memory;
use beltsim_machine::ops::Action;
use cranelift_entity::EntitySet;

/// An operation that may trap stays, even if its result is unused.
pub fn remove(function: &mut Function, memory: &Memory) {
    let cfg = Cfg::of(function);
    function.empty_unreachable(&cfg);
    let definitions = Definitions::of(function);
    let mut marks = Marks { needed: EntitySet::new(), pending: Vec::new() };
    for block in function.blocks.values() {
        marks.add(block.exit.operands());
        block.insts.iter().filter(|inst| has_effect(inst)).for_each(|inst| marks.add(&inst.args));
    }
    marks.add(&function.blocks[function.entry()].params);
    marks.spread(function, &cfg, &definitions);

    let mut bits = None;
    for inst in function.blocks.values().flat_map(|block| &block.insts) {
        if inst.action.faults_on_retiring() && !marks.needed.contains(inst.results[0]) {
            let bits = bits.get_or_insert_with(|| PossibleBits::of(function, cfg.order()));
            if bits.may_fail(inst, memory) {
                marks.add(&inst.results);
            }
        }
    }
    marks.spread(function, &cfg, &definitions);
    sweep(function, &cfg, &marks.needed);
}

pub fn has_effect(inst: &Inst) -> bool {
    use Action::*;
    matches!(inst.action, Call(_) | Store { .. } | SetGlobal(_) | Check)
}

struct Marks {
    needed: EntitySet<Value>,
    pending: Vec<Value>,
}

impl Marks {
    fn add(&mut self, values: &[Value]) {
        self.pending.extend(values.iter().filter(|&&value| self.needed.insert(value)));
    }

    fn spread(&mut self, function: &Function, cfg: &Cfg, definitions: &Definitions) {
        while let Some(value) = self.pending.pop() {
            if let Some(Definition::Param { block, index }) = definitions.get(value) {
                for &edge in cfg.incoming(block) {
                    self.add(&[function[edge].args[index as usize]]);
                }
            } else if let Some(inst) = definitions.inst(function, value).filter(|i| !has_effect(i))
            {
                self.add(&inst.args);
            }
        }
    }
}

fn sweep(function: &mut Function, cfg: &Cfg, needed: &EntitySet<Value>) {
    for &id in cfg.order() {
        let block = &mut function.blocks[id];
        block.insts.retain(|inst| has_effect(inst) || needed.contains(inst.results[0]));
        if block.params.iter().all(|&param| needed.contains(param)) {
            continue;
        }
        let params = block.params.clone();
        block.params.retain(|&param| needed.contains(param));
        for &edge in cfg.incoming(id) {
            let mut params = params.iter();
            function[edge].args.retain(|_| params.next().is_some_and(|&p| needed.contains(p)));
        }
    }
}
