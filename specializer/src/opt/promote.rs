//! Keeps what a tight loop reads or writes at a fixed address in a value, if nothing else there can
//! touch it.
//!
//! The load moves in front of the loop and the store behind it, each only if no trap can show that.

use super::tight::TightLoop;
use crate::analysis::{Aliases, parts};
use crate::ssa::{EdgeId, Function, Inst, Replacements};
use beltsim_machine::config::Machine;
use beltsim_machine::ops::Width;

/// The accesses of one place, by their indices in the loop's block.
type Cell = Vec<usize>;

pub fn cells(function: &mut Function, machine: &Machine) -> bool {
    let mut tights = TightLoop::all(function);
    tights.retain(|tight| function.blocks[tight.body].insts.iter().any(Inst::is_store));
    if tights.is_empty() {
        return false;
    }
    let aliases = Aliases::of(function);
    let plans = tights.iter().map(|tight| (tight, find(function, &aliases, tight, machine)));
    let plans: Vec<_> = plans.filter(|(_, cells)| !cells.is_empty()).collect();
    // Every loop has its own entry before any exit is split.
    let entries: Vec<_> =
        plans.iter().map(|(tight, _)| function.add_forwarder(tight.body, &tight.entries)).collect();
    let mut replacements = Replacements::default();
    for ((tight, cells), before) in plans.iter().zip(entries) {
        let insts = std::mem::take(&mut function.blocks[tight.body].insts);
        let (keeps_stores, mut is_gone) =
            (insts.iter().any(Inst::may_trap), vec![false; insts.len()]);
        let after = function.split_edge(EdgeId { index: 1 - tight.back.index, ..tight.back });
        for cell in cells {
            let (first, last_store) = (
                &insts[cell[0]],
                cell.iter().map(|&index| &insts[index]).rfind(|inst| inst.is_store()),
            );
            let mut current = first.results.first().copied();
            if let Some(loaded) = current {
                let mut load = first.clone();
                if let Some(store) = last_store {
                    load.results[0] = function.types.push(function.types[loaded]);
                    function.blocks[tight.body].params.push(loaded);
                    function[EdgeId { from: before, index: 0 }].args.push(load.results[0]);
                    function[tight.back].args.extend(store.args.last().copied());
                }
                function.blocks[before].insts.push(load);
            }
            for &index in cell {
                match (&insts[index].results[..], current) {
                    (&[result], Some(value)) if result != value => {
                        replacements.insert(result, value)
                    }
                    ([], _) => current = insts[index].args.last().copied(),
                    _ => {}
                }
                is_gone[index] = !insts[index].is_store() || !keeps_stores;
            }
            function.blocks[after].insts.extend(last_store.filter(|_| !keeps_stores).cloned());
        }
        let kept = insts.into_iter().zip(is_gone).filter(|(_, is_gone)| !is_gone);
        function.blocks[tight.body].insts = kept.map(|(inst, _)| inst).collect();
    }
    replacements.apply(function);
    !plans.is_empty()
}

/// Each is one more value to keep through the loop, so a short belt gets fewer.
fn find(function: &Function, aliases: &Aliases, tight: &TightLoop, machine: &Machine) -> Vec<Cell> {
    let (insts, counted) = (&function.blocks[tight.body].insts, tight.counted(function, aliases));
    let operands = |inst: &Inst| parts(inst).1.operands();
    let is_fixed =
        |inst: &Inst| inst.args[..operands(inst)].iter().all(|&arg| counted.is_invariant(arg));
    let accesses = || insts.iter().enumerate().filter(|(_, inst)| inst.is_access());
    let cell = |(index, first): (usize, &Inst)| {
        let is_same = |other: &Inst| {
            parts(other) == parts(first)
                && other.args[..operands(first)] == first.args[..operands(first)]
        };
        let (own, others): (Vec<_>, Vec<_>) = accesses().partition(|(_, other)| is_same(other));
        let is_written = own.iter().any(|(_, inst)| inst.is_store());
        let is_apart = |&(_, other): &(usize, &Inst)| {
            !is_written && !other.is_store()
                || aliases.are_apart_throughout(first, other)
                || is_fixed(other) && !aliases.may_overlap(first, other)
        };
        let (access, loads) = (parts(first).0, own.iter().any(|(_, inst)| !inst.is_store()));
        let may_move = first.is_in_bounds()
            || loads && !insts[..index].iter().any(|inst| inst.results.is_empty());
        let is_usable =
            own[0].0 == index && may_move && (!is_written || access.width == Width::of(access.ty));
        (is_usable && others.iter().all(is_apart))
            .then(|| own.iter().map(|&(index, _)| index).collect())
    };
    accesses()
        .filter(|(_, inst)| is_fixed(inst))
        .filter_map(cell)
        .take(machine.operands() / 2)
        .collect()
}
