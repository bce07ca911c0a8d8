//! Registers as an operand store. Nothing falls off: a value leaves only when more are live than
//! there are registers, and then it is the one whose next use is furthest away (Belady's rule).
//!
//! This only keeps count. Which register holds a value is decided in
//! [`registers`](crate::backend::registers), when all the code is known.

use super::draft::Rank;
use super::spills::Plan;
use super::whereabouts::Whereabouts;
use crate::backend::code::InFlight;
use crate::backend::trace::Demand;
use crate::ssa::Value;
use smallvec::SmallVec;
use std::cmp::Reverse;

/// A value that holds a register during some of the current instruction.
#[derive(Clone, Copy)]
struct Occupant {
    value: Value,
    /// Its index among the entries, if the instruction finds it in a register.
    entry: Option<usize>,
    /// `None` is before the instruction.
    written: Option<Rank>,
    last_needed: Option<Rank>,
    /// It keeps its register after the instruction.
    stays: bool,
}

impl Occupant {
    fn is_there(&self, moment: Rank) -> bool {
        self.written <= Some(moment) && (self.stays || self.last_needed >= Some(moment))
    }

    fn can_leave_before(&self, moment: Rank) -> bool {
        self.stays && self.last_needed < Some(moment) && self.written < Some(moment)
    }
}

pub fn is_reachable(state: &Whereabouts, value: Value, read: Rank) -> bool {
    state.draft.drop_seen_by(value, read).is_some() || state.behind(value).is_some()
}

/// Chooses who must leave for the draft to fit at each moment at which it writes registers.
pub fn plan_evictions(state: &Whereabouts, demand: &Demand) -> Option<Plan> {
    let registers = state.length;
    let mut plan = Plan::default();
    if state.entries.len() + state.draft.drops.len() + state.flights.len() <= registers {
        return Some(plan);
    }
    let mut moments: SmallVec<[Rank; 8]> =
        state.draft.drops.iter().map(|&(_, rank)| rank.moment()).collect();
    moments.extend(state.flights.iter().any(|f| reserves_now(state, f)).then_some(Rank::WRITER));
    moments.sort();
    moments.dedup();

    let mut occupants = occupants(state, demand);
    for moment in moments {
        let present = occupants.iter().filter(|occupant| occupant.is_there(moment)).count();
        let excess = (present + reserved_at(state, moment)).saturating_sub(registers);
        if excess == 0 {
            continue;
        }
        let mut victims: Vec<_> =
            occupants.iter_mut().filter(|o| o.can_leave_before(moment)).collect();
        victims.sort_by_cached_key(|o| (o.entry.is_none(), loss(state, o.value, demand)));
        let evicted = victims.into_iter().filter(|o| evict(state, o, &mut plan, demand));
        if evicted.take(excess).map(|occupant| occupant.stays = false).count() < excess {
            return None;
        }
    }
    Some(plan)
}

fn occupants(state: &Whereabouts, demand: &Demand) -> Vec<Occupant> {
    let (reads, drops) = (&state.draft.reads, &state.draft.drops);
    let last_read = |value| reads.iter().filter(|read| read.value == value).map(|r| r.rank).max();
    let found = state.entries.iter().enumerate().filter_map(|(index, entry)| {
        let value = entry.value?;
        let stays = stays(state, value, demand) && drops.iter().all(|drop| drop.0 != value);
        let last_needed = last_read(value);
        Some(Occupant { value, entry: Some(index), written: None, last_needed, stays })
    });
    let written = drops.iter().map(|&(value, rank)| {
        let is_forked = state.flights.iter().any(|f| f.value == value && f.forked);
        // The results of one call are written together, though they drop one by one.
        let together = drops.iter().map(|drop| drop.1).filter(|r| r.phase() == rank.phase());
        Occupant {
            value,
            entry: None,
            written: (!is_forked).then(|| rank.moment()),
            last_needed: last_read(value).max(together.max().map(Rank::moment)),
            stays: stays(state, value, demand),
        }
    });
    found.chain(written).collect()
}

/// A result in flight needs no register yet, until a side exit takes it along: it must then
/// find the same one free on both paths.
fn reserved_at(state: &Whereabouts, moment: Rank) -> usize {
    let flying = state.flights.iter().filter(|flight| flight.due > state.sheet.now());
    flying.filter(|f| f.forked || moment == Rank::WRITER && reserves_now(state, f)).count()
}

/// A spill to frame memory takes a flow slot, and none may be free by the time a result lands.
/// So with such spills about, room is made when it is issued.
fn reserves_now(state: &Whereabouts, flight: &InFlight) -> bool {
    state.draft.forks || state.labels.homes.any_in_frame() && flight.due != InFlight::UNDECIDED
}

/// A dead `con` stays while there is room, since a side block may want it.
fn stays(state: &Whereabouts, value: Value, demand: &Demand) -> bool {
    demand.is_live(value) || state.cx.selected.is_costly_constant(value)
}

/// Whether giving up the value costs no more than a reader slot.
fn is_trifling(state: &Whereabouts, value: Value, demand: &Demand) -> bool {
    !demand.is_live(value) || state.is_cheap_constant(value)
}

/// The value with the least is evicted first.
fn loss(state: &Whereabouts, value: Value, demand: &Demand) -> impl Ord + use<> {
    let next_use = demand.next_use(value).map(Reverse);
    (!is_trifling(state, value, demand), next_use, !state.is_recoverable(value))
}

/// Fails if the value would be lost.
fn evict(state: &Whereabouts, occupant: &Occupant, plan: &mut Plan, demand: &Demand) -> bool {
    let value = occupant.value;
    if !state.is_recoverable(value) {
        let since = occupant.entry.map(|index| state.entries[index].since);
        let Some(spill) = since.and_then(|since| state.last_spill(value, since, plan, demand))
        else {
            return false;
        };
        plan.spills.push(spill);
    }
    plan.harm += usize::from(!is_trifling(state, value, demand) && state.is_wanted(value, demand));
    plan.evicted.push(value);
    true
}

/// Ends an instruction. The values that are left stand in the order in which they would go.
pub fn free_registers(state: &mut Whereabouts, evicted: &[Value], demand: &Demand) {
    let mut entries = std::mem::take(&mut state.entries);
    let is_kept = |value| stays(state, value, demand) && !evicted.contains(&value);
    entries.retain(|entry| entry.value.is_some_and(is_kept));
    if entries.len() * 2 > state.length {
        entries.sort_by_cached_key(|entry| entry.value.map(|value| loss(state, value, demand)));
    }
    state.entries = entries;
}
