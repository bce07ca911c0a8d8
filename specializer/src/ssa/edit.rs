//! Building, walking and editing SSA.

use super::{Block, BlockId, Edge, Exit, Function, Inst, Value, Values};
use crate::analysis::{Cfg, reverse_postorder};
use beltsim_machine::conasm::Origin;
use beltsim_machine::ops::{Action, Opcode, Trap, Type};
use cranelift_entity::EntityRef;
use smallvec::smallvec;
use std::ops::{Index, IndexMut};

/// One of the edges of a block's exit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EdgeId {
    pub from: BlockId,
    pub index: usize,
}

impl Index<EdgeId> for Function {
    type Output = Edge;

    fn index(&self, edge: EdgeId) -> &Edge {
        &self.blocks[edge.from].exit.edges()[edge.index]
    }
}

impl IndexMut<EdgeId> for Function {
    fn index_mut(&mut self, edge: EdgeId) -> &mut Edge {
        &mut self.blocks[edge.from].exit.edges_mut()[edge.index]
    }
}

impl Function {
    /// Adds an empty block that faults, until it is given another exit.
    pub fn add_block(&mut self) -> BlockId {
        self.blocks.push(Block::default())
    }

    pub fn add_param(&mut self, block: BlockId, ty: Type) -> Value {
        let param = self.types.push(ty);
        self.blocks[block].params.push(param);
        param
    }

    /// Adds an instruction with one result at the end of a block.
    pub fn append(
        &mut self,
        block: BlockId,
        action: Action,
        args: &[Value],
        ty: Type,
        origin: Option<Origin>,
    ) -> Value {
        let result = self.types.push(ty);
        self.blocks[block].insts.push(Inst::new(action, args, smallvec![result], origin));
        result
    }

    /// Gives the name before an edge of a value that is live after it.
    pub fn supplier(&self, edge: &Edge) -> impl Fn(Value) -> Value {
        let (params, args) = (&self.blocks[edge.target].params[..], &edge.args[..]);
        move |value| params.iter().position(|&param| param == value).map_or(value, |at| args[at])
    }

    /// Puts a new block on an edge, and moves the edge's arguments to that block's jump.
    pub fn split_edge(&mut self, edge: EdgeId) -> BlockId {
        let middle = self.add_block();
        let target = std::mem::replace(&mut self[edge].target, middle);
        let args = std::mem::take(&mut self[edge].args);
        self.blocks[middle].exit = Exit::Jump(Edge::certain(target, args));
        self.blocks[middle].exit_origin = self.blocks[edge.from].exit_origin;
        middle
    }

    /// Leads these edges into one block through a new block with parameters of the same types.
    pub fn add_forwarder(&mut self, target: BlockId, edges: &[EdgeId]) -> BlockId {
        let forwarder = self.add_block();
        let params = self.blocks[target].params.clone().into_iter();
        let args = params.map(|param| self.add_param(forwarder, self.types[param])).collect();
        self.blocks[forwarder].exit = Exit::Jump(Edge::certain(target, args));
        self.blocks[forwarder].exit_origin = self.blocks[target].exit_origin;
        edges.iter().for_each(|&edge| self[edge].target = forwarder);
        forwarder
    }

    /// Gives each edge its own copy of its target. Says whether there was any edge.
    pub fn copy_targets(&mut self, edges: &[EdgeId]) -> bool {
        for &edge in edges {
            let copy = self.blocks[self[edge].target].clone();
            self[edge].target = self.blocks.push(copy);
        }
        if !edges.is_empty() {
            self.restore_ssa();
        }
        !edges.is_empty()
    }

    /// Copies blocks as they are, so that [`Function::restore_ssa`] is due. Their edges to each other
    /// lead to the copies, which it returns in the same order.
    pub fn copy_blocks(&mut self, blocks: &[BlockId]) -> Vec<BlockId> {
        let copies: Vec<_> =
            blocks.iter().map(|&block| self.blocks.push(self.blocks[block].clone())).collect();
        for &copy in &copies {
            for edge in self.blocks[copy].exit.edges_mut() {
                edge.target = blocks
                    .iter()
                    .position(|&block| block == edge.target)
                    .map_or(edge.target, |at| copies[at]);
            }
        }
        copies
    }

    pub fn empty_unreachable(&mut self, cfg: &Cfg) {
        for (_, block) in self.blocks.iter_mut().filter(|(id, _)| !cfg.is_reachable(*id)) {
            *block = Block::default();
        }
    }

