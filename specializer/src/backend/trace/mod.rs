//! Traces, as in Fisher's trace scheduling: the likeliest path from a label onward.
//!
//! **In:** where the trace starts, and what the trace before it left undone. **Out:** a [`Trace`],
//! which is a graph of the work on that path, and a [`Priority`] for its nodes.
//!
//! # Method
//! [`walk`] follows the likeliest edges up to a join, and lists the work in the order of the source.
//! [`depend`] drops what no exit needs and adds the edges of data, and [`effects`] those of memory,
//! calls and faults. [`priority`] then schedules the graph backward, to give each node a deadline.
//!
//! Work may sink below a side exit without compensation code: the exit starts a trace of its own,
//! which inherits whatever is undone. Work that rises above one is speculative, and gets a `check`.
//!
//! # Invariant
//! Every edge leads to a higher [`NodeId`], so that order is topological.
//!
//! # Example
//! `x = load p; if c goto L; y = x + 1; retn y` has the nodes `load`, its retirement, the exit to `L`,
//! `add` and the return. No edge joins the exit and the `add`, so either may come first.

mod demand;
mod depend;
mod effects;
mod faults;
mod priority;
mod walk;

pub use demand::Demand;
pub use faults::witnesses;
pub use priority::{Deadline, Outlook, Packing, Priority};

use crate::backend::code::{Cost, InFlight, Time};
use crate::backend::context::Context;
use crate::backend::labels::{Goal, Labels, Needs};
use crate::ssa::{BlockId, Edge, Inst, Value, Values};
use beltsim_machine::conasm::Origin;
use beltsim_machine::ops::{Action, Phase};
use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(u32);
entity_impl!(NodeId, "node");

/// A value's number within one trace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Local(u32);
entity_impl!(Local, "local");

#[derive(Clone, Copy, Debug)]
pub enum Work<'a> {
    Inst(&'a Inst),
    /// The retirement of a deferred load, which is scheduled apart from its issue.
    Retire(&'a Inst),
    /// Raises the fault of an operation that was issued in its speculative form.
    Check(&'a Inst),
    /// An index into the trace's exits.
    Exit(usize),
}

/// The rule for a node's time that comes on top of its dependences.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timing {
    Free,
    /// It is in a kernel's timetable.
    At(Time),
    /// It follows a kernel's branch back, and stays out of the timetable.
    From(Time),
    /// So many instructions before the branch into a kernel.
    Before(u32),
}

pub struct Node<'a> {
    pub work: Work<'a>,
    pub cost: Option<Cost>,
    pub timing: Timing,
    /// It is a load whose delay is decided later.
    pub deferred: bool,
    /// The index of the first exit after it in the source.
    pub segment: usize,
    /// It comes from the block that that exit leads to.
    pub aside: bool,
    /// It must run even if nothing reads its result.
    pub required: bool,
    /// An inst's check, if it has one.
    pub check: Option<NodeId>,
    /// The values that it keeps alive, and whether it would like each on the belt.
    pub uses: SmallVec<[(Local, bool); 3]>,
    /// Each with the number of instructions that it waits. They have higher ids.
    pub successors: SmallVec<[(NodeId, u32); 4]>,
    pub predecessors: u32,
    /// Its earliest instruction, given what was in flight when the trace began.
    pub release: Time,
}

pub enum Route<'a> {
    /// Waits until the goal has all that it needs.
    Direct(Goal<'a>),
    /// Leaves as soon as it can, for a new trace that finishes what is undone. If nothing is, and
    /// the edge leads to a goal, it goes straight there.
    Side(&'a Edge, Option<Goal<'a>>),
    Table {
        cases: &'a [u32],
        edges: &'a [Edge],
    },
}

pub struct Exit<'a> {
    pub node: NodeId,
    pub route: Route<'a>,
    /// The predicate or the index.
    pub operand: Option<Value>,
    /// What it cannot leave without having on the belt.
    pub reads: Values,
    pub when: Option<bool>,
    /// The chance that the trace gets this far, and that it leaves here.
    pub reached: f32,
    pub taken: f32,
    pub origin: Option<Origin>,
    /// What its goal needs, if it has one.
    pub needs: Needs,
    /// The results of the work that is offered from behind it.
    pub aside: Values,
}

