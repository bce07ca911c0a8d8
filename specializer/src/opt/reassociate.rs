//! Rebuilds trees of one integer operation so that the operands that arrive first meet first.
//!
//! A tree keeps its number of operations, and changes only if that makes its result earlier.

use super::cost::{self, Tally};
use super::emit::Emitter;
use crate::analysis::{Definition, Definitions, use_counts};
use crate::ssa::{BlockId, Function, Inst, Replacements, Value};
use beltsim_machine::config::Machine;
use beltsim_machine::ops::Opcode::{self, *};
use cranelift_entity::SecondaryMap;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// What it replaces is left for the removal of dead code.
pub fn trees(function: &mut Function, machine: &Machine) -> bool {
    let mut forest = Forest {
        function,
        machine,
        definitions: Definitions::of(function),
        uses: use_counts(function),
        address_uses: cost::address_uses(function),
        is_inner: function.value_table(),
        arrivals: function.value_table(),
    };
    let plans: Vec<_> = function.blocks.keys().map(|block| forest.plan_block(block)).collect();
    let mut replacements = Replacements::default();
    for (block, plans) in function.blocks.values_mut().zip(plans) {
        if plans.is_empty() {
            continue;
        }
        let mut placed = Vec::new();
        for plan in plans {
            let root = &block.insts[plan.root];
            let mut code = Emitter::new(&mut function.types, root.origin);
            let mut values = plan.leaves;
            for Step { opcode, operands, place } in plan.steps {
                values.push(code.alu(opcode, &operands.map(|operand| values[operand])));
                placed.extend(code.insts.pop().map(|inst| (place, inst)));
            }
            replacements.insert(root.results[0], values[values.len() - 1]);
        }
        placed.splice(..0, block.insts.drain(..).enumerate());
        placed.sort_by_key(|&(place, _)| place);
        block.insts.extend(placed.into_iter().map(|(_, inst)| inst));
    }
    replacements.apply(function)
}

struct Plan {
    /// The index of the instruction that it replaces.
    root: usize,
    leaves: Vec<Value>,
    steps: Vec<Step>,
}

struct Step {
    opcode: Opcode,
    /// Indexes into the leaves, followed by the results of earlier steps.
    operands: [usize; 2],
    /// It goes after the instruction with this index, which keeps its operands short-lived.
    place: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Operand {
    arrival: u32,
    place: usize,
    index: usize,
    is_negated: bool,
}

struct Leaf {
    value: Value,
    is_negated: bool,
    depth: u32,
}

struct Forest<'a> {
    function: &'a Function,
    machine: &'a Machine,
    definitions: Definitions,
    uses: SecondaryMap<Value, u32>,
    address_uses: SecondaryMap<Value, u32>,
    is_inner: SecondaryMap<Value, bool>,
    /// The cycle of its own block in which each result can be read.
    arrivals: SecondaryMap<Value, u32>,
}

/// The operation of the trees that the instruction can be part of.
fn family(inst: &Inst) -> Option<Opcode> {
    match inst.binary()?.0 {
        Add | Sub => Some(Add),
        opcode @ (Mul | And | Or | Xor) => Some(opcode),
        _ => None,
    }
}

