//! Checks that SSA is well formed: each value has one definition, which dominates its uses; the
//! types agree; and the actions are those that SSA has.

use super::{BlockId, Exit, Function, Inst, Program, Value};
use crate::analysis::Cfg;
use beltsim_machine::module::{FunctionId, Interface};
use beltsim_machine::ops::{Action, Type, TypeList, type_mismatch};
use beltsim_machine::text::Types;
use cranelift_entity::SecondaryMap;
use std::fmt;

/// How far from 1 the likelihoods of a block's edges may add up, as when thirds are written 0.33.
const LIKELIHOOD_TOLERANCE: f32 = 0.02;

#[derive(Clone, Debug, Default, PartialEq, thiserror::Error)]
pub struct SsaError {
    pub message: String,
    pub function: Option<FunctionId>,
    pub block: Option<BlockId>,
    /// The index of an instruction. The exit follows the last.
    pub inst: Option<u32>,
    /// The index of an operand. An exit's edge arguments follow its operands.
    pub operand: Option<u32>,
}

impl fmt::Display for SsaError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.function.iter().try_for_each(|function| write!(f, "{function}: "))?;
        self.block.iter().try_for_each(|block| write!(f, "block {block}: "))?;
        self.inst.iter().try_for_each(|inst| write!(f, "instruction {inst}: "))?;
        self.operand.iter().try_for_each(|operand| write!(f, "operand {operand}: "))?;
        f.write_str(&self.message)
    }
}

type Checked<T = ()> = Result<T, SsaError>;

fn fail<T>(operand: Option<usize>, message: impl Into<String>) -> Checked<T> {
    let operand = operand.map(|index| index as u32);
    Err(SsaError { message: message.into(), operand, ..SsaError::default() })
}

fn within(block: BlockId, inst: Option<usize>) -> impl Fn(SsaError) -> SsaError {
    move |error| SsaError { block: Some(block), inst: inst.map(|index| index as u32), ..error }
}

pub fn validate(program: &Program) -> Result<(), SsaError> {
    program.check_declarations().or_else(|flaw| fail(None, flaw.message))?;
    program
        .code()
        .try_for_each(|(id, function)| validate_function(function, id, &program.interface))
}

/// Dominance is checked in the reachable blocks only.
pub(crate) fn validate_function(
    function: &Function,
    id: FunctionId,
    interface: &Interface,
) -> Result<(), SsaError> {
    let validator = Validator { function, id, interface };
    let checked = validator.check_types().and_then(|()| validator.check_dominance());
    checked.map_err(|error| SsaError { function: Some(id), ..error })
}

struct Validator<'a> {
    function: &'a Function,
    id: FunctionId,
    interface: &'a Interface,
}

