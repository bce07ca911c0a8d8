//! The dependences of a loop, within an iteration and between iterations.

use super::cycle::Cycle;
use crate::Transform;
use crate::backend::code::{Cost, Usage};
use crate::backend::context::Context;
use crate::backend::trace::witnesses;
use crate::ssa::{BlockId, Exit, Inst, Value};
use beltsim_machine::conasm::{Bound, Origin, Resource};
use beltsim_machine::ops::{Action, Phase};
use rustc_hash::FxHashMap;

/// No load runs further ahead than this, so a store that meets it later does not matter.
pub const MOST_AHEAD: u32 = 24;

#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    /// An instruction of the block.
    Inst(usize),
    /// A new check, of the result of that instruction of the block.
    Check(usize),
    Exit,
}

pub struct Node {
    /// An index into the cycle's blocks.
    pub block: usize,
    pub step: Step,
    pub cost: Cost,
    pub latency: u32,
    pub phase: Phase,
    holds_station: bool,
}

/// `to`, in the iteration `distance` later, comes at least `wait` instructions after `from`.
#[derive(Clone, Copy)]
pub struct Dependence {
    pub from: usize,
    pub to: usize,
    pub wait: i32,
    pub distance: u32,
}

/// The nodes are in the order of the source, so the branch back is the last.
#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub dependences: Vec<Dependence>,
    /// Those from a store to a load that may overlap it, each with the store's origin.
    through_memory: Vec<(usize, Option<Origin>)>,
}

impl Node {
    /// Whether the loop has it even if it is not pipelined.
    fn is_original(&self) -> bool {
        !matches!(self.step, Step::Check(_))
    }

    /// Whether it must stay in its own iteration.
    pub fn is_anchored(&self) -> bool {
        self.phase == Phase::Writer
    }
}

impl Dependence {
    pub fn weight(&self, interval: u32) -> i32 {
        self.wait - (self.distance * interval) as i32
    }
}

impl Graph {
    pub fn of(cx: &Context, cycle: &Cycle) -> Graph {
        let mut graph = Graph::default();
        let mut reads: Vec<(usize, Value)> = Vec::new();
        let mut producers = FxHashMap::default();
        let mut accesses: Vec<(usize, &Inst)> = Vec::new();
        let works = |&id: &BlockId| {
            let block = &cx.function.blocks[id];
            !block.insts.is_empty() || matches!(block.exit, Exit::Branch { .. })
        };
        let last_working = cycle.blocks.iter().rposition(works).unwrap_or(0);
        for (position, &id) in cycle.blocks.iter().enumerate().take(last_working + 1) {
            let block = &cx.function.blocks[id];
            let mut add = |step, action: &Action, operands: &[Value]| {
                reads.extend(operands.iter().map(|&operand| (graph.nodes.len(), operand)));
                graph.nodes.push(Node {
                    block: position,
                    step,
                    cost: Cost::of(action),
                    latency: action.latency(cx.machine),
                    phase: action.phase(),
                    holds_station: action.holds_station(),
                });
                graph.nodes.len() - 1
            };
            for (index, inst) in block.insts.iter().enumerate() {
                let node = add(Step::Inst(index), &inst.action, &inst.args);
                producers.extend(inst.results.iter().map(|&result| (result, node)));
                if inst.is_access() {
                    accesses.push((node, inst));
                }
            }
            let watched = block.insts.iter().zip(witnesses(cx.selected, block));
            let watched: Vec<Value> = watched
                .filter(|(i, _)| i.action.faults_on_retiring())
                .filter_map(|(_, w)| w)
                .collect();
            for (index, inst) in block.insts.iter().enumerate() {
                if inst.results.iter().any(|result| watched.contains(result)) {
                    add(Step::Check(index), &Action::Check, &inst.results);
                }
            }
            if matches!(block.exit, Exit::Branch { .. }) || position == last_working {
                add(Step::Exit, &Action::Return { when: None }, block.exit.operands());
            }
        }
        graph.add_reads(cx, cycle, &reads, &producers);
        graph.add_accesses(cx, cycle, &accesses);
        graph.order_effects();
        graph
    }

