//! From resolved conAsm to the interpreter's operations. Rescues and moves only rename, and vanish.

use super::Heat;
use super::ops::{Call, Cell, Function, Located, Op, Pointer, Way};
use crate::events::{Exit, Outline};
use crate::state::{State, Tag};
use beltsim_machine::conasm::resolved::{Edge, Event, Issue, ResolvedBlock, ValueId};
use beltsim_machine::conasm::{Code, Label, Pending};
use beltsim_machine::module::FunctionId;
use beltsim_machine::ops::{Action, Address, Callee, Party, Storage, Type};
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

struct Lowering<'l, 'a> {
    state: &'l State<'a>,
    code: &'a Code,
    outline: &'l Outline,
    ops: Vec<Located>,
    exits: Vec<Way>,
    /// The cells from this one on keep what a branch's moves would overwrite too early.
    first_spare: Cell,
    cells: u32,
    label: Label,
    /// The one that is being lowered, and how many calls the block has before this point.
    instruction: u32,
    calls: u32,
    /// The results that a branch of the block may hand on in flight.
    handed_on: SecondaryMap<ValueId, bool>,
    /// The loads of the block whose issue is left to their retirement.
    put_off: SecondaryMap<ValueId, Option<Pointer>>,
}

pub fn lower(state: &mut State, function: FunctionId, compile_after: u64) -> Function {
    let outline = state.recorder.outline(function);
    let (code, resolved) = (state.code(function).expect("only code is run"), &outline.resolved);
    let values = resolved.blocks.values().map(|block| block.values.len()).max().unwrap_or(0);
    let first_spare = Cell::of_value(&outline.frame, values);
    let mut lowering = Lowering {
        state,
        code,
        outline: &outline,
        ops: Vec::new(),
        exits: vec![Way::default(); outline.exits.len()],
        first_spare,
        cells: first_spare.0 + 1,
        label: Label::new(0),
        instruction: 0,
        calls: 0,
        handed_on: SecondaryMap::new(),
        put_off: SecondaryMap::new(),
    };
    let starts: PrimaryMap<_, _> =
        resolved.blocks.iter().map(|(label, block)| lowering.block(label, block)).collect();
    let riding = (resolved.arguments.iter().enumerate())
        .map(|(value, &argument)| (argument, Cell::of_value(&outline.frame, value)));
    let params = &state.signature(Callee::Direct(function)).params;
    let stored = state.program.machine().convention().places(Party::Callee, params);
    let stored = stored.map(|(index, place, _)| (index, lowering.place(place)));
    Function {
        arguments: riding.chain(stored).collect(),
        ops: lowering.ops,
        exits: lowering.exits,
        cells: lowering.cells as usize,
        starts,
        heat: Heat::new(outline.clone(), compile_after),
        outline,
    }
}

impl Lowering<'_, '_> {
    /// Returns the index of its first operation.
    fn block(&mut self, label: Label, block: &ResolvedBlock) -> usize {
        let start = self.ops.len();
        (self.label, self.calls) = (label, 0);
        self.put_off.clear();
        self.handed_on.clear();
        let edges = block.issues().flat_map(|issue| &issue.edges);
        edges.flat_map(|edge| &edge.arrivals).for_each(|&value| self.handed_on[value] = true);
        for event in &block.events {
            self.instruction = event.instruction();
            match *event {
                Event::Retire { value, pending, .. } => self.retire(value, pending),
                Event::Issue(ref issue) => {
                    self.issue(issue, &issue.operation_in(&self.code.blocks[label]).action);
                }
            }
        }
        start
    }

    fn issue(&mut self, issue: &Issue, action: &Action) {
        let cell = |values: &[ValueId], index: usize| {
            values.get(index).map_or(Cell::ZERO, |&value| self.cell(value))
        };
        let (to, [first, second, third]) =
            (cell(&issue.results, 0), [0, 1, 2].map(|index| cell(&issue.operands, index)));
        let op = match *action {
            Action::Constant(constant) => Op::Constant { to, bits: constant.bits, tag: Tag::PLAIN },
            Action::None(_) => Op::Constant { to, bits: 0, tag: Tag::NONE },
            Action::GetGlobal(global) => Op::GetGlobal { to, global },
            Action::MemorySize => Op::MemorySize { to },
            Action::Fill { from, .. } => {
                self.report_place(from);
                Op::Copy { to, from: self.place(from) }
            }
            Action::Spill(place) => {
                self.report_place(place);
                Op::Copy { to: self.place(place), from: first }
            }
            Action::Alu { alu, immediate, .. } => {
                let apply = alu.function();
                self.push(
                    match immediate.map(|second| alu.ty.truncate(i64::from(second) as u64)) {
                        Some(second) => Op::AluImmediate { to, apply, first, second },
                        None => Op::Alu { to, apply, first, second },
                    },
                );
                if !action.faults_on_retiring() {
                    return;
                }
                Op::KeepFailure { value: to, operands: [first, second] }
            }
            Action::Pick => Op::Pick { to, predicate: first, sides: [second, third] },
            Action::Load { address, .. } => {
                let pointer = self.pointer(address, &issue.operands);
                if !self.state.recorder.keeps_records() && !self.handed_on[issue.results[0]] {
                    return self.put_off[issue.results[0]] = Some(pointer);
                }
                Op::IssueLoad { to, pointer }
            }
            Action::Store { access, address } => Op::Store {
                value: cell(&issue.operands, address.operands()),
                width: access.width,
                pointer: self.pointer(address, &issue.operands),
            },
            Action::Check => Op::Check { value: first },
            Action::SetGlobal(global) => Op::SetGlobal { value: first, global },
            Action::Call(callee) => Op::Call(Box::new(self.call(issue, callee))),
            Action::Branch { when, .. } | Action::Return { when } => {
                let values = &issue.operands[usize::from(when.is_some())..];
                let exit = match issue.edges.first() {
                    Some(edge) => self.branch(issue, edge),
                    None => self.leave(issue, values),
                };
                when.map_or(Op::Exit { exit }, |when| Op::ExitIf { exit, predicate: first, when })
            }
            Action::Table(ref targets) => {
                let edges = issue.edges.iter().map(|edge| (edge.target, self.branch(issue, edge)));
                let exits: FxHashMap<_, _> = edges.collect();
                Op::Table {
                    index: first,
                    exits: targets.iter().map(|label| exits[label]).collect(),
                }
            }
            Action::Fault(kind) => Op::Fault(kind),
            Action::Move | Action::Rescue | Action::Save(_) | Action::Restore(_) => return,
        };
        self.push(op);
    }

