//! The rare events of a batch whose effects depend on the cycle, in the order in which they happen.

use crate::timing::sets::Line;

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
    /// The spiller saves or restores what it has no room for.
    Transfer { bytes: u64 },
    /// The address has dropped off the return stack.
    ForgottenReturn,
}

/// A load retires whose data may be late.
#[derive(Clone, Copy)]
pub struct Retirement {
    pub when: When,
    pub instruction: u32,
    /// The machine waits until it has stalled this long in all, apart from the batch's mistakes.
    pub stalled: u64,
}

impl Retirement {
    /// Comes after all the others, so that none need ask whether there is another.
    const NEVER: Retirement = Retirement { when: When::END, instruction: 0, stalled: 0 };
}

pub struct Agenda {
    /// Known before the pass over the data. The first `done` have happened.
    planned: Vec<Event>,
    done: usize,
    /// That of the next.
    pub next: When,
    /// Found during that pass, in order. The first `retired` have happened.
    retirements: Vec<Retirement>,
    retired: usize,
}

impl Agenda {
    pub fn new() -> Agenda {
        Agenda {
            planned: Vec::new(),
            done: 0,
            next: When::END,
            retirements: vec![Retirement::NEVER],
            retired: 0,
        }
    }

    pub fn clear(&mut self) {
        self.planned.clear();
        self.retirements.drain(..self.retired);
        (self.done, self.retired) = (0, 0);
    }

    pub fn plan(&mut self, event: Event) {
        self.planned.push(event);
    }

    /// Events of one moment stay in the order in which they were planned.
    pub fn sort(&mut self) {
        self.planned.sort_by_key(|event| event.when);
        self.next = self.planned.first().map_or(When::END, |event| event.when);
    }

    /// There must be one.
    pub fn take_next(&mut self) -> Event {
        self.done += 1;
        self.next = self.planned.get(self.done).map_or(When::END, |event| event.when);
        self.planned[self.done - 1]
    }

    /// It must not lie before one that has happened.
    #[inline(always)]
    pub fn add(&mut self, retirement: Retirement) {
        let mut index = self.retirements.len() - 1;
        self.retirements.push(Retirement::NEVER);
        while index > self.retired && self.retirements[index - 1].when > retirement.when {
            self.retirements[index] = self.retirements[index - 1];
            index -= 1;
        }
        self.retirements[index] = retirement;
    }

    #[inline(always)]
    pub fn has_retirement_before(&self, until: When) -> bool {
        self.retirements[self.retired].when < until
    }

    /// If there is none, it gives one that stalls nothing. That takes no branch.
    #[inline(always)]
    pub fn retire_before(&mut self, until: When) -> Retirement {
        let next = self.retirements[self.retired];
        let is_due = next.when < until;
        self.retired += usize::from(is_due);
        Retirement { stalled: std::hint::select_unpredictable(is_due, next.stalled, 0), ..next }
    }
}
