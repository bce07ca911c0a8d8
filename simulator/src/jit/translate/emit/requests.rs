//! The rare paths that lead to Rust.

use super::{Emitter, Region};
use crate::jit::STOPPED;
use crate::jit::runtime::{Need, Request};
use beltsim_machine::ops::Trap;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{BlockArg, InstBuilder, Value};

impl Emitter<'_> {
    pub fn request(&mut self, need: Need) -> u32 {
        self.runtime.register(Request { halt: self.halt, reported: self.reported, need })
    }

    /// The last three arguments of `attend`.
    fn arguments(&mut self, request: u32, operand: Option<Value>) -> [Value; 3] {
        let operand = operand.map_or(self.position, |operand| self.word(operand));
        [self.ins().iconst(I32, i64::from(request)), self.position, operand]
    }

    /// Goes on afterwards from the position that the pause gives, unless it stops the run.
    pub fn pause_if(&mut self, condition: Value, need: Need) {
        let (request, after) = (self.request(need), self.block());
        let pause = self.rare(|emit| {
            let [request, position, operand] = emit.arguments(request, None);
            // As a constant, its address would be hoisted and take a register from the usual path.
            let shield = emit.load(I64, Region::Runtime, &raw const emit.runtime.shield);
            emit.cursor.ins().call_indirect(
                emit.shield,
                shield,
                &[emit.anchor, request, position, operand],
            );
            let resumed = emit.load(I64, Region::Runtime, &raw const emit.runtime.resumed);
            emit.cursor.ins().brif(resumed, after, &[BlockArg::Value(resumed)], emit.stopped, &[]);
        });
        self.cursor.ins().brif(condition, pause, &[], after, &[BlockArg::Value(self.position)]);
        self.switch_to(after);
        self.position = self.param(after, I64);
    }

    pub fn leave_to_retreat(&mut self, position: Value, callers: Value, retreat: Value) {
        let address = self.cursor.ins().iconst(I64, self.retreat as i64);
        let inputs = [self.anchor, position, callers, retreat];
        let call = self.cursor.ins().call_indirect(self.entry_signature, address, &inputs);
        let position = self.cursor.func.dfg.first_result(call);
        self.ins().return_(&[position]);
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
        let key = (self.halt.location, self.reported, self.position, trap);
        let shared = self.last_trap.filter(|&(last, _)| last == key).map(|(_, block)| block);
        let block = shared.unwrap_or_else(|| {
            let request = self.request(Need::Trap(trap));
            self.rare(|this| this.stop(request, None))
        });
        self.last_trap = Some((key, block));
        self.branch(condition, true, block);
    }

    /// Ends the function with the blocks that all stops share.
    pub fn finish(mut self) {
        let [request, position, operand] = [I32, I64, I64].map(|ty| self.param(self.stop, ty));
        self.switch_to(self.stop);
        self.make_rare();
        self.renew_anchor();
        let attend = self.cursor.ins().iconst(I64, self.attend.0 as i64);
        self.cursor.ins().call_indirect(
            self.attend.1,
            attend,
            &[self.anchor, request, position, operand],
        );
        self.jump(self.stopped, &[]);
        self.switch_to(self.stopped);
        let stopped = self.ins().iconst(I64, STOPPED as i64);
        self.ins().return_(&[stopped]);
    }
}
