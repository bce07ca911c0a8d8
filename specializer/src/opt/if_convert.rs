//! If-conversion: runs both sides of a small conditional, and picks the results.
//!
//! It also joins two branches in a row that share a target, as in `a && b`, into one.

use super::cost::{self, Tally};
use super::emit::Emitter;
use super::predicate::{self, Path};
use crate::analysis::{Cfg, Loops, PossibleBits};
use crate::opt::tuning::{MAX_ARM, SMALL_LOOP};
use crate::ssa::{Block, BlockId, Edge, Exit, Function, Inst, Replacements, Value, Values};
use beltsim_machine::config::Machine;
use beltsim_machine::module::Memory;
use beltsim_machine::ops::Type;
use cranelift_entity::SecondaryMap;

pub fn hammocks(function: &mut Function, memory: &Memory, machine: &Machine) -> bool {
    let cfg = Cfg::of(function);
    let mut converter = Converter {
        bits: PossibleBits::of(function, cfg.order()),
        loops: Loops::of(&cfg),
        function,
        memory,
        machine,
        entries: SecondaryMap::new(),
        replacements: Replacements::default(),
    };
    cfg.order().iter().for_each(|&block| converter.entries[block] = cfg.incoming(block).len());
    let mut changed = false;
    // Backwards, so that a conditional is plain code by the time the one around it is seen.
    for &head in cfg.order().iter().rev() {
        while let Some(conversion) = converter.best(head) {
            converter.apply(head, conversion);
            changed = true;
        }
    }
    converter.replacements.apply(function);
    changed
}

struct Converter<'a> {
    function: &'a mut Function,
    memory: &'a Memory,
    machine: &'a Machine,
    bits: PossibleBits,
    loops: Loops,
    /// How many edges lead to each block.
    entries: SecondaryMap<BlockId, usize>,
    replacements: Replacements,
}

/// What a block would gain, and what it would then end in.
struct Conversion {
    arms: [Option<BlockId>; 2],
    insts: Vec<Inst>,
    exit: Exit,
    join: BlockId,
}

