//! Rewriting a loop into a prologue and a kernel.
//!
//! A value keeps its name for the iteration whose effects the kernel is running, so the code after
//! the exits is unchanged. For each iteration that it runs ahead, the kernel gains a parameter.

use super::Plan;
use super::cycle::Cycle;
use super::graph::{Graph, Step, ahead};
use crate::backend::select::{Arrival, Kernel, Selected};
use crate::ssa::{Block, Edge, Exit, Function, Inst, Value, Values};
use beltsim_machine::conasm::Pending;
use beltsim_machine::config::Machine;
use beltsim_machine::ops::{Action, Slot};
use rustc_hash::FxHashMap;

/// An instruction that runs ahead.
struct Early {
    inst: Inst,
    time: i32,
    ahead: u32,
    /// Its result in the kernel, from the current iteration up to the one that it computes.
    in_kernel: Vec<Value>,
    /// The same in the prologue, without the last.
    in_prologue: Vec<Value>,
}

struct Names {
    early: Vec<Early>,
    index: FxHashMap<Value, usize>,
    /// Each parameter of the header, with its first value and what the branch back passes for it.
    params: FxHashMap<Value, (Value, Value)>,
}

impl Names {
    /// The name of a value of the iteration so many after the current one.
    fn of(&self, mut value: Value, mut iteration: u32, in_kernel: bool) -> Value {
        while let Some(&(first, passed)) = self.params.get(&value) {
            if iteration == 0 {
                return if in_kernel { value } else { first };
            }
            (value, iteration) = (passed, iteration - 1);
        }
        match self.index.get(&value).map(|&index| &self.early[index]) {
            Some(early) if in_kernel => early.in_kernel[iteration as usize],
            Some(early) => early.in_prologue[iteration as usize],
            None => value,
        }
    }

    fn instance(&self, early: &Early, iteration: u32, in_kernel: bool) -> Inst {
        let mut inst = early.inst.clone();
        inst.replace_uses(|value| self.of(value, iteration, in_kernel));
        inst.results[0] = self.of(inst.results[0], iteration, in_kernel);
        inst
    }

    /// The results that are in flight at the kernel's label, in the order in which they retire,
    /// and the instruction of the prologue that launches each.
    fn in_flight(
        &self,
        by_stage: &[&Early],
        interval: u32,
        machine: &Machine,
    ) -> (Vec<Arrival>, Vec<Inst>) {
        let mut flying = Vec::new();
        for early in by_stage {
            let Some(pending) = Pending::of(&early.inst.action) else { continue };
            let latency = early.inst.action.latency(machine) as i32;
            for iteration in 0..early.ahead {
                let issued = early.time + (iteration * interval) as i32;
                let Ok(due) = u32::try_from(issued + latency - 1) else { continue };
                let (param, lead) = (early.in_kernel[iteration as usize], (-1 - issued) as u32);
                let launch = self.instance(early, iteration, false);
                flying.push((Arrival { param, pending, due, lead }, launch));
            }
        }
        flying.sort_by_key(|(arrival, _)| (arrival.due, std::cmp::Reverse(arrival.lead)));
        flying.into_iter().unzip()
    }

    /// The work that the first pass of the kernel finds done, and then the launches.
    fn prologue(&self, launches: Vec<Inst>) -> Vec<Inst> {
        let mut insts = Vec::new();
        for iteration in 0..self.early.iter().map(|early| early.ahead).max().unwrap_or(0) {
            let running = self.early.iter().filter(|early| early.ahead > iteration);
            insts.extend(running.map(|early| self.instance(early, iteration, false)));
        }
        insts.retain(|inst| launches.iter().all(|launch| launch.results != inst.results));
        insts.extend(launches);
        insts
    }
}

