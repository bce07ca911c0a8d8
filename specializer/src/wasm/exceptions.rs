//! Exceptions, in the standard and the legacy form.
//!
//! An exception is one 64-bit value: its tag's number plus 1, above 32 bits of payload. A payload
//! that needs more is a list in the host's keeping, and those bits name the list.
//!
//! Within a function, a throw is a jump to the handlers. To leave one, it puts the exception in a
//! global and faults with [`Trap::Thrown`]. The machine then leaves frames up to a function that
//! imports `caught`, where the call returns. So only the functions with a handler around a call
//! that may throw pay anything while nothing is thrown: they test the global after such calls.

use super::body::Translator;
use super::routines::Routine;
use crate::ssa::{BlockId, Edge, Exit, Value, Values};
use beltsim_machine::module::GlobalId;
use beltsim_machine::ops::Type::{F32, F64, I32, I64};
use beltsim_machine::ops::{Action, Callee, Constant, Opcode, Trap, Type};
use wasmparser::Catch;

/// The likelihood of an exception after a call.
const RARE: f32 = 1e-4;

/// What a `try`, or the function itself, does with the exceptions that reach it.
#[derive(Default)]
pub struct Handlers {
    /// Of a `try_table`, with depths from outside it.
    clauses: Vec<Catch>,
    /// Whether its body has ended, so that it takes no more exceptions.
    is_closed: bool,
    /// Where calls go that have thrown.
    landing: Option<BlockId>,
    /// Where the clauses that have yet to be translated start, and the exception there.
    dispatch: Option<(BlockId, Value)>,
}

impl Handlers {
    pub fn of(clauses: &[Catch]) -> Option<Handlers> {
        Some(Handlers { clauses: clauses.into(), ..Handlers::default() })
    }
}