impl Validator<'_> {
    fn types(&self, values: &[Value]) -> Checked<TypeList> {
        let ty = |&value| match self.function.types.get(value) {
            Some(&ty) => Ok(ty),
            None => fail(None, format!("{value} has no type")),
        };
        values.iter().map(ty).collect()
    }

    /// Checks values that are operands from index `first` on.
    fn expect(&self, needed: &[Type], values: &[Value], first: usize) -> Checked {
        let mismatch = type_mismatch(needed, &self.types(values)?);
        mismatch.map_or(Ok(()), |(index, message)| fail(index.map(|index| first + index), message))
    }

    fn check_types(&self) -> Checked {
        let Some(entry) = self.function.blocks.get(self.function.entry()) else {
            return fail(None, "the function has no code");
        };
        if self.types(&entry.params)?[..] != self.interface.signature_of(self.id).params {
            return fail(None, "the entry's parameters must be the function's");
        }
        for (id, block) in &self.function.blocks {
            self.types(&block.params).map_err(within(id, None))?;
            for (index, inst) in block.insts.iter().enumerate() {
                self.check_inst(inst).map_err(within(id, Some(index)))?;
            }
            self.check_exit(&block.exit).map_err(within(id, Some(block.insts.len())))?;
        }
        Ok(())
    }

    fn check_inst(&self, Inst { action, args, results, .. }: &Inst) -> Checked {
        use Action::{Fill, Load, Move, Rescue, Spill};
        if action.is_exit()
            || matches!(action, Fill { .. } | Spill(_) | Move | Rescue | Load { delay: 1.., .. })
        {
            return fail(None, "only scheduled code has this action");
        }
        let typing = action.typing(self.interface, &self.types(args)?, usize::MAX);
        let typing = typing.or_else(|message| fail(None, message))?;
        self.expect(&typing.operands, args, 0)?;
        let named = self.types(results)?;
        if named != typing.results {
            let [given, named] = [&typing.results, &named].map(|types| Types(types));
            return fail(None, format!("this operation gives `{given}`, not `{named}`"));
        }
        Ok(())
    }

    fn check_exit(&self, exit: &Exit) -> Checked {
        let needed = match exit {
            Exit::Return(_) => &self.interface.signature_of(self.id).results[..],
            Exit::Branch { .. } | Exit::Table { .. } => &[Type::I32],
            Exit::Jump(_) | Exit::Fault(_) => &[],
        };
        self.expect(needed, exit.operands(), 0)?;
        if let Exit::Table { cases, edges, .. } = exit
            && cases.iter().max().is_none_or(|&case| case as usize >= edges.len())
        {
            return fail(None, "a table has at least one case, and each is one of its edges");
        }

        let mut first = needed.len();
        for edge in exit.edges() {
            let target = self.function.blocks.get(edge.target);
            let Some(target) = target.filter(|_| edge.target != self.function.entry()) else {
                return fail(None, "a branch leads to a block of its function, never to the entry");
            };
            if edge.args.len() != target.params.len() {
                let (needed, given) = (target.params.len(), edge.args.len());
                return fail(
                    None,
                    format!("the number of a label's arguments must be {needed}, not {given}"),
                );
            }
            self.expect(&self.types(&target.params)?, &edge.args, first)?;
            first += edge.args.len();
        }
        let likelihoods = || exit.edges().iter().map(|edge| edge.likelihood);
        let whole = (likelihoods().sum::<f32>() - 1.).abs() <= LIKELIHOOD_TOLERANCE;
        if !(exit.edges().is_empty() || whole && likelihoods().all(|chance| chance >= 0.)) {
            return fail(None, "the likelihoods of a branch are not negative, and add up to 1");
        }
        Ok(())
    }

    fn check_dominance(&self) -> Checked {
        let (cfg, blocks) = (Cfg::of(self.function), &self.function.blocks);
        // Each value's block, and the index of the first instruction there that may use it.
        let mut definitions: SecondaryMap<Value, Option<(BlockId, usize)>> = SecondaryMap::new();
        for &id in cfg.order() {
            let results = blocks[id].insts.iter().map(|inst| &inst.results[..]);
            for (index, values) in [&blocks[id].params[..]].into_iter().chain(results).enumerate() {
                for &value in values {
                    if definitions[value].replace((id, index)).is_some() {
                        let twice = fail(None, format!("{value} is defined twice"));
                        return twice.map_err(within(id, index.checked_sub(1)));
                    }
                }
            }
        }
        for &id in cfg.order() {
            let check = |index: usize, uses: &mut dyn Iterator<Item = Value>| {
                let reaches = |(block, from)| {
                    if block == id { from <= index } else { cfg.dominates(block, id) }
                };
                match uses.enumerate().find(|&(_, value)| !definitions[value].is_some_and(reaches))
                {
                    Some((operand, _)) => {
                        fail(Some(operand), "this value is not defined on every path to here")
                            .map_err(within(id, Some(index)))
                    }
                    None => Ok(()),
                }
            };
            for (index, inst) in blocks[id].insts.iter().enumerate() {
                check(index, &mut inst.args.iter().copied())?;
            }
            check(blocks[id].insts.len(), &mut blocks[id].exit.uses())?;
        }
        Ok(())
    }
}
