//! The order in which the list scheduler considers the nodes of a trace.

use super::{NodeId, Timing, Trace, Work};
use crate::backend::code::{Cost, Usage};
use crate::backend::tuning::{LIKELY_EXIT, WORTH_A_SLOT};
use crate::table::{filled, table};
use beltsim_machine::conasm::Bound;
use cranelift_entity::SecondaryMap;

/// The last instruction, counted from the trace's first, in which a node delays no exit.
pub type Deadline = i32;

/// How deadlines take the slots into account.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Packing {
    /// Not at all: the critical path comes first.
    None,
    /// Nodes that are late in the source get the late slots, which keeps few values alive.
    BySource,
    /// Nodes that cannot start early get the late slots.
    ByDepth,
}

pub struct Priority {
    /// Most urgent first. No node comes before one that it depends on.
    pub order: Vec<NodeId>,
    pub deadline: SecondaryMap<NodeId, Deadline>,
}

/// What does not depend on the packing.
pub struct Outlook {
    /// The chance that a node's work turns out to be needed.
    pub chance: SecondaryMap<NodeId, f32>,
    pub bounds: Vec<Bound>,
    /// The deadline that a node has apart from its successors.
    latest: SecondaryMap<NodeId, Deadline>,
    /// Work that is needed only after a likely exit must not compete with that exit.
    floor: SecondaryMap<NodeId, Deadline>,
}

impl Outlook {
    pub fn of(trace: &Trace, earliest: &SecondaryMap<NodeId, u32>, bounds: Vec<Bound>) -> Outlook {
        let exit_time = |index: usize| bounds[index].instructions as Deadline - 1;
        let mut floors = vec![Deadline::MIN];
        for (index, exit) in trace.exits.iter().enumerate() {
            let likely = exit.chance() > LIKELY_EXIT;
            floors.push(if likely { exit_time(index) + 1 } else { floors[index] });
        }
        let last = trace.exits.len() - 1;
        let nodes = trace.nodes.len();
        let mut chance = table::<NodeId, f32>(nodes);
        let mut latest = filled(nodes, exit_time(last) + 2);
        let mut first_exit = filled::<NodeId, usize>(nodes, last);
        let mut floor = table(nodes);
        for (id, node) in trace.nodes.iter().rev() {
            for &(next, _) in &node.successors {
                chance[id] = chance[id].max(chance[next]);
                first_exit[id] = first_exit[id].min(first_exit[next]);
            }
            if node.required {
                chance[id] = trace.exits[node.segment].reached;
            }
            if let Work::Exit(index) = node.work {
                (latest[id], first_exit[id]) = (exit_time(index), index);
                // A side exit does not wait for these, but is better off with them done.
                let exit = &trace.exits[index];
                for producer in node.uses.iter().filter_map(|&(v, _)| trace.values[v].producer) {
                    chance[producer] = (chance[producer] + exit.taken).min(1.0);
                    latest[producer] = latest[producer].min(exit_time(index) + 2);
                    first_exit[producer] = first_exit[producer].min(index);
                }
            }
            // Work that no exit waits for must not seem more urgent than it can be.
            if !matches!(node.work, Work::Exit(_)) {
                latest[id] = latest[id].max(earliest[id] as Deadline + 1);
            }
            floor[id] = floors[first_exit[id]];
        }
        Outlook { chance, bounds, latest, floor }
    }

    pub fn priority(&self, trace: &Trace, capacity: &Usage, packing: Packing) -> Priority {
        let mut order: Vec<NodeId> = trace.nodes.keys().collect();
        if packing == Packing::ByDepth {
            sort_by_depth(trace, &mut order);
        }
        let end = order.iter().map(|&id| self.latest[id]).max().unwrap_or(0);
        let usage = Vec::with_capacity(end as usize + order.len());
        let mut slots = Reservations { end, usage, capacity, lowest: [end; Usage::COUNTERS] };
        let mut deadline = table::<NodeId, Deadline>(order.len());
        for &id in order.iter().rev() {
            let node = &trace.nodes[id];
            let waits = node.successors.iter().map(|&(next, wait)| deadline[next] - wait as i32);
            deadline[id] = waits.fold(self.latest[id], Deadline::min);
            let matters =
                self.chance[id] >= WORTH_A_SLOT * trace.exits[node.segment].reached && !node.aside;
            if let Some(cost) = node.cost.filter(|_| packing != Packing::None && matters) {
                deadline[id] = slots.reserve(deadline[id], cost);
            }
        }
        let last = order.iter().map(|&id| deadline[id].max(self.floor[id])).max().unwrap_or(0);
        for &id in &order {
            deadline[id] = match trace.nodes[id].timing {
                Timing::Free => deadline[id].max(self.floor[id]),
                Timing::At(time) => time as Deadline,
                Timing::From(time) => deadline[id].max(self.floor[id]).max(time as Deadline),
                Timing::Before(_) => last,
            };
        }
        // Timed results drop in the order of the source, which their label expects.
        let is_timed =
            |id: NodeId| matches!(trace.nodes[id].timing, Timing::At(_) | Timing::Before(_));
        if order.iter().any(|&id| is_timed(id)) {
            order.sort_by_key(|&id| is_timed(id).then_some(id));
        }
        order.sort_by_key(|&id| deadline[id]);
        Priority { order, deadline }
    }
}

/// Sorts by the longest path to each node.
fn sort_by_depth(trace: &Trace, order: &mut [NodeId]) {
    let mut depth = table::<NodeId, u32>(order.len());
    for (id, node) in &trace.nodes {
        for &(next, wait) in &node.successors {
            depth[next] = depth[next].max(depth[id] + wait);
        }
    }
    order.sort_by_key(|&id| depth[id]);
}

/// Slots reserved backward from the end of the trace.
struct Reservations<'a> {
    end: Deadline,
    usage: Vec<Usage>,
    capacity: &'a Usage,
    /// The earliest reservation of each kind of slot.
    lowest: [Deadline; Usage::COUNTERS],
}

impl Reservations<'_> {
    /// Past this many full instructions the search skips to the earliest one in use.
    const SEARCH: Deadline = 24;

    fn reserve(&mut self, latest: Deadline, cost: Cost) -> Deadline {
        let lowest = &mut self.lowest[cost.slot as usize];
        let mut time = latest;
        loop {
            let index = (self.end - time) as usize;
            if self.usage.len() <= index {
                self.usage.resize(index + 1, Usage::default());
            }
            if self.usage[index].room(cost, self.capacity) > 0 {
                self.usage[index].add(cost);
                *lowest = time.min(*lowest);
                return time;
            }
            time = if latest - time == Self::SEARCH { (time - 1).min(*lowest) } else { time - 1 };
        }
    }
}
