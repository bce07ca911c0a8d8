//! Lets loads do the extension that follows them, and stores the truncation that precedes them.

use crate::analysis::{Definition, Definitions, use_counts};
use crate::ssa::{Function, Inst, Replacements, Value};
use beltsim_machine::ops::{Access, Action, Opcode::*, Type, Width};

/// What it absorbs is left for the removal of dead code.
pub fn into_accesses(function: &mut Function) -> bool {
    let definitions = Definitions::of(function);
    let mut uses = use_counts(function);
    let mut replacements = Replacements::default();
    let mut changed = false;
    for block in function.blocks.keys() {
        for index in 0..function.blocks[block].insts.len() {
            let inst = &function.blocks[block].insts[index];
            match inst.action {
                Action::Store { mut access, address } => {
                    let mut value = inst.args[address.operands()];
                    while let Some(whole) = before_truncation(function, &definitions, value, access)
                        && uses[value] == 1
                    {
                        (value, changed) = (whole, true);
                    }
                    access.ty = function.types[replacements.resolve(value)];
                    let store = &mut function.blocks[block].insts[index];
                    store.action = Action::Store { access, address };
                    store.args[address.operands()] = value;
                }
                Action::Alu { .. } => {
                    let (loaded, result) = (replacements.resolve(inst.args[0]), inst.results[0]);
                    if let Some(Definition::Inst { block, index }) = definitions.get(loaded)
                        && let load = &function.blocks[block].insts[index as usize]
                        && let Action::Load { access, .. } = load.action
                        && let Some(wider) = extended(access, inst).filter(|_| uses[loaded] == 1)
                        && let Action::Load { access, .. } =
                            &mut function.blocks[block].insts[index as usize].action
                    {
                        *access = wider;
                        function.types[loaded] = wider.ty;
                        uses[loaded] = uses[result];
                        replacements.insert(result, loaded);
                    }
                }
                _ => {}
            }
        }
    }
    replacements.apply(function) || changed
}

/// The access that gives what this operation makes of a load's result.
fn extended(load: Access, inst: &Inst) -> Option<Access> {
    let Action::Alu { alu, .. } = inst.action else { return None };
    let signed = match (alu.opcode, load.width) {
        (Extend8, Width::One) | (Extend16, Width::Two) | (Extend32 | WidenS, Width::Four) => true,
        (WidenS, _) => load.signed,
        (WidenU, _) if !load.signed => false,
        _ => return None,
    };
    Some(Access { ty: alu.result(), signed, ..load })
}

/// An operand that has the same bits as the value, as far as the store writes them.
fn before_truncation(
    function: &Function,
    definitions: &Definitions,
    value: Value,
    store: Access,
) -> Option<Value> {
    let inst = definitions.inst(function, value)?;
    let Action::Alu { alu, immediate: None, .. } = inst.action else { return None };
    let kept_bits = match alu.opcode {
        And => definitions.constant(function, inst.args[1])?.bits.trailing_ones(),
        Narrow => Type::I32.bits(),
        _ => return None,
    };
    (kept_bits >= 8 * store.width.bytes()).then_some(inst.args[0])
}
