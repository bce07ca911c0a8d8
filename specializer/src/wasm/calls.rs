//! Calls: direct, through a table, and in place of a return.

use super::body::Translator;
use beltsim_machine::module::FunctionId;
use beltsim_machine::ops::{Action, Callee, Constant, Opcode, Type};
use wasmparser::Operator;

impl Translator<'_> {
    /// Translates the operator if it is a call, and says whether it is.
    pub fn any_call(&mut self, operator: &Operator) -> bool {
        use Operator::{Call, CallIndirect, ReturnCall, ReturnCallIndirect};
        let callee = match *operator {
            Call { function_index } | ReturnCall { function_index } => {
                Callee::Direct(FunctionId::from_u32(function_index))
            }
            CallIndirect { type_index, table_index }
            | ReturnCallIndirect { type_index, table_index } => {
                self.index_into(table_index);
                Callee::Indirect(self.module.types[type_index as usize])
            }
            _ => return false,
        };
        self.call_with(callee);
        if let (ReturnCall { .. } | ReturnCallIndirect { .. }, Some(origin)) =
            (operator, self.origin)
        {
            self.module.tail_calls.insert(origin);
            // The caller's handlers have ended with it, and what follows is no part of the call.
            self.origin = None;
            self.look_for_exception(callee, 1);
            self.jump(self.frames.len() as u32 - 1);
        } else {
            self.look_for_exception(callee, self.frames.len());
        }
        true
    }

    /// The machine has one table, in which a module's several lie end to end.
    fn index_into(&mut self, table: u32) {
        if self.module.tables.len() > 1 {
            let (own, index) =
                (self.module.tables[table as usize].clone(), self.stack[self.stack.len() - 1]);
            self.binary(Opcode::LtU, Constant::new(Type::I32, own.len() as u64));
            self.stack.push(index);
            self.binary(Opcode::Add, Constant::new(Type::I32, own.start as u64));
            self.constant(Constant::new(Type::I32, u32::MAX.into()));
            self.apply(Action::Pick, 3, [Type::I32]);
        }
    }

    pub fn call(&mut self, callee: FunctionId) {
        self.call_with(Callee::Direct(callee));
    }

    fn call_with(&mut self, callee: Callee) {
        let signature = self.module.interface.callee_signature(callee).expect("the call is valid");
        let (params, results) = (signature.params.len(), signature.results.clone());
        self.size += params + results.len();
        self.apply(
            Action::Call(callee),
            params + usize::from(matches!(callee, Callee::Indirect(_))),
            results,
        );
    }
}
