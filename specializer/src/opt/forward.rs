//! Replaces a load, or a read of a global, by the value that was last read or written there.

use super::emit::{Emitter, expand_each};
use crate::analysis::{Aliases, Cfg};
use crate::opt::tuning::REMEMBERED_ACCESSES;
use crate::ssa::{BlockId, Function, Inst, Value};
use beltsim_machine::ops::{Access, Action, Opcode, Width};
use cranelift_entity::SecondaryMap;

/// The load that goes cannot trap, since an access to the same bytes has succeeded.
pub fn loads(function: &mut Function) -> bool {
    let sources = find_sources(function);
    !sources.is_empty()
        && expand_each(function, |code, inst| {
            let source = sources[*inst.results.first()?]?;
            Some(match inst.action {
                Action::Load { access, .. } if source.is_stored => {
                    narrow(code, source.value, access)
                }
                _ => source.value,
            })
        })
}

#[derive(Clone, Copy)]
struct Source {
    value: Value,
    is_stored: bool,
}

fn find_sources(function: &Function) -> SecondaryMap<Value, Option<Source>> {
    let cfg = Cfg::of(function);
    let aliases = Aliases::of(function);
    let mut sources = SecondaryMap::new();
    let mut known_after: SecondaryMap<BlockId, Vec<&Inst>> = SecondaryMap::new();
    for &block in cfg.order() {
        // Nothing is known yet across a backward edge, so loops start afresh.
        let mut before = cfg.predecessors(block).map(|from| &known_after[from]);
        let mut known = before.next().cloned().unwrap_or_default();
        for other in before {
            known.retain(|&inst| other.iter().any(|&same| std::ptr::eq(inst, same)));
        }
        for inst in &function.blocks[block].insts {
            match inst.action {
                Action::Call(_) => {
                    known.clear();
                    continue;
                }
                Action::Store { .. } => {
                    known.retain(|old| !old.is_access() || !aliases.may_overlap(old, inst));
                }
                Action::SetGlobal(global) => known.retain(|old| {
                    !matches!(old.action, Action::GetGlobal(g) | Action::SetGlobal(g) if g == global)
                }),
                Action::Load { .. } | Action::GetGlobal(_) => {
                    if let Some(found) = known.iter().find_map(|old| source(&aliases, old, inst)) {
                        sources[inst.results[0]] = Some(found);
                        continue;
                    }
                }
                _ => continue,
            }
            known.drain(..usize::from(known.len() == REMEMBERED_ACCESSES));
            known.push(inst);
        }
        known_after[block] = known;
    }
    sources
}

fn source(aliases: &Aliases, old: &Inst, read: &Inst) -> Option<Source> {
    let is_same = match (&old.action, &read.action) {
        (Action::GetGlobal(a) | Action::SetGlobal(a), Action::GetGlobal(b)) => a == b,
        (Action::Load { access: a, .. }, Action::Load { access: b, .. }) => a == b,
        (Action::Store { access: a, .. }, Action::Load { access: b, .. }) => {
            (a.ty, a.width) == (b.ty, b.width)
        }
        _ => false,
    };
    let value = *old.results.first().or(old.args.last())?;
    (is_same && (!read.is_access() || aliases.is_same_address(old, read)))
        .then_some(Source { value, is_stored: old.results.is_empty() })
}

/// What a load makes of a value that was stored at its width.
fn narrow(code: &mut Emitter, value: Value, load: Access) -> Value {
    match load.width {
        width if width == Width::of(load.ty) => value,
        width if !load.signed => {
            code.with_constant(Opcode::And, value, (1 << (8 * width.bytes())) - 1)
        }
        Width::One => code.alu(Opcode::Extend8, &[value]),
        Width::Two => code.alu(Opcode::Extend16, &[value]),
        _ => code.alu(Opcode::Extend32, &[value]),
    }
}
