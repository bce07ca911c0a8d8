//! A window of the `step` engine's trace, in the compact form that the belt viewer replays.

use super::trace::{content, observe, operation_at};
use super::{Context, grid};
use crate::table::grouped;
use crate::{Ending, Run, RunOptions, page};
use anyhow::Result;
use beltsim_machine::conasm::Operation;
use beltsim_machine::module::FunctionId;
use beltsim_simulator::trace::{Producer, Snapshot, Stage, TracedValue, Window};
use beltsim_simulator::{Location, Profile};
use serde::Serialize;
use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

/// The length of a window that the user did not choose, in instructions.
const DEFAULT_INSTRUCTIONS: u64 = 300;
/// Of JSON, for one machine.
const MAX_BYTES: usize = 500_000;
/// About what a value takes of that.
const VALUE_BYTES: usize = 60;
/// How far the `step` engine runs, and how many snapshots it takes, to reach the hottest block.
const SEARCH_CYCLES: u64 = 10_000_000;
const SEARCH_SNAPSHOTS: usize = 100_000;
/// How far it runs to reach a stop, and how many cycles it shows before that, if nothing stalls.
const STOP_REACH: u64 = 200_000_000;
const BEFORE_STOP: u64 = 60;

#[derive(Default, Serialize)]
pub struct Replay {
    steps: Vec<Step>,
    /// By the trace's ids.
    values: BTreeMap<u32, Value>,
    /// The operations of each instruction that a step names.
    instructions: Vec<Instruction>,
    /// Whether the program ended inside the window.
    complete: bool,
    /// Whether it opens at its last step, where the run stopped.
    shows_stop: bool,
    /// Why the window is not the one that the user would expect.
    #[serde(skip)]
    pub note: Option<String>,
    #[serde(skip)]
    known: BTreeMap<Location, usize>,
    #[serde(skip)]
    bytes: usize,
}

