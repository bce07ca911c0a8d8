//! List scheduling of one trace: fills each instruction with the most urgent work that is ready
//! and that the belt admits.

use super::exit::Departure;
use super::strategy::Strategy;
use crate::backend::code::{Op, Time};
use crate::backend::context::Context;
use crate::backend::labels::Labels;
use crate::backend::place::{Caution, Manner, Placer, Refusal};
use crate::backend::trace::{
    Deadline, Demand, Node, NodeId, Outlook, Priority, Timing, Trace, Work,
};
use crate::backend::tuning::{LOAD_LEAD, READY_WINDOW, READY_WINDOW_PER_SLOT, WORTH_SPECULATING};
use crate::ssa::Inst;
use beltsim_machine::conasm::Reason;
use beltsim_machine::ops::Action;
use cranelift_entity::PrimaryMap;

/// One trace, and what is known about it before any of it is scheduled.
pub struct Problem<'c, 'a> {
    pub cx: &'c Context<'a>,
    pub labels: &'c Labels,
    pub trace: &'c Trace<'a>,
    pub outlook: &'c Outlook,
}

pub struct Scheduler<'c, 'a> {
    pub(super) cx: &'c Context<'a>,
    pub(super) labels: &'c Labels,
    pub(super) trace: &'c Trace<'a>,
    pub(super) outlook: &'c Outlook,
    pub(super) priority: &'c Priority,
    pub(super) strategy: Strategy,
    pub(super) placer: Placer<'c>,
    pub(super) demand: Demand<'c>,
    pub(super) nodes: PrimaryMap<NodeId, State>,
    /// The first unfinished nodes in order of priority, and how many have entered this window.
    pub(super) window: Vec<NodeId>,
    entered: usize,
    /// The deadline of the most urgent work, or the present if that is earlier. It stands for the
    /// present once the schedule has slipped.
    pub(super) front: Deadline,
    /// An urgent operation of this instruction lacks operands, and has fetched for itself.
    pub(super) blocked: bool,
    /// The deferred loads whose delays are open.
    pub(super) undecided: Vec<NodeId>,
    /// How many exits lie in earlier instructions.
    pub(super) passed: usize,
    /// The instruction that will branch into a kernel, once that is settled.
    pub(super) launch: Option<Time>,
    pub(super) departures: Vec<Departure<'a>>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct State {
    /// Predecessors that are not finished.
    waiting: u32,
    pub earliest: Time,
    pub finished: bool,
    /// Its index on the sheet, once it is issued.
    pub op: Option<usize>,
}

impl State {
    fn is_ready(&self, now: Time) -> bool {
        self.waiting == 0 && self.earliest <= now && !self.finished
    }
}

impl<'c, 'a> Scheduler<'c, 'a> {
    pub fn new(
        problem: &Problem<'c, 'a>,
        priority: &'c Priority,
        strategy: Strategy,
        mut placer: Placer<'c>,
    ) -> Scheduler<'c, 'a> {
        let &Problem { cx, labels, trace, outlook } = problem;
        if trace.nodes.values().all(|node| node.timing == Timing::Free) {
            placer.state.sheet.limit_exu(strategy.slots);
        }
        let unstarted = |node: &Node| State {
            waiting: node.predecessors,
            earliest: node.release,
            ..State::default()
        };
        Scheduler {
            cx,
            labels,
            trace,
            outlook,
            priority,
            strategy,
            placer,
            demand: Demand::new(trace, priority),
            nodes: trace.nodes.values().map(unstarted).collect(),
            window: Vec::with_capacity(trace.nodes.len()),
            entered: 0,
            front: 0,
            blocked: false,
            undecided: Vec::new(),
            passed: 0,
            launch: None,
            departures: Vec::with_capacity(trace.exits.len()),
        }
    }

    /// Gives up if a value is lost or nothing moves, which `Caution::Utmost` rules out.
    pub fn run(mut self) -> Option<(Placer<'c>, Vec<Departure<'a>>)> {
        // The instructions that have neither finished a node nor waited for a result.
        let mut idle = 0;
        self.head_for_next_label();
        loop {
            let is_stuck = idle > self.cx.machine.latency.load as usize + 4;
            let progressed =
                self.fill_instruction(is_stuck || self.placer.caution == Caution::Utmost);
            if self.has_missed_appointment() {
                return None;
            }
            self.placer.close(&self.demand)?;
            self.depart();
            if self.passed == self.trace.exits.len() {
                return Some((self.placer, self.departures));
            }
            idle =
                if progressed { 0 } else { idle + usize::from(!self.placer.state.awaits_result()) };
            if idle > self.patience() {
                return None;
            }
            self.placer.advance();
        }
    }

