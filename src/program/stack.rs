//! The stack that C and its kin keep in memory, below the address in a global.

use beltsim_machine::module::{FunctionId, GlobalId};
use wasmparser::{KnownCustom, Name, Operator, Parser, Payload, TypeRef};

pub fn stack_pointer(module: &[u8]) -> Option<GlobalId> {
    let names = Parser::new(0).parse_all(module).map_while(Result::ok).find_map(|payload| {
        let Payload::CustomSection(section) = payload else { return None };
        if let KnownCustom::Name(names) = section.as_known() { Some(names) } else { None }
    })?;
    let globals = names.map_while(Result::ok).find_map(|name| match name {
        Name::Global(globals) => Some(globals),
        _ => None,
    })?;
    let found =
        globals.into_iter().map_while(Result::ok).find(|global| global.name == "__stack_pointer");
    Some(GlobalId::from_u32(found?.index))
}

/// How far below the stack pointer a function keeps its frame. One that calls nothing takes its
/// frame without moving the pointer, and for all others this is 0.
pub fn unannounced_frame(module: &[u8], function: FunctionId, pointer: GlobalId) -> Option<u32> {
    let mut index = 0;
    for payload in Parser::new(0).parse_all(module).map_while(Result::ok) {
        match payload {
            Payload::ImportSection(imports) => {
                let imports = imports.into_imports().flatten();
                index =
                    imports.filter(|import| matches!(import.ty, TypeRef::Func(_))).count() as u32;
            }
            Payload::CodeSectionEntry(_) if index < function.as_u32() => index += 1,
            Payload::CodeSectionEntry(body) => {
                let all: Vec<_> =
                    body.get_operators_reader().ok()?.into_iter().map_while(Result::ok).collect();
                let global_index = pointer.as_u32();
                let read = all
                    .iter()
                    .position(|operator| *operator == Operator::GlobalGet { global_index })?;
                let size = all[read..].iter().find_map(|operator| match operator {
                    Operator::I32Const { value } => Some(value.unsigned_abs()),
                    _ => None,
                });
                return size.filter(|_| !all.contains(&Operator::GlobalSet { global_index }));
            }
            _ => {}
        }
    }
    None
}
