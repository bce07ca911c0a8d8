//! What each operation needs of a dynamic core, worked out once.

use super::units::Demand;
use crate::events::{CallKind, Catalog, End, Outline, Stretch, StretchId};
use crate::timing::layout::function_addresses;
use crate::timing::sets::Line;
use beltsim_machine::conasm::size::block_bytes;
use beltsim_machine::conasm::{Code, Label, Operation, Place, Verified};
use beltsim_machine::config::{IssueOrder, Machine};
use beltsim_machine::module::FunctionId;
use beltsim_machine::ops::{Action, Callee, Limit};
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use std::slice::Iter;

/// An index into the times of the registers. Each global has one too, after the machine's own.
pub type Register = u16;
/// Is always ready, and is never written.
const NO_SOURCE: Register = 0;
/// Is never read.
const NO_RESULT: Register = 1;
/// Is written by each branch, call and return that has no other result and may be mispredicted.
pub const RESOLVED: Register = 2;
const FIRST_REGISTER: Register = 3;

pub struct Table {
    /// A fused compare and a jump that falls through have none.
    pub ops: Vec<Op>,
    /// By the catalog's instruction, and for the end: how many ops come before it.
    starts: Vec<u32>,
    courses: PrimaryMap<StretchId, Course>,
    /// How many of the catalog's functions it has.
    functions: usize,
    addresses: SecondaryMap<FunctionId, u64>,
    machine: Machine,
    is_oracle: bool,
    load_latency: u32,
}

pub struct Op {
    pub sources: [Register; 3],
    pub result: Register,
    pub instruction: u32,
    pub line: Line,
    pub latency: u32,
    pub kind: Kind,
    /// Of a load or a store.
    pub access: Access,
    pub demand: Demand,
    pub is_fused: bool,
    /// The counted cycles in which it was the first to commit.
    pub commits: u64,
    /// The counted times that its line was fetched for it.
    pub fetches: u64,
}

#[derive(Clone, Copy)]
pub enum Kind {
    /// It has two sources at most.
    Plain,
    Load,
    Store,
    Pick,
    /// Under the oracle, these take no place and no time.
    Free,
    FreeLoad,
    FreeStore,
}

#[derive(Clone, Copy, Default)]
pub struct Access {
    pub bytes: u8,
    /// Where a saved register lies in its frame. Any other access has its address in the batch.
    saved_at: u32,
    is_reported: bool,
}

/// A stretch as the core sees it.
#[derive(Clone, Copy)]
pub struct Course {
    /// Its first op. `None` if it is the rest of a stretch that was cut.
    pub first: Option<u32>,
    pub end: u32,
    pub frame_bytes: u32,
    /// Whether it begins with a return, and whether it ends in a call. Neither is of the host.
    pub returns: bool,
    pub calls: bool,
    /// Whether fetch goes on elsewhere after it.
    pub is_taken: bool,
    /// What the op writes that decides where it ends.
    pub resolver: Register,
}

impl Table {
    pub fn new(machine: &Machine, program: &Verified, is_oracle: bool, has_caches: bool) -> Table {
        Table {
            ops: Vec::new(),
            starts: vec![0],
            courses: PrimaryMap::new(),
            functions: 0,
            addresses: function_addresses(program).0,
            machine: machine.clone(),

            is_oracle,
            load_latency: machine.latency.load.max(if has_caches {
                machine.l1d.latency
            } else {
                0
            }),
        }
    }

