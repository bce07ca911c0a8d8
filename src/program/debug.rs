//! A module's DWARF. Broken debug information counts as none, since the program runs without it.

use super::names::readable;
use addr2line::Context;
use addr2line::gimli::{self, Dwarf, EndianSlice, LittleEndian};
use beltsim_machine::conasm::Origin;
use std::collections::{HashMap, HashSet};
use wasmparser::{Parser, Payload};

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line<'a> {
    pub file: &'a str,
    pub number: u32,
}

impl Line<'_> {
    /// As in `fft.c:12`.
    pub fn short(&self) -> String {
        let name = self.file.rsplit(['/', '\\']).next().unwrap_or_default();
        format!("{}:{}", readable(name), self.number)
    }
}

pub struct DebugInfo<'a> {
    context: Context<Bytes<'a>>,
    /// DWARF counts addresses from the start of the code section's contents.
    code_start: u64,
}

impl<'a> DebugInfo<'a> {
    pub fn of(module: &'a [u8]) -> Option<DebugInfo<'a>> {
        let (dwarf, code_start) = load(module)?;
        Some(DebugInfo { context: Context::from_dwarf(dwarf).ok()?, code_start })
    }

    pub fn line(&self, origin: Origin) -> Option<Line<'_>> {
        line_of(self.context.find_location(self.address(origin)?).ok()??)
    }

    /// The functions that were inlined at the origin, the innermost first, and then the function
    /// that holds them, each with its line.
    pub fn frames(&self, origin: Origin) -> Vec<(Option<String>, Option<Line<'_>>)> {
        let frames = self.address(origin).map(|address| self.context.find_frames(address));
        let Some(Ok(mut frames)) = frames.map(|frames| frames.skip_all_loads()) else {
            return Vec::new();
        };
        let frames = std::iter::from_fn(|| frames.next().ok()?).map(|frame| {
            let name = frame.function.and_then(|name| Some(name.demangle().ok()?.into_owned()));
            (name, frame.location.and_then(line_of))
        });
        frames.collect()
    }

    fn address(&self, Origin(origin): Origin) -> Option<u64> {
        u64::from(origin).checked_sub(self.code_start)
    }
}

fn line_of(location: addr2line::Location<'_>) -> Option<Line<'_>> {
    Some(Line { file: location.file?, number: location.line? })
}

/// The names of the functions that have been inlined somewhere, each with the name of a function
/// that holds such a copy.
pub fn inlined_functions(module: &[u8]) -> HashSet<(String, String)> {
    let mut found = HashSet::new();
    let Some((dwarf, _)) = load(module) else { return found };
    let mut headers = dwarf.units();
    while let Ok(Some(header)) = headers.next() {
        let Ok(unit) = dwarf.unit(header) else { continue };
        let (mut entries, mut holder) = (unit.entries(), None);
        while let Ok(Some(entry)) = entries.next_dfs() {
            if entry.tag() == gimli::DW_TAG_subprogram {
                // The linker marks the functions that it dropped with an address of all ones.
                let start = entry.attr_value(gimli::DW_AT_low_pc);
                let is_kept = matches!(start, Some(gimli::AttributeValue::Addr(1..0xffff_fffe)));
                holder = name_of(&dwarf, &unit, entry.offset()).filter(|_| is_kept);
            } else if entry.tag() == gimli::DW_TAG_inlined_subroutine {
                found.extend(name_of(&dwarf, &unit, entry.offset()).zip(holder.clone()));
            }
        }
    }
    found
}

/// An inlined copy leaves the name to its original, and a definition to its declaration.
fn name_of(
    dwarf: &Dwarf<Bytes>,
    unit: &gimli::Unit<Bytes>,
    mut at: gimli::UnitOffset,
) -> Option<String> {
    const LONGEST_CHAIN: usize = 4;
    for _ in 0..LONGEST_CHAIN {
        let entry = unit.entry(at).ok()?;
        let first_of = |names: [_; 2]| names.into_iter().find_map(|name| entry.attr_value(name));
        if let Some(name) = first_of([gimli::DW_AT_linkage_name, gimli::DW_AT_name]) {
            return Some(dwarf.attr_string(unit, name).ok()?.to_string_lossy().into());
        }
        let next = first_of([gimli::DW_AT_abstract_origin, gimli::DW_AT_specification])?;
        let gimli::AttributeValue::UnitRef(next) = next else { return None };
        at = next;
    }
    None
}

fn load(module: &[u8]) -> Option<(Dwarf<Bytes<'_>>, u64)> {
    let (mut sections, mut code_start) = (HashMap::new(), 0);
    for payload in Parser::new(0).parse_all(module) {
        match payload.ok()? {
            Payload::CustomSection(section) => _ = sections.insert(section.name(), section.data()),
            start @ Payload::CodeSectionStart { .. } => code_start = start.as_section()?.1.start,
            _ => {}
        }
    }
    let dwarf = Dwarf::load(|id| {
        let bytes = sections.get(id.name()).copied().unwrap_or_default();
        Ok::<_, ()>(EndianSlice::new(bytes, LittleEndian))
    });
    Some((dwarf.ok()?, code_start))
}
