//! Value numbering and constant folding, in one walk of the dominator tree.
//!
//! Afterwards each constant is defined once, in the entry block.

mod conditions;
mod identities;

use crate::analysis::{Cfg, PossibleBits, use_counts};
use crate::opt::tuning::{MAX_ADDED_CASES, MAX_REWRITE_DEPTH};
use crate::ssa::{BlockId, Edge, Exit, Function, Inst, Replacements, Value};
use beltsim_machine::conasm::Origin;
use beltsim_machine::ops::{Action, Alu, Constant, Opcode, Type};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

pub fn run(function: &mut Function) {
    let cfg = Cfg::of(function);
    function.empty_unreachable(&cfg);
    let entry = function.entry();
    let mut simplifier = Simplifier {
        cfg: &cfg,
        bits: PossibleBits::of(function, cfg.order()),
        uses: use_counts(function),
        types: std::mem::take(&mut function.types),
        expressions: SecondaryMap::new(),
        available: FxHashMap::default(),
        truths: SecondaryMap::new(),
        replacements: Replacements::default(),
        constants: Vec::new(),
        block: entry,
        insts: Vec::new(),
        origin: None,
        depth: 0,
    };
    for id in cfg.dominator_order() {
        simplifier.block = id;
        if let [edge] = *cfg.incoming(id)
            && let Exit::Branch { condition, edges } = &function.blocks[edge.from].exit
        {
            simplifier.assume(*condition, edges[0].target == id);
        }
        let block = &mut function.blocks[id];
        block.insts.drain(..).for_each(|inst| simplifier.visit(inst));
        block.insts.append(&mut simplifier.insts);
        simplifier.visit_exit(&mut block.exit);
    }
    function.blocks[entry].insts.splice(..0, simplifier.constants);
    function.types = simplifier.types;
}

/// What a pure operation computes. A unary one has its operand twice.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Expression {
    Constant(Constant),
    Alu(Alu, Value, Value),
    Pick(Value, Value, Value),
}

impl Expression {
    /// One of its two spellings, if its operands can be exchanged.
    fn key(self) -> Expression {
        match self {
            Expression::Alu(alu, a, b) if b < a => {
                alu.opcode.swapped().map_or(self, |opcode| Expression::Alu(opcode.on(alu.ty), b, a))
            }
            _ => self,
        }
    }
}

struct Simplifier<'a> {
    cfg: &'a Cfg,
    types: PrimaryMap<Value, Type>,
    bits: PossibleBits,
    /// An estimate, which decides only whether a rewrite pays.
    uses: SecondaryMap<Value, u32>,
    expressions: SecondaryMap<Value, Option<Expression>>,
    /// An entry of this map or the next holds in the blocks that its block dominates.
    available: FxHashMap<Expression, (BlockId, Value)>,
    truths: SecondaryMap<Value, Option<(BlockId, bool)>>,
    replacements: Replacements,
    constants: Vec<Inst>,
    block: BlockId,
    insts: Vec<Inst>,
    origin: Option<Origin>,
    /// How many identities are being applied, each to the result of the one before.
    depth: u32,
}