impl Forest<'_> {
    fn plan_block(&mut self, block: BlockId) -> Vec<Plan> {
        let insts = &self.function.blocks[block].insts;
        for inst in insts.iter().filter(|inst| family(inst).is_some()) {
            for &arg in &inst.args {
                let inner = self.index_in(block, arg).map(|index| &insts[index]);
                self.is_inner[arg] = self.uses[arg] == 1 && inner.and_then(family) == family(inst);
            }
        }
        let mut tally = Tally::default();
        let mut plans = Vec::new();
        for (index, inst) in insts.iter().enumerate() {
            tally.add(&inst.action, 1.);
            let delay = cost::delay(&inst.action, self.machine);
            let earliest = tally.last_issue(&inst.action, self.machine) + delay;
            let ready = inst.args.iter().map(|&arg| self.arrival(block, arg)).max().unwrap_or(0);
            let mut arrival = earliest.max(ready + delay);
            if family(inst).is_some()
                && !self.is_inner[inst.results[0]]
                && inst.args.iter().any(|&arg| self.is_inner[arg])
                && let (plan, new, is_due) = self.plan_tree(block, index)
                && (is_due || new.max(earliest) < arrival)
            {
                arrival = new.max(earliest);
                plans.push(plan);
            }
            if delay > 0 || !inst.args.is_empty() {
                inst.results.iter().for_each(|&result| self.arrivals[result] = arrival);
            }
        }
        plans
    }

    fn index_in(&self, own: BlockId, value: Value) -> Option<usize> {
        match self.definitions.get(value)? {
            Definition::Inst { block, index } if block == own => Some(index as usize),
            _ => None,
        }
    }

    fn arrival(&self, block: BlockId, value: Value) -> u32 {
        self.index_in(block, value).map_or(0, |_| self.arrivals[value])
    }

    /// The leaves from left to right, and the index of the tree's first instruction.
    fn leaves(&self, block: BlockId, root: usize) -> (Vec<Leaf>, usize) {
        let insts = &self.function.blocks[block].insts;
        let (mut leaves, mut first) = (Vec::new(), root);
        let mut pending = vec![Leaf { value: insts[root].results[0], is_negated: false, depth: 0 }];
        while let Some(Leaf { value, is_negated, depth }) = pending.pop() {
            let index = self.index_in(block, value).filter(|_| depth == 0 || self.is_inner[value]);
            if let Some(index) = index
                && let Some((opcode, a, b)) = insts[index].binary()
            {
                first = first.min(index);
                let depth = depth + 1;
                pending.push(Leaf { value: b, is_negated: is_negated ^ (opcode == Sub), depth });
                pending.push(Leaf { value: a, is_negated, depth });
            } else {
                leaves.push(Leaf { value, is_negated, depth });
            }
        }
        (leaves, first)
    }

    /// The leaf that belongs at the top, however early it arrives: what an address adds for
    /// nothing, or the accumulator of a loop that waits for it.
    fn last_leaf(&self, id: BlockId, root: &Inst, leaves: &[Leaf]) -> Option<usize> {
        let Forest { function, definitions, .. } = self;
        let result = root.results[0];
        let find = |test: &dyn Fn(&Leaf) -> bool| {
            leaves.iter().rposition(|leaf| !leaf.is_negated && test(leaf))
        };
        if family(root) == Some(Add) && self.address_uses[result] == self.uses[result] {
            let scales = |inst| cost::is_scaling(function, definitions, inst);
            let is_index = |leaf: &Leaf| definitions.inst(function, leaf.value).is_some_and(scales);
            let is_base = |leaf: &Leaf| definitions.constant(function, leaf.value).is_some();
            // Taking out the only positive leaf would leave a subtraction at the top.
            let has_others = leaves.iter().filter(|leaf| !leaf.is_negated).count() > 1;
            return find(&is_index).or_else(|| find(&is_base)).filter(|_| has_others);
        }
        let block = &function.blocks[id];
        let accumulator = find(&|leaf| match definitions.get(leaf.value) {
            Some(Definition::Param { block: header, index }) => {
                let mut edges = block.exit.edges().iter().take(2);
                edges.any(|edge| edge.target == header && edge.args[index as usize] == result)
            }
            _ => false,
        })?;
        let recurrence = leaves[accumulator].depth * cost::delay(&root.action, self.machine);
        let is_limit = block.insts.len() < 200
            && recurrence as f32 > Tally::of(&block.insts).cycles(self.machine);
        is_limit.then_some(accumulator)
    }

    /// Also gives the new arrival of the result, and whether a leaf has to move to the top.
    fn plan_tree(&self, block: BlockId, root: usize) -> (Plan, u32, bool) {
        let inst = &self.function.blocks[block].insts[root];
        let opcode = family(inst).expect("the root is part of a tree");
        let (leaves, first) = self.leaves(block, root);
        let operand = |index: usize| {
            let Leaf { value, is_negated, .. } = leaves[index];
            let place = self.index_in(block, value).unwrap_or(0).max(first);
            Operand { arrival: self.arrival(block, value), place, index, is_negated }
        };
        let mut steps = Vec::new();
        let mut combine = |a: Operand, b: Operand| {
            let (a, b) = if a.is_negated { (b, a) } else { (a, b) };
            let opcode = if a.is_negated == b.is_negated { opcode } else { Sub };
            let (place, index) = (a.place.max(b.place), leaves.len() + steps.len());
            steps.push(Step { opcode, operands: [a.index, b.index], place });
            let arrival = a.arrival.max(b.arrival) + cost::delay(&inst.action, self.machine);
            Operand { arrival, place, index, ..a }
        };
        let last = self.last_leaf(block, inst, &leaves);
        let others = (0..leaves.len()).filter(|&index| Some(index) != last);
        let mut waiting: BinaryHeap<_> = others.map(operand).map(Reverse).collect();
        let mut top = loop {
            let Reverse(a) = waiting.pop().expect("a tree has leaves");
            let Some(Reverse(b)) = waiting.pop() else { break a };
            waiting.push(Reverse(combine(a, b)));
        };
        if let Some(last) = last {
            top = combine(top, operand(last));
        }
        let is_due = last.is_some_and(|last| leaves[last].depth > 1);
        let leaves = leaves.iter().map(|leaf| leaf.value).collect();
        (Plan { root, leaves, steps }, top.arrival, is_due)
    }
}
