//! The values of a block, and when each is computed.
//!
//! Scheduled code speculates heavily, and the host gains nothing from that. So a value waits for
//! its first use, unless it can fault. If that use faults on a NaR, a speculative load becomes an
//! ordinary one with a check before it. If the use lies on a path that is not taken, the load never
//! happens. A load's wait ends early only at a store or a call, and a fill's at a spill.

use super::Translator;
use super::bounds::as_constant;
use super::memory::Pointer;
use super::tags::Tags;
use crate::jit::marks::{Mark, Marks, Style};
use crate::state::Tag;
use beltsim_machine::conasm::Block;
use beltsim_machine::conasm::resolved::{self, Event, Issue, ResolvedBlock, ValueId};
use beltsim_machine::ops::{Access, Action, Address, Alu, Constant, Storage, Type};
use cranelift_codegen::ir::{InstBuilder, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// The longest chain of values that wait for each other, which bounds the recursion here.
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
enum Held<'t> {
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
pub struct Flight<'t> {
    /// For a load, which has no value until it retires.
    pub source: Option<Source<'t>>,
    /// The cycle in which its data arrives from the caches.
    pub ready: Option<Value>,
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
    held: SecondaryMap<ValueId, Held<'t>>,
    pub flights: SecondaryMap<ValueId, Flight<'t>>,
    /// The index of the event that is being translated.
    pub now: usize,
    /// The last event that may need each value.
    needed_until: SecondaryMap<ValueId, usize>,
    /// The loads that have begun to wait since the last store or call.
    waiting_loads: Vec<ValueId>,
    /// The fills that have begun to wait since the last spill to their place.
    waiting_fills: FxHashMap<Storage, Vec<ValueId>>,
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
            waiting_loads: Vec::new(),
            waiting_fills: FxHashMap::default(),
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

    /// The longest chain of waiting values among these.
    fn depth(&self, operands: &[ValueId]) -> u32 {
        let depth = |&value: &ValueId| {
            if let Held::Waiting { depth, .. } = self.held[value] { depth } else { 0 }
        };
        operands.iter().map(depth).max().unwrap_or(0)
    }
}

