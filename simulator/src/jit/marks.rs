//! How compiled code knows of bad addresses without paying for it.
//!
//! Many values may be NaRs because a speculative load went into them, and hardly any are. So no
//! such value carries a tag. A load that fails sets a bit in the host's frame, its *mark*, and the
//! translator keeps for each value the marks of the loads that went into it. Arithmetic, spills and
//! fills then cost nothing, a use that faults tests its marks, and a branch tests one bit.

use fixedbitset::FixedBitSet;

/// The index of a bit. After [`ANY_LOCAL`] comes one for each place that may hold a NaR, as of the
/// block's entry. The rest are local to the block: first its parameters', then its operations'.
pub type Mark = usize;

pub type Marks = FixedBitSet;

/// Set along with every local mark.
pub const ANY_LOCAL: Mark = 0;

/// The marks lie in words of this type, whose masks are short enough to be immediates.
pub type MarkWord = u32;
pub const MARKS_PER_WORD: usize = MarkWord::BITS as usize;

/// What a branch does to the marks, in the rare case that one of them is set.
pub struct Remarking {
    pub first_local: Mark,
    /// Past the last mark of both blocks.
    pub end: Mark,
    /// All at once, each mark becomes whether any of its sources was set. Other local ones clear.
    pub moves: Vec<(Mark, Marks)>,
}

impl Remarking {
    pub fn words(&self) -> usize {
        self.end.div_ceil(MARKS_PER_WORD)
    }

    pub fn apply(&self, words: &mut [MarkWord]) {
        let is_set = |mark: Mark| words[mark / MARKS_PER_WORD] & bit(mark) != 0;
        let moved = self.moves.iter().map(|(mark, sources)| (*mark, sources.ones().any(is_set)));
        let moved: Vec<_> = moved.collect();
        let any_local = moved.iter().any(|&(mark, set)| set && mark >= self.first_local);
        let cleared = (self.first_local..self.end).map(|mark| (mark, false));
        for (mark, set) in cleared.chain(moved).chain([(ANY_LOCAL, any_local)]) {
            let word = &mut words[mark / MARKS_PER_WORD];
            *word = if set { *word | bit(mark) } else { *word & !bit(mark) };
        }
    }
}

/// The mark's bit in its word.
pub fn bit(mark: Mark) -> MarkWord {
    1 << (mark % MARKS_PER_WORD)
}

pub fn only(mark: Mark) -> Marks {
    Marks::from_iter([mark])
}
