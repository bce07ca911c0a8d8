//! Rescues, branches and returns, and the labels that branches make.

use super::{Flight, Frame, Writer};
use crate::generate::one_of;
use beltsim_machine::conasm::{Label, Pending, Place};
use beltsim_machine::ops::Type::{self, I32};
use beltsim_machine::ops::{Action, Storage};

impl Writer<'_> {
    /// A list of what is at hand, and the belt that it makes.
    fn list(&mut self) -> (Vec<Type>, Vec<Option<Type>>) {
        let held: Vec<_> = self.frame.operands.iter().flatten().copied().collect();
        let types: Vec<_> = (0..self.rng.usize(1..=self.machine.riders()))
            .filter_map(|_| self.rng.choice(&held).copied())
            .collect();
        let mut belt: Vec<_> = types.iter().rev().copied().map(Some).collect();
        belt.resize(self.machine.operands(), None);
        (types, belt)
    }

    pub(super) fn rescue(&mut self) -> Option<Vec<Option<Type>>> {
        let (types, belt) =
            self.machine.belt.filter(|_| self.rng.u8(..6) == 0).map(|_| self.list())?;
        let operands = self.operands(&types).filter(|operands| !operands.is_empty())?;
        self.push(Action::Rescue, operands, &vec![None; types.len()]);
        Some(belt)
    }

    /// Says whether the exit is always taken.
    pub(super) fn exit(
        &mut self,
        goal: Option<Label>,
        last: bool,
        rescued: Option<&Vec<Option<Type>>>,
    ) -> Option<bool> {
        let when = (!last).then(|| self.rng.bool());
        let is_table = last && self.rng.u8(..3) == 0;
        let mut operands = self.operands(if last && !is_table { &[] } else { &[I32] })?;

        if !is_table && self.rng.u8(..5) == 0 {
            operands.extend(
                self.passed(&self.signature.results, Storage::Incoming)
                    .and_then(|types| self.operands(&types))?,
            );
            (!self.frame.flights.iter().any(Flight::can_fault)).then_some(())?;
            self.push(Action::Return { when }, operands, &[]);
            return Some(last);
        }

        let kept = rescued.unwrap_or(&self.frame.operands).clone();
        let goal = goal.filter(|_| self.labels.len() > self.most_labels || self.rng.bool());
        let wanted = match goal {
            Some(goal) => self.labels[goal].clone(),
            None if self.labels.len() > self.most_labels => return None,
            None => self.new_label(&kept),
        };
        wanted
            .stored
            .iter()
            .all(|(place, ty)| self.frame.stored.get(place) == Some(ty))
            .then_some(())?;
        let mut registers = Vec::new();
        if self.rng.bool()
            || wanted
                .operands
                .iter()
                .zip(&kept)
                .any(|(wanted, kept)| wanted.is_some() && wanted != kept)
        {
            let used = wanted.operands.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
            let types: Vec<_> =
                wanted.operands[..used].iter().rev().map(|ty| ty.unwrap_or(I32)).collect();
            operands.extend(self.operands(&types)?);
            registers.extend(
                self.machine.registers.iter().flat_map(|_| (0..used as u16).rev().map(Some)),
            );
        }
        let key = |flight: &Flight| (flight.left, flight.register, Pending::of(&flight.action));
        let mut arrivals = wanted.flights.iter().peekable();
        for (index, flight) in (0..).zip(&self.frame.flights) {
            match arrivals.next_if(|arrival| key(arrival) == key(flight)) {
                Some(_) => operands.push(Place::InFlight(index)),
                None if flight.can_fault() => return None,
                None => {}
            }
        }
        arrivals.peek().is_none().then_some(())?;
        let target = goal.unwrap_or_else(|| self.labels.push(wanted.clone()));
        let action = if is_table {
            let other = if self.labels.len() > self.most_labels + 2 {
                target
            } else {
                self.labels.push(wanted)
            };
            Action::Table(
                (0..3).map(|_| one_of(self.rng, &[target, other])).chain([other, target]).collect(),
            )
        } else {
            Action::Branch { when, target }
        };
        self.push(action, operands, &registers);
        Some(last)
    }

    /// Part of what is at hand, as a label could receive it.
    fn new_label(&mut self, kept: &[Option<Type>]) -> Frame {
        let mut frame = self.frame.clone();
        frame.operands = if self.rng.bool() { self.list().1 } else { kept.to_vec() };
        frame.operands.iter_mut().filter(|_| self.rng.u8(..4) == 0).for_each(|ty| *ty = None);
        frame.operands[self.machine.riders()] = None;
        frame.flights.retain(|flight| flight.can_fault() || self.rng.bool());
        frame.stored.retain(|place, _| !matches!(place, Storage::Outgoing(_)));
        frame
    }
}
