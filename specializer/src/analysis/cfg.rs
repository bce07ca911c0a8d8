//! The control-flow graph of the reachable blocks: order, predecessors and dominators.

use crate::ssa::{BlockId, EdgeId, Function};
use crate::table::filled;
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

const UNREACHED: u32 = u32::MAX;

pub struct Cfg {
    order: Vec<BlockId>,
    positions: SecondaryMap<BlockId, u32>,
    /// By position in `order`, with one more at the end.
    nodes: Vec<Node>,
    incoming: Vec<EdgeId>,
}

#[derive(Clone, Copy, Default)]
struct Node {
    first_incoming: u32,
    /// The position of the immediate dominator.
    parent: u32,
    /// The blocks that it dominates are numbered from `preorder` up to `preorder + size`.
    preorder: u32,
    size: u32,
}

impl Cfg {
    pub fn of(function: &Function) -> Cfg {
        let order = reverse_postorder(function);
        let mut positions = filled(function.blocks.len(), UNREACHED);
        for (position, &block) in order.iter().enumerate() {
            positions[block] = position as u32;
        }
        let nodes = vec![Node::default(); order.len() + 1];
        let mut cfg = Cfg { order, positions, nodes, incoming: Vec::new() };
        cfg.collect_edges(function);
        cfg.find_dominators();
        cfg.number_dominator_tree();
        cfg
    }

    /// The reachable blocks in reverse postorder.
    pub fn order(&self) -> &[BlockId] {
        &self.order
    }

    /// How many blocks the function has, reachable or not.
    pub fn blocks(&self) -> usize {
        self.positions.keys().len()
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.positions[block] != UNREACHED
    }

    /// The place of a reachable block in `order`.
    pub fn position(&self, block: BlockId) -> usize {
        self.positions[block] as usize
    }

    /// The edges into a reachable block, in the order of their sources.
    pub fn incoming(&self, block: BlockId) -> &[EdgeId] {
        let position = self.position(block);
        let [start, end] = [position, position + 1].map(|at| self.nodes[at].first_incoming);
        &self.incoming[start as usize..end as usize]
    }

    /// The source of each incoming edge, so a block may come more than once.
    pub fn predecessors(&self, block: BlockId) -> impl DoubleEndedIterator<Item = BlockId> {
        self.incoming(block).iter().map(|edge| edge.from)
    }

    /// Whether an edge between these blocks goes against `order`. Every cycle has such an edge.
    pub fn is_backward(&self, from: BlockId, to: BlockId) -> bool {
        self.positions[to] <= self.positions[from]
    }

    /// Whether a backward edge leads to a reachable block.
    pub fn is_header(&self, block: BlockId) -> bool {
        self.predecessors(block).next_back().is_some_and(|from| self.is_backward(from, block))
    }

    /// The immediate dominator of a reachable block. The entry has none.
    pub fn idom(&self, block: BlockId) -> Option<BlockId> {
        let position = self.position(block);
        (position > 0).then(|| self.order[self.nodes[position].parent as usize])
    }

