//! The hit paths of the caches and of calls. Each does what the model would do for an event that
//! stalls nothing, and reports any other event to the model itself.

use super::Translator;
use super::emit::{Emitter, Region};
use crate::jit::runtime::Event;
use crate::timing::{CodeCache, DataCache, Timing};
use beltsim_machine::ops::Action;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I16, I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};

impl Emitter<'_> {
    pub fn hit_unless(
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

    /// The way that an address's shortcut leads to, and whether it has none.
    fn find_way(&mut self, data: &DataCache, address: Value, writes: bool) -> (Value, Value) {
        let line = self.ins().ushr_imm_u(address, i64::from(data.cache.shift));
        let index = match data.shortcuts.len() - 1 {
            0xffff => {
                let half = self.ins().ireduce(I16, line);
                self.word(half)
            }
            mask => self.ins().band_imm_u(line, mask as i64),
        };
        let shortcut = self.element(data.shortcuts.as_ptr(), index);
        let (line, shortcut) =
            (self.ins().ireduce(I32, line), self.load_at(I32, Region::Runtime, shortcut));
        let (way, ways) = (self.ins().bxor(line, shortcut), data.cache.used.len() as i64);
        let way =
            if writes { self.ins().band_imm_u(way, i64::from(!DataCache::ARRIVING)) } else { way };
        (self.word(way), self.ins().icmp_imm_u(IntCC::UnsignedGreaterThanOrEqual, way, ways))
    }

    /// Does what a cache's own `touch` does.
    fn touch(&mut self, data: &mut DataCache, way: Value, writes: bool) {
        let (used, now) = (self.element(data.cache.used.as_mut_ptr(), way), self.now());
        self.store_at(Region::Records, now, used);
        if writes {
            let dirty = self.element(data.cache.dirty.as_mut_ptr(), way);
            let yes = self.ins().iconst(I8, 1);
            self.store_at(Region::Records, yes, dirty);
        }
    }
}

impl Translator<'_, '_> {
    pub(super) fn time_fetch(&mut self) {
        let Some(Timing { code, .. }) = &mut self.state.timing else { return };
        let evicts = code.may_evict();
        for line in self.outline.fetches[self.emit.site.index as usize].clone() {
            let used = &mut code.used[line as usize];
            if !evicts && *used != CodeCache::ABSENT {
                continue;
            }
            let place = self.emit.locate(used);
            let found = self.emit.load_at(I64, Region::Records, place);
            let is_miss = self.emit.ins().icmp_imm_u(IntCC::Equal, found, CodeCache::ABSENT as i64);
            let hit = |emit: &mut Emitter| {
                if evicts {
                    let now = emit.now();
                    emit.store_at(Region::Records, now, place);
                }
            };
            self.emit
                .hit_unless(is_miss, hit, |emit| emit.report_constant(Event::Fetch, line.into()));
        }
    }

    /// Returns zero for a hit, whose address is then within bounds. Otherwise it returns the cycle
    /// that the load's retirement must wait for. With a tag, the load makes no access.
    pub(super) fn time_load(&mut self, address: Value, tag: Option<Value>, load: &Action) -> Value {
        let width = if let Action::Load { access, .. } = load { Some(access.width) } else { None };
        let (emit, data) = (&mut self.emit, &mut timed(&mut self.state.timing).data);
        let after = emit.block();
        let report = |emit: &mut Emitter| {
            emit.report_access(Event::Load, address, width);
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
            let ((way, is_miss), miss) = (emit.find_way(data, address, false), emit.rare(report));
            emit.branch(is_miss, true, miss);
            emit.touch(data, way, false);
            let zero = emit.ins().iconst(I64, 0);
            emit.jump(after, &[zero]);
        }
        emit.switch_to(after);
        emit.param(after, I64)
    }

    /// A hit is within bounds, so only a miss runs `check`.
    pub(super) fn time_store(&mut self, address: Value, check: impl FnOnce(&mut Emitter)) {
        let data = &mut timed(&mut self.state.timing).data;
        let (way, is_miss) = self.emit.find_way(data, address, true);
        self.emit.hit_unless(
            is_miss,
            |emit| emit.touch(data, way, true),
            |emit| {
                check(emit);
                emit.report(Event::Store, address);
            },
        );
    }

    pub(super) fn time_call(&mut self) {
        self.move_tops(1, Event::Call);
    }

    pub(super) fn time_resume(&mut self) {
        self.move_tops(-1, Event::Resume);
    }

    /// A hit leaves both the return stack and the spiller between empty and full.
    fn move_tops(&mut self, direction: i64, event: Event) {
        let (emit, calls) = (&mut self.emit, &timed(&mut self.state.timing).calls);
        let saved_bytes = self.outline.frame.saved_bytes;
        let tops = [(&calls.return_stack, 1), (&calls.spiller, saved_bytes as i64)];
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
        emit.hit_unless(outside, keep, |emit| emit.report_constant(event, saved_bytes));
    }
}

pub fn timed(timing: &mut Option<Timing>) -> &mut Timing {
    timing.as_mut().expect("an ideal run times nothing")
}