    fn add(&mut self, from: usize, to: usize, wait: i32, distance: u32) {
        self.dependences.push(Dependence { from, to, wait, distance });
    }

    fn add_reads(
        &mut self,
        cx: &Context,
        cycle: &Cycle,
        reads: &[(usize, Value)],
        producers: &FxHashMap<Value, usize>,
    ) {
        let params = &cx.function.blocks[cycle.blocks[0]].params;
        let passed = &cx.function[cycle.back].args;
        for &(to, value) in reads {
            let earlier = |value: &Value| params.iter().position(|p| p == value).map(|i| passed[i]);
            let mut names =
                std::iter::successors(Some(value), earlier).take(params.len() + 1).zip(0..);
            if let Some((&from, distance)) =
                names.find_map(|(name, d)| Some((producers.get(&name)?, d)))
            {
                let Node { phase, latency, .. } = self.nodes[from];
                self.add(
                    from,
                    to,
                    cx.rules.distance(phase, latency, self.nodes[to].phase) as i32,
                    distance,
                );
            }
        }
    }

    /// A load reads as of its retirement. Stores stay in order, and no load runs late, so only a
    /// load that follows a store needs ordering across iterations.
    fn add_accesses(&mut self, cx: &Context, cycle: &Cycle, accesses: &[(usize, &Inst)]) {
        let exact = cx.allows(Transform::Disambiguate);
        let (loads, stores): (Vec<(usize, &Inst)>, Vec<_>) =
            accesses.iter().partition(|&&(node, _)| self.nodes[node].holds_station);
        for pair in stores.windows(2) {
            self.add(pair[0].0, pair[1].0, 0, 0);
        }
        for &(store, written) in &stores {
            for &(load, read) in &loads {
                let retires = self.nodes[load].latency as i32 - 1;
                if !exact || cx.aliases.may_overlap(written, read) {
                    if store < load {
                        self.through_memory.push((self.dependences.len(), written.origin));
                        self.add(store, load, 1 - retires, 0);
                        continue;
                    }
                    self.add(load, store, retires, 0);
                }
                let later = cx.aliases.iterations_until_overlap(
                    &cycle.blocks,
                    written,
                    read,
                    MOST_AHEAD + 1,
                );
                if let Some(distance) = if exact { later } else { Some(1) } {
                    self.through_memory.push((self.dependences.len(), written.origin));
                    self.add(store, load, 1 - retires, distance);
                }
            }
        }
    }

    /// An effect stays between the exits around it, and those of an instruction come last in it.
    fn order_effects(&mut self) {
        let back = self.nodes.len() - 1;
        let (mut exit, mut distance) = (back, 1);
        let mut effects = Vec::new();
        for node in 0..self.nodes.len() {
            if self.nodes[node].step == Step::Exit {
                self.add(exit, node, distance as i32, distance);
                effects.drain(..).for_each(|effect| self.add(effect, node, 0, 0));
                (exit, distance) = (node, 0);
            } else if self.nodes[node].is_anchored() {
                self.add(exit, node, 1, distance);
                effects.push(node);
            }
        }
    }

    /// No schedule runs an iteration in fewer instructions. New checks do not count.
    pub fn minimum_interval(&self, cx: &Context) -> Bound {
        self.minimum_with(cx, self.dependences.iter())
    }

    /// The origin of the first store that loads wait for, if the minimum is lower where none do.
    pub fn limiting_store(&self, cx: &Context, minimum: Bound) -> Option<Origin> {
        let &(_, origin) =
            self.through_memory.first().filter(|_| minimum.limited_by == Resource::Recurrence)?;
        let is_other = |&index: &usize| {
            self.through_memory.binary_search_by_key(&index, |link| link.0).is_err()
        };
        let others =
            (0..self.dependences.len()).filter(is_other).map(|index| &self.dependences[index]);
        origin.filter(|_| self.minimum_with(cx, others).instructions < minimum.instructions)
    }

