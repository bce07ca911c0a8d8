//! A schedule as text, for `--dump-after`. Nothing reads it back.

use super::{Op, Schedule};
use beltsim_machine::ops::{Action, Callee};
use beltsim_machine::text::{further, joined, write_action};
use std::fmt::{self, Formatter, from_fn};

impl Schedule {
    pub fn print(&self, name: &str) -> String {
        let text = from_fn(|f| {
            writeln!(f, "function {name}")?;
            for label in self.depth_first() {
                let block = &self.blocks[label];
                let flying =
                    block.arrivals.iter().map(|(value, due, _)| format!("{value} due {due}"));
                let received = block.params.iter().map(ToString::to_string).chain(flying);
                writeln!(f, "{label}({}):", joined(received, ", "))?;
                for ops in &block.instructions {
                    let mut ops: Vec<_> = ops.iter().collect();
                    ops.sort_by_key(|op| (op.action.phase(), op.action.is_exit()));
                    writeln!(
                        f,
                        "    {};",
                        joined(ops.iter().map(|op| from_fn(|f| write_op(f, op))), ", ")
                    )?;
                }
            }
            Ok(())
        });
        text.to_string()
    }
}

fn write_op(f: &mut Formatter, op: &Op) -> fmt::Result {
    if !op.results.is_empty() {
        write!(f, "{} = ", joined(&op.results, " "))?;
    }
    let (args, all) = (further(&op.args), joined(&op.args, ", "));
    let (targets, when) = (joined(op.targets(), " "), |when| match when {
        Some(true) => "tr",
        Some(false) => "fl",
        None => "",
    });
    match op.action {
        Action::Call(Callee::Direct(function)) => write!(f, "call({function}{args})"),
        Action::Call(Callee::Indirect(signature)) => write!(f, "call({signature}{args})"),
        Action::Branch { when: sense, .. } => write!(f, "br{}({targets}{args})", when(sense)),
        Action::Table(_) => write!(f, "brtab({targets}{args})"),
        Action::Return { when: sense } => write!(f, "retn{}({all})", when(sense)),
        Action::Spill(to) => write!(f, "spill({to}{args})"),
        Action::Fill { from, .. } => write!(f, "fill({from})"),
        Action::Rescue => write!(f, "rescue({all})"),
        _ => write_action(f, &op.action, &op.args),
    }
}
