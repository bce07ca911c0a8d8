//! The values that are in registers at one point of SSA, before it is scheduled.

use crate::backend::context::{Context, Distance};
use crate::ssa::Value;

/// How many registers the SSA may fill in the order of the source. The rest go to constants, and
/// to the operations that the scheduler overlaps.
pub fn room(cx: &Context) -> usize {
    let (registers, slots) = (cx.machine.operands(), &cx.machine.slots);
    let overlapped = (slots.exu + slots.flow) as usize * 4 / 5;
    registers - overlapped.clamp(1, registers / 4)
}

/// When it is full, it evicts the value whose use is furthest away.
pub struct Held<'c> {
    cx: &'c Context<'c>,
    room: usize,
    uses: Vec<(Distance, Value)>,
}

impl<'c> Held<'c> {
    pub fn new(cx: &'c Context<'c>, room: usize) -> Held<'c> {
        Held { cx, room, uses: Vec::new() }
    }

    /// Has the value in a register for a use so far from the start of the block, or a nearer one.
    pub fn want(&mut self, value: Value, distance: Distance) {
        if let Some((known, _)) = self.uses.iter_mut().find(|(_, held)| *held == value) {
            *known = distance.min(*known);
        } else if self.cx.selected.floating[value].is_none() {
            self.uses.push((distance, value));
            if self.uses.len() > self.room {
                let furthest = (0..self.uses.len()).max_by_key(|&index| self.uses[index]);
                self.uses.swap_remove(furthest.unwrap_or(0));
            }
        }
    }

    pub fn release(&mut self, value: Value) {
        self.uses.retain(|&(_, held)| held != value);
    }

    pub fn sorted(self) -> Vec<Value> {
        let mut values: Vec<_> = self.uses.into_iter().map(|(_, value)| value).collect();
        values.sort_unstable();
        values
    }
}
