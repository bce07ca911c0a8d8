//! The forest of natural loops. A cycle with several entries is not a loop here.

use super::Cfg;
use crate::ssa::{BlockId, EdgeId};
use crate::table::table;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use std::ops::{Index, Range};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LoopId(u32);
entity_impl!(LoopId, "loop");

pub struct Loop {
    pub header: BlockId,
    pub parent: Option<LoopId>,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// How many levels of loops it contains: 0 for an inner loop.
    pub height: u32,
    /// Its blocks in `Loops::order`.
    range: Range<usize>,
}

pub struct Loops {
    loops: PrimaryMap<LoopId, Loop>,
    innermost: SecondaryMap<BlockId, Option<LoopId>>,
    order: Vec<BlockId>,
    positions: SecondaryMap<BlockId, Option<u32>>,
}

impl Loops {
    pub fn of(cfg: &Cfg) -> Loops {
        let mut loops = Loops {
            loops: PrimaryMap::new(),
            innermost: table(cfg.blocks()),
            order: cfg.order().to_vec(),
            positions: table(cfg.blocks()),
        };
        loops.discover(cfg);
        loops.arrange(cfg);
        loops
    }

    /// Every loop, each before those that contain it.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = LoopId> + use<> {
        self.loops.keys()
    }

    /// The loops that contain no other.
    pub fn inner(&self) -> impl Iterator<Item = LoopId> {
        self.ids().filter(|&id| self.loops[id].height == 0)
    }

    /// The reachable blocks, each after the sources of its forward edges, with every loop in one
    /// piece.
    pub fn order(&self) -> &[BlockId] {
        &self.order
    }

    /// The blocks of a loop and of those inside it, as in `order`, so the header is first.
    pub fn blocks(&self, id: LoopId) -> &[BlockId] {
        &self.order[self.loops[id].range.clone()]
    }

    pub fn innermost(&self, block: BlockId) -> Option<LoopId> {
        self.innermost[block]
    }

    pub fn headed_by(&self, block: BlockId) -> Option<LoopId> {
        self.innermost[block].filter(|&id| self.loops[id].header == block)
    }

    pub fn contains(&self, id: LoopId, block: BlockId) -> bool {
        self.positions[block].is_some_and(|at| self.loops[id].range.contains(&(at as usize)))
    }

    /// The edges that lead into a loop from outside.
    pub fn entries(&self, id: LoopId, cfg: &Cfg) -> Vec<EdgeId> {
        let incoming = cfg.incoming(self.loops[id].header).iter().copied();
        incoming.filter(|edge| !self.contains(id, edge.from)).collect()
    }

    /// The edge back to a loop's header, if there is only one.
    pub fn only_latch(&self, id: LoopId, cfg: &Cfg) -> Option<EdgeId> {
        let incoming = cfg.incoming(self.loops[id].header).iter().copied();
        let mut back = incoming.filter(|edge| self.contains(id, edge.from));
        back.next().filter(|_| back.next().is_none())
    }

    /// How many loops contain the block.
    pub fn depth(&self, block: BlockId) -> u32 {
        self.innermost[block].map_or(0, |id| self.loops[id].depth)
    }

    /// Walks back from the latches of each header, inner headers first. A loop that is already
    /// known is stepped over as a whole. Each range is left at its final length.
    fn discover(&mut self, cfg: &Cfg) {
        let mut outermost: PrimaryMap<LoopId, LoopId> = PrimaryMap::new();
        let mut pending = Vec::new();
        for &header in cfg.order().iter().rev() {
            pending.extend(cfg.predecessors(header).filter(|&from| cfg.dominates(header, from)));
            if pending.is_empty() {
                continue;
            }
            let id = outermost.push(outermost.next_key());
            let (mut size, mut height) = (1, 0);
            self.innermost[header] = Some(id);
            while let Some(block) = pending.pop() {
                let Some(mut inner) = self.innermost[block] else {
                    self.innermost[block] = Some(id);
                    size += 1;
                    pending.extend(cfg.predecessors(block));
                    continue;
                };
                while outermost[inner] != inner {
                    outermost[inner] = outermost[outermost[inner]];
                    inner = outermost[inner];
                }
                if inner != id {
                    outermost[inner] = id;
                    let inner = &mut self.loops[inner];
                    inner.parent = Some(id);
                    size += inner.range.len();
                    height = height.max(inner.height + 1);
                    pending.extend(cfg.predecessors(inner.header));
                }
            }
            self.loops.push(Loop { header, parent: None, depth: 1, height, range: 0..size });
        }
    }

    fn arrange(&mut self, cfg: &Cfg) {
        let mut next_free: SecondaryMap<LoopId, usize> = SecondaryMap::new();
        let mut next_outside = 0;
        for &block in cfg.order() {
            if let Some(id) = self.headed_by(block) {
                let parent = self.loops[id].parent;
                let next = parent.map_or(&mut next_outside, |parent| &mut next_free[parent]);
                let start = *next;
                *next += self.loops[id].range.len();
                self.loops[id].range = start..*next;
                self.loops[id].depth += parent.map_or(0, |parent| self.loops[parent].depth);
                next_free[id] = start;
            }
            let next = self.innermost[block].map_or(&mut next_outside, |id| &mut next_free[id]);
            self.order[*next] = block;
            self.positions[block] = Some(*next as u32);
            *next += 1;
        }
    }
}

impl Index<LoopId> for Loops {
    type Output = Loop;

    fn index(&self, id: LoopId) -> &Loop {
        &self.loops[id]
    }
}
