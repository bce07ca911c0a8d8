//! Structured control flow becomes blocks and edges.

use super::body::Translator;
use super::error::Result;
use super::exceptions::Handlers;
use super::probes::Site;
use super::sections::value_type;
use crate::ssa::{BlockId, Edge, Exit, Value, Values};
use beltsim_machine::ops::{Trap, Type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wasmparser::{BlockType, BrTable, Operator};

type Types = SmallVec<[Type; 8]>;

/// A `block`, `loop` or `if`, or the function itself.
#[derive(Default)]
pub struct Frame {
    /// The height of the stack below its parameters.
    pub height: usize,
    /// What a branch to it passes.
    passes: Types,
    /// Where a branch to it leads. Except for a loop, the first such branch makes it.
    target: Option<BlockId>,
    is_loop: bool,
    /// The second arm of an `if` until it is entered, with the parameters.
    otherwise: Option<(BlockId, Values)>,
    /// Of a `try` or a `try_table`.
    pub handlers: Option<Handlers>,
    /// The exception that the current clause of a `try` has caught.
    pub caught: Option<Value>,
}

impl Frame {
    pub fn outermost(results: &[Type]) -> Frame {
        Frame { passes: results.into(), ..Frame::default() }
    }
}

impl Translator<'_> {
    /// Translates the operator if it is one of control, and says whether it is.
    pub fn control(&mut self, operator: &Operator) -> Result<bool> {
        match *operator {
            Operator::Else => self.enter_else(),
            Operator::End => self.end(0),
            Operator::Delegate { relative_depth } => self.end(relative_depth),
            Operator::Catch { tag_index } => self.enter_catch(Some(tag_index)),
            Operator::CatchAll => self.enter_catch(None),
            Operator::Block { .. }
            | Operator::Loop { .. }
            | Operator::If { .. }
            | Operator::Try { .. }
            | Operator::TryTable { .. }
                if self.block.is_none() =>
            {
                self.frames.push(Frame::default());
            }
            _ if self.block.is_none() => return Ok(false),
            Operator::Block { blockty } => self.enter_block(blockty, None),
            Operator::Try { blockty } => self.enter_block(blockty, Handlers::of(&[])),
            Operator::TryTable { ref try_table } => {
                self.size += try_table.catches.len();
                self.enter_block(try_table.ty, Handlers::of(&try_table.catches));
            }
            Operator::Throw { tag_index } => self.throw(tag_index),
            Operator::ThrowRef => self.throw_reference(),
            Operator::Rethrow { relative_depth } => self.rethrow(relative_depth),
            Operator::Loop { blockty } => {
                let offset = self.origin.map_or(0, |origin| origin.0);
                self.visit(Site(offset));
                let (passes, _) = self.block_type(blockty);
                let height = self.stack.len() - passes.len();
                self.loops += 1;
                self.frames.push(Frame { height, passes, is_loop: true, ..Frame::default() });
                let (header, args) = self.destination(0);
                self.leave(Exit::Jump(Edge::certain(header, args)));
                self.enter(header, height);
                self.visit(Site(offset + 1));
            }
            Operator::If { blockty } => self.enter_if(blockty),
            Operator::Br { relative_depth } => self.jump(relative_depth),
            Operator::Return => self.jump(self.frames.len() as u32 - 1),
            Operator::BrIf { relative_depth } => {
                let condition = self.pop();
                let next = self.function.add_block();
                let ways = [self.destination(relative_depth), (next, Values::new())];
                self.leave(Exit::branch(condition, ways));
                self.block = Some(next);
            }
            Operator::BrTable { ref targets } => self.branch_by_table(targets)?,
            Operator::Unreachable => self.leave(Exit::Fault(Trap::Unreachable)),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn block_type(&mut self, ty: BlockType) -> (Types, Types) {
        match ty {
            BlockType::Empty => Default::default(),
            BlockType::Type(ty) => (Types::new(), Types::from_slice(&[value_type(ty)])),
            BlockType::FuncType(index) => {
                let signature =
                    &self.module.interface.signatures[self.module.types[index as usize]];
                self.size += signature.params.len() + signature.results.len();
                (signature.params[..].into(), signature.results[..].into())
            }
        }
    }

    fn enter_block(&mut self, ty: BlockType, handlers: Option<Handlers>) {
        let (params, passes) = self.block_type(ty);
        let height = self.stack.len() - params.len();
        self.frames.push(Frame { height, passes, handlers, ..Frame::default() });
    }

    fn enter_if(&mut self, ty: BlockType) {
        let condition = self.pop();
        let (params, passes) = self.block_type(ty);
        let height = self.stack.len() - params.len();
        let arms = [self.function.add_block(), self.function.add_block()];
        self.leave(Exit::branch(condition, arms.map(|arm| (arm, Values::new()))));
        self.block = Some(arms[0]);
        let otherwise = Some((arms[1], self.stack[height..].into()));
        self.frames.push(Frame { height, passes, otherwise, ..Frame::default() });
    }

    fn enter_else(&mut self) {
        let frame = self.frames.last_mut().expect("the operator is valid");
        let height = frame.height;
        if let Some((arm, params)) = frame.otherwise.take() {
            self.jump(0);
            self.enter(arm, height);
            self.stack.extend(params);
        }
    }

    /// An exception that its handlers do not take skips so many frames around it.
    fn end(&mut self, skipped: u32) {
        self.enter_else();
        self.close_handlers(skipped);
        let frame = self.frames.last().expect("the operator is valid");
        let height = frame.height;
        if let Some(after) = frame.target.filter(|_| !frame.is_loop) {
            self.jump(0);
            self.enter(after, height);
        }
        if self.frames.len() == 1 {
            self.jump(0);
        }
        self.loops -= usize::from(self.frames.pop().is_some_and(|frame| frame.is_loop));
    }

    fn branch_by_table(&mut self, table: &BrTable) -> Result<()> {
        let index = self.pop();
        let mut edges = Vec::new();
        let mut edge_to_depth = FxHashMap::default();
        let mut cases = Vec::new();
        for depth in table.targets().chain([Ok(table.default())]) {
            cases.push(*edge_to_depth.entry(depth?).or_insert_with_key(|&depth| {
                let (target, args) = self.destination(depth);
                edges.push(Edge::certain(target, args));
                edges.len() as u32 - 1
            }));
        }
        self.size += cases.len();
        let likelihood = 1. / edges.len() as f32;
        edges.iter_mut().for_each(|edge| edge.likelihood = likelihood);
        self.leave(Exit::Table { index, cases, edges });
        Ok(())
    }

    /// The block and the arguments of a branch to the frame at this depth.
    fn destination(&mut self, depth: u32) -> (BlockId, Values) {
        let level = self.frames.len() - 1 - depth as usize;
        let Frame { passes, target, .. } = &mut self.frames[level];
        let target = *target.get_or_insert_with(|| {
            let block = self.function.add_block();
            for &ty in passes.iter() {
                self.function.add_param(block, ty);
            }
            block
        });
        self.size += passes.len();
        (target, self.stack[self.stack.len() - passes.len()..].into())
    }

    /// Ends the current block, if there is one, by a branch to the frame at this depth.
    pub fn jump(&mut self, depth: u32) {
        if self.block.is_none() {
            return;
        }
        if depth as usize == self.frames.len() - 1 {
            let results = &self.stack[self.stack.len() - self.frames[0].passes.len()..];
            self.size += results.len();
            return self.leave(Exit::Return(results.into()));
        }
        let (target, args) = self.destination(depth);
        self.leave(Exit::Jump(Edge::certain(target, args)));
    }

    pub fn leave(&mut self, exit: Exit) {
        let block = self.current();
        self.function.blocks[block].exit = exit;
        self.function.blocks[block].exit_origin = self.origin;
        self.block = None;
    }

    fn enter(&mut self, block: BlockId, height: usize) {
        self.block = Some(block);
        self.stack.truncate(height);
        self.stack.extend_from_slice(&self.function.blocks[block].params);
    }
}