impl Translator<'_> {
    fn pending(&mut self) -> GlobalId {
        let globals = &mut self.module.interface.globals;
        *self.module.exception.get_or_insert_with(|| globals.push(Constant::new(I64, 0)))
    }

    /// An exception that ended the last invocation would still be there.
    pub fn forget_exception(&mut self) {
        let pending = self.pending();
        self.constant(Constant::new(I64, 0));
        self.apply(Action::SetGlobal(pending), 1, []);
    }

    /// The innermost frame that takes exceptions, among so many of the outermost.
    fn handler(&self, frames: usize) -> usize {
        let is_open =
            |level: &usize| self.frames[*level].handlers.as_ref().is_some_and(|h| !h.is_closed);
        (0..frames).rfind(is_open).unwrap_or(0)
    }

    fn handlers(&mut self, level: usize) -> &mut Handlers {
        self.frames[level].handlers.get_or_insert_default()
    }

    /// Ends the block by passing an exception to the handlers of so many of the outermost frames.
    pub fn raise(&mut self, exception: Value, frames: usize) {
        let level = self.handler(frames);
        self.size += frames - level.min(frames);
        if level == 0 {
            let pending = self.pending();
            self.stack.push(exception);
            self.apply(Action::SetGlobal(pending), 1, []);
            return self.leave(Exit::Fault(Trap::Thrown));
        }
        let dispatch = self.handlers(level).dispatch.unwrap_or_else(|| {
            let block = self.function.add_block();
            (block, self.function.add_param(block, I64))
        });
        self.handlers(level).dispatch = Some(dispatch);
        self.leave(Exit::Jump(Edge::certain(dispatch.0, [exception][..].into())));
    }

    /// After a call within so many frames.
    pub fn look_for_exception(&mut self, callee: Callee, frames: usize) {
        if !self.module.throwers.must_look(self.id, callee) {
            return;
        }
        let (level, pending, caller) = (self.handler(frames), self.pending(), self.current());
        let landing = self.handlers(level).landing.unwrap_or_else(|| {
            let landing = self.function.add_block();
            self.block = Some(landing);
            self.apply(Action::GetGlobal(pending), 0, [I64]);
            let exception = self.pop();
            self.forget_exception();
            self.call_routine(Routine::Caught);
            self.call_routine(Routine::Unwind);
            self.pop();
            self.raise(exception, frames);
            landing
        });
        (self.handlers(level).landing, self.block) = (Some(landing), Some(caller));
        self.apply(Action::GetGlobal(pending), 0, [I64]);
        self.branch_rarely(landing);
    }

    /// Takes a condition of 64 bits from the stack.
    pub fn branch_rarely(&mut self, target: BlockId) {
        self.binary(Opcode::Ne, Constant::new(I64, 0));
        let (condition, next) = (self.pop(), self.function.add_block());
        let mut exit = Exit::branch(condition, [target, next].map(|to| (to, Values::new())));
        exit.edges_mut()
            .iter_mut()
            .zip([RARE, 1.0 - RARE])
            .for_each(|(edge, chance)| edge.likelihood = chance);
        self.leave(exit);
        self.block = Some(next);
    }

    fn payload(&self, tag: u32) -> Vec<Type> {
        self.module.interface.signatures[self.module.tags[tag as usize]].params.clone()
    }

    fn convert(&mut self, opcode: Opcode, from: Type) {
        let alu = opcode.on(from);
        self.apply(Action::alu(alu), 1, [alu.result()]);
    }

    pub fn throw(&mut self, tag: u32) {
        let payload = self.payload(tag);
        self.size += payload.len();
        if payload != [I32] {
            self.constant(Constant::new(I32, 0));
            for &ty in payload.iter().rev() {
                let list = self.pop();
                match ty {
                    F32 => self.convert(Opcode::BitsOfF32, F32),
                    F64 => self.convert(Opcode::BitsOfF64, F64),
                    I32 | I64 => {}
                }
                if ty.bits() == 32 {
                    self.convert(Opcode::WidenU, I32);
                }
                self.stack.push(list);
                self.call_routine(Routine::Keep);
            }
        }
        self.convert(Opcode::WidenU, I32);
        self.binary(Opcode::Or, Constant::new(I64, u64::from(tag + 1) << 32));
        let exception = self.pop();
        self.raise(exception, self.frames.len());
    }

    pub fn throw_reference(&mut self) {
        let (exception, null) = (self.pop(), self.function.add_block());
        self.function.blocks[null].exit_origin = self.origin;
        self.stack.push(exception);
        self.binary(Opcode::Eq, Constant::new(I64, 0));
        self.convert(Opcode::WidenU, I32);
        self.branch_rarely(null);
        self.raise(exception, self.frames.len());
    }

    pub fn rethrow(&mut self, depth: u32) {
        let frame = &self.frames[self.frames.len() - 1 - depth as usize];
        self.raise(frame.caught.expect("a handler that runs has an exception"), self.frames.len());
    }

    fn push_payload(&mut self, exception: Value, tag: u32) {
        let payload = self.payload(tag);
        self.size += payload.len();
        self.stack.push(exception);
        self.convert(Opcode::Narrow, I64);
        if payload == [I32] {
            return;
        }
        for ty in payload {
            self.call_routine(Routine::Kept);
            let list = self.pop();
            if ty.bits() == 32 {
                self.convert(Opcode::Narrow, I64);
            }
            match ty {
                F32 => self.convert(Opcode::F32OfBits, I32),
                F64 => self.convert(Opcode::F64OfBits, I64),
                I32 | I64 => {}
            }
            self.stack.push(list);
        }
        self.pop();
    }

    /// Starts the code of the innermost frame's next clause, with the payload on the stack, unless
    /// no exception gets there. Gives the exception.
    fn enter_clause(&mut self, tag: Option<u32>) -> Option<Value> {
        let level = self.frames.len() - 1;
        self.handlers(level).is_closed = true;
        let (block, exception) = self.handlers(level).dispatch.take()?;
        self.block = Some(block);
        if let Some(tag) = tag {
            self.stack.push(exception);
            self.binary(Opcode::ShrU, Constant::new(I64, 32));
            self.binary(Opcode::Eq, Constant::new(I64, u64::from(tag + 1)));
            let (matches, ways) = (self.pop(), [(); 2].map(|()| self.function.add_block()));
            self.leave(Exit::branch(matches, ways.map(|way| (way, Values::new()))));
            (self.block, self.handlers(level).dispatch) =
                (Some(ways[0]), Some((ways[1], exception)));
            self.push_payload(exception, tag);
        }
        Some(exception)
    }

    /// A `catch` or a `catch_all` of the legacy form.
    pub fn enter_catch(&mut self, tag: Option<u32>) {
        self.jump(0);
        let level = self.frames.len() - 1;
        if self.frames[level].handlers.is_some() {
            self.stack.truncate(self.frames[level].height);
            self.frames[level].caught = self.enter_clause(tag);
        }
    }

    /// At the end of the innermost frame: translates the clauses of a `try_table`, and passes on
    /// what none takes, past so many more frames. The code before it then goes on.
    pub fn close_handlers(&mut self, skipped: u32) {
        let level = self.frames.len() - 1;
        let Some(handlers) = &mut self.frames[level].handlers else { return };
        let (clauses, body, height) =
            (std::mem::take(&mut handlers.clauses), self.block, self.stack.len());
        for clause in clauses {
            let (tag, label, passes_itself) = match clause {
                Catch::One { tag, label } => (Some(tag), label, false),
                Catch::OneRef { tag, label } => (Some(tag), label, true),
                Catch::All { label } => (None, label, false),
                Catch::AllRef { label } => (None, label, true),
            };
            let Some(exception) = self.enter_clause(tag) else { break };
            self.stack.extend(passes_itself.then_some(exception));
            self.jump(label + 1);
            self.stack.truncate(height);
        }
        if let Some(exception) = self.enter_clause(None) {
            self.raise(exception, level - skipped as usize);
        }
        self.block = body;
    }
}
