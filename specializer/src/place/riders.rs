//! Choosing the live values that ride the belt across each label.
//!
//! A value is worth riding if it is needed soon and the likely branches have it on the belt
//! anyway. To foresee that, a rough belt is followed through the function: a set of limited size
//! that keeps the values that are needed soonest.

use crate::registers::Residents;
use crate::schedule::{Context, Distance};
use crate::ssa::{BlockId, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

/// Loops learn what their branches back hold in one pass, and nested ones in the next.
const PASSES: usize = 3;

/// The share of a label's entries that must have a value on the belt. A parameter that does not
/// ride costs a spill on each edge, and any other value one in all.
const PRESENT: f32 = 0.85;
const PARAMETER_PRESENT: f32 = 0.3;

/// For each root, oldest first.
pub fn choose(cx: &Context) -> SecondaryMap<BlockId, Vec<Value>> {
    let mut forecast = Forecast {
        cx,
        registers: cx.machine.registers.map(|_| Residents::new(cx)),
        shapes: SecondaryMap::new(),
        on_entry: SecondaryMap::new(),
        on_exit: SecondaryMap::new(),
    };
    for &block in cx.cfg.order().iter().filter(|_| cx.machine.belt.is_some()) {
        forecast.shapes[block] = Shape::of(cx, block);
    }
    let passes = if cx.loops.ids().next().is_some() { PASSES } else { 1 };
    for _ in 0..passes {
        for &block in cx.loops.order() {
            forecast.on_entry[block] = forecast.enter(block);
            forecast.on_exit[block] = Some(forecast.leave(block));
        }
    }
    for &root in cx.roots.iter().filter(|&&root| root != cx.function.entry()) {
        // Those that die first go where values fall off first.
        let last_use = last_uses(cx, root);
        forecast.on_entry[root]
            .sort_by_key(|value| last_use.get(value).copied().unwrap_or(u32::MAX));
    }
    forecast.on_entry
}

/// Roughly when each value is last read on the likeliest path from a root to the next.
fn last_uses(cx: &Context, root: BlockId) -> FxHashMap<Value, u32> {
    let mut last = FxHashMap::<Value, u32>::default();
    let timetable =
        cx.selected.kernels[root].iter().flat_map(|kernel| kernel.timetable.iter().copied());
    let mut times = timetable.chain(0..);
    let mut read = |values: &[Value], time: u32| {
        values.iter().for_each(|&value| {
            _ = last.entry(value).and_modify(|t| *t = time.max(*t)).or_insert(time)
        });
    };
    let mut block = &cx.function.blocks[root];
    loop {
        block.insts.iter().zip(&mut times).for_each(|(inst, time)| read(&inst.args, time));
        let edges = block.exit.edges();
        let time = if edges.len() == 1 { u32::MAX } else { times.next().unwrap_or(u32::MAX) };
        read(block.exit.operands(), time);
        let Some(edge) = edges.iter().rev().max_by(|a, b| a.likelihood.total_cmp(&b.likelihood))
        else {
            return last;
        };
        if cx.labels[edge.target].is_some() {
            cx.liveness.across(cx.selected, edge).for_each(|(value, _)| read(&[value], u32::MAX));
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

impl Shape {
    fn of(cx: &Context, id: BlockId) -> Shape {
        let block = &cx.function.blocks[id];
        let mut shape = Shape::default();
        let mut seen = FxHashSet::default();
        let mut live: FxHashSet<Value> = block.exit.uses().collect();
        shape.touched.extend(block.exit.operands().iter().filter(|&&value| seen.insert(value)));
        for inst in block.insts.iter().rev().filter(|inst| !cx.selected.floats(inst)) {
            live.extend(&inst.results);
            shape.peak = shape.peak.max(live.len());
            inst.results.iter().for_each(|result| _ = live.remove(result));
            let args = inst.args.iter().filter(|&&arg| cx.selected.floating[arg].is_none());
            live.extend(args.clone());
            shape.touched.extend(inst.results.iter().chain(args).filter(|&&v| seen.insert(v)));
            shape.drops += inst.results.len();
        }
        shape.touched.truncate(cx.machine.operands() * 2);
        shape
    }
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

    fn enter(&self, id: BlockId) -> Vec<Value> {
        let cx = self.cx;
        let params = &cx.function.blocks[id].params;
        if id == cx.function.entry() {
            return params.clone();
        }
        let kernel = cx.selected.kernels[id].as_ref();
        let mut candidates = Vec::new();
        for &(value, distance) in cx.liveness.at(id) {
            let is_param = params.contains(&value);
            let rank = match kernel {
                // A timetable leaves no time to spill a parameter.
                Some(_) if is_param => cx.arrivals(id).all(|a| a.param != value).then_some(0),
                Some(kernel) if !kernel.invariants_ride => None,
                _ if is_param => self.rank(id, value, distance / 4, PARAMETER_PRESENT),
                _ => self.rank(id, value, distance, PRESENT),
            };
            candidates.extend(rank.map(|rank| (rank, value, is_param)));
        }
        candidates.sort_unstable();
        let spare = if kernel.is_some() { 0 } else { cx.machine.operands() / 8 };
        let mut riders = Vec::new();
        for (_, value, is_param) in candidates {
            if riders.len() < if is_param { cx.machine.riders() - spare } else { self.room() } {
                riders.push(value);
            }
        }
        riders
    }

    /// A value's place in the queue for the belt, from 1, if it is worth one.
    fn rank(&self, id: BlockId, value: Value, distance: Distance, share: f32) -> Option<Distance> {
        let machine = self.cx.machine;
        // Spare flow slots mean rescues, which keep a value on the belt for longer.
        let reach = machine.operands() as Distance * 2 * machine.slots.flow.min(3);
        let lasts = match &self.registers {
            Some(registers) => registers.admits(id, value),
            None => distance <= reach || self.cx.labels[id].is_none() || self.rides_free(id),
        };
        (lasts && self.presence(id, value) >= share).then_some(distance.saturating_add(1))
    }

    /// Whether the block is in a loop so short that all its live values can ride without a rescue.
    fn rides_free(&self, id: BlockId) -> bool {
        let cx = self.cx;
        let Some(inner) = cx.loops.innermost(id) else { return false };
        let blocks = cx.loops.blocks(inner);
        let drops = || blocks.iter().map(|&block| self.shapes[block].drops).sum::<usize>();
        blocks.len() <= 4 && cx.liveness.at(id).len() + drops() * 3 / 2 <= cx.machine.operands()
    }

    /// The share of a block's entries that have the value on the belt.
    fn presence(&self, id: BlockId, value: Value) -> f32 {
        let cx = self.cx;
        let (mut present, mut all) = (0.0, 0.0);
        for &incoming in cx.cfg.incoming(id) {
            let edge = &cx.function[incoming];
            let weight = (cx.frequency[incoming.from] * edge.likelihood).max(1e-20);
            let supplier = cx.selected.supplier(edge, value);
            let on_exit = self.on_exit[incoming.from].as_ref();
            let is_there = on_exit.is_none_or(|values| values.contains(&supplier));
            if is_there || cx.selected.floating[supplier].is_some() {
                present += weight;
            }
            all += weight;
        }
        present / all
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
        values.take(cx.machine.riders()).collect()
    }
}