impl Converter<'_> {
    fn best(&mut self, head: BlockId) -> Option<Conversion> {
        let Exit::Branch { condition, edges } = self.function.blocks[head].exit.clone() else {
            return None;
        };
        let [first, second] = edges.each_ref().map(|edge| self.arm(edge));
        let shapes = [[None, None], [first, None], [None, second], [first, second]];
        let conversion =
            shapes.into_iter().find_map(|arms| self.join(head, condition, &edges, arms));
        let conversion = conversion
            .or_else(|| self.fuse(head, Path { condition, side: 0 }, &edges, first?))
            .or_else(|| self.fuse(head, Path { condition, side: 1 }, &edges, second?))?;
        self.pays(head, &edges, &conversion).then_some(conversion)
    }

    /// The edge's target, if it could run whether the edge is taken or not.
    fn arm(&mut self, edge: &Edge) -> Option<BlockId> {
        let block = &mut self.function.blocks[edge.target];
        let is_small = block.params.is_empty() && block.insts.len() <= MAX_ARM;
        let is_own = self.entries[edge.target] == 1;
        // Without NaR and None, only what can neither fail nor be noticed may run on the other path.
        let is_harmless = |inst: &Inst| !inst.is_store() && !self.bits.may_fail(inst, self.memory);
        let is_possible = |inst| {
            predicate::is_possible(inst) && (self.machine.rules().speculation || is_harmless(inst))
        };
        (is_own && is_small && block.insts.iter().all(is_possible)).then(|| {
            block.replace_uses(|value| self.replacements.resolve(value));
            edge.target
        })
    }

    /// Both sides jump to one block, each through its arm if it has one.
    fn join(
        &mut self,
        head: BlockId,
        condition: Value,
        edges: &[Edge; 2],
        arms: [Option<BlockId>; 2],
    ) -> Option<Conversion> {
        let Function { blocks, types, .. } = &mut *self.function;
        let end = |side: usize| match arms[side].map(|arm| &blocks[arm].exit) {
            None => Some(&edges[side]),
            Some(Exit::Jump(edge)) => Some(edge),
            Some(_) => None,
        };
        let ends = [end(0)?, end(1)?];
        let join = Some(ends[0].target).filter(|&join| join == ends[1].target)?;
        let mut code = Emitter::new(types, None);
        let mut nars = Values::new();
        for (side, arm) in arms.into_iter().enumerate() {
            let (arm, path) =
                (arm.map_or(&[][..], |arm| &blocks[arm].insts), Path { condition, side });
            let may_fail = |inst: &Inst| self.bits.may_fail(inst, self.memory);
            nars.extend(predicate::emit(&mut code, arm, path, &ends[side].args, may_fail));
        }
        code.origin = blocks[head].exit_origin;
        let pairs = ends[0].args.iter().zip(&ends[1].args);
        let args = pairs.map(|(&a, &b)| {
            let picked = code.pick(condition, [a, b]);
            if nars.contains(&a) || nars.contains(&b) {
                predicate::check(&mut code, picked);
            }
            picked
        });
        let exit = Exit::Jump(Edge::certain(join, args.collect()));
        Some(Conversion { arms, insts: code.insts, exit, join })
    }

    /// The arm ends in a branch, one of whose edges is the same as the head's other edge.
    fn fuse(
        &mut self,
        head: BlockId,
        path: Path,
        edges: &[Edge; 2],
        arm: BlockId,
    ) -> Option<Conversion> {
        let Function { blocks, types, .. } = &mut *self.function;
        let Exit::Branch { condition: second, edges: ends } = &blocks[arm].exit else {
            return None;
        };
        let direct = &edges[1 - path.side];
        let shared =
            ends.iter().position(|end| (end.target, &end.args) == (direct.target, &direct.args))?;
        if ends[1 - shared].target == direct.target {
            return None;
        }
        let mut code = Emitter::new(types, None);
        let may_fail = |inst: &Inst| self.bits.may_fail(inst, self.memory);
        let nars = predicate::emit(&mut code, &blocks[arm].insts, path, &[*second], may_fail);
        code.origin = blocks[head].exit_origin;
        // Off the arm's path the first condition may itself have the truth that is needed.
        let to_shared = if shared == path.side {
            code.constant(Type::I32, (shared == 0).into())
        } else {
            path.condition
        };
        let condition = path.choose(&mut code, *second, to_shared);
        if !nars.is_empty() {
            // The branch would fault too, but it may yet be converted in its turn.
            predicate::check(&mut code, condition);
        }
        let mut ends = ends.clone();
        ends[1 - shared].likelihood *= edges[path.side].likelihood;
        ends[shared].likelihood = 1. - ends[1 - shared].likelihood;
        let arms = [0, 1].map(|side| (side == path.side).then_some(arm));
        let exit = Exit::Branch { condition, edges: ends };
        Some(Conversion { arms, insts: code.insts, exit, join: direct.target })
    }

    /// Weighs the cycles that are added on the average path against what the branch costs besides
    /// its slot. The weights are from measurements.
    fn pays(&self, head: BlockId, edges: &[Edge; 2], conversion: &Conversion) -> bool {
        let cycles = |insts: &[Inst], branches: f32| {
            let mut tally = Tally::of(insts);
            tally.add_branches(branches);
            // Neighbouring code hides about half of a chain.
            tally.cycles(self.machine) + cost::height(insts, self.machine) as f32 / 2.
        };
        let ways = conversion.arms.into_iter().zip(edges).map(|(arm, edge)| {
            edge.likelihood * cycles(arm.map_or(&[], |arm| &self.function.blocks[arm].insts), 1.)
        });
        let added = cycles(&conversion.insts, 0.) - ways.sum::<f32>();
        let doubt = 2. * edges[0].likelihood.min(edges[1].likelihood);
        let is_small = |id| self.loops[id].height == 0 && self.loops.blocks(id).len() <= SMALL_LOOP;
        let saved = match conversion.exit {
            Exit::Jump(_) if self.loops.innermost(head).is_some_and(is_small) => 2.,
            Exit::Jump(_) => 1.,
            _ => 0.3,
        };
        added < saved + doubt
    }

    fn apply(&mut self, head: BlockId, Conversion { arms, insts, exit, join }: Conversion) {
        let blocks = &mut self.function.blocks;
        arms.into_iter().flatten().for_each(|arm| blocks[arm] = Block::default());
        blocks[head].insts.extend(insts);
        blocks[head].exit = exit;
        self.entries[join] -= 1;
        if let Exit::Jump(edge) = &blocks[head].exit
            && self.entries[join] == 1
            && blocks[join].insts.len() <= MAX_ARM
        {
            let args = edge.args.clone();
            let next = std::mem::take(&mut blocks[join]);
            next.params
                .iter()
                .zip(args)
                .for_each(|(&param, arg)| self.replacements.insert(param, arg));
            let head = &mut blocks[head];
            head.insts.extend(next.insts);
            (head.exit, head.exit_origin) = (next.exit, next.exit_origin);
        }
    }
}
