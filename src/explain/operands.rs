//! How a run uses its belt or its registers: pressure, distances, and reads of each value.
//! Everything here is exact, and weighted by how often each instruction issued.

use beltsim_machine::conasm::resolved::{Event, Issue, ResolvedBlock, ValueId};
use beltsim_machine::conasm::{Block, Place};
use beltsim_machine::ops::{Action, Phase};
use beltsim_simulator::BlockProfile;
use cranelift_entity::SecondaryMap;
use serde::Serialize;
use std::collections::{BTreeSet, HashMap, HashSet};

#[derive(Default, Serialize)]
pub struct OperandUse {
    /// The instructions that issued with each number of live values.
    pub pressure: Vec<u64>,
    /// The operands that named each belt position.
    pub distances: Vec<u64>,
    /// The values that were read 0, 1, 2 and more times, and lived only in their own block.
    pub reads: [u64; 4],
    /// The other values: those that were spilled or handed to a label.
    pub kept: u64,
}

/// What becomes of a value that a block computes.
#[derive(Clone, Default)]
struct Life {
    made: Option<usize>,
    /// The instructions that read it, in order.
    reads: Vec<usize>,
    spilled: Option<usize>,
    /// The instructions at which an exit hands it on, and how often that exit was taken.
    handed: Vec<(usize, u64)>,
}

impl OperandUse {
    pub fn add(&mut self, block: &Block, resolved: &ResolvedBlock, profile: &BlockProfile) {
        let issued = |index: usize| profile.issued.get(index).copied().unwrap_or(0);
        for (index, live) in pressure(block, resolved).into_iter().enumerate() {
            add_at(&mut self.pressure, live as usize, issued(index));
            for operand in block.instructions[index].operations.iter().flat_map(|op| &op.operands) {
                if let Place::Belt(position) = operand.place {
                    add_at(&mut self.distances, position.into(), issued(index));
                }
            }
        }
        for life in lives(block, resolved, profile).values() {
            let Some(made) = life.made else { continue };
            let spilled = life.spilled.unwrap_or(usize::MAX);
            // The visits that get as far as an instruction, and end before the spill.
            let reaching = |index: usize| issued(index.min(spilled)) - issued(spilled);
            let at_least = |reads: usize| match reads {
                0 => reaching(made),
                1..4 => life.reads.get(reads - 1).map_or(0, |&index| reaching(index)),
                _ => 0,
            };
            (0..4).for_each(|reads| self.reads[reads] += at_least(reads) - at_least(reads + 1));
            self.kept += issued(spilled);
            for &(index, taken) in life.handed.iter().filter(|&&(index, _)| index < spilled) {
                self.reads[life.reads.partition_point(|&read| read <= index).min(3)] -= taken;
                self.kept += taken;
            }
        }
    }
}

fn add_at(counts: &mut Vec<u64>, index: usize, count: u64) {
    if count > 0 {
        counts.resize(counts.len().max(index + 1), 0);
        counts[index] += count;
    }
}

/// Rescues, moves and branch arguments only rename a value, so they are no reads.
fn lives(
    block: &Block,
    resolved: &ResolvedBlock,
    profile: &BlockProfile,
) -> SecondaryMap<ValueId, Life> {
    let mut lives = SecondaryMap::<ValueId, Life>::new();
    let taken: HashMap<_, _> =
        profile.exits.iter().map(|e| ((e.instruction, e.operation, e.target), e.taken)).collect();
    for issue in resolved.issues() {
        let (index, action) = (issue.instruction as usize, &issue.operation_in(block).action);
        let read = match action {
            Action::Rescue | Action::Move | Action::Spill(_) => 0,
            Action::Branch { when, .. } => when.iter().len(),
            Action::Table(_) => 1,
            _ => issue.operands.len(),
        };
        issue.operands[..read].iter().for_each(|&value| lives[value].reads.push(index));
        match action {
            Action::Spill(_) => _ = lives[issue.operands[0]].spilled.get_or_insert(index),
            Action::Fill { .. } => {}
            _ => issue.results.iter().for_each(|&value| lives[value].made = Some(index)),
        }
        for edge in &issue.edges {
            let taken = taken[&(issue.instruction, issue.operation, Some(edge.target))];
            let handed: BTreeSet<_> = edge.params.iter().chain(&edge.arrivals).collect();
            handed.into_iter().for_each(|&value| lives[value].handed.push((index, taken)));
        }
    }
    lives
}

/// For each instruction, the most values at once that have dropped and will still be read.
pub fn pressure(block: &Block, resolved: &ResolvedBlock) -> Vec<u32> {
    let mut peaks = vec![0; block.instructions.len()];
    let mut live = HashSet::new();
    let mut events = resolved.events.iter().rev().peekable();
    for (index, peak) in peaks.iter_mut().enumerate().rev() {
        *peak = live.len() as u32;
        while let Some(event) = events.next_if(|event| instruction_of(event) == index) {
            match event {
                Event::Retire { value, .. } => _ = live.remove(value),
                Event::Issue(issue) => {
                    if issue.operation_in(block).action.phase() != Phase::Op {
                        issue.results.iter().for_each(|value| _ = live.remove(value));
                    }
                    live.extend(needed(issue, block));
                }
            }
            *peak = (*peak).max(live.len() as u32);
        }
    }
    peaks
}

fn instruction_of(event: &Event) -> usize {
    match event {
        Event::Issue(Issue { instruction, .. }) | Event::Retire { instruction, .. } => {
            *instruction as usize
        }
    }
}

/// The values that must have dropped for an operation, those that its labels receive included.
fn needed<'a>(issue: &'a Issue, block: &'a Block) -> impl Iterator<Item = ValueId> + 'a {
    let operands = issue.operands.iter().zip(&issue.operation_in(block).operands);
    let dropped = operands.filter(|(_, operand)| !matches!(operand.place, Place::InFlight(_)));
    dropped
        .map(|(&value, _)| value)
        .chain(issue.edges.iter().flat_map(|e| e.params.iter().copied()))
}