    pub(super) fn now(&self) -> Time {
        self.placer.state.sheet.now()
    }

    /// More instructions than it can take to spill and fill all that the next exit needs.
    fn patience(&self) -> usize {
        let (machine, needs) = (self.cx.machine, &self.trace.exits[self.passed].needs);
        let chores = (machine.operands() + needs.saved.len() + 4) * 4;
        chores * (machine.latency.spill + machine.latency.load + 2) as usize
    }

    /// Returns whether any node was finished. If `narrow`, only the most urgent is tried, so that
    /// nothing competes with it for the belt.
    fn fill_instruction(&mut self, narrow: bool) -> bool {
        self.refill_window();
        let elapsed = (self.now() - self.placer.state.sheet.start) as Deadline;
        self.front = elapsed.min(self.priority.deadline[self.window[0]]);
        self.demand.horizon =
            self.front.max(self.priority.deadline[self.window[0]]) + self.strategy.horizon;
        self.blocked = false;
        self.try_launch();
        let narrow = narrow && self.appointment(self.window[0]).is_none();
        let (mut progressed, mut is_first) = (false, true);
        let now = self.now();
        for index in 0..self.window.len() {
            let id = self.window[index];
            if self.nodes[id].is_ready(now) && self.is_due(id) {
                if self.lacks_station(id) {
                    // What it waits for is urgent in its place.
                    progressed |= is_first && self.free_station();
                    continue;
                }
                let is_urgent = is_first || self.appointment(id).is_some();
                progressed |=
                    self.slack(id, is_urgent).is_some_and(|slack| self.try_node(id, slack));
            } else if index > 0 {
                continue;
            }
            is_first = false;
            if narrow || self.departures.len() == self.trace.exits.len() {
                return progressed;
            }
        }
        self.look_ahead();
        progressed
    }

    /// The last station goes only to a load that will free it without waiting for others.
    fn lacks_station(&self, id: NodeId) -> bool {
        self.trace.nodes[id].deferred
            && self.trace.retirement(id).is_some_and(|retire| {
                self.placer.state.free_stations() <= usize::from(self.nodes[retire].waiting > 1)
            })
    }

    /// Retires a load that is ready, though its result is not needed yet.
    fn free_station(&mut self) -> bool {
        let retirements = self.undecided.iter().filter_map(|&load| self.trace.retirement(load));
        let ready = retirements.filter(|&retire| self.nodes[retire].is_ready(self.now()));
        let soonest = ready.min_by_key(|&retire| self.priority.deadline[retire]);
        soonest.is_some_and(|retire| self.try_node(retire, 0))
    }

    fn refill_window(&mut self) {
        self.window.retain(|&id| !self.nodes[id].finished);
        let slots = &self.cx.machine.slots;
        let size = READY_WINDOW + READY_WINDOW_PER_SLOT * (slots.exu + slots.flow) as usize;
        while self.window.len() < size && self.entered < self.priority.order.len() {
            let id = self.priority.order[self.entered];
            self.entered += 1;
            if !self.nodes[id].finished {
                self.window.push(id);
            }
        }
    }

    /// How many instructions early a ready node would be, if it has a slot and is worth one.
    fn slack(&self, id: NodeId, is_urgent: bool) -> Option<Deadline> {
        let Node { work, cost, deferred, .. } = self.trace.nodes[id];
        match work {
            Work::Exit(_) => return Some(0),
            _ if cost.is_some_and(|cost| !self.placer.state.sheet.fits(cost)) => return None,
            _ if is_urgent || matches!(work, Work::Check(_)) => return Some(0),
            _ => {}
        }
        let slack = self.priority.deadline[id] - self.front;
        let lead = if deferred { LOAD_LEAD } else { self.strategy.lead };
        let reached = self.trace.exits[self.departures.len()].reached;
        (slack <= lead && self.outlook.chance[id] >= WORTH_SPECULATING * reached).then_some(slack)
    }

