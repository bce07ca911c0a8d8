//! An exhaustive search for schedules of one block, written from the rules of the machine alone.
//!
//! The machine is `tin` with another belt and other exu and flow slots: two readers, two writers,
//! one multiplier, one way to memory, and a latency of 3 for multiplications, loads and spills.

use std::collections::HashSet;

const LATENCY: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Add,
    Mul,
    Load,
}

/// Values are numbered: first the parameters, then the result of each step.
pub struct Step {
    pub kind: Kind,
    pub operands: Vec<usize>,
}

pub struct Problem {
    pub belt: usize,
    pub exu: usize,
    pub flow: usize,
    pub params: usize,
    pub steps: Vec<Step>,
    pub results: Vec<usize>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct State {
    /// The instructions that may still be used.
    left: usize,
    issued: u32,
    /// Oldest first. `None` is dead.
    belt: Vec<Option<usize>>,
    /// In the order of issue, with the instructions to wait. A load may wait longer.
    flights: Vec<(usize, usize)>,
    /// Sorted, with the instructions to wait.
    spilled: Vec<(usize, usize)>,
}

/// Every list of up to `most` different items, in every order.
fn lists(items: &[usize], most: usize) -> Vec<Vec<usize>> {
    let mut all: Vec<Vec<usize>> = vec![Vec::new()];
    let mut next = 0;
    while let Some(list) = all.get(next).filter(|list| list.len() < most).cloned() {
        let new = items.iter().filter(|item| !list.contains(item));
        all.extend(new.map(|&item| [&list[..], &[item]].concat()));
        next += 1;
    }
    all
}

fn sets(items: &[usize], most: usize) -> impl Iterator<Item = Vec<usize>> {
    lists(items, most).into_iter().filter(|list| list.is_sorted())
}

impl Problem {
    pub fn fits_in(&self, instructions: usize) -> bool {
        let belt = (0..self.params).map(Some).collect();
        let start = State { left: instructions, issued: 0, belt, flights: vec![], spilled: vec![] };
        self.finishes(start, &mut HashSet::new())
    }

    fn step(&self, value: usize) -> &Step {
        &self.steps[value - self.params]
    }

    fn waiting(&self, state: &State) -> impl Iterator<Item = usize> {
        (self.params..self.params + self.steps.len()).filter(|value| state.issued >> value & 1 == 0)
    }

    fn is_live(&self, state: &State, value: usize) -> bool {
        self.results.contains(&value)
            || self.waiting(state).any(|v| self.step(v).operands.contains(&value))
    }

    /// Whether latencies or slots alone need more instructions than are left.
    fn is_hopeless(&self, state: &State) -> bool {
        let mut usable = [0; 32];
        state.flights.iter().for_each(|&(value, wait)| usable[value] = wait + 1);
        for value in self.waiting(state) {
            let Step { kind, operands } = self.step(value);
            let issue = operands.iter().map(|&operand| usable[operand]).max().unwrap_or(0);
            usable[value] = issue + if *kind == Kind::Add { 1 } else { LATENCY };
        }
        let count = |kind| self.waiting(state).filter(|&v| self.step(v).kind == kind).count();
        usable.iter().any(|&time| time > state.left)
            || (count(Kind::Add) + count(Kind::Mul)).div_ceil(self.exu) > state.left
            || [Kind::Mul, Kind::Load]
                .map(count)
                .iter()
                .any(|&n| n > 0 && n + LATENCY - 1 > state.left)
    }

    fn drop(&self, state: &mut State, values: impl IntoIterator<Item = usize>) {
        state.belt.extend(values.into_iter().map(Some));
        state.belt.drain(..state.belt.len().saturating_sub(self.belt));
    }

