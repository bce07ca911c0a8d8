//! Choosing the blocks of a trace, and listing its work in the order of the source.

use super::faults::witnesses;
use super::{Entrance, Exit, NodeId, Route, Start, Timing, Work};
use crate::Transform;
use crate::backend::context::Context;
use crate::backend::labels::{Goal, Labels};
use crate::backend::tuning::{
    MOST_EXITS, MOST_HOISTED, MOST_UNDONE, WORTH_HOISTING, WORTH_WAITING,
};
use crate::ssa::{self, BlockId, Edge, Inst, Value, Values};
use beltsim_machine::conasm::Origin;
use beltsim_machine::ops::Action;
use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use std::cell::LazyCell;

pub struct Item<'a> {
    pub work: Work<'a>,
    pub aside: bool,
    /// It has been put off with so much else that it may not pass another exit.
    pub is_overdue: bool,
    pub timing: Timing,
}

#[derive(Default)]
pub struct Path<'a> {
    pub items: Vec<Item<'a>>,
    pub exits: Vec<Exit<'a>>,
}

pub fn walk<'a>(cx: &Context<'a>, labels: &Labels, start: &Start<'a>) -> Path<'a> {
    let mut walk = Walk {
        cx,
        labels,
        path: Path::default(),
        reached: 1.0,
        origin: None,
        timetable: [].iter(),
        untimed: Timing::Free,
    };
    if let Entrance::Root(root) = start.from
        && let Some(kernel) = &cx.selected.kernels[root]
    {
        (walk.timetable, walk.untimed) = (kernel.timetable.iter(), Timing::From(kernel.interval));
    }
    start.undone.iter().for_each(|&work| walk.push(work));
    let is_overdue = start.undone.len() > MOST_UNDONE;
    walk.path.items.iter_mut().for_each(|item| item.is_overdue = is_overdue);
    let mut next = match start.from {
        Entrance::Root(block) => Some(block),
        Entrance::Edge(edge) => walk.follow(edge),
    };
    let mut hoisted = &start.hoisted[..];
    while let Some(block) = next {
        walk.add_insts(block, std::mem::take(&mut hoisted));
        next = walk.add_exit(block);
    }
    walk.path
}

struct Walk<'c, 'a> {
    cx: &'c Context<'a>,
    labels: &'c Labels,
    path: Path<'a>,
    reached: f32,
    origin: Option<Origin>,
    /// What is left of it, if the trace starts with a kernel.
    timetable: std::slice::Iter<'a, u32>,
    untimed: Timing,
}