impl Simplifier<'_> {
    fn visit(&mut self, mut inst: Inst) {
        inst.replace_uses(|value| self.replacements.resolve(value));
        self.origin = inst.origin;
        let value = match (&inst.action, &inst.args[..]) {
            (&Action::Constant(constant), _) => self.constant(constant.ty, constant.bits),
            (&Action::Alu { alu, immediate: Some(immediate), .. }, &[a]) => {
                self.with_constant(alu.opcode, a, immediate as u64)
            }
            (&Action::Alu { alu, .. }, &[a]) => self.alu(alu, a, a),
            (&Action::Alu { alu, .. }, &[a, b]) => self.alu(alu, a, b),
            (Action::Pick, &[condition, a, b]) => self.pick(condition, a, b),
            _ => return self.insts.push(inst),
        };
        self.uses[value] += self.uses[inst.results[0]];
        self.replacements.insert(inst.results[0], value);
    }

    fn visit_exit(&mut self, exit: &mut Exit) {
        exit.replace_uses(|value| self.replacements.resolve(value));
        let taken = match exit {
            Exit::Branch { condition, edges } => {
                let inverted;
                (*condition, inverted) = self.plainest_condition(*condition);
                let truth = self.truth(*condition);
                if inverted {
                    edges.reverse();
                }
                truth.map(|truth| &edges[usize::from(!truth)])
            }
            Exit::Table { index, cases, edges } => {
                self.rebase_table(index, cases);
                let case = |index: u64| cases[(index as usize).min(cases.len() - 1)];
                self.value_of(*index).map(|index| &edges[case(index) as usize])
            }
            _ => None,
        };
        if let Some(edge) = taken {
            *exit = Exit::Jump(Edge::certain(edge.target, edge.args.clone()));
        }
    }

    /// A table needs no subtraction of its first case, if it has a default for each below that.
    fn rebase_table(&self, index: &mut Value, cases: &mut Vec<u32>) {
        if let Some((Opcode::Add, value, addend)) = self.operation(*index)
            && let Some(first) = self.value_of(addend).map(|bits| (bits as u32).wrapping_neg())
            && first <= MAX_ADDED_CASES
        {
            let default = cases[cases.len() - 1];
            cases.splice(..0, (0..first).map(|_| default));
            *index = value;
        }
    }

    fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.number(Expression::Constant(Constant::new(ty, bits)))
    }

    fn alu(&mut self, alu: Alu, a: Value, b: Value) -> Value {
        match (self.value_of(a), self.value_of(b), alu.opcode.swapped()) {
            (Some(x), Some(y), _) => match alu.apply(x, y) {
                Ok(bits) => self.constant(alu.result(), bits),
                Err(_) => self.number(Expression::Alu(alu, a, b)),
            },
            (Some(_), None, Some(swapped)) => self.alu(swapped.on(alu.ty), b, a),
            _ => {
                self.depth += 1;
                let simpler =
                    if self.depth > MAX_REWRITE_DEPTH { None } else { self.identity(alu, a, b) };
                self.depth -= 1;
                simpler.unwrap_or_else(|| self.number(Expression::Alu(alu, a, b)))
            }
        }
    }

    fn binary(&mut self, opcode: Opcode, a: Value, b: Value) -> Value {
        self.alu(opcode.on(self.types[a]), a, b)
    }

    fn with_constant(&mut self, opcode: Opcode, a: Value, bits: u64) -> Value {
        let b = self.constant(self.types[a], bits);
        self.binary(opcode, a, b)
    }

    fn value_of(&self, value: Value) -> Option<u64> {
        self.bits.get(value).constant()
    }

    /// The opcode and operands of the arithmetic that gives the value.
    fn operation(&self, value: Value) -> Option<(Opcode, Value, Value)> {
        match self.expressions[value]? {
            Expression::Alu(alu, a, b) => Some((alu.opcode, a, b)),
            _ => None,
        }
    }

    fn lookup(&self, expression: Expression) -> Option<Value> {
        let &(block, value) = self.available.get(&expression.key())?;
        self.cfg.dominates(block, self.block).then_some(value)
    }

    /// The value that already holds the expression, or else a new instruction's.
    fn number(&mut self, expression: Expression) -> Value {
        if let Some(value) = self.lookup(expression) {
            return value;
        }
        let (action, args, ty): (_, &[Value], _) = match expression {
            Expression::Constant(constant) => (Action::Constant(constant), &[], constant.ty),
            Expression::Alu(alu, a, b) => {
                (Action::alu(alu), &[a, b][..alu.opcode.arity()], alu.result())
            }
            Expression::Pick(condition, a, b) => (Action::Pick, &[condition, a, b], self.types[a]),
        };
        let value = self.types.push(ty);
        let inst = Inst::new(action, args, smallvec![value], self.origin);
        self.bits.learn(&inst);
        let (block, insts) = match expression {
            Expression::Constant(_) => (self.cfg.order()[0], &mut self.constants),
            _ => (self.block, &mut self.insts),
        };
        insts.push(inst);
        self.expressions[value] = Some(expression);
        self.available.insert(expression.key(), (block, value));
        value
    }
}