    fn finishes(&self, state: State, seen: &mut HashSet<State>) -> bool {
        if !seen.insert(state.clone()) {
            return false;
        }
        let fillable: Vec<_> = state.spilled.iter().filter(|s| s.1 == 0).map(|s| s.0).collect();
        lists(&fillable, 2).into_iter().any(|fills| {
            let mut state = state.clone();
            self.drop(&mut state, fills);
            let has_operands =
                |&v: &usize| self.step(v).operands.iter().all(|&o| state.belt.contains(&Some(o)));
            let ready: Vec<_> = self.waiting(&state).filter(has_operands).collect();
            lists(&ready, self.exu + 1)
                .iter()
                .rev()
                .any(|issued| self.op_phase(state.clone(), issued, seen))
        })
    }

    fn op_phase(&self, mut state: State, issued: &[usize], seen: &mut HashSet<State>) -> bool {
        let count = |kind| issued.iter().filter(|&&value| self.step(value).kind == kind).count();
        let loads = count(Kind::Load);
        if loads > 1 || count(Kind::Mul) > 1 || issued.len() - loads > self.exu {
            return false;
        }
        for &value in issued {
            state.issued |= 1 << value;
            state
                .flights
                .push((value, if self.step(value).kind == Kind::Add { 0 } else { LATENCY - 1 }));
        }
        let mut due: Vec<_> = state.flights.iter().filter(|f| f.1 == 0).map(|f| f.0).collect();
        due.retain(|&value| self.step(value).kind == Kind::Load);
        due.sort();
        sets(&due, due.len()).any(|deferred| {
            let mut state = state.clone();
            let retires =
                |&mut (value, wait): &mut (usize, usize)| wait == 0 && !deferred.contains(&value);
            let retired: Vec<_> =
                state.flights.extract_if(.., retires).map(|flight| flight.0).collect();
            self.drop(&mut state, retired);
            self.writer_phase(state, loads < self.flow, seen)
        })
    }

    fn writer_phase(
        &self,
        mut state: State,
        flow_is_free: bool,
        seen: &mut HashSet<State>,
    ) -> bool {
        let on_belt = |state: &State, value| state.belt.contains(&Some(value));
        if self.waiting(&state).next().is_none() && self.results.iter().all(|&v| on_belt(&state, v))
        {
            return flow_is_free || state.left > 1;
        }
        state.left -= 1;
        for (_, wait) in state.spilled.iter_mut().chain(&mut state.flights) {
            *wait = wait.saturating_sub(1);
        }
        if state.left == 0 || self.is_hopeless(&state) {
            return false;
        }
        let known = (0..self.params).chain((0..32).filter(|value| state.issued >> value & 1 == 1));
        let live: Vec<_> = known.filter(|&value| self.is_live(&state, value)).collect();
        let is_spilled = |state: &State, value| state.spilled.iter().any(|s| s.0 == value);
        let is_flying = |value| state.flights.iter().any(|flight| flight.0 == value);
        if live.iter().any(|&v| !on_belt(&state, v) && !is_spilled(&state, v) && !is_flying(v)) {
            return false;
        }
        state.belt.iter_mut().for_each(|entry| *entry = entry.filter(|value| live.contains(value)));
        state.spilled.retain(|(value, _)| live.contains(value));
        let present: Vec<_> = live.into_iter().filter(|&value| on_belt(&state, value)).collect();
        let unspilled: Vec<_> =
            present.iter().copied().filter(|&v| !is_spilled(&state, v)).collect();
        // A spill never hurts. Nor does a rescue of everything, which can put it in any order.
        let mut belts = vec![state.belt.iter().copied().skip_while(Option::is_none).collect()];
        if flow_is_free {
            let orders =
                lists(&present, present.len()).into_iter().filter(|l| l.len() == present.len());
            belts = orders.map(|order| order.into_iter().map(Some).collect::<Vec<_>>()).collect();
        }
        sets(&unspilled, 2).filter(|spills| spills.len() == unspilled.len().min(2)).any(|spills| {
            let mut state = state.clone();
            state.spilled.extend(spills.iter().map(|&value| (value, LATENCY - 1)));
            state.spilled.sort();
            belts
                .iter()
                .any(|belt| self.finishes(State { belt: belt.clone(), ..state.clone() }, seen))
        })
    }
}