    /// Drops the unreachable blocks, and numbers blocks and values in reverse postorder. The
    /// result depends on the function's shape alone, not on its former numbers.
    pub fn compact(&mut self) {
        let order = reverse_postorder(self);
        let mut old = std::mem::take(&mut self.blocks);
        let old_types = std::mem::take(&mut self.types);
        let mut blocks = vec![self.entry(); old.len()];
        let mut values = vec![Value::from_u32(0); old_types.len()];
        self.blocks.reserve_exact(order.len());
        for id in order {
            let mut block = std::mem::take(&mut old[id]);
            let mut renumber = |value: &mut Value, values: &mut [Value]| {
                values[value.index()] = self.types.push(old_types[*value]);
                *value = values[value.index()];
            };
            block.params.iter_mut().for_each(|param| renumber(param, &mut values));
            for inst in &mut block.insts {
                inst.replace_uses(|value| values[value.index()]);
                inst.results.iter_mut().for_each(|result| renumber(result, &mut values));
            }
            block.exit.replace_uses(|value| values[value.index()]);
            blocks[id.index()] = self.blocks.push(block);
        }
        for edge in self.blocks.values_mut().flat_map(|block| block.exit.edges_mut()) {
            edge.target = blocks[edge.target.index()];
        }
    }
}

impl Default for Block {
    fn default() -> Block {
        let exit = Exit::Fault(Trap::Unreachable);
        Block { params: Vec::new(), insts: Vec::new(), exit, exit_origin: None }
    }
}

impl Block {
    /// Every value that the block reads, in order, edge arguments included.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.insts.iter().flat_map(|inst| inst.args.iter().copied()).chain(self.exit.uses())
    }

    /// Its parameters, then its results.
    pub fn definitions(&self) -> impl Iterator<Item = Value> {
        self.params.iter().chain(self.insts.iter().flat_map(|inst| &inst.results)).copied()
    }

    pub fn replace_uses(&mut self, mut replace: impl FnMut(Value) -> Value) {
        self.insts.iter_mut().for_each(|inst| inst.replace_uses(&mut replace));
        self.exit.replace_uses(replace);
    }
}

impl Inst {
    /// The opcode and the two operands, if it is a binary operation without an immediate.
    pub fn binary(&self) -> Option<(Opcode, Value, Value)> {
        match (&self.action, &self.args[..]) {
            (Action::Alu { alu, .. }, &[a, b]) => Some((alu.opcode, a, b)),
            _ => None,
        }
    }

    pub fn is_call(&self) -> bool {
        matches!(self.action, Action::Call(_))
    }

    pub fn is_store(&self) -> bool {
        matches!(self.action, Action::Store { .. })
    }

    pub fn is_access(&self) -> bool {
        matches!(self.action, Action::Load { .. } | Action::Store { .. })
    }

    /// Whether a run-time test has shown that this access cannot trap.
    pub fn is_in_bounds(&self) -> bool {
        self.stream.is_some_and(|stream| stream.is_whole)
    }

    pub fn may_trap(&self) -> bool {
        self.is_call()
            || (self.is_store() || self.action.faults_on_retiring()) && !self.is_in_bounds()
    }

    pub fn new(action: Action, args: &[Value], results: Values, origin: Option<Origin>) -> Inst {
        Inst { action, args: Values::from_slice(args), results, origin, stream: None }
    }

    pub fn replace_uses(&mut self, mut replace: impl FnMut(Value) -> Value) {
        self.args.iter_mut().for_each(|arg| *arg = replace(*arg));
    }
}

impl Exit {
    /// A branch whose two ways are equally likely.
    pub fn branch(condition: Value, ways: [(BlockId, Values); 2]) -> Exit {
        let edges = ways.map(|(target, args)| Edge { target, args, likelihood: 0.5 });
        Exit::Branch { condition, edges }
    }

    /// Its operands, then the arguments of its edges.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.operands().iter().chain(self.edges().iter().flat_map(|edge| &edge.args)).copied()
    }

    pub fn replace_uses(&mut self, mut replace: impl FnMut(Value) -> Value) {
        self.operands_mut().iter_mut().for_each(|value| *value = replace(*value));
        for edge in self.edges_mut() {
            edge.args.iter_mut().for_each(|arg| *arg = replace(*arg));
        }
    }
}

impl Edge {
    /// The edge of a jump.
    pub fn certain(target: BlockId, args: Values) -> Edge {
        Edge { target, args, likelihood: 1. }
    }
}
