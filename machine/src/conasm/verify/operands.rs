//! The belt or the registers, holding values by their ids, and which places exist.

use super::{Checked, Function, Rule, Site};
use crate::conasm::resolved::ValueId;
use crate::conasm::{Block, Name, Output, Param, Place};
use std::collections::VecDeque;

#[derive(Clone, Copy)]
pub struct Held {
    pub value: ValueId,
    pub name: Option<Name>,
}

/// What each belt position or register holds. Places are checked before they come here.
#[derive(Clone, Default)]
pub struct Operands(VecDeque<Option<Held>>);

fn index(place: Place) -> usize {
    let (Place::Belt(k) | Place::Register(k) | Place::InFlight(k)) = place;
    k.into()
}

impl Operands {
    pub fn with_room(places: usize) -> Operands {
        Operands(VecDeque::with_capacity(places))
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn get(&self, place: Place) -> Option<Held> {
        self.0.get(index(place)).copied().flatten()
    }

    /// Returns what the place held.
    pub fn set(&mut self, place: Place, held: Held) -> Option<Held> {
        if index(place) >= self.0.len() {
            self.0.resize(index(place) + 1, None);
        }
        self.0[index(place)].replace(held)
    }

    /// Empties the registers that pass a test.
    pub fn forget(&mut self, is_lost: impl Fn(u16) -> bool) {
        self.0
            .iter_mut()
            .zip(0..)
            .filter(|&(_, register)| is_lost(register))
            .for_each(|(held, _)| *held = None);
    }

    /// Drops a value on the belt, or writes it to its register. Values past the belt's end stay
    /// here, since no place names them.
    pub fn receive(&mut self, value: ValueId, output: Output) {
        let held = Held { value, name: output.name };
        match output.register {
            Some(register) => _ = self.set(Place::Register(register), held),
            None => self.0.push_front(Some(held)),
        }
    }
}

impl Function<'_> {
    /// Checks that the machine has this belt position or register.
    #[inline]
    pub(super) fn check_place(self, place: Place, site: Site) -> Checked {
        let exists = match (place, self.has_registers()) {
            (Place::Belt(_), false) | (Place::Register(_), true) => {
                index(place) < self.machine.operands()
            }
            _ => false,
        };
        if exists { Ok(()) } else { site.fail(Rule::Position, self.why_absent(place)) }
    }

    #[cold]
    fn why_absent(self, place: Place) -> String {
        let count = self.machine.operands();
        match (place, self.has_registers()) {
            (Place::Belt(_), false) => {
                let needed = self.places_needed();
                format!(
                    "`{place}` is past the end of a belt of {count}; this code needs a belt of {needed}"
                )
            }
            (Place::Register(_), true) => {
                format!(
                    "`{place}` is past the machine's {count} registers; this code needs {}",
                    self.places_needed()
                )
            }
            (Place::Belt(_), true) => {
                format!("`{place}` is a belt position, and the machine has registers")
            }
            (Place::Register(_), false) => {
                format!("`{place}` is a register, and the machine has a belt")
            }
            (Place::InFlight(_), _) => {
                format!("`{place}` is in flight, so only a branch's last operands may name it")
            }
        }
    }

    #[inline]
    pub(super) fn check_output(self, output: Output, site: Site) -> Checked {
        match output.register {
            Some(register) => self.check_place(Place::Register(register), site),
            None if self.has_registers() => {
                site.fail(Rule::Form, "on a register machine, each result names its register")
            }
            None => Ok(()),
        }
    }

    /// How many positions or registers the whole module uses.
    fn places_needed(self) -> usize {
        let blocks = self.module.code().flat_map(|(_, code)| code.blocks.values());
        let places = blocks.flat_map(places).filter(|place| !matches!(place, Place::InFlight(_)));
        places.map(|place| index(place) + 1).max().unwrap_or(0)
    }

    /// Which of the function's parameters each parameter of the entry block is.
    pub(super) fn entry_arguments(self) -> Checked<Vec<usize>> {
        let (label, entry) = self.code.blocks.iter().next().expect("the size is checked");
        let (site, types) = (self.site(Some(label)), &self.signature().params);
        if !entry.arrivals.is_empty() {
            return site.fail(Rule::Convention, "nothing is in flight when a function starts");
        }
        let riding = self.machine.convention().riding(types).len();
        let argument = |&Param { place, ty, .. }| {
            if index(place) >= riding {
                return site.fail(
                    Rule::Convention,
                    format!(
                        "`{place}` receives no parameter: only {riding} are passed that way here"
                    ),
                );
            }
            let argument =
                if self.has_registers() { index(place) } else { riding - 1 - index(place) };
            if types[argument] != ty {
                return site.fail(
                    Rule::Convention,
                    format!("`{place}` receives a `{}`, not a `{ty}`", types[argument]),
                );
            }
            Ok(argument)
        };
        entry.params.iter().map(argument).collect()
    }
}

fn places(block: &Block) -> impl Iterator<Item = Place> {
    let operations = || block.instructions.iter().flat_map(|instruction| &instruction.operations);
    let outputs = operations().flat_map(|operation| &operation.results);
    let outputs = outputs.chain(block.arrivals.iter().map(|arrival| &arrival.result));
    (block.params.iter().map(|param| param.place))
        .chain(operations().flat_map(|operation| &operation.operands).map(|operand| operand.place))
        .chain(outputs.filter_map(|output| output.register.map(Place::Register)))
}
