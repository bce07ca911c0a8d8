//! Rewrites the instructions of a conditional block so that they may run on both paths.
//!
//! Operations that can fail become speculative, and a store's value becomes None on the other
//! path. A NaR must still fault on the block's own path, so each reaches a store or a `check`.

use super::emit::Emitter;
use crate::ssa::{Inst, Value, Values};
use beltsim_machine::ops::Action;
use rustc_hash::FxHashSet;

/// A path is the side of a branch that an arm is on: 0 if the condition holds, else 1.
#[derive(Clone, Copy)]
pub struct Path {
    pub condition: Value,
    pub side: usize,
}

impl Path {
    /// `own` on this path, and `other` on the other.
    pub fn choose(self, code: &mut Emitter, own: Value, other: Value) -> Value {
        code.pick(self.condition, if self.side == 0 { [own, other] } else { [other, own] })
    }

    fn or_none(self, code: &mut Emitter, value: Value) -> Value {
        let ty = code.types[value];
        let none = code.emit(Action::None(ty), &[], ty);
        self.choose(code, value, none)
    }
}

pub fn is_possible(inst: &Inst) -> bool {
    !matches!(inst.action, Action::Call(_) | Action::SetGlobal(_))
}

/// Emits the arm. The caller must make the values in `passed` fault on the arm's path if they are
/// NaRs; the result lists those that can be.
pub fn emit(
    code: &mut Emitter,
    arm: &[Inst],
    path: Path,
    passed: &[Value],
    may_fail: impl Fn(&Inst) -> bool,
) -> Values {
    let unchecked = unchecked_failures(arm, passed, &may_fail);
    let mut may_be_nar = FxHashSet::default();
    for mut inst in arm.iter().cloned() {
        code.origin = inst.origin;
        let takes_nar = inst.args.iter().any(|arg| may_be_nar.contains(arg));
        let (can_fault, fails) = (inst.action.faults_on_retiring(), may_fail(&inst));
        if fails || takes_nar {
            may_be_nar.extend(inst.results.iter().copied());
        }
        match &mut inst.action {
            Action::Alu { speculative, .. } | Action::Load { speculative, .. } => {
                *speculative |= can_fault && (fails || takes_nar);
            }
            Action::Store { .. } | Action::Check => {
                let last = inst.args.len() - 1;
                inst.args[last] = path.or_none(code, inst.args[last]);
            }
            _ => {}
        }
        code.insts.push(inst);
    }
    for value in unchecked {
        let guarded = path.or_none(code, value);
        check(code, guarded);
    }
    passed.iter().copied().filter(|value| may_be_nar.contains(value)).collect()
}

pub fn check(code: &mut Emitter, value: Value) {
    code.insts.push(Inst::new(Action::Check, &[value], Values::new(), code.origin));
}

/// The results that may become NaRs and would flow into nothing that faults on them.
fn unchecked_failures(arm: &[Inst], passed: &[Value], may_fail: impl Fn(&Inst) -> bool) -> Values {
    // A store that is already conditional hides a NaR in its address behind a None.
    let has_none = arm.iter().any(|inst| matches!(inst.action, Action::None(_)));
    let mut faulting: FxHashSet<Value> = passed.iter().copied().collect();
    let mut unchecked = Values::new();
    for inst in arm.iter().rev() {
        if inst.action.faults_on_retiring() && may_fail(inst) && faulting.insert(inst.results[0]) {
            unchecked.push(inst.results[0]);
        }
        if inst.results.iter().all(|result| faulting.contains(result)) {
            faulting.extend(match inst.action {
                Action::Pick => &inst.args[..1],
                Action::Store { .. } if has_none => &inst.args[1..],
                _ => &inst.args[..],
            });
        }
    }
    unchecked
}
