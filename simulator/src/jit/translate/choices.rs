//! The predictor in compiled code.

use super::Translator;
use super::emit::{Emitter, Region};
use super::hits::timed;
use crate::state::Ledger;
use crate::timing::{Choice, Predictor};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};

/// An exit that is taken so often for each wrong prediction is worth a branch of the host's.
const STEADY: u64 = 40;

impl Emitter<'_> {
    /// The history, and the place of the entry that it selects for a key.
    fn find_entry(&mut self, predictor: &Predictor, key: u32) -> (Value, (Value, i32)) {
        let history = self.load(I64, Region::Records, &raw const predictor.history);
        let recent = self.ins().band_imm_u(history, predictor.history_mask as i64);
        let mixed = self.ins().bxor_imm_u(recent, i64::from(key));
        let hash = self.ins().imul_imm_u(mixed, Predictor::SCATTER as i64);
        let index = match predictor.entries.len() {
            len if len > 1 && len.is_power_of_two() => {
                self.ins().ushr_imm_u(hash, i64::from(64 - len.ilog2()))
            }
            len => {
                let fraction = self.ins().ushr_imm_u(hash, 32);
                let scaled = self.ins().imul_imm_u(fraction, len as i64);
                self.ins().ushr_imm_u(scaled, 32)
            }
        };
        (history, self.element(predictor.entries.as_ptr(), index))
    }

    fn remember(&mut self, predictor: &Predictor, history: Value, key: u32, outcome: Value) {
        let trace = self.ins().bxor_imm_u(outcome, i64::from(key));
        let trace = self.ins().band_imm_u(trace, i64::from(Predictor::CHOICE_MASK));
        let trace = self.word(trace);
        let older = self.ins().ishl_imm_u(history, i64::from(Predictor::BITS_PER_CHOICE));
        let history = self.ins().bor(older, trace);
        self.store(Region::Records, history, &raw const predictor.history);
    }

    /// Does to the totals what [`Ledger::stall`] does.
    fn stall(&mut self, ledger: &mut Ledger, cycles: Value) {
        self.add_to(&raw mut ledger.stalled, cycles);
        let deadline = self.load(I64, Region::Records, &raw const ledger.deadline);
        let deadline = self.ins().umax(deadline, cycles);
        let deadline = self.ins().isub(deadline, cycles);
        self.store(Region::Records, deadline, &raw mut ledger.deadline);
    }
}

impl Translator<'_, '_> {
    /// Takes the index of an exit of the current block.
    pub(super) fn time_exit(&mut self, exit: usize) {
        let choice = self.outline.choice(self.label, exit);
        let Some(choice) = choice.filter(|_| self.state.timing.is_some()) else { return };
        let outcome = self.emit.ins().iconst(I32, i64::from(choice.outcome));
        let ledger = &mut self.state.ledger;
        let wrong = ledger.counted(self.emit.site).predictor.mispredictions;
        if ledger.taken(self.outline.function)[exit] > STEADY * wrong {
            self.time_choice(choice.key, outcome);
        } else if self.outline.exits[exit].target.is_some_and(|target| self.leaves_out(target)) {
            self.emit.report_choice(choice.key, outcome);
        } else {
            self.learn(choice);
        }
    }

    /// A hit is an entry that is right and already confident, so that only the history changes.
    pub(super) fn time_choice(&mut self, key: u32, outcome: Value) {
        let (emit, predictor) = (&mut self.emit, &timed(&mut self.state.timing).predictor);
        let (history, place) = emit.find_entry(predictor, key);
        let entry = emit.load_at(I32, Region::Records, place);
        let doubtful = emit.ins().ishl_imm_u(outcome, 1);
        let confident = emit.ins().bor_imm_u(doubtful, i64::from(Predictor::CONFIDENT));
        let is_miss = emit.ins().icmp(IntCC::NotEqual, entry, confident);
        emit.hit_unless(
            is_miss,
            |emit| emit.remember(predictor, history, key, outcome),
            |emit| emit.report_choice(key, outcome),
        );
    }

    /// Does all that [`Predictor::learn`] does, without a branch, which the host could not predict.
    fn learn(&mut self, Choice { key, outcome }: Choice) {
        let (emit, timing) = (&mut self.emit, timed(&mut self.state.timing));
        let (history, place) = emit.find_entry(&timing.predictor, key);
        let entry = emit.load_at(I32, Region::Records, place);
        let [outcome, doubtful, confident, bit] =
            [outcome, outcome << 1, outcome << 1 | Predictor::CONFIDENT, Predictor::CONFIDENT]
                .map(|word| emit.ins().iconst(I32, i64::from(word)));
        let (is_confident, shaken) = (emit.ins().band(entry, bit), emit.ins().isub(entry, bit));
        let corrected = emit.ins().select(is_confident, shaken, doubtful);
        let difference = emit.ins().bxor(entry, doubtful);
        let is_wrong = emit.ins().icmp(IntCC::UnsignedGreaterThan, difference, bit);
        let entry = emit.ins().select(is_wrong, corrected, confident);
        emit.store_at(Region::Records, entry, place);
        emit.remember(&timing.predictor, history, key, outcome);

        let (wrong, penalty) = (emit.word(is_wrong), timing.penalty as i64);
        let cycles = emit.ins().imul_imm_u(wrong, penalty);
        emit.stall(&mut self.state.ledger, cycles);
        let counts = self.state.ledger.counted(emit.site);
        let counters =
            [&raw mut counts.predictor.mispredictions, &raw mut counts.stalls.mispredict];
        self.count(counters[0], wrong);
        self.count(counters[1], cycles);
    }
}
