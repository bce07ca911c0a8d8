//! All that depends on whether a machine has a belt or registers.

use super::belt::Belt;
use super::draft::Rank;
use super::register_file;
use super::spills::Plan;
use super::whereabouts::Whereabouts;
use crate::backend::trace::Demand;
use crate::ssa::Value;

pub enum Store {
    Belt(Belt),
    Registers,
}

impl Store {
    /// Only a belt has rescues.
    pub fn belt(&mut self) -> Option<&mut Belt> {
        match self {
            Store::Belt(belt) => Some(belt),
            Store::Registers => None,
        }
    }

    /// Whether a read of the current instruction finds the value.
    pub fn is_reachable(&self, state: &Whereabouts, value: Value, read: Rank) -> bool {
        match self {
            Store::Belt(_) => Belt::is_reachable(state, value, read),
            Store::Registers => register_file::is_reachable(state, value, read),
        }
    }

    /// Who must leave for the draft's results, and how. Fails if a live value would be lost.
    pub fn make_room(&self, state: &Whereabouts, demand: &Demand) -> Option<Plan> {
        match self {
            Store::Belt(_) => Belt::plan_spills(state, demand),
            Store::Registers => register_file::plan_evictions(state, demand),
        }
    }

    /// Lets go of what the plan has saved, once the instruction's results have been added.
    pub fn let_go(&self, state: &mut Whereabouts, plan: &Plan, demand: &Demand) {
        if let Store::Registers = self {
            register_file::free_registers(state, &plan.evicted, demand);
        }
        state.entries.drain(..state.entries.len().saturating_sub(state.length));
    }

    /// On a belt, the values fetched last are the last to go. In registers, each could take the
    /// place of the one before, for ever.
    pub fn may_evict_newest(&self) -> bool {
        matches!(self, Store::Registers)
    }

    /// Whether a side block receives the value. A belt passes on only what is worth its position,
    /// unless the live values are so few that none need leave.
    pub fn passes_on<'a>(
        &'a self,
        state: &'a Whereabouts,
        demand: &'a Demand,
    ) -> impl Fn(Value) -> bool {
        let is_roomy = state.count(|value| demand.is_live(value)) * 4 < state.length * 3;
        move |value| match self {
            Store::Registers => true,
            Store::Belt(_) if is_roomy => demand.is_live(value),
            Store::Belt(_) => state.is_worth_keeping(value, demand),
        }
    }
}
