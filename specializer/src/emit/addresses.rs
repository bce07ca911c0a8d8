//! Giving addresses to homes. Two homes share bytes if they are never live together.

use crate::place::Home;
use crate::schedule::{Ebb, Op, Schedule};
use crate::ssa::Function;
use beltsim_machine::conasm::Label;
use beltsim_machine::ops::{Action, Storage};
use cranelift_entity::SecondaryMap;
use fixedbitset::FixedBitSet;
use std::collections::BTreeMap;
use std::ops::Range;

const WORD: u32 = 4;
/// Past this many words in use, a home gets fresh ones if there are any, without a search.
const MOST_PROBES: usize = 192;

#[derive(Default)]
pub struct Addresses {
    of: SecondaryMap<Home, u32>,
    pub scratch_bytes: u32,
    pub frame_bytes: u32,
    /// The homes that got a place in the scratchpad, the most used first, and those that did not.
    pub fitted: Vec<Home>,
    pub overflowed: Vec<Home>,
}

struct Candidate {
    home: Home,
    in_frame: bool,
    weight: f32,
    /// Half instructions: fills come in the first half, and spills and exits in the second.
    live: Vec<Range<u32>>,
}

/// Also removes the spills that no fill reads.
pub fn assign_addresses(
    schedule: &mut Schedule,
    function: &Function,
    scratchpad: u32,
) -> Addresses {
    let mut candidates = live_ranges(schedule);
    candidates.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    let mut addresses = Addresses::default();
    let (mut scratch, mut frame) = (Area::new(scratchpad), Area::new(u32::MAX));
    for Candidate { home, in_frame, live, .. } in candidates {
        let words = (function.types[home.owner()].bytes() / WORD) as usize;
        let address = if in_frame { &mut frame } else { &mut scratch }.claim(words, &live);
        addresses.of[home] = address.unwrap_or(0);
        match address {
            Some(_) if in_frame => {}
            Some(_) => addresses.fitted.push(home),
            None => addresses.overflowed.push(home),
        }
    }
    addresses.scratch_bytes = scratch.words.len() as u32 * WORD;
    addresses.frame_bytes = frame.words.len() as u32 * WORD;
    addresses
}

impl Addresses {
    pub fn apply(&self, schedule: &mut Schedule) {
        for op in schedule.blocks.values_mut().flat_map(|b| &mut b.instructions).flatten() {
            if let Action::Spill(storage) | Action::Fill { from: storage, .. } = &mut op.action
                && let Some(home) = Home::of(*storage)
                && let Storage::Scratch(address) | Storage::Frame(address) = storage
            {
                *address = self.of[home];
            }
        }
    }
}

/// For each word, the ends of the ranges in which it is taken, by their starts.
struct Area {
    words: Vec<BTreeMap<u32, u32>>,
    limit: usize,
}

impl Area {
    fn new(bytes: u32) -> Area {
        Area { words: Vec::new(), limit: (bytes / WORD) as usize }
    }

    fn claim(&mut self, words: usize, live: &[Range<u32>]) -> Option<u32> {
        let is_free = |taken: &BTreeMap<u32, u32>| {
            live.iter()
                .all(|r| taken.range(..r.end).next_back().is_none_or(|(_, &end)| end <= r.start))
        };
        let fresh = self.words.len().next_multiple_of(words);
        let probes = (0..fresh.min(MOST_PROBES)).step_by(words).chain([fresh]);
        let first = probes
            .filter(|first| first + words <= self.limit)
            .find(|&first| self.words.iter().skip(first).take(words).all(is_free))?;
        self.words.resize(self.words.len().max(first + words), BTreeMap::new());
        for taken in &mut self.words[first..first + words] {
            taken.extend(live.iter().map(|range| (range.start, range.end)));
        }
        Some(first as u32 * WORD)
    }
}

fn storage_of(op: &Op) -> Option<Storage> {
    match op.action {
        Action::Spill(storage) | Action::Fill { from: storage, .. } => Some(storage),
        _ => None,
    }
}

fn live_ranges(schedule: &mut Schedule) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    let mut numbers = SecondaryMap::<Home, Option<usize>>::new();
    for block in schedule.blocks.values() {
        for storage in block.ops().filter_map(storage_of) {
            let Some(home) = Home::of(storage) else { continue };
            let number = *numbers[home].get_or_insert_with(|| {
                let in_frame = matches!(storage, Storage::Frame(_));
                candidates.push(Candidate { home, in_frame, weight: 0.0, live: Vec::new() });
                candidates.len() - 1
            });
            candidates[number].weight += block.frequency;
        }
    }
    if candidates.is_empty() {
        return candidates;
    }

    let mut liveness = Liveness { numbers, count: candidates.len(), live_in: SecondaryMap::new() };
    let order = super::layout::depth_first(schedule);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &label in order.iter().rev() {
            let live = liveness.scan(&schedule.blocks[label], |_, _| {});
            changed |= live.count_ones(..) != liveness.live_in[label].count_ones(..);
            liveness.live_in[label] = live;
        }
    }

    let mut ends = vec![0; candidates.len()];
    let mut start = 0;
    for &label in &order {
        let block = &mut schedule.blocks[label];
        let mut dead = Vec::new();
        let mut close = |number: usize, range: Range<u32>| match candidates[number].live.last_mut()
        {
            Some(last) if last.end == range.start => last.end = range.end,
            _ => candidates[number].live.push(range),
        };
        let live = liveness.scan(block, |index, event| {
            let middle = start + 2 * index as u32 + 1;
            match event {
                Event::LastFill(number) => ends[number] = middle,
                Event::LastExit(number) => ends[number] = middle + 1,
                Event::Spill(number) => close(number, middle..ends[number]),
                Event::DeadSpill(position) => dead.push((index, position)),
            }
        });
        live.ones().for_each(|number| close(number, start..ends[number]));
        for (index, position) in dead {
            block.instructions[index].remove(position);
        }
        start += 2 * block.instructions.len() as u32;
    }
    candidates.retain(|candidate| !candidate.live.is_empty());
    candidates
}

struct Liveness {
    numbers: SecondaryMap<Home, Option<usize>>,
    count: usize,
    live_in: SecondaryMap<Label, FixedBitSet>,
}

enum Event {
    LastFill(usize),
    LastExit(usize),
    Spill(usize),
    /// With its place in its instruction.
    DeadSpill(usize),
}

impl Liveness {
    /// Walks a block backward, and returns the homes that are live at its label.
    fn scan(&self, block: &Ebb, mut report: impl FnMut(usize, Event)) -> FixedBitSet {
        let mut live = FixedBitSet::with_capacity(self.count);
        let number = |op: &Op| self.numbers[Home::of(storage_of(op)?)?];
        for (index, ops) in block.instructions.iter().enumerate().rev() {
            for &target in ops.iter().flat_map(Op::targets) {
                let wanted = &self.live_in[target];
                wanted.difference(&live).for_each(|home| report(index, Event::LastExit(home)));
                live.union_with(wanted);
            }
            for (position, op) in ops.iter().enumerate().rev() {
                if let (Action::Spill(_), Some(home)) = (&op.action, number(op)) {
                    report(
                        index,
                        if live[home] { Event::Spill(home) } else { Event::DeadSpill(position) },
                    );
                    live.remove(home);
                }
            }
            for op in ops.iter().filter(|op| matches!(op.action, Action::Fill { .. })) {
                if let Some(home) = number(op).filter(|&home| !live.put(home)) {
                    report(index, Event::LastFill(home));
                }
            }
        }
        live
    }
}
