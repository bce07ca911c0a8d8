//! One call on the interpreter.

use super::ops::{Arithmetic, Call, Cell, Function, Located, Op, Pointer, Way, Word};
use super::{Accelerator, Interpreter, Start, handover};
use crate::state::{Halt, Progress, Stack, State, Tag};
use crate::{Cause, Location};
use beltsim_machine::conasm::Label;
use beltsim_machine::ops::{Access, Bits, Callee, Trap};
use std::ops::{Index, IndexMut};

/// Setting up a frame takes as long as so many instructions.
const CALL_COST: u64 = 4;

pub struct Frame<'f, 'a> {
    pub interpreter: &'f mut Interpreter,
    pub state: &'f mut State<'a>,
    pub accelerator: &'f mut dyn Accelerator<'a>,
    pub function: &'f Function,
    /// With this frame on it.
    pub stack: Stack,
    /// The arguments of a call, or its results.
    pub values: &'f mut Vec<Bits>,
    /// How many calls this visit to the block has begun.
    pub calls: u32,
    pub progress: Progress,
}

struct Cells<'c>(&'c mut [Word]);

impl Frame<'_, '_> {
    /// Leaves the results in `values`.
    pub fn run(mut self, cells: &mut [Word], mut label: Label) -> Result<(), Cause> {
        let (heat, cells) = (&self.function.heat, &mut Cells(cells));
        let mut issued = CALL_COST;
        heat.reach(label);
        loop {
            let mut last = 0;
            let way = self
                .block(cells, label, &mut last)
                .inspect_err(|&cause| self.halt(label, last, cause))?;
            issued += u64::from(last) + 1;
            way.moves.iter().for_each(|&(to, from)| cells[to] = cells[from]);
            way.target.into_iter().for_each(|target| heat.reach(target));
            match way.target {
                // Code that starts at a label serves only frames that are there, so one must pay.
                Some(target)
                    if target > label || !heat.pays(issued) || self.interpreter.is_alone =>
                {
                    label = target
                }
                target => {
                    heat.add(issued);
                    return target.map_or(Ok(()), |label| self.finish_compiled(cells.0, label));
                }
            }
        }
    }
}

