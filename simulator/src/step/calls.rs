//! Calls, and how values pass between frames.

use super::decode::{Decoded, Function};
use super::frame::Frame;
use super::value::{Maker, Value};
use super::{Next, Run, Step};
use crate::Cause;
use crate::state::{Progress, Stack, State, Tag};
use crate::trace::Stage;
use beltsim_machine::conasm::{Label, Place};
use beltsim_machine::module::{FunctionId, Signature};
use beltsim_machine::ops::{Action, Callee, Party, Storage, Trap, Type};
use std::rc::Rc;

impl Step<'_> {
    /// A fresh frame, still without its arguments.
    pub(super) fn frame(
        &mut self,
        state: &mut State,
        function: FunctionId,
        stack: Stack,
    ) -> Result<Frame, Trap> {
        let decoded = self.functions[function]
            .get_or_insert_with(|| Rc::new(Function::decode(state, function)));
        let (outline, label) = (&decoded.outline, Label::from_u32(0));
        let spare = self.spare.pop().map(|frame| (frame.operands, frame.in_flight, frame.storage));
        let (mut operands, mut in_flight, mut storage) = spare.unwrap_or_default();
        operands.reset(state.program.machine().operands());
        in_flight.keep(&[]);
        storage.clear();
        storage.resize(outline.frame.places.len(), Value::default());
        Ok(Frame {
            function: decoded.clone(),
            label,
            instruction: 0,
            calls: 0,
            progress: Progress::Exited,
            calls_done: 0,
            issued: 0,
            cycle: 0,
            stack: stack.push(&outline.frame)?,
            operands,
            in_flight,
            storage,
        })
    }
}

impl<'a> Run<'_, 'a> {
    pub(super) fn call(&mut self, op: &Decoded) -> Result<Next, Cause> {
        let (callee, signature) = self.callee(op);
        self.pass_riding(&op.operands)?;
        let index = matches!(callee, Callee::Indirect(_)).then(|| self.passed.pop()).flatten();
        self.pass_stored(Party::Caller, &signature.params)?;
        let outline = &self.frame.function.outline;
        let stretch = outline.up_to_call(self.frame.label, self.frame.calls);
        let function = self.state.begin_call(outline, stretch, callee, index)?;
        (self.frame.calls, self.frame.progress) = (self.frame.calls + 1, Progress::Calling);
        self.end_stage(Stage::Call, std::slice::from_ref(op))?;

        if self.state.code(function).is_none() {
            self.state.call_host(function, Some(stretch), &mut self.passed)?;
            return self.receive_results();
        }
        let frame = self.step.frame(self.state, function, self.frame.stack)?;
        self.callers.push(std::mem::replace(&mut self.frame, frame));
        self.receive_arguments()
    }

    pub(super) fn receive_arguments(&mut self) -> Result<Next, Cause> {
        self.state.enter(self.frame.function.outline.function);
        self.state.poll()?;
        if self.is_observed {
            self.note_entry();
        }
        let has_registers = self.state.program.machine().registers.is_some();
        let register = |index| has_registers.then_some(index as u16);
        self.receive(Maker::CALLER, &self.own_signature().params, Party::Callee, register);
        self.end_stage(Stage::Entry, &[])?;
        Ok(Next::Entry)
    }

    pub(super) fn pass_results(&mut self, riding: &[Place]) -> Result<(), Trap> {
        self.pass_riding(riding)?;
        self.pass_stored(Party::Callee, &self.own_signature().results)
    }

    /// Goes back to the caller, with the results that were passed.
    pub(super) fn leave(&mut self) -> Result<Next, Cause> {
        if self.pop_frame() { self.receive_results() } else { Ok(Next::Finished) }
    }

    /// Says whether there is a caller.
    pub(super) fn pop_frame(&mut self) -> bool {
        self.state.leave(self.frame.function.outline.function);
        let Some(caller) = self.callers.pop() else { return false };
        self.step.spare.push(std::mem::replace(&mut self.frame, caller));
        true
    }

    /// In place of the results of a callee that has thrown.
    pub(super) fn receive_zeros(&mut self) -> Result<Next, Cause> {
        let call = &self.frame.function.instructions[self.frame.instruction as usize].calls
            [self.frame.calls_done];
        self.passed = vec![0; self.callee(call).1.results.len()];
        self.receive_results().or_else(|cause| self.unwind(cause))
    }

    fn receive_results(&mut self) -> Result<Next, Cause> {
        let function = self.frame.function.clone();
        let op =
            &function.instructions[self.frame.instruction as usize].calls[self.frame.calls_done];
        let (_, signature) = self.callee(op);
        self.frame.progress = Progress::Open;
        self.receive(op.maker, &signature.results, Party::Caller, |index| {
            op.registers.get(index).copied()
        });
        self.frame.calls_done += 1;
        self.end_stage(Stage::Resume, &[])?;
        Ok(Next::Calls)
    }

    /// The first of the passed values ride the belt, and the rest go to frame memory.
    fn receive(
        &mut self,
        maker: Maker,
        types: &[Type],
        party: Party,
        register: impl Fn(usize) -> Option<u16>,
    ) {
        for (index, &ty) in types.iter().enumerate() {
            let value = self.new_value(maker, ty, self.passed[index], Tag::PLAIN);
            match self.state.program.machine().convention().place(party, index) {
                None => self.frame.operands.drop(value, register(index)),
                Some(place) => *self.stored(place) = value,
            }
        }
    }

    fn pass_riding(&mut self, operands: &[Place]) -> Result<(), Trap> {
        self.passed.clear();
        operands.iter().try_for_each(|&place| self.pass(self.read(place)))
    }

    /// Passes those values of a list that do not ride the belt.
    fn pass_stored(&mut self, party: Party, types: &[Type]) -> Result<(), Trap> {
        self.state.program.machine().convention().places(party, types).try_for_each(
            |(_, place, _)| {
                let value = *self.stored(place);
                self.pass(value)
            },
        )
    }

    fn pass(&mut self, value: Value) -> Result<(), Trap> {
        value.tag().require_plain().map(|()| self.passed.push(value.bits))
    }

    fn stored(&mut self, place: Storage) -> &mut Value {
        &mut self.frame.storage[self.frame.function.outline.frame.index(place)]
    }

    fn callee(&self, call: &Decoded) -> (Callee, &'a Signature) {
        let Action::Call(callee) = call.action else { unreachable!("not a call") };
        (callee, self.state.signature(callee))
    }

    fn own_signature(&self) -> &'a Signature {
        self.state.signature(Callee::Direct(self.frame.function.outline.function))
    }
}
