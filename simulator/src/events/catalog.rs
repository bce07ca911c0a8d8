//! All that is static about the events of the functions that have been called.

use super::outline::BlockOutline;
use super::{CallKind, Choice, End, Exit, MEMORY_START, Outline, Point, Stretch, StretchId};
use crate::host::Service;
use crate::state::{FrameLayout, dataflow};
use beltsim_machine::conasm::resolved::{Issue, ValueId};
use beltsim_machine::conasm::{Label, Pending, Verified};
use beltsim_machine::module::FunctionId;
use beltsim_machine::ops::{Action, Callee, Limit, Width};
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use std::rc::Rc;

pub struct Catalog<'a> {
    pub program: &'a Verified,
    outlines: SecondaryMap<FunctionId, Option<Rc<Outline>>>,
    /// In the order of their first calls, which is that of their instructions' numbers.
    pub functions: Vec<FunctionId>,
    pub stretches: PrimaryMap<StretchId, Stretch>,
    /// Block by block, each in the order in which they happen.
    pub accesses: Vec<Access>,
    /// By the stretch that ends at an exit: the loads that go on, and what they become.
    handed_on: SecondaryMap<StretchId, Box<[(ValueId, PendingLoad)]>>,
    /// The stretches that were made by cutting others.
    pieces: FxHashMap<Stretch, StretchId>,
    instructions: u32,
}

/// A load or a store, or a fill or a spill of frame memory.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    /// Counted in its block.
    pub instruction: u32,
    /// What is added to the reported address, without wrapping around.
    pub offset: u32,
    pub width: Width,
    /// `None` if it writes.
    pub result: Option<PendingLoad>,
}

/// A value on its way, within one block.
#[derive(Clone, Copy, Debug)]
pub struct PendingLoad {
    pub value: ValueId,
    /// The instruction in which it retires, if the block gets that far.
    pub due: u32,
}

