//! Reverse linear scan: from the last operation to the first, with no live ranges within a block.
//! The first read that it meets is a value's last, and takes a register. The write frees it.
//!
//! Spill code has to be scheduled, and scheduling changes which values overlap. So the scan evicts
//! before scheduling, in [`labels`](crate::backend::labels), and names the registers after it.
//!
//! Each block is scanned on its own, after its side blocks. A branch to one of those reads
//! whatever that block had in registers when its scan ended. A pure operation whose result has no
//! register is dead, and its reads do not count.

use super::Unfit;
use super::variables::{Variable, Variables};
use crate::backend::allocate::{Group, Step};
use crate::backend::registers::{Assignment, Register};
use crate::ssa::Value;
use beltsim_machine::conasm::Label;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

/// The registers that the scan of one block chose.
#[derive(Clone, Default)]
struct Choices {
    written: Vec<(Variable, Register)>,
    /// The variables that it receives from the block that it leaves from.
    received: Vec<(Variable, Register)>,
}

struct Scan<'a> {
    variables: &'a Variables,
    partners: SecondaryMap<Variable, Group<Variable>>,
    choices: SecondaryMap<Label, Choices>,
    /// The register that each variable had last, in any block.
    hints: Assignment,
    /// The same for the variables of each value together.
    value_hints: SecondaryMap<Value, Option<Register>>,
    /// The registers that variables still to be met in this block would like.
    coveted: Vec<bool>,
    /// A loop's arrival is written more than once. For its register, the step at which the scan
    /// will meet it again. Until then the register goes only to variables written after that step.
    promised: Vec<Option<(Variable, usize)>>,
    /// The step of the current block that first writes each variable.
    written_at: FxHashMap<Variable, usize>,
    /// What each register holds at the current step.
    holders: Vec<Option<Variable>>,
}

/// Side blocks lose the parameters that only dead operations read.
pub fn assign(variables: &mut Variables, registers: usize, unfit: &mut Unfit) -> Assignment {
    let mut scan = Scan {
        variables,
        partners: variables.partners(),
        choices: SecondaryMap::new(),
        hints: Assignment::new(),
        value_hints: SecondaryMap::new(),
        coveted: vec![false; registers],
        promised: vec![None; registers],
        written_at: FxHashMap::default(),
        holders: vec![None; registers],
    };
    for &label in variables.order.iter().rev() {
        unfit.extend(scan.block(label).is_none().then_some(label));
    }
    let choices = scan.choices;
    for (label, block) in variables.blocks.iter_mut().filter(|(_, block)| !block.is_root) {
        block.params.retain(|&param| choices[label].received.iter().any(|&(v, _)| v == param));
    }
    reconcile(variables, &choices, registers, unfit)
}

