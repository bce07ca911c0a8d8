//! The values of a block, and what is known of them at the point that is being translated.

use super::memory::Pointer;
use super::tags::Tags;
use crate::jit::marks::{Mark, Marks, Style};
use beltsim_machine::conasm::Block;
use beltsim_machine::conasm::resolved::{self, Event, ResolvedBlock, ValueId};
use beltsim_machine::ops::{Access, Action, Address, Alu, Storage, Type};
use cranelift_codegen::ir::Value;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// The longest chain of values that wait for each other, which bounds the recursion that computes them.
const MAX_WAITING_DEPTH: u32 = 24;

/// A value that has been computed.
#[derive(Clone)]
pub struct Known {
    /// Arbitrary under a tag.
    pub bits: Value,
    pub tags: Tags,
    /// If it is a NaN, it stands for the canonical one. That matters only where its bits show.
    pub loose_nan: bool,
}

#[derive(Clone, Default)]
pub enum Held<'t> {
    #[default]
    Unborn,
    Known(Known),
    Waiting {
        recipe: Recipe<'t>,
        depth: u32,
    },
}

#[derive(Clone)]
pub enum Recipe<'t> {
    Alu { alu: Alu, immediate: Option<i32>, operands: &'t [ValueId] },
    Pick(&'t [ValueId]),
    Load(Access, Source<'t>),
    Fill(Storage, Type),
}

/// Where a load's address comes from.
#[derive(Clone)]
pub enum Source<'t> {
    Operands(Address, &'t [ValueId]),
    Computed(Pointer),
}

/// What a result in flight carries besides its value.
#[derive(Clone, Default)]
pub struct Unretired<'t> {
    /// For a load, which has no value until it retires.
    pub source: Option<Source<'t>>,
    /// The tag of the fault at its retirement, or zero.
    pub failure: Option<Value>,
}

/// Whether the use at hand faults on a tag.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Demand {
    Plain,
    Any,
}

pub struct Values<'t> {
    pub block: &'t ResolvedBlock,
    style: Style,
    pub held: SecondaryMap<ValueId, Held<'t>>,
    pub flights: SecondaryMap<ValueId, Unretired<'t>>,
    /// The index of the event that is being translated.
    pub now: usize,
    /// The last event that may need each value.
    needed_until: SecondaryMap<ValueId, usize>,
    /// The waiting fills from each place, and under `None` the waiting loads.
    readers: FxHashMap<Option<Storage>, Vec<ValueId>>,
    /// The marks of what the block has spilled, by the index of the place.
    pub spilled: BTreeMap<usize, Marks>,
    /// Marks that have been tested, and so are clear.
    tested: Marks,
    /// For the origins of pointers, how far past them the memory is known to reach.
    checked: FxHashMap<Value, u64>,
    /// How to forget what a side exit has computed.
    undo: Vec<Undo<'t>>,
}

enum Undo<'t> {
    Held(ValueId, Held<'t>),
    Tested(Mark),
    Checked(Value, u64),
}

impl Known {
    pub fn plain(bits: Value) -> Known {
        Known::tagged(bits, Tags::default())
    }

    pub fn tagged(bits: Value, tags: Tags) -> Known {
        Known { bits, tags, loose_nan: false }
    }
}

