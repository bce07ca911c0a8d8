//! Writes the actions that both languages have.

use super::{further, joined};
use crate::ops::{Access, Action, Address, Base, Opcode, Type};
use std::fmt::{self, Display, Formatter};

/// Shows the type after a mnemonic, unless it is `w`.
pub struct Suffix(pub Type);

impl Display for Suffix {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if self.0 == Type::I32 { Ok(()) } else { write!(f, ".{}", self.0) }
    }
}

fn mark(speculative: bool) -> &'static str {
    if speculative { "?" } else { "" }
}

/// The number of bits of an access that is not of a whole value.
fn narrow_bits(access: Access) -> Option<u32> {
    (access != Access::whole(access.ty)).then_some(access.width.bytes() * 8)
}

/// The whole mnemonic of a load, such as `load8s.d?`.
pub fn load_name(access: Access, speculative: bool) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_str("load")?;
        let sign = if access.signed { 's' } else { 'u' };
        narrow_bits(access).iter().try_for_each(|bits| write!(f, "{bits}{sign}"))?;
        write!(f, "{}{}", Suffix(access.ty), mark(speculative))
    })
}

/// Writes an action that names no function, label or storage, with its operands. Any other is
/// shown in Rust's syntax, which no parser takes.
pub fn write_action(f: &mut Formatter, action: &Action, operands: &[impl Display]) -> fmt::Result {
    let all = joined(operands, ", ");
    match *action {
        Action::Constant(constant) => {
            let name = if constant.is_popular() { "rd" } else { "con" };
            write!(f, "{name}{}({constant})", Suffix(constant.ty))
        }
        Action::None(ty) => write!(f, "rd{}(None)", Suffix(ty)),
        Action::GetGlobal(global) => write!(f, "rd({global})"),
        Action::MemorySize => f.write_str("rd(pages)"),
        Action::SetGlobal(global) => write!(f, "wr({global}{})", further(operands)),
        Action::Pick => write!(f, "pick({all})"),
        Action::Check => write!(f, "check({all})"),
        Action::Fault(trap) => write!(f, "fault({})", <&str>::from(trap)),
        Action::Alu { alu, immediate, speculative } => {
            f.write_str(alu.opcode.name())?;
            if !has_one_type(alu.opcode) {
                Suffix(alu.ty).fmt(f)?;
            } else if alu.opcode.operand_types() != [alu.ty] {
                write!(f, ".{}", alu.ty)?;
            }
            write!(f, "{}({all}{})", mark(speculative), further(immediate.as_slice()))
        }
        Action::Load { access, address, delay, speculative } => {
            write!(f, "{}(", load_name(access, speculative))?;
            write_address(f, address, operands)?;
            if delay == 0 { f.write_str(")") } else { write!(f, ", delay {delay})") }
        }
        Action::Store { access, address } => {
            f.write_str("store")?;
            narrow_bits(access).iter().try_for_each(|bits| write!(f, "{bits}"))?;
            write!(f, "{}(", Suffix(access.ty))?;
            write_address(f, address, operands)?;
            f.write_str(")")
        }
        _ => write!(f, "{action:?}({all})"),
    }
}

pub(super) fn has_one_type(opcode: Opcode) -> bool {
    opcode.operand_types().len() == 1
}

/// Writes the address, and then the operands that it leaves.
fn write_address(f: &mut Formatter, address: Address, operands: &[impl Display]) -> fmt::Result {
    let mut operands = operands.iter();
    let mut next = |f: &mut Formatter| operands.next().map_or(Ok(()), |operand| operand.fmt(f));
    f.write_str("[")?;
    match address.base {
        Base::Operand => next(f)?,
        Base::Constant(base) => write!(f, "{base}")?,
    }
    if let Some(shift) = address.shift {
        f.write_str(" + ")?;
        next(f)?;
        write!(f, " * {}", 1u64.unbounded_shl(shift.into()))?;
    }
    if address.offset != 0 {
        write!(f, " + {}", address.offset)?;
    }
    write!(f, "]{}", further(operands.as_slice()))
}
