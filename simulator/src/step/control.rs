//! Calls, branches and returns.

use super::decode::{Decoded, Function};
use super::frame::{Frame, Value};
use super::{Next, Run, Step};
use crate::Cause;
use crate::state::{Exit, Stack, State, Tag};
use crate::timing::Choice;
use crate::trace::{Stage, TracedOperation};
use beltsim_machine::conasm::{Label, Operand, Output, Place};
use beltsim_machine::module::{FunctionId, Signature};
use beltsim_machine::ops::{Action, Callee, Storage, Trap, Type};
use smallvec::SmallVec;
use std::rc::Rc;

/// What an instruction's exits have read from the belt.
#[derive(Default)]
pub struct Decision<'d> {
    taken: Option<Taken<'d>>,
    traced: Vec<TracedOperation>,
}

struct Taken<'d> {
    op: &'d Decoded<'d>,
    target: Option<Label>,
    /// A branch's arguments, or the results that ride the belt.
    values: SmallVec<[Value; 8]>,
    in_flight: &'d [Operand],
}

impl<'a> Step<'a> {
    /// A fresh frame, still without its arguments.
    pub(super) fn frame(
        &mut self,
        state: &mut State<'a>,
        function: FunctionId,
        stack: Stack,
    ) -> Result<Frame<'a>, Trap> {
        let decoded = self.functions[function]
            .get_or_insert_with(|| Rc::new(Function::decode(state, function)));
        let (outline, label) = (&decoded.outline, Label::from_u32(0));
        let stack = stack.push(&outline.frame)?;
        let mut values = self.spare.pop().unwrap_or_default();
        values.operands.clear();
        values.in_flight.clear();
        values.storage.clear();
        values.storage.resize(outline.frame.places.len(), Value::default());
        Ok(Frame {
            function: decoded.clone(),
            label,
            instruction: 0,
            site: outline.site(label, 0),
            calls_done: 0,
            issued: 0,
            cycle: 0,
            stack,
            counted: state.ledger.is_counting() || state.measure == Some(function),
            belt_length: state.program.machine().operands(),
            values,
        })
    }
}

