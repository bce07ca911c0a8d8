//! Giving addresses to homes. Two homes share bytes if they are never live together.

use super::lifetimes::Lifetimes;
use super::places::Places;
use super::{Group, Step, Steps};
use crate::backend::code::{Home, Op, Schedule};
use crate::ssa::Function;
use crate::table::table;
use beltsim_machine::conasm::Label;
use beltsim_machine::config::Machine;
use beltsim_machine::ops::{Action, Storage};
use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::{FxHashMap, FxHashSet};

const WORD: u32 = 4;

#[derive(Default)]
pub struct Addresses {
    of: FxHashMap<Home, u32>,
    /// The spills that no fill reads: each one's block, and its number among that block's spills.
    dead: FxHashSet<(Label, usize)>,
    pub scratch_bytes: u32,
    pub frame_bytes: u32,
    /// The homes that got a place in the scratchpad, and those that did not.
    fitted: Vec<Home>,
    overflowed: Vec<Home>,
}

/// The number of a home among those that a schedule uses.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Used(u32);
entity_impl!(Used);

struct Candidate {
    home: Home,
    in_frame: bool,
    /// How often it is filled, and spilled to some purpose.
    weight: f32,
}

pub fn assign_addresses(schedule: &Schedule, function: &Function, machine: &Machine) -> Addresses {
    let (mut candidates, steps) = accesses(schedule);
    let lifetimes = Lifetimes::of(&steps, &schedule.depth_first());
    let mut addresses = Addresses::default();
    let unread: FxHashSet<_> = lifetimes.unread.iter().map(|&(_, position)| position).collect();
    for (label, steps) in steps.iter() {
        let mut spills = 0..;
        for (step, position) in steps.iter().zip(lifetimes.starts[label]..) {
            let (Step::Read { variables: used, .. } | Step::Write(used)) = step else { continue };
            let spill = matches!(step, Step::Write(_)).then(|| spills.next()).flatten();
            match spill.filter(|_| unread.contains(&position)) {
                Some(spill) => _ = addresses.dead.insert((label, spill)),
                None => candidates[used[0]].weight += schedule.blocks[label].frequency,
            }
        }
    }

    let mut scratch = Places::new((machine.scratchpad.bytes / WORD) as usize);
    let mut frame = Places::new(usize::MAX);
    let mut live: Vec<_> = candidates.iter().filter(|c| !lifetimes.of[c.0].is_empty()).collect();
    live.sort_by(|a, b| b.1.weight.total_cmp(&a.1.weight));
    for (used, &Candidate { home, in_frame, .. }) in live {
        let words = (function.types[home.owner()].bytes() / WORD) as usize;
        let places = if in_frame { &mut frame } else { &mut scratch };
        let Some(first) = places.find(words, &lifetimes.of[used], None) else {
            addresses.overflowed.push(home);
            continue;
        };
        places.claim(first, words, &lifetimes.of[used]);
        addresses.of.insert(home, first as u32 * WORD);
        addresses.fitted.extend((!in_frame).then_some(home));
    }
    addresses.scratch_bytes = scratch.used() as u32 * WORD;
    addresses.frame_bytes = frame.used() as u32 * WORD;
    addresses
}

/// Within an instruction, fills come before spills, and spills before branches.
fn accesses(schedule: &Schedule) -> (PrimaryMap<Used, Candidate>, Steps<Used>) {
    let mut candidates = PrimaryMap::new();
    let mut numbers = FxHashMap::default();
    let mut steps: Steps<Used> = table(schedule.blocks.len());
    let mut spills = Vec::new();
    for (label, block) in &schedule.blocks {
        for ops in &block.instructions {
            for op in ops {
                let Some(home) = op.storage().and_then(Home::of) else { continue };
                let in_frame = matches!(op.storage(), Some(Storage::Frame(_)));
                let add = || candidates.push(Candidate { home, in_frame, weight: 0.0 });
                let used = *numbers.entry(home).or_insert_with(add);
                match op.action {
                    Action::Spill(_) => spills.push(Step::Write(Group::from_slice(&[used]))),
                    _ => steps[label].push(Step::read([used])),
                }
            }
            steps[label].append(&mut spills);
            steps[label].extend(ops.iter().flat_map(Op::targets).copied().map(Step::Branch));
        }
    }
    (candidates, steps)
}

impl Addresses {
    pub fn overflows(&self) -> bool {
        !self.overflowed.is_empty()
    }

    /// The homes that would overflow a scratchpad of so many bytes.
    pub fn beyond(&self, bytes: u32) -> impl Iterator<Item = Home> {
        let high = self.fitted.iter().filter(move |home| self.of[home] >= bytes);
        high.chain(&self.overflowed).copied()
    }

    /// Also removes the spills that no fill reads.
    pub fn apply(&self, schedule: &mut Schedule) {
        for (label, block) in &mut schedule.blocks {
            let mut spills = (0..).map(|spill| self.dead.contains(&(label, spill)));
            let mut resolve = |op: &mut Op| {
                let Some(home) = op.storage().and_then(Home::of) else { return true };
                if matches!(op.action, Action::Spill(_)) && spills.next() == Some(true) {
                    return false;
                }
                if let Action::Spill(storage) | Action::Fill { from: storage, .. } = &mut op.action
                    && let Storage::Scratch(address) | Storage::Frame(address) = storage
                {
                    *address = self.of[&home];
                }
                true
            };
            block.instructions.iter_mut().for_each(|ops| ops.retain_mut(&mut resolve));
        }
    }
}