    fn retire(&mut self, id: ValueId, pending: Pending) {
        let value = self.cell(id);
        let op = match (pending, self.put_off[id]) {
            (Pending::Load { access, speculative }, Some(pointer)) => {
                Op::Load { to: value, access, speculative, pointer }
            }
            (Pending::Load { access, speculative }, None) => {
                Op::RetireLoad { value, access, speculative }
            }
            _ if has_flight(pending) => Op::Retire { value },
            _ => return,
        };
        self.push(op);
    }

    fn call(&mut self, issue: &Issue, callee: Callee) -> Call {
        self.calls += 1;
        let signature = self.state.signature(callee);
        let results = self.stored(Party::Caller, &signature.results);
        Call {
            callee,
            riding: self.cells(&issue.operands).collect(),
            stored: self.stored(Party::Caller, &signature.params).collect(),
            results: self.cells(&issue.results).chain(results).collect(),
            stretch: self.outline.up_to_call(self.label, self.calls - 1),
        }
    }

    /// Returns the index of the exit.
    fn leave(&mut self, issue: &Issue, riding: &[ValueId]) -> u32 {
        let types = &self.state.signature(Callee::Direct(self.outline.function)).results;
        let results = self.cells(riding).chain(self.stored(Party::Callee, types)).collect();
        self.exit(issue, Way { results, ..Way::default() })
    }

    /// Returns the index of the exit.
    fn branch(&mut self, issue: &Issue, edge: &Edge) -> u32 {
        let arrivals = self.code.blocks[edge.target].arrivals.iter();
        let flights = arrivals.map(|arrival| has_flight(arrival.pending));
        let params = edge.params.iter().map(|value| (value, false));
        let mut moves = Vec::new();
        for (index, (&value, has_flight)) in
            params.chain(edge.arrivals.iter().zip(flights)).enumerate()
        {
            let (to, from) = (Cell::of_value(&self.outline.frame, index), self.cell(value));
            if to != from {
                moves.push((to, from));
                moves.extend(has_flight.then_some((to.flight(), from.flight())));
            }
        }
        let moves = self.in_sequence(moves);
        self.exit(issue, Way { target: Some(edge.target), moves, ..Way::default() })
    }

    /// Makes moves to rising cells safe to run one by one.
    fn in_sequence(&mut self, mut moves: Vec<(Cell, Cell)>) -> Box<[(Cell, Cell)]> {
        let mut saves = Vec::new();
        for index in 0..moves.len() {
            let from = moves[index].1;
            if moves[..index].binary_search_by_key(&from, |&(to, _)| to).is_ok() {
                moves[index].1 = Cell(self.first_spare.0 + saves.len() as u32);
                saves.push((moves[index].1, from));
            }
        }
        self.cells = self.cells.max(self.first_spare.0 + saves.len() as u32);
        saves.into_iter().chain(moves).collect()
    }

    fn exit(&mut self, issue: &Issue, way: Way) -> u32 {
        let exit =
            Exit { instruction: issue.instruction, operation: issue.operation, target: way.target };
        let index = self.outline.find(self.label, exit);
        self.exits[index] =
            Way { polls: exit.polls(self.label, self.state.recorder.keeps_records()), ..way };
        index as u32
    }

    fn push(&mut self, op: Op) {
        self.ops.push(Located { op, instruction: self.instruction });
    }

    fn report_place(&mut self, place: Storage) {
        if let Some(depth) =
            self.outline.frame.depth(place).filter(|_| self.state.recorder.keeps_records())
        {
            self.push(Op::ReportPlace { depth });
        }
    }

    fn pointer(&self, address: Address, operands: &[ValueId]) -> Pointer {
        let mut cells = self.cells(&operands[..address.operands()]);
        Pointer { address, operands: [(); 2].map(|()| cells.next().unwrap_or(Cell::ZERO)) }
    }

    fn cell(&self, value: ValueId) -> Cell {
        Cell::of_value(&self.outline.frame, value.index())
    }

    fn cells(&self, values: &[ValueId]) -> impl Iterator<Item = Cell> {
        values.iter().map(|&value| self.cell(value))
    }

    fn place(&self, place: Storage) -> Cell {
        Cell::of_place(self.outline.frame.index(place))
    }

    /// The cells of those values of a list that do not ride the belt.
    fn stored(&self, party: Party, types: &[Type]) -> impl Iterator<Item = Cell> {
        let convention = self.state.program.machine().convention();
        convention.places(party, types).map(|(_, place, _)| self.place(place))
    }
}

fn has_flight(pending: Pending) -> bool {
    matches!(pending, Pending::Value { faults: true, .. })
}
