//! Scheduling the exits of a trace, and what each leaves for the code behind it.

use super::list::Scheduler;
use crate::backend::code::{Cost, Op, Time};
use crate::backend::labels::{Goal, Supply};
use crate::backend::place::{Handover, Manner};
use crate::backend::trace::{Entrance, NodeId, Route, Start, Work};
use crate::backend::tuning::WORTH_PREPARING;
use crate::ssa::{Value, Values};
use beltsim_machine::conasm::Label;
use beltsim_machine::ops::Action;
use cranelift_entity::EntityRef;

pub struct Departure<'a> {
    pub time: Time,
    /// Its index on the sheet.
    pub op: usize,
    pub leads: Leads<'a>,
}

pub enum Leads<'a> {
    /// To a label, a caller or a fault.
    Goal(Option<Supply>),
    /// To new traces, which the operation's targets number from zero.
    Sides(Vec<Start<'a>>, Handover),
    /// Until its instruction is closed.
    Undecided { to_goal: bool },
}

impl<'a> Scheduler<'_, 'a> {
    pub(super) fn try_exit(&mut self, index: usize) -> bool {
        let exit = &self.trace.exits[index];
        let at_goal = match exit.route {
            Route::Direct(goal) => self.try_goal(index, goal, Manner::Insistent),
            Route::Side(_, Some(goal)) if self.owes_nothing(index) => {
                self.try_goal(index, goal, Manner::Polite)
            }
            _ => None,
        };
        let op = at_goal.or_else(|| {
            let action = match exit.route {
                Route::Direct(_) => return None,
                Route::Side(..) => Action::Branch { when: exit.when, target: Label::new(0) },
                Route::Table { cases, .. } => {
                    Action::Table(cases.iter().map(|&case| Label::from_u32(case)).collect())
                }
            };
            let op = Op::new(action, exit.operand.as_slice(), &[]);
            let loads =
                self.undecided.iter().filter(|&&load| self.trace.nodes[load].segment <= index);
            self.placer.admit_exit(op, loads.count(), &self.demand)
        });
        let Some(op) = op else {
            let direct = matches!(exit.route, Route::Direct(_));
            if self.placer.state.sheet.fits(Cost::EXIT)
                && (!direct || self.placer.has_saved(&exit.needs))
            {
                self.fetch_for(&exit.reads);
            }
            return false;
        };
        let time = self.now();
        let Op { note, chance, .. } = &mut self.placer.state.sheet.ops[op].1;
        *chance = exit.chance();
        (note.origin, note.bound) = (exit.origin, Some(self.outlook.bounds[index]));
        let leads = Leads::Undecided { to_goal: at_goal.is_some() };
        self.departures.push(Departure { time, op, leads });
        if exit.chance() > 0.5 {
            self.placer.state.sheet.cooler_from = time + 1;
        }
        self.finish(exit.node, Some(time));
        self.head_for_next_label();
        true
    }

    fn try_goal(&mut self, index: usize, goal: Goal, manner: Manner) -> Option<usize> {
        let exit = &self.trace.exits[index];
        if manner == Manner::Polite && !self.is_shortcut_cheap(index) {
            return None;
        }
        self.placer.save(&exit.needs, &self.demand, manner);
        let action = match goal {
            Goal::Label(edge) => {
                let ready = self.placer.has_saved(&exit.needs);
                let target = self.cx.labels[edge.target]?;
                (ready && self.placer.is_timely(edge.target, &exit.needs)).then_some(())?;
                Action::Branch { when: exit.when, target }
            }
            Goal::Return(_) => Action::Return { when: exit.when },
            Goal::Fault(trap) => Action::Fault(trap),
        };
        let mut op = Op::new(action, exit.operand.as_slice(), &[]);
        op.args.extend_from_slice(&exit.needs.riders);
        let op = self.placer.admit(op, false, &self.demand, manner).ok()?;
        self.hand_over(index, op);
        if exit.chance() >= 0.5 {
            self.placer.save_if_free(&exit.needs.better_saved, &self.demand);
        }
        Some(op)
    }

    /// Whether a side exit should try for its goal, sooner than leave the rest to a new block.
    fn is_shortcut_cheap(&self, index: usize) -> bool {
        let exit = &self.trace.exits[index];
        let is_at_hand = |&rider: &Value| {
            self.placer.state.is_present(rider) || self.cx.selected.floating[rider].is_some()
        };
        let is_ready =
            exit.needs.riders.iter().all(is_at_hand) && self.placer.has_saved(&exit.needs);
        let is_likely = exit.chance() >= WORTH_PREPARING;
        self.placer.state.sheet.fits(Cost::EXIT)
            && (is_ready || is_likely && self.appointment(exit.node).is_none())
    }

    /// Whether nothing from before this exit can still fault.
    fn owes_nothing(&self, index: usize) -> bool {
        let now = self.now();
        self.unfinished_before(index).all(|id| !self.trace.nodes[id].required)
            && self
                .placer
                .state
                .flights
                .iter()
                .all(|flight| flight.due == now || !flight.pending.can_fault())
    }

    pub(super) fn unfinished_before(&self, index: usize) -> impl Iterator<Item = NodeId> {
        let before = self.trace.nodes.keys().take(self.trace.exits[index].node.index());
        before.filter(|&id| !self.nodes[id].finished)
    }

    pub(super) fn head_for_next_label(&mut self) {
        if let Some(exit) = self.trace.exits.get(self.departures.len()) {
            let direct = matches!(exit.route, Route::Direct(_));
            self.placer.head_for(if direct { &exit.needs.saved } else { &[] });
        }
    }

    /// Completes the exits of the instruction just closed.
    pub(super) fn depart(&mut self) {
        let now = self.now();
        while self.passed < self.departures.len() {
            let index = self.passed;
            let exit = &self.trace.exits[index];
            let to_goal =
                matches!(self.departures[index].leads, Leads::Undecided { to_goal: true });
            self.departures[index].leads = match exit.route.goal().filter(|_| to_goal) {
                Some(Goal::Label(edge)) => Leads::Goal(self.labels.supply(
                    edge.target,
                    &self.placer.state.spilled.stored,
                    now,
                )),
                Some(_) => Leads::Goal(None),
                None => self.fork(index),
            };
            self.passed += 1;
            self.demand.consume(exit.node);
            self.demand.confirm(exit.node);
            self.cancel_unneeded(index);
        }
    }

    fn fork(&mut self, index: usize) -> Leads<'a> {
        for load in self.undecided.clone() {
            if self.trace.nodes[load].segment <= index {
                self.retire_soon(load);
            }
        }
        let exit = &self.trace.exits[index];
        let undone = self.unfinished_before(index).map(|id| &self.trace.nodes[id]);
        let undone = undone.filter(|node| !node.aside && !matches!(node.work, Work::Retire(_)));
        let undone: Vec<Work> = undone.map(|node| node.work).collect();
        let offered = (0..exit.node.index()).rev().map(NodeId::new);
        let offered = offered.take_while(|&id| self.trace.nodes[id].aside);
        let issued = offered.filter(|&id| self.nodes[id].op.is_some());
        let hoisted: Values =
            issued.flat_map(|id| self.trace.nodes[id].work.results()).copied().collect();
        let time = self.now() + 1;
        let edges = exit.route.sides();
        let left = std::iter::repeat_n((undone, hoisted), edges.len());
        let starts = edges.iter().zip(left).map(|(edge, (undone, hoisted))| Start {
            from: Entrance::Edge(edge),
            time,
            undone,
            hoisted,
        });
        let may_compact = !matches!(exit.route, Route::Table { .. });
        Leads::Sides(starts.collect(), self.placer.fork(&self.demand, may_compact))
    }

    /// A load that is in flight at a side exit must have its delay settled.
    fn retire_soon(&mut self, load: NodeId) {
        let Some(retire) = self.trace.retirement(load) else { return };
        let due = self.nodes[retire].earliest.max(self.now() + 1);
        self.placer.fix_due(self.trace.nodes[load].work.results()[0], due);
        self.set_delay(load, due);
        self.demand.consume(retire);
        self.finish(retire, Some(due));
    }

    /// Drops the work that only the exits so far would have needed.
    fn cancel_unneeded(&mut self, index: usize) {
        for id in (0..self.trace.exits[index].node.index()).rev().map(NodeId::new) {
            let node = &self.trace.nodes[id];
            if self.nodes[id].finished || node.required {
                continue;
            }
            if node.work.results().iter().all(|&result| !self.demand.is_live(result)) {
                let load = NodeId::new(id.index().saturating_sub(1));
                if matches!(node.work, Work::Retire(_)) && self.nodes[load].finished {
                    self.retire_soon(load);
                } else {
                    self.cancel(id);
                }
            }
        }
    }
}
