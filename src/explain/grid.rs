//! One block's schedule as a grid of slots by instructions, and its spills and rescues.

use super::names::readable;
use super::{Context, loops, operands, words};
use beltsim_machine::conasm::resolved::{Issue, ResolvedBlock, ValueId};
use beltsim_machine::conasm::{Block, Label, Operand, Operation, Printer};
use beltsim_machine::ops::{Action, Slot};
use beltsim_simulator::{BlockProfile, lower_bound};
use cranelift_entity::SecondaryMap;
use serde::Serialize;

/// A larger block is cut after so many operations, with each row counting as one more.
const MAX_CELLS: usize = 2000;

#[derive(Serialize)]
pub struct Grid {
    label: u32,
    entries: u64,
    cycles: u64,
    instructions: u64,
    bound: u64,
    limited_by: Option<String>,
    schedule: Option<String>,
    rows: Vec<Row>,
    /// The instructions after `rows`, which never issued or did not fit.
    omitted: usize,
    copies: Vec<Copy>,
}

#[derive(Serialize)]
struct Row {
    issued: u64,
    stalls: Vec<(&'static str, u64)>,
    live: u32,
    cells: Vec<Cell>,
}

#[derive(Serialize)]
struct Cell {
    /// On a dynamic core, all operations share a column.
    slot: Option<Slot>,
    text: String,
    kind: &'static str,
    place: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

/// A spill, a rescue or a move.
#[derive(Serialize)]
struct Copy {
    instruction: u32,
    kind: &'static str,
    count: u64,
    values: Vec<String>,
    reason: &'static str,
}

/// The class of an operation, which the pages colour and explain.
pub fn kind(action: &Action) -> &'static str {
    match action {
        Action::Spill(_) | Action::Save(_) => "spill",
        Action::Fill { .. } | Action::Restore(_) => "fill",
        Action::Rescue => "rescue",
        Action::Move => "move",
        Action::Load { .. } => "load",
        Action::Store { .. } => "store",
        Action::Call(_) => "call",
        Action::Return { .. } => "return",
        _ if action.is_exit() => "branch",
        _ => "compute",
    }
}

pub fn is_copy(action: &Action) -> bool {
    matches!(action, Action::Spill(_) | Action::Rescue | Action::Move)
}

impl Context<'_> {
    pub fn show(&self, operation: &Operation) -> String {
        readable(&Printer::new(&self.names).operation(operation))
    }

    pub fn place(&self, operation: &Operation) -> Option<String> {
        self.sources.line(operation.note.origin).map(|line| line.short())
    }

    pub fn grid(
        &self,
        label: Label,
        block: &Block,
        resolved: &ResolvedBlock,
        profile: &BlockProfile,
    ) -> Grid {
        let mut cells = 0;
        let shown =
            profile.issued.iter().zip(&block.instructions).take_while(|&(&issued, instruction)| {
                cells += 1 + instruction.operations.len();
                issued > 0 && cells <= MAX_CELLS
            });
        let live = operands::pressure(block, resolved);
        let rows = shown.enumerate().map(|(index, (&issued, _))| Row {
            issued,
            stalls: profile.instructions[index]
                .stalls
                .by_cause()
                .into_iter()
                .filter(|stall| stall.1 > 0)
                .collect(),
            live: live[index],
            cells: self.cells(block, profile, index),
        });
        let rows: Vec<_> = rows.collect();
        let (total, bounds) = (profile.total(), lower_bound([profile]));
        let limit = bounds.iter().max_by_key(|&(_, bound)| bound);
        Grid {
            label: label.as_u32(),
            entries: profile.entries(),
            cycles: total.cycles,
            instructions: total.instructions,
            bound: bounds.values().sum(),
            limited_by: limit.map(|(&resource, _)| words::resource(resource)),
            schedule: block.loop_note.map(loops::describe),
            omitted: block.instructions.len() - rows.len(),
            copies: self.copies(block, resolved, &rows),
            rows,
        }
    }

    fn cells(&self, block: &Block, profile: &BlockProfile, index: usize) -> Vec<Cell> {
        let cell = |(position, operation): (u32, &Operation)| {
            let exits = profile.exits.iter();
            let own = exits.filter(|e| (e.instruction as usize, e.operation) == (index, position));
            let note = match operation.note.reason {
                _ if operation.action.is_exit() => {
                    let taken = own.map(|exit| exit.taken).sum();
                    Some(format!("taken {} times", crate::table::grouped(taken)))
                }
                reason => reason.map(|_| words::reason(reason, self.code.machine()).into()),
            };
            Cell {
                slot: (!self.code.machine().is_dynamic()).then(|| operation.action.slot()),
                text: self.show(operation),
                kind: kind(&operation.action),
                place: self.place(operation),
                note,
            }
        };
        (0..).zip(&block.instructions[index].operations).map(cell).collect()
    }

    fn copies(&self, block: &Block, resolved: &ResolvedBlock, rows: &[Row]) -> Vec<Copy> {
        let mut producers = SecondaryMap::<ValueId, Option<&Operation>>::new();
        for issue in resolved.issues() {
            issue.results.iter().for_each(|&v| producers[v] = Some(issue.operation_in(block)));
        }
        let copy = |issue: &Issue| {
            let operation = issue.operation_in(block);
            let describe = |(&value, operand): (&ValueId, &Operand)| {
                let name = operand.name.map_or(operand.place.to_string(), |name| name.to_string());
                let opcode = |text: String| text.split('(').next().unwrap_or_default().to_owned();
                let producer = producers[value];
                // A spill has its value's origin, even if another block computed that.
                let spill = matches!(operation.action, Action::Spill(_)).then_some(operation);
                let place = spill.or(producer).and_then(|operation| self.place(operation));
                let facts = producer.map(|op| opcode(self.show(op))).into_iter().chain(place);
                match facts.collect::<Vec<_>>().join(" at ") {
                    facts if facts.is_empty() => name,
                    facts => format!("{name} ({facts})"),
                }
            };
            Some(Copy {
                instruction: issue.instruction,
                kind: kind(&operation.action),
                count: rows.get(issue.instruction as usize)?.issued,
                values: issue.operands.iter().zip(&operation.operands).map(describe).collect(),
                reason: words::reason(operation.note.reason, self.code.machine()),
            })
        };
        let copies = resolved.issues().filter(|issue| is_copy(&issue.operation_in(block).action));
        copies.filter_map(copy).collect()
    }
}
