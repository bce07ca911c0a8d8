//! When each value of a block is computed.
//!
//! Scheduled code speculates heavily, and the host gains nothing from that. So a value waits for
//! its first use, unless it can fault. If that use faults on a NaR, a speculative load becomes an
//! ordinary one with a check before it. If the use lies on a path that is not taken, the load never
//! happens. A load's wait ends early only at a store or a call, and a fill's at a spill.

use super::Translator;
use super::bounds::as_constant;
use super::tags::Tags;
use super::values::{Demand, Held, Known, Recipe};
use crate::state::Tag;
use beltsim_machine::conasm::resolved::{Issue, ValueId};
use beltsim_machine::ops::{Action, Alu, Constant, Storage};
use cranelift_codegen::ir::{InstBuilder, Value};

impl<'t> Translator<'t, '_> {
    /// Translates code that the rest of the block does not pass through.
    pub(super) fn aside(&mut self, body: impl FnOnce(&mut Self)) {
        let (checkpoint, before) =
            (self.values.checkpoint(), (self.emit.position, self.emit.reported, self.emit.halt));
        body(self);
        (self.emit.position, self.emit.reported, self.emit.halt) = before;
        self.values.roll_back(checkpoint);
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
        if let Err(recipe) = self.values.wait(value, recipe) {
            let known = self.make(recipe, Demand::Any);
            self.values.define(value, known);
        }
    }

    /// A place is about to change, or with `None` the memory. So what waits to read it must do so.
    pub(super) fn settle(&mut self, place: Option<Storage>) {
        for value in self.values.take_readers(place) {
            self.get(value, Demand::Any);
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
                        self.plain_load(access, &pointer)
                    }
                    Demand::Any => self.speculative_load(access, pointer),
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
