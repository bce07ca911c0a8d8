//! A schedule as the allocators see it: SSA again, in which a variable is written at the moment
//! when it starts to need a register.
//!
//! A value of the schedule becomes a new variable at each label and at each fill. The exception
//! to SSA is a result that is in flight across a loop's label. It cannot change its register
//! there, so all its iterations are one variable.

use super::Unfit;
use crate::backend::allocate::{Group, Step, Steps};
use crate::backend::code::{Ebb, Entry, Op, Schedule};
use crate::ssa::Value;
use beltsim_machine::conasm::Label;
use beltsim_machine::config::Machine;
use beltsim_machine::ops::{Action, Phase};
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Variable(u32);
entity_impl!(Variable, "variable");

#[derive(Clone, Copy)]
pub struct About {
    pub value: Value,
    /// The block that writes it.
    pub block: Label,
    /// Its operation can go if nothing reads it: it has no effect, and cannot fault.
    pub is_pure: bool,
    /// The arrival of a loop whose register it has, because it is that or is handed to that.
    pub arrives_as: Option<Variable>,
}

/// The variables of a block, in step with its parameters, arrivals and operations.
#[derive(Clone, Default)]
pub struct BlockVariables {
    pub is_root: bool,
    pub params: Vec<Variable>,
    pub arrivals: Vec<Variable>,
    pub ops: Vec<OpVariables>,
}

#[derive(Clone, Default)]
pub struct OpVariables {
    pub args: Group<Variable>,
    pub results: Group<Variable>,
}

/// A branch's argument and its label's parameter.
#[derive(Clone, Copy)]
pub struct Pass {
    pub argument: Variable,
    pub param: Variable,
    pub frequency: f32,
}

#[derive(Default)]
pub struct Variables {
    pub about: PrimaryMap<Variable, About>,
    pub blocks: SecondaryMap<Label, BlockVariables>,
    /// Only branches to side blocks appear as such. The others just read their arguments.
    pub steps: Steps<Variable>,
    pub passes: Vec<Pass>,
    /// Each call's block, the index of the first step after its reads, and how often it runs.
    pub calls: Vec<(Label, usize, f32)>,
    /// The arguments and results of calls and returns, each with its place in its list.
    pub listed: Vec<(Variable, u16)>,
    /// Each tree in turn, and each block before its side blocks.
    pub order: Vec<Label>,
}

impl Variables {
    pub fn of(schedule: &Schedule, machine: &Machine, unfit: &mut Unfit) -> Variables {
        let mut variables = Variables { order: schedule.depth_first(), ..Variables::default() };
        for (label, block) in schedule.blocks.iter().filter(|(_, b)| b.entry == Entry::Join) {
            let params = block.params.iter().map(|&value| variables.add(value, label, false));
            let params = params.collect();
            let arrivals = block.arrivals.iter().map(|&(v, ..)| variables.add(v, label, false));
            let arrivals: Vec<_> = arrivals.collect();
            arrivals.iter().for_each(|&own| variables.about[own].arrives_as = Some(own));
            variables.blocks[label] =
                BlockVariables { is_root: true, params, arrivals, ops: Vec::new() };
        }
        let mut current = SecondaryMap::new();
        for label in variables.order.clone() {
            let (variables, current, flights) = (&mut variables, &mut current, Vec::new());
            Walk {
                schedule,
                machine,
                variables,
                current,
                label,
                flights,
                frequency: schedule.blocks[label].frequency,
                unfit,
            }
            .block();
        }
        variables
    }

    fn add(&mut self, value: Value, block: Label, is_pure: bool) -> Variable {
        self.about.push(About { value, block, is_pure, arrives_as: None })
    }

    /// The variable that stands for this one in the steps.
    pub fn shared(&self, mut variable: Variable) -> Variable {
        while let Some(arrival) = self.about[variable].arrives_as.filter(|&a| a != variable) {
            variable = arrival;
        }
        variable
    }

    /// For each variable, those that a branch passes it to or from, the most frequent first.
    pub fn partners(&self) -> SecondaryMap<Variable, Group<Variable>> {
        let mut passes = self.passes.clone();
        passes.sort_by(|a, b| b.frequency.total_cmp(&a.frequency));
        let mut partners = SecondaryMap::<Variable, Group<Variable>>::new();
        for Pass { argument, param, .. } in passes {
            partners[argument].push(param);
            partners[param].push(argument);
        }
        partners
    }
}

struct Unlanded {
    value: Value,
    variable: Variable,
    due: usize,
    /// A side block has received it. It has been written since, to keep its register free.
    forked: bool,
}

struct Walk<'a> {
    schedule: &'a Schedule,
    machine: &'a Machine,
    variables: &'a mut Variables,
    current: &'a mut SecondaryMap<Value, Option<Variable>>,
    label: Label,
    flights: Vec<Unlanded>,
    /// How often control gets this far.
    frequency: f32,
    unfit: &'a mut Unfit,
}

