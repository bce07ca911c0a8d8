//! Runs SSA as it is written, one instruction at a time.

use beltsim_machine::module::{FunctionId, GlobalId, PAGE_BYTES};
use beltsim_machine::ops::{Access, Action, Address, Callee, Constant, Trap, Type};
use beltsim_specializer::ssa::{Exit, Program, Value};
use std::collections::BTreeMap;

const MAX_STEPS: usize = 100_000;
const MAX_DEPTH: usize = 100;

#[derive(Debug, PartialEq)]
pub enum Halt {
    Trap(Trap),
    /// The program ran too long or too deep, or called a function that has no code.
    GaveUp,
}

impl From<Trap> for Halt {
    fn from(trap: Trap) -> Halt {
        Halt::Trap(trap)
    }
}

pub struct Interpreter<'a> {
    program: &'a Program,
    steps: usize,
    depth: usize,
    pub memory: Vec<u8>,
    pub globals: BTreeMap<GlobalId, Constant>,
}

impl<'a> Interpreter<'a> {
    pub fn new(program: &'a Program) -> Interpreter<'a> {
        let interface = &program.interface;
        let mut memory = vec![0; interface.memory.pages as usize * PAGE_BYTES as usize];
        for segment in &interface.memory.data {
            memory[segment.address as usize..][..segment.bytes.len()]
                .copy_from_slice(&segment.bytes);
        }
        let globals = interface.globals.iter().map(|(id, &value)| (id, value)).collect();
        Interpreter { program, steps: 0, depth: 0, memory, globals }
    }

    /// Calls the start function, and then this one.
    pub fn run(&mut self, id: FunctionId, passed: Vec<Constant>) -> Result<Vec<Constant>, Halt> {
        self.program.interface.start.map(|start| self.call(start, Vec::new())).transpose()?;
        self.call(id, passed)
    }

    fn call(&mut self, id: FunctionId, mut passed: Vec<Constant>) -> Result<Vec<Constant>, Halt> {
        let function = self.program.bodies[id].code().ok_or(Halt::GaveUp)?;
        self.depth += 1;
        let mut values = BTreeMap::new();
        let read = |values: &BTreeMap<Value, Constant>, names: &[Value]| -> Vec<Constant> {
            names.iter().map(|name| values[name]).collect()
        };
        let mut block = &function.blocks[function.entry()];
        loop {
            self.steps += 1 + block.insts.len();
            if self.steps > MAX_STEPS || self.depth > MAX_DEPTH {
                return Err(Halt::GaveUp);
            }
            values.extend(block.params.iter().copied().zip(passed));
            for inst in &block.insts {
                let results = self.apply(&inst.action, read(&values, &inst.args))?;
                values.extend(inst.results.iter().copied().zip(results));
            }
            let edge = match &block.exit {
                Exit::Jump(edge) => edge,
                Exit::Branch { condition, edges } => {
                    &edges[usize::from(values[condition].bits == 0)]
                }
                Exit::Table { index, cases, edges } => {
                    &edges[cases[(values[index].bits as usize).min(cases.len() - 1)] as usize]
                }
                Exit::Return(results) => {
                    self.depth -= 1;
                    return Ok(read(&values, results));
                }
                Exit::Fault(trap) => return Err(Halt::Trap(*trap)),
            };
            (block, passed) = (&function.blocks[edge.target], read(&values, &edge.args));
        }
    }

    fn apply(&mut self, action: &Action, mut args: Vec<Constant>) -> Result<Vec<Constant>, Halt> {
        let result = match *action {
            Action::Constant(constant) => Some(constant),
            Action::MemorySize => {
                Some(Constant::new(Type::I32, self.memory.len() as u64 / PAGE_BYTES))
            }
            Action::GetGlobal(id) => Some(self.globals[&id]),
            Action::SetGlobal(id) => self.globals.insert(id, args[0]).and(None),
            Action::Pick => Some(if args[0].bits != 0 { args[1] } else { args[2] }),
            Action::Alu { alu, .. } => Some(Constant::new(
                alu.result(),
                alu.apply(args[0].bits, args[args.len() - 1].bits)?,
            )),
            Action::Load { access, address, .. } => {
                let bytes = self.bytes(access, address, args[0])?;
                let negative = access.signed && bytes[bytes.len() - 1] >= 0x80;
                let mut whole = [if negative { 0xff } else { 0 }; 8];
                whole[..bytes.len()].copy_from_slice(bytes);
                Some(Constant::new(access.ty, u64::from_le_bytes(whole)))
            }
            Action::Store { access, address } => {
                let bytes = self.bytes(access, address, args[0])?;
                bytes.copy_from_slice(&args[1].bits.to_le_bytes()[..bytes.len()]);
                None
            }
            Action::Call(Callee::Direct(id)) => return self.call(id, args),
            Action::Call(Callee::Indirect(signature)) => {
                let interface = &self.program.interface;
                let entry = interface.table.get(args.pop().unwrap().bits as usize);
                let id = entry.ok_or(Trap::BadTableIndex)?.ok_or(Trap::EmptyTableEntry)?;
                let fits = interface.functions[id].signature == signature;
                return if fits { self.call(id, args) } else { Err(Trap::BadSignature.into()) };
            }
            _ => panic!("{action:?} is not in genAsm"),
        };
        Ok(result.into_iter().collect())
    }

    fn bytes(
        &mut self,
        access: Access,
        address: Address,
        base: Constant,
    ) -> Result<&mut [u8], Trap> {
        let start = base.bits as usize + address.offset as usize;
        self.memory.get_mut(start..start + access.width.bytes() as usize).ok_or(Trap::BadAddress)
    }
}
