//! Which actions are well formed, and the types that they take and give. SSA validation and the
//! verifier both use this.

use super::{Action, Address, Callee, Type};
use crate::module::Interface;
use smallvec::{SmallVec, smallvec};

pub type TypeList = SmallVec<[Type; 8]>;

#[derive(Clone, Debug, PartialEq)]
pub struct Typing {
    pub operands: TypeList,
    pub results: TypeList,
}

impl Action {
    /// The types of the operands and results, or why the action is malformed. `given` are the
    /// types of its actual operands, which decide for the actions that take any type. A call
    /// lists at most `riders` arguments and results.
    ///
    /// Of an exit, this covers only the predicate or the index.
    pub fn typing(
        &self,
        interface: &Interface,
        given: &[Type],
        riders: usize,
    ) -> Result<Typing, String> {
        const W: Type = Type::I32;
        let any = |index: usize| given.get(index).copied().unwrap_or_default();
        let global = |id| {
            interface
                .globals
                .get(id)
                .map(|global| global.ty)
                .ok_or_else(|| format!("there is no global {id}"))
        };
        let gives = |ty| (smallvec![], smallvec![ty]);
        let takes = |ty| (smallvec![ty], smallvec![]);
        let (operands, results): (TypeList, TypeList) = match *self {
            Action::Constant(constant) if constant.ty.truncate(constant.bits) != constant.bits => {
                return Err("the constant has more bits than its type".into());
            }
            Action::Constant(constant) => gives(constant.ty),
            Action::None(ty) | Action::Fill { ty, .. } => gives(ty),
            Action::GetGlobal(id) => gives(global(id)?),
            Action::MemorySize => gives(W),
            Action::Move => (smallvec![any(0)], smallvec![any(0)]),
            Action::Alu { alu, immediate, .. } => {
                let (name, arity) = (alu.opcode.name(), alu.opcode.arity());
                if !alu.opcode.operand_types().contains(&alu.ty) {
                    let types =
                        alu.opcode.operand_types().iter().map(|ty| format!("`{name}.{ty}`"));
                    let types = crate::text::joined(types, " and ");
                    return Err(format!("`{name}` takes no `{}`; there are {types}", alu.ty));
                }
                if immediate.is_some() && (arity != 2 || alu.ty.is_float()) {
                    return Err("only a binary integer operation takes an immediate".into());
                }
                (smallvec![alu.ty; arity - immediate.iter().len()], smallvec![alu.result()])
            }
            Action::Load { access, address, .. } => {
                access.check()?;
                (address_types(address)?, smallvec![access.ty])
            }
            Action::Store { access, .. } if access.signed => {
                return Err("a store has no sign".into());
            }
            Action::Store { access, address } => {
                access.check()?;
                (address_types(address)?.into_iter().chain([access.ty]).collect(), smallvec![])
            }
            Action::Call(callee) => {
                let signature =
                    interface.callee_signature(callee).ok_or("the callee doesn't exist")?;
                let riding =
                    |types: &[Type]| types.iter().copied().take(riders).collect::<TypeList>();
                let mut operands = riding(&signature.params);
                operands.extend(matches!(callee, Callee::Indirect(_)).then_some(W));
                (operands, riding(&signature.results))
            }
            Action::Pick => (smallvec![W, any(1), any(1)], smallvec![any(1)]),
            Action::Spill(_) | Action::Check => takes(any(0)),
            Action::SetGlobal(id) => takes(global(id)?),
            Action::Rescue => (given.into(), given.into()),
            Action::Branch { when, .. } | Action::Return { when } => {
                (when.map(|_| W).into_iter().collect(), smallvec![])
            }
            Action::Table(_) => takes(W),
            Action::Fault(_) | Action::Save(_) | Action::Restore(_) => Default::default(),
        };
        Ok(Typing { operands, results })
    }
}

fn address_types(address: Address) -> Result<TypeList, String> {
    if address.shift > Some(Address::MAX_SHIFT) {
        return Err("an index is scaled by 1, 2, 4 or 8".into());
    }
    Ok(smallvec![Type::I32; address.operands()])
}

/// The first difference between the types that are needed and those given: the index of the
/// operand, unless it is their number that differs, and a message.
pub fn type_mismatch(needed: &[Type], given: &[Type]) -> Option<(Option<usize>, String)> {
    if needed.len() != given.len() {
        return Some((
            None,
            format!("the number of operands must be {}, not {}", needed.len(), given.len()),
        ));
    }
    let index = (0..needed.len()).find(|&index| needed[index] != given[index])?;
    Some((
        Some(index),
        format!("this operand is a `{}`, where a `{}` is needed", given[index], needed[index]),
    ))
}
