//! Checks the exits of a block: what each hands to its label or its caller, and what it discards.

use super::operands::Operands;
use super::replay::{Flight, Replay, check_types};
use super::{Checked, Rule, Site};
use crate::conasm::resolved::{Edge, ValueId, ValueIds};
use crate::conasm::{Arrival, Label, Operand, Operation, Output, Param, Place};
use crate::ops::Action;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

impl Replay<'_> {
    /// `rescued` is the belt that this instruction's rescue leaves, if it has one.
    pub fn exit(
        &mut self,
        operation: &Operation,
        rescued: Option<&Operands>,
        site: Site,
    ) -> Checked {
        let Operation { action, operands, .. } = operation;
        let (function, riders) = (self.function, self.function.machine.convention().riders);
        let targets = action.targets();
        if matches!(action, Action::Table(_)) && targets.is_empty() {
            return site.fail(Rule::Form, "a table needs a target");
        }
        let typing = action.typing(function.interface(), &[], riders);
        let mut needed = typing.or_else(|message| site.fail(Rule::Form, message))?.operands;
        if let Action::Return { .. } = action {
            needed.extend(function.signature().results.iter().copied().take(riders));
        }

        // A branch's operands are those needed, then its arguments, then the results in flight.
        let in_flight =
            |operand: &&Operand| !targets.is_empty() && matches!(operand.place, Place::InFlight(_));
        let landed = operands.len() - operands.iter().rev().take_while(in_flight).count();
        let own = if targets.is_empty() { landed } else { landed.min(needed.len()) };
        let values = self.read_all(operands, landed, site)?;
        check_types(&needed, &self.types(&values[..own]), site)?;
        let handed = self.hand_over(&operands[landed..], site)?;
        let discards =
            handed.iter().filter(|flight| flight.pending.can_fault()).count() < self.can_fault;
        if discards && !matches!(action, Action::Fault(_)) {
            return site
                .fail(Rule::Discard, "this exit discards a result in flight that can fault");
        }

        let replaced = self.pass_arguments(&values[own..landed], &operation.results, site)?;
        let after = replaced.as_ref().or(rescued).unwrap_or(&self.operands);
        let mut seen = FxHashSet::default();
        let distinct = targets.iter().filter(|&&target| targets.len() == 1 || seen.insert(target));
        let mut edges = Vec::with_capacity(targets.len());
        for &target in distinct {
            edges.push(self.edge(target, after, &handed, site)?);
        }
        self.record(site, values, ValueIds::new(), edges.into());
        Ok(())
    }

    fn hand_over(&self, operands: &[Operand], site: Site) -> Checked<SmallVec<[Flight; 4]>> {
        if !operands.is_sorted_by(|a, b| a.place < b.place) {
            return site
                .fail(Rule::Join, "results in flight are listed in rising order, each once");
        }
        let flight = |operand: &Operand| match operand.place {
            Place::InFlight(k) => Some(self.flights[k.into()]),
            _ => None,
        };
        Ok(operands.iter().filter_map(flight).collect())
    }

    /// The belt or the registers after a branch with arguments.
    fn pass_arguments(
        &self,
        arguments: &[ValueId],
        moves: &[Output],
        site: Site,
    ) -> Checked<Option<Operands>> {
        let (riders, has_registers) =
            (self.function.machine.riders(), self.function.has_registers());
        if arguments.len() > riders {
            return site.fail(
                Rule::List,
                format!("a branch has at most {riders} arguments on this machine"),
            );
        }
        if moves.len() != if has_registers { arguments.len() } else { 0 } {
            return site.fail(
                Rule::Form,
                "an exit's only results are the registers that a branch moves its arguments to",
            );
        }
        if arguments.is_empty() {
            return Ok(None);
        }
        let mut after = if has_registers {
            self.operands.clone()
        } else {
            Operands::with_room(arguments.len())
        };
        for (index, &argument) in arguments.iter().enumerate() {
            let output = moves.get(index).copied().unwrap_or_default();
            self.function.check_output(output, site)?;
            after.receive(argument, output);
        }
        Ok(Some(after))
    }

    fn edge(
        &self,
        target: Label,
        after: &Operands,
        handed: &[Flight],
        site: Site,
    ) -> Checked<Edge> {
        let Some(block) = self.function.code.blocks.get(target).filter(|_| target.as_u32() != 0)
        else {
            return site
                .fail(Rule::Join, "a branch leads to a label of its function, never to the entry");
        };
        let param = |&Param { place, ty, .. }| {
            self.function.check_place(place, self.function.site(Some(target)))?;
            let found = match after
                .get(place)
                .map(|held| (held.value, self.resolved.values[held.value].ty))
            {
                Some((value, actual)) if actual == ty => return Ok(value),
                Some((_, actual)) => format!("a `{actual}`"),
                None => "nothing".into(),
            };
            site.fail(
                Rule::Join,
                format!("the label needs a `{ty}` in `{place}`, where this branch leaves {found}"),
            )
        };
        let mut params = ValueIds::with_capacity(block.params.len());
        for declared in &block.params {
            params.push(param(declared)?);
        }

        if block.arrivals.len() != handed.len() {
            let (needed, given) = (block.arrivals.len(), handed.len());
            return site.fail(Rule::Join, format!("the label receives {needed} of the results in flight, and this branch hands it {given}"));
        }
        let arrival = |(arrival, flight): (&Arrival, &Flight)| {
            let needed = (arrival.due, arrival.pending, arrival.result.register);
            let given = (flight.due - self.now - 1, flight.pending, flight.output.register);
            if needed == given {
                return Ok(flight.value);
            }
            let [needed, given] = [needed, given].map(|(due, pending, register)| {
                format!("`due({due}, {pending}) {}`", Output { register, name: None })
            });
            site.fail(
                Rule::Join,
                format!("the label receives {needed}, and this branch hands it {given}"),
            )
        };
        let arrivals = block.arrivals.iter().zip(handed).map(arrival).collect::<Checked<_>>()?;
        Ok(Edge { target, params, arrivals })
    }
}