impl<'t> Values<'t> {
    pub fn new(written: &Block, block: &'t ResolvedBlock, style: Style) -> Values<'t> {
        let mut needed_until = SecondaryMap::with_capacity(block.values.len());
        for (index, event) in block.events.iter().enumerate().rev() {
            let mut until = index;
            let (operands, edges) = match event {
                Event::Retire { value, pending, .. } if pending.can_fault() => {
                    (std::slice::from_ref(value), &[][..])
                }
                Event::Retire { .. } => continue,
                Event::Issue(issue) => {
                    if let Action::Alu { .. } | Action::Load { .. } | Action::Pick =
                        issue.operation_in(written).action
                    {
                        until = until.max(needed_until[issue.results[0]]);
                    }
                    (&issue.operands[..], &issue.edges[..])
                }
            };
            for &value in operands
                .iter()
                .chain(edges.iter().flat_map(|edge| edge.params.iter().chain(&edge.arrivals)))
            {
                needed_until[value] = until.max(needed_until[value]);
            }
        }
        Values {
            block,
            style,
            held: SecondaryMap::with_capacity(block.values.len()),
            flights: SecondaryMap::new(),
            now: 0,
            needed_until,
            readers: FxHashMap::default(),
            spilled: BTreeMap::new(),
            tested: Marks::new(),
            checked: FxHashMap::default(),
            undo: Vec::new(),
        }
    }

    pub fn define(&mut self, value: ValueId, mut known: Known) {
        if !self.tags(value).bad_address {
            known.tags.marks = Marks::new();
        }
        known.tags.byte.take_if(|_| !self.style.keeps_byte(self.tags(value)));
        let former = std::mem::replace(&mut self.held[value], Held::Known(known));
        self.undo.push(Undo::Held(value, former));
    }

    /// Those that it may have.
    pub fn tags(&self, value: ValueId) -> resolved::Tags {
        self.block.values[value].tags
    }

    /// Whether it may have a tag other than that of a bad address.
    pub fn may_mix(&self, value: ValueId) -> bool {
        self.tags(value).none || self.tags(value).bad_arithmetic
    }

    pub fn set_tested(&mut self, tags: &Tags) {
        self.undo.extend(tags.marks.difference(&self.tested).map(Undo::Tested));
        self.tested.union_with(&tags.marks);
    }

    pub fn checked_reach(&self, origin: Value) -> u64 {
        self.checked.get(&origin).copied().unwrap_or(0)
    }

    pub fn set_checked_reach(&mut self, origin: Value, reach: u64) {
        let former = self.checked.insert(origin, reach);
        self.undo.push(Undo::Checked(origin, former.unwrap_or(0)));
    }

    pub fn untested(&self, mut tags: Tags) -> Tags {
        tags.marks.difference_with(&self.tested);
        tags
    }

    /// Gives the recipe back if the chain of waiting values would grow too long.
    pub fn wait(&mut self, value: ValueId, recipe: Recipe<'t>) -> Result<(), Recipe<'t>> {
        let operands = match recipe {
            Recipe::Alu { operands, .. }
            | Recipe::Pick(operands)
            | Recipe::Load(_, Source::Operands(_, operands)) => operands,
            Recipe::Load(_, Source::Computed(_)) | Recipe::Fill(..) => &[],
        };
        let depths = operands.iter().map(|&operand| match self.held[operand] {
            Held::Waiting { depth, .. } => depth,
            _ => 0,
        });
        let depth = 1 + depths.max().unwrap_or(0);
        if depth > MAX_WAITING_DEPTH {
            return Err(recipe);
        }
        match recipe {
            Recipe::Load(..) => self.readers.entry(None).or_default().push(value),
            Recipe::Fill(place, _) => self.readers.entry(Some(place)).or_default().push(value),
            _ => {}
        }
        self.held[value] = Held::Waiting { recipe, depth };
        Ok(())
    }

    /// Those that have begun to wait since it was last asked, and are needed after this event.
    pub fn take_readers(&mut self, place: Option<Storage>) -> Vec<ValueId> {
        let mut readers = self.readers.remove(&place).unwrap_or_default();
        readers.retain(|&value| self.needed_until[value] > self.now);
        readers
    }

    pub fn checkpoint(&self) -> usize {
        self.undo.len()
    }

    /// Forgets what has been computed and tested since then.
    pub fn roll_back(&mut self, checkpoint: usize) {
        for undo in self.undo.drain(checkpoint..).rev() {
            match undo {
                Undo::Held(value, held) => self.held[value] = held,
                Undo::Tested(mark) => self.tested.remove(mark),
                Undo::Checked(origin, reach) => _ = self.checked.insert(origin, reach),
            }
        }
    }
}
