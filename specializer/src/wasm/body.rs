//! Translates a function's body, running its operand stack at translation time.

use super::control::Frame;
use super::error::{Refusal, Result};
use super::probes::Site;
use super::sections::{Module, supported, value_type};
use super::{MAX_CODE_SIZE, MAX_FUNCTION_SIZE, MAX_LOOP_NESTING, MAX_NESTING, operators};
use crate::analysis::Cfg;
use crate::ssa::{BlockId, Function, Inst, Value, Values, Variable, Variables};
use beltsim_machine::conasm::Origin;
use beltsim_machine::module::{FunctionId, GlobalId};
use beltsim_machine::ops::{Access, Action, Address, Constant, Opcode, Type};
use wasmparser::{FuncValidator, FunctionBody, Operator, OperatorsReader, ValidatorResources};

pub struct Translator<'a> {
    pub module: &'a mut Module,
    pub id: FunctionId,
    pub function: Function,
    /// `None` in code that nothing reaches.
    pub block: Option<BlockId>,
    pub stack: Vec<Value>,
    pub frames: Vec<Frame>,
    /// How many of them are loops.
    pub loops: usize,
    pub origin: Option<Origin>,
    /// Counts towards `MAX_FUNCTION_SIZE`.
    pub size: usize,
    /// The operators that probes have yet to add to their count.
    pub uncounted: u64,
    locals: Vec<Type>,
    variables: Variables,
}

/// Validates each operator, then translates it.
pub fn translate(
    module: &mut Module,
    validator: &mut FuncValidator<ValidatorResources>,
    body: &FunctionBody,
) -> Result<Function> {
    let mut reader = body.get_binary_reader();
    validator.read_locals(&mut reader)?;
    let locals = (0..validator.len_locals()).filter_map(|index| validator.get_local_type(index));
    let id = FunctionId::from_u32(validator.index());
    let start = body.range().start;
    let locals =
        locals.map(|ty| supported(ty, start).map(|()| value_type(ty))).collect::<Result<_>>()?;
    let mut translator = Translator::new(module, id, locals);
    translator.visit(Site(start as u32));
    if translator.module.throwers.any_catches() && translator.module.exported.contains(&id) {
        translator.forget_exception();
    }
    let mut operators = OperatorsReader::new(reader);
    while !operators.eof() {
        let (operator, offset) = operators.read_with_offset()?;
        validator.op(offset, &operator)?;
        translator.origin = Some(Origin(offset as u32));
        translator.size += 1;
        operators::require_supported(&operator, offset)?;
        translator.count(&operator);
        if !translator.control(&operator)?
            && translator.block.is_some()
            && !translator.any_call(&operator)
        {
            translator.compute(&operator);
        }
        let Translator { size, frames, loops, .. } = &translator;
        Refusal::past_limit("operators in a function", *size, MAX_FUNCTION_SIZE, offset)?;
        Refusal::past_limit("nested blocks", frames.len(), MAX_NESTING, offset)?;
        Refusal::past_limit("nested loops", *loops, MAX_LOOP_NESTING, offset)?;
    }
    operators.finish()?;
    let Translator { mut function, variables, size, .. } = translator;
    module.code_size += size;
    Refusal::past_limit("operators in a module", module.code_size, MAX_CODE_SIZE, start)?;
    let cfg = Cfg::of(&function);
    variables.finish(&mut function, &cfg);
    function.compact();
    Ok(function)
}

