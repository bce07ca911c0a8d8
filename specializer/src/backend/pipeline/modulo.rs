//! Modulo scheduling, backward from the branch at the end of the loop. Everything is issued as
//! late as it can be, which keeps values on the belt for the shortest time.

use super::graph::{Dependence, Graph, MOST_AHEAD};
use crate::backend::code::Usage;
use crate::backend::tuning::MODULO_RETRIES;
use petgraph::algo::tarjan_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use smallvec::SmallVec;
use std::ops::Range;

/// A loop's dependences, arranged for all the intervals and widths that are tried.
pub struct Modulo<'a> {
    graph: &'a Graph,
    incoming: Vec<Dependences>,
    outgoing: Vec<Dependences>,
    /// Nodes of one recurrence have the same number.
    component: Vec<usize>,
    members: Vec<Vec<NodeIndex>>,
}

/// The times that each node may still take.
#[derive(Clone)]
struct Windows {
    early: Vec<i32>,
    late: Vec<i32>,
}

type Dependences = SmallVec<[Dependence; 3]>;

impl<'a> Modulo<'a> {
    pub fn new(graph: &'a Graph) -> Modulo<'a> {
        let count = graph.nodes.len();
        let mut incoming = vec![Dependences::new(); count];
        let mut outgoing = incoming.clone();
        let mut links = DiGraph::<(), ()>::with_capacity(count, graph.dependences.len());
        let ids: Vec<_> = graph.nodes.iter().map(|_| links.add_node(())).collect();
        for &dependence in &graph.dependences {
            incoming[dependence.to].push(dependence);
            outgoing[dependence.from].push(dependence);
            links.add_edge(ids[dependence.from], ids[dependence.to], ());
        }
        let (members, mut component) = (tarjan_scc(&links), vec![0; count]);
        for (index, members) in members.iter().enumerate() {
            members.iter().for_each(|member| component[member.index()] = index);
        }
        Modulo { graph, incoming, outgoing, component, members }
    }

    /// The time of each node, from the start of the kernel pass that runs its iteration's effects.
    pub fn schedule(&self, interval: u32, capacity: &Usage) -> Option<Vec<i32>> {
        let (graph, count) = (self.graph, self.graph.nodes.len());
        if graph.slot_bound(|_, _| 1, capacity).instructions > interval {
            return None;
        }
        let last = interval as i32 - 1;
        let mut windows = Windows {
            early: graph
                .nodes
                .iter()
                .map(|node| if node.is_anchored() { 0 } else { -((MOST_AHEAD * interval) as i32) })
                .collect(),
            late: graph.nodes.iter().map(|node| last + 1 - node.latency as i32).collect(),
        };
        windows.early[count - 1] = last;
        self.tighten(&mut windows, interval, 0..count)?;
        for _ in 0..MODULO_RETRIES {
            match self.place(windows.clone(), interval, capacity) {
                Ok(times) => return Some(times),
                Err(suspects) => {
                    let retry = |(node, time): (usize, i32)| {
                        let mut moved = windows.clone();
                        moved.late[node] = time - 1;
                        self.tighten(&mut moved, interval, node..node + 1).map(|()| moved)
                    };
                    windows = suspects.into_iter().find_map(retry)?;
                }
            }
        }
        None
    }

    /// Narrows all windows to what these nodes' windows allow, unless one becomes empty.
    fn tighten(&self, windows: &mut Windows, interval: u32, nodes: Range<usize>) -> Option<()> {
        let mut changed: SmallVec<[usize; 64]> = nodes.collect();
        let Windows { early, late } = windows;
        while let Some(node) = changed.pop() {
            if early[node] > late[node] {
                return None;
            }
            for dependence in &self.incoming[node] {
                let time = late[node] - dependence.weight(interval);
                if time < late[dependence.from] {
                    late[dependence.from] = time;
                    changed.push(dependence.from);
                }
            }
            for dependence in &self.outgoing[node] {
                let time = early[node] + dependence.weight(interval);
                if time > early[dependence.to] {
                    early[dependence.to] = time;
                    changed.push(dependence.to);
                }
            }
        }
        Some(())
    }

    /// On failure, gives the placed nodes that might be moved to make way, with their times.
    fn place(
        &self,
        mut windows: Windows,
        length: u32,
        capacity: &Usage,
    ) -> Result<Vec<i32>, Vec<(usize, i32)>> {
        let (nodes, interval) = (&self.graph.nodes, length as i32);
        let mut rows = vec![Usage::default(); length as usize];
        let mut placed: Vec<(usize, i32)> = Vec::with_capacity(nodes.len());
        let mut blockers = vec![0; nodes.len()];
        let crosses = |d: &&Dependence| self.component[d.from] != self.component[d.to];
        for dependence in self.graph.dependences.iter().filter(crosses) {
            blockers[self.component[dependence.from]] += 1;
        }
        let members = |component: usize| self.members[component].iter().map(|node| node.index());
        let unblocked = (0..self.members.len()).filter(|&component| blockers[component] == 0);
        let mut ready: Vec<usize> = unblocked.flat_map(members).collect();
        // A node with less than a whole interval to choose from goes first, and then the latest.
        while let Some(index) = (0..ready.len()).max_by_key(|&index| {
            let (early, late) = (windows.early[ready[index]], windows.late[ready[index]]);
            (late - early + 1 < interval, late, ready[index])
        }) {
            let node = ready.swap_remove(index);
            let (late, cost) = (windows.late[node], nodes[node].cost);
            let row = |time: i32| time.rem_euclid(interval) as usize;
            let mut times = (windows.early[node].max(late - interval + 1)..=late).rev();
            let Some(time) = times.clone().find(|&t| rows[row(t)].room(cost, capacity) > 0) else {
                let is_rival = |&(other, time): &(usize, i32)| {
                    nodes[other].cost.slot == cost.slot
                        && times.clone().any(|t| row(t) == row(time))
                };
                placed.retain(is_rival);
                placed.sort_by_key(|&(other, _)| self.component[other] == self.component[node]);
                placed.extend(times.next_back().map(|time| (node, time)));
                return Err(placed);
            };
            rows[row(time)].add(cost);
            placed.push((node, time));
            (windows.early[node], windows.late[node]) = (time, time);
            self.tighten(&mut windows, length, node..node + 1).ok_or(Vec::new())?;
            for dependence in self.incoming[node].iter().filter(crosses) {
                let component = self.component[dependence.from];
                blockers[component] -= 1;
                if blockers[component] == 0 {
                    ready.extend(members(component));
                }
            }
        }
        Ok(windows.late)
    }
}
