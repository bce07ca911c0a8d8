//! What can be seen of an edge without running the program.

use crate::analysis::{Cfg, Definition, Definitions, LoopId, Loops};
use crate::ssa::{BlockId, Edge, EdgeId, Exit, Function, Inst, Value};
use beltsim_machine::ops::{Action, Opcode, Opcode::*};
use cranelift_entity::SecondaryMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clue {
    /// Every path from the target ends in a fault.
    Doomed,
    EntersLoop,
    LeavesLoop,
    LeavesByOnlyExit,
    LeavesByOneOfMany,
    LeavesOnCounter,
    /// It leaves on a compare by order that involves no counter, such as a test for room.
    LeavesOnLimit,
    /// It leaves a loop, and the function has next to nothing left to do.
    LeavesForGood,
    Returns,
    /// It hands on or returns a constant, as error paths do.
    PassesConstant,
    /// Many edges lead to its target, as to a function's way out on errors.
    JoinsMany,
    /// The code that only this edge leads to has a call.
    GuardsCall,
    GuardsLoad,
    /// The target uses the value that was tested.
    GuardsUse,
    /// It goes straight to the block that the other edge reaches through one more.
    SkipsBlock,
    /// The longest path from it is much shorter than from the other edge.
    SkipsWork,
    /// The other edge has to make more calls before the function returns or the loop repeats.
    AvoidsCall,
    /// It guards several times as much code as the other edge.
    GuardsMore,
    Equal,
    CounterEqual,
    NotPositive,
    BelowSmallConstant,
    /// An unsigned compare of a sum, which is how compilers test for a range.
    InRange,
    FlagClear,
}

/// What lies ahead of a block, up to the edges that go backward.
#[derive(Clone, Copy, Default)]
struct Ahead {
    is_doomed: bool,
    fewest_calls: usize,
    longest_path: usize,
    /// These two cover the blocks that it dominates.
    size: usize,
    has_call: bool,
}

pub struct Evidence<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    loops: Loops,
    definitions: Definitions,
    ahead: SecondaryMap<BlockId, Ahead>,
    exits: SecondaryMap<LoopId, usize>,
}

type Note<'a> = &'a mut dyn FnMut(bool, Clue);