    /// Whether every path to `below` passes `above`. Both are reachable, and may be the same.
    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        let (above, below) = (self.nodes[self.position(above)], self.nodes[self.position(below)]);
        below.preorder.wrapping_sub(above.preorder) < above.size
    }

    /// The dominator tree in preorder, with siblings as in `order`. So here too a block follows
    /// the sources of all its forward edges.
    pub fn dominator_order(&self) -> Vec<BlockId> {
        let mut blocks = self.order.clone();
        for (node, &block) in self.nodes.iter().zip(&self.order) {
            blocks[node.preorder as usize] = block;
        }
        blocks
    }

    /// For each block, the joins where its dominance ends.
    pub fn dominance_frontiers(&self) -> SecondaryMap<BlockId, SmallVec<[BlockId; 4]>> {
        let mut frontiers: SecondaryMap<BlockId, SmallVec<_>> = SecondaryMap::new();
        for &join in &self.order {
            let end = self.idom(join);
            for source in self.predecessors(join) {
                let mut next = Some(source);
                while let Some(block) = next.filter(|_| next != end) {
                    if frontiers[block].last() == Some(&join) {
                        break;
                    }
                    frontiers[block].push(join);
                    next = self.idom(block);
                }
            }
        }
        frontiers
    }

    fn collect_edges(&mut self, function: &Function) {
        let edges_of = |block: BlockId| function.blocks[block].exit.edges().iter();
        for edge in self.order.iter().flat_map(|&block| edges_of(block)) {
            self.nodes[self.positions[edge.target] as usize].first_incoming += 1;
        }
        let mut total = 0;
        for node in &mut self.nodes {
            total += node.first_incoming;
            node.first_incoming = total;
        }
        self.incoming = vec![EdgeId { from: function.entry(), index: 0 }; total as usize];
        for &from in self.order.iter().rev() {
            for (index, edge) in edges_of(from).enumerate().rev() {
                let next = &mut self.nodes[self.positions[edge.target] as usize].first_incoming;
                *next -= 1;
                self.incoming[*next as usize] = EdgeId { from, index };
            }
        }
    }

    /// The iteration of Cooper, Harvey and Kennedy, on dense positions. Taking the latest
    /// predecessor first keeps a chain of tests that share one exit linear. With petgraph's, the
    /// optimiser takes 80 times as long on 20,000 such tests, and a third longer on SQLite.
    fn find_dominators(&mut self) {
        let mut parents = vec![UNREACHED; self.order.len()];
        parents[0] = 0;
        let common = |parents: &[u32], position: usize| {
            let sources = self.predecessors(self.order[position]).rev();
            let known = sources
                .map(|source| self.positions[source])
                .filter(|&source| parents[source as usize] != UNREACHED);
            let common = known.reduce(|mut a, mut b| {
                while a != b {
                    (a, b) = (a.min(b), parents[a.max(b) as usize]);
                }
                a
            });
            common.expect("a block follows one of its predecessors")
        };
        // After a sweep only a backward edge can have been missed, and only in a cycle with
        // several entries.
        let is_header = |&position: &usize| self.is_header(self.order[position]);
        loop {
            (1..self.order.len()).for_each(|at| parents[at] = common(&parents, at));
            let mut headers = (1..self.order.len()).filter(is_header);
            if headers.all(|at| parents[at] == common(&parents, at)) {
                break;
            }
        }
        for (node, parent) in self.nodes.iter_mut().zip(parents) {
            (node.parent, node.size) = (parent, 1);
        }
    }

    fn number_dominator_tree(&mut self) {
        for position in (1..self.order.len()).rev() {
            let Node { parent, size, .. } = self.nodes[position];
            self.nodes[parent as usize].size += size;
        }
        let mut next_free = vec![1; self.order.len()];
        for position in 1..self.order.len() {
            let node = &mut self.nodes[position];
            node.preorder = next_free[node.parent as usize];
            next_free[node.parent as usize] += node.size;
            next_free[position] = node.preorder + 1;
        }
    }
}

/// The reachable blocks, each before its successors except across the edges that close cycles.
pub fn reverse_postorder(function: &Function) -> Vec<BlockId> {
    let mut seen = vec![false; function.blocks.len()];
    let mut order = Vec::with_capacity(function.blocks.len());
    let edges_of = |block: BlockId| function.blocks[block].exit.edges().iter();
    let mut path = Vec::with_capacity(function.blocks.len());
    path.push((function.entry(), edges_of(function.entry())));
    seen[0] = true;
    while let Some((block, edges)) = path.last_mut() {
        match edges.next_back() {
            Some(edge) if std::mem::replace(&mut seen[edge.target.as_u32() as usize], true) => {}
            Some(edge) => path.push((edge.target, edges_of(edge.target))),
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}
