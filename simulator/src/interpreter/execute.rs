//! One call on the interpreter.

use super::ops::{Arithmetic, Call, Cell, Function, Located, Op, Pointer, Way, Word};
use super::{Accelerator, Interpreter, Start, handover};
use crate::state::{Site, Stack, State, Tag};
use crate::timing::{Choice, Layout, Tick, Timing};
use crate::{Cause, Stop};
use beltsim_machine::conasm::Label;
use beltsim_machine::ops::{Access, Callee, Trap};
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
    pub values: &'f mut Vec<u64>,
}

struct Cells<'c>(&'c mut [Word]);

/// The running instruction, by its index in the function.
#[derive(Clone, Copy)]
struct Now {
    instruction: u32,
    /// The clock less that index, which changes only at calls and exits.
    origin: u64,
}

impl Now {
    fn new(instruction: u32, clock: u64) -> Now {
        Now { instruction, origin: clock.wrapping_sub(instruction.into()) }
    }

    /// The instructions issued so far, the running one included.
    fn clock(self) -> u64 {
        self.origin.wrapping_add(self.instruction.into())
    }
}

impl Frame<'_, '_> {
    /// Leaves the results in `values`.
    pub fn run(mut self, cells: &mut [Word], mut label: Label) -> Result<(), Stop> {
        let (Function { outline, heat, .. }, cells) = (self.function, &mut Cells(cells));
        let (mut clock, mut issued) = (self.state.clock, CALL_COST);
        heat.reach(label);
        loop {
            let first = outline.site(label, 0).index;
            let mut now = Now::new(first, clock + 1);
            let way = self.block(cells, label, &mut now).map_err(|stop| self.unwind(stop, now))?;
            (clock, issued) = (now.clock(), issued + u64::from(now.instruction - first + 1));
            way.moves.iter().for_each(|&(to, from)| cells[to] = cells[from]);
            way.target.into_iter().for_each(|target| heat.reach(target));
            match way.target {
                // Code that starts at a label serves only frames that are there, so one must pay.
                Some(target) if target > label || !heat.pays(issued) => label = target,
                target => {
                    heat.add(issued);
                    self.state.clock = clock;
                    return target.map_or(Ok(()), |label| self.finish_compiled(cells.0, label));
                }
            }
        }
    }
}

