//! Traces as text and as JSON Lines. Each snapshot is written as it comes, and none is kept.

use super::names::{demangled, readable};
use crate::{Ending, Program, RunOptions};
use anyhow::{Context, Result};
use beltsim_machine::conasm::{Operation, Printer, Verified};
use beltsim_machine::module::{FunctionId, Interface};
use beltsim_machine::ops::Constant;
use beltsim_machine::text::did_you_mean;
use beltsim_simulator::trace::{Content, Snapshot, Stage, TracedValue, Window};
use beltsim_simulator::{Location, Stalls};
use serde::Serialize;
use std::fmt;
use std::io::{self, Write};
use std::ops::{ControlFlow, Range};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum TraceFormat {
    Text,
    /// One JSON object a line
    #[value(alias = "json", alias = "ndjson")]
    Jsonl,
}

/// What to trace, and how to write it.
pub struct Trace<'a> {
    pub cycles: Option<Range<u64>>,
    /// Its name in the module, or demangled.
    pub function: Option<&'a str>,
    pub format: TraceFormat,
}

/// One line of JSON: the running frame after one stage.
#[derive(Serialize)]
struct Record<'a> {
    cycle: u64,
    function: &'a str,
    block: u32,
    instruction: u32,
    stage: Stage,
    depth: usize,
    operations: Vec<Executed>,
    taken: bool,
    drops: Vec<Value>,
    operands: Vec<Option<Value>>,
    in_flight: Vec<Flight>,
    storage: Vec<Stored>,
    stalls: Stalls,
}

#[derive(Serialize)]
struct Executed {
    text: String,
    reads: Vec<Value>,
}

#[derive(Serialize)]
struct Value {
    id: u32,
    #[serde(rename = "type")]
    ty: String,
    /// As text, since JSON has no 64-bit integers, NaN or NaR.
    value: String,
}

#[derive(Serialize)]
struct Flight {
    id: u32,
    due_in: u32,
}

#[derive(Serialize)]
struct Stored {
    place: String,
    #[serde(flatten)]
    value: Value,
}

/// Runs the program on the `step` engine until the window has passed or the observer breaks.
pub fn observe(
    program: &Program,
    code: &Verified,
    options: &RunOptions,
    window: Window,
    observer: impl FnMut(&Snapshot) -> ControlFlow<()>,
) -> Result<Ending> {
    let run = program.run_with(code, options, program.quiet_streams(), |instance| {
        instance.observe(window, Box::new(observer));
    });
    Ok(run?.ending)
}

pub fn operation_at(code: &Verified, at: Location, index: u32) -> &Operation {
    let body = code.module().bodies[at.function].code().expect("only code runs");
    &body.blocks[at.label].instructions[at.instruction as usize].operations[index as usize]
}

pub fn content(value: &TracedValue) -> String {
    match value.content {
        Content::Bits(bits) => Constant::new(value.ty, bits).to_string(),
        Content::NaR(_) => "NaR".into(),
        Content::None => "None".into(),
    }
}

impl Trace<'_> {
    pub fn write(
        &self,
        out: &mut dyn Write,
        program: &Program,
        code: &Verified,
        options: &RunOptions,
    ) -> Result<Ending> {
        let names = demangled(&code.module().interface);
        let function = self.function.map(|name| find(name, code, &names)).transpose()?;
        let cycles = self.cycles.clone().unwrap_or(Window::default().cycles);
        let (mut written, mut heading) = (Ok(()), None);
        let window = Window { cycles, function, stop_after: true };
        let ending = observe(program, code, options, window, |snapshot| {
            let record = Record::new(snapshot, code, &names);
            let here = Some((snapshot.cycle, snapshot.location));
            let starts = std::mem::replace(&mut heading, here) != here;
            written = match self.format {
                TraceFormat::Text => record.write_text(out, starts, code.machine().belt.is_some()),
                TraceFormat::Jsonl => record.write_json(out),
            };
            if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        written?;
        anyhow::ensure!(
            heading.is_some() || !matches!(ending, Ending::Finished { .. } | Ending::TraceEnded),
            "no instruction issued in those cycles or that function"
        );
        Ok(ending)
    }
}

fn find(name: &str, code: &Verified, names: &Interface) -> Result<FunctionId> {
    code.module().interface.find(name).or_else(|| names.find(name)).with_context(|| {
        let hint = did_you_mean(name, names.functions.values().map(|function| &function.name));
        format!("the program has no function `{name}`{hint}")
    })
}

impl Value {
    fn new(value: &TracedValue) -> Value {
        Value { id: value.id, ty: value.ty.to_string(), value: content(value) }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "v{}={}", self.id, self.value)
    }
}

