//! The rare events of a batch whose effects depend on the cycle, in the order in which they happen.

use super::sets::Line;

/// A moment within a batch: a visit, an instruction of its block, and a step of that.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct When(u64);

/// In their order within an instruction.
#[derive(Clone, Copy)]
pub enum Step {
    Fetch,
    Load,
    Retire,
    Store,
}

impl When {
    pub const END: When = When(u64::MAX);

    pub fn within(visit: usize, instruction: u32, step: Step) -> When {
        When((visit as u64) << 32 | u64::from(instruction + 1) << 2 | step as u64)
    }

    /// After the visit's choice, and so as good as the very start of the next.
    pub fn call_after(visit: usize) -> When {
        When((visit as u64 + 1) << 32)
    }

    pub fn return_before(visit: usize) -> When {
        When((visit as u64) << 32 | 1)
    }

    pub fn visit(self) -> usize {
        (self.0 >> 32) as usize
    }
}

#[derive(Clone, Copy)]
pub struct Event {
    pub when: When,
    /// As the batch counts it.
    pub clock: u32,
    /// The one that pays, by its number in the catalog.
    pub instruction: u32,
    pub what: What,
}

#[derive(Clone, Copy)]
pub enum What {
    /// The first level lacks this line of code.
    Fetch(Line),
    /// A load retires, whose data arrives in this cycle.
    Retire { ready: u64 },
    /// The spiller saves or restores what it has no room for.
    Transfer { bytes: u64 },
    /// The address has dropped off the return stack.
    ForgottenReturn,
}

#[derive(Default)]
pub struct Agenda {
    /// Known before the pass over the data. The first `done` have happened.
    planned: Vec<Event>,
    done: usize,
    /// Found during that pass. There are few at any time, and the earliest is last.
    added: Vec<Event>,
}

impl Agenda {
    pub fn clear(&mut self) {
        self.planned.clear();
        self.done = 0;
    }

    pub fn plan(&mut self, event: Event) {
        self.planned.push(event);
    }

    /// Events of one moment stay in the order in which they were planned.
    pub fn sort(&mut self) {
        self.planned.sort_by_key(|event| event.when);
    }

    #[inline]
    pub fn add(&mut self, event: Event) {
        let mut index = self.added.len();
        self.added.push(event);
        while index > 0 && self.added[index - 1].when < event.when {
            self.added.swap(index - 1, index);
            index -= 1;
        }
    }

    #[inline(always)]
    pub fn next_before(&mut self, until: When) -> Option<Event> {
        let when = |event: Option<&Event>| event.map_or(When::END, |event| event.when);
        let (planned, added) = (when(self.planned.get(self.done)), when(self.added.last()));
        if planned.min(added) >= until {
            None
        } else if added < planned {
            self.added.pop()
        } else {
            self.done += 1;
            Some(self.planned[self.done - 1])
        }
    }
}
