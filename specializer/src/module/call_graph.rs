//! Which functions may call which.
//!
//! An indirect call may reach any function of its signature in the table. So each signature is a
//! node of its own, between those calls and those functions, and the graph stays linear in size.

use crate::ssa::{Inst, Program};
use beltsim_machine::module::{FunctionId, Interface};
use beltsim_machine::ops::{Action, Callee};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Reversed, Walker};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct CallGraph {
    graph: DiGraph<Callee, ()>,
    nodes: FxHashMap<Callee, NodeIndex>,
}

impl CallGraph {
    /// Of the calls in a program that pass a test.
    pub fn of(program: &Program, counts: impl Fn(&Inst) -> bool) -> CallGraph {
        let calls = program.code().flat_map(|(caller, function)| {
            let insts = function.blocks.values().flat_map(|block| &block.insts);
            insts.filter(|inst| counts(inst)).filter_map(move |inst| match inst.action {
                Action::Call(callee) => Some((caller, callee)),
                _ => None,
            })
        });
        CallGraph::new(&program.interface, calls)
    }

    pub fn new(
        interface: &Interface,
        calls: impl IntoIterator<Item = (FunctionId, Callee)>,
    ) -> CallGraph {
        let calls = calls.into_iter().map(|(caller, callee)| (Callee::Direct(caller), callee));
        let through_table = interface.table.iter().flatten().map(|&entry| {
            (Callee::Indirect(interface.functions[entry].signature), Callee::Direct(entry))
        });
        let mut new = CallGraph::default();
        for (from, to) in calls.chain(through_table) {
            let (from, to) = (new.node(from), new.node(to));
            new.graph.add_edge(from, to, ());
        }
        new
    }

    fn node(&mut self, callee: Callee) -> NodeIndex {
        *self.nodes.entry(callee).or_insert_with(|| self.graph.add_node(callee))
    }

    /// Each set of functions that may call each other, sorted. Callees come before their callers.
    pub fn cycles(&self) -> impl Iterator<Item = Vec<FunctionId>> {
        let is_cycle =
            |nodes: &Vec<_>| nodes.len() > 1 || self.graph.contains_edge(nodes[0], nodes[0]);
        kosaraju_scc(&self.graph).into_iter().filter(is_cycle).map(|nodes| {
            let members = nodes.into_iter().filter_map(|node| match self.graph[node] {
                Callee::Direct(function) => Some(function),
                Callee::Indirect(_) => None,
            });
            let mut members: Vec<_> = members.collect();
            members.sort_unstable();
            members
        })
    }

    /// The callees from which a chain of calls may lead to one of these, which are among them.
    pub fn reaching(
        mut self,
        functions: impl IntoIterator<Item = FunctionId>,
    ) -> FxHashSet<Callee> {
        let stack = functions.into_iter().map(|id| self.node(Callee::Direct(id))).collect();
        let search = Dfs { stack, ..Dfs::empty(&self.graph) };
        search.iter(Reversed(&self.graph)).map(|node| self.graph[node]).collect()
    }
}
