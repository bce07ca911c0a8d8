//! A plain set-associative cache.

use super::sets::{Line, Sets, oldest};
use beltsim_machine::config;

const HINTS: usize = 1024;

/// A way that has been given to a new line, whose data is still to be requested.
#[derive(Clone, Copy)]
pub struct Miss {
    pub way: usize,
    /// The line that it held, if that must be written back.
    pub dirty: Option<Line>,
}

/// Each vector has an element for each way. They lie apart so that a search reads little.
pub struct Cache {
    pub sets: Sets,
    /// The clock of the last instruction that used it.
    pub used: Vec<u64>,
    /// The cycle in which its data arrives.
    pub ready: Vec<u64>,
    pub dirty: Vec<bool>,
    pub shift: u32,
    pub latency: u64,
    /// By the last bits of a line: the way in which one such was last found.
    hints: Box<[u32; HINTS]>,
}

impl Cache {
    pub fn new(config: config::Cache) -> Cache {
        let sets = Sets::new(config);
        let ways = sets.lines.len();
        Cache {
            sets,
            used: vec![0; ways],
            ready: vec![0; ways],
            dirty: vec![false; ways],
            shift: config.line.ilog2(),
            latency: config.latency.into(),
            hints: Box::new([0; HINTS]),
        }
    }

    #[inline]
    pub fn line(&self, address: u64) -> Line {
        (address >> self.shift) as Line
    }

    /// The way that holds a line. It pays where few lines take most of the searches.
    #[inline(always)]
    pub fn find(&mut self, line: Line) -> Option<usize> {
        let hint = &mut self.hints[line as usize % HINTS];
        if self.sets.lines[*hint as usize] != line {
            *hint = self.sets.find(line)? as u32;
        }
        Some(*hint as usize)
    }

    /// Gives a line that it does not hold the way that was used longest ago.
    #[inline(always)]
    pub fn allocate(&mut self, clock: u64, line: Line) -> Miss {
        let set = self.sets.of(line);
        let way = set.start + oldest(&self.used[set], |&used| used);
        self.used[way] = clock;
        let evicted = std::mem::replace(&mut self.sets.lines[way], line);
        Miss { way, dirty: std::mem::take(&mut self.dirty[way]).then_some(evicted) }
    }

    /// Takes a write from the level above if it holds the line.
    pub fn absorb(&mut self, line: Line) -> bool {
        self.sets.find(line).map(|way| self.dirty[way] = true).is_some()
    }
}