impl<'f> Frame<'f, '_> {
    /// Runs a block up to the exit that it takes. `last` follows the running instruction.
    #[inline(always)]
    fn block(&mut self, cells: &mut Cells, label: Label, last: &mut u32) -> Result<&'f Way, Cause> {
        (self.calls, self.progress) = (0, Progress::Open);
        for Located { op, instruction } in &self.function.ops[self.function.starts[label]..] {
            *last = *instruction;
            if let Some(exit) = self.perform(cells, op)? {
                return self.take(cells, exit as usize);
            }
        }
        unreachable!("a block ends in an exit")
    }

    /// Returns the exit that the operation takes, if any.
    #[inline(always)]
    fn perform(&mut self, cells: &mut Cells, op: &Op) -> Result<Option<u32>, Cause> {
        match *op {
            Op::Constant { to, bits, tag } => cells[to] = Word { bits, tag },
            Op::Copy { to, from } => cells[to] = cells[from],
            Op::GetGlobal { to, global } => cells[to] = Word::plain(self.state.globals[global]),
            Op::MemorySize { to } => cells[to] = Word::plain(self.state.memory.pages().into()),
            Op::Alu { to, apply, first, second } => {
                cells[to] = compute(apply, cells[first], cells[second])
            }
            Op::AluImmediate { to, apply, first, second } => {
                cells[to] = compute(apply, cells[first], Word::plain(second))
            }
            Op::KeepFailure { value, operands: [first, second] } => {
                let inherited = cells[first].tag.with(cells[second].tag);
                let tag = if inherited == Tag::PLAIN { cells[value].tag } else { Tag::PLAIN };
                (cells[value].tag, cells[value.flight()]) = (inherited, Word { bits: 0, tag });
            }
            Op::Retire { value } => cells[value.flight()].tag.require_plain()?,
            Op::Pick { to, predicate, sides } => {
                let Word { bits, tag } = cells[predicate];
                let picked = cells[sides[usize::from(bits == 0)]];
                cells[to] = if tag == Tag::PLAIN { picked } else { Word { bits, tag } };
            }
            Op::IssueLoad { to, pointer } => {
                let address = cells.address(pointer);
                self.state.recorder.report(address.tag.reported(address.bits, pointer.address));
                cells[to] = address;
            }
            Op::RetireLoad { value, access, speculative } => {
                cells[value] = self.load(cells[value], access, speculative)?
            }
            Op::Load { to, access, speculative, pointer } => {
                cells[to] = self.load(cells.address(pointer), access, speculative)?
            }
            Op::Store { value, width, pointer } => {
                let (address, value) = (cells.address(pointer), cells[value]);
                let tag = address.tag.with(value.tag);
                if tag.takes_effect()? {
                    self.state.memory.store(address.bits, width, value.bits)?;
                }
                self.state.recorder.report(tag.reported(address.bits, pointer.address));
            }
            Op::Check { value } => _ = cells[value].tag.takes_effect()?,
            Op::SetGlobal { value, global } => {
                if cells[value].tag.takes_effect()? {
                    self.state.globals[global] = cells[value].bits;
                }
            }
            Op::Call(ref call) => self.call(&mut Cells(cells.0), call)?,
            Op::Exit { exit } => return Ok(Some(exit)),
            Op::ExitIf { exit, predicate, when } => {
                return Ok(((cells[predicate].require_plain()? != 0) == when).then_some(exit));
            }
            Op::Table { index, ref exits } => {
                let index = cells[index].require_plain()? as usize;
                return Ok(Some(exits[index.min(exits.len() - 1)]));
            }
            Op::Fault(kind) => return Err(kind.into()),
            Op::ReportPlace { depth } => {
                self.state.recorder.report((self.stack.top() - depth) as u32)
            }
        }
        Ok(None)
    }

    #[inline(always)]
    fn load(&self, address: Word, access: Access, speculative: bool) -> Result<Word, Trap> {
        if address.tag != Tag::PLAIN {
            return Ok(Word { bits: 0, ..address });
        }
        match self.state.memory.load(address.bits, access) {
            Err(kind) if speculative => Ok(Word { bits: 0, tag: Tag::nar(kind) }),
            loaded => loaded.map(Word::plain),
        }
    }

    #[inline(always)]
    fn take(&mut self, cells: &Cells, exit: usize) -> Result<&'f Way, Cause> {
        let way = &self.function.exits[exit];
        if way.target.is_none() {
            self.values.clear();
            self.pass(cells, &way.results)?;
        }
        let outline = &self.function.outline;
        self.state.recorder.close(outline, outline.up_to_exit(exit));
        if way.polls {
            self.progress = Progress::Exited;
            self.state.poll()?;
        }
        Ok(way)
    }

    #[inline(never)]
    fn call(&mut self, cells: &mut Cells, call: &Call) -> Result<(), Cause> {
        self.values.clear();
        self.pass(cells, &call.riding)?;
        let index = matches!(call.callee, Callee::Indirect(_)).then(|| self.values.pop()).flatten();
        self.pass(cells, &call.stored)?;
        let function =
            self.state.begin_call(&self.function.outline, call.stretch, call.callee, index)?;
        (self.calls, self.progress) = (self.calls + 1, Progress::Calling);

        let start = Start { function, label: None, callers: self.stack };
        let Frame { interpreter, state, accelerator, values, .. } = self;
        let outcome = if state.code(function).is_none() {
            state.call_host(function, Some(call.stretch), values)
        } else if interpreter.takes(function) && !state.focus.measures(function) {
            interpreter.run(state, *accelerator, start, values)
        } else {
            accelerator.run(interpreter, state, start, values)
        };
        match outcome {
            Err(cause) if state.catch(&self.function.outline, cause) => {
                **values = vec![0; call.results.len()]
            }
            outcome => outcome?,
        }

        self.progress = Progress::Open;
        for (&cell, &bits) in call.results.iter().zip(self.values.iter()) {
            cells[cell] = Word::plain(bits);
        }
        Ok(())
    }

    fn pass(&mut self, cells: &Cells, list: &[Cell]) -> Result<(), Trap> {
        list.iter()
            .try_for_each(|&cell| cells[cell].require_plain().map(|bits| self.values.push(bits)))
    }

    /// Runs the rest of the frame, which has just reached a label, in compiled code.
    #[cold]
    fn finish_compiled(&mut self, cells: &[Word], label: Label) -> Result<(), Cause> {
        let (function, frame) = (self.function.outline.function, &self.function.outline.frame);
        let code = self.state.code(function).expect("it is running");
        *self.values = handover::describe(cells, frame, &code.blocks[label]);
        let start = Start { function, label: Some(label), callers: self.stack.pop(frame) };
        self.accelerator.run(self.interpreter, self.state, start, self.values)
    }

    #[cold]
    fn halt(&mut self, label: Label, instruction: u32, cause: Cause) {
        let Frame { function: Function { outline, .. }, calls, progress, .. } = *self;
        let location = Location { function: outline.function, label, instruction };
        self.state.halt(outline, Halt { location, calls, progress }, cause);
    }
}

/// A failure gives a NaR.
#[inline(always)]
fn compute(apply: Arithmetic, first: Word, second: Word) -> Word {
    let tag = first.tag.with(second.tag);
    match apply(first.bits, second.bits) {
        Ok(bits) => Word { bits, tag },
        Err(kind) => Word { bits: 0, tag: if tag == Tag::PLAIN { Tag::nar(kind) } else { tag } },
    }
}

impl Cells<'_> {
    #[inline(always)]
    fn address(&self, Pointer { address, operands }: Pointer) -> Word {
        let [first, second] = operands.map(|cell| self[cell]);
        let bits = address.resolve(&[first.bits as u32, second.bits as u32]);
        Word { bits, tag: first.tag.with(second.tag) }
    }
}

impl Index<Cell> for Cells<'_> {
    type Output = Word;

    #[inline(always)]
    fn index(&self, cell: Cell) -> &Word {
        &self.0[cell.0 as usize]
    }
}

impl IndexMut<Cell> for Cells<'_> {
    #[inline(always)]
    fn index_mut(&mut self, cell: Cell) -> &mut Word {
        &mut self.0[cell.0 as usize]
    }
}
