//! Writes all of a module but the code of its functions.

use super::{Quoted, VERSION, joined};
use crate::module::{Body, FunctionId, Interface, Module, Signature};
use crate::ops::Type;
use std::fmt::{self, Display, Formatter};

const DATA_BYTES_PER_LINE: usize = 32;
const TABLE_ENTRIES_PER_LINE: usize = 4;

/// Shows one type bare, and any other number in parentheses.
pub struct Types<'a>(pub &'a [Type]);

impl Display for Types<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self.0 {
            [ty] => write!(f, "{ty}"),
            types => write!(f, "({})", joined(types, ", ")),
        }
    }
}

impl Display for Signature {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "({})", joined(&self.params, ", "))?;
        if self.results.is_empty() { Ok(()) } else { write!(f, " -> {}", Types(&self.results)) }
    }
}

/// Each language has its own way to show a function's name and its code.
pub fn write_module<Code, Name: Display>(
    f: &mut Formatter,
    module: &Module<Code>,
    name: impl Fn(FunctionId) -> Name,
    write_code: impl Fn(&mut Formatter, FunctionId, &Code) -> fmt::Result,
) -> fmt::Result {
    writeln!(f, "version {VERSION};")?;
    write_interface(f, &module.interface, &name)?;
    let mut after_code = true;
    for (id, body) in &module.bodies {
        let has_code = body.code().is_some();
        if std::mem::replace(&mut after_code, has_code) || has_code {
            writeln!(f)?;
        }
        let (function, signature) = (name(id), module.interface.signature_of(id));
        match body {
            Body::Code(code) => write_code(f, id, code),
            Body::Import { module, name } => {
                let (module, name) = (Quoted(module.as_bytes()), Quoted(name.as_bytes()));
                writeln!(f, "import {function} {signature} from {module} {name};")
            }
            Body::MemoryGrow => writeln!(f, "grow {function} {signature};"),
            Body::Opaque => writeln!(f, "opaque {function} {signature};"),
        }?;
    }
    // Data comes last, since it is long and tells a reader least.
    let memory = &module.interface.memory;
    let active =
        memory.data.iter().map(|segment| (format!("data {}", segment.address), &segment.bytes));
    let passive = memory.passive.iter().map(|bytes| ("passive".into(), bytes));
    active.chain(passive).try_for_each(|(start, bytes)| {
        let mut lines = bytes.chunks(DATA_BYTES_PER_LINE);
        write!(f, "\n{start} {}", Quoted(lines.next().unwrap_or_default()))?;
        lines.try_for_each(|line| write!(f, "\n    {}", Quoted(line)))?;
        writeln!(f, ";")
    })
}

fn write_interface<Name: Display>(
    f: &mut Formatter,
    interface: &Interface,
    name: impl Fn(FunctionId) -> Name,
) -> fmt::Result {
    match (interface.memory.pages, interface.memory.max_pages) {
        (0, None) => {}
        (pages, None) => writeln!(f, "memory {pages};")?,
        (pages, Some(most)) => writeln!(f, "memory {pages} max {most};")?,
    }
    for (id, global) in &interface.globals {
        writeln!(f, "global {id} {} {global};", global.ty)?;
    }
    if !interface.table.is_empty() {
        let entry = |id: &Option<_>| id.map_or("null".into(), |id| name(id).to_string());
        let lines = interface.table.chunks(TABLE_ENTRIES_PER_LINE);
        let lines = lines.map(|line| joined(line.iter().map(entry), ", "));
        writeln!(f, "table [{}];", joined(lines, ",\n    "))?;
    }
    for (export, id) in &interface.exports {
        writeln!(f, "export {} as {};", name(*id), Quoted(export.as_bytes()))?;
    }
    interface.start.iter().try_for_each(|&id| writeln!(f, "start {};", name(id)))
}