impl<'a> Translator<'a> {
    fn new(module: &'a mut Module, id: FunctionId, locals: Vec<Type>) -> Translator<'a> {
        let mut function = Function::default();
        let mut variables = Variables::default();
        let entry = function.add_block();
        let signature = module.interface.signature_of(id);
        for (&ty, index) in signature.params.iter().zip(0..) {
            variables.write(Variable::from_u32(index), entry, function.add_param(entry, ty));
        }
        Translator {
            frames: vec![Frame::outermost(&signature.results)],
            module,
            id,
            uncounted: 1,
            function,
            block: Some(entry),
            stack: Vec::new(),
            loops: 0,
            origin: None,
            size: locals.len(),
            locals,
            variables,
        }
    }

    fn compute(&mut self, operator: &Operator) {
        let block = self.current();
        match *operator {
            Operator::LocalGet { local_index } => {
                let ty = self.locals[local_index as usize];
                let placeholder = || self.function.types.push(ty);
                let variable = Variable::from_u32(local_index);
                self.stack.push(self.variables.read(variable, block, placeholder));
            }
            Operator::LocalSet { local_index } | Operator::LocalTee { local_index } => {
                let value = self.pop();
                self.variables.write(Variable::from_u32(local_index), block, value);
                self.stack.extend(matches!(operator, Operator::LocalTee { .. }).then_some(value));
            }
            Operator::GlobalGet { global_index } => {
                let id = GlobalId::from_u32(global_index);
                let initial = self.module.interface.globals[id];
                let is_mutable = self.module.mutable[id];
                let read =
                    if is_mutable { Action::GetGlobal(id) } else { Action::Constant(initial) };
                self.apply(read, 0, [initial.ty]);
            }
            Operator::GlobalSet { global_index } => {
                self.apply(Action::SetGlobal(GlobalId::from_u32(global_index)), 1, []);
            }
            Operator::Nop => {}
            Operator::Drop => drop(self.pop()),
            Operator::Select | Operator::TypedSelect { .. } => {
                let first = self.stack.len() - 3;
                let ty = self.function.types[self.stack[first]];
                self.stack[first..].rotate_right(1);
                self.apply(Action::Pick, 3, [ty]);
            }
            Operator::I32Eqz | Operator::I64Eqz | Operator::RefIsNull => {
                let ty = self.function.types[self.stack[self.stack.len() - 1]];
                self.binary(Opcode::Eq, Constant::new(ty, 0));
            }
            Operator::MemorySize { .. } => self.apply(Action::MemorySize, 0, [Type::I32]),
            Operator::MemoryGrow { .. } => self.grow_memory(),
            Operator::MemoryCopy { .. } => self.copy_memory(),
            Operator::MemoryFill { .. } => self.fill_memory(),
            Operator::MemoryInit { data_index, .. } => self.init_memory(data_index),
            Operator::DataDrop { data_index } => self.drop_segment(data_index),
            _ => self.simple(operator),
        }
    }

    fn simple(&mut self, operator: &Operator) {
        if let Some(constant) = operators::constant(operator) {
            self.constant(constant);
        } else if let Some(alu) = operators::arithmetic(operator) {
            self.apply(Action::alu(alu), alu.opcode.arity(), [alu.result()]);
        } else if let Some((access, memarg)) = operators::load(operator) {
            self.load(access, memarg.offset as u32);
        } else {
            let (access, memarg) = operators::store(operator).expect("no other operator is valid");
            self.store(access, memarg.offset as u32);
        }
    }

    pub fn current(&self) -> BlockId {
        self.block.expect("unreachable code is skipped")
    }

    pub fn pop(&mut self) -> Value {
        self.stack.pop().expect("the operator is valid")
    }

    /// Adds an instruction that takes its operands from the stack and leaves its results there.
    pub fn apply(
        &mut self,
        action: Action,
        operands: usize,
        types: impl IntoIterator<Item = Type>,
    ) {
        let results: Values = types.into_iter().map(|ty| self.function.types.push(ty)).collect();
        let (block, first) = (self.current(), self.stack.len() - operands);
        let inst = Inst::new(action, &self.stack[first..], results, self.origin);
        self.stack.truncate(first);
        self.stack.extend_from_slice(&inst.results);
        self.function.blocks[block].insts.push(inst);
    }

    pub fn constant(&mut self, constant: Constant) {
        self.apply(Action::Constant(constant), 0, [constant.ty]);
    }

    pub fn load(&mut self, access: Access, offset: u32) {
        let address = Address::plain(offset);
        self.apply(Action::Load { access, address, delay: 0, speculative: false }, 1, [access.ty]);
    }

    pub fn store(&mut self, access: Access, offset: u32) {
        self.apply(Action::Store { access, address: Address::plain(offset) }, 2, []);
    }

    /// Of the top of the stack and a constant.
    pub fn binary(&mut self, opcode: Opcode, second: Constant) {
        let alu = opcode.on(second.ty);
        self.constant(second);
        self.apply(Action::alu(alu), 2, [alu.result()]);
    }
}
