//! The timing model's hit paths. Each does what the model would do for an event that stalls
//! nothing, and reports any other event to the model itself.

use super::Translator;
use super::emit::{Emitter, Region};
use crate::jit::runtime::Event;
use crate::timing::{FirstLevel, Predictor, Timing, Way};
use beltsim_machine::ops::Action;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};
use std::mem::offset_of;

impl Emitter<'_> {
    /// Runs `hit` if the condition's truth is `when`, and otherwise reports the event.
    fn hit_or_report(
        &mut self,
        (condition, when): (Value, bool),
        event: Event,
        operand: Option<Value>,
        hit: impl FnOnce(&mut Self),
    ) {
        let after = self.block();
        let miss = self.rare(|emit| {
            emit.report(event, operand);
            emit.jump(after, &[]);
        });
        self.branch(condition, !when, miss);
        hit(self);
        self.jump(after, &[]);
        self.switch_to(after);
    }

    /// Writes a field of the way that a shortcut leads to.
    fn write_way(&mut self, cache: &mut FirstLevel, shortcut: Value, field: usize, value: Value) {
        let before_ways = cache.ways().wrapping_sub(1).cast::<u8>();
        let place = self.element(before_ways.wrapping_add(field), shortcut);
        self.store_at(Region::Records, value, place);
    }

    fn touch(&mut self, cache: &mut FirstLevel, shortcut: Value) {
        let now = self.now();
        self.write_way(cache, shortcut, offset_of!(Way, used), now);
    }
}

impl Translator<'_, '_> {
    pub(super) fn time_fetch(&mut self) {
        let Some(timing) = &mut self.state.timing else { return };
        let evicts = timing.layout.code_bytes > self.state.program.machine().l1i.bytes.into();
        for line in self.outline.fetches[self.emit.site.index as usize].clone() {
            let shortcut = self.emit.load(
                I32,
                Region::Runtime,
                &raw const timing.code.shortcuts[line as usize],
            );
            self.emit.hit_or_report((shortcut, true), Event::Fetch { line }, None, |emit| {
                if evicts {
                    let shortcut = emit.word(shortcut);
                    emit.touch(&mut timing.code, shortcut);
                }
            });
        }
    }

    /// The address is relative to the program's memory.
    fn data_shortcut(&mut self, address: Value) -> Value {
        let shift = timed(&mut self.state.timing).data.shift();
        let line = self.emit.ins().sshr_imm_u(address, i64::from(shift));
        let offset = self.emit.ins().imul_imm_u(line, size_of::<u32>() as i64);
        let shortcuts = self.moving_address(&raw const self.emit.runtime.shortcuts);
        let place = self.emit.ins().iadd(shortcuts, offset);
        let shortcut = self.emit.load_at(I32, Region::Runtime, (place, 0));
        self.emit.word(shortcut)
    }

    /// Returns the cycle that its retirement must wait for, or zero. If one of the `doubts` holds,
    /// the load makes no access.
    pub(super) fn time_load(&mut self, address: Value, doubts: &[Value], load: &Action) -> Value {
        let report = |emit: &mut Emitter| {
            emit.report(Event::Load, Some(address));
            emit.load(I64, Region::Runtime, &raw const emit.runtime.ready)
        };
        let (after, at_once) = (self.emit.block(), self.emit.ins().iconst(I64, 0));
        if !doubts.is_empty() {
            let skip = self.emit.rare(|emit| emit.jump(after, &[at_once]));
            doubts.iter().for_each(|&doubt| self.emit.branch(doubt, true, skip));
        }
        let machine = self.state.program.machine();
        let ready = if load.latency(machine) < machine.l1d.latency {
            report(&mut self.emit)
        } else {
            let shortcut = self.data_shortcut(address);
            let miss = self.emit.rare(|emit| {
                let ready = report(emit);
                emit.jump(after, &[ready]);
            });
            self.emit.branch(shortcut, false, miss);
            self.emit.touch(&mut timed(&mut self.state.timing).data, shortcut);
            at_once
        };
        self.emit.jump(after, &[ready]);
        self.emit.switch_to(after);
        self.emit.param(after, I64)
    }

