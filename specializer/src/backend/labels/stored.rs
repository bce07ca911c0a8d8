//! What the scratchpad and frame memory hold at one point of a trace.

use crate::backend::code::{Home, Op, Time};
use crate::ssa::Value;
use beltsim_machine::conasm::Reason;
use beltsim_machine::config::Machine;
use beltsim_machine::ops::{Action, Storage};
use rustc_hash::{FxBuildHasher, FxHashMap};

#[derive(Clone, Copy)]
pub struct Content {
    pub value: Value,
    /// The first instruction that may fill it.
    pub ready: Time,
    /// The first instruction that may overwrite it.
    pub free: Time,
    pub reason: Reason,
}

impl Content {
    pub fn spilled(
        value: Value,
        to: Storage,
        time: Time,
        reason: Reason,
        machine: &Machine,
    ) -> Content {
        let wait = if matches!(to, Storage::Scratch(_)) { machine.latency.spill } else { 1 };
        Content { value, ready: time + wait, free: time + 1, reason }
    }
}

#[derive(Clone)]
pub struct Stored {
    contents: FxHashMap<Home, Content>,
    places: FxHashMap<Value, Home>,
}

/// Room for the spills of a usual trace, on top of what it starts with.
const SPARE: usize = 7;

impl Stored {
    pub fn with_capacity(values: usize) -> Stored {
        Stored {
            contents: FxHashMap::with_capacity_and_hasher(values + SPARE, FxBuildHasher),
            places: FxHashMap::with_capacity_and_hasher(values + SPARE, FxBuildHasher),
        }
    }

    pub fn content(&self, home: Home) -> Option<&Content> {
        self.contents.get(&home)
    }

    pub fn holds(&self, home: Home, value: Value) -> bool {
        self.content(home).is_some_and(|content| content.value == value)
    }

    /// The home that a fill of the value reads.
    pub fn place(&self, value: Value) -> Option<Home> {
        self.places.get(&value).copied()
    }

    pub fn write(&mut self, home: Home, content: Content) {
        let old = self.contents.insert(home, content);
        if let Some(old) = old.filter(|old| self.place(old.value) == Some(home)) {
            self.places.remove(&old.value);
        }
        let place = self.places.entry(content.value).or_insert(home);
        if !home.is_shared() {
            *place = home;
        }
    }

    /// Takes note of a spill to a value's own home, unless a later one is known.
    pub fn learn(&mut self, op: &Op, time: Time, machine: &Machine) {
        if let (Action::Spill(to), Some(reason)) = (&op.action, op.note.reason)
            && let Some(home) = Home::of(*to)
            && self.content(home).is_none_or(|known| known.free <= time)
        {
            self.write(home, Content::spilled(op.args[0], *to, time, reason, machine));
        }
    }

    /// Forgets the other values, or each side exit of a long path would copy all its spills.
    pub fn keep_only(&mut self, is_live: impl Fn(Value) -> bool) {
        self.contents.retain(|_, content| is_live(content.value));
        self.places.retain(|&value, _| is_live(value));
        self.contents.shrink_to(self.contents.len() * 2 + SPARE);
        self.places.shrink_to(self.places.len() * 2 + SPARE);
    }

    pub fn note_fill(&mut self, home: Home, time: Time) {
        self.contents.entry(home).and_modify(|content| content.free = content.free.max(time));
    }
}
