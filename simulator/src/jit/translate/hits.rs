//! The timing model's hit paths. Each does what the model would do for an event that stalls
//! nothing, and reports any other event to the model itself.

use super::Translator;
use super::emit::{Emitter, Region};
use crate::jit::runtime::Event;
use crate::timing::{FirstLevel, Predictor, Shortcut, Timing, Way};
use beltsim_machine::ops::Action;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};
use std::mem::offset_of;

/// A [`Shortcut`], as a base and an offset.
type Place = (Value, i32);

impl Emitter<'_> {
    fn hit_unless(
        &mut self,
        is_miss: Value,
        hit: impl FnOnce(&mut Self),
        miss: impl FnOnce(&mut Self),
    ) {
        let after = self.block();
        let missed = self.rare(|emit| {
            miss(emit);
            emit.jump(after, &[]);
        });
        self.branch(is_miss, true, missed);
        hit(self);
        self.jump(after, &[]);
        self.switch_to(after);
    }

    /// Where the shortcut of an address would be, and its line.
    fn find_shortcut(&mut self, level: &FirstLevel, address: Value) -> (Place, Value) {
        let line = self.ins().ushr_imm_u(address, i64::from(level.cache.shift));
        let index = self.ins().band_imm_u(line, level.shortcuts.len() as i64 - 1);
        (self.element(level.shortcuts.as_ptr(), index), self.ins().ireduce(I32, line))
    }

    /// The line that a shortcut leads to.
    fn line_at(&mut self, (base, offset): Place) -> Value {
        self.load_at(I32, Region::Runtime, (base, offset + offset_of!(Shortcut, line) as i32))
    }

    /// Does what [`Way::touch`] does.
    fn touch(&mut self, level: &mut FirstLevel, (base, offset): Place, writes: bool) {
        let flags = self.flags(Region::Runtime);
        let way = self.ins().uload32(flags, base, offset + offset_of!(Shortcut, way) as i32);
        let ((base, offset), now) =
            (self.element(level.cache.ways.as_mut_ptr().cast::<u8>(), way), self.now());
        self.store_at(Region::Records, now, (base, offset + offset_of!(Way, used) as i32));
        if writes {
            let dirty = self.ins().iconst(I8, 1);
            self.store_at(Region::Records, dirty, (base, offset + offset_of!(Way, dirty) as i32));
        }
    }
}

impl Translator<'_, '_> {
    pub(super) fn time_fetch(&mut self) {
        let Some(Timing { code, layout, .. }) = &mut self.state.timing else { return };
        let evicts = layout.code_bytes > self.state.program.machine().l1i.bytes.into();
        for line in self.outline.fetches[self.emit.site.index as usize].clone() {
            if !evicts && code.shortcut(line).line == line {
                continue;
            }
            let place = self.emit.locate(code.shortcut(line));
            let found = self.emit.line_at(place);
            let is_miss = self.emit.ins().icmp_imm_u(IntCC::NotEqual, found, i64::from(line));
            let hit = |emit: &mut Emitter| {
                if evicts {
                    emit.touch(code, place, false);
                }
            };
            self.emit.hit_unless(is_miss, hit, |emit| emit.report(Event::Fetch { line }, None));
        }
    }

    /// Returns zero for a hit, whose address is then within bounds. Otherwise it returns the cycle
    /// that the load's retirement must wait for. With a tag, the load makes no access.
    pub(super) fn time_load(&mut self, address: Value, tag: Option<Value>, load: &Action) -> Value {
        let width = if let Action::Load { access, .. } = load { Some(access.width) } else { None };
        let (emit, data) = (&mut self.emit, &mut timed(&mut self.state.timing).data);
        let after = emit.block();
        let report = |emit: &mut Emitter| {
            emit.report(Event::Load(width), Some(address));
            let ready = emit.load(I64, Region::Runtime, &raw const emit.runtime.ready);
            emit.jump(after, &[ready]);
        };
        if let Some(tag) = tag {
            let skip = emit.rare(|emit| {
                let ready = emit.ins().iconst(I64, Timing::NO_ACCESS as i64);
                emit.jump(after, &[ready]);
            });
            emit.branch(tag, true, skip);
        }
        if u64::from(load.latency(self.state.program.machine())) < data.cache.latency {
            report(emit);
        } else {
            let ((place, line), miss) = (emit.find_shortcut(data, address), emit.rare(report));
            let found = emit.line_at(place);
            let difference = emit.ins().bxor(line, found);
            emit.branch(difference, true, miss);
            emit.touch(data, place, false);
            // This zero is at hand, where a constant would be kept on the stack.
            let zero = emit.word(difference);
            emit.jump(after, &[zero]);
        }
        emit.switch_to(after);
        emit.param(after, I64)
    }

    /// A hit is within bounds, so only a miss runs `check`.
    pub(super) fn time_store(&mut self, address: Value, check: impl FnOnce(&mut Emitter)) {
        let data = &mut timed(&mut self.state.timing).data;
        let (place, line) = self.emit.find_shortcut(data, address);
        let found = self.emit.line_at(place);
        let is_miss = self.emit.ins().icmp(IntCC::NotEqual, line, found);
        self.emit.hit_unless(
            is_miss,
            |emit| emit.touch(data, place, true),
            |emit| {
                check(emit);
                emit.report(Event::Store, Some(address));
            },
        );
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
        let is_miss = emit.ins().icmp(IntCC::NotEqual, entry, confident);
        let remember = |emit: &mut Emitter| {
            let trace = emit.ins().bxor_imm_u(outcome, i64::from(key));
            let trace = emit.ins().band_imm_u(trace, i64::from(Predictor::CHOICE_MASK));
            let (trace, older) = (
                emit.word(trace),
                emit.ins().ishl_imm_u(history, i64::from(Predictor::BITS_PER_CHOICE)),
            );
            let history = emit.ins().bor(older, trace);
            emit.store(Region::Records, history, &raw const predictor.history);
        };
        emit.hit_unless(is_miss, remember, |emit| {
            emit.report(Event::Choose { key }, Some(outcome))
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
        let keep = |emit: &mut Emitter| {
            for (top, held, _) in moved {
                emit.store(Region::Records, held, &raw const top.held);
            }
        };
        emit.hit_unless(outside, keep, |emit| emit.report(event, None));
    }
}

fn timed(timing: &mut Option<Timing>) -> &mut Timing {
    timing.as_mut().expect("an ideal run times nothing")
}
