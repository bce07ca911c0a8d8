//! The further rules of a dynamic core's code: it is sequential, and keeps the calling convention.

use super::{Checked, Function, Rule, Site};
use crate::conasm::{Label, Operation, Place};
use crate::ops::{Action, Callee};
use cranelift_entity::SecondaryMap;

/// A bit for each preserved register.
type Saved = u128;

impl<'a> Function<'a> {
    /// A block's operations, each with its site.
    fn operations(self, label: Label) -> impl Iterator<Item = (&'a Operation, Site)> {
        let site = Site { operation: Some(0), ..self.site(Some(label)) };
        let numbered = self.code.blocks[label].instructions.iter().zip(0..);
        numbered.flat_map(move |(each, index)| {
            each.operations
                .iter()
                .map(move |operation| (operation, Site { instruction: Some(index), ..site }))
        })
    }

    pub(super) fn check_sequential(self) -> Checked {
        for (label, block) in &self.code.blocks {
            let site = self.site(Some(label));
            if let Some(index) =
                block.instructions.iter().position(|each| each.operations.len() != 1)
            {
                let site = Site { instruction: Some(index as u32), ..site };
                return site
                    .fail(Rule::Slots, "on a dynamic core, each instruction is one operation");
            }
            let mut follows_branch = false;
            for (operation, site) in self.operations(label) {
                if let Some(what) = foreign(operation) {
                    return site.fail(Rule::Form, format!("a dynamic core has no {what}"));
                }
                if follows_branch && !matches!(operation.action, Action::Branch { when: None, .. })
                {
                    return site.fail(
                        Rule::Exit,
                        "on a dynamic core, only `br` follows a conditional branch",
                    );
                }
                follows_branch = matches!(operation.action, Action::Branch { when: Some(_), .. });
                check_passing(operation, site)?;
            }
        }
        Ok(())
    }

    /// Follows which registers are saved, which must be the same on every path to a label. The
    /// blocks must have been replayed, so that labels and registers exist.
    pub(super) fn check_preserved(self) -> Checked {
        let (preserved, entry) = (self.machine.convention().preserved(), Label::from_u32(0));
        let bit = |register: u16| {
            preserved.contains(&register).then(|| 1 << (register - preserved.start))
        };
        let mut on_entry = SecondaryMap::<Label, Option<Saved>>::new();
        let mut pending = vec![(entry, 0)];
        while let Some((label, mut saved)) = pending.pop() {
            for (operation, site) in self.operations(label) {
                let fail = |message: String| site.fail(Rule::Convention, message);
                let mut written = operation.results.iter().filter_map(|result| result.register);
                if let Some(register) =
                    written.find(|&r| bit(r).is_some_and(|bit: Saved| saved & bit == 0))
                {
                    return fail(format!("`r{register}` is the caller's until it is saved"));
                }
                match operation.action {
                    Action::Save(register) | Action::Restore(register) => {
                        let Some(bit) = bit(register) else {
                            return fail(format!("`r{register}` is not preserved across calls"));
                        };
                        if (saved & bit == 0) != matches!(operation.action, Action::Save(_)) {
                            return fail(format!(
                                "`r{register}` must be saved and restored in turn"
                            ));
                        }
                        saved ^= bit;
                    }
                    Action::Return { .. } if saved != 0 => {
                        let register = u32::from(preserved.start) + saved.trailing_zeros();
                        return fail(format!("`r{register}` must be restored before the return"));
                    }
                    _ => {}
                }
                for &target in operation.action.targets() {
                    match on_entry[target].replace(saved) {
                        None => pending.push((target, saved)),
                        Some(other) if other == saved => {}
                        Some(_) => {
                            return fail(format!(
                                "other registers are saved on another path to `{target}`"
                            ));
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

/// What the operation has that only static machines do.
fn foreign(Operation { action, results, .. }: &Operation) -> Option<&'static str> {
    Some(match action {
        Action::None(_) | Action::Check => "NaR or None",
        Action::Alu { speculative: true, .. } | Action::Load { speculative: true, .. } => {
            "speculative operations"
        }
        Action::Load { delay: 1.., .. } => "deferred loads",
        Action::Return { when: Some(_) } => "conditional return",
        Action::Branch { .. } | Action::Table(_) if !results.is_empty() => {
            "branch that moves registers"
        }
        _ => return None,
    })
}

fn check_passing(Operation { action, operands, results, .. }: &Operation, site: Site) -> Checked {
    let passed = match action {
        Action::Call(Callee::Indirect(_)) => &operands[..operands.len().saturating_sub(1)],
        Action::Call(_) | Action::Return { .. } => operands,
        _ => return Ok(()),
    };
    let is_in_order =
        passed.iter().zip(0..).all(|(operand, k)| operand.place == Place::Register(k))
            && results.iter().zip(0..).all(|(result, k)| result.register == Some(k));
    if is_in_order {
        Ok(())
    } else {
        site.fail(Rule::Convention, "arguments and results pass in `r0`, `r1` and so on")
    }
}
