//! What a schedule may count on: which results an operation sees, and what may run early.

use super::Phase;
use strum::EnumCount;

/// See [`Machine::rules`](crate::config::Machine::rules).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rules {
    /// By phase: the first phase of the same instruction that sees its results, if any does.
    pub first_reader: [Option<Phase>; Phase::COUNT],
    /// Whether an operation may be issued above the branch that guards it, and give a NaR.
    pub speculation: bool,
    /// Whether a load may be issued above stores and calls, and retire after them.
    pub deferred_loads: bool,
}

impl Rules {
    /// Each phase sees those before it, and each call the calls before it.
    pub const MILL: Rules = Rules {
        first_reader: [
            Some(Phase::Op),
            Some(Phase::Call),
            Some(Phase::Call),
            Some(Phase::Writer),
            None,
        ],
        speculation: true,
        deferred_loads: true,
    };

    /// Sequential code is planned in wide instructions too, and then written out in order.
    pub const SEQUENTIAL: Rules =
        Rules { speculation: false, deferred_loads: false, ..Rules::MILL };

    /// How many instructions after the one in which a result drops it can first be read: 0 or 1.
    #[inline]
    pub fn gap(&self, drop: Phase, read: Phase) -> u32 {
        u32::from(self.first_reader[drop as usize].is_none_or(|first| read < first))
    }

    /// The fewest instructions from an operation's issue to that of one which reads its result.
    #[inline]
    pub fn distance(&self, phase: Phase, latency: u32, read: Phase) -> u32 {
        latency - 1 + self.gap(phase, read)
    }
}
