//! The rare paths that lead to Rust.

use super::{Emitter, Region};
use crate::jit::STOPPED;
use crate::jit::runtime::{Event, Need, Request};
use beltsim_machine::ops::{Trap, Width};
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};

impl Emitter<'_> {
    pub fn request(&mut self, need: Need) -> u32 {
        self.runtime.register(Request { site: self.site, lag: self.lag, need })
    }

    /// The last three arguments of `attend` and `report`.
    fn arguments(&mut self, request: u32, operand: Option<Value>) -> [Value; 3] {
        let operand = operand.map_or(self.clock, |operand| self.word(operand));
        [self.ins().iconst(I32, i64::from(request)), self.clock, operand]
    }

    /// Hands an event to the timing model.
    pub fn report(&mut self, event: Event, operand: Value) {
        self.report_access(event, operand, None);
    }

    pub fn report_constant(&mut self, event: Event, operand: u64) {
        let operand = self.ins().iconst(I64, operand as i64);
        self.report(event, operand);
    }

    pub fn report_choice(&mut self, key: u32, outcome: Value) {
        let outcome = self.word(outcome);
        let choice = self.ins().bor_imm_u(outcome, i64::from(key) << 32);
        self.report(Event::Choose, choice);
    }

    pub fn report_access(&mut self, event: Event, operand: Value, width: Option<Width>) {
        let report =
            self.runtime.register_report(Request { site: self.site, lag: self.lag, need: width });
        let [report, clock, operand] = self.arguments(report, Some(operand));
        // As a constant, its address would be hoisted and take a register from the usual path.
        let shield =
            self.load(I64, Region::Runtime, &raw const self.runtime.shields[event as usize]);
        self.cursor.ins().call_indirect(
            self.shield,
            shield,
            &[self.anchor, report, clock, operand],
        );
    }

    pub fn leave_to_retreat(&mut self, clock: Value, callers: Value, retreat: Value) {
        let address = self.cursor.ins().iconst(I64, self.retreat as i64);
        let inputs = [self.anchor, clock, callers, retreat];
        let call = self.cursor.ins().call_indirect(self.entry_signature, address, &inputs);
        let clock = self.cursor.func.dfg.first_result(call);
        self.ins().return_(&[clock]);
    }

    /// Ends the block with a stop.
    pub fn stop(&mut self, request: u32, operand: Option<Value>) {
        let arguments = self.arguments(request, operand);
        self.jump(self.stop, &arguments);
    }

    pub fn stop_if(&mut self, condition: Value, need: Need, operand: Option<Value>) {
        let request = self.request(need);
        let block = self.rare(|this| this.stop(request, operand));
        self.branch(condition, true, block);
    }

    pub fn trap_if(&mut self, condition: Value, trap: Trap) {
        let key = (self.site, self.clock, trap);
        let shared = self.last_trap.filter(|&(last, _)| last == key).map(|(_, block)| block);
        let block = shared.unwrap_or_else(|| {
            let request = self.request(Need::Trap(trap));
            self.rare(|this| this.stop(request, None))
        });
        self.last_trap = Some((key, block));
        self.branch(condition, true, block);
    }

    /// Ends the function with the block that all stops share.
    pub fn finish(mut self) {
        let [request, clock, operand] = [I32, I64, I64].map(|ty| self.param(self.stop, ty));
        self.switch_to(self.stop);
        self.make_rare();
        self.renew_anchor();
        let attend = self.cursor.ins().iconst(I64, self.attend.0 as i64);
        self.cursor.ins().call_indirect(
            self.attend.1,
            attend,
            &[self.anchor, request, clock, operand],
        );
        let stopped = self.ins().iconst(I64, STOPPED as i64);
        self.ins().return_(&[stopped]);
    }
}