    fn try_node(&mut self, id: NodeId, slack: Deadline) -> bool {
        let work = self.trace.nodes[id].work;
        if let Work::Exit(index) = work {
            return self.try_exit(index);
        }
        let manner = if slack > 0 { Manner::Polite } else { Manner::Insistent };
        if slack > 0 && self.would_crowd(id) {
            return false;
        }
        self.demand.consume(id);
        let outcome = match work {
            Work::Inst(inst) => self.issue(id, inst, manner),
            Work::Retire(inst) => self.retire(id, inst, manner),
            Work::Check(inst) => {
                let mut check = Op::new(Action::Check, &inst.results, &[]);
                check.note.origin = inst.origin;
                self.placer.admit(check, false, &self.demand, manner).map(|_| ())
            }
            Work::Exit(_) => unreachable!("exits are tried above"),
        };
        match outcome {
            Ok(()) => self.finish(id, Some(self.now())),
            Err(refusal) => {
                self.demand.restore(id);
                if refusal == Refusal::Operands && slack <= 0 {
                    self.fetch_for(self.trace.operands(id));
                }
            }
        }
        outcome.is_ok()
    }

    /// Whether issuing a node early would add to a belt that is already full enough.
    fn would_crowd(&mut self, id: NodeId) -> bool {
        let node = &self.trace.nodes[id];
        let results = if node.deferred { 0 } else { node.work.results().len() };
        let operands = self.trace.operands(id).iter();
        let added =
            results + operands.filter(|&&value| !self.placer.state.is_present(value)).count();
        if added == 0 {
            return false;
        }
        let (before, limit) = (self.placer.state.pressure(&self.demand), self.strategy.pressure);
        if before + added <= limit {
            return false;
        }
        self.demand.consume(id);
        let after = self.placer.state.pressure(&self.demand) + added;
        self.demand.restore(id);
        after > before.max(limit)
    }

    fn issue(&mut self, id: NodeId, inst: &Inst, manner: Manner) -> Result<(), Refusal> {
        let node = &self.trace.nodes[id];
        let mut op = Op::new(inst.action.clone(), &inst.args, &inst.results);
        op.note.origin = inst.origin;
        let hoisted = node.aside || node.segment > self.passed;
        if hoisted {
            op.action.speculate();
        }
        match &mut op.action {
            Action::Load { delay, .. } => *delay = self.cx.machine.latency.load as u16,
            Action::Fill { .. } | Action::Spill(_) => {
                op.note.reason = Some(Reason::Convention);
            }
            _ => {}
        }
        let spare = self.cx.machine.retire_stations as usize / 4;
        if node.deferred && manner == Manner::Polite && self.placer.state.free_stations() <= spare {
            return Err(Refusal::NoSlot);
        }
        self.nodes[id].op = Some(self.placer.admit(op, node.deferred, &self.demand, manner)?);
        self.undecided.extend(node.deferred.then_some(id));
        if let Some(check) = node.check.filter(|_| !hoisted) {
            self.cancel(check);
        }
        Ok(())
    }

    fn retire(&mut self, id: NodeId, inst: &Inst, manner: Manner) -> Result<(), Refusal> {
        if !self.placer.retire(inst.results[0], &self.demand, manner) {
            return Err(Refusal::NoSlot);
        }
        self.set_delay(NodeId::from_u32(id.as_u32() - 1), self.now());
        Ok(())
    }

    /// Decides when a deferred load retires.
    pub(super) fn set_delay(&mut self, load: NodeId, due: Time) {
        self.undecided.retain(|&other| other != load);
        let Some(index) = self.nodes[load].op else { return };
        let (issued, op) = &mut self.placer.state.sheet.ops[index];
        if let Action::Load { delay, .. } = &mut op.action {
            *delay = u16::try_from(due - *issued + 1).unwrap_or(u16::MAX);
        }
    }

    /// Lets a node's successors follow it. Without a time, it never ran.
    pub(super) fn finish(&mut self, id: NodeId, time: Option<Time>) {
        self.nodes[id].finished = true;
        self.demand.confirm(id);
        for &(next, wait) in &self.trace.nodes[id].successors {
            let state = &mut self.nodes[next];
            state.waiting -= 1;
            state.earliest = state.earliest.max(time.map_or(0, |time| time + wait));
        }
    }

    pub(super) fn cancel(&mut self, id: NodeId) {
        self.demand.consume(id);
        self.finish(id, None);
    }
}