pub fn overlap(
    selected: &mut Selected,
    cycle: &Cycle,
    graph: &Graph,
    plan: &Plan,
    machine: &Machine,
) {
    let &Plan { interval, ref times, invariants_ride } = plan;
    let header = cycle.blocks[0];
    let mut prologue = pin_constants(selected, cycle);
    let function = &mut selected.function;
    let (mut timetable, early) = take_early(function, cycle, graph, times, interval);

    let params = function.blocks[header].params.clone();
    let firsts: Vec<Value> = match cycle.sole_entry {
        Some(entry) => std::mem::take(&mut function[entry].args).into_vec(),
        None => params.iter().map(|&param| function.types.push(function.types[param])).collect(),
    };
    let passed = function[cycle.back].args.clone();
    let names = Names {
        index: early.iter().enumerate().map(|(index, e)| (e.inst.results[0], index)).collect(),
        params: params.iter().copied().zip(firsts.iter().copied().zip(passed)).collect(),
        early,
    };

    let mut by_stage: Vec<&Early> = names.early.iter().collect();
    by_stage.sort_by_key(|early| early.ahead);
    let last = cycle.blocks[graph.nodes[graph.nodes.len() - 1].block];
    let back_time = timetable.pop();
    for early in &by_stage {
        function.blocks[last].insts.push(names.instance(early, early.ahead, true));
        timetable.push(early.time.rem_euclid(interval as i32) as u32);
    }
    timetable.extend(back_time);
    let (arrivals, launches) = names.in_flight(&by_stage, interval, machine);
    prologue.extend(names.prologue(launches));

    let label = function.add_block();
    let extra = |pick: fn(&Early) -> &[Value]| names.early.iter().flat_map(pick).copied();
    let again = params.iter().map(|&param| names.of(param, 1, true));
    let again = again.chain(extra(|early| &early.in_kernel[1..])).collect();
    (function[cycle.back].target, function[cycle.back].args) = (label, again);
    let args = firsts.iter().copied().chain(extra(|early| &early.in_prologue)).collect();
    let entrance = Block {
        params: if cycle.sole_entry.is_some() { Vec::new() } else { firsts },
        insts: prologue,
        exit: Exit::Jump(Edge::certain(label, args)),
        ..Block::default()
    };
    function.blocks[label] = std::mem::replace(&mut function.blocks[header], entrance);
    function.blocks[label].params.extend(extra(|early| &early.in_kernel[..early.ahead as usize]));

    for early in &names.early {
        let may_be_none = selected.may_be_none[early.inst.results[0]];
        early
            .in_kernel
            .iter()
            .chain(&early.in_prologue)
            .for_each(|&v| selected.may_be_none[v] = may_be_none);
    }
    selected.kernels[label] =
        Some(Kernel { prologue: header, interval, invariants_ride, timetable, arrivals });
}

/// The timetable has no slot for `con`, so the prologue makes those constants.
fn pin_constants(selected: &mut Selected, cycle: &Cycle) -> Vec<Inst> {
    let Selected { function: Function { blocks, types, .. }, floating, pinned, .. } = selected;
    let mut made: Vec<Inst> = Vec::new();
    let mut pin = |value: Value| {
        let Some(action) = floating[value].as_ref().filter(|action| action.slot() == Slot::Flow)
        else {
            return value;
        };
        if let Some(known) = made.iter().find(|inst| inst.action == *action) {
            return known.results[0];
        }
        let result = types.push(types[value]);
        pinned[result] = Some(action.clone());
        made.push(Inst::new(action.clone(), &[], Values::from_slice(&[result]), None));
        result
    };
    for &block in &cycle.blocks {
        blocks[block].insts.iter_mut().for_each(|inst| inst.replace_uses(&mut pin));
    }
    let back = &mut blocks[cycle.back.from].exit.edges_mut()[cycle.back.index];
    back.args.iter_mut().for_each(|arg| *arg = pin(*arg));
    made
}

/// Makes the loop's operations speculative, adds its checks, and takes out those that run ahead.
/// Returns the times of the rest, and those.
fn take_early(
    function: &mut Function,
    cycle: &Cycle,
    graph: &Graph,
    times: &[i32],
    interval: u32,
) -> (Vec<u32>, Vec<Early>) {
    let old: Vec<Vec<Inst>> =
        cycle.blocks.iter().map(|&id| std::mem::take(&mut function.blocks[id].insts)).collect();
    let (mut timetable, mut early) = (Vec::new(), Vec::new());
    for (node, &time) in graph.nodes.iter().zip(times) {
        let mut inst = match node.step {
            Step::Inst(index) => old[node.block][index].clone(),
            Step::Check(index) => {
                let Inst { results, origin, .. } = &old[node.block][index];
                Inst::new(Action::Check, results, Values::new(), *origin)
            }
            Step::Exit => {
                timetable.push(time as u32);
                continue;
            }
        };
        inst.action.speculate();
        let ahead = ahead(time, interval);
        if ahead == 0 {
            timetable.push(time as u32);
            function.blocks[cycle.blocks[node.block]].insts.push(inst);
            continue;
        }
        let (result, ty) = (inst.results[0], function.types[inst.results[0]]);
        let in_kernel =
            [result].into_iter().chain((0..ahead).map(|_| function.types.push(ty))).collect();
        let in_prologue = (0..ahead).map(|_| function.types.push(ty)).collect();
        early.push(Early { inst, time, ahead, in_kernel, in_prologue });
    }
    (timetable, early)
}
