//! Choosing the live values that ride the belt across each label.
//!
//! A value is worth riding if it is needed soon and the likely branches have it on the belt
//! anyway. To foresee that, a rough belt is followed through the function: a set of limited size
//! that keeps the values that are needed soonest.

use super::residents::Residents;
use crate::backend::context::{Context, Distance};
use crate::backend::tuning::{FORECAST_PASSES, PARAMETER_PRESENCE, RIDER_PRESENCE};
use crate::ssa::{BlockId, EdgeId, Value};
use cranelift_entity::SecondaryMap;
use smallvec::{SmallVec, smallvec};

/// For each root, oldest first.
pub fn choose(cx: &Context) -> SecondaryMap<BlockId, Vec<Value>> {
    let mut forecast = Forecast {
        cx,
        registers: cx.machine.registers.map(|_| Residents::new(cx)),
        shapes: cx.function.block_table(),
        on_entry: cx.function.block_table(),
        on_exit: cx.function.block_table(),
    };
    let mut marks = cx.function.value_table();
    for &block in cx.cfg.order().iter().filter(|_| cx.machine.belt.is_some()) {
        forecast.shapes[block] = Shape::of(cx, block, &mut marks);
    }
    let mut is_settled = cx.function.block_table::<bool>();
    for _ in 0..FORECAST_PASSES {
        for &block in cx.loops.order() {
            if !std::mem::replace(&mut is_settled[block], true) && forecast.update(block) {
                let edges = cx.function.blocks[block].exit.edges();
                edges.iter().for_each(|edge| is_settled[edge.target] = false);
            }
        }
    }
    for &root in cx.roots.iter().filter(|&&root| root != cx.function.entry()) {
        // Those that die first go where values fall off first.
        let riders = &mut forecast.on_entry[root];
        let last_reads = last_reads(cx, root, riders);
        let mut dated: SmallVec<[_; 32]> = last_reads.into_iter().zip(riders.drain(..)).collect();
        dated.sort_by_key(|&(last_read, _)| last_read.unwrap_or(u32::MAX));
        riders.extend(dated.into_iter().map(|(_, value)| value));
    }
    forecast.on_entry
}

/// Roughly when each rider is last read on the likeliest path from a root to the next.
fn last_reads(cx: &Context, root: BlockId, riders: &[Value]) -> SmallVec<[Option<u32>; 32]> {
    let mut last = smallvec![None; riders.len()];
    let timetable =
        cx.selected.kernels[root].iter().flat_map(|kernel| kernel.timetable.iter().copied());
    let mut times = timetable.chain(0..);
    let mut read = |values: &[Value], time: u32| {
        for index in values.iter().filter_map(|value| riders.iter().position(|r| r == value)) {
            last[index] = Some(time).max(last[index]);
        }
    };
    let mut block = &cx.function.blocks[root];
    loop {
        block.insts.iter().zip(&mut times).for_each(|(inst, time)| read(&inst.args, time));
        let edges = block.exit.edges();
        let time = if edges.len() == 1 { u32::MAX } else { times.next().unwrap_or(u32::MAX) };
        read(block.exit.operands(), time);
        let Some(edge) = block.exit.likeliest().map(|index| &edges[index]) else { return last };
        if cx.labels[edge.target].is_some() {
            cx.liveness.across(cx.function, edge).for_each(|(value, _)| read(&[value], u32::MAX));
            return last;
        }
        block = &cx.function.blocks[edge.target];
    }
}

/// What a block does to the belt, whatever it finds there.
#[derive(Clone, Default)]
struct Shape {
    /// The values that it reads or makes, the last touched first.
    touched: Vec<Value>,
    /// The most of those that are live at once.
    peak: usize,
    drops: usize,
}

/// The last block whose shape has found a value touched, and the one in which it is live now.
#[derive(Clone, Copy, Default)]
struct Marks {
    touched: Option<BlockId>,
    live: Option<BlockId>,
}

impl Shape {
    fn of(cx: &Context, id: BlockId, marks: &mut SecondaryMap<Value, Marks>) -> Shape {
        let (block, most) = (&cx.function.blocks[id], cx.machine.operands() * 2);
        let mut touched = Vec::with_capacity(most.min(block.insts.len() * 2 + 1));
        let mut touch = |value, marks: &mut Marks| {
            if marks.touched.replace(id) != Some(id) && touched.len() < most {
                touched.push(value);
            }
        };
        let revive = |marks: &mut Marks| usize::from(marks.live.replace(id) != Some(id));
        let mut live: usize = block.exit.uses().map(|value| revive(&mut marks[value])).sum();
        block.exit.operands().iter().for_each(|&value| touch(value, &mut marks[value]));
        let (mut peak, mut drops) = (0, 0);
        for inst in block.insts.iter().rev().filter(|inst| !cx.selected.floats(inst)) {
            for &result in &inst.results {
                live += revive(&mut marks[result]);
                touch(result, &mut marks[result]);
            }
            peak = peak.max(live);
            live -= inst.results.len();
            drops += inst.results.len();
            for &arg in inst.args.iter().filter(|&&arg| cx.selected.floating[arg].is_none()) {
                live += revive(&mut marks[arg]);
                touch(arg, &mut marks[arg]);
            }
        }
        Shape { touched, peak, drops }
    }
}

/// An edge into a block.
struct Source<'a> {
    /// Its share of the block's entries.
    weight: f32,
    args: &'a [Value],
    /// `None` for a branch back that has not been reached yet.
    on_belt: Option<&'a [Value]>,
}

struct Forecast<'c> {
    cx: &'c Context<'c>,
    /// What a register machine follows in place of the shapes.
    registers: Option<Residents<'c>>,
    shapes: SecondaryMap<BlockId, Shape>,
    /// Needed soonest first.
    on_entry: SecondaryMap<BlockId, Vec<Value>>,
    on_exit: SecondaryMap<BlockId, Option<Vec<Value>>>,
}

