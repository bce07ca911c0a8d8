//! The loops that ran, found from the exits that were taken.

use super::source::Sources;
use super::words;
use beltsim_machine::conasm::{Code, Label, LoopNote};
use beltsim_simulator::{Counts, FunctionProfile};
use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Serialize)]
pub struct Loop {
    pub function: u32,
    /// The label of its first block.
    pub header: u32,
    pub place: Option<String>,
    /// Without callees and inner loops.
    pub cycles: u64,
    /// How often its first block was entered.
    pub passes: u64,
    /// What the specializer noted.
    pub schedule: String,
}

/// Each cycle counts towards the innermost loop around its instruction.
pub fn loops(code: &Code, profile: &FunctionProfile, sources: &Sources) -> Vec<Loop> {
    let node = |label: Label| NodeIndex::new(label.as_u32() as usize);
    // Each edge has the instruction that it leaves from.
    let mut graph = DiGraph::<Label, usize>::new();
    code.blocks.keys().for_each(|label| _ = graph.add_node(label));
    for (label, block) in &profile.blocks {
        for exit in block.exits.iter().filter(|exit| exit.taken > 0) {
            exit.target.map(|to| graph.add_edge(node(label), node(to), exit.instruction as usize));
        }
    }
    let dominators = dominators::simple_fast(&graph, NodeIndex::new(0));
    let mut latches = BTreeMap::<_, Vec<_>>::new();
    for edge in graph.raw_edges() {
        let mut above = dominators.dominators(edge.source()).into_iter().flatten();
        if above.any(|node| node == edge.target()) {
            latches.entry(edge.target()).or_default().push((edge.source(), edge.weight));
        }
    }
    // An inner loop's header lies deeper in the tree of dominators than an outer one's.
    let mut latches: Vec<_> = latches.into_iter().collect();
    latches.sort_by_cached_key(|&(header, _)| dominators.dominators(header).map(Iterator::count));

    // For each block, how many of its instructions belong to a loop already.
    let mut claimed = vec![0; code.blocks.len()];
    let mut found = Vec::new();
    for (header, mut pending) in latches.into_iter().rev() {
        let (mut seen, mut counts) = (BTreeSet::from([header]), Counts::default());
        let mut lines = BTreeMap::<_, u64>::new();
        while let Some((block, last)) = pending.pop() {
            let (label, claimed) = (graph[block], &mut claimed[block.index()]);
            for index in *claimed..=last {
                let issued = profile.blocks[label].instructions[index];
                counts += issued;
                let operations = code.blocks[label].instructions[index].operations.iter();
                for line in operations.filter_map(|operation| sources.line(operation.note.origin)) {
                    *lines.entry(line).or_default() += issued.instructions;
                }
            }
            *claimed = (last + 1).max(*claimed);
            if seen.insert(block) {
                use petgraph::visit::EdgeRef;
                let entering = graph.edges_directed(block, petgraph::Incoming);
                pending.extend(entering.map(|edge| (edge.source(), *edge.weight())));
            }
        }
        let header = graph[header];
        found.push(Loop {
            function: profile.function.as_u32(),
            header: header.as_u32(),
            place: lines.iter().max_by_key(|&(_, issued)| issued).map(|(line, _)| line.short()),
            cycles: counts.cycles,
            passes: profile.blocks[header].entries(),
            schedule: code.blocks[header].loop_note.map_or("not pipelined".into(), describe),
        });
    }
    found
}

pub fn describe(LoopNote { minimum, interval, unrolled, pipelining }: LoopNote) -> String {
    let iterations =
        if unrolled > 1 { format!(" for {unrolled} iterations") } else { String::new() };
    format!(
        "{}; interval {interval}{iterations}, minimum {}, set by {}",
        words::pipelining(pipelining),
        minimum.instructions,
        words::resource(minimum.limited_by)
    )
}
