//! Passing through frame memory the arguments and results that do not fit on the belt.

use crate::ssa::{Exit, Function, Inst, Value, Values};
use beltsim_machine::conasm::Origin;
use beltsim_machine::ops::{Action, Callee, Storage, Type};
use cranelift_entity::PrimaryMap;

pub fn lower(function: &mut Function, riders: usize) {
    let entry = function.entry();
    let Function { blocks, types, .. } = function;
    for (id, block) in blocks.iter_mut() {
        let is_wide = |inst: &Inst| inst.args.len().max(inst.results.len()) > riders;
        if block.insts.iter().any(is_wide) {
            for mut inst in std::mem::take(&mut block.insts) {
                let Action::Call(callee) = inst.action else {
                    block.insts.push(inst);
                    continue;
                };
                let index =
                    matches!(callee, Callee::Indirect(_)).then(|| inst.args.pop()).flatten();
                let (args, origin) = (excess(&mut inst.args, riders), inst.origin);
                let results = excess(&mut inst.results, riders);
                inst.args.extend(index);
                block.insts.extend(spills(&args, Storage::Outgoing, origin));
                block.insts.push(inst);
                block.insts.extend(fills(&results, Storage::Outgoing, types, origin));
            }
        }
        if id == entry && block.params.len() > riders {
            let params = block.params.split_off(riders);
            block.insts.splice(0..0, fills(&params, Storage::Incoming, types, None));
        }
        if let Exit::Return(values) = &mut block.exit {
            let results = excess(values, riders);
            block.insts.extend(spills(&results, Storage::Incoming, block.exit_origin));
        }
    }
}

fn excess(values: &mut Values, riders: usize) -> Values {
    values.drain(riders.min(values.len())..).collect()
}

fn spills(
    values: &[Value],
    storage: fn(u32) -> Storage,
    origin: Option<Origin>,
) -> impl Iterator<Item = Inst> {
    (0..).zip(values).map(move |(index, &value)| {
        let action = Action::Spill(storage(index));
        Inst::new(action, &[value], Values::new(), origin)
    })
}

fn fills(
    values: &[Value],
    storage: fn(u32) -> Storage,
    types: &PrimaryMap<Value, Type>,
    origin: Option<Origin>,
) -> impl Iterator<Item = Inst> {
    (0..).zip(values).map(move |(index, &value)| {
        let action = Action::Fill { from: storage(index), ty: types[value] };
        Inst::new(action, &[], [value][..].into(), origin)
    })
}
