//! Which speculated operations need a `check`.

use crate::backend::select::Selected;
use crate::ssa::{Block, Value};
use beltsim_machine::ops::Action;
use rustc_hash::FxHashMap;

/// For each instruction of a block, the last value that its NaR would flow into before the next
/// call or exit: checking that value raises the fault. `None` if a use faults on it anyway.
pub fn witnesses(selected: &Selected, block: &Block) -> Vec<Option<Value>> {
    let mut flows = FxHashMap::<Value, Option<Value>>::default();
    flows.reserve(block.insts.len() * 2);
    flows.extend(block.exit.operands().iter().map(|&value| (value, None)));
    let mut witnesses = vec![None; block.insts.len()];
    for (inst, witness) in block.insts.iter().zip(&mut witnesses).rev() {
        *witness = inst.results.first().and_then(|&own| *flows.get(&own).unwrap_or(&Some(own)));
        // None wins over NaR, and so would hide it.
        if inst.args.iter().any(|&arg| selected.may_be_none[arg]) {
            if matches!(inst.action, Action::Call(_)) {
                flows.clear();
            }
            continue;
        }
        let (operands, sink) = match inst.action {
            Action::Call(_) => {
                flows.clear();
                (&inst.args[..], None)
            }
            Action::Store { .. } | Action::SetGlobal(_) | Action::Check => (&inst.args[..], None),
            Action::Alu { .. } | Action::Load { .. } => (&inst.args[..], *witness),
            Action::Pick => (&inst.args[..1], *witness),
            _ => continue,
        };
        for &operand in operands {
            let known = flows.entry(operand).or_insert(sink);
            *known = sink.and(*known);
        }
    }
    witnesses
}
