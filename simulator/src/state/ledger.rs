//! How often each stretch was run while it counted, and the profile that follows from that.

use crate::events::{Catalog, End, Outline, StretchId};
use crate::timing::Timing;
use crate::{BlockProfile, Counts, ExitProfile, FunctionProfile, Profile};
use beltsim_machine::conasm::{Code, Label, Module, Operation, Place};
use beltsim_machine::module::{Body, FunctionId};
use beltsim_machine::ops::{Action, Callee};
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};

#[derive(Default)]
pub struct Ledger {
    /// By function, one for each stretch of its outline. Compiled code adds to these in place.
    counters: SecondaryMap<FunctionId, Box<[u64]>>,
    /// By stretch: the visits that were counted in any other way.
    tally: Vec<u64>,
    /// By the stretch that ends in the call: those that reached the host, and those of opaque functions.
    outside_calls: SecondaryMap<StretchId, [u64; 2]>,
}

/// The sums that a profile is made from, by the catalog's numbers of instructions.
struct Sums<'a, 'm> {
    catalog: &'a Catalog<'a>,
    timing: Option<&'a Timing<'m>>,
    issued: Vec<u64>,
    outside_calls: Vec<[u64; 2]>,
    /// By the usual stretch that ends at the exit.
    taken: SecondaryMap<StretchId, u64>,
}

impl Ledger {
    pub fn open(&mut self, outline: &Outline) {
        if self.counters[outline.function].is_empty() {
            self.counters[outline.function] = vec![0; outline.stretches.len()].into();
        }
    }

    #[inline(always)]
    pub fn counter(&mut self, outline: &Outline, stretch: StretchId) -> &mut u64 {
        &mut self.counters[outline.function][stretch.index() - outline.stretches.start as usize]
    }

    /// With room for so many stretches.
    pub fn tally(&mut self, stretches: usize) -> &mut [u64] {
        self.tally.resize(stretches, 0);
        &mut self.tally
    }

    pub fn count_outside_call<Code>(&mut self, caller: StretchId, callee: &Body<Code>) {
        self.outside_calls[caller][usize::from(matches!(callee, Body::Opaque))] += 1;
    }

    /// Without a timing model, each instruction has taken one cycle.
    pub fn profile(&self, catalog: &Catalog, timing: Option<&Timing>) -> Profile {
        let count = catalog
            .functions
            .last()
            .map_or(0, |&last| catalog.outline(last).instructions.end as usize);
        let (issued, outside_calls) = (vec![0u64; count + 1], vec![[0; 2]; count]);
        let mut sums = Sums { catalog, timing, issued, outside_calls, taken: SecondaryMap::new() };
        for (id, stretch) in &catalog.stretches {
            let outline = catalog.outline(stretch.function);
            let own =
                self.counters[stretch.function].get(id.index() - outline.stretches.start as usize);
            let visits: u64 = self.tally.get(id.index()).into_iter().chain(own).sum();
            let issued = stretch.issued();
            // At first these are the differences from one instruction to the next.
            for (at, change) in [(issued.start, visits), (issued.end, visits.wrapping_neg())] {
                sums.issued[at as usize] = sums.issued[at as usize].wrapping_add(change);
            }
            match stretch.end {
                End::Exit(exit, _) => sums.taken[outline.up_to_exit(exit as usize)] += visits,
                End::Call(_) => {
                    let sum = &mut sums.outside_calls[stretch.last() as usize];
                    *sum = [0, 1].map(|kind| sum[kind] + self.outside_calls[id][kind]);
                }
                End::Cut => {}
            }
        }
        for at in 1..count {
            sums.issued[at] = sums.issued[at].wrapping_add(sums.issued[at - 1]);
        }
        let mut functions: Vec<_> =
            catalog.functions.iter().map(|&function| sums.function(function)).collect();
        functions.retain(|function| function.blocks.values().any(BlockProfile::has_run));
        functions.sort_unstable_by_key(|function| function.function);
        Profile { functions }
    }
}

impl Sums<'_, '_> {
    fn function(&self, function: FunctionId) -> FunctionProfile {
        let (module, outline) = (self.catalog.program.module(), self.catalog.outline(function));
        let code = module.bodies[function].code().expect("only code has an outline");
        let blocks: PrimaryMap<_, _> =
            code.blocks.keys().map(|label| self.block(outline, code, label)).collect();
        FunctionProfile { function, counts: blocks.values().map(BlockProfile::total).sum(), blocks }
    }

    fn is_predicted(&self) -> bool {
        self.timing.is_some_and(|timing| !timing.is_ideal())
    }

    fn block(&self, outline: &Outline, code: &Code, label: Label) -> BlockProfile {
        let (own, block) = (&outline.blocks[label], &code.blocks[label]);
        let first = outline.instructions.start + own.instructions.start;
        let numbers = first..first + block.instructions.len() as u32;
        let unwritten = (self.catalog.program.machine().is_dynamic() && code.falls_through(label))
            .then_some(numbers.end - 1);
        let mut instructions: Vec<_> = numbers
            .clone()
            .zip(&block.instructions)
            .map(|(number, written)| {
                self.instruction(
                    number,
                    if Some(number) == unwritten { &[] } else { &written.operations },
                )
            })
            .collect();
        let exits = own.exits.clone().map(|index| {
            let (exit, taken) = (outline.exits[index], self.taken[outline.up_to_exit(index)]);
            let written =
                &block.instructions[exit.instruction as usize].operations[exit.operation as usize];
            let counts = &mut instructions[exit.instruction as usize];
            counts.branch_values += taken * branch_arguments(written);
            counts.predictor.predictions +=
                taken * u64::from(self.is_predicted() && own.exits.len() > 1);
            let (instruction, operation, target) = (exit.instruction, exit.operation, exit.target);
            ExitProfile { instruction, operation, target, bound: written.note.bound, taken }
        });
        let exits = exits.collect();
        let reread = numbers
            .clone()
            .filter(|&number| self.timing.is_some_and(|timing| timing.is_reread(number)));
        let issued = self.issued[numbers.start as usize..numbers.end as usize].into();
        BlockProfile {
            exits,
            instructions,
            issued,
            reread: reread.map(|number| number - first).collect(),
        }
    }

    fn instruction(&self, number: u32, operations: &[Operation]) -> Counts {
        let (issued, [host_calls, opaque_calls]) =
            (self.issued[number as usize], self.outside_calls[number as usize]);
        let mut counts =
            Counts { instructions: issued, host_calls, opaque_calls, ..Counts::default() };
        let operations = if issued > 0 { operations } else { &[] };
        operations.iter().for_each(|operation| counts.add_operation(operation, issued));
        for Operation { action, .. } in operations.iter().filter(|_| self.is_predicted()) {
            counts.caches.data_accesses += issued * u64::from(action.reaches_memory());
            counts.predictor.predictions +=
                issued * predictions(self.catalog.program.module(), action);
        }
        self.timing.into_iter().for_each(|timing| timing.charge(number, &mut counts));
        Counts { cycles: counts.instructions + counts.stalls.total(), ..counts }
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
