//! The first-level cache of code. All lines of a program are known, so each has a word of its own
//! and a hit needs no search.

use super::sets::{Line, NO_LINE, Sets, oldest};
use beltsim_machine::config;

pub struct CodeCache {
    /// By line: the clock of the last instruction that used it, or [`CodeCache::ABSENT`].
    pub used: Vec<u64>,
    sets: Sets,
    pub shift: u32,
}

impl CodeCache {
    /// No instruction has this clock.
    pub const ABSENT: u64 = 0;

    pub fn new(config: config::CodeCache, code_bytes: u64) -> CodeCache {
        CodeCache {
            used: vec![CodeCache::ABSENT; code_bytes.div_ceil(config.line.into()) as usize],
            sets: Sets::new(config.into()),
            shift: config.line.ilog2(),
        }
    }

    /// Otherwise the order of the uses does not matter.
    pub fn may_evict(&self) -> bool {
        self.used.len() > self.sets.lines.len()
    }

    /// Says whether it held the line. If not, it must be told to [`allocate`](Self::allocate).
    #[inline(always)]
    pub fn touch(&mut self, clock: u64, line: Line) -> bool {
        std::mem::replace(&mut self.used[line as usize], clock) != CodeCache::ABSENT
    }

    pub fn allocate(&mut self, line: Line) {
        let set = self.sets.of(line);
        let set = &mut self.sets.lines[set];
        let used =
            |&held: &Line| self.used.get(held as usize).copied().unwrap_or(CodeCache::ABSENT);
        let evicted = std::mem::replace(&mut set[oldest(set, used)], line);
        if evicted != NO_LINE {
            self.used[evicted as usize] = CodeCache::ABSENT;
        }
    }
}
