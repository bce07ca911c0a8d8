//! Giving addresses to homes. Two homes share bytes if they are never live together.

use crate::allocate::{Group, Lifetimes, Places, Step, Steps};
use crate::place::Home;
use crate::schedule::{Op, Schedule};
use crate::ssa::Function;
use beltsim_machine::ops::{Action, Storage};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

const WORD: u32 = 4;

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
}

/// Also removes the spills that no fill reads.
pub fn assign_addresses(
    schedule: &mut Schedule,
    function: &Function,
    scratchpad: u32,
) -> Addresses {
    let lifetimes = remove_dead_spills(schedule);
    let mut addresses = Addresses::default();
    let mut scratch = Places::new((scratchpad / WORD) as usize);
    let mut frame = Places::new(usize::MAX);
    for Candidate { home, in_frame, .. } in most_used_first(schedule) {
        let words = (function.types[home.owner()].bytes() / WORD) as usize;
        let places = if in_frame { &mut frame } else { &mut scratch };
        let Some(first) = places.find(words, &lifetimes.of[home], None) else {
            addresses.overflowed.push(home);
            continue;
        };
        places.claim(first, words, &lifetimes.of[home]);
        addresses.of[home] = first as u32 * WORD;
        addresses.fitted.extend((!in_frame).then_some(home));
    }
    addresses.scratch_bytes = scratch.used() as u32 * WORD;
    addresses.frame_bytes = frame.used() as u32 * WORD;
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

fn spilled_to(op: &Op) -> Option<Home> {
    if let Action::Spill(storage) = op.action { Home::of(storage) } else { None }
}

fn filled_from(op: &Op) -> Option<Home> {
    if let Action::Fill { from, .. } = op.action { Home::of(from) } else { None }
}

/// Within an instruction, fills come before spills, and spills before branches.
fn steps(schedule: &Schedule) -> Steps<Home> {
    let mut steps = Steps::new();
    for (label, block) in &schedule.blocks {
        for ops in &block.instructions {
            let fills = ops.iter().filter_map(filled_from).map(|home| Step::read([home]));
            let spills = ops.iter().filter_map(spilled_to);
            let spills = spills.map(|home| Step::Write(Group::from_slice(&[home])));
            let branches = ops.iter().flat_map(Op::targets).map(|&target| Step::Branch(target));
            steps[label].extend(fills.chain(spills).chain(branches));
        }
    }
    steps
}

fn remove_dead_spills(schedule: &mut Schedule) -> Lifetimes<Home> {
    let steps = steps(schedule);
    let lifetimes = Lifetimes::of(&steps, &super::layout::depth_first(schedule));
    let dead: FxHashSet<_> = lifetimes.unread.iter().map(|&(_, position)| position).collect();
    for (label, block) in &mut schedule.blocks {
        let positions = steps[label].iter().zip(lifetimes.starts[label]..);
        let mut writes = positions.filter(|(step, _)| matches!(step, Step::Write(_)));
        let mut is_next_dead = || writes.next().is_some_and(|(_, write)| dead.contains(&write));
        for ops in &mut block.instructions {
            ops.retain(|op| spilled_to(op).is_none() || !is_next_dead());
        }
    }
    lifetimes
}

fn most_used_first(schedule: &Schedule) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    let mut numbers = SecondaryMap::<Home, Option<usize>>::new();
    for block in schedule.blocks.values() {
        for op in block.ops() {
            let (Action::Spill(storage) | Action::Fill { from: storage, .. }) = op.action else {
                continue;
            };
            let Some(home) = Home::of(storage) else { continue };
            let number = *numbers[home].get_or_insert_with(|| {
                let in_frame = matches!(storage, Storage::Frame(_));
                candidates.push(Candidate { home, in_frame, weight: 0.0 });
                candidates.len() - 1
            });
            candidates[number].weight += block.frequency;
        }
    }
    candidates.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    candidates
}
