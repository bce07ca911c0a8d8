//! Tidies control flow: fewer blocks, edges and block parameters.

use crate::analysis::{Cfg, reverse_postorder, use_counts};
use crate::opt::tuning::MAX_SWEEPS;
use crate::ssa::{Block, Edge, Exit, Function, Replacements, Value};
use rustc_hash::FxHashMap;

pub fn tidy(function: &mut Function) {
    bypass_empty_blocks(function);
    let cfg = Cfg::of(function);
    function.empty_unreachable(&cfg);
    let mut replacements = Replacements::default();
    for _ in 0..MAX_SWEEPS {
        if !remove_redundant_params(function, &cfg, &mut replacements) {
            break;
        }
    }
    merge_chains(function, &cfg);
    replacements.apply(function);
}

fn bypass_empty_blocks(function: &mut Function) {
    let mut other_uses = use_counts(function);
    let mut position = function.value_table::<Option<_>>();
    let mut is_empty = function.block_table();
    for (id, block) in function.blocks.iter() {
        if let (Exit::Jump(edge), true) = (&block.exit, block.insts.is_empty()) {
            block
                .params
                .iter()
                .zip(0u32..)
                .for_each(|(&param, at)| position[param] = Some((id, at)));
            for &arg in &edge.args {
                other_uses[arg] -= u32::from(position[arg].is_some_and(|(owner, _)| owner == id));
            }
            is_empty[id] = block.params.iter().all(|&param| other_uses[param] == 0);
        }
    }
    for id in reverse_postorder(function).into_iter().rev() {
        let mut exit = std::mem::replace(&mut function.blocks[id].exit, Block::default().exit);
        for edge in exit.edges_mut().iter_mut().filter(|edge| is_empty[edge.target]) {
            let Exit::Jump(next) = &function.blocks[edge.target].exit else { continue };
            let passed = |&arg: &Value| match position[arg] {
                Some((owner, at)) if owner == edge.target => edge.args[at as usize],
                _ => arg,
            };
            (edge.args, edge.target) = (next.args.iter().map(passed).collect(), next.target);
        }
        function.blocks[id].exit = without_equal_edges(exit);
    }
}

fn without_equal_edges(exit: Exit) -> Exit {
    match exit {
        Exit::Branch { edges: [a, b], .. } if (a.target, &a.args) == (b.target, &b.args) => {
            Exit::Jump(Edge::certain(a.target, a.args))
        }
        Exit::Table { index, mut cases, edges: all } => {
            let mut edges: Vec<Edge> = Vec::new();
            let mut known = FxHashMap::default();
            let numbers = all.into_iter().map(|edge| {
                let number = *known.entry((edge.target, edge.args.clone())).or_insert_with(|| {
                    edges.push(Edge { likelihood: 0., ..edge });
                    edges.len() - 1
                });
                edges[number].likelihood += edge.likelihood;
                number as u32
            });
            let numbers: Vec<u32> = numbers.collect();
            cases.iter_mut().for_each(|case| *case = numbers[*case as usize]);
            while matches!(cases[..], [.., a, b] if a == b) {
                cases.pop();
            }
            let edge = |case: u32| edges[case as usize].clone();
            match cases[..] {
                [only] => Exit::Jump(Edge { likelihood: 1., ..edge(only) }),
                [zero, other] if edges.len() == 2 => {
                    Exit::Branch { condition: index, edges: [edge(other), edge(zero)] }
                }
                _ => Exit::Table { index, cases, edges },
            }
        }
        exit => exit,
    }
}

/// Removes each parameter that only ever gets one value besides itself. Says whether it found any.
fn remove_redundant_params(
    function: &mut Function,
    cfg: &Cfg,
    replacements: &mut Replacements,
) -> bool {
    let mut found = false;
    let mut keep = Vec::new();
    for &block in &cfg.order()[1..] {
        keep.clear();
        for (index, &param) in function.blocks[block].params.iter().enumerate() {
            let args = cfg.incoming(block).iter().map(|&edge| function[edge].args[index]);
            let mut others = args.map(|arg| replacements.resolve(arg)).filter(|&arg| arg != param);
            let only = others.next().filter(|&first| others.all(|arg| arg == first));
            only.inspect(|&value| replacements.insert(param, value));
            keep.push(only.is_none());
        }
        if keep.contains(&false) {
            found = true;
            let mut kept = keep.iter();
            function.blocks[block].params.retain(|_| kept.next() == Some(&true));
            for &edge in cfg.incoming(block) {
                let mut kept = keep.iter();
                function[edge].args.retain(|_| kept.next() == Some(&true));
            }
        }
    }
    found
}

/// Appends to each block those that only its jump leads to. They have no parameters left.
fn merge_chains(function: &mut Function, cfg: &Cfg) {
    for &id in cfg.order() {
        while let Exit::Jump(Edge { target, .. }) = function.blocks[id].exit
            && cfg.incoming(target).len() == 1
        {
            let next = std::mem::take(&mut function.blocks[target]);
            let block = &mut function.blocks[id];
            block.insts.extend(next.insts);
            (block.exit, block.exit_origin) = (next.exit, next.exit_origin);
        }
    }
}
