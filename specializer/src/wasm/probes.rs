//! Code that measures a program's progress in a way that no machine or schedule changes.
//!
//! Progress is counted in operators, by the rules of wasmtime's fuel: entering a function counts 1,
//! and so does every operator but `nop`, `drop`, `block`, `loop`, `unreachable`, `else`, `end` and
//! `return`. A *site* is the start of a function, the place before a loop or the start of its body.

use super::body::Translator;
use super::routines::Routine;
use crate::ssa::{Exit, Values};
use beltsim_machine::module::GlobalId;
use beltsim_machine::ops::Type::{I32, I64};
use beltsim_machine::ops::{Action, Constant, Opcode};
use wasmparser::Operator;

/// A site, by the offset of a byte of the module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site(pub u32);

/// What to add to a program.
#[derive(Clone, Debug, Default)]
pub enum Probes {
    #[default]
    None,
    /// A global that counts operators.
    Count,
    /// That, and one that counts the arrivals at each site. A site calls the service `probe` with
    /// its global's number at each of its first `arrivals`, and whenever the operators have reached
    /// what the last such call returned.
    Survey { arrivals: u64 },
    /// Nothing but a call of `probe` at these sites, with the site's index in the list.
    Mark(Vec<Site>),
}

/// The globals that probes have added.
#[derive(Clone, Debug, Default)]
pub struct Counters {
    pub operators: Option<GlobalId>,
    pub sites: Vec<(GlobalId, Site)>,
    pub next_probe: Option<GlobalId>,
}

impl Translator<'_> {
    /// Before an operator is translated. The count is brought up to date wherever control may leave.
    pub fn count(&mut self, operator: &Operator) {
        use Operator::*;
        if self.block.is_none()
            || !matches!(self.module.probes, Probes::Count | Probes::Survey { .. })
        {
            return;
        }
        let is_free = matches!(
            operator,
            Nop | Drop | Block { .. } | Loop { .. } | Unreachable | Else | End | Return
        );
        self.uncounted += u64::from(!is_free);
        let branches = matches!(
            operator,
            Loop { .. }
                | If { .. }
                | Else
                | End
                | Br { .. }
                | BrIf { .. }
                | BrTable { .. }
                | Return
                | Unreachable
        );
        let calls = matches!(
            operator,
            Call { .. } | CallIndirect { .. } | ReturnCall { .. } | ReturnCallIndirect { .. }
        );
        let throws = matches!(
            operator,
            Throw { .. } | ThrowRef | Rethrow { .. } | Catch { .. } | CatchAll | Delegate { .. }
        );
        if (branches || calls || throws) && self.uncounted > 0 {
            let (operators, amount) = (self.operators(), std::mem::take(&mut self.uncounted));
            self.add_to(operators, amount);
            self.pop();
        }
    }

    fn operators(&mut self) -> GlobalId {
        let globals = &mut self.module.interface.globals;
        *self.module.counters.operators.get_or_insert_with(|| globals.push(Constant::new(I64, 0)))
    }

    /// Leaves the sum on the stack.
    fn add_to(&mut self, counter: GlobalId, amount: u64) {
        self.apply(Action::GetGlobal(counter), 0, [I64]);
        self.binary(Opcode::Add, Constant::new(I64, amount));
        self.stack.extend_from_within(self.stack.len() - 1..);
        self.apply(Action::SetGlobal(counter), 1, []);
    }

    pub fn visit(&mut self, site: Site) {
        match self.module.probes {
            _ if self.block.is_none() => {}
            Probes::Mark(ref sites) => {
                if let Some(index) = sites.iter().position(|&marked| marked == site) {
                    self.constant(Constant::new(I32, index as u64));
                    self.call_routine(Routine::Probe);
                    self.pop();
                }
            }
            Probes::Survey { arrivals } => self.survey(site, arrivals),
            Probes::None | Probes::Count => {}
        }
    }

    fn survey(&mut self, site: Site, most: u64) {
        let operators = self.operators();
        let (globals, counters) = (&mut self.module.interface.globals, &mut self.module.counters);
        let next = *counters.next_probe.get_or_insert_with(|| globals.push(Constant::new(I64, 0)));
        let arrivals = globals.push(Constant::new(I64, 0));
        counters.sites.push((arrivals, site));

        self.add_to(arrivals, 1);
        self.binary(Opcode::LeU, Constant::new(I64, most));
        [operators, next]
            .into_iter()
            .for_each(|global| self.apply(Action::GetGlobal(global), 0, [I64]));
        self.apply(Action::alu(Opcode::GeU.on(I64)), 2, [I32]);
        self.apply(Action::alu(Opcode::Or.on(I32)), 2, [I32]);
        let (is_due, [probe, after]) = (self.pop(), [(); 2].map(|()| self.function.add_block()));
        self.leave(Exit::branch(is_due, [probe, after].map(|to| (to, Values::new()))));
        self.block = Some(probe);
        self.constant(Constant::new(I32, arrivals.as_u32().into()));
        self.call_routine(Routine::Probe);
        self.apply(Action::SetGlobal(next), 1, []);
        self.leave(Exit::Jump(crate::ssa::Edge::certain(after, Values::new())));
        self.block = Some(after);
    }
}