impl Scan<'_> {
    fn block(&mut self, label: Label) -> Option<()> {
        let variables = self.variables;
        let steps = &variables.steps[label];
        let mut choices = Choices::default();
        self.prepare(label);
        for (index, step) in steps.iter().enumerate().rev() {
            match step {
                Step::Read { only_for: Some(result), .. } if self.is_dead(*result) => {}
                Step::Read { variables, .. } => self.take_all(variables)?,
                Step::Branch(side) => {
                    let received = self.choices[*side].received.iter();
                    self.take_all(&received.map(|&(variable, _)| variable).collect::<Group<_>>())?
                }
                Step::Write(group) => {
                    let live: Group<_> =
                        group.iter().copied().filter(|&v| !self.is_dead(v)).collect();
                    self.take_all(&live)?;
                    for variable in live {
                        let register = self.register_of(variable)?;
                        self.holders[usize::from(register)] = None;
                        choices.written.push((variable, register));
                        if variables.about[variable].arrives_as.is_some() {
                            let again =
                                steps[..index].iter().rposition(|s| self.meets(s, variable));
                            self.promised[usize::from(register)] = again.map(|at| (variable, at));
                        }
                    }
                }
            }
        }
        let held = self.holders.iter().zip(0..);
        choices.received.extend(held.filter_map(|(&holder, r)| Some((holder?, r))));
        self.choices[label] = choices;
        Some(())
    }

    fn prepare(&mut self, label: Label) {
        let block = &self.variables.blocks[label];
        self.holders.fill(None);
        self.promised.fill(None);
        self.coveted.fill(false);
        for &param in &block.params {
            if let Some(register) = self.hints_for(param).next() {
                self.coveted[usize::from(register)] = true;
            }
        }
        self.written_at.clear();
        if block.is_root && !block.arrivals.is_empty() {
            for (index, step) in self.variables.steps[label].iter().enumerate().rev() {
                if let Step::Write(group) = step {
                    self.written_at.extend(group.iter().map(|&variable| (variable, index)));
                }
            }
        }
    }

    /// Whether a step reads or writes the variable.
    fn meets(&self, step: &Step<Variable>, variable: Variable) -> bool {
        match step {
            Step::Read { variables, .. } | Step::Write(variables) => variables.contains(&variable),
            Step::Branch(side) => self.choices[*side].received.iter().any(|r| r.0 == variable),
        }
    }

    fn is_free(&self, register: Register, variable: Variable) -> bool {
        let index = usize::from(register);
        let is_in_time =
            |(_, step)| self.written_at.get(&variable).is_some_and(|&write| write > step);
        self.holders[index].is_none() && self.promised[index].is_none_or(is_in_time)
    }

    /// It is known once the scan has passed all that could read the variable.
    fn is_dead(&self, variable: Variable) -> bool {
        self.variables.about[variable].is_pure && self.hints[variable].is_none()
    }

    fn register_of(&self, variable: Variable) -> Option<Register> {
        self.hints[variable].filter(|&last| self.holders[usize::from(last)] == Some(variable))
    }

    /// Those whose hints are free go first.
    fn take_all(&mut self, group: &[Variable]) -> Option<()> {
        for choose in [Scan::hinted, Scan::lowest] {
            for &variable in group {
                if self.register_of(variable).is_none()
                    && let Some(register) = choose(self, variable)
                {
                    self.holders[usize::from(register)] = Some(variable);
                    self.hints[variable] = Some(register);
                    self.value_hints[self.variables.about[variable].value] = Some(register);
                }
            }
        }
        group.iter().all(|&variable| self.register_of(variable).is_some()).then_some(())
    }

    /// The best first.
    fn hints_for(&self, variable: Variable) -> impl Iterator<Item = Register> + use<> {
        let related = self.partners[variable].iter().chain([&variable]);
        let hints = related.filter_map(|&other| self.hints[other]);
        let of_value = self.value_hints[self.variables.about[variable].value];
        hints.take(4).chain(of_value).collect::<Group<_>>().into_iter()
    }

    fn hinted(&self, variable: Variable) -> Option<Register> {
        let is_own = |&r: &Register| self.promised[usize::from(r)].is_some_and(|p| p.0 == variable);
        let promised = self.hints[variable].filter(is_own);
        promised.or_else(|| self.hints_for(variable).find(|&r| self.is_free(r, variable)))
    }

    fn lowest(&self, variable: Variable) -> Option<Register> {
        let mut free = (0..self.holders.len() as Register).filter(|&r| self.is_free(r, variable));
        free.clone().find(|&register| !self.coveted[usize::from(register)]).or_else(|| free.next())
    }
}

/// Any block's registers can be renamed without changing what it does. This renames those of the
/// entry to suit the calling convention, and those of each side block to suit its branch.
fn reconcile(
    variables: &Variables,
    choices: &SecondaryMap<Label, Choices>,
    registers: usize,
    unfit: &mut Unfit,
) -> Assignment {
    let mut assignment = Assignment::new();
    let entry = variables.order[0];
    for (&param, register) in variables.blocks[entry].params.iter().zip(0..) {
        assignment[param] = Some(register);
    }
    for &label in &variables.order {
        let Choices { written, received } = &choices[label];
        let mut renamed: Vec<Register> = (0..registers as Register).collect();
        for &(variable, chosen) in received.iter().chain(written) {
            if let Some(other) = renamed.iter().position(|&r| Some(r) == assignment[variable]) {
                renamed.swap(chosen.into(), other);
            }
        }
        for &(variable, chosen) in written {
            assignment[variable].get_or_insert(renamed[usize::from(chosen)]);
        }
        // No renaming helps if two arrivals of a loop share a register in one block and not in another.
        let all = received.iter().chain(written);
        if all
            .clone()
            .any(|&(variable, chosen)| assignment[variable] != Some(renamed[usize::from(chosen)]))
        {
            let abouts = all.map(|&(variable, _)| variables.about[variable]);
            unfit
                .extend(abouts.filter(|about| about.arrives_as.is_some()).map(|about| about.block));
        }
    }
    assignment
}