#[derive(Clone, Copy)]
pub enum Entrance<'a> {
    Root(BlockId),
    Edge(&'a Edge),
}

/// Where a trace begins, and what the trace before it left.
#[derive(Clone)]
pub struct Start<'a> {
    pub from: Entrance<'a>,
    pub time: Time,
    /// Work from before the side exit that is still to do.
    pub undone: Vec<Work<'a>>,
    /// The results of this trace's first block that were issued before the side exit.
    pub hoisted: Values,
}

pub struct Trace<'a> {
    pub nodes: PrimaryMap<NodeId, Node<'a>>,
    pub exits: Vec<Exit<'a>>,
    pub values: PrimaryMap<Local, Tracked>,
    pub locals: FxHashMap<Value, Local>,
}

/// A value that the trace reads or keeps.
#[derive(Default)]
pub struct Tracked {
    /// The node that drops it, if that is in this trace.
    pub producer: Option<NodeId>,
    pub uses: u32,
    /// The nodes that would like it on the belt, in the order of the source.
    pub wanted_by: SmallVec<[NodeId; 4]>,
}

impl<'a> Trace<'a> {
    /// With `defer`, loads get a `Retire` node, which directly follows their `Inst` node.
    pub fn build(
        cx: &Context<'a>,
        labels: &Labels,
        start: &Start<'a>,
        flights: &[InFlight],
        defer: bool,
    ) -> Trace<'a> {
        let path = walk::walk(cx, labels, start);
        depend::graph(cx, path, start.time, flights, defer)
    }

    /// The `Retire` node of a deferred load.
    pub fn retirement(&self, issue: NodeId) -> Option<NodeId> {
        let next = NodeId::from_u32(issue.as_u32() + 1);
        matches!(self.nodes.get(next)?.work, Work::Retire(_)).then_some(next)
    }

    /// The values that must be on the belt when a node is issued.
    pub fn operands(&self, node: NodeId) -> &[Value] {
        match self.nodes[node].work {
            Work::Inst(inst) => &inst.args,
            Work::Check(inst) => &inst.results,
            Work::Retire(_) => &[],
            Work::Exit(index) => &self.exits[index].reads,
        }
    }

    /// Whether it starts with the kernel of a pipelined loop.
    pub fn is_kernel(&self) -> bool {
        matches!(self.nodes[NodeId::from_u32(0)].timing, Timing::At(_))
    }

    /// Whether the node reads, in this trace, every value that it would like on the belt.
    pub fn reads_for_sure(&self, node: NodeId) -> bool {
        match self.nodes[node].work {
            Work::Exit(index) => matches!(self.exits[index].route, Route::Direct(_)),
            _ => true,
        }
    }
}

impl<'a> Work<'a> {
    pub fn results(self) -> &'a [Value] {
        match self {
            Work::Inst(inst) | Work::Retire(inst) => &inst.results,
            Work::Check(_) | Work::Exit(_) => &[],
        }
    }

    fn cost(self) -> Option<Cost> {
        match self {
            Work::Inst(inst) => Some(Cost::of(&inst.action)),
            Work::Retire(_) => None,
            Work::Check(_) => Some(Cost::of(&Action::Check)),
            Work::Exit(_) => Some(Cost::EXIT),
        }
    }

    pub fn phase(self) -> Phase {
        match self {
            Work::Inst(inst) => inst.action.phase(),
            Work::Retire(_) => Phase::Op,
            Work::Check(_) | Work::Exit(_) => Phase::Writer,
        }
    }
}

impl Exit<'_> {
    /// The chance that it is taken, once it is reached.
    pub fn chance(&self) -> f32 {
        self.taken / self.reached
    }
}

impl<'a> Route<'a> {
    pub fn goal(&self) -> Option<Goal<'a>> {
        match *self {
            Route::Direct(goal) => Some(goal),
            Route::Side(_, goal) => goal,
            Route::Table { .. } => None,
        }
    }

    /// The edges that may start new traces.
    pub fn sides(&self) -> &'a [Edge] {
        match *self {
            Route::Direct(_) => &[],
            Route::Side(edge, _) => std::slice::from_ref(edge),
            Route::Table { edges, .. } => edges,
        }
    }
}
