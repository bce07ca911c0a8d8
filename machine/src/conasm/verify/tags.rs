//! Infers which values may be NaR or None, by following tags from where they arise.

use super::storage::{Link, Point};
use crate::conasm::resolved::{Event, ResolvedBlock, ResolvedCode, Tags, ValueId};
use crate::conasm::{Code, Label};
use crate::ops::Action;
use cranelift_entity::{PrimaryMap, SecondaryMap};

/// A set of tags.
type Mask = u8;
const BAD_ADDRESS: Mask = 1;
const BAD_ARITHMETIC: Mask = 2;
const NONE: Mask = 4;
const NAR: Mask = BAD_ADDRESS | BAD_ARITHMETIC;
const BOTH: Mask = NAR | NONE;

/// A value, or an event through which a value enters or leaves storage.
type Node = usize;

#[derive(Default)]
struct Graph {
    /// Each block's first node for a value, and its first for an event.
    starts: PrimaryMap<Label, (Node, Node)>,
    /// From, to, and the tags that pass.
    flows: Vec<(Node, Node, Mask)>,
    sources: Vec<(Node, Mask)>,
}

pub fn infer(code: &Code, resolved: &mut ResolvedCode, links: &[Link]) {
    let (mut graph, mut nodes) = (Graph::default(), 0);
    for block in resolved.blocks.values() {
        graph.starts.push((nodes, nodes + block.values.len()));
        nodes += block.values.len() + block.events.len();
    }
    resolved.blocks.iter().for_each(|(label, block)| graph.add_block(code, label, block));
    let event = |point: Point| graph.starts[point.block].1 + point.event as usize;
    graph.flows.extend(links.iter().map(|link| (event(link.from), event(link.to), BOTH)));

    let masks = spread(graph.sources, graph.flows, nodes);
    for (label, block) in &mut resolved.blocks {
        for (value, mask) in block.values.values_mut().zip(&masks[graph.starts[label].0..]) {
            value.tags = Tags {
                bad_address: mask & BAD_ADDRESS != 0,
                bad_arithmetic: mask & BAD_ARITHMETIC != 0,
                none: mask & NONE != 0,
            };
        }
    }
}

fn spread(
    mut work: Vec<(Node, Mask)>,
    mut flows: Vec<(Node, Node, Mask)>,
    nodes: usize,
) -> Vec<Mask> {
    let mut masks = vec![0; nodes];
    flows.sort_unstable();
    while let Some((node, mask)) = work.pop() {
        if mask & !masks[node] != 0 {
            masks[node] |= mask;
            let onward = flows[flows.partition_point(|flow| flow.0 < node)..].iter();
            work.extend(
                onward
                    .take_while(|flow| flow.0 == node)
                    .map(|&(_, to, passes)| (to, mask & passes)),
            );
        }
    }
    masks
}

impl Graph {
    fn add_block(&mut self, code: &Code, label: Label, block: &ResolvedBlock) {
        let (first_value, first_event) = self.starts[label];
        let node = |value: ValueId| first_value + value.as_u32() as usize;
        // The tags that each value can still have, given that nothing has faulted on it so far.
        let mut possible = SecondaryMap::with_default(BOTH);
        for (event, own) in block.events.iter().zip(first_event..) {
            let Event::Issue(issue) = event else { continue };
            let (operands, result) = (&issue.operands, issue.results.first().copied().map(node));
            let action = &issue.operation_in(&code.blocks[label]).action;
            let (faulting, tags) = match action {
                Action::Check | Action::SetGlobal(_) => (1, NAR),
                Action::Call(_) => (operands.len(), BOTH),
                Action::Branch { when: Some(_), .. }
                | Action::Return { when: Some(_) }
                | Action::Table(_) => (1, BOTH),
                _ => (0, 0),
            };
            operands[..faulting].iter().for_each(|&value| possible[value] &= !tags);

            let mut flow = |values: &[ValueId], to: &mut dyn Iterator<Item = Node>| {
                self.flows.extend(
                    values.iter().zip(to).map(|(&value, to)| (node(value), to, possible[value])),
                );
            };
            for edge in &issue.edges {
                let first = self.starts[edge.target].0;
                flow(&edge.params, &mut (first..));
                flow(&edge.arrivals, &mut (first + edge.params.len()..));
            }
            match (action, result) {
                (Action::Spill(_), _) => flow(operands, &mut (own..)),
                (Action::Fill { .. }, Some(result)) => self.flows.push((own, result, BOTH)),
                (Action::None(_), Some(result)) => self.sources.push((result, NONE)),
                (_, Some(result)) => flow(operands, &mut std::iter::repeat(result)),
                _ => {}
            }
            let failure = match *action {
                Action::Alu { alu, speculative: true, .. } if alu.opcode.can_fail() => {
                    BAD_ARITHMETIC
                }
                Action::Load { speculative: true, .. } => BAD_ADDRESS,
                _ => continue,
            };
            self.sources.extend(result.map(|result| (result, failure)));
        }
    }
}
