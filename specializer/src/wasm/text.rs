//! The text form: assembles it, and traces errors in the binary back to their lines.

use super::{Counters, Probes, sections};
use crate::ssa::Program;
use beltsim_machine::text::{Diagnostic, Span, without_bom};
use wasmparser::{Parser, Payload};
use wast::Wat;
use wast::core::{FuncKind, Module, ModuleField, ModuleKind};
use wast::parser::{self, ParseBuffer};

pub fn read(
    text: &str,
    opaque: &[String],
    probes: &Probes,
) -> Result<(Program, Counters), Diagnostic> {
    let text = without_bom(text);
    let at = |rule, message, place: usize| {
        Diagnostic::at(rule, message, text, Span { start: place as u32, end: place as u32 })
    };
    let syntax = |error: wast::Error| at("syntax", error.message(), error.span().offset());
    let mut buffer = ParseBuffer::new(text).map_err(syntax)?;
    buffer.track_instr_spans(true);
    let mut wat: Wat = parser::parse(&buffer).map_err(syntax)?;
    let binary = wat.encode().map_err(syntax)?;
    sections::read(&binary, opaque, probes).map_err(|refusal| {
        let place = locate(&wat, &binary, refusal.offset).unwrap_or(wat.span());
        at("wasm", refusal.message, place.offset())
    })
}

/// The instruction or field that became the byte at this offset.
fn locate(wat: &Wat, binary: &[u8], offset: u64) -> Option<wast::token::Span> {
    let Wat::Module(Module { kind: ModuleKind::Text(fields), .. }) = wat else { return None };
    let mut functions = fields.iter().filter_map(|field| match field {
        ModuleField::Func(function) => Some(function),
        _ => None,
    });
    macro_rules! field {
        ($section:ident, $kind:ident) => {{
            let starts = $section.into_iter_with_offsets().map_while(Result::ok);
            let spans = fields.iter().filter_map(|field| match field {
                ModuleField::$kind(field) => Some(field.span),
                _ => None,
            });
            return spans.zip(starts).take_while(|(_, item)| item.0 <= offset).last().map(|x| x.0);
        }};
    }
    for payload in Parser::new(0).parse_all(binary).map_while(Result::ok) {
        let is_here = payload.as_section().is_some_and(|(_, range)| range.contains(&offset));
        match payload {
            Payload::ImportSection(section) if is_here => field!(section, Import),
            Payload::TableSection(section) if is_here => field!(section, Table),
            Payload::MemorySection(section) if is_here => field!(section, Memory),
            Payload::GlobalSection(section) if is_here => field!(section, Global),
            Payload::ExportSection(section) if is_here => field!(section, Export),
            Payload::ElementSection(section) if is_here => field!(section, Elem),
            Payload::DataSection(section) if is_here => field!(section, Data),
            Payload::CodeSectionEntry(body) => {
                let function = functions.next()?;
                if body.range().contains(&offset) {
                    let FuncKind::Inline { expression, .. } = &function.kind else { return None };
                    let operators = body.get_operators_reader().ok()?.into_iter_with_offsets();
                    let index = operators.map_while(Result::ok).position(|(_, at)| at >= offset);
                    let span = index.and_then(|index| expression.instr_spans.as_ref()?.get(index));
                    return Some(*span.unwrap_or(&function.span));
                }
            }
            _ => {}
        }
    }
    None
}
