//! The loops that ran, found from the exits that were taken.

use super::source::{Line, Sources};
use super::words;
use beltsim_machine::conasm::{Code, Label, LoopNote, Pipelining};
use beltsim_machine::config::Machine;
use beltsim_simulator::{Counts, ExitProfile, FunctionProfile};
use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsPostOrder, EdgeRef, Walker};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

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

/// An exit that was taken, and the block that it leaves.
type Edge = (Label, ExitProfile);

/// The blocks of a loop, each with how many of its instructions can still lead back to the header.
type Body = BTreeMap<Label, usize>;

/// A loop as the exits that were taken show it.
pub struct Nest<'a> {
    pub header: Label,
    /// The instructions of each block that belong to it, and to no inner loop.
    pub own: Vec<(Label, Range<usize>)>,
    pub line: Option<Line<'a>>,
    is_outer: bool,
}

/// Inner loops come before outer ones.
pub fn nests<'a>(code: &Code, profile: &FunctionProfile, sources: &'a Sources) -> Vec<Nest<'a>> {
    let graph = taken_edges(profile);
    // For each block, how many of its instructions belong to an inner loop.
    let (mut claimed, mut inner_lines) = (Body::new(), Vec::new());
    let nest = |(header, latches): (Label, Vec<Edge>)| {
        let body = body(&graph, header, &latches);
        let is_outer = body.keys().any(|label| claimed.contains_key(label));
        let own = body.iter().map(|(&label, &length)| {
            let inner = claimed.entry(label).or_default();
            (label, std::mem::replace(inner, length.max(*inner))..*inner)
        });
        let line = statement(code, &body, &latches, sources, &inner_lines);
        inner_lines.extend(line.map(|line| (line, header)));
        Nest { header, own: own.collect(), line, is_outer }
    };
    back_edges(&graph).into_iter().map(nest).collect()
}

/// Each cycle counts towards the innermost loop around its instruction.
pub fn loops(
    code: &Code,
    profile: &FunctionProfile,
    machine: &Machine,
    sources: &Sources,
) -> Vec<Loop> {
    let describe = |Nest { header, own, line, is_outer }| {
        let counts: Counts = own
            .iter()
            .flat_map(|(label, range)| &profile.blocks[*label].instructions[range.clone()])
            .copied()
            .sum();
        let (mut labels, passes) = (
            [&header].into_iter().chain(own.iter().map(|own| &own.0)),
            profile.blocks[header].entries(),
        );
        let each = |count: u64| count as f64 / passes.max(1) as f64;
        let schedule = match labels.find_map(|&label| code.blocks[label].loop_note) {
            _ if machine.is_dynamic() => format!(
                "{:.1} operations in {:.1} cycles a pass",
                each(counts.operations),
                each(counts.cycles)
            ),
            _ if is_outer => "not pipelined: it has inner loops".into(),
            Some(note) => describe(note),
            None if counts.calls > 0 => words::pipelining(Pipelining::HasCall).into(),
            None if own.len() > 1 => words::pipelining(Pipelining::HasBranches).into(),
            None => "its code has no note on pipelining".into(),
        };
        Loop {
            function: profile.function.as_u32(),
            header: header.as_u32(),
            place: line.map(|line| line.short()),
            cycles: counts.cycles,
            passes,
            schedule,
        }
    };
    nests(code, profile, sources).into_iter().map(describe).collect()
}

/// The line of the loop's own `for` or `while`. The branch back usually stems from it, but may be
/// that of an `if` in the body or of an inner loop. `placed` has the lines of other loops' headers.
fn statement<'a>(
    code: &Code,
    body: &Body,
    latches: &[Edge],
    sources: &'a Sources,
    placed: &[(Line, Label)],
) -> Option<Line<'a>> {
    let back = latches.iter().map(|&(label, exit)| {
        &code.blocks[label].instructions[exit.instruction as usize].operations
            [exit.operation as usize]
    });
    let instructions =
        body.iter().flat_map(|(&label, &length)| &code.blocks[label].instructions[..length]);
    let (exits, others): (Vec<_>, Vec<_>) = instructions
        .flat_map(|instruction| &instruction.operations)
        .partition(|op| op.action.is_exit());
    let lines = back.chain(exits).chain(others).filter_map(|op| sources.line(op.note.origin));
    let is_inner = |line: &Line| {
        placed.iter().any(|(other, header)| other == line && body.contains_key(header))
    };
    let (inner, own): (Vec<_>, Vec<_>) = lines.partition(is_inner);
    let starts_loop = |line: &&Line| {
        let text = sources.text(**line).unwrap_or_default();
        let code = text.split("//").next().unwrap_or_default();
        code.split(|c: char| !c.is_alphanumeric() && c != '_')
            .any(|word| ["for", "while", "do", "loop"].contains(&word))
    };
    own.iter().find(starts_loop).or(own.first()).or(inner.first()).copied()
}

fn node(label: Label) -> NodeIndex {
    NodeIndex::new(label.as_u32() as usize)
}

fn taken_edges(profile: &FunctionProfile) -> DiGraph<Label, Edge> {
    let mut graph = DiGraph::new();
    profile.blocks.keys().for_each(|label| _ = graph.add_node(label));
    for (label, block) in &profile.blocks {
        for &exit in block.exits.iter().filter(|exit| exit.taken > 0) {
            if let Some(target) = exit.target {
                graph.add_edge(node(label), node(target), (label, exit));
            }
        }
    }
    graph
}

/// Each header with the edges back to it, the busiest first. Inner loops come before outer ones.
fn back_edges(graph: &DiGraph<Label, Edge>) -> Vec<(Label, Vec<Edge>)> {
    let entry = NodeIndex::new(0);
    let dominators = dominators::simple_fast(graph, entry);
    // In postorder a block comes before its dominators, and a loop before those around it.
    let mut ranks = vec![0; graph.node_count()];
    for (rank, node) in DfsPostOrder::new(graph, entry).iter(graph).enumerate() {
        ranks[node.index()] = rank;
    }
    let mut headers = BTreeMap::<_, Vec<_>>::new();
    for edge in graph.edge_references() {
        let rank = ranks[edge.target().index()];
        let mut above = dominators.dominators(edge.source()).into_iter().flatten();
        if above.find(|node| ranks[node.index()] >= rank) == Some(edge.target()) {
            headers.entry((rank, graph[edge.target()])).or_default().push(*edge.weight());
        }
    }
    headers.values_mut().for_each(|edges| edges.sort_by_key(|(_, exit)| Reverse(exit.taken)));
    headers.into_iter().map(|((_, header), edges)| (header, edges)).collect()
}

fn body(graph: &DiGraph<Label, Edge>, header: Label, latches: &[Edge]) -> Body {
    let (mut body, mut pending) = (Body::from([(header, 0)]), latches.to_vec());
    while let Some((label, exit)) = pending.pop() {
        let length = body.entry(label).or_insert_with(|| {
            let entering = graph.edges_directed(node(label), petgraph::Incoming);
            pending.extend(entering.map(|edge| edge.weight()));
            0
        });
        *length = (exit.instruction as usize + 1).max(*length);
    }
    body
}

pub fn describe(LoopNote { minimum, interval, pipelining, .. }: LoopNote) -> String {
    format!(
        "{}; interval {interval}, minimum {}, set by {}",
        words::pipelining(pipelining),
        minimum.instructions,
        words::resource(minimum.limited_by)
    )
}