    pub(super) fn time_retire(&mut self, ready: Value) {
        self.emit.hit_or_report((ready, false), Event::Retire, Some(ready), |_| {});
    }

    pub(super) fn time_store(&mut self, address: Value) {
        let shortcut = self.data_shortcut(address);
        let cache = &mut timed(&mut self.state.timing).data;
        self.emit.hit_or_report((shortcut, true), Event::Store, Some(address), |emit| {
            emit.touch(cache, shortcut);
            let dirty = emit.ins().iconst(I8, 1);
            emit.write_way(cache, shortcut, offset_of!(Way, dirty), dirty);
        });
    }

    /// A hit is an entry that is right and already confident, so that only the history changes.
    pub(super) fn time_choice(&mut self, key: u32, outcome: Value) {
        let (emit, predictor) = (&mut self.emit, &timed(&mut self.state.timing).predictor);
        let history = emit.load(I64, Region::Records, &raw const predictor.history);
        let recent = emit.ins().band_imm_u(history, predictor.history_mask as i64);
        let mixed = emit.ins().bxor_imm_u(recent, i64::from(key));
        let hash = emit.ins().imul_imm_u(mixed, Predictor::SCATTER as i64);
        let index = match predictor.entries.len() {
            len if len > 1 && len.is_power_of_two() => {
                emit.ins().ushr_imm_u(hash, i64::from(64 - len.ilog2()))
            }
            len => {
                let fraction = emit.ins().ushr_imm_u(hash, 32);
                let scaled = emit.ins().imul_imm_u(fraction, len as i64);
                emit.ins().ushr_imm_u(scaled, 32)
            }
        };
        let entry = emit.element(predictor.entries.as_ptr(), index);
        let entry = emit.load_at(I32, Region::Runtime, entry);
        let doubtful = emit.ins().ishl_imm_u(outcome, 1);
        let confident = emit.ins().bor_imm_u(doubtful, i64::from(Predictor::CONFIDENT));
        let hit = emit.ins().icmp(IntCC::Equal, entry, confident);
        emit.hit_or_report((hit, true), Event::Choose { key }, Some(outcome), |emit| {
            let trace = emit.ins().bxor_imm_u(outcome, i64::from(key));
            let trace = emit.ins().band_imm_u(trace, i64::from(Predictor::CHOICE_MASK));
            let (trace, older) = (
                emit.word(trace),
                emit.ins().ishl_imm_u(history, i64::from(Predictor::BITS_PER_CHOICE)),
            );
            let history = emit.ins().bor(older, trace);
            emit.store(Region::Records, history, &raw const predictor.history);
        });
    }

    pub(super) fn time_call(&mut self) {
        let saved_bytes = self.outline.frame.saved_bytes;
        self.move_tops(1, Event::Call { saved_bytes });
    }

    pub(super) fn time_resume(&mut self) {
        let saved_bytes = self.outline.frame.saved_bytes;
        self.move_tops(-1, Event::Resume { saved_bytes });
    }

    /// A hit leaves both the return stack and the spiller between empty and full.
    fn move_tops(&mut self, direction: i64, event: Event) {
        let (emit, calls) = (&mut self.emit, &timed(&mut self.state.timing).calls);
        let tops =
            [(&calls.return_stack, 1), (&calls.spiller, self.outline.frame.saved_bytes as i64)];
        let moved = tops.map(|(top, amount)| {
            let held = emit.load(I64, Region::Records, &raw const top.held);
            let held = emit.ins().iadd_imm_s(held, direction * amount);
            (
                top,
                held,
                emit.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, held, top.capacity as i64),
            )
        });
        let outside = emit.ins().bor(moved[0].2, moved[1].2);
        emit.hit_or_report((outside, false), event, None, |emit| {
            moved
                .iter()
                .for_each(|&(top, held, _)| emit.store(Region::Records, held, &raw const top.held));
        });
    }
}

fn timed(timing: &mut Option<Timing>) -> &mut Timing {
    timing.as_mut().expect("an ideal run times nothing")
}