impl<'a> Run<'_, 'a> {
    pub(super) fn call(&mut self, op: &Decoded) -> Result<Next, Cause> {
        let (callee, signature) = self.callee(op);
        let riding = signature.params.len().min(self.riders());
        self.passed.clear();
        let mut index = 0;
        for (position, operand) in op.operation.operands.iter().enumerate() {
            let value = self.frame.read(operand);
            value.tag.require_plain()?;
            if position < riding { self.passed.push(value.bits) } else { index = value.bits as u32 }
        }
        self.pass_stored(Storage::Outgoing, signature.params.len())?;
        let function = match callee {
            Callee::Direct(function) => function,
            Callee::Indirect(signature) => {
                let function = self.state.table_entry(index, signature)?;
                let choice = Choice::of_call(Choice::call_key(self.frame.site, op.index), function);
                self.time(|timing, tick| timing.choose(tick, choice));
                function
            }
        };
        if let Some(bytes) = self.saved_bytes(callee) {
            self.time(|timing, tick| timing.call(tick, bytes));
        }
        self.end_stage(Stage::Call, std::slice::from_ref(op))?;

        if !self.state.has_code(function) {
            self.state.call_host(function, Some(self.frame.site), self.clock, &mut self.passed)?;
            return self.receive_results();
        }
        let frame = self.step.frame(self.state, function, self.frame.stack)?;
        self.callers.push(std::mem::replace(&mut self.frame, frame));
        self.receive_arguments()
    }

    pub(super) fn receive_arguments(&mut self) -> Result<Next, Cause> {
        self.state.ledger.set_counting(self.frame.counted);
        self.frame.cycle = self.clock + self.state.stalled;
        let program = self.state.program;
        let params = &program.module().interface.signature_of(self.frame.site.function).params;
        let has_registers = program.machine().registers.is_some();
        self.receive(None, params, Storage::Incoming, |index| {
            has_registers.then_some(index as u16)
        });
        self.drop_and_show(Stage::Entry, Vec::new(), false)?;
        Ok(Next::Instruction)
    }

    fn receive_results(&mut self) -> Result<Next, Cause> {
        let function = self.frame.function.clone();
        let op =
            &function.instructions[self.frame.site.index as usize].calls[self.frame.calls_done];
        let (callee, signature) = self.callee(op);
        if let Some(bytes) = self.saved_bytes(callee) {
            self.time(|timing, tick| timing.resume(tick, bytes));
        }
        self.receive(Some(op), &signature.results, Storage::Outgoing, |index| {
            op.operation.results[index].register
        });
        self.frame.calls_done += 1;
        self.drop_and_show(Stage::Resume, Vec::new(), false)?;
        Ok(Next::Calls)
    }

    /// The first of the passed values ride the belt, and the rest go to frame memory.
    fn receive(
        &mut self,
        call: Option<&Decoded>,
        types: &[Type],
        place: fn(u32) -> Storage,
        register: impl Fn(usize) -> Option<u16>,
    ) {
        for (index, &ty) in types.iter().enumerate() {
            let value = self.new_value(call, ty, self.passed[index], Tag::PLAIN);
            match index.checked_sub(self.riders()) {
                None => self.drops.push((value, register(index))),
                Some(k) => {
                    let place = self.frame.function.outline.frame.index(place(k as u32));
                    self.frame.values.storage[place] = value;
                }
            }
        }
    }

    /// Passes the values that do not ride the belt, out of so many in all.
    fn pass_stored(&mut self, place: fn(u32) -> Storage, count: usize) -> Result<(), Trap> {
        for k in 0..count.saturating_sub(self.riders()) {
            let value =
                self.frame.values.storage[self.frame.function.outline.frame.index(place(k as u32))];
            value.tag.require_plain()?;
            self.passed.push(value.bits);
        }
        Ok(())
    }

    fn callee(&self, call: &Decoded) -> (Callee, &'a Signature) {
        let Action::Call(callee) = call.operation.action else { unreachable!("not a call") };
        (callee, self.state.signature(callee))
    }

    fn saved_bytes(&self, callee: Callee) -> Option<u64> {
        self.state.is_timed(callee).then_some(self.frame.function.outline.frame.saved_bytes)
    }

    fn riders(&self) -> usize {
        self.state.program.machine().riders()
    }

    /// The first exit that is taken wins.
    #[inline]
    pub(super) fn decide<'d>(&self, exits: &'d [Decoded]) -> Result<Decision<'d>, Trap> {
        for (index, op) in exits.iter().enumerate() {
            if let Some(taken) = self.try_exit(op)? {
                return Ok(Decision {
                    taken: Some(taken),
                    traced: self.trace_reads(&exits[..=index]),
                });
            }
        }
        Ok(Decision { taken: None, traced: self.trace_reads(exits) })
    }

    #[inline]
    fn try_exit<'d>(&self, op: &'d Decoded) -> Result<Option<Taken<'d>>, Trap> {
        let mut operands = &op.operation.operands[..];
        let mut selector = || {
            let value = self
                .frame
                .read(operands.split_off_first().expect("it has a predicate or an index"));
            value.tag.require_plain().map(|()| value.bits)
        };
        let target = match op.operation.action {
            Action::Branch { when: Some(when), .. } | Action::Return { when: Some(when) }
                if (selector()? != 0) != when =>
            {
                return Ok(None);
            }
            Action::Branch { target, .. } => Some(target),
            Action::Return { .. } => None,
            Action::Table(ref targets) => {
                Some(targets[(selector()? as usize).min(targets.len() - 1)])
            }
            Action::Fault(kind) => return Err(kind),
            _ => unreachable!("not an exit"),
        };
        let (values, in_flight) = operands.split_at(
            operands.partition_point(|operand| !matches!(operand.place, Place::InFlight(_))),
        );
        let values = values.iter().map(|operand| self.frame.read(operand)).collect();
        Ok(Some(Taken { op, target, values, in_flight }))
    }

    #[inline]
    pub(super) fn follow(&mut self, Decision { taken, traced }: Decision) -> Result<Next, Cause> {
        let Some(taken) = taken else {
            if !traced.is_empty() {
                self.drop_and_show(Stage::Exit, traced, false)?;
            }
            self.frame.go_to(self.frame.label, self.frame.instruction + 1);
            return Ok(Next::Instruction);
        };
        match taken.target {
            Some(target) => self.hand_over(&taken, target),
            None => self.pass_results(&taken.values)?,
        }
        let (label, instruction) = (self.frame.label, self.frame.instruction);
        let exit = Exit { instruction, operation: taken.op.index, target: taken.target };
        if exit.tests_limit(label) {
            self.state.check_limit(self.clock)?;
        }
        let index = self.frame.function.outline.find(label, exit);
        if self.state.timing.is_some()
            && let Some(choice) = self.frame.function.outline.choice(label, index)
        {
            self.time(|timing, tick| timing.choose(tick, choice));
        }
        self.drop_and_show(Stage::Exit, traced, true)?;
        self.state.ledger.taken(self.frame.site.function)[index] += self.state.ledger.weight;

        if let Some(target) = taken.target {
            self.frame.go_to(target, 0);
            return Ok(Next::Instruction);
        }
        let Some(caller) = self.callers.pop() else { return Ok(Next::Finished) };
        self.step.spare.push(std::mem::replace(&mut self.frame, caller).values);
        self.state.ledger.set_counting(self.frame.counted);
        self.receive_results()
    }

    /// Arguments replace the belt, or are moved to their registers. Results in flight that the
    /// branch does not name are discarded.
    fn hand_over(&mut self, taken: &Taken, target: Label) {
        let register = |index| {
            taken.op.operation.results.get(index).and_then(|result: &Output| result.register)
        };
        self.drops.extend(
            taken.values.iter().enumerate().map(|(index, &value)| (value, register(index))),
        );
        if !taken.values.is_empty() && register(0).is_none() {
            self.frame.values.operands.clear();
        }
        let in_flight = &mut self.frame.values.in_flight;
        let arrivals = &self.frame.function.code.blocks[target].arrivals;
        for (index, (operand, arrival)) in taken.in_flight.iter().zip(arrivals).enumerate() {
            let Place::InFlight(position) = operand.place else { unreachable!("they come last") };
            in_flight[index] = in_flight[usize::from(position)];
            in_flight[index].register = arrival.result.register;
        }
        in_flight.truncate(taken.in_flight.len());
    }

    fn pass_results(&mut self, riding: &[Value]) -> Result<(), Trap> {
        self.passed.clear();
        for value in riding {
            value.tag.require_plain()?;
            self.passed.push(value.bits);
        }
        let signature =
            self.state.program.module().interface.signature_of(self.frame.site.function);
        self.pass_stored(Storage::Incoming, signature.results.len())
    }
}
