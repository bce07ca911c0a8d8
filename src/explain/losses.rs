//! Which loops lose the most cycles against the oracle.
//!
//! The oracle's code keeps the loops of the source, which the specializer may have unrolled, copied
//! or pipelined. So the loops are the oracle's, and a cycle of the run goes to the one that has an
//! operation of the same origin. What a function does outside its loops is one more *region*.

use super::attribution::by_operation;
use super::blame::Evidence;
use super::loops::nests;
use super::names::demangled;
use super::source::Sources;
use crate::Program;
use crate::oracle::Oracle;
use beltsim_machine::conasm::{Operation, Origin, Verified};
use beltsim_machine::module::FunctionId;
use beltsim_machine::ops::Action;
use beltsim_simulator::Profile;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

/// Without its callees and its inner loops.
#[derive(Serialize)]
pub struct LoopCycles {
    pub function: String,
    /// Its line, or else its number in the function. The rest of a function has none.
    pub place: Option<String>,
    pub cycles: u64,
    pub oracle: u64,
}

#[derive(Serialize)]
pub struct Loss {
    /// Its function's.
    pub id: u32,
    #[serde(flatten)]
    pub region: LoopCycles,
    /// Empty if it loses nothing.
    pub reason: String,
}

struct Region {
    function: FunctionId,
    place: Option<String>,
    oracle: u64,
    evidence: Evidence,
}

#[derive(Default)]
struct Regions {
    all: Vec<Region>,
    /// These two give indices into `all`.
    by_origin: HashMap<Origin, usize>,
    rests: HashMap<FunctionId, usize>,
    /// The stores whose data was loaded within a few passes.
    reread: HashSet<Origin>,
}

impl LoopCycles {
    pub fn lost(&self) -> u64 {
        self.cycles.saturating_sub(self.oracle)
    }
}

/// Every region that ran, with the largest loss first.
pub fn losses(code: &Verified, profile: &Profile, oracle: &Oracle, sources: &Sources) -> Vec<Loss> {
    let (mut regions, names) = (Regions::of(oracle, sources), demangled(&code.module().interface));
    regions.charge(code, profile);
    let loss = |Region { function, place, oracle, evidence }: Region| {
        let name = names.functions[function].name.clone();
        let region = LoopCycles { function: name, place, cycles: evidence.counts.cycles, oracle };
        let reason = (region.lost() > 0).then(|| {
            evidence.reason(
                oracle,
                region.place.is_some(),
                code.machine(),
                &regions.reread,
                sources,
            )
        });
        Loss { id: function.as_u32(), region, reason: reason.unwrap_or_default() }
    };
    let mut losses: Vec<_> = regions.all.into_iter().map(loss).collect();
    losses.sort_by_key(|loss| Reverse(loss.region.lost()));
    losses
}

/// The loops among them.
pub fn loop_cycles(
    program: &Program,
    code: &Verified,
    profile: &Profile,
    oracle: &Oracle,
) -> Vec<LoopCycles> {
    let regions =
        losses(code, profile, oracle, &Sources::new(program)).into_iter().map(|loss| loss.region);
    regions.filter(|region| region.place.is_some()).collect()
}

/// Constants and copies are shared and moved about, so they say little about where the code is.
fn telling_origin(operation: &Operation) -> Option<Origin> {
    operation
        .note
        .origin
        .filter(|_| operation.action.is_work() || matches!(operation.action, Action::Call(_)))
}

impl Regions {
    fn of(oracle: &Oracle, sources: &Sources) -> Regions {
        let mut regions = Regions::default();
        for profile in &oracle.profile.functions {
            let code =
                oracle.code.module().bodies[profile.function].code().expect("only code runs");
            let (rest, mut owners) = (regions.rest_of(profile.function), HashMap::new());
            for (nest, number) in nests(code, profile, sources).into_iter().zip(1..) {
                let place = nest.line.map_or(format!("loop {number}"), |line| line.short());
                let index = regions.add(profile.function, Some(place));
                owners.extend(
                    nest.own
                        .into_iter()
                        .flat_map(|(label, range)| range.map(move |at| ((label, at), index))),
                );
            }
            for (label, block) in profile.blocks.iter().filter(|(_, block)| block.has_run()) {
                let operation = |at: usize| &code.blocks[label].instructions[at].operations[0];
                for (at, counts) in block.instructions.iter().enumerate() {
                    let index = owners.get(&(label, at)).copied().unwrap_or(rest);
                    regions.all[index].oracle += counts.cycles;
                    regions
                        .by_origin
                        .extend(telling_origin(operation(at)).map(|origin| (origin, index)));
                }
                regions.reread.extend(
                    block.reread.iter().filter_map(|&at| telling_origin(operation(at as usize))),
                );
            }
        }
        regions
    }

    fn add(&mut self, function: FunctionId, place: Option<String>) -> usize {
        self.all.push(Region { function, place, oracle: 0, evidence: Evidence::default() });
        self.all.len() - 1
    }

    fn rest_of(&mut self, function: FunctionId) -> usize {
        let index = self.rests.get(&function).copied().unwrap_or_else(|| self.add(function, None));
        *self.rests.entry(function).or_insert(index)
    }

    /// An operation that the oracle's code lacks goes with most of its block.
    fn charge(&mut self, code: &Verified, profile: &Profile) {
        for function in &profile.functions {
            let (body, rest) = (
                code.module().bodies[function.function].code().expect("only code runs"),
                self.rest_of(function.function),
            );
            let region_of =
                |operation: &Operation| self.by_origin.get(&telling_origin(operation)?).copied();
            for (block, counted) in body
                .blocks
                .values()
                .zip(function.blocks.values())
                .filter(|(_, counted)| counted.has_run())
            {
                let shares = by_operation(block, counted, code.machine(), &|operation| {
                    region_of(operation).is_some()
                });
                let mut votes = BTreeMap::<usize, u64>::new();
                for (region, counts) in shares
                    .iter()
                    .filter_map(|(operation, counts)| Some((region_of(operation)?, counts)))
                {
                    *votes.entry(region).or_default() += counts.operations;
                }
                let most = votes
                    .into_iter()
                    .max_by_key(|&(_, operations)| operations)
                    .map_or(rest, |(region, _)| region);
                self.all[most].evidence.add_block(block, counted);
                for (operation, counts) in shares {
                    self.all[region_of(operation).unwrap_or(most)].evidence.counts += counts;
                }
            }
        }
    }
}
