//! What the engines count as they run, and the profile that follows from it.
//!
//! A visit to a block issues its instructions from the first up to an exit or a stop. So one
//! counter per exit gives every count that does not depend on timing.

use super::Outline;
use crate::{BlockProfile, Counts, ExitProfile, FunctionProfile, Location, Profile, Stalls};
use beltsim_machine::conasm::{Block, Label, Module, Operation, Place};
use beltsim_machine::module::FunctionId;
use beltsim_machine::ops::{Action, Callee, Limit};
use cranelift_entity::{EntityRef, PrimaryMap};
use std::collections::BTreeMap;
use std::rc::Rc;

/// An instruction, by its index in its function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    pub function: FunctionId,
    pub index: u32,
}

#[derive(Default)]
pub struct Ledger {
    /// By function, for those that were called.
    accounts: Vec<Option<Account>>,
    /// What a taken exit adds to its counter: 1, or 0 outside the measured function.
    pub weight: u64,
    /// Receives the events outside the measured function.
    uncounted: Counts,
    /// Where each frame was when the run stopped, the innermost first.
    pub stopped_in: Vec<Location>,
    pub stalled: u64,
    /// Since a trace last reset them.
    pub recent_stalls: Stalls,
    /// The clock past which the cycle limit is exceeded. Each stall brings it closer.
    pub deadline: u64,
}

struct Account {
    outline: Rc<Outline>,
    /// By exit. Compiled code adds to these in place.
    taken: Vec<u64>,
    /// By instruction: stalls, misses and host calls.
    events: Vec<Counts>,
    /// By instruction: the visits that ended there because the run stopped.
    stops: BTreeMap<u32, u64>,
}

impl Ledger {
    pub fn open(&mut self, function: FunctionId, outline: impl FnOnce() -> Outline) -> Rc<Outline> {
        if self.accounts.len() <= function.index() {
            self.accounts.resize_with(function.index() + 1, || None);
        }
        let account = self.accounts[function.index()].get_or_insert_with(|| {
            let outline = Rc::new(outline());
            let (taken, events) =
                (vec![0; outline.exits.len()], vec![Counts::default(); outline.instructions]);
            Account { outline, taken, events, stops: BTreeMap::new() }
        });
        account.outline.clone()
    }

    fn account(&mut self, function: FunctionId) -> &mut Account {
        self.accounts[function.index()].as_mut().expect("a running function has an account")
    }

    pub fn is_counting(&self) -> bool {
        self.weight != 0
    }

    pub fn set_counting(&mut self, counting: bool) {
        self.weight = counting.into();
    }

    /// One counter for each exit of the function's outline.
    pub fn taken(&mut self, function: FunctionId) -> &mut [u64] {
        &mut self.account(function).taken
    }

    /// The events that have been counted for an instruction.
    #[inline]
    pub fn counted(&mut self, site: Site) -> &mut Counts {
        &mut self.account(site.function).events[site.index as usize]
    }

    /// Where an event of now belongs.
    #[inline]
    pub fn events(&mut self, site: Site) -> &mut Counts {
        if self.is_counting() { self.counted(site) } else { &mut self.uncounted }
    }

    #[inline]
    pub fn stall(&mut self, site: Site, cycles: u64, cause: impl Fn(&mut Stalls) -> &mut u64) {
        *cause(&mut self.events(site).stalls) += cycles;
        *cause(&mut self.recent_stalls) += cycles;
        self.stalled += cycles;
        self.deadline = self.deadline.saturating_sub(cycles);
    }

    /// Ends a frame's visit to its block, because the run stops.
    pub fn stop_at(&mut self, site: Site) -> Location {
        let weight = self.weight;
        let account = self.account(site.function);
        *account.stops.entry(site.index).or_default() += weight;
        let location = account.outline.locate(site);
        self.stopped_in.push(location);
        location
    }

    pub fn profile(&self, module: &Module) -> Profile {
        let functions = self.accounts.iter().flatten().map(|account| account.profile(module));
        Profile {
            functions: functions.filter(|function| function.counts.instructions > 0).collect(),
        }
    }
}

impl Account {
    fn profile(&self, module: &Module) -> FunctionProfile {
        let function = self.outline.function;
        let code = module.bodies[function].code().expect("only code has an account");
        let blocks: PrimaryMap<_, _> = code
            .blocks
            .iter()
            .map(|(label, block)| self.block_profile(module, label, block))
            .collect();
        FunctionProfile { function, counts: blocks.values().map(BlockProfile::total).sum(), blocks }
    }

    fn block_profile(&self, module: &Module, label: Label, block: &Block) -> BlockProfile {
        let first = self.outline.site(label, 0).index as usize;
        let mut instructions = self.events[first..][..block.instructions.len()].to_vec();
        let timed = !self.outline.fetches.is_empty();

        // At first `instructions` counts the visits that end at each instruction.
        let mut exits = Vec::new();
        for index in self.outline.blocks[label].exits.clone() {
            let (exit, taken) = (self.outline.exits[index], self.taken[index]);
            let written =
                &block.instructions[exit.instruction as usize].operations[exit.operation as usize];
            let counts = &mut instructions[exit.instruction as usize];
            counts.instructions += taken;
            counts.branch_values += taken * branch_arguments(written);
            if timed && self.outline.choice(label, index).is_some() {
                counts.predictor.predictions += taken;
            }
            let (instruction, operation, target) = (exit.instruction, exit.operation, exit.target);
            exits.push(ExitProfile {
                instruction,
                operation,
                target,
                bound: written.note.bound,
                taken,
            });
        }
        for (&index, &stops) in self.stops.range(first as u32..(first + instructions.len()) as u32)
        {
            instructions[index as usize - first].instructions += stops;
        }

        let mut issued = 0;
        for (index, counts) in instructions.iter_mut().enumerate().rev() {
            issued += counts.instructions;
            counts.instructions = issued;
            counts.cycles = issued + counts.stalls.total();
            for operation in &block.instructions[index].operations {
                counts.add_operation(operation, issued);
                if timed {
                    let action = &operation.action;
                    counts.caches.data_accesses +=
                        issued * u64::from(action.limit() == Some(Limit::Memory));
                    counts.predictor.predictions += issued * predictions(module, action);
                }
            }
            if let Some(lines) = self.outline.fetches.get(first + index) {
                counts.caches.code_accesses = issued * lines.len() as u64;
            }
        }
        BlockProfile { instructions, exits }
    }
}

fn branch_arguments(exit: &Operation) -> u64 {
    let skipped = match exit.action {
        Action::Branch { when, .. } => usize::from(when.is_some()),
        Action::Table(_) => 1,
        _ => return 0,
    };
    let operands = exit.operands[skipped..].iter();
    operands.filter(|operand| !matches!(operand.place, Place::InFlight(_))).count() as u64
}

/// A call's return address is predicted, and so is an indirect call's target.
fn predictions(module: &Module, action: &Action) -> u64 {
    match *action {
        Action::Call(Callee::Direct(callee)) => module.bodies[callee].code().is_some().into(),
        Action::Call(Callee::Indirect(_)) => 2,
        _ => 0,
    }
}
