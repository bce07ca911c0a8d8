//! SSA colouring: each variable in the order of dominance takes a register that is free.
//!
//! The variables that a new one overlaps and that have registers are all live where it is
//! written. So as many registers as the peak pressure are always enough, whichever are chosen,
//! and the choice is free to save moves.

use super::preferences::{self, Preference};
use super::variables::{Variable, Variables};
use super::{Assignment, Register, Unfit};
use crate::backend::allocate::{Group, Lifetimes, Places, Step};
use beltsim_machine::config::Machine;
use cranelift_entity::SecondaryMap;
use std::ops::Range;

struct Coloring {
    lifetimes: Lifetimes<Variable>,
    partners: SecondaryMap<Variable, Group<Variable>>,
    peak: usize,
    taken: Places,
    /// When each register would suit a variable that is still to come.
    wished: Places,
    wishes: Assignment,
    assignment: Assignment,
    /// Only a dynamic core has any.
    preferences: SecondaryMap<Variable, Preference>,
    preserved: Range<Register>,
}

pub fn assign(
    variables: &Variables,
    machine: &Machine,
    registers: usize,
    unfit: &mut Unfit,
) -> Assignment {
    let mut lifetimes = Lifetimes::of(&variables.steps, &variables.order);
    lifetimes.keep_unread();
    let mut coloring = Coloring {
        peak: lifetimes.peak(),
        preferences: if machine.is_dynamic() {
            preferences::of(variables, &lifetimes)
        } else {
            SecondaryMap::new()
        },
        preserved: machine.convention().preserved(),
        lifetimes,
        partners: variables.partners(),
        taken: Places::new(registers),
        wished: Places::new(registers),
        wishes: Assignment::new(),
        assignment: Assignment::new(),
    };
    let mut root = variables.order[0];
    for (&param, register) in variables.blocks[root].params.iter().zip(0..) {
        if !coloring.preferences[param].is_preserved {
            coloring.give(param, register);
        }
    }
    for &label in &variables.order {
        let block = &variables.blocks[label];
        if block.is_root {
            root = label;
        }
        // A loop's arrivals are written more than once, so they choose first.
        let arrivals = block.arrivals.iter().map(|&arrival| variables.shared(arrival)).collect();
        for step in [&Step::Write(arrivals)].into_iter().chain(&variables.steps[label]) {
            if let Step::Write(group) = step
                && !coloring.color_group(group)
            {
                unfit.push(root);
            }
        }
    }
    // A result that never lands writes no register, but must name one.
    let mut assignment = coloring.assignment;
    variables.about.keys().for_each(|variable| _ = assignment[variable].get_or_insert(0));
    assignment
}

impl Coloring {
    /// Those that can have the register that they prefer go first.
    fn color_group(&mut self, group: &[Variable]) -> bool {
        for choose in [Coloring::preferred, Coloring::any] {
            for &variable in group {
                if self.assignment[variable].is_none()
                    && let Some(register) = choose(self, variable)
                {
                    self.give(variable, register as Register);
                }
            }
        }
        group.iter().all(|&variable| self.assignment[variable].is_some())
    }

    fn preferred(&self, variable: Variable) -> Option<usize> {
        let partners = self.partners[variable].iter();
        let theirs = partners.filter_map(|&other| self.assignment[other].or(self.wishes[other]));
        let mut preferred = self.wishes[variable]
            .into_iter()
            .chain(theirs)
            .chain(self.preferences[variable].listed)
            .map(usize::from);
        preferred.find(|&register| self.taken.are_free(register, 1, &self.lifetimes.of[variable]))
    }

    fn any(&self, variable: Variable) -> Option<usize> {
        let lifetime = &self.lifetimes.of[variable];
        let is_unwished = |&register: &usize| self.wished.are_free(register, 1, lifetime);
        let (start, end) = (usize::from(self.preserved.start), usize::from(self.preserved.end));
        if self.preferences[variable].is_preserved {
            return self.taken.find(
                1,
                lifetime,
                (start..end).filter(is_unwished).chain(start..end),
            );
        }
        // Values that no call passes keep out of the way of those that one does.
        let unpreserved = (0..start).rev().filter(is_unwished).chain((0..start).rev());
        self.taken.find(1, lifetime, unpreserved.chain((0..self.peak).filter(is_unwished)))
    }

    fn give(&mut self, variable: Variable, register: Register) {
        self.assignment[variable] = Some(register);
        let place = usize::from(register);
        self.taken.claim(place, 1, &self.lifetimes.of[variable]);
        for &other in &self.partners[variable] {
            let lifetime = &self.lifetimes.of[other];
            let is_open = self.assignment[other].or(self.wishes[other]).is_none();
            if is_open && self.wished.are_free(place, 1, lifetime) {
                self.wishes[other] = Some(register);
                self.wished.claim(place, 1, lifetime);
            }
        }
    }
}
