//! Where the counts of a run arose. Every run keeps a profile: its counts are sums over it.

use crate::Counts;
use beltsim_machine::conasm::{Bound, Label, Module, Origin, Resource};
use beltsim_machine::module::FunctionId;
use cranelift_entity::PrimaryMap;
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    /// The functions that issued a counted instruction, in the module's order.
    pub functions: Vec<FunctionProfile>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FunctionProfile {
    pub function: FunctionId,
    /// Without its callees.
    pub counts: Counts,
    pub blocks: PrimaryMap<Label, BlockProfile>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct BlockProfile {
    /// One for each instruction.
    pub instructions: Vec<Counts>,
    /// How often each was issued. On a static machine, that is its count of `instructions`.
    pub issued: Vec<u64>,
    /// Under the oracle: the instructions that store what is loaded within a few passes.
    pub reread: Vec<u32>,
    /// In written order, with one for each distinct target of a table.
    pub exits: Vec<ExitProfile>,
}

/// One way out of a block.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ExitProfile {
    pub instruction: u32,
    /// Its index in the instruction, as written.
    pub operation: u32,
    /// `None` for a return.
    pub target: Option<Label>,
    pub bound: Option<Bound>,
    pub taken: u64,
}

impl Profile {
    pub fn total(&self) -> Counts {
        self.functions.iter().map(|function| function.counts).sum()
    }

    /// `None` if the function was never entered.
    pub fn function(&self, function: FunctionId) -> Option<&FunctionProfile> {
        let found = self.functions.binary_search_by_key(&function, |profile| profile.function);
        found.ok().map(|index| &self.functions[index])
    }

    /// How often each exit that has an origin was taken.
    pub fn exits_by_origin(&self, module: &Module) -> Vec<(FunctionId, Origin, u64)> {
        let mut exits = Vec::new();
        for profile in &self.functions {
            let code = module.bodies[profile.function].code().into_iter();
            for (block, counted) in
                code.flat_map(|code| code.blocks.values()).zip(profile.blocks.values())
            {
                exits.extend(counted.exits.iter().filter_map(|exit| {
                    let operations = &block.instructions[exit.instruction as usize].operations;
                    Some((
                        profile.function,
                        operations[exit.operation as usize].note.origin?,
                        exit.taken,
                    ))
                }));
            }
        }
        exits
    }

    /// See [`BlockProfile::unfinished`].
    pub fn unfinished(&self) -> u64 {
        self.functions.iter().map(FunctionProfile::unfinished).sum()
    }

    /// The executed lower bound of the whole run: see [`lower_bound`].
    pub fn lower_bound(&self) -> BTreeMap<Resource, u64> {
        lower_bound(self.functions.iter().flat_map(|function| function.blocks.values()))
    }
}

impl FunctionProfile {
    /// The lower bound of its own instructions: see [`lower_bound`].
    pub fn bound(&self) -> u64 {
        lower_bound(self.blocks.values()).values().sum()
    }

    /// See [`BlockProfile::unfinished`].
    pub fn unfinished(&self) -> u64 {
        self.blocks.values().map(BlockProfile::unfinished).sum()
    }

    /// How often it was called.
    pub fn entries(&self) -> u64 {
        self.blocks.values().next().map_or(0, BlockProfile::entries)
    }
}

impl BlockProfile {
    /// A counted region may begin in the middle of a block, and so count it without an entry.
    pub fn has_run(&self) -> bool {
        self.instructions
            .iter()
            .zip(&self.issued)
            .any(|(counts, issued)| counts.cycles + issued > 0)
    }

    pub fn entries(&self) -> u64 {
        self.issued.first().copied().unwrap_or(0)
    }

    /// The instructions of the visits that took no exit, since the run stopped. No bound covers them.
    pub fn unfinished(&self) -> u64 {
        let finished = self.exits.iter().map(|exit| exit.taken * u64::from(exit.instruction + 1));
        self.issued.iter().sum::<u64>().saturating_sub(finished.sum())
    }

    pub fn total(&self) -> Counts {
        self.instructions.iter().copied().sum()
    }
}

/// The fewest instructions that the taken exits of these blocks need, by the resource that limits
/// each. It rests on the code's own notes, and an exit without one adds nothing.
pub fn lower_bound<'a>(
    blocks: impl IntoIterator<Item = &'a BlockProfile>,
) -> BTreeMap<Resource, u64> {
    let mut sums = BTreeMap::new();
    for exit in blocks.into_iter().flat_map(|block| &block.exits).filter(|exit| exit.taken > 0) {
        if let Some(bound) = exit.bound {
            *sums.entry(bound.limited_by).or_default() +=
                u64::from(bound.instructions) * exit.taken;
        }
    }
    sums
}
