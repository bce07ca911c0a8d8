//! Small random blocks against an exhaustive search. Each is the start of a larger function, and so
//! gets the effort of any code that runs once in a call.

use super::search::{Kind, Problem, Step};
use super::target;
use beltsim::specializer::{genasm, specialize};
use fastrand::Rng;
use rayon::prelude::*;
use std::fmt::Write;

const BLOCKS: u64 = 400;
/// What is left is scheduling alone.
const AS_WRITTEN: &str = "reassociate=off reduce-strength=off fold-addresses=off simplify=off pipeline=off duplicate-tails=off unroll=off version-loops=off";

fn random_problem(rng: &mut Rng) -> Problem {
    loop {
        let belt = rng.usize(4..=6);
        let params = rng.usize(1..belt);
        let steps: Vec<Step> = (params..params + rng.usize(3..=10))
            .map(|known| {
                let kind =
                    rng.choice([Kind::Add, Kind::Add, Kind::Add, Kind::Mul, Kind::Load]).unwrap();
                let arity = if kind == Kind::Load { 1 } else { 2 };
                Step { kind, operands: (0..arity).map(|_| rng.usize(..known)).collect() }
            })
            .collect();
        let is_unused = |value: &usize| steps.iter().all(|step| !step.operands.contains(value));
        let results: Vec<usize> = (params..params + steps.len()).filter(is_unused).collect();
        if results.len() < belt {
            let (exu, flow) = (rng.usize(1..=2), rng.usize(1..=2));
            return Problem { belt, exu, flow, params, steps, results };
        }
    }
}

fn genasm_text(problem: &Problem) -> String {
    let list = |items: Vec<String>| items.join(", ");
    let values = |values: &[usize]| list(values.iter().map(|value| format!("%{value}")).collect());
    let params = list(vec!["in w".into(); problem.params]);
    let mut text = format!("memory 1;\ndefine function @f void ({params}) {{\nlabel $0:\n");
    for (step, value) in problem.steps.iter().zip(problem.params..) {
        let operands = values(&step.operands);
        let operation = match step.kind {
            Kind::Add => format!("add({operands})"),
            Kind::Mul => format!("mul({operands})"),
            Kind::Load => format!("load([{operands}])"),
        };
        writeln!(text, "%{value} = {operation};").unwrap();
    }
    // The rest of the function is a loop that stores the results at once, and then has more to do.
    let received: Vec<_> = (100..).take(problem.results.len()).collect();
    let (results, params) = (values(&problem.results), values(&received));
    writeln!(text, "br($1({results}));\nlabel $1({params}):").unwrap();
    received.iter().for_each(|value| writeln!(text, "store([%100], %{value});").unwrap());
    (200..240).for_each(|value| writeln!(text, "%{value} = load([%100]);").unwrap());
    text + &format!("brtr(%239, $1({params}), $2);\nlabel $2:\nretn();\n}}\n")
}

#[test]
fn nearly_all_small_blocks_get_the_shortest_schedule_and_none_beats_its_bound() {
    let is_optimal = |&seed: &u64| {
        let problem = random_problem(&mut Rng::with_seed(seed));
        let Problem { belt, exu, flow, .. } = problem;
        let target =
            target(&format!("tin belt={belt} slots.exu={exu} slots.flow={flow} {AS_WRITTEN}"));
        let program = genasm::parse(&genasm_text(&problem)).unwrap();
        let module = specialize(&program, &target.machine, &target.options);
        let instructions =
            &module.code().next().unwrap().1.blocks.values().next().unwrap().instructions;
        let bound = instructions.last().unwrap().operations.last().unwrap().note.bound.unwrap();
        let optimum = (1..=instructions.len()).find(|&length| problem.fits_in(length));
        let optimum =
            optimum.unwrap_or_else(|| panic!("the search misses a schedule, seed {seed}"));
        assert!(bound.instructions as usize <= optimum, "the bound is too high, seed {seed}");
        optimum == instructions.len()
    };
    let optimal = (0..BLOCKS).into_par_iter().filter(is_optimal).count() as u64;
    println!("{optimal} of {BLOCKS} blocks are optimal");
    assert!(optimal * 100 >= BLOCKS * 95, "only {optimal} of {BLOCKS} blocks are optimal");
}