/// A snapshot, with ids for values and indices into `instructions` for places.
#[derive(Serialize)]
struct Step {
    cycle: u64,
    stage: Stage,
    at: usize,
    /// Each operation's index in the instruction, and the values that it read.
    operations: Vec<(u32, Vec<u32>)>,
    taken: bool,
    drops: Vec<u32>,
    /// 0 stands for an empty position.
    operands: Vec<u32>,
    /// Each value, and in how many instructions it drops.
    flights: Vec<(u32, u32)>,
    storage: Vec<(String, u32)>,
    depth: usize,
    callers: Vec<usize>,
    stalls: Vec<(&'static str, u64)>,
}

#[derive(Serialize)]
struct Value {
    /// Unknown for a result that is still in flight when the window ends.
    content: Option<String>,
    /// An index into `instructions`, and an operation of it.
    producer: Option<(usize, u32)>,
    /// The step that made it, unless that lies before the window.
    born: Option<usize>,
}

#[derive(Serialize)]
struct Instruction {
    function: String,
    label: u32,
    index: u32,
    operations: Vec<Shown>,
}

#[derive(Serialize)]
struct Shown {
    text: String,
    kind: &'static str,
    phase: String,
    place: Option<String>,
}

impl Context<'_> {
    /// Of the given cycles, or else up to a trap, or else from the first visit to the hottest block.
    pub fn replay(
        &self,
        run: &Run,
        options: &RunOptions,
        asked: Option<Range<u64>>,
    ) -> Result<Replay> {
        let is_trap = matches!(run.ending, Ending::Trapped(..)) && asked.is_none();
        let mut replay =
            Replay { shows_stop: is_trap && run.elapsed <= STOP_REACH, ..Replay::default() };
        let (mut instructions_left, max_bytes, cycles) = match asked.clone() {
            Some(cycles) => (u64::MAX, MAX_BYTES, cycles),
            None if replay.shows_stop => {
                let stall =
                    if options.ideal { 0 } else { self.code.machine().memory.latency.min(500) };
                (
                    u64::MAX,
                    usize::MAX,
                    run.elapsed.saturating_sub(BEFORE_STOP + u64::from(stall))..u64::MAX,
                )
            }
            None => {
                (DEFAULT_INSTRUCTIONS, MAX_BYTES, self.hot_cycle(&run.profile, options)?..u64::MAX)
            }
        };
        if is_trap && !replay.shows_stop {
            let first = run.elapsed - BEFORE_STOP;
            replay.note = Some(format!(
                "The stop is far into the run; --cycles {first}.. steps all the way there."
            ));
        }
        let window = Window { cycles, function: None, stop_after: true };
        let ending = observe(self.program, self.code, options, window, |snapshot| {
            let step = replay.step(snapshot, self);
            replay.bytes += page::bytes(&step);
            instructions_left -= u64::from(step.stage == Stage::Op);
            if !step.is_idle() || replay.instructions[step.at].operations.is_empty() {
                replay.steps.push(step);
            }
            let is_full = instructions_left == 0 || replay.bytes > max_bytes;
            if is_full { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        if let (Some(asked), Some(last)) =
            (asked.filter(|_| replay.bytes > max_bytes), replay.steps.last())
        {
            let (first, last) = (grouped(asked.start), grouped(last.cycle));
            replay.note = Some(format!(
                "The viewer has room only for cycles {first} to {last}; `beltsim trace` prints any number."
            ));
        }
        Ok(Replay { complete: ending != Ending::TraceEnded, ..replay })
    }

    /// Of the hottest block if the search gets there, or else of its function, or else 0.
    fn hot_cycle(&self, profile: &Profile, options: &RunOptions) -> Result<u64> {
        let blocks = profile.functions.iter().flat_map(|function| {
            function.blocks.iter().map(|(label, b)| (b.total().cycles, function.function, label))
        });
        let is_short = profile.total().instructions < DEFAULT_INSTRUCTIONS;
        let Some((_, function, label)) = blocks.max() else { return Ok(0) };
        if is_short && self.program.spec().measure.is_empty() {
            return Ok(0);
        }
        let window =
            Window { cycles: 0..SEARCH_CYCLES, function: Some(function), stop_after: true };
        let (mut found, mut seen) = (None, 0);
        observe(self.program, self.code, options, window, |snapshot| {
            let arrived = snapshot.location.label == label;
            found = found.filter(|_| !arrived).or(Some(snapshot.cycle));
            seen += 1;
            let is_done = arrived || seen == SEARCH_SNAPSHOTS;
            if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Ok(found.unwrap_or(0))
    }
}

impl Step {
    /// The trace shows every op phase, even one in which nothing issues, waits or drops.
    fn is_idle(&self) -> bool {
        let lengths =
            [self.operations.len(), self.drops.len(), self.flights.len(), self.stalls.len()];
        self.stage == Stage::Op && lengths == [0; 4]
    }
}

impl Replay {
    fn step(&mut self, snapshot: &Snapshot, context: &Context) -> Step {
        let Snapshot { cycle, stage, location, taken, depth, .. } = *snapshot;
        for flight in &snapshot.in_flight {
            self.value(flight.id, flight.producer, location.function, context);
        }
        for traced in &snapshot.drops {
            self.value(traced.id, traced.producer, location.function, context);
        }
        self.note_births(snapshot, context);
        let mut id = |traced: &TracedValue| {
            let value = self.value(traced.id, traced.producer, location.function, context);
            value.content.get_or_insert_with(|| content(traced));
            traced.id
        };
        let operations = snapshot.operations.iter();
        Step {
            cycle,
            stage,
            operations: operations
                .map(|op| (op.index, op.operands.iter().map(&mut id).collect()))
                .collect(),
            taken,
            drops: snapshot.drops.iter().map(&mut id).collect(),
            operands: snapshot
                .operands
                .iter()
                .map(|held| held.as_ref().map_or(0, &mut id))
                .collect(),
            flights: snapshot.in_flight.iter().map(|flight| (flight.id, flight.due_in)).collect(),
            storage: snapshot
                .storage
                .iter()
                .map(|(at, value)| (at.to_string(), id(value)))
                .collect(),
            depth,
            at: self.instruction(location, context),
            callers: snapshot.callers.iter().map(|&at| self.instruction(at, context)).collect(),
            stalls: snapshot.stalls.by_cause().into_iter().filter(|stall| stall.1 > 0).collect(),
        }
    }

    /// A value also drops when it is rescued, filled or passed to a label, which is no birth.
    fn note_births(&mut self, snapshot: &Snapshot, context: &Context) {
        let Snapshot { stage, location: at, .. } = *snapshot;
        let dropped = snapshot.drops.iter().map(|value| (value.id, value.producer, 0));
        let flying =
            snapshot.in_flight.iter().map(|flight| (flight.id, flight.producer, flight.due_in));
        for (id, producer, due_in) in dropped.chain(flying) {
            let is_born = producer.map_or(
                stage == Stage::Entry,
                |Producer { label, instruction, operation }| {
                    let is_here = (label, instruction) == (at.label, at.instruction);
                    let has_issued = stage == Stage::Resume
                        || snapshot.operations.iter().any(|op| op.index == operation);
                    let latency = || {
                        operation_at(context.code, at, operation)
                            .action
                            .exposed_latency(context.code.machine())
                    };
                    is_here && has_issued && latency() == due_in + 1
                },
            );
            if is_born {
                self.values
                    .entry(id)
                    .and_modify(|value| _ = value.born.get_or_insert(self.steps.len()));
            }
        }
    }

    fn value(
        &mut self,
        id: u32,
        producer: Option<Producer>,
        function: FunctionId,
        context: &Context,
    ) -> &mut Value {
        let producer = producer.map(|Producer { label, instruction, operation }| {
            (self.instruction(Location { function, label, instruction }, context), operation)
        });
        self.values.entry(id).or_insert_with(|| {
            self.bytes += VALUE_BYTES;
            Value { content: None, producer, born: None }
        })
    }

    fn instruction(&mut self, at: Location, context: &Context) -> usize {
        *self.known.entry(at).or_insert_with(|| {
            let block = &context.body(at.function).blocks[at.label];
            let count = block.instructions[at.instruction as usize].operations.len() as u32;
            let shown =
                (0..count).map(|index| operation_at(context.code, at, index)).map(|op| Shown {
                    text: context.show(&unnamed(op)),
                    kind: grid::kind(&op.action),
                    phase: op.action.phase().to_string(),
                    place: context.place(op),
                });
            self.instructions.push(Instruction {
                function: context.names.functions[at.function].name.clone(),
                label: at.label.as_u32(),
                index: at.instruction,
                operations: shown.collect(),
            });
            self.bytes += page::bytes(&self.instructions.last());
            self.instructions.len() - 1
        })
    }
}

/// The viewer names values itself, since conAsm's names hold only inside a block.
fn unnamed(operation: &Operation) -> Operation {
    let mut operation = operation.clone();
    operation.operands.iter_mut().for_each(|operand| operand.name = None);
    operation.results.iter_mut().for_each(|result| result.name = None);
    operation
}