impl<'a> Catalog<'a> {
    pub fn new(program: &'a Verified) -> Catalog<'a> {
        Catalog {
            program,
            outlines: SecondaryMap::new(),
            functions: Vec::new(),
            stretches: PrimaryMap::new(),
            accesses: Vec::new(),
            handed_on: SecondaryMap::new(),
            pieces: FxHashMap::default(),
            instructions: 0,
        }
    }

    /// Of a function that has been called.
    pub fn outline(&self, function: FunctionId) -> &Outline {
        self.outlines[function].as_ref().expect("it has been called")
    }

    pub fn accesses_of(&self, stretch: &Stretch) -> &[Access] {
        &self.accesses[stretch.from.access as usize..stretch.to.access as usize]
    }

    /// Lists the function, the first time.
    pub fn open(&mut self, function: FunctionId) -> Rc<Outline> {
        if self.outlines[function].is_none() {
            self.outlines[function] = Some(Rc::new(self.list(function)));
            self.functions.push(function);
        }
        self.outlines[function].clone().expect("it is listed")
    }

    /// The number of a stretch that may be of no usual kind.
    pub fn piece(&mut self, stretch: Stretch) -> StretchId {
        *self.pieces.entry(stretch).or_insert_with(|| {
            if let (End::Exit(exit, _), Some(outline)) =
                (stretch.end, &self.outlines[stretch.function])
            {
                self.handed_on[self.stretches.next_key()] =
                    self.handed_on[outline.up_to_exit(exit as usize)].clone();
            }
            self.stretches.push(stretch)
        })
    }

    /// The empty stretch at the start of a block, or at the return of the last of so many calls.
    pub fn start(&self, outline: &Outline, label: Label, calls: u32) -> Stretch {
        match calls.checked_sub(1) {
            Some(earlier) => after_call(self.stretches[outline.up_to_call(label, earlier)]),
            None => at_label(outline, label),
        }
    }

    /// What a load is to the block that a stretch's exit leads to. `None` if the exit discards it.
    #[inline(always)]
    pub fn hand_on(&self, exit: StretchId, load: PendingLoad) -> Option<PendingLoad> {
        self.handed_on[exit]
            .iter()
            .find(|(value, _)| *value == load.value)
            .map(|&(_, onward)| onward)
    }

    fn list(&mut self, function: FunctionId) -> Outline {
        let (program, module) = (self.program, self.program.module());
        let code = module.bodies[function].code().expect("only code has an outline");
        let (frame, mut resolved) =
            (FrameLayout::new(program, function, code), program.resolve(function));
        dataflow::simplify(&mut resolved, code, &frame);
        let mut outline = Outline {
            function,
            resolved: Default::default(),
            blocks: PrimaryMap::new(),
            exits: Vec::new(),
            instructions: self.instructions..self.instructions,
            stretches: self.stretches.len() as u32..0,
            frame,
            catches: false,
        };
        let mut to_calls = Vec::new();
        for (label, block) in &code.blocks {
            let (first, exits) = (outline.instructions.len() as u32, Exit::all_of(block));
            outline.blocks.push(BlockOutline {
                instructions: first..first + block.instructions.len() as u32,
                exits: outline.exits.len()..outline.exits.len() + exits.len(),
                first_call: to_calls.len() as u32,
                first_access: self.accesses.len() as u32,
            });
            outline.instructions.end += block.instructions.len() as u32;
            outline.exits.extend(&exits);

            let (mut start, mut exits) =
                (at_label(&outline, label), exits.iter().enumerate().peekable());
            let mut issues = resolved.blocks[label].issues().peekable();
            for instruction in 0..block.instructions.len() as u32 {
                let until_here = |catalog: &Catalog, start: Stretch, end| {
                    let (issued, access) = (instruction + 1, catalog.accesses.len() as u32);
                    Stretch { to: Point { issued, retired: issued, access }, end, ..start }
                };
                while let Some(issue) = issues.next_if(|issue| issue.instruction == instruction) {
                    let action = &issue.operation_in(block).action;
                    self.accesses.extend(self.access(issue, action));
                    for edge in issue.edges.iter().filter(|edge| !edge.arrivals.is_empty()) {
                        let exit = Exit {
                            instruction,
                            operation: issue.operation,
                            target: Some(edge.target),
                        };
                        let target = &code.blocks[edge.target];
                        let arrivals =
                            edge.arrivals.iter().zip(&target.arrivals).zip(target.params.len()..);
                        let loads = arrivals.filter(|((_, arrival), _)| {
                            !matches!(arrival.pending, Pending::Value { .. })
                        });
                        let loads = loads.map(|((&value, arrival), index)| {
                            (value, PendingLoad { value: ValueId::new(index), due: arrival.due })
                        });
                        self.handed_on[outline.up_to_exit(outline.find(label, exit))] =
                            loads.collect();
                    }
                    let Action::Call(callee) = *action else { continue };
                    let kind = match callee {
                        Callee::Direct(callee) if module.bodies[callee].code().is_some() => {
                            CallKind::Direct
                        }
                        Callee::Direct(callee) => {
                            outline.catches |=
                                Service::of(&module.bodies[callee]) == Some(Service::Caught);
                            CallKind::Host
                        }
                        Callee::Indirect(_) => CallKind::Indirect(Choice::key(
                            function,
                            first + instruction,
                            issue.operation + 1,
                        )),
                    };
                    let stretch = until_here(self, start, End::Call(kind));
                    to_calls.push(stretch);
                    start = after_call(stretch);
                }
                let all = outline.blocks[label].exits.clone();
                while let Some((index, _)) =
                    exits.next_if(|(_, exit)| exit.instruction == instruction)
                {
                    let outcome = (all.len() - 1 - index) as u32;
                    let choice = (all.len() > 1)
                        .then(|| Choice { key: Choice::key(function, first, 0), outcome });
                    self.stretches.push(until_here(
                        self,
                        start,
                        End::Exit((all.start + index) as u32, choice),
                    ));
                }
            }
        }
        self.stretches.extend(to_calls);
        (outline.stretches.end, self.instructions) =
            (self.stretches.len() as u32, outline.instructions.end);
        Outline { resolved, ..outline }
    }

    fn access(&self, issue: &Issue, action: &Action) -> Option<Access> {
        let (offset, width) = match *action {
            Action::Load { address, access, .. } | Action::Store { address, access } => {
                (MEMORY_START.saturating_add(address.offset), access.width)
            }
            _ if action.limit() == Some(Limit::Memory) => (0, Width::One),
            _ => return None,
        };
        let due = issue.instruction + action.exposed_latency(self.program.machine()) - 1;
        let result = issue.results.first().map(|&value| PendingLoad { value, due });
        Some(Access { instruction: issue.instruction, offset, width, result })
    }
}

fn at_label(outline: &Outline, label: Label) -> Stretch {
    let block = &outline.blocks[label];
    let from = Point { issued: 0, retired: 0, access: block.first_access };
    let block = outline.instructions.start + block.instructions.start;
    Stretch {
        function: outline.function,
        label,
        block,
        from,
        to: from,
        resumes: None,
        end: End::Cut,
    }
}

fn after_call(call: Stretch) -> Stretch {
    let End::Call(kind) = call.end else { unreachable!("it ends in a call") };
    Stretch { from: call.to, resumes: Some(kind), end: End::Cut, ..call }
}
