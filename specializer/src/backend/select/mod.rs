//! Selection: fitting SSA to the machine's operations and calling convention.
//!
//! **In:** optimised SSA. **Out:** [`Selected`], in which each instruction is one operation of the
//! machine, and each constant is either made where it is used or kept like any value.

mod addresses;
mod constants;
mod convention;
mod immediates;
mod kernel;

pub use kernel::{Arrival, Kernel};

use crate::analysis::{self, Cfg};
use crate::ssa::{BlockId, Function, Inst, Value};
use crate::{Options, Transform};
use beltsim_machine::config::Machine;
use beltsim_machine::ops::{Action, Slot};
use cranelift_entity::SecondaryMap;

/// A function whose instructions are operations of the machine.
#[derive(Clone, Default)]
pub struct Selected {
    pub function: Function,
    /// Constants that are made wherever they are needed. They are defined in the entry block only
    /// to keep the SSA valid.
    pub floating: SecondaryMap<Value, Option<Action>>,
    /// Constants that are made before a loop and then kept like other values.
    pub pinned: SecondaryMap<Value, Option<Action>>,
    pub may_be_none: SecondaryMap<Value, bool>,
    pub kernels: SecondaryMap<BlockId, Option<Kernel>>,
}

pub fn select(mut function: Function, machine: &Machine, options: &Options) -> Selected {
    constants::gather(&mut function);
    let used_before = analysis::use_counts(&function);
    if options.allows(Transform::FoldAddresses) {
        addresses::fold(&mut function);
    }
    immediates::fold(&mut function, machine);
    remove_folded(&mut function, &used_before);
    convention::lower(&mut function, machine.convention());

    let mut floating = SecondaryMap::new();
    for inst in function.blocks[function.entry()].insts.iter().filter(|i| constants::is_constant(i))
    {
        floating[inst.results[0]] = Some(inst.action.clone());
    }
    let may_be_none = find_nones(&function);
    let mut selected = Selected { function, floating, may_be_none, ..Selected::default() };
    if options.allows(Transform::HoistInvariants) {
        constants::pin(&mut selected, machine);
    }
    selected
}

impl Selected {
    /// Whether the instruction only declares a floating constant.
    pub fn floats(&self, inst: &Inst) -> bool {
        inst.results.first().is_some_and(|&result| self.floating[result].is_some())
    }

    /// Whether the value is a floating constant that takes a flow slot to make.
    pub fn is_costly_constant(&self, value: Value) -> bool {
        self.floating[value].as_ref().is_some_and(|action| action.slot() == Slot::Flow)
    }
}

/// Removes the arithmetic whose last use was folded away.
fn remove_folded(function: &mut Function, used_before: &SecondaryMap<Value, u32>) {
    let mut uses = analysis::use_counts(function);
    for id in analysis::reverse_postorder(function).into_iter().rev() {
        let insts = &mut function.blocks[id].insts;
        insts.reverse();
        insts.retain(|inst| {
            let is_dead = matches!(inst.action, Action::Alu { .. })
                && !inst.action.faults_on_retiring()
                && uses[inst.results[0]] == 0
                && used_before[inst.results[0]] > 0;
            if is_dead {
                inst.args.iter().for_each(|&arg| uses[arg] -= 1);
            }
            !is_dead
        });
        insts.reverse();
    }
}

fn find_nones(function: &Function) -> SecondaryMap<Value, bool> {
    let mut may_be_none = SecondaryMap::<Value, bool>::new();
    let entry = &function.blocks[function.entry()];
    if !entry.insts.iter().any(|inst| matches!(inst.action, Action::None(_))) {
        return may_be_none;
    }
    for &id in Cfg::of(function).order() {
        let block = &function.blocks[id];
        for inst in block.insts.iter().filter(|inst| !matches!(inst.action, Action::Call(_))) {
            if matches!(inst.action, Action::None(_)) || inst.args.iter().any(|&a| may_be_none[a]) {
                inst.results.iter().for_each(|&result| may_be_none[result] = true);
            }
        }
        if block.exit.edges().iter().flat_map(|edge| &edge.args).any(|&arg| may_be_none[arg]) {
            return SecondaryMap::with_default(true);
        }
    }
    may_be_none
}