    pub fn instructions(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    pub fn course(&self, stretch: StretchId) -> Course {
        self.courses[stretch]
    }

    pub fn op(&self, instruction: u32) -> Option<&Op> {
        let &[start, end] = self.starts.get(instruction as usize..)?.first_chunk()?;
        self.ops[start as usize..end as usize].first()
    }

    /// Adds what the catalog has gained.
    pub fn cover(&mut self, catalog: &Catalog) {
        let code = |function| {
            catalog.program.module().bodies[function].code().expect("only code has an outline")
        };
        for &function in &catalog.functions[self.functions..] {
            self.add(code(function), catalog.outline(function));
        }
        self.functions = catalog.functions.len();
        for stretch in &catalog.stretches.values().as_slice()[self.courses.len()..] {
            let Stretch { function, label, block, from, to, resumes, end } = *stretch;
            let is_last = to.issued as usize == code(function).blocks[label].instructions.len();
            let is_taken = match end {
                End::Exit(..) => !(is_last && code(function).falls_through(label)),
                End::Call(kind) => kind != CallKind::Host,
                End::Cut => false,
            };
            let passed = &self.ops[self.starts[block as usize] as usize
                ..self.starts[(block + to.issued) as usize] as usize];
            let fused = passed.iter().rev().take(2).find(|op| op.is_fused);
            self.courses.push(Course {
                resolver: fused.map_or(RESOLVED, |op| op.result),
                first: (from.issued == 0 || resumes.is_some())
                    .then(|| self.starts[(block + from.issued) as usize]),
                end: self.starts[(block + to.retired) as usize],
                frame_bytes: catalog.outline(function).frame.memory_bytes as u32,
                returns: resumes.is_some_and(|kind| kind != CallKind::Host),
                calls: matches!(end, End::Call(kind) if kind != CallKind::Host),
                is_taken: is_taken && !self.is_oracle,
            });
        }
    }

    fn add(&mut self, code: &Code, outline: &Outline) {
        let mut address = self.addresses[outline.function];
        for label in code.blocks.keys() {
            let mut compare = None;
            for (index, bytes) in
                block_bytes(code, label, &self.machine).enumerate().collect::<Vec<_>>()
            {
                let line = (address / u64::from(self.machine.l1i.line)) as Line;
                let op =
                    self.plan(&code.blocks[label].instructions[index].operations[0], line, outline);
                match compare.take() {
                    _ if bytes == 0 => {}
                    _ if fuses(code, label, index) => compare = Some(op),
                    Some(Op { sources, result, latency, .. }) => {
                        self.ops.push(Op { sources, result, latency, is_fused: true, ..op })
                    }
                    None => self.ops.push(op),
                }
                self.starts.push(self.ops.len() as u32);
                address += u64::from(bytes);
            }
        }
    }

    fn plan(
        &self,
        Operation { action, operands, results, .. }: &Operation,
        line: Line,
        outline: &Outline,
    ) -> Op {
        let own = |register: u16| FIRST_REGISTER + register;
        let global = |index: usize| {
            Register::try_from(self.machine.operands() + index)
                .map_or(Register::MAX, |index| index.saturating_add(FIRST_REGISTER))
        };
        let mut read: Vec<_> = operands
            .iter()
            .filter_map(|operand| {
                if let Place::Register(register) = operand.place {
                    Some(own(register))
                } else {
                    None
                }
            })
            .collect();
        let mut result = results.first().and_then(|result| result.register).map_or(NO_RESULT, own);
        match *action {
            Action::GetGlobal(id) => read.push(global(id.index())),
            Action::SetGlobal(id) => result = global(id.index()),
            Action::Save(register) => read.push(own(register)),
            Action::Restore(register) => result = own(register),
            // Arguments and results stay in their registers, where the other side waits for them.
            Action::Call(Callee::Indirect(_)) => {
                (read, result) = (read.split_off(read.len() - 1), RESOLVED)
            }
            Action::Call(_) | Action::Return { .. } => (read, result) = (Vec::new(), RESOLVED),
            Action::Branch { when: Some(_), .. } | Action::Table(_) => result = RESOLVED,
            _ => {}
        }
        let access = Access::of(action, outline);
        let is_copy = matches!(action, Action::Move | Action::GetGlobal(_) | Action::SetGlobal(_));
        let is_in_order = self.machine.core.is_some_and(|core| core.issue == IssueOrder::InOrder);
        let is_free = self.is_oracle && !action.is_work();
        let writes = matches!(action, Action::Store { .. } | Action::Spill(_) | Action::Save(_));
        let kind = match (access.is_some(), writes, is_free) {
            (false, _, false) if *action == Action::Pick => Kind::Pick,
            (false, _, false) => Kind::Plain,
            (false, _, true) => Kind::Free,
            (true, false, false) => Kind::Load,
            (true, false, true) => Kind::FreeLoad,
            (true, true, false) => Kind::Store,
            (true, true, true) => Kind::FreeStore,
        };
        let (demand, latency) = match access {
            _ if is_free || is_copy && !is_in_order => (Demand::Nothing, 0),
            Some(_) => (Demand::Memory, if writes { 1 } else { self.load_latency }),
            None => match action.limit() {
                Some(Limit::Control) => (Demand::Control, 1),
                Some(_) => (Demand::Multiply, action.latency(&self.machine)),
                None if self.is_oracle && *action == Action::Pick => (Demand::Pick, 1),
                None => (Demand::Exu, action.latency(&self.machine)),
            },
        };
        Op {
            sources: std::array::from_fn(|index| read.get(index).copied().unwrap_or(NO_SOURCE)),
            result,
            instruction: self.instructions() as u32,
            line,
            latency,
            kind,
            access: access.unwrap_or_default(),
            demand,
            is_fused: false,
            commits: 0,
            fetches: 0,
        }
    }
}

impl Access {
    /// `frame` is where the running frame's memory starts. `None` if the batch lacks it.
    #[inline(always)]
    pub fn address(self, reported: &mut Iter<u32>, frame: u32) -> Option<u32> {
        if self.is_reported {
            reported.next().copied()
        } else {
            Some(frame.wrapping_add(self.saved_at))
        }
    }

    fn of(action: &Action, outline: &Outline) -> Option<Access> {
        let (bytes, offset) = match *action {
            Action::Load { access, .. } | Action::Store { access, .. } => {
                (access.width.bytes() as u8, None)
            }
            // What is spilled is filled from the same address, so one byte stands for it.
            Action::Spill(_) | Action::Fill { .. } => (1, None),
            Action::Save(register) | Action::Restore(register) => {
                (1, Some(outline.frame.saved_at(register)))
            }
            _ => return None,
        };
        Some(Access { bytes, saved_at: offset.unwrap_or(0), is_reported: offset.is_none() })
    }
}

/// Whether the operation is a compare whose result the next one branches on.
fn fuses(code: &Code, label: Label, index: usize) -> bool {
    let Some([compare, branch]) = code.blocks[label].instructions[index..].first_chunk() else {
        return false;
    };
    let (compare, branch) = (&compare.operations[0], &branch.operations[0]);
    compare.action.is_fusible()
        && matches!(branch.action, Action::Branch { when: Some(_), .. })
        && compare.results[0].register.map(Place::Register) == Some(branch.operands[0].place)
}
