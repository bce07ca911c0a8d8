//! A rough model of how long straight code takes, for the passes that weigh a change.
//!
//! Its figures are fractions, so that decisions change gradually with the machine.

use crate::analysis::Definitions;
use crate::ssa::{Function, Inst, Value};
use beltsim_machine::config::Machine;
use beltsim_machine::ops::{Action, Address, Limit, Opcode, Phase, Slot};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use strum::{EnumCount, IntoEnumIterator};

/// How many operations of each kind some code has.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    slots: [f32; Slot::COUNT],
    limits: [f32; Limit::COUNT],
}

impl Tally {
    pub fn of<'a>(insts: impl IntoIterator<Item = &'a Inst>) -> Tally {
        let mut tally = Tally::default();
        insts.into_iter().for_each(|inst| tally.add(&inst.action, 1.));
        tally
    }

    /// Constants are not counted, since most become immediates.
    pub fn add(&mut self, action: &Action, count: f32) {
        if !matches!(action, Action::Constant(_)) {
            self.slots[action.slot() as usize] += count;
            action.limit().inspect(|&limit| self.limits[limit as usize] += count);
        }
    }

    pub fn add_branches(&mut self, count: f32) {
        self.add(&Action::Return { when: None }, count);
    }

    /// The cycles that the scarcest resource needs.
    pub fn cycles(&self, machine: &Machine) -> f32 {
        let slots = Slot::iter().map(|s| self.slots[s as usize] / machine.slots.count(s) as f32);
        let limits =
            Limit::iter().map(|l| self.limits[l as usize] / machine.slots.at_most(l) as f32);
        slots.chain(limits).fold(0., f32::max)
    }

    /// The cycle in which the last operation like this one issues, if they go in order.
    pub fn last_issue(&self, action: &Action, machine: &Machine) -> u32 {
        let issue = |count: f32, width: u32| (count as u32).saturating_sub(1) / width;
        let limited =
            action.limit().map(|l| issue(self.limits[l as usize], machine.slots.at_most(l)));
        let slot = action.slot();
        issue(self.slots[slot as usize], machine.slots.count(slot)).max(limited.unwrap_or(0))
    }
}

/// The cycles from an operation's operands to its result. Readers and picks fit in between.
pub fn delay(action: &Action, machine: &Machine) -> u32 {
    if matches!(action.phase(), Phase::Op | Phase::Call) { action.latency(machine) } else { 0 }
}

/// The longest chain of operations.
pub fn height(insts: &[Inst], machine: &Machine) -> u32 {
    chains(insts, machine, FxHashMap::default(), Some(0)).into_values().max().unwrap_or(0)
}

/// The longest chain from one value to each result that depends on it.
pub fn heights_from(start: Value, insts: &[Inst], machine: &Machine) -> FxHashMap<Value, u32> {
    chains(insts, machine, [(start, 0)].into_iter().collect(), None)
}

fn chains(
    insts: &[Inst],
    machine: &Machine,
    mut heights: FxHashMap<Value, u32>,
    unreached: Option<u32>,
) -> FxHashMap<Value, u32> {
    for inst in insts {
        let start = inst.args.iter().filter_map(|arg| heights.get(arg).copied()).max();
        let end = start.or(unreached).map(|start| start + delay(&inst.action, machine));
        heights.extend(inst.results.first().copied().zip(end));
    }
    heights
}

/// How many uses of each value are as the address of a load or a store.
pub fn address_uses(function: &Function) -> SecondaryMap<Value, u32> {
    let mut uses = function.value_table();
    let insts = function.blocks.values().flat_map(|block| &block.insts);
    insts.filter(|inst| inst.is_access()).for_each(|inst| uses[inst.args[0]] += 1);
    uses
}

/// Whether the instruction is a shift that an address can do for nothing.
pub fn is_scaling(function: &Function, definitions: &Definitions, inst: &Inst) -> bool {
    let Some((Opcode::Shl, _, count)) = inst.binary() else { return false };
    definitions
        .constant(function, count)
        .is_some_and(|count| count.bits <= Address::MAX_SHIFT.into())
}
