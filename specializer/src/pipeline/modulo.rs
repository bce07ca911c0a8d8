//! Modulo scheduling, backward from the branch at the end of the loop. Everything is issued as
//! late as it can be, which keeps values on the belt for the shortest time.

use super::graph::{Dependence, Graph, MOST_AHEAD};
use crate::schedule::Usage;
use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;

/// How often a failed schedule is retried with the operation in the way moved earlier.
const RETRIES: usize = 24;

/// The time of each node, from the start of the kernel pass that runs its iteration's effects.
pub fn schedule(graph: &Graph, interval: u32, capacity: &Usage) -> Option<Vec<i32>> {
    if graph.slot_bound(|_, _| 1, capacity).instructions > interval {
        return None;
    }
    let count = graph.nodes.len();
    let mut problem = Problem {
        graph,
        interval,
        capacity,
        incoming: vec![Vec::new(); count],
        outgoing: vec![Vec::new(); count],
        component: vec![0; count],
    };
    let mut links = DiGraph::<(), ()>::new();
    let ids: Vec<_> = graph.nodes.iter().map(|_| links.add_node(())).collect();
    for &dependence in &graph.dependences {
        problem.incoming[dependence.to].push(dependence);
        problem.outgoing[dependence.from].push(dependence);
        links.add_edge(ids[dependence.from], ids[dependence.to], ());
    }
    for (index, members) in tarjan_scc(&links).iter().enumerate() {
        members.iter().for_each(|member| problem.component[member.index()] = index);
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
    problem.tighten(&mut windows, (0..count).collect())?;
    for _ in 0..RETRIES {
        match problem.place(windows.clone()) {
            Ok(times) => return Some(times),
            Err(suspects) => {
                let retry = |(node, time): (usize, i32)| {
                    let mut moved = windows.clone();
                    moved.late[node] = time - 1;
                    problem.tighten(&mut moved, vec![node]).map(|()| moved)
                };
                windows = suspects.into_iter().find_map(retry)?;
            }
        }
    }
    None
}

#[derive(Clone)]
struct Windows {
    early: Vec<i32>,
    late: Vec<i32>,
}

struct Problem<'a> {
    graph: &'a Graph,
    interval: u32,
    capacity: &'a Usage,
    incoming: Vec<Vec<Dependence>>,
    outgoing: Vec<Vec<Dependence>>,
    /// Nodes of one recurrence have the same number.
    component: Vec<usize>,
}

impl Problem<'_> {
    /// Narrows all windows to what these nodes' windows allow, unless one becomes empty.
    fn tighten(&self, windows: &mut Windows, mut changed: Vec<usize>) -> Option<()> {
        let Windows { early, late } = windows;
        while let Some(node) = changed.pop() {
            if early[node] > late[node] {
                return None;
            }
            for dependence in &self.incoming[node] {
                let time = late[node] - dependence.weight(self.interval);
                if time < late[dependence.from] {
                    late[dependence.from] = time;
                    changed.push(dependence.from);
                }
            }
            for dependence in &self.outgoing[node] {
                let time = early[node] + dependence.weight(self.interval);
                if time > early[dependence.to] {
                    early[dependence.to] = time;
                    changed.push(dependence.to);
                }
            }
        }
        Some(())
    }

    /// On failure, gives the placed nodes that might be moved to make way, with their times.
    fn place(&self, mut windows: Windows) -> Result<Vec<i32>, Vec<(usize, i32)>> {
        let (nodes, interval) = (&self.graph.nodes, self.interval as i32);
        let mut rows = vec![Usage::default(); self.interval as usize];
        let mut placed: Vec<(usize, i32)> = Vec::new();
        let mut unplaced: Vec<usize> = (0..nodes.len()).collect();
        let mut blockers = vec![0; nodes.len()];
        let crosses = |d: &&Dependence| self.component[d.from] != self.component[d.to];
        for dependence in self.graph.dependences.iter().filter(crosses) {
            blockers[self.component[dependence.from]] += 1;
        }
        // A node with less than a whole interval to choose from goes first, and then the latest.
        while let Some(index) = (0..unplaced.len())
            .filter(|&index| blockers[self.component[unplaced[index]]] == 0)
            .max_by_key(|&index| {
                let (early, late) = (windows.early[unplaced[index]], windows.late[unplaced[index]]);
                (late - early + 1 < interval, late)
            })
        {
            let node = unplaced.remove(index);
            let (late, cost) = (windows.late[node], nodes[node].cost);
            let row = |time: i32| time.rem_euclid(interval) as usize;
            let mut times = (windows.early[node].max(late - interval + 1)..=late).rev();
            let Some(time) = times.clone().find(|&t| rows[row(t)].room(cost, self.capacity) > 0)
            else {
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
            self.tighten(&mut windows, vec![node]).ok_or(Vec::new())?;
            for dependence in self.incoming[node].iter().filter(crosses) {
                blockers[self.component[dependence.from]] -= 1;
            }
        }
        Ok(windows.late)
    }
}