    fn minimum_with<'a>(
        &self,
        cx: &Context,
        dependences: impl Iterator<Item = &'a Dependence>,
    ) -> Bound {
        let mut bound = self.slot_bound(|_, node| u32::from(node.is_original()), &cx.capacity);
        let held: u32 =
            self.nodes.iter().filter(|node| node.holds_station).map(|node| node.latency).sum();
        // No number of slots takes a loop below one instruction a pass.
        if bound.instructions <= 1 {
            bound.limited_by = Resource::Recurrence;
        }
        let instructions = held.div_ceil(cx.machine.retire_stations);
        if instructions > bound.instructions {
            bound = Bound { instructions, limited_by: Resource::RetireStations };
        }
        let dependences: Vec<_> = dependences.filter(|d| self.is_original(d)).collect();
        // Times settle unless some cycle of dependences is longer than its iterations allow.
        let is_feasible = |interval| {
            let mut times = vec![0; self.nodes.len()];
            (0..=self.nodes.len()).any(|_| {
                let mut settled = true;
                for dependence in &dependences {
                    let time = times[dependence.from] + dependence.weight(interval);
                    settled &= time <= times[dependence.to];
                    times[dependence.to] = time.max(times[dependence.to]);
                }
                settled
            })
        };
        if is_feasible(bound.instructions) {
            // Where the recurrences need as long, more slots would gain nothing.
            let is_tie = bound.instructions > 1 && !is_feasible(bound.instructions - 1);
            return if is_tie {
                Bound { limited_by: Resource::Recurrence, ..bound }
            } else {
                bound
            };
        }
        let longest: u32 = self.nodes.iter().map(|node| node.latency + 1).sum();
        let longer: Vec<u32> = (bound.instructions + 1..=longest).collect();
        let instructions = longer[longer.partition_point(|&interval| !is_feasible(interval))];
        Bound { instructions, limited_by: Resource::Recurrence }
    }

    /// An iteration on its own takes at least this long, as a rule.
    pub fn longest_chain(&self) -> u32 {
        let mut times = vec![0; self.nodes.len()];
        let mut within: Vec<_> =
            self.dependences.iter().filter(|d| d.distance == 0 && self.is_original(d)).collect();
        within.sort_by_key(|dependence| dependence.to);
        for dependence in within {
            times[dependence.to] =
                times[dependence.to].max(times[dependence.from] + dependence.wait);
        }
        times[self.nodes.len() - 1] as u32 + 1
    }

    fn is_original(&self, dependence: &Dependence) -> bool {
        self.nodes[dependence.from].is_original() && self.nodes[dependence.to].is_original()
    }

    /// The instructions that the slots need to run each node so many times.
    pub fn slot_bound(&self, times: impl Fn(usize, &Node) -> u32, capacity: &Usage) -> Bound {
        let mut counts = [0; Usage::COUNTERS];
        for (index, node) in self.nodes.iter().enumerate() {
            node.cost.for_counters(|counter| counts[counter] += times(index, node));
        }
        let mut bound = Bound { instructions: 0, limited_by: Resource::Recurrence };
        for ((count, slots), limited_by) in
            counts.into_iter().zip(capacity.0).zip(Usage::resources())
        {
            let instructions = count.div_ceil(slots.into());
            if instructions > bound.instructions {
                bound = Bound { instructions, limited_by };
            }
        }
        bound
    }

    /// Roughly how many results wait to be read, on average over the kernel.
    pub fn mean_live(&self, times: &[i32], interval: u32) -> usize {
        let mut waits = vec![0; self.nodes.len()];
        for d in self.dependences.iter().filter(|d| !self.nodes[d.from].is_anchored()) {
            waits[d.from] = waits[d.from].max(times[d.to] - times[d.from] - d.weight(interval));
        }
        waits.iter().sum::<i32>() as usize / interval as usize
    }

    /// Roughly how many instructions it takes to get the kernel going.
    pub fn prologue_length(&self, times: &[i32], interval: u32, capacity: &Usage) -> u32 {
        let work = self.slot_bound(|index, _| ahead(times[index], interval), capacity);
        work.instructions.max(times.iter().min().map_or(0, |first| first.min(&0).unsigned_abs()))
    }
}

/// How many iterations ahead an operation runs, if its own iteration has it at this time.
pub fn ahead(time: i32, interval: u32) -> u32 {
    time.min(0).unsigned_abs().div_ceil(interval)
}
