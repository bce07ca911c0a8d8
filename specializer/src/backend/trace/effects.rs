//! The order of the effects in a trace: memory, globals, calls, faults and exits.

use super::depend::Graph;
use super::{Node, NodeId, Timing};
use crate::Transform;
use crate::backend::tuning::ALIAS_WINDOW;
use crate::ssa::Inst;
use beltsim_machine::conasm::Pending;
use beltsim_machine::ops::{Action, Phase};
use smallvec::SmallVec;

type List<T> = SmallVec<[T; 8]>;

/// A node, and how many instructions after its own it takes effect.
type Done = (NodeId, u32);

/// What later work must wait for.
#[derive(Default)]
pub struct Order<'a> {
    pub exit: Option<NodeId>,
    pub segment: usize,
    /// The last call, or transfer of an argument through frame memory.
    pub barrier: Option<NodeId>,
    stores: List<(NodeId, &'a Inst)>,
    loads: List<(Done, &'a Inst)>,
    global_write: Option<NodeId>,
    global_reads: List<NodeId>,
    /// Must be issued before the next exit.
    pub before_exit: List<NodeId>,
    /// May still fault, so must finish before a call or the end of the tree.
    pub owed: List<Done>,
}

/// Whether it does more than give a result.
pub fn has_effect(action: &Action) -> bool {
    matches!(action, Action::Fill { .. }) || matches!(action.phase(), Phase::Call | Phase::Writer)
}

impl<'a> Graph<'_, 'a> {
    /// A load `is_placed` if a timetable orders it, or if it is handed on and so retires after
    /// everything.
    pub(super) fn order_inst(&mut self, node: NodeId, inst: &'a Inst, done: Done, is_placed: bool) {
        let Node { aside, required, .. } = self.trace.nodes[node];
        if has_effect(&inst.action) || !self.cx.rules.speculation {
            self.after_exit(node);
        }
        if required {
            self.order.before_exit.push(node);
        }
        match inst.action {
            Action::Load { .. } if is_placed => {}
            Action::Load { .. } => self.order_load(done, inst, aside),
            Action::Store { .. } => self.order_store(node, inst),
            Action::Call(_) | Action::Fill { .. } | Action::Spill(_) => self.order_barrier(node),
            Action::GetGlobal(_) | Action::MemorySize => {
                self.after(self.order.barrier, node);
                self.after(self.order.global_write, node);
                self.order.global_reads.push(node);
            }
            Action::SetGlobal(_) => {
                self.after(self.order.barrier, node);
                self.after(self.order.global_write, node);
                for read in std::mem::take(&mut self.order.global_reads) {
                    self.edge(read, node, 0);
                }
                self.order.global_write = Some(node);
            }
            Action::Check => {
                self.after(self.order.barrier, node);
                self.order.owed.push(done);
            }
            _ if inst.action.faults_on_retiring() => self.after(self.order.barrier, node),
            _ => {}
        }
        if inst.action.faults_on_retiring() && !aside {
            self.order.owed.push(done);
        }
    }

    fn may_overlap(&self, a: &Inst, b: &Inst) -> bool {
        !self.cx.allows(Transform::Disambiguate) || self.cx.aliases.may_overlap(a, b)
    }

    /// Stores keep their order, so a load waits only for the last one that may overlap it.
    fn order_load(&mut self, done: Done, load: &'a Inst, aside: bool) {
        let mut stores = self.order.stores.iter().rev().enumerate();
        let store = stores.find(|&(age, &(_, s))| age >= ALIAS_WINDOW || self.may_overlap(s, load));
        self.after(store.map(|(_, &(node, _))| node).or(self.order.barrier), done.0);
        if !aside {
            self.order.loads.push((done, load));
        }
    }

    fn order_store(&mut self, node: NodeId, store: &'a Inst) {
        self.after(self.order.stores.last().map(|&(node, _)| node).or(self.order.barrier), node);
        let mut loads = std::mem::take(&mut self.order.loads);
        let mut remaining = loads.len();
        loads.retain(|&mut ((retire, delay), load)| {
            remaining -= 1;
            let ordered = remaining >= ALIAS_WINDOW || self.may_overlap(store, load);
            if ordered {
                self.edge(retire, node, delay);
            }
            !ordered
        });
        self.order.loads = loads;
        self.order.stores.push((node, store));
        if !matches!(self.trace.nodes[node].timing, Timing::At(_)) {
            self.after_flights(node, |pending| matches!(pending, Pending::Load { .. }));
        }
    }

    fn order_barrier(&mut self, node: NodeId) {
        let loads = std::mem::take(&mut self.order.loads).into_iter().map(|(done, _)| done);
        for (earlier, delay) in loads.chain(std::mem::take(&mut self.order.owed)) {
            self.edge(earlier, node, delay + self.effect_gap(earlier, node));
        }
        let order = &mut self.order;
        let last_store = order.stores.drain(..).next_back().map(|(store, _)| store);
        for earlier in [order.barrier.replace(node), order.global_write.take(), last_store] {
            self.after(earlier, node);
        }
        while let Some(read) = self.order.global_reads.pop() {
            self.after(Some(read), node);
        }
        self.after_flights(node, |pending| {
            pending.can_fault() || matches!(pending, Pending::Load { .. })
        });
    }
}