impl<'a> Evidence<'a> {
    pub fn of(function: &'a Function, cfg: &'a Cfg) -> Evidence<'a> {
        let loops = Loops::of(cfg);
        let mut ahead: SecondaryMap<BlockId, Ahead> = SecondaryMap::new();
        let mut exits = SecondaryMap::new();
        for &id in cfg.order().iter().rev() {
            let block = &function.blocks[id];
            let calls = block.insts.iter().filter(|inst| inst.is_call()).count();
            let size = block.insts.len() + 1;
            let targets = || block.exit.edges().iter().map(|edge| edge.target);
            let ways = || targets().map(|to| ahead[to]).filter(|way| !way.is_doomed);
            let own = Ahead {
                is_doomed: !matches!(block.exit, Exit::Return(_)) && ways().next().is_none(),
                fewest_calls: calls + ways().map(|way| way.fewest_calls).min().unwrap_or(0),
                longest_path: size + ways().map(|way| way.longest_path).max().unwrap_or(0),
                size: size + ahead[id].size,
                has_call: calls > 0 || ahead[id].has_call,
            };
            ahead[id] = own;
            if let Some(parent) = cfg.idom(id) {
                ahead[parent].size += own.size;
                ahead[parent].has_call |= own.has_call;
            }
            if let Some(inner) = loops.innermost(id) {
                exits[inner] += targets().filter(|&to| !loops.contains(inner, to)).count();
            }
        }
        Evidence { function, cfg, loops, definitions: Definitions::of(function), ahead, exits }
    }

    /// Reports every clue that holds for an edge of a branch or a table.
    pub fn clues(&self, id: EdgeId, mut report: impl FnMut(Clue)) {
        let edge = &self.function[id];
        if self.ahead[edge.target].is_doomed {
            return report(Clue::Doomed);
        }
        let note: Note = &mut |holds, clue| {
            if holds {
                report(clue);
            }
        };
        let exit = &self.function.blocks[id.from].exit;
        let test = self.test(exit.operands()[0]);
        self.of_loops(id.from, edge, test, note);
        self.of_target(id.from, edge, test, note);
        if let Exit::Branch { edges, .. } = exit {
            self.against_other(id.from, edge, &edges[1 - id.index], note);
            self.of_test(test, id.index == 0, note);
        }
    }

    fn of_loops(&self, from: BlockId, edge: &Edge, test: Test, note: Note) {
        let enters = |edge: &Edge| {
            self.loops.headed_by(edge.target).is_some_and(|id| !self.loops.contains(id, from))
        };
        note(enters(edge) || self.onward(from, edge).is_some_and(enters), Clue::EntersLoop);
        if let Some(id) = self.loop_left(from, edge) {
            let is_counted = self.is_counted(test);
            let is_last = !self.cfg.is_backward(from, edge.target)
                && self.ahead[edge.target].longest_path < 6;
            note(true, Clue::LeavesLoop);
            note(self.exits[id] == 1, Clue::LeavesByOnlyExit);
            note(self.exits[id] > 3, Clue::LeavesByOneOfMany);
            note(is_counted, Clue::LeavesOnCounter);
            note(!is_counted && !matches!(test.opcode, Eq | Ne), Clue::LeavesOnLimit);
            note(is_last, Clue::LeavesForGood);
        }
    }

    fn of_target(&self, from: BlockId, edge: &Edge, test: Test, note: Note) {
        let target = &self.function.blocks[edge.target];
        let returned = if let Exit::Return(values) = &target.exit { Some(values) } else { None };
        let lists = [Some(&edge.args), self.onward(from, edge).map(|next| &next.args), returned];
        let mut passed = lists.into_iter().flatten().flatten();
        note(returned.is_some(), Clue::Returns);
        note(passed.any(|&value| self.constant(value).is_some()), Clue::PassesConstant);
        if self.guards(from, edge) {
            let loads = |inst: &Inst| matches!(inst.action, Action::Load { .. });
            note(self.ahead[edge.target].has_call, Clue::GuardsCall);
            note(target.insts.iter().any(loads), Clue::GuardsLoad);
            note(target.insts.iter().any(|inst| inst.args.contains(&test.a)), Clue::GuardsUse);
        } else if !self.cfg.is_backward(from, edge.target) {
            note(self.cfg.incoming(edge.target).len() > 3, Clue::JoinsMany);
        }
    }

    fn against_other(&self, from: BlockId, edge: &Edge, other: &Edge, note: Note) {
        let [own, others] = [edge, other].map(|edge| match self.ahead[edge.target] {
            _ if self.cfg.is_backward(from, edge.target) => Ahead::default(),
            way if self.guards(from, edge) => way,
            way => Ahead { size: 0, ..way },
        });
        let rejoins = self.onward(from, other).is_some_and(|next| next.target == edge.target);
        note(rejoins, Clue::SkipsBlock);
        note(others.size > 0 && own.size > 4 * others.size, Clue::GuardsMore);
        if self.loop_left(from, edge).or(self.loop_left(from, other)).is_none() {
            note(own.fewest_calls < others.fewest_calls, Clue::AvoidsCall);
            note(own.longest_path + 60 < others.longest_path, Clue::SkipsWork);
        }
    }

    /// `holds` says whether the edge is taken when the test holds.
    fn of_test(&self, test: Test, holds: bool, note: Note) {
        let Test { opcode, a, b } = test;
        let operation = self.definitions.inst(self.function, a).and_then(Inst::binary);
        let is_counted = self.is_counted(test);
        let Some(b) = b else {
            note(!holds && is_counted, Clue::CounterEqual);
            let Some((And, _, mask)) = operation else { return };
            let is_flag = self.constant(mask).is_some_and(|mask| mask.count_ones() == 1);
            return note(!holds && is_flag, Clue::FlagClear);
        };
        if let Eq | Ne = opcode {
            let clue = if is_counted { Clue::CounterEqual } else { Clue::Equal };
            return note(holds == (opcode == Eq), clue);
        }
        let is_below = holds == matches!(opcode, LtS | LtU | LeS | LeU);
        let Some(constant) = self.constant(b).filter(|_| is_below) else { return };
        let limit = constant.saturating_add(matches!(opcode, LeS | LeU | GtS | GtU).into());
        match (opcode, operation) {
            (LtS | LeS | GtS | GeS, _) => note(limit <= 1, Clue::NotPositive),
            (_, Some((Add | Sub, ..))) if !is_counted => note(true, Clue::InRange),
            _ => note((0..=16).contains(&limit), Clue::BelowSmallConstant),
        }
    }

    fn test(&self, condition: Value) -> Test {
        match self.definitions.inst(self.function, condition).and_then(Inst::binary) {
            Some((opcode @ (Eq | Ne | LtS | LtU | LeS | LeU | GtS | GtU | GeS | GeU), a, b)) => {
                Test { opcode, a, b: Some(b) }
            }
            _ => Test { opcode: Ne, a: condition, b: None },
        }
    }

    fn constant(&self, value: Value) -> Option<i64> {
        self.definitions.constant(self.function, value).map(|constant| constant.signed())
    }

    fn loop_left(&self, from: BlockId, edge: &Edge) -> Option<LoopId> {
        self.loops.innermost(from).filter(|&id| !self.loops.contains(id, edge.target))
    }

    /// Whether the edge is the only way into its target from outside.
    fn guards(&self, from: BlockId, edge: &Edge) -> bool {
        let second = self.cfg.incoming(edge.target).get(1);
        !self.cfg.is_backward(from, edge.target)
            && second.is_none_or(|second| self.cfg.is_backward(second.from, edge.target))
    }

    /// The jump that ends a block that the edge guards.
    fn onward(&self, from: BlockId, edge: &Edge) -> Option<&Edge> {
        match &self.function.blocks[edge.target].exit {
            Exit::Jump(next) if self.guards(from, edge) => Some(next),
            _ => None,
        }
    }

    fn is_counted(&self, test: Test) -> bool {
        [test.a].into_iter().chain(test.b).any(|value| self.counter(value).is_some())
    }

    /// If the value is a parameter that its loop adds to, or such a one plus a constant.
    fn counter(&self, value: Value) -> Option<Counter> {
        let sum = |value| match self.definitions.inst(self.function, value)?.binary()? {
            (Add, a, b) => Some((a, self.constant(b))),
            _ => None,
        };
        let (param, offset) = sum(value).and_then(|(a, b)| Some((a, b?))).unwrap_or((value, 0));
        let Definition::Param { block, index } = self.definitions.get(param)? else { return None };
        let edges = self.cfg.incoming(block);
        let arg = |edge: EdgeId| self.function[edge].args[index as usize];
        let (_, step) = sum(arg(*edges.last()?)).filter(|&(from, _)| from == param)?;
        let start = self.constant(arg(edges[0])).filter(|_| edges.len() == 2);
        Some(Counter { header: block, first: start.map(|start| start.wrapping_add(offset)), step })
    }

    /// How often its loop runs, if the edge leaves when a counter with constant start and step
    /// reaches a constant.
    pub fn trip_count(&self, id: EdgeId) -> Option<i64> {
        let Exit::Branch { condition, edges } = &self.function.blocks[id.from].exit else {
            return None;
        };
        let header = self.loops[self.loop_left(id.from, &edges[id.index])?].header;
        let test = self.test(*condition);
        let counter = self.counter(test.a).filter(|counter| counter.header == header)?;
        let bound = test.b.map_or(Some(0), |bound| self.constant(bound))?;
        let steps = bound.checked_sub(counter.first?)?.checked_div(counter.step?)?;
        let is_end = !matches!((test.opcode, id.index), (Ne, 0) | (Eq, 1));
        (is_end && (1..1 << 32).contains(&steps)).then(|| steps + 1)
    }
}

struct Counter {
    header: BlockId,
    first: Option<i64>,
    step: Option<i64>,
}

/// An integer compare. Without `b`, it is one with zero.
#[derive(Clone, Copy)]
struct Test {
    opcode: Opcode,
    a: Value,
    b: Option<Value>,
}
