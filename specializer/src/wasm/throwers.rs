//! Which calls may throw, and which functions must therefore look for an exception after them.

use crate::module::CallGraph;
use beltsim_machine::module::{FunctionId, Interface, SignatureId};
use beltsim_machine::ops::Callee;
use rustc_hash::FxHashSet;
use wasmparser::{Operator, Parser, Payload};

#[derive(Default)]
pub struct Throwers {
    throwing: FxHashSet<Callee>,
    catching: FxHashSet<FunctionId>,
}

impl Throwers {
    /// `first` is the first function with code. Whatever is invalid in the code is reported later.
    pub fn find(
        binary: &[u8],
        interface: &Interface,
        types: &[SignatureId],
        first: u32,
    ) -> Throwers {
        let (mut calls, mut throwers) = (Vec::new(), Vec::new());
        let (mut guarded, mut tail_callers) = (Vec::new(), FxHashSet::default());
        let bodies = Parser::new(0).parse_all(binary).map_while(Result::ok).filter_map(|payload| {
            match payload {
                Payload::CodeSectionEntry(body) => Some(body),
                _ => None,
            }
        });
        for (function, body) in (first..).map(FunctionId::from_u32).zip(bodies) {
            // For each open block, whether it or one around it has handlers.
            let mut is_guarded = vec![false];
            for operator in body.get_operators_reader().into_iter().flatten().map_while(Result::ok)
            {
                use Operator::*;
                let here = is_guarded.last() == Some(&true);
                let callee = match operator {
                    Call { function_index } | ReturnCall { function_index }
                        if function_index != u32::MAX =>
                    {
                        Some(Callee::Direct(FunctionId::from_u32(function_index)))
                    }
                    CallIndirect { type_index, .. } | ReturnCallIndirect { type_index, .. } => {
                        types.get(type_index as usize).copied().map(Callee::Indirect)
                    }
                    _ => None,
                };
                match operator {
                    Block { .. } | Loop { .. } | If { .. } => is_guarded.push(here),
                    Try { .. } | TryTable { .. } => is_guarded.push(true),
                    End | Delegate { .. } => _ = is_guarded.pop(),
                    Throw { .. } | ThrowRef | Rethrow { .. } => throwers.push(function),
                    ReturnCall { .. } | ReturnCallIndirect { .. } => {
                        _ = tail_callers.insert(function)
                    }
                    _ => {}
                }
                if let Some(callee) = callee {
                    calls.push((function, callee));
                    guarded.extend(here.then_some((function, callee)));
                }
            }
        }

        let throwing = CallGraph::new(interface, calls).reaching(throwers);
        let guarded = guarded.into_iter().filter(|(_, callee)| throwing.contains(callee));
        let mut catching: FxHashSet<_> = guarded.map(|(function, _)| function).collect();
        // Functions that make tail calls may become one, which catches for all of them or none.
        if !catching.is_disjoint(&tail_callers) {
            catching.extend(tail_callers);
        }
        Throwers { throwing, catching }
    }

    pub fn any_catches(&self) -> bool {
        !self.catching.is_empty()
    }

    pub fn must_look(&self, caller: FunctionId, callee: Callee) -> bool {
        self.catching.contains(&caller) && self.throwing.contains(&callee)
    }
}
