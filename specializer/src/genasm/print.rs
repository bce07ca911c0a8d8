//! Prints genAsm, in a form that parses back.

use crate::analysis::reverse_postorder;
use crate::ssa::{Edge, Exit, Function, Inst, Program};
use beltsim_machine::conasm::{Note, Origin};
use beltsim_machine::module::{FunctionId, Interface};
use beltsim_machine::ops::{Action, Callee};
use beltsim_machine::text::{Quoted, Types, further, joined, write_action, write_module};
use std::fmt::{self, Display, Formatter, from_fn};

/// Blocks that cannot be reached are left out.
pub fn print(program: &Program) -> String {
    let interface = &program.interface;
    let code =
        |f: &mut Formatter, id, function: &Function| write_function(f, function, id, interface);
    from_fn(|f| write_module(f, program, |id| name(interface, id), code)).to_string()
}

pub(crate) fn print_function(function: &Function, id: FunctionId, interface: &Interface) -> String {
    from_fn(|f| write_function(f, function, id, interface)).to_string()
}

fn name(interface: &Interface, id: FunctionId) -> String {
    let name = &interface.functions[id].name;
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte));
    if plain && !name.is_empty() {
        format!("@{name}")
    } else {
        format!("@{}", Quoted(name.as_bytes()))
    }
}

fn note(origin: Option<Origin>) -> Note {
    Note { origin, ..Note::default() }
}

fn write_function(
    f: &mut Formatter,
    function: &Function,
    id: FunctionId,
    interface: &Interface,
) -> fmt::Result {
    let params = |block, prefix: &str| {
        let params = function.blocks[block].params.iter();
        let params = params.map(|&param| format!("{prefix}{} {param}", function.types[param]));
        joined(params, ", ").to_string()
    };
    write!(f, "define function {} ", name(interface, id))?;
    let results = &interface.signature_of(id).results;
    if results.is_empty() { f.write_str("void") } else { Types(results).fmt(f) }?;
    let optimized = if function.optimized { " optimized" } else { "" };
    writeln!(f, " ({}){optimized} {{", params(function.entry(), "in "))?;

    let mut reachable = reverse_postorder(function);
    reachable.sort_unstable();
    for label in reachable {
        let block = &function.blocks[label];
        if label == function.entry() || block.params.is_empty() {
            writeln!(f, "label {label}:")?;
        } else {
            writeln!(f, "label {label}({}):", params(label, ""))?;
        }
        for inst in &block.insts {
            writeln!(
                f,
                "    {}{};",
                from_fn(|f| write_inst(f, inst, interface)),
                note(inst.origin)
            )?;
        }
        writeln!(f, "    {}{};", from_fn(|f| write_exit(f, &block.exit)), note(block.exit_origin))?;
    }
    writeln!(f, "}}")
}

fn write_inst(f: &mut Formatter, inst: &Inst, interface: &Interface) -> fmt::Result {
    if !inst.results.is_empty() {
        write!(f, "{} = ", joined(&inst.results, ", "))?;
    }
    let callee = match inst.action {
        Action::Call(Callee::Direct(id)) => name(interface, id),
        Action::Call(Callee::Indirect(id)) => interface.signatures[id].to_string(),
        _ => return write_action(f, &inst.action, &inst.args),
    };
    write!(f, "call({callee}{})", further(&inst.args))
}

fn write_exit(f: &mut Formatter, exit: &Exit) -> fmt::Result {
    let target = |edge: &Edge| match edge.args.is_empty() {
        true => edge.target.to_string(),
        false => format!("{}({})", edge.target, joined(&edge.args, ", ")),
    };
    let edges = exit.edges().iter().map(|edge| format!("{} {:?}", target(edge), edge.likelihood));
    let edges = joined(edges, ", ");
    match exit {
        Exit::Jump(edge) => write!(f, "br({})", target(edge)),
        Exit::Branch { condition, .. } => write!(f, "brtr({condition}, {edges})"),
        Exit::Table { index, cases, .. } => {
            write!(f, "brtab({index}, [{}], {edges})", joined(cases, ", "))
        }
        Exit::Return(values) => write!(f, "retn({})", joined(values, ", ")),
        Exit::Fault(trap) => write_action(f, &Action::Fault(*trap), exit.operands()),
    }
}
