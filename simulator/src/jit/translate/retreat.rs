//! How a frame leaves code that cannot finish it. See [`Reason`].

use super::Translator;
use super::emit::{Emitter, Region};
use super::labels::Given;
use super::tags::Tags;
use crate::interpreter::Handed;
use crate::jit::marks::{Depot, MARKS_PER_WORD, Reason, Retreat};
use beltsim_machine::conasm::Label;
use beltsim_machine::ops::Type;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Block, InstBuilder};

/// What the retreats of a function share.
pub struct Rear {
    /// Takes the position and the index of the [`Retreat`].
    block: Block,
    depot: Depot,
}

impl Translator<'_, '_> {
    pub(super) fn retreat_if_marked(&mut self, label: Label, given: &[Given]) {
        let taken = self.values.untested(Tags { marks: (0..self.next_mark).collect(), byte: None });
        let Some(marked) = self.emit.any_set(&taken.marks) else { return };
        let block = self.retreat(Reason::BadAddress, label, given);
        self.emit.branch(marked, true, block);
    }

    /// Returns the block that retreats.
    pub(super) fn retreat(&mut self, reason: Reason, label: Label, given: &[Given]) -> Block {
        let first = self.outline.frame.places.len();
        let values = (first..).zip(given).map(|(index, given)| (index, given.tags.marks.clone()));
        let marks =
            values.chain(self.values.spilled.clone()).filter(|(_, marks)| !marks.is_clear());
        let depot = self.emit.runtime.depots.len();
        let retreats = &mut self.emit.runtime.retreats;
        retreats.push(Retreat {
            reason,
            function: self.outline.function,
            label,
            depot,
            marks: marks.collect(),
        });
        let index = retreats.len() - 1;

        let rear = self.rear.take().unwrap_or_else(|| self.new_rear());
        let block = self.emit.rare(|emit| {
            for (index, given) in (first..).zip(given) {
                deposit(emit, &rear.depot, index, given);
            }
            let index = emit.ins().iconst(I64, index as i64);
            emit.jump(rear.block, &[emit.position, index]);
        });
        self.rear = Some(rear);
        block
    }

    fn new_rear(&mut self) -> Rear {
        let labels =
            self.code.blocks.values().map(|block| block.params.len() + block.arrivals.len());
        let count = self.outline.frame.places.len() + labels.max().unwrap_or(0);
        let frame = vec![0; Handed::Bits.of(count)].into();
        Rear { block: self.emit.block(), depot: Depot { frame, ..Depot::default() } }
    }

    /// Deposits the places and the marks, and lets Rust finish the call.
    pub(super) fn finish_retreats(&mut self) {
        let Some(Rear { block, mut depot }) = self.rear.take() else { return };
        let [position, retreat] = [I64; 2].map(|ty| self.emit.param(block, ty));
        self.emit.switch_to(block);
        self.emit.make_rare();
        self.emit.renew_anchor();
        for (index, &place) in self.outline.frame.places.iter().enumerate() {
            let known = self.read_place(place, Type::I64);
            let given = Given { bits: known.bits, tags: known.tags, failure: None };
            deposit(&mut self.emit, &depot, index, &given);
        }
        depot.marks = vec![0; self.marks_used.div_ceil(MARKS_PER_WORD)].into();
        for (index, home) in depot.marks.iter().enumerate() {
            let place = self.emit.mark_word(index);
            let word = self.emit.load_at(I32, Region::Marks, place);
            self.emit.store(Region::Records, word, home);
        }
        self.emit.runtime.depots.push(depot);
        let callers = self.emit.ins().iadd_imm_s(self.stack, -(self.outline.frame.word() as i64));
        self.emit.leave_to_retreat(position, callers, retreat);
    }
}

fn deposit(emit: &mut Emitter, depot: &Depot, index: usize, given: &Given) {
    let Given { bits, ref tags, failure } = *given;
    let words = [(Handed::Bits, Some(bits)), (Handed::Tag, tags.byte), (Handed::Failure, failure)];
    for (word, value) in words {
        if let Some(value) = value.map(|value| emit.word(value)) {
            emit.store(Region::Records, value, &raw const depot.frame[word.of(index)]);
        }
    }
}
