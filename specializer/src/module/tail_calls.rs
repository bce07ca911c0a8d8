//! Tail calls, on a machine that has none.
//!
//! Each is translated as a call and a return. That needs unbounded stack only where tail calls form
//! a cycle. So the functions of each such cycle become one, in which those calls are jumps, and
//! each of them only calls that one, saying where to start. A function that is a cycle by itself
//! becomes a loop.

use super::CallGraph;
use crate::ssa::{Block, BlockId, Edge, Exit, Function, Inst, Program, Value, Values};
use beltsim_machine::conasm::Origin;
use beltsim_machine::module::{Body, Declaration, FunctionId, Interface, Signature, SignatureId};
use beltsim_machine::ops::{Action, Callee, Constant, Type};
use cranelift_entity::EntityRef;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// Parts the names of the functions that one was merged from.
pub const MERGED_NAMES: &str = " | ";

/// `origins` are those of the tail calls.
pub fn close_tail_cycles(program: &mut Program, origins: &FxHashSet<Origin>) {
    if origins.is_empty() {
        return;
    }
    let graph = CallGraph::of(program, |call| call.origin.is_some_and(|at| origins.contains(&at)));
    for members in graph.cycles() {
        let mut merger = Merger::new(program, &members);
        merger.jump_at(origins, &program.interface);
        merger.install(program, &members);
    }
}

/// A function that has the blocks of several, after an entry block of its own.
struct Merger {
    merged: Function,
    /// Where each begins.
    entries: BTreeMap<FunctionId, BlockId>,
    /// For indirect calls: takes the arguments and the index, and chooses among the entries.
    switches: FxHashMap<SignatureId, BlockId>,
}

impl Merger {
    fn new(program: &Program, members: &[FunctionId]) -> Merger {
        let (mut merged, mut entries) = (Function::default(), BTreeMap::new());
        merged.add_block();
        for &member in members {
            let function = program.bodies[member].code().expect("it makes a call");
            let (values, blocks) = (merged.types.len(), merged.blocks.len());
            let moved = |value: Value| Value::new(value.index() + values);
            entries.insert(member, BlockId::new(blocks));
            merged.types.extend(function.types.values().copied());
            for mut block in function.blocks.values().cloned() {
                block.replace_uses(moved);
                let results = block.insts.iter_mut().flat_map(|inst| &mut inst.results);
                block.params.iter_mut().chain(results).for_each(|value| *value = moved(*value));
                block
                    .exit
                    .edges_mut()
                    .iter_mut()
                    .for_each(|edge| edge.target = BlockId::new(edge.target.index() + blocks));
                merged.blocks.push(block);
            }
        }
        Merger { merged, entries, switches: FxHashMap::default() }
    }

    /// Turns the tail calls that may stay within the cycle into jumps.
    fn jump_at(&mut self, origins: &FxHashSet<Origin>, interface: &Interface) {
        for id in self.merged.blocks.keys() {
            let is_tail_call = |inst: &Inst| {
                inst.is_call() && inst.origin.is_some_and(|origin| origins.contains(&origin))
            };
            let insts = &self.merged.blocks[id].insts;
            let Some(index) = insts.iter().position(is_tail_call) else { continue };
            let Inst { action: Action::Call(callee), args, .. } = insts[index].clone() else {
                continue;
            };
            let target = match callee {
                Callee::Direct(function) => self.entries.get(&function).copied(),
                Callee::Indirect(signature) => Some(self.switch(signature, interface, id, index)),
            };
            if let Some(target) = target {
                self.merged.blocks[id].insts.truncate(index);
                self.merged.blocks[id].exit = Exit::Jump(Edge::certain(target, args));
            }
        }
    }

    /// The first such call lends the switch its own code, for the functions outside the cycle.
    fn switch(
        &mut self,
        signature: SignatureId,
        interface: &Interface,
        caller: BlockId,
        call: usize,
    ) -> BlockId {
        if let Some(&switch) = self.switches.get(&signature) {
            return switch;
        }
        let (switch, types) = (self.merged.add_block(), &interface.signatures[signature].params);
        let params: Values =
            types.iter().chain(&[Type::I32]).map(|&ty| self.merged.add_param(switch, ty)).collect();
        let Block { insts, exit, exit_origin, .. } = &self.merged.blocks[caller];
        let mut outside = Block {
            params: Vec::new(),
            insts: insts[call..].into(),
            exit: exit.clone(),
            exit_origin: *exit_origin,
        };
        outside.insts[0].args.clone_from(&params);
        let mut edges = vec![Edge::certain(self.merged.blocks.push(outside), Values::new())];
        let mut edge_to = FxHashMap::default();
        let cases = interface.table.iter().chain(&[None]).map(|entry| {
            let fits = entry.filter(|&entry| interface.functions[entry].signature == signature);
            fits.and_then(|entry| self.entries.get(&entry)).map_or(0, |&entry| {
                *edge_to.entry(entry).or_insert_with(|| {
                    edges.push(Edge::certain(entry, params[..types.len()].into()));
                    edges.len() as u32 - 1
                })
            })
        });
        let cases = cases.collect();
        self.merged.blocks[switch].exit = table(params[types.len()], cases, edges);
        *self.switches.entry(signature).or_insert(switch)
    }