impl<'a> Walk<'_, 'a> {
    fn push(&mut self, work: Work<'a>) {
        let timing = self.timetable.next().map_or(self.untimed, |&time| Timing::At(time));
        self.path.items.push(Item { work, aside: false, is_overdue: false, timing });
    }

    fn add_insts(&mut self, id: BlockId, hoisted: &[Value]) {
        let block = &self.cx.function.blocks[id];
        let guarded = !self.path.exits.is_empty() && self.cx.rules.speculation;
        let witnesses = LazyCell::new(|| witnesses(self.cx.selected, block));
        self.path.items.reserve(block.insts.len() + 2);
        for (index, inst) in block.insts.iter().enumerate() {
            let done = inst.results.first().is_some_and(|result| hoisted.contains(result));
            if !done && !self.cx.selected.floats(inst) {
                self.push(Work::Inst(inst));
            }
            if (guarded || done) && inst.action.faults_on_retiring() && witnesses[index].is_some() {
                self.push(Work::Check(inst));
            }
        }
    }

    /// Returns the block that the trace goes on to.
    fn add_exit(&mut self, id: BlockId) -> Option<BlockId> {
        let block = &self.cx.function.blocks[id];
        self.origin = block.exit_origin.or(self.origin);
        match &block.exit {
            ssa::Exit::Jump(edge) => return self.follow(edge),
            ssa::Exit::Branch { condition, edges } => {
                return self.branch(*condition, edges, block.exit.likeliest()?);
            }
            ssa::Exit::Table { index, cases, edges } => {
                self.exit(Route::Table { cases, edges }, Some(*index), None, 1.0);
            }
            ssa::Exit::Return(values) => self.finish(Route::Direct(Goal::Return(values))),
            ssa::Exit::Fault(trap) => self.finish(Route::Direct(Goal::Fault(*trap))),
        }
        None
    }

    fn branch(&mut self, condition: Value, edges: &'a [Edge; 2], hot: usize) -> Option<BlockId> {
        // A likely edge that leaves the tree is taken by this branch, and not by a second one.
        let side = if self.goal(&edges[hot]).is_some() { hot } else { 1 - hot };
        let edge = &edges[side];
        let route = match self.goal(edge) {
            Some(goal)
                if edge.likelihood >= WORTH_WAITING
                    && (side == hot || self.timetable.len() == 0) =>
            {
                Route::Direct(goal)
            }
            Some(goal) if !self.cx.allows(Transform::ExtendBlocks) => Route::Direct(goal),
            Some(goal) => Route::Side(edge, Some(goal)),
            None => {
                self.hoist_from(edge);
                Route::Side(edge, None)
            }
        };
        self.exit(route, Some(condition), Some(side == 0), edge.likelihood);
        let onward = &edges[1 - side];
        if self.path.exits.len() < MOST_EXITS {
            return self.follow(onward);
        }
        self.finish(Route::Side(onward, None));
        None
    }

    fn follow(&mut self, edge: &'a Edge) -> Option<BlockId> {
        if self.cx.labels[edge.target].is_none() {
            return Some(edge.target);
        }
        self.finish(Route::Direct(Goal::Label(edge)));
        None
    }

    /// Where an edge ends up, if no work lies on the way.
    fn goal(&self, mut edge: &'a Edge) -> Option<Goal<'a>> {
        while self.cx.labels[edge.target].is_none() {
            let block = &self.cx.function.blocks[edge.target];
            match &block.exit {
                _ if !block.insts.is_empty() => return None,
                ssa::Exit::Jump(next) => edge = next,
                ssa::Exit::Return(values) => return Some(Goal::Return(values)),
                _ => return None,
            }
        }
        Some(Goal::Label(edge))
    }

    /// Offers the first operations behind a side exit to slots that would stay empty.
    fn hoist_from(&mut self, edge: &Edge) {
        let leads = self.cx.function.blocks[edge.target].exit.edges();
        let is_timed = self.timetable.len() > 0
            || leads.iter().any(|next| self.cx.selected.kernels[next.target].is_some());
        if edge.likelihood < WORTH_HOISTING || is_timed || !self.cx.rules.speculation {
            return;
        }
        let mut stays = SmallVec::<[Value; 16]>::new();
        let mut memory_changed = false;
        let insts: &'a [Inst] = &self.cx.function.blocks[edge.target].insts;
        for inst in insts.iter().take(MOST_HOISTED) {
            let movable = match inst.action {
                Action::Call(_) => break,
                Action::Alu { .. } | Action::Pick => true,
                Action::Load { .. } => !memory_changed,
                _ => false,
            };
            memory_changed |= inst.is_store();
            if movable && !inst.args.iter().any(|arg| stays.contains(arg)) {
                self.path.items.push(Item {
                    work: Work::Inst(inst),
                    aside: true,
                    is_overdue: false,
                    timing: self.untimed,
                });
            } else {
                stays.extend_from_slice(&inst.results);
            }
        }
    }

    fn finish(&mut self, route: Route<'a>) {
        self.exit(route, None, None, 1.0);
    }

    fn exit(&mut self, route: Route<'a>, operand: Option<Value>, when: Option<bool>, chance: f32) {
        let offered = self.path.items.iter().rev().take_while(|item| item.aside);
        let aside = offered.flat_map(|item| item.work.results()).copied().collect();
        let needs = route.goal().map(|goal| self.labels.needs(self.cx, goal)).unwrap_or_default();
        self.push(Work::Exit(self.path.exits.len()));
        let (reached, origin) = (self.reached, self.origin);
        let taken = reached * chance;
        self.reached = (reached - taken).max(reached * 1e-3).max(1e-20);
        let mut reads = Values::from_slice(operand.as_slice());
        if matches!(route, Route::Direct(_)) {
            reads.extend_from_slice(&needs.riders);
        }
        self.path.exits.push(Exit {
            node: NodeId::new(0),
            route,
            operand,
            reads,
            when,
            reached,
            taken,
            origin,
            needs,
            aside,
        });
    }
}
