//! Where each variable is live. From each read it walks back to the writes that reach it, so the
//! work is no more than the size of the answer.

use super::{Step, Steps};
use crate::table::table;
use beltsim_machine::conasm::Label;
use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;
use std::ops::Range;

/// The number of a step, with the blocks laid end to end.
pub type Position = u32;

/// Ranges that neither overlap nor touch.
pub type Lifetime = SmallVec<[Range<Position>; 2]>;

pub struct Lifetimes<V: EntityRef> {
    pub of: SecondaryMap<V, Lifetime>,
    /// The writes that no read sees. They are not part of a lifetime.
    pub unread: Vec<(V, Position)>,
    /// The position of each block's first step.
    pub starts: SecondaryMap<Label, Position>,
}

#[derive(Clone, Default)]
struct Accesses {
    reads: SmallVec<[(Label, Position); 2]>,
    /// In rising order, each with whether a read sees it.
    writes: SmallVec<[(Position, bool); 1]>,
}

impl<V: EntityRef> Lifetimes<V> {
    pub fn of(steps: &Steps<V>, order: &[Label]) -> Lifetimes<V> {
        let mut starts = table(order.len());
        let mut accesses = SecondaryMap::<V, Accesses>::new();
        let mut branches_to = table::<Label, SmallVec<[_; 2]>>(order.len());
        let mut position = 0;
        for &label in order {
            starts[label] = position;
            for step in &steps[label] {
                match step {
                    Step::Read { variables, .. } => {
                        variables.iter().for_each(|&v| accesses[v].reads.push((label, position)))
                    }
                    Step::Write(variables) => {
                        variables.iter().for_each(|&v| accesses[v].writes.push((position, false)))
                    }
                    Step::Branch(target) => branches_to[*target].push((label, position)),
                }
                position += 1;
            }
        }

        let mut lifetimes = Lifetimes { of: SecondaryMap::new(), unread: Vec::new(), starts };
        let mut entered_by = table::<Label, Option<V>>(order.len());
        let mut ranges = Vec::new();
        for (variable, Accesses { reads, writes }) in accesses.iter_mut() {
            while let Some((label, read)) = reads.pop() {
                let start = lifetimes.starts[label];
                let before = writes.partition_point(|&(write, _)| write < read);
                if let Some((write, seen)) = writes[..before].last_mut().filter(|w| w.0 >= start) {
                    *seen = true;
                    ranges.push(*write..read + 1);
                    continue;
                }
                ranges.push(start..read + 1);
                if entered_by[label].replace(variable) != Some(variable) {
                    reads.extend_from_slice(&branches_to[label]);
                }
            }
            lifetimes.of[variable] = merge(&mut ranges);
            let unread = writes.iter().filter(|(_, seen)| !seen);
            lifetimes.unread.extend(unread.map(|&(write, _)| (variable, write)));
        }
        lifetimes
    }

    /// Has each write that no read sees take a place for its moment.
    pub fn keep_unread(&mut self) {
        for (variable, write) in self.unread.drain(..) {
            let mut ranges = self.of[variable].to_vec();
            ranges.push(write..write + 1);
            self.of[variable] = merge(&mut ranges);
        }
    }

    /// The most variables that are live at once.
    pub fn peak(&self) -> usize {
        let ranges = || self.of.values().flatten();
        let mut changes = vec![0isize; ranges().map(|r| r.end as usize + 1).max().unwrap_or(0)];
        for range in ranges() {
            changes[range.start as usize] += 1;
            changes[range.end as usize] -= 1;
        }
        let live = changes.iter().scan(0, |live, change| {
            *live += change;
            Some(*live as usize)
        });
        live.max().unwrap_or(0)
    }
}

/// Leaves `ranges` empty.
fn merge(ranges: &mut Vec<Range<Position>>) -> Lifetime {
    ranges.sort_unstable_by_key(|range| range.start);
    let mut merged = Lifetime::new();
    for range in ranges.drain(..) {
        match merged.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => merged.push(range),
        }
    }
    merged
}