impl<'t> Translator<'t, '_> {
    /// Translates code that the rest of the block does not pass through.
    pub(super) fn aside(&mut self, body: impl FnOnce(&mut Self)) {
        let (mark, clock) = (self.values.undo.len(), (self.emit.clock, self.emit.lag));
        body(self);
        (self.emit.clock, self.emit.lag) = clock;
        for undo in self.values.undo.drain(mark..).rev() {
            match undo {
                Undo::Held(value, held) => self.values.held[value] = held,
                Undo::Tested(mark) => self.values.tested.remove(mark),
                Undo::Checked(origin, reach) => _ = self.values.checked.insert(origin, reach),
            }
        }
    }

    /// Arithmetic or a pick issues.
    pub(super) fn compute(&mut self, issue: &'t Issue, action: &Action) {
        let (value, operands) = (issue.results[0], &issue.operands[..]);
        match *action {
            Action::Alu { alu, immediate, .. } if action.faults_on_retiring() => {
                let (known, failure) = self.apply(alu, immediate, operands, Demand::Any);
                self.values.flights[value].failure = failure;
                self.values.define(value, known);
            }
            Action::Alu { alu, immediate, .. } => {
                self.put_off(value, Recipe::Alu { alu, immediate, operands })
            }
            _ => self.put_off(value, Recipe::Pick(operands)),
        }
    }

    pub(super) fn put_off(&mut self, value: ValueId, recipe: Recipe<'t>) {
        let depth = 1 + match recipe {
            Recipe::Alu { operands, .. }
            | Recipe::Pick(operands)
            | Recipe::Load(_, Source::Operands(_, operands)) => self.values.depth(operands),
            Recipe::Load(_, Source::Computed(_)) | Recipe::Fill(..) => 0,
        };
        if depth <= MAX_WAITING_DEPTH {
            match recipe {
                Recipe::Load(..) => self.values.waiting_loads.push(value),
                Recipe::Fill(place, _) => {
                    self.values.waiting_fills.entry(place).or_default().push(value)
                }
                _ => {}
            }
            self.values.held[value] = Held::Waiting { recipe, depth };
        } else {
            let known = self.make(recipe, Demand::Any);
            self.values.define(value, known);
        }
    }

    /// The memory is about to change, so the loads that have retired must read it now.
    pub(super) fn settle_loads(&mut self) {
        let loads = std::mem::take(&mut self.values.waiting_loads);
        self.settle(loads);
    }

    /// The same for a place and the fills from it.
    pub(super) fn settle_fills(&mut self, place: Storage) {
        let fills = self.values.waiting_fills.remove(&place);
        self.settle(fills.unwrap_or_default());
    }

    fn settle(&mut self, values: Vec<ValueId>) {
        for value in values {
            if self.values.needed_until[value] > self.values.now {
                self.get(value, Demand::Any);
            }
        }
    }

    /// With [`Demand::Plain`], the running instruction faults on a tag, and the result has none.
    pub(super) fn get(&mut self, value: ValueId, demand: Demand) -> Known {
        if let Held::Waiting { recipe, .. } = &self.values.held[value] {
            // Where tags of several kinds may meet, the first on the way need not be the outcome.
            let demand = if self.values.may_mix(value) { Demand::Any } else { demand };
            let known = self.make(recipe.clone(), demand);
            self.values.define(value, known);
        }
        let Held::Known(known) = &self.values.held[value] else {
            unreachable!("{value} is read before it retires")
        };
        let mut known = Known { tags: self.values.untested(known.tags.clone()), ..*known };
        if demand == Demand::Plain {
            self.fault_on(&std::mem::take(&mut known.tags));
        }
        known
    }

    /// The bits of a value, in a form that may show.
    pub(super) fn exact(&mut self, value: ValueId) -> Value {
        let known = self.get(value, Demand::Any);
        self.emit.exact(&known)
    }

    /// The same for a use that faults on a tag.
    pub(super) fn plain(&mut self, value: ValueId) -> Value {
        let known = self.get(value, Demand::Plain);
        self.emit.exact(&known)
    }

    fn make(&mut self, recipe: Recipe<'t>, demand: Demand) -> Known {
        match recipe {
            Recipe::Alu { alu, immediate, operands } => {
                let (known, failure) = self.apply(alu, immediate, operands, demand);
                Known { tags: self.emit.join(known.tags, &Tags::of_byte(failure)), ..known }
            }
            Recipe::Fill(place, ty) => self.read_place(place, ty),
            Recipe::Pick(operands) => self.pick(operands, demand),
            Recipe::Load(access, source) => {
                let pointer = self.pointer(source, demand);
                match demand {
                    // A NaR would fault at once, so this is the same as an ordinary load.
                    Demand::Plain => {
                        self.fault_on(&pointer.tags);
                        self.plain_load(access, &pointer, None)
                    }
                    Demand::Any => self.speculative_load(access, pointer, None),
                }
            }
        }
    }

    /// The result with its operands' tags, and the tag of its own failure if it can fail.
    fn apply(
        &mut self,
        alu: Alu,
        immediate: Option<i32>,
        operands: &[ValueId],
        demand: Demand,
    ) -> (Known, Option<Value>) {
        let first = self.get(operands[0], demand);
        let second = match (operands.get(1), immediate) {
            (Some(&second), _) => self.get(second, demand),
            (None, Some(immediate)) => {
                Known::plain(self.emit.constant(Constant::new(alu.ty, i64::from(immediate) as u64)))
            }
            (None, None) => first.clone(),
        };
        let (known, failure) = self.emit.arithmetic(alu, &first, &second);
        let tags = self.emit.join(self.values.untested(first.tags), &second.tags);
        let failure = failure.map(|failure| self.emit.unless_tagged(failure, &tags));
        (Known { tags, ..known }, failure)
    }

    fn pick(&mut self, operands: &[ValueId], demand: Demand) -> Known {
        let predicate = self.get(operands[0], demand);
        let sides = [operands[1], operands[2]].map(|side| self.get(side, Demand::Any));
        let loose_nan = sides.iter().all(|side| side.loose_nan);
        let [if_true, if_false] =
            sides.each_ref().map(|side| if loose_nan { side.bits } else { self.emit.exact(side) });
        let bits = self.emit.ins().select(predicate.bits, if_true, if_false);
        Known { bits, tags: self.picked_tags(&predicate, sides.map(|side| side.tags)), loose_nan }
    }

    /// If a value that still waits picks between None and a value that is never None: its
    /// predicate, the truth that selects that value, and that value.
    pub(super) fn as_predicated(&self, value: ValueId) -> Option<(ValueId, bool, ValueId)> {
        let Held::Waiting { recipe: Recipe::Pick(&[predicate, if_true, if_false]), .. } =
            self.values.held[value]
        else {
            return None;
        };
        let is_none = |side| {
            let Held::Known(known) = &self.values.held[side] else { return false };
            let byte =
                known.tags.byte.and_then(|byte| as_constant(&self.emit.cursor.func.dfg, byte));
            byte == Some(Tag::NONE.0.into())
        };
        let (when, side, other) =
            if is_none(if_false) { (true, if_true, if_false) } else { (false, if_false, if_true) };
        let is_simple = ![predicate, side].into_iter().any(|value| self.values.may_mix(value));
        (is_simple && is_none(other)).then_some((predicate, when, side))
    }
}
