//! Profile guidance: a run of the program replaces the guesses at which way its branches go.

use crate::ssa::{EdgeId, Function, Program};
use crate::{Options, specialize};
use beltsim_machine::conasm::{Module, Origin};
use beltsim_machine::config::Machine;
use beltsim_machine::module::{Body, FunctionId};
use rustc_hash::FxHashMap;

/// A guess counts for this many runs of its branch.
const GUESS: f32 = 0.5;

/// Code in which each edge that has an alternative is an exit of its own, with the edge's number
/// for its origin. No other exit has an origin.
pub fn instrument(program: &Program, machine: &Machine) -> Module {
    let counted = program.map(|_, function| {
        let mut function = function.clone();
        function.blocks.values_mut().for_each(|block| block.exit_origin = None);
        for (edge, number) in choices(&function).into_iter().zip(0..) {
            let block = function.split_edge(edge);
            function.blocks[block].exit_origin = Some(Origin(number));
        }
        function
    });
    specialize(&counted, machine, &Options::no_opt())
}

/// Takes how often each exit with an origin was taken in a run of [`instrument`]'s code.
pub fn learn(program: &mut Program, taken: impl IntoIterator<Item = (FunctionId, Origin, u64)>) {
    let taken: FxHashMap<_, _> = taken.into_iter().map(|(id, edge, n)| ((id, edge), n)).collect();
    for (id, body) in &mut program.bodies {
        let Body::Code(function) = body else { continue };
        let count = |number| taken.get(&(id, Origin(number))).map_or(0.0, |&count| count as f32);
        let edges: Vec<_> = choices(function).into_iter().zip((0..).map(count)).collect();
        for siblings in edges.chunk_by(|a, b| a.0.from == b.0.from) {
            let runs: f32 = siblings.iter().map(|&(_, count)| count).sum();
            for &(edge, count) in siblings {
                let likelihood = &mut function[edge].likelihood;
                *likelihood = (count + GUESS * *likelihood) / (runs + GUESS);
            }
        }
    }
}

fn choices(function: &Function) -> Vec<EdgeId> {
    let counts = function.blocks.iter().map(|(from, block)| (from, block.exit.edges().len()));
    let branching = counts.filter(|&(_, count)| count > 1);
    branching
        .flat_map(|(from, count)| (0..count).map(move |index| EdgeId { from, index }))
        .collect()
}