impl<'f> Frame<'f, '_> {
    /// Runs a block up to the exit that it takes.
    #[inline(always)]
    fn block(&mut self, cells: &mut Cells, label: Label, now: &mut Now) -> Result<&'f Way, Stop> {
        for Located { op, instruction } in &self.function.ops[self.function.starts[label]..] {
            now.instruction = *instruction;
            if let Some(exit) = self.perform(cells, op, now)? {
                return Ok(self.take(cells, exit as usize, *now)?);
            }
        }
        unreachable!("a block ends in an exit")
    }

    /// Returns the exit that the operation takes, if any.
    #[inline(always)]
    fn perform(
        &mut self,
        cells: &mut Cells,
        op: &Op,
        running: &mut Now,
    ) -> Result<Option<u32>, Stop> {
        let now = *running;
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
            Op::Retire { value } => {
                let ready = cells[value.flight()].require_plain()?;
                self.time(now, |timing, tick| timing.retire(tick, ready));
            }
            Op::Pick { to, predicate, sides } => {
                let Word { bits, tag } = cells[predicate];
                let picked = cells[sides[usize::from(bits == 0)]];
                cells[to] = if tag == Tag::PLAIN { picked } else { Word { bits, tag } };
            }
            Op::IssueLoad { to, width, pointer } => {
                let (address, mut ready) = (cells.address(pointer), Timing::NO_ACCESS);
                if address.tag == Tag::PLAIN && self.state.memory.holds(address.bits, width) {
                    let address = Layout::MEMORY + address.bits;
                    ready = self.time(now, |timing, tick| timing.load(tick, address));
                }
                (cells[to], cells[to.flight()]) = (address, Word::plain(ready));
            }
            Op::RetireLoad { value, access, speculative } => {
                let ready = cells[value.flight()].bits;
                self.time(now, |timing, tick| timing.retire(tick, ready));
                cells[value] = self.load(cells[value], access, speculative)?
            }
            Op::Load { to, access, speculative, pointer } => {
                cells[to] = self.load(cells.address(pointer), access, speculative)?
            }
            Op::Store { value, width, pointer } => {
                let (address, value) = (cells.address(pointer), cells[value]);
                if address.tag.with(value.tag).takes_effect()? {
                    self.state.memory.store(address.bits, width, value.bits)?;
                    self.time(now, |timing, tick| {
                        timing.store(tick, Layout::MEMORY + address.bits)
                    });
                }
            }
            Op::Check { value } => _ = cells[value].tag.takes_effect()?,
            Op::SetGlobal { value, global } => {
                if cells[value].tag.takes_effect()? {
                    self.state.globals[global] = cells[value].bits;
                }
            }
            Op::Call(ref call) => {
                self.state.clock = now.clock();
                let outcome = self.call(&mut Cells(cells.0), call, now);
                *running = Now::new(now.instruction, self.state.clock);
                outcome?;
            }
            Op::Exit { exit } => return Ok(Some(exit)),
            Op::ExitIf { exit, predicate, when } => {
                return Ok(((cells[predicate].require_plain()? != 0) == when).then_some(exit));
            }
            Op::Table { index, ref exits } => {
                let index = cells[index].require_plain()? as usize;
                return Ok(Some(exits[index.min(exits.len() - 1)]));
            }
            Op::Fault(kind) => return Err(kind.into()),
            Op::Fetch { line } => self.time(now, |timing, tick| timing.fetch(tick, line)),
            Op::TimeSpill { depth } => {
                let address = self.stack.top() - depth;
                self.time(now, |timing, tick| timing.store(tick, address));
            }
            Op::TimeFill { value, depth } => {
                let address = self.stack.top() - depth;
                let ready = self.time(now, |timing, tick| timing.load(tick, address));
                cells[value.flight()] = Word::plain(ready);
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
    fn take(&mut self, cells: &Cells, exit: usize, now: Now) -> Result<&'f Way, Cause> {
        let way = &self.function.exits[exit];
        if way.target.is_none() {
            self.values.clear();
            self.pass(cells, &way.results)?;
        }
        if way.tests_limit {
            self.state.check_limit(now.clock())?;
        }
        if let Some(choice) = way.choice {
            self.time(now, |timing, tick| timing.choose(tick, choice));
        }
        self.state.ledger.taken(self.function.outline.function)[exit] += self.state.ledger.weight;
        Ok(way)
    }

    /// Takes the state's clock, and leaves it advanced.
    #[inline(never)]
    fn call(&mut self, cells: &mut Cells, call: &Call, now: Now) -> Result<(), Stop> {
        self.values.clear();
        self.pass(cells, &call.riding)?;
        let index = matches!(call.callee, Callee::Indirect(_)).then(|| self.values.pop()).flatten();
        self.pass(cells, &call.stored)?;
        let function = match call.callee {
            Callee::Direct(function) => function,
            Callee::Indirect(signature) => {
                let index = index.expect("it has an index") as u32;
                let function = self.state.table_entry(index, signature)?;
                self.time(now, |timing, tick| {
                    timing.choose(tick, Choice::of_call(call.key, function))
                });
                function
            }
        };
        self.state.check_limit(now.clock())?;
        let saved = self.function.outline.frame.saved_bytes;
        let is_timed = self.state.is_timed(call.callee);
        if is_timed {
            self.time(now, |timing, tick| timing.call(tick, saved));
        }

        let (site, start) = (self.site(now), Start { function, label: None, callers: self.stack });
        let Frame { interpreter, state, accelerator, values, .. } = self;
        if !state.has_code(function) {
            state.call_host(function, Some(site), values)?;
        } else if interpreter.takes(function) && !state.measure.contains(&function) {
            interpreter.run(state, *accelerator, start, values)?;
        } else {
            accelerator.run(interpreter, state, start, values)?;
        }

        if is_timed {
            let now = Now::new(now.instruction, self.state.clock);
            self.time(now, |timing, tick| timing.resume(tick, saved));
        }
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
    fn finish_compiled(&mut self, cells: &[Word], label: Label) -> Result<(), Stop> {
        let (function, frame) = (self.function.outline.function, &self.function.outline.frame);
        let code = self.state.program.module().bodies[function].code().expect("it is running");
        *self.values = handover::describe(cells, frame, &code.blocks[label]);
        let start = Start { function, label: Some(label), callers: self.stack.pop(frame) };
        self.accelerator.run(self.interpreter, self.state, start, self.values)
    }

    /// The frame is left in the middle of its block.
    #[cold]
    fn unwind(&mut self, stop: Stop, now: Now) -> Stop {
        self.state.clock = now.clock();
        let here = self.state.ledger.stop_at(self.site(now));
        Stop { location: stop.location.or(Some(here)), ..stop }
    }

    #[inline(always)]
    fn site(&self, now: Now) -> Site {
        Site { function: self.function.outline.function, index: now.instruction }
    }

    #[inline(always)]
    fn time<T: Default>(&mut self, now: Now, event: impl FnOnce(&mut Timing, &mut Tick) -> T) -> T {
        self.state.time(self.site(now), now.clock(), event)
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