impl Forecast<'_> {
    /// How many positions can go to values that wait, leaving the rest to the work in progress.
    fn room(&self) -> usize {
        self.registers.as_ref().map_or(self.cx.machine.operands() * 3 / 4, |file| file.room)
    }

    /// Returns whether that changes what the block leaves on the belt.
    fn update(&mut self, id: BlockId) -> bool {
        let on_entry = self.enter(id);
        if self.on_exit[id].is_some() && on_entry == self.on_entry[id] {
            return false;
        }
        self.on_entry[id] = on_entry;
        let on_exit = Some(self.leave(id));
        std::mem::replace(&mut self.on_exit[id], on_exit) != self.on_exit[id]
    }

    fn enter(&self, id: BlockId) -> Vec<Value> {
        let cx = self.cx;
        let params = &cx.function.blocks[id].params;
        if id == cx.function.entry() {
            return params.clone();
        }
        let kernel = cx.selected.kernels[id].as_ref();
        let (sources, reach) = (self.sources(id), self.reach(id));
        let rank = |value, param, distance: Distance, share| {
            let lasts = match &self.registers {
                Some(registers) => registers.admits(id, value),
                None => distance <= reach,
            };
            let is_worth = lasts && self.is_mostly_present(&sources, value, param, share);
            is_worth.then_some(distance.saturating_add(1))
        };
        let mut candidates = SmallVec::<[_; 32]>::new();
        for &(value, distance) in cx.liveness.at(id) {
            let param = params.iter().position(|&param| param == value);
            let rank = match (kernel, param) {
                // A timetable leaves no time to spill a parameter.
                (Some(_), Some(_)) => cx.arrivals(id).all(|a| a.param != value).then_some(0),
                (Some(kernel), None) if !kernel.invariants_ride => None,
                (None, Some(_)) => rank(value, param, distance / 4, PARAMETER_PRESENCE),
                (_, None) => rank(value, param, distance, RIDER_PRESENCE),
            };
            if let Some(rank) = rank {
                candidates.push((rank, value, param.is_some()));
            }
        }
        candidates.sort_unstable();
        let spare = if kernel.is_some() { 0 } else { cx.machine.operands() / 8 };
        let mut riders = Vec::with_capacity(candidates.len());
        for (_, value, is_param) in candidates {
            if riders.len() < if is_param { cx.machine.riders() - spare } else { self.room() } {
                riders.push(value);
            }
        }
        riders
    }

    /// How far away a value's next use may be, for it to be worth its place on the belt.
    fn reach(&self, id: BlockId) -> Distance {
        let machine = self.cx.machine;
        if self.cx.labels[id].is_none() || self.rides_free(id) {
            return Distance::MAX;
        }
        // Spare flow slots mean rescues, which keep a value on the belt for longer.
        machine.operands() as Distance * 2 * machine.slots.flow.min(3)
    }

    /// Whether the block is in a loop so short that all its live values can ride without a rescue.
    fn rides_free(&self, id: BlockId) -> bool {
        let cx = self.cx;
        let Some(inner) = cx.loops.innermost(id) else { return false };
        let blocks = cx.loops.blocks(inner);
        let drops = || blocks.iter().map(|&block| self.shapes[block].drops).sum::<usize>();
        blocks.len() <= 4 && cx.liveness.at(id).len() + drops() * 3 / 2 <= cx.machine.operands()
    }

    /// The likeliest first.
    fn sources(&self, id: BlockId) -> SmallVec<[Source<'_>; 4]> {
        let cx = self.cx;
        let source = |&edge: &EdgeId| Source {
            weight: (cx.frequency[edge.from] * cx.function[edge].likelihood).max(1e-20),
            args: &cx.function[edge].args,
            on_belt: self.on_exit[edge.from].as_deref(),
        };
        let mut sources: SmallVec<[_; 4]> = cx.cfg.incoming(id).iter().map(source).collect();
        let all: f32 = sources.iter().map(|source| source.weight).sum();
        sources.iter_mut().for_each(|source| source.weight /= all);
        sources.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        sources
    }

    /// Whether this share of a block's entries have the value on the belt. `param` is its index
    /// among the block's parameters.
    fn is_mostly_present(
        &self,
        sources: &[Source],
        value: Value,
        param: Option<usize>,
        share: f32,
    ) -> bool {
        let mut missing = 0.0;
        sources.iter().all(|source| {
            let supplier = param.map_or(value, |index| source.args[index]);
            let is_there = source.on_belt.is_none_or(|values| values.contains(&supplier));
            if !is_there && self.cx.selected.floating[supplier].is_none() {
                missing += source.weight;
            }
            missing <= 1.0 - share
        })
    }

    fn leave(&self, id: BlockId) -> Vec<Value> {
        if let Some(registers) = &self.registers {
            return registers.leave(id, &self.on_entry[id]);
        }
        let (cx, shape) = (self.cx, &self.shapes[id]);
        let edges = cx.function.blocks[id].exit.edges();
        let is_live_out = |value: &Value| {
            edges.len() > 2
                || edges.iter().any(|edge| {
                    edge.args.contains(value) || cx.liveness.distance(edge.target, *value).is_some()
                })
        };
        let passing = self.on_entry[id].iter().filter(|value| !shape.touched.contains(value));
        let passing = passing.take(self.room().saturating_sub(shape.peak));
        let values = shape.touched.iter().chain(passing).copied().filter(is_live_out);
        let mut on_exit = Vec::with_capacity(shape.touched.len() + self.on_entry[id].len());
        on_exit.extend(values.take(cx.machine.riders()));
        on_exit
    }
}
