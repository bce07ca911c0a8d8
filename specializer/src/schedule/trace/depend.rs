//! The dependences between the work of a trace.

use super::walk::{Item, Path};
use super::{Local, Node, NodeId, Route, Timing, Trace, Tracked, Work};
use crate::Transform;
use crate::place::Flight;
use crate::schedule::context::Context;
use crate::schedule::sheet::Time;
use crate::ssa::{Inst, Value};
use beltsim_machine::conasm::Pending;
use beltsim_machine::ops::{Action, Phase};
use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Accesses further apart than this are ordered without asking whether they overlap.
const ALIAS_WINDOW: usize = 40;

type Uses = SmallVec<[(Local, bool); 3]>;

pub fn graph<'a>(
    cx: &Context<'a>,
    path: Path<'a>,
    start: Time,
    flights: &[Flight],
    defer: bool,
) -> Trace<'a> {
    let trace = Trace {
        nodes: PrimaryMap::with_capacity(path.items.len() + 8),
        exits: path.exits,
        values: PrimaryMap::new(),
        locals: FxHashMap::default(),
    };
    let mut graph = Graph { cx, trace, start, flights, defer, order: Order::default() };
    for (item, uses) in graph.needed(path.items).into_iter().rev() {
        graph.add(item, uses);
    }
    graph.trace
}

struct Graph<'c, 'a> {
    cx: &'c Context<'a>,
    trace: Trace<'a>,
    start: Time,
    flights: &'c [Flight],
    defer: bool,
    order: Order<'a>,
}

/// A node, and how many instructions after its own it takes effect.
type Done = (NodeId, u32);

/// What later work must wait for.
#[derive(Default)]
struct Order<'a> {
    exit: Option<NodeId>,
    segment: usize,
    /// The last call, or transfer of an argument through frame memory.
    barrier: Option<NodeId>,
    stores: Vec<(NodeId, &'a Inst)>,
    loads: Vec<(Done, &'a Inst)>,
    global_write: Option<NodeId>,
    global_reads: Vec<NodeId>,
    /// Must be issued before the next exit.
    before_exit: Vec<NodeId>,
    /// May still fault, so must finish before a call or the end of the tree.
    owed: Vec<Done>,
}

/// Whether it does more than give a result.
fn has_effect(action: &Action) -> bool {
    matches!(action, Action::Fill { .. }) || matches!(action.phase(), Phase::Call | Phase::Writer)
}

impl<'a> Graph<'_, 'a> {
    fn is_required(&self, item: &Item) -> bool {
        match item.work {
            _ if item.aside => false,
            Work::Inst(Inst { action, .. }) => {
                has_effect(action)
                    || action.faults_on_retiring()
                    || !self.cx.allows(Transform::Simplify) && item.timing == Timing::Free
            }
            _ => true,
        }
    }

    /// The items whose effects or results matter, last first, each with the values that it uses.
    fn needed(&mut self, items: Vec<Item<'a>>) -> Vec<(Item<'a>, Uses)> {
        let mut needed = Vec::with_capacity(items.len());
        let mut values = Vec::new();
        for item in items.into_iter().rev() {
            values.clear();
            match item.work {
                Work::Inst(inst) | Work::Retire(inst) => {
                    let used = inst.results.iter().any(|v| self.trace.locals.contains_key(v));
                    if !used && !self.is_required(&item) {
                        continue;
                    }
                    values.extend(inst.args.iter().map(|&arg| (arg, true)));
                }
                Work::Check(inst) => values.push((inst.results[0], true)),
                Work::Exit(index) => self.kept_by_exit(index, &mut values),
            }
            let uses = values.iter().map(|&(value, wanted)| (self.count_use(value), wanted));
            let uses = uses.collect();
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
        let likely = exit.taken >= 0.2 * exit.reached;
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
                    let needs = cx.liveness.across(cx.selected, edge);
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
        if has_effect(&inst.action) || !self.cx.allows(Transform::Speculate) {
            self.after_exit(node);
        }
        if required {
            self.order.before_exit.push(node);
        }
        match inst.action {
            // The timetable orders these, and a load that is handed on retires after everything.
            Action::Load { .. } if is_timed || is_handed => {}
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
        loads.retain(|&((retire, delay), load)| {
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
        let order = &mut self.order;
        let mut before: Vec<Done> = order.loads.drain(..).map(|(done, _)| done).collect();
        before.append(&mut order.owed);
        let last = [order.barrier, order.global_write.take(), order.stores.pop().map(|s| s.0)];
        before
            .extend(last.into_iter().flatten().chain(order.global_reads.drain(..)).map(|n| (n, 0)));
        order.stores.clear();
        order.barrier = Some(node);
        for (earlier, delay) in before {
            self.edge(earlier, node, delay + self.effect_gap(earlier, node));
        }
        self.after_flights(node, |pending| {
            pending.can_fault() || matches!(pending, Pending::Load { .. })
        });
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
            let needs: Vec<Value> = self.trace.exits[index].needs.values().collect();
            needs.into_iter().for_each(|value| self.read(node, value));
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
            let sees = phase > work.phase() || (phase, work.phase()) == (Phase::Call, Phase::Call);
            self.edge(producer, node, latency - u32::from(sees));
        } else if let Some(flight) = self.flights.iter().find(|flight| flight.value == value) {
            self.release(node, flight.due + u32::from(phase <= Phase::Op));
        }
    }

    fn after_flights(&mut self, node: NodeId, matters: impl Fn(Pending) -> bool) {
        let last = self.flights.iter().filter(|f| matters(f.pending)).map(|f| f.due).max();
        let early_phase = self.trace.nodes[node].work.phase() <= Phase::Op;
        self.release(node, last.map_or(0, |due| due + u32::from(early_phase)));
    }

    fn release(&mut self, node: NodeId, time: Time) {
        let release = &mut self.trace.nodes[node].release;
        *release = time.max(*release);
    }

    /// Every effect of an instruction comes before its branches.
    fn after_exit(&mut self, node: NodeId) {
        if let Some(exit) = self.order.exit {
            self.edge(exit, node, 1);
        }
    }

    fn after(&mut self, earlier: Option<NodeId>, node: NodeId) {
        if let Some(earlier) = earlier {
            self.edge(earlier, node, self.effect_gap(earlier, node));
        }
    }

    /// Effects can share an instruction if their phases are in order.
    fn effect_gap(&self, earlier: NodeId, later: NodeId) -> u32 {
        u32::from(self.trace.nodes[earlier].work.phase() > self.trace.nodes[later].work.phase())
    }

    fn edge(&mut self, from: NodeId, to: NodeId, wait: u32) {
        self.trace.nodes[from].successors.push((to, wait));
        self.trace.nodes[to].predecessors += 1;
    }
}
