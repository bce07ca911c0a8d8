//! Passing through frame memory the arguments and results that do not ride.

use crate::ssa::{Exit, Function, Inst, Value, Values};
use beltsim_machine::conasm::Origin;
use beltsim_machine::ops::{Action, Callee, Convention, Party, Type};
use cranelift_entity::PrimaryMap;

pub fn lower(function: &mut Function, convention: Convention) {
    let entry = function.entry();
    let Function { blocks, types, .. } = function;
    let lowering = Lowering { convention, types };
    for (id, block) in blocks.iter_mut() {
        let overflows = |list: &[Value]| !convention.stored(list).is_empty();
        if block.insts.iter().any(|inst| overflows(&inst.args) || overflows(&inst.results)) {
            block.insts = block.insts.drain(..).flat_map(|inst| lowering.call(inst)).collect();
        }
        if id == entry {
            block.insts.splice(0..0, lowering.fills(Party::Callee, &block.params, None));
            block.params.truncate(convention.riding(&block.params).len());
        }
        if let Exit::Return(values) = &mut block.exit {
            block.insts.extend(lowering.spills(Party::Callee, values, block.exit_origin));
            values.truncate(convention.riding(values).len());
        }
    }
}

struct Lowering<'a> {
    convention: Convention,
    types: &'a PrimaryMap<Value, Type>,
}

impl Lowering<'_> {
    /// Any other instruction stays as it is.
    fn call(&self, mut inst: Inst) -> Vec<Inst> {
        let Action::Call(callee) = inst.action else { return vec![inst] };
        let index = matches!(callee, Callee::Indirect(_)).then(|| inst.args.pop()).flatten();
        let spills: Vec<_> = self.spills(Party::Caller, &inst.args, inst.origin).collect();
        let fills: Vec<_> = self.fills(Party::Caller, &inst.results, inst.origin).collect();
        inst.args = self.convention.riding(&inst.args).iter().copied().chain(index).collect();
        inst.results = self.convention.riding(&inst.results).into();
        [spills, vec![inst], fills].concat()
    }

    fn spills(
        &self,
        party: Party,
        values: &[Value],
        origin: Option<Origin>,
    ) -> impl Iterator<Item = Inst> {
        let stored = self.convention.places(party, values);
        stored.map(move |(_, to, value)| {
            Inst::new(Action::Spill(to), &[value], Values::new(), origin)
        })
    }

    fn fills(
        &self,
        party: Party,
        values: &[Value],
        origin: Option<Origin>,
    ) -> impl Iterator<Item = Inst> {
        self.convention.places(party, values).map(move |(_, from, value)| {
            Inst::new(Action::Fill { from, ty: self.types[value] }, &[], [value][..].into(), origin)
        })
    }
}
