//! The dependences between the work of a trace.

use super::effects::{Order, has_effect};
use super::walk::{Item, Path};
use super::{Local, Node, NodeId, Route, Timing, Trace, Tracked, Work};
use crate::Transform;
use crate::backend::code::{InFlight, Time};
use crate::backend::context::Context;
use crate::backend::tuning::WORTH_KEEPING;
use crate::ssa::{Inst, Value};
use beltsim_machine::conasm::Pending;
use beltsim_machine::ops::{Action, Phase};
use cranelift_entity::PrimaryMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

type Uses = SmallVec<[(Local, bool); 3]>;

pub fn graph<'a>(
    cx: &Context<'a>,
    path: Path<'a>,
    start: Time,
    flights: &[InFlight],
    defer: bool,
) -> Trace<'a> {
    let carried = path.exits.iter().map(|exit| exit.needs.saved.len()).max().unwrap_or(0);
    let values = path.items.len() + carried + cx.machine.operands();
    let trace = Trace {
        nodes: PrimaryMap::with_capacity(path.items.len() * 3 / 2 + 1),
        exits: path.exits,
        values: PrimaryMap::with_capacity(values),
        locals: FxHashMap::with_capacity_and_hasher(values, FxBuildHasher),
    };
    let mut graph = Graph { cx, trace, start, flights, defer, order: Order::default() };
    for (item, uses) in graph.needed(path.items).into_iter().rev() {
        graph.add(item, uses);
    }
    graph.trace
}

pub struct Graph<'c, 'a> {
    pub cx: &'c Context<'a>,
    pub trace: Trace<'a>,
    start: Time,
    flights: &'c [InFlight],
    defer: bool,
    pub order: Order<'a>,
}

