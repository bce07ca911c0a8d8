//! Prints conAsm, in a form that parses back.

use super::parse::first_return;
use crate::conasm::{Arrival, Block, Code, Module, Operand, Operation, Output, Pending, Place};
use crate::module::{FunctionId, Interface};
use crate::ops::{Action, Callee, Storage, Type};
use crate::text::{Quoted, Suffix, Types, further, joined, load_name, write_action, write_module};
use std::fmt::{self, Display, Formatter, from_fn};

pub fn print(module: &Module) -> String {
    let printer = Printer::new(&module.interface);
    let code = |f: &mut Formatter, id, code: &Code| printer.write_function(f, id, code);
    from_fn(|f| write_module(f, module, |id| printer.name(id), code)).to_string()
}

/// Prints the parts of one module.
#[derive(Clone, Copy)]
pub struct Printer<'a> {
    interface: &'a Interface,
}

impl<'a> Printer<'a> {
    pub fn new(interface: &'a Interface) -> Printer<'a> {
        Printer { interface }
    }

    /// An operation with its results, but without its note.
    pub fn operation(self, operation: &Operation) -> String {
        from_fn(|f| self.write_operation(f, operation)).to_string()
    }

    fn name(self, id: FunctionId) -> Quoted<'a> {
        Quoted(self.interface.functions[id].name.as_bytes())
    }

    fn write_function(self, f: &mut Formatter, id: FunctionId, code: &Code) -> fmt::Result {
        let signature = self.interface.signature_of(id);
        let last_byte = |size: u32| size.checked_sub(1);
        let mut reservations = Vec::new();
        reservations.extend(last_byte(code.scratch_bytes).map(|at| format!("scratchf(s[{at}])")));
        reservations.extend(last_byte(code.frame_bytes).map(|at| format!("framef(f[{at}])")));
        for (label, block) in &code.blocks {
            let (name, receives) = (self.name(id), from_fn(|f| write_receives(f, block)));
            if label.as_u32() != 0 {
                write!(f, "\nL({label}){receives}")?;
            } else if !block.params.iter().map(|param| &param.ty).eq(&signature.params) {
                write!(f, "F({name}, {signature}){receives}")?;
            } else if signature.results.is_empty() && first_return(code) == 0 {
                write!(f, "F({name}){receives}")?;
            } else {
                write!(f, "F({name}){receives} -> {}", Types(&signature.results))?;
            }
            block.loop_note.iter().try_for_each(|note| note.fmt(f))?;
            writeln!(f, ";")?;
            for (index, instruction) in block.instructions.iter().enumerate() {
                let mut lines = std::mem::take(&mut reservations);
                if instruction.operations.is_empty() {
                    lines.push("nop".into());
                }
                let line = |operation: &Operation| {
                    format!("{}{}", self.operation(operation), operation.note)
                };
                lines.extend(instruction.operations.iter().map(line));
                let gap = if index == 0 { "" } else { "\n" };
                writeln!(f, "{gap}        {};", joined(&lines, ",\n          "))?;
            }
        }
        Ok(())
    }

    fn write_operation(self, f: &mut Formatter, operation: &Operation) -> fmt::Result {
        let Operation { action, operands, results, .. } = operation;
        // Writes `name(operands)`, with `own` after the first `leading` operands.
        let mut with = |name: &dyn Display, leading: usize, own: &dyn Display| {
            let (before, after) = operands.split_at(leading.min(operands.len()));
            write!(f, "{name}(")?;
            before.iter().try_for_each(|operand| write!(f, "{operand}, "))?;
            write!(f, "{own}{})", further(after))
        };
        let (all, call) = (joined(operands, ", "), from_fn(|f| write!(f, "call{}", results.len())));
        match action {
            Action::Fill { from, ty } => with(&format_args!("fill{}", Suffix(*ty)), 0, from),
            Action::Spill(to) => with(&"spill", 0, to),
            Action::Call(Callee::Direct(id)) => with(&call, 0, &self.name(*id)),
            Action::Call(Callee::Indirect(id)) => with(&call, 0, &self.interface.signatures[*id]),
            Action::Branch { when, target } => {
                with(&format_args!("br{}", condition(*when)), when.iter().len(), target)
            }
            Action::Table(targets) => {
                with(&"brtab", 1, &format_args!("[{}]", joined(targets, ", ")))
            }
            Action::Return { when } => write!(f, "retn{}({all})", condition(*when)),
            Action::Save(register) => write!(f, "save(r{register})"),
            Action::Restore(register) => write!(f, "restore(r{register})"),
            Action::Move => write!(f, "move({all})"),
            Action::Rescue => write!(f, "rescue({all})"),
            _ => write_action(f, action, operands),
        }?;
        if results.iter().all(|result| *result == Output::default()) {
            return Ok(());
        }
        write!(f, " {}", joined(results, " "))
    }
}

fn condition(when: Option<bool>) -> &'static str {
    when.map_or("", |truth| if truth { "tr" } else { "fl" })
}

/// Writes a block's parameters and arrivals. Places are left out if they are those of a list.
fn write_receives(f: &mut Formatter, block: &Block) -> fmt::Result {
    let from_front = block.params.iter().rev().zip(0..);
    let listed = from_front.into_iter().all(|(param, k)| param.place == Place::Belt(k));
    let mut separator = " ";
    for param in &block.params {
        if listed {
            write!(f, " {}", Output { register: None, name: param.name })?;
        } else {
            write!(f, "{separator}{}", Operand { place: param.place, name: param.name })?;
        }
        if param.ty != Type::I32 {
            write!(f, ":{}", param.ty)?;
        }
        separator = ", ";
    }
    for Arrival { due, pending, result } in &block.arrivals {
        write!(f, "{separator}due({due}, {pending}) {result}")?;
        separator = ", ";
    }
    Ok(())
}

impl Display for Pending {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match *self {
            Pending::Value { ty, faults: false } => write!(f, "value{}", Suffix(ty)),
            Pending::Value { ty, faults: true } => write!(f, "faulting{}", Suffix(ty)),
            Pending::Load { access, speculative } => load_name(access, speculative).fmt(f),
            Pending::Fill(ty) => write!(f, "fill{}", Suffix(ty)),
        }
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Place::Belt(k) => write!(f, "b{k}"),
            Place::Register(k) => write!(f, "r{k}"),
            Place::InFlight(k) => write!(f, "i{k}"),
        }
    }
}

impl Display for Storage {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Storage::Scratch(at) => write!(f, "s[{at}]"),
            Storage::Frame(at) => write!(f, "f[{at}]"),
            Storage::Incoming(k) => write!(f, "in[{k}]"),
            Storage::Outgoing(k) => write!(f, "out[{k}]"),
        }
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.place.fmt(f)?;
        self.name.iter().try_for_each(|name| write!(f, " {name}"))
    }
}

impl Display for Output {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match (self.register, self.name) {
            (Some(register), name) => Operand { place: Place::Register(register), name }.fmt(f),
            (None, Some(name)) => name.fmt(f),
            (None, None) => f.write_str("_"),
        }
    }
}