    fn install(mut self, program: &mut Program, members: &[FunctionId]) {
        let (interface, entry) = (&mut program.interface, self.merged.entry());
        // Parameters of one type are shared, and the last says where to start.
        let mut params = Vec::new();
        let places: Vec<_> = members
            .iter()
            .map(|&member| places_among(&mut params, &interface.signature_of(member).params))
            .collect();
        params.extend((members.len() > 1).then_some(Type::I32));
        let values: Vec<_> = params.iter().map(|&ty| self.merged.add_param(entry, ty)).collect();
        let edges = self.entries.values().zip(&places);
        let mut edges: Vec<_> = edges
            .map(|(&to, places)| {
                Edge::certain(to, places.iter().map(|&place| values[place]).collect())
            })
            .collect();
        self.merged.blocks[entry].exit = match members {
            [_] => Exit::Jump(edges.remove(0)),
            _ => table(values[values.len() - 1], (0..edges.len() as u32).collect(), edges),
        };
        self.merged.compact();
        if let [only] = *members {
            return program.bodies[only] = Body::Code(self.merged);
        }

        let names: Vec<_> =
            members.iter().map(|&member| &*interface.functions[member].name).collect();
        let name = names.join(MERGED_NAMES);
        let whole =
            Signature { params, results: interface.signature_of(members[0]).results.clone() };
        let known =
            interface.signatures.iter().find(|(_, other)| **other == whole).map(|(id, _)| id);
        let signature = known.unwrap_or_else(|| interface.signatures.push(whole.clone()));
        let merged = interface.functions.push(Declaration { name, signature });
        program.bodies.push(Body::Code(self.merged));
        for (start, (&member, places)) in (0..).zip(members.iter().zip(&places)) {
            program.bodies[member] = Body::Code(starter(merged, &whole, places, start));
        }
    }
}

fn table(index: Value, cases: Vec<u32>, mut edges: Vec<Edge>) -> Exit {
    let likelihood = 1. / edges.len() as f32;
    edges.iter_mut().for_each(|edge| edge.likelihood = likelihood);
    Exit::Table { index, cases, edges }
}

/// Finds each of a function's parameters a place of its type in the list, which may grow.
fn places_among(shared: &mut Vec<Type>, own: &[Type]) -> Vec<usize> {
    let mut next = [0; 4];
    let place = |&ty: &Type| {
        let place = (next[ty as usize]..shared.len())
            .find(|&place| shared[place] == ty)
            .unwrap_or(shared.len());
        shared.resize(shared.len().max(place + 1), ty);
        next[ty as usize] = place + 1;
        place
    };
    own.iter().map(place).collect()
}

/// A function that calls the merged one with its parameters in their places.
fn starter(merged: FunctionId, signature: &Signature, places: &[usize], start: u64) -> Function {
    let mut function = Function::default();
    let entry = function.add_block();
    let own: FxHashMap<_, _> = places
        .iter()
        .map(|&place| (place, function.add_param(entry, signature.params[place])))
        .collect();
    let arguments = signature.params.iter().enumerate().map(|(place, &ty)| {
        let bits = if place + 1 == signature.params.len() { start } else { 0 };
        own.get(&place).copied().unwrap_or_else(|| {
            function.append(entry, Action::Constant(Constant::new(ty, bits)), &[], ty, None)
        })
    });
    let arguments: Vec<_> = arguments.collect();
    let results: Values = signature.results.iter().map(|&ty| function.types.push(ty)).collect();
    function.blocks[entry].insts.push(Inst::new(
        Action::Call(Callee::Direct(merged)),
        &arguments,
        results.clone(),
        None,
    ));
    function.blocks[entry].exit = Exit::Return(results);
    function
}
