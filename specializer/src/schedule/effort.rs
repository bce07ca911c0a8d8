//! How many strategies a trace is given. They take most of the time of specializing.

use super::context::Context;
use super::trace::Trace;

pub const MOST_TRIES: usize = 32;
/// A function of one block with no more values than this costs so little that it gets every try.
const TINY: usize = 32;
/// The tries on one trace schedule about this many nodes at most.
const MOST_NODES: usize = 8000;
/// A trace in a loop is hot if it runs at least this share as often as any block of its function.
const HOT: f32 = 0.1;
/// Within this factor of the bound, strategies after the second hardly ever gain.
const CLOSE: f32 = 1.05;
/// So many expected cycles are too few to try for.
const NEGLIGIBLE: f32 = 0.025;

#[derive(Clone, Copy)]
pub struct Effort {
    /// While none has succeeded.
    for_success: usize,
    /// While the best is longer than the bound.
    for_cycles: usize,
    /// While the best has spills, fills or rescues, or leaves work to its side exits.
    for_overhead: usize,
}

impl Effort {
    /// For finding out whether a kernel's timetable can be kept, or how long a plain loop takes.
    pub fn trial(trace: &Trace) -> Effort {
        let tries = if trace.is_kernel() { 1 } else { 2 };
        Effort { for_success: tries, for_cycles: tries, for_overhead: 1 }
    }

    /// `frequency` is how often the trace is entered in one call.
    pub fn worth(cx: &Context, trace: &Trace, frequency: f32) -> Effort {
        let is_tiny = cx.function.blocks.len() == 1 && cx.function.types.len() <= TINY;
        let (for_cycles, for_overhead) = match frequency {
            _ if is_tiny => (MOST_TRIES, 2),
            // Its timetable leaves next to nothing to choose.
            _ if trace.is_kernel() => (1, 1),
            2.0.. if frequency >= HOT * cx.hottest => (8, 2),
            2.0.. => (5, 2),
            1.0.. => (5, 1),
            0.2.. => (3, 1),
            _ => (1, 1),
        };
        let for_cycles = for_cycles.min(1 + MOST_NODES / trace.nodes.len());
        Effort { for_success: 6, for_cycles, for_overhead }
    }

    /// How many to make in all, given the expected instructions and the cost of the best so far.
    pub fn tries(self, best: Option<(f32, f32)>, bound: f32) -> usize {
        match best {
            None => self.for_success,
            Some((instructions, _)) if instructions > bound * CLOSE => self.for_cycles,
            Some((instructions, _)) if instructions > bound + NEGLIGIBLE => self.for_cycles.min(2),
            Some((_, cost)) if cost > bound + NEGLIGIBLE => self.for_overhead,
            Some(_) => 0,
        }
    }
}
