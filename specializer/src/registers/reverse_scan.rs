//! Reverse linear scan: one pass from the last step to the first, with no live ranges.
//!
//! The first read that it meets is a variable's last, and takes a register. The write frees it.
//! A pure operation whose result has no register by then is dead, and its reads do not count.
//!
//! Each block is scanned on its own, after its side blocks. A branch to one of those reads
//! whatever that block had in registers when its scan ended.

use super::variables::{Variable, Variables};
use super::{Assignment, Register, Unfit};
use crate::allocate::{Group, Step};
use beltsim_machine::conasm::Label;
use cranelift_entity::SecondaryMap;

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
    /// What each register holds at the current step.
    holders: Vec<Option<Variable>>,
}

/// Side blocks lose the parameters that only dead operations read.
pub fn assign(variables: &mut Variables, registers: usize) -> Result<Assignment, Unfit> {
    let mut scan = Scan {
        variables,
        partners: variables.partners(),
        choices: SecondaryMap::new(),
        hints: Assignment::new(),
        holders: vec![None; registers],
    };
    for &label in variables.order.iter().rev() {
        scan.block(label).ok_or(Unfit(label))?;
    }
    let choices = scan.choices;
    for (label, block) in variables.blocks.iter_mut().filter(|(_, block)| !block.is_root) {
        block.params.retain(|&param| choices[label].received.iter().any(|&(v, _)| v == param));
    }
    Ok(reconcile(variables, &choices, registers))
}

impl Scan<'_> {
    fn block(&mut self, label: Label) -> Option<()> {
        let variables = self.variables;
        let steps = &variables.steps[label];
        let mut choices = Choices::default();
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
                    for variable in
                        live.into_iter().filter(|&v| !is_rewrite(variables, v, &steps[..index]))
                    {
                        let register = self.register_of(variable)?;
                        self.holders[usize::from(register)] = None;
                        choices.written.push((variable, register));
                    }
                }
            }
        }
        let held = self.holders.iter_mut().zip(0..);
        choices.received.extend(held.filter_map(|(holder, r)| Some((holder.take()?, r))));
        self.choices[label] = choices;
        Some(())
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
                }
            }
        }
        group.iter().all(|&variable| self.register_of(variable).is_some()).then_some(())
    }

    fn hinted(&self, variable: Variable) -> Option<Register> {
        let related = [variable].into_iter().chain(self.partners[variable].iter().copied());
        let mut hints = related.filter_map(|other| self.hints[other]);
        hints.find(|&register| self.holders[usize::from(register)].is_none())
    }

    fn lowest(&self, _: Variable) -> Option<Register> {
        self.holders.iter().position(Option::is_none).map(|register| register as Register)
    }
}

/// A loop's arrival keeps its register from its first write to its last.
fn is_rewrite(variables: &Variables, variable: Variable, before: &[Step<Variable>]) -> bool {
    variables.about[variable].arrives_as.is_some()
        && before.iter().any(|step| matches!(step, Step::Write(group) if group.contains(&variable)))
}

/// Any block's registers can be renamed without changing what it does. This renames those of the
/// entry to suit the calling convention, and those of each side block to suit its branch.
fn reconcile(
    variables: &Variables,
    choices: &SecondaryMap<Label, Choices>,
    registers: usize,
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
            assignment[variable] = Some(renamed[usize::from(chosen)]);
        }
    }
    assignment
}