impl<'a> Record<'a> {
    fn new(snapshot: &Snapshot, code: &Verified, names: &'a Interface) -> Record<'a> {
        let Snapshot { cycle, location, stage, depth, taken, stalls, .. } = *snapshot;
        let values = |values: &[TracedValue]| values.iter().map(Value::new).collect();
        let operations = snapshot.operations.iter().map(|traced| Executed {
            text: readable(&Printer::new(names).operation(operation_at(
                code,
                location,
                traced.index,
            ))),
            reads: values(&traced.operands),
        });
        let flights = snapshot.in_flight.iter().map(|f| Flight { id: f.id, due_in: f.due_in });
        let stored = snapshot.storage.iter();
        let stored =
            stored.map(|(at, value)| Stored { place: at.to_string(), value: Value::new(value) });
        Record {
            cycle,
            function: &names.functions[location.function].name,
            block: location.label.as_u32(),
            instruction: location.instruction,
            stage,
            depth,
            operations: operations.collect(),
            taken,
            drops: values(&snapshot.drops),
            operands: snapshot.operands.iter().map(|held| held.as_ref().map(Value::new)).collect(),
            in_flight: flights.collect(),
            storage: stored.collect(),
            stalls,
        }
    }

    fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        serde_json::to_writer(&mut *out, self)?;
        writeln!(out)
    }

    fn write_text(&self, out: &mut dyn Write, starts: bool, has_belt: bool) -> io::Result<()> {
        let Record { cycle, function, block, instruction, depth, .. } = self;
        if starts {
            writeln!(out, "cycle {cycle}  {function}  ${block}+{instruction}  depth {depth}")?;
        }
        let mut lines = Vec::new();
        for (cause, cycles) in self.stalls.by_cause().into_iter().filter(|stall| stall.1 > 0) {
            lines.push(format!("stalls {cycles} for {cause}"));
        }
        for (index, Executed { text, reads }) in self.operations.iter().enumerate() {
            let taken =
                if self.taken && index + 1 == self.operations.len() { "  taken" } else { "" };
            lines.push(format!("{text}{}{taken}", listed("  reads", reads)));
        }
        if !self.drops.is_empty() {
            let places = self.operands.iter().enumerate();
            let held = places.filter_map(|(index, value)| Some((index, value.as_ref()?.id)));
            let held =
                held.map(|(k, id)| if has_belt { format!("v{id}") } else { format!("r{k}:v{id}") });
            let store = if has_belt { "  belt" } else { "  registers" };
            lines.push(listed("drops", &self.drops) + &listed(store, held));
        }
        if self.stage == Stage::Op && !self.in_flight.is_empty() {
            let due = self.in_flight.iter().map(|Flight { id, due_in }| format!("v{id}+{due_in}"));
            lines.push(listed("in flight", due));
        }
        lines.iter().try_for_each(|line| writeln!(out, "  {:<7}{line}", self.stage))
    }
}

/// Nothing if the list is empty.
fn listed(heading: &str, items: impl IntoIterator<Item = impl fmt::Display>) -> String {
    let items: String = items.into_iter().map(|item| format!(" {item}")).collect();
    if items.is_empty() { items } else { format!("{heading}{items}") }
}
