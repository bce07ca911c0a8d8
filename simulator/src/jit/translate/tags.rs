//! NaR and None in compiled code: how they flow, and the uses that test for them.

use super::Translator;
use super::emit::{Emitter, Region};
use super::values::{Demand, Known};
use crate::jit::marks::{self, MARKS_PER_WORD, Mark, MarkWord, Marks, Style};
use crate::jit::runtime::Need;
use crate::state::Tag;
use beltsim_machine::conasm::resolved::{self, ValueId};
use beltsim_machine::ops::Trap;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32};
use cranelift_codegen::ir::{InstBuilder, Value};

/// A value's [`Tag`], in two parts.
#[derive(Clone, Default)]
pub struct Tags {
    /// It is a NaR from a bad address if one of these is set.
    pub marks: Marks,
    /// The rest of the tag, as a byte. Only careful code has bad addresses here too.
    pub byte: Option<Value>,
}

impl Tags {
    pub fn of_byte(byte: Option<Value>) -> Tags {
        Tags { byte, ..Tags::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.byte.is_none() && self.marks.is_clear()
    }
}

impl Emitter<'_> {
    pub fn join(&mut self, mut tags: Tags, more: &Tags) -> Tags {
        tags.marks.union_with(&more.marks);
        Tags { byte: self.either(tags.byte, more.byte), ..tags }
    }

    fn either(&mut self, first: Option<Value>, second: Option<Value>) -> Option<Value> {
        first.into_iter().chain(second).reduce(|first, second| self.ins().bor(first, second))
    }

    pub fn mark_word(&mut self, index: usize) -> (Value, i32) {
        (self.slot_address(self.marks), (index * size_of::<MarkWord>()) as i32)
    }

    /// 1 if one of the marks is set, which is also the tag of a bad address, and otherwise 0.
    pub fn any_set(&mut self, marks: &Marks) -> Option<Value> {
        let (marks, mut set): (Vec<_>, _) = (marks.ones().collect(), None);
        for marks in marks.chunk_by(|a, b| a / MARKS_PER_WORD == b / MARKS_PER_WORD) {
            let place = self.mark_word(marks[0] / MARKS_PER_WORD);
            let word = self.load_at(I32, Region::Marks, place);
            let mask: MarkWord = marks.iter().copied().map(marks::bit).sum();
            let own = self.ins().band_imm_u(word, i64::from(mask));
            set = self.either(set, Some(own));
        }
        set.map(|set| self.ins().icmp_imm_u(IntCC::NotEqual, set, 0))
    }

    pub fn set_mark(&mut self, mark: Mark) {
        let place = self.mark_word(mark / MARKS_PER_WORD);
        let word = self.load_at(I32, Region::Marks, place);
        let word = self.ins().bor_imm_u(word, i64::from(marks::bit(mark)));
        self.store_at(Region::Marks, word, place);
    }

    pub fn clear_marks(&mut self, count: usize) {
        for index in 0..count.div_ceil(MARKS_PER_WORD) {
            let (zero, place) = (self.ins().iconst(I32, 0), self.mark_word(index));
            self.store_at(Region::Marks, zero, place);
        }
    }

    /// Makes room for so many marks, all clear at the function's entry.
    pub fn reserve_marks(&mut self, count: usize) {
        let bytes = count.div_ceil(MARKS_PER_WORD) * size_of::<MarkWord>();
        self.cursor.func.sized_stack_slots[self.marks].size = bytes as u32;
        self.at_entry(|emit| emit.clear_marks(count));
    }

    /// Both parts as one byte.
    pub fn whole_tag(&mut self, tags: &Tags) -> Option<Value> {
        let marked = self.any_set(&tags.marks);
        self.either(marked, tags.byte)
    }

    pub fn or_zero(&mut self, byte: Option<Value>) -> Value {
        byte.unwrap_or_else(|| self.ins().iconst(I8, 0))
    }

    /// An operation on a tagged operand does not fail by itself.
    pub fn unless_tagged(&mut self, failure: Value, operands: &Tags) -> Value {
        let Some(tag) = self.whole_tag(operands) else { return failure };
        let zero = self.or_zero(None);
        self.ins().select(tag, zero, failure)
    }
}

impl Translator<'_, '_> {
    pub(super) fn new_mark(&mut self) -> Mark {
        self.next_mark += 1;
        self.marks_used = self.marks_used.max(self.next_mark);
        self.next_mark - 1
    }

