//! Calls, and how values pass between functions.

use super::Translator;
use super::emit::Region;
use super::values::Known;
use crate::jit::runtime::Need;
use crate::state::Progress;
use beltsim_machine::conasm::resolved::Issue;
use beltsim_machine::module::SignatureId;
use beltsim_machine::ops::{Callee, Party, Type};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};

impl Translator<'_, '_> {
    pub(super) fn call(&mut self, issue: &Issue, callee: Callee) {
        let signature = self.state.signature(callee);
        let mut arguments: Vec<_> = issue.operands.iter().map(|&value| self.plain(value)).collect();
        let index = matches!(callee, Callee::Indirect(_)).then(|| arguments.pop()).flatten();
        self.collect_stored(&signature.params, Party::Caller, &mut arguments);
        self.settle(None);
        let function = match callee {
            Callee::Direct(function) => self.emit.ins().iconst(I64, i64::from(function.as_u32())),
            Callee::Indirect(signature) => self.look_up(index.expect("it has an index"), signature),
        };
        self.close(self.outline.up_to_call(self.label, self.emit.halt.calls));
        (self.emit.halt.calls, self.emit.halt.progress) =
            (self.emit.halt.calls + 1, Progress::Calling);

        self.pass(&arguments);
        let unwind = self.emit.request(Need::Unwind);
        let call = self.emit.ins().bor_imm_u(function, i64::from(unwind) << 32);
        let entry = if self.outline.catches {
            self.emit.cursor.ins().iconst(I64, self.emit.catching as i64)
        } else {
            let entry = self.emit.element(self.emit.runtime.entries.as_ptr(), function);
            self.emit.load_at(I64, Region::Runtime, entry)
        };
        let (form, inputs) =
            (self.emit.entry_signature, [self.emit.anchor, self.emit.position, self.stack, call]);
        let inst = self.emit.ins().call_indirect(form, entry, &inputs);
        self.emit.position = self.emit.cursor.func.dfg.first_result(inst);
        let stopped = self.emit.rare(|emit| emit.stop(unwind, None));
        self.emit.branch(self.emit.position, false, stopped);
        self.emit.renew_anchor();

        for (index, (&value, &ty)) in issue.results.iter().zip(&signature.results).enumerate() {
            let bits = self.receive(index, ty);
            self.values.define(value, Known::plain(bits));
        }
        self.receive_stored(&signature.results, Party::Caller);
    }

    /// The number of the function that an indirect call reaches.
    fn look_up(&mut self, index: Value, signature: SignatureId) -> Value {
        let (index, table) = (self.emit.word(index), self.emit.runtime.table.as_slice());
        let (table, len) = (table.as_ptr(), table.len() as i64);
        let request = self.emit.request(Need::BadCall(signature));
        let bad = self.emit.rare(|emit| emit.stop(request, Some(index)));
        let outside = self.emit.ins().icmp_imm_u(IntCC::UnsignedGreaterThanOrEqual, index, len);
        self.emit.branch(outside, true, bad);
        let entry = self.emit.element(table, index);
        let entry = self.emit.load_at(I64, Region::Runtime, entry);
        let found = self.emit.ins().ireduce(I32, entry);
        let differs =
            self.emit.ins().icmp_imm_u(IntCC::NotEqual, found, i64::from(signature.as_u32()));
        self.emit.branch(differs, true, bad);
        let function = self.emit.ins().ushr_imm_u(entry, 32);
        self.report(|this| this.emit.ins().ireduce(I32, function));
        function
    }

    pub(super) fn pass(&mut self, values: &[Value]) {
        for (index, &value) in values.iter().enumerate() {
            let word = self.emit.word(value);
            self.emit.store(Region::Records, word, &raw const self.emit.runtime.passed[index]);
        }
    }

    pub(super) fn receive(&mut self, index: usize, ty: Type) -> Value {
        let word = self.emit.load(I64, Region::Records, &raw const self.emit.runtime.passed[index]);
        self.emit.of_word(ty, word)
    }

    /// Adds those of a list of values that do not ride the belt.
    pub(super) fn collect_stored(&mut self, types: &[Type], party: Party, values: &mut Vec<Value>) {
        for (_, place, ty) in self.state.program.machine().convention().places(party, types) {
            let known = self.read_place(place, ty);
            self.fault_on(&known.tags);
            values.push(known.bits);
        }
    }

    pub(super) fn receive_stored(&mut self, types: &[Type], party: Party) {
        for (index, place, ty) in self.state.program.machine().convention().places(party, types) {
            let bits = self.receive(index, ty);
            self.write_place(place, Known::plain(bits));
        }
    }
}