impl Walk<'_> {
    fn block(&mut self) {
        let block = &self.schedule.blocks[self.label];
        self.enter(block);
        for (index, ops) in block.instructions.iter().enumerate() {
            let in_phase = |phase| ops.iter().filter(move |op| op.action.phase() == phase);
            self.at_once(in_phase(Phase::Reader));
            for op in in_phase(Phase::Op) {
                let (value, variable) = (op.results[0], self.issue(op).results[0]);
                let due = op.due(index, self.machine);
                self.flights.push(Unlanded { value, variable, due, forked: false });
            }
            self.land(index);
            in_phase(Phase::Call).for_each(|call| self.at_once([call]));
            self.at_once(in_phase(Phase::Pick));
            in_phase(Phase::Writer).for_each(|op| self.writer(op, block));
        }
    }

    fn enter(&mut self, block: &Ebb) {
        let BlockVariables { is_root, params, arrivals, .. } = &self.variables.blocks[self.label];
        for (&value, &variable) in block.params.iter().zip(params) {
            self.current[value] = Some(variable);
        }
        for (&(value, due, _), &variable) in block.arrivals.iter().zip(arrivals) {
            self.flights.push(Unlanded { value, variable, due: due as usize, forked: !is_root });
        }
        if *is_root {
            self.write(params[..].into());
        }
    }

    fn step(&mut self, step: Step<Variable>) {
        self.variables.steps[self.label].push(step);
    }

    fn write(&mut self, variables: Group<Variable>) {
        if !variables.is_empty() {
            self.step(Step::Write(variables));
        }
    }

    fn read(&mut self, variables: Group<Variable>, only_for: Option<Variable>) {
        if !variables.is_empty() {
            self.step(Step::Read { variables, only_for });
        }
    }

    fn holder(&self, value: Value) -> Variable {
        self.current[value].expect("the scheduler keeps each operand in a register")
    }

    fn issue(&mut self, op: &Op) -> OpVariables {
        let is_pure = matches!(op.action.phase(), Phase::Reader | Phase::Op | Phase::Pick)
            && !op.action.faults_on_retiring();
        let args: Group<_> = op.args.iter().map(|&arg| self.holder(arg)).collect();
        let results: Group<_> =
            op.results.iter().map(|&v| self.variables.add(v, self.label, is_pure)).collect();
        self.read(args.clone(), results.first().copied().filter(|_| is_pure));
        if matches!(op.action, Action::Call(_) | Action::Return { .. }) {
            let predicates = usize::from(matches!(op.action, Action::Return { when: Some(_) }));
            let lists =
                [&args[predicates..], &results[..]].map(|list| list.iter().copied().zip(0..));
            self.variables.listed.extend(lists.into_iter().flatten());
        }
        if let Action::Call(_) = op.action {
            self.variables.calls.push((
                self.label,
                self.variables.steps[self.label].len(),
                self.frequency,
            ));
        } else if op.action.is_exit() {
            self.frequency *= 1.0 - op.chance;
        }
        let issued = OpVariables { args, results };
        self.variables.blocks[self.label].ops.push(issued.clone());
        issued
    }

    /// Operations that all read before any of them writes.
    fn at_once<'o>(&mut self, ops: impl IntoIterator<Item = &'o Op>) {
        let results: Group<_> = ops.into_iter().flat_map(|op| self.issue(op).results).collect();
        for &result in &results {
            self.current[self.variables.about[result].value] = Some(result);
        }
        self.write(results);
    }

    fn land(&mut self, index: usize) {
        let (mut fresh, mut forked) = (Group::new(), Group::new());
        for flight in self.flights.extract_if(.., |flight| flight.due == index) {
            let variable = self.variables.shared(flight.variable);
            self.current[flight.value] = Some(variable);
            if flight.forked { &mut forked } else { &mut fresh }.push(variable);
        }
        self.write(fresh);
        self.read(forked, None);
    }

    fn writer(&mut self, op: &Op, block: &Ebb) {
        let Some(&target) = op.targets().first() else {
            self.issue(op);
            return;
        };
        if self.variables.blocks[target].is_root {
            return self.join(op, target, block.frequency);
        }
        let mut newly_forked = Group::new();
        let mut arrivals = Vec::new();
        for &value in &op.handed {
            let index = self.flight_of(value);
            let flight = &mut self.flights[index];
            let variable = self.variables.shared(flight.variable);
            if variable != flight.variable {
                self.unfit.push(self.variables.about[variable].block);
            }
            newly_forked.extend((!std::mem::replace(&mut flight.forked, true)).then_some(variable));
            arrivals.push(variable);
        }
        self.write(newly_forked);
        self.issue(op);
        self.read(arrivals[..].into(), None);
        let mut sides = op.targets().to_vec();
        sides.sort();
        sides.dedup();
        for side in sides {
            let params = self.schedule.blocks[side].params.iter().map(|&v| self.holder(v));
            let (params, arrivals) = (params.collect(), arrivals.clone());
            self.variables.blocks[side] = BlockVariables { params, arrivals, ..Default::default() };
            self.step(Step::Branch(side));
        }
    }

    fn join(&mut self, branch: &Op, target: Label, frequency: f32) {
        let args = self.issue(branch).args;
        let Variables { blocks, passes, .. } = &mut *self.variables;
        let pairs = args.iter().rev().zip(blocks[target].params.iter().rev());
        passes.extend(pairs.map(|(&argument, &param)| Pass { argument, param, frequency }));

        for (index, &value) in branch.handed.iter().enumerate() {
            let flight = &self.flights[self.flight_of(value)];
            let handed = self.variables.shared(flight.variable);
            let arrival = self.variables.shared(self.variables.blocks[target].arrivals[index]);
            let lands_here = flight.due < self.schedule.blocks[self.label].instructions.len();
            let about = &mut self.variables.about[handed];
            let is_taken = about.arrives_as.is_some() && about.block != target;
            if handed != arrival
                && (flight.forked || is_taken || lands_here && self.label != target)
            {
                self.unfit.push(target);
                continue;
            }
            (about.arrives_as, about.is_pure) = (Some(arrival), false);
        }
    }

    fn flight_of(&self, value: Value) -> usize {
        let index = self.flights.iter().position(|flight| flight.value == value);
        index.expect("a branch hands on only what is in flight")
    }
}