    /// The byte that a label or a place keeps.
    pub(super) fn lasting_byte(&mut self, tags: &Tags) -> Value {
        let byte = match self.style {
            Style::Hopeful => tags.byte,
            Style::Careful => self.emit.whole_tag(tags),
        };
        self.emit.or_zero(byte)
    }

    /// A tagged predicate selects nothing, so its tag wins even over None.
    pub(super) fn picked_tags(&mut self, predicate: &Known, sides: [Tags; 2]) -> Tags {
        let select = |emit: &mut Emitter, sides: [Option<Value>; 2]| {
            let [if_true, if_false] = sides.map(|side| emit.or_zero(side));
            let selected = emit.ins().select(predicate.bits, if_true, if_false);
            emit.unless_tagged(selected, &predicate.tags)
        };
        let bytes = sides.each_ref().map(|side| side.byte);
        let byte = bytes.iter().any(Option::is_some).then(|| select(&mut self.emit, bytes));
        let [first, second] = sides.map(|side| side.marks);
        let mut marks = &first | &second;
        // Where the predicate has them too, it makes no difference which side is selected.
        let matters =
            first.symmetric_difference(&second).any(|mark| !predicate.tags.marks.contains(mark));
        if (matters || predicate.tags.byte.is_some())
            && let Some(guard) = self.emit.any_set(&marks)
        {
            let mark = self.new_mark();
            self.emit.rarely(guard, |emit| {
                let sides = [&first, &second].map(|side| emit.any_set(side));
                let is_marked = select(emit, sides);
                emit.rarely(is_marked, |emit| emit.set_mark(mark));
            });
            marks = Marks::from_iter([mark]);
        }
        self.emit.join(Tags { marks, byte }, &predicate.tags)
    }

    pub(super) fn fault_on(&mut self, tags: &Tags) {
        if tags.byte.is_some() {
            let tag = self.emit.whole_tag(tags).expect("it has a part");
            self.emit.stop_if(tag, Need::Tagged, Some(tag));
        } else if let Some(marked) = self.emit.any_set(&tags.marks) {
            self.emit.trap_if(marked, Trap::BadAddress);
        }
        self.values.set_tested(tags);
    }

    /// An effect that faults if one of its operands is a NaR, and does not happen if one is None.
    /// `prepare` runs in any case, once it is known which operands are needed in any case.
    pub(super) fn unless_none(
        &mut self,
        operands: &[ValueId],
        prepare: impl FnOnce(&mut Self),
        effect: impl FnOnce(&mut Self),
    ) {
        let require_plain = |this: &mut Self| {
            operands.iter().for_each(|&operand| _ = this.get(operand, Demand::Plain))
        };
        let doubtful = operands.iter().copied().filter(|&value| self.values.may_mix(value));
        let doubtful: Vec<_> = doubtful.collect();
        if doubtful.is_empty() {
            require_plain(self);
            prepare(self);
            return effect(self);
        }
        let after = self.emit.block();
        if let [value] = doubtful[..]
            && let Some((predicate, when, side)) = self.as_predicated(value)
        {
            // If-conversion is undone, so what only the effect needs happens only with it.
            let predicate = self.plain(predicate);
            prepare(self);
            self.emit.branch(predicate, !when, after);
            self.aside(|this| {
                let side = this.get(side, Demand::Plain);
                this.values.define(value, side);
                require_plain(this);
                effect(this);
            });
        } else {
            let tags = operands.iter().fold(Tags::default(), |tags, &operand| {
                let more = self.get(operand, Demand::Any).tags;
                self.emit.join(tags, &more)
            });
            prepare(self);
            let byte = self.emit.or_zero(tags.byte);
            let none = self.emit.ins().band_imm_u(byte, i64::from(Tag::NONE.0));
            self.emit.branch(none, true, after);
            let nars = |&value| resolved::Tags { none: false, ..self.values.tags(value) };
            let may_fail = operands.iter().map(nars).any(|tags| self.style.keeps_byte(tags));
            self.aside(|this| {
                this.fault_on(&Tags { byte: tags.byte.filter(|_| may_fail), ..tags });
                effect(this);
            });
        }
        self.emit.jump(after, &[]);
        self.emit.switch_to(after);
    }
}