impl<'a> Graph<'_, 'a> {
    fn is_required(&self, item: &Item) -> bool {
        match item.work {
            _ if item.aside => false,
            Work::Inst(Inst { action, .. }) => {
                has_effect(action)
                    || item.is_overdue
                    || action.faults_on_retiring()
                    || !self.cx.allows(Transform::Simplify) && item.timing == Timing::Free
            }
            _ => true,
        }
    }

    /// The items whose effects or results matter, last first, each with the values that it uses.
    fn needed(&mut self, items: Vec<Item<'a>>) -> Vec<(Item<'a>, Uses)> {
        let mut needed = Vec::with_capacity(items.len());
        let mut kept = Vec::new();
        for item in items.into_iter().rev() {
            let mut uses = Uses::new();
            match item.work {
                Work::Inst(inst) | Work::Retire(inst) => {
                    let used = inst.results.iter().any(|v| self.trace.locals.contains_key(v));
                    if !used && !self.is_required(&item) {
                        continue;
                    }
                    inst.args.iter().for_each(|&arg| uses.push((self.count_use(arg), true)));
                }
                Work::Check(inst) => uses.push((self.count_use(inst.results[0]), true)),
                Work::Exit(index) => {
                    kept.reserve(self.trace.locals.capacity());
                    self.kept_by_exit(index, &mut kept);
                    uses.extend(kept.drain(..).map(|(v, wanted)| (self.count_use(v), wanted)));
                }
            }
            needed.push((item, uses));
        }
        needed
    }

    fn count_use(&mut self, value: Value) -> Local {
        let Trace { values, locals, .. } = &mut self.trace;
        let local = *locals.entry(value).or_insert_with(|| values.push(Tracked::default()));
        values[local].uses += 1;
        local
    }

    fn kept_by_exit(&self, index: usize, kept: &mut Vec<(Value, bool)>) {
        let (cx, exit) = (self.cx, &self.trace.exits[index]);
        kept.extend(exit.operand.map(|operand| (operand, true)));
        let likely = exit.chance() >= WORTH_KEEPING;
        match exit.route {
            Route::Direct(_) | Route::Side(_, Some(_)) => {
                let wanted = likely || matches!(exit.route, Route::Direct(_));
                let needs = &exit.needs;
                kept.extend(needs.riders.iter().map(|&value| (value, wanted)));
                kept.extend(needs.handed.iter().map(|&(value, _)| (value, false)));
                kept.extend(needs.saved.iter().map(|&(value, _)| (value, false)));
            }
            _ => {
                kept.extend(exit.aside.iter().map(|&value| (value, true)));
                let soon = cx.machine.operands() as u32;
                for edge in exit.route.sides() {
                    let needs = cx.liveness.across(cx.function, edge);
                    kept.extend(needs.map(|(value, far)| (value, likely && far <= soon)));
                }
                if exit.route.sides().len() > 1 {
                    kept.sort_unstable_by_key(|&(value, wanted)| (value, !wanted));
                    kept.dedup_by_key(|&mut (value, _)| value);
                }
            }
        }
    }

    fn add(&mut self, item: Item<'a>, uses: Uses) {
        let node = self.node(item.work, item.aside, self.is_required(&item), uses);
        self.trace.nodes[node].timing = item.timing;
        match item.work {
            Work::Inst(inst) | Work::Retire(inst) => self.add_inst(node, inst),
            Work::Check(inst) => {
                self.read(node, inst.results[0]);
                self.after_exit(node);
                self.after(self.order.barrier, node);
                self.order.owed.push((node, 0));
                if let Some(issue) = self.issuer(inst.results[0]) {
                    self.trace.nodes[issue].check = Some(node);
                }
            }
            Work::Exit(index) => self.add_exit(node, index),
        }
    }

    fn node(&mut self, work: Work<'a>, aside: bool, required: bool, uses: Uses) -> NodeId {
        let id = self.trace.nodes.next_key();
        for &(local, _) in uses.iter().filter(|&&(_, wanted)| wanted) {
            self.trace.values[local].wanted_by.push(id);
        }
        self.trace.nodes.push(Node {
            work,
            cost: work.cost(),
            timing: Timing::Free,
            deferred: false,
            segment: self.order.segment,
            aside,
            required,
            check: None,
            uses,
            successors: SmallVec::new(),
            predecessors: 0,
            release: self.start,
        })
    }

    fn add_inst(&mut self, node: NodeId, inst: &'a Inst) {
        let Node { aside, required, timing, .. } = self.trace.nodes[node];
        let is_timed = matches!(timing, Timing::At(_));
        let is_load = matches!(inst.action, Action::Load { .. });
        let handed = &self.trace.exits[self.order.segment].needs.handed;
        let is_handed = handed.iter().any(|(value, _)| inst.results.contains(value));
        self.trace.nodes[node].deferred = is_load && !is_timed && (self.defer || is_handed);
        inst.args.iter().for_each(|&arg| self.read(node, arg));
        let mut done = (node, inst.action.latency(self.cx.machine) - 1);
        if self.trace.nodes[node].deferred && !is_handed {
            let retire = self.node(Work::Retire(inst), aside, required, Uses::new());
            self.trace.nodes[retire].timing = timing;
            self.edge(node, retire, done.1);
            done = (retire, 0);
        }
        for local in inst.results.iter().filter_map(|result| self.trace.locals.get(result)) {
            self.trace.values[*local].producer = Some(done.0);
        }
        self.order_inst(node, inst, done, is_timed || is_handed);
    }

    fn add_exit(&mut self, node: NodeId, index: usize) {
        self.trace.exits[index].node = node;
        self.after(self.order.exit, node);
        for earlier in std::mem::take(&mut self.order.before_exit) {
            self.edge(earlier, node, 0);
        }
        if let Some(operand) = self.trace.exits[index].operand {
            self.read(node, operand);
        }
        if let Route::Direct(_) = self.trace.exits[index].route {
            let needs = std::mem::take(&mut self.trace.exits[index].needs);
            needs.values().for_each(|value| self.read(node, value));
            self.trace.exits[index].needs = needs;
            for (earlier, delay) in std::mem::take(&mut self.order.owed) {
                self.edge(earlier, node, delay);
            }
            self.after_flights(node, Pending::can_fault);
            self.order_handed(node, index);
        }
        self.order.exit = Some(node);
        self.order.segment += 1;
    }

    /// A branch into a kernel finds its results in flight as the kernel's own branch leaves them.
    /// Loads can name their delays to suit, but arithmetic must be issued at exactly that time.
    fn order_handed(&mut self, exit: NodeId, index: usize) {
        let handed = self.trace.exits[index].needs.handed.clone();
        let is_kernel = matches!(self.trace.nodes[exit].timing, Timing::At(_));
        let is_exact =
            handed.iter().any(|(_, arrival)| matches!(arrival.pending, Pending::Value { .. }));
        let mut before: Option<(NodeId, u32)> = None;
        for (value, arrival) in handed {
            let Some(node) = self.issuer(value) else { continue };
            self.edge(node, exit, arrival.lead);
            if let Some((earlier, _)) = before.filter(|&(_, due)| due == arrival.due && !is_kernel)
            {
                self.edge(earlier, node, 0);
            }
            before = Some((node, arrival.due));
            if is_exact && !is_kernel {
                self.trace.nodes[node].timing = Timing::Before(arrival.lead);
                self.trace.nodes[exit].timing = Timing::Before(0);
            }
        }
    }

    /// The node that issues a value's operation.
    fn issuer(&self, value: Value) -> Option<NodeId> {
        let producer = self.trace.values[*self.trace.locals.get(&value)?].producer?;
        let deferred = matches!(self.trace.nodes[producer].work, Work::Retire(_));
        Some(NodeId::from_u32(producer.as_u32() - u32::from(deferred)))
    }

    fn read(&mut self, node: NodeId, value: Value) {
        let phase = self.trace.nodes[node].work.phase();
        if let Some(producer) = self.trace.values[self.trace.locals[&value]].producer {
            let work = self.trace.nodes[producer].work;
            let latency = match work {
                Work::Inst(inst) => inst.action.latency(self.cx.machine),
                _ => 1,
            };
            self.edge(producer, node, self.cx.rules.distance(work.phase(), latency, phase));
        } else if let Some(flight) = self.flights.iter().find(|flight| flight.value == value) {
            self.release(node, flight.due + self.cx.rules.gap(Phase::Op, phase));
        }
    }

    pub(super) fn after_flights(&mut self, node: NodeId, matters: impl Fn(Pending) -> bool) {
        let last = self.flights.iter().filter(|f| matters(f.pending)).map(|f| f.due).max();
        let early_phase = self.trace.nodes[node].work.phase() <= Phase::Op;
        self.release(node, last.map_or(0, |due| due + u32::from(early_phase)));
    }

    fn release(&mut self, node: NodeId, time: Time) {
        let release = &mut self.trace.nodes[node].release;
        *release = time.max(*release);
    }

    /// Every effect of an instruction comes before its branches.
    pub(super) fn after_exit(&mut self, node: NodeId) {
        if let Some(exit) = self.order.exit {
            self.edge(exit, node, 1);
        }
    }

    pub(super) fn after(&mut self, earlier: Option<NodeId>, node: NodeId) {
        if let Some(earlier) = earlier {
            self.edge(earlier, node, self.effect_gap(earlier, node));
        }
    }

    /// Effects can share an instruction if their phases are in order.
    pub(super) fn effect_gap(&self, earlier: NodeId, later: NodeId) -> u32 {
        u32::from(self.trace.nodes[earlier].work.phase() > self.trace.nodes[later].work.phase())
    }

    pub(super) fn edge(&mut self, from: NodeId, to: NodeId, wait: u32) {
        self.trace.nodes[from].successors.push((to, wait));
        self.trace.nodes[to].predecessors += 1;
    }
}
