//! Reporting [events](crate::events), and polling.

use super::Translator;
use super::emit::Region;
use super::memory::Pointer;
use crate::events::{Header, NO_ADDRESS, StretchId};
use crate::jit::runtime::Need;
use beltsim_machine::ops::Storage;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};

const WORD_BYTES: u32 = size_of::<u32>() as u32;

impl Translator<'_, '_> {
    pub(super) fn keeps_records(&self) -> bool {
        self.state.recorder.keeps_records()
    }

    /// Writes the open record's next word, which may yet be written again.
    pub(super) fn draft(&mut self, word: impl FnOnce(&mut Self) -> Value) {
        if self.keeps_records() {
            let (word, offset) = (word(self), WORD_BYTES * (1 + self.emit.reported));
            self.emit.store_at(Region::Stream, word, (self.emit.position, offset as i32));
        }
    }

    /// Makes the drafted word final.
    pub(super) fn advance(&mut self) {
        self.emit.reported += u32::from(self.keeps_records());
    }

    pub(super) fn report(&mut self, word: impl FnOnce(&mut Self) -> Value) {
        self.draft(word);
        self.advance();
    }

    pub(super) fn no_address(&mut self) -> Value {
        self.emit.ins().iconst(I32, i64::from(NO_ADDRESS))
    }

    pub(super) fn report_load(&mut self, pointer: &Pointer) {
        self.report(|this| match this.emit.whole_tag(&pointer.tags) {
            Some(tag) => {
                let none = this.no_address();
                this.emit.ins().select(tag, none, pointer.origin)
            }
            None => pointer.origin,
        });
    }

    /// The scratchpad has no addresses.
    pub(super) fn report_place(&mut self, place: Storage) {
        if let Some(depth) = self.outline.frame.depth(place) {
            self.report(|this| {
                let top = this.emit.ins().ushr_imm_u(this.stack, 32);
                let address = this.emit.ins().iadd_imm_s(top, -(depth as i64));
                this.emit.ins().ireduce(I32, address)
            });
        }
    }

    /// As [`Recorder::close`](crate::state::State::recorder) does.
    pub(super) fn close(&mut self, stretch: StretchId) {
        let recorder = &mut self.state.recorder;
        let distance = if recorder.keeps_records() {
            let Header(header) = Header::new(stretch, self.emit.reported);
            let header = self.emit.ins().iconst(I32, i64::from(header));
            self.emit.store_at(Region::Stream, header, (self.emit.position, 0));
            WORD_BYTES * (1 + std::mem::take(&mut self.emit.reported))
        } else {
            let weight = match self.state.focus.varies {
                true => self.emit.load(I64, Region::Runtime, &raw const recorder.weight),
                false => self.emit.ins().iconst(I64, 1),
            };
            self.emit.add_to(recorder.ledger.counter(self.outline, stretch), weight);
            recorder.catalog.stretches[stretch].issued().len() as u32
        };
        let position = self.emit.position;
        self.emit.position = self.emit.ins().iadd_imm_u(position, i64::from(distance));
    }

    pub(super) fn poll(&mut self, need: Need) {
        let deadline =
            self.emit.load(I64, Region::Runtime, &raw const self.state.recorder.deadline);
        let position = self.emit.position;
        let is_due = self.emit.ins().icmp(IntCC::UnsignedGreaterThan, position, deadline);
        self.emit.pause_if(is_due, need);
    }
}
