//! Writing conAsm, once every variable has its register.

use super::variables::{OpVariables, Variable, Variables};
use super::{Assignment, Register};
use crate::backend::code::{Ebb, Op, RetireQueue, Schedule, name};
use crate::ssa::{Function, Value};
use beltsim_machine::conasm::{
    Arrival, Block, Instruction, Label, Operand, Operation, Output, Param, Place,
};
use beltsim_machine::config::Machine;
use beltsim_machine::ops::Phase;
use cranelift_entity::PrimaryMap;

pub fn blocks(
    schedule: &Schedule,
    variables: &Variables,
    assignment: &Assignment,
    function: &Function,
    machine: &Machine,
) -> PrimaryMap<Label, Block> {
    let writer = Writer { variables, assignment, function, machine };
    schedule.blocks.iter().map(|(label, block)| writer.block(label, block)).collect()
}

struct Writer<'a> {
    variables: &'a Variables,
    assignment: &'a Assignment,
    function: &'a Function,
    machine: &'a Machine,
}

impl Writer<'_> {
    fn block(&self, label: Label, block: &Ebb) -> Block {
        let own = &self.variables.blocks[label];
        let params = own.params.iter().map(|&variable| {
            let value = self.variables.about[variable].value;
            let Operand { place, name } = self.operand(value, variable);
            Param { place, ty: self.function.types[value], name }
        });
        let arrivals = block.arrivals.iter().zip(&own.arrivals).map(|(&arrival, &variable)| {
            let (value, due, pending) = arrival;
            Arrival { due, pending, result: self.output(value, variable) }
        });

        let mut flights = RetireQueue::default();
        flights.enter(block);
        let mut op_variables = own.ops.iter();
        let instructions = block.instructions.iter().enumerate().map(|(index, ops)| {
            let ops = ops.iter().zip(&mut op_variables).filter(|(_, own)| !self.is_dead(own));
            let operations = ops.map(|(op, own)| self.operation(op, own, index, &mut flights));
            Instruction { operations: operations.collect() }
        });
        Block {
            params: params.collect(),
            arrivals: arrivals.collect(),
            instructions: instructions.collect(),
            loop_note: block.loop_note,
        }
    }

    fn is_dead(&self, op: &OpVariables) -> bool {
        let is_dead = |&v: &Variable| self.variables.about[v].is_pure && self.register(v).is_none();
        op.results.first().is_some_and(is_dead)
    }

    fn operation(
        &self,
        op: &Op,
        own: &OpVariables,
        index: usize,
        flights: &mut RetireQueue,
    ) -> Operation {
        if op.action.phase() == Phase::Op {
            flights.issue(op, index, self.machine);
        }
        flights.land(index).for_each(drop);
        let params = op.targets().first().map(|&target| &self.variables.blocks[target]);
        let params = params.filter(|block| block.is_root).map_or(&[][..], |block| &block.params);
        let own_operands = op.args.len() - params.len();

        let mut operands = op.args.iter().zip(&own.args).map(|(&v, &arg)| self.operand(v, arg));
        let results = op.results.iter().zip(&own.results);
        let mut operation = Operation {
            action: op.action.clone(),
            operands: operands.by_ref().take(own_operands).collect(),
            results: results.map(|(&value, &variable)| self.output(value, variable)).collect(),
            note: op.note,
        };
        for (argument, &param) in operands.zip(params) {
            let output = self.output(self.variables.about[param].value, param);
            if output.register.map(Place::Register) != Some(argument.place) {
                operation.operands.push(argument);
                operation.results.push(output);
            }
        }
        operation.operands.extend(op.handed.iter().map(|&value| flights.operand(value)));
        operation
    }

    fn register(&self, variable: Variable) -> Option<Register> {
        self.assignment[self.variables.shared(variable)]
    }

    fn operand(&self, value: Value, variable: Variable) -> Operand {
        let register = self.register(variable).expect("a variable that is read has a register");
        Operand { place: Place::Register(register), name: name(value) }
    }

    /// A result that never lands may name any register.
    fn output(&self, value: Value, variable: Variable) -> Output {
        Output { register: self.register(variable).or(Some(0)), name: name(value) }
    }
}
