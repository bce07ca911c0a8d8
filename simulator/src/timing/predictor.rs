//! Predicting which exit a block takes, and which function an indirect call reaches.

use crate::events::Choice;
use beltsim_machine::config;
use std::hint::select_unpredictable;
use std::iter::successors;
use std::num::NonZero;

const WORD: usize = u64::BITS as usize;

/// See [`crate::Instance::use_predictor`].
pub trait Predictor {
    /// Predicts the outcome for the choice's key, learns the true one, and says whether it was wrong.
    fn learn(&mut self, choice: Choice) -> bool;

    /// The same for many in turn. It exists so that a batch takes one dynamic call.
    fn learn_all(&mut self, choices: &[Choice], mistakes: &mut Mistakes) {
        mistakes.find(choices, |choice| self.learn(choice));
    }
}

/// Which of a batch's choices were mispredicted.
#[derive(Default)]
pub struct Mistakes {
    /// For each choice, and for the end: how many came before it.
    before: Vec<u32>,
    /// A bit for each choice, from the highest on.
    words: Vec<u64>,
}

impl Mistakes {
    /// Without a branch on the answer, since the host would be as wrong about it.
    #[inline(always)]
    fn find(&mut self, choices: &[Choice], mut is_wrong: impl FnMut(Choice) -> bool) {
        self.before.resize(self.before.len().max(choices.len() + 1), 0);
        self.words.clear();
        let mut count = 0;
        for (choices, before) in choices.chunks(WORD).zip(self.before.chunks_mut(WORD)) {
            let mut word = 0u64;
            for (&choice, before) in choices.iter().zip(before) {
                let is_wrong = is_wrong(choice);
                (*before, count) = (count, count + u32::from(is_wrong));
                word = word << 1 | u64::from(is_wrong);
            }
            self.words.push(word << (WORD - choices.len()));
        }
        self.before[choices.len()] = count;
    }

    #[inline(always)]
    pub(super) fn before(&self, choice: u32) -> u32 {
        self.before[choice as usize]
    }

    pub(super) fn all(&self) -> impl Iterator<Item = usize> {
        self.words.iter().zip((WORD - 1..).step_by(WORD)).flat_map(|(&word, last)| {
            let rests =
                successors(NonZero::new(word), |rest| NonZero::new(rest.get() & (rest.get() - 1)));
            rests.map(move |rest| last - rest.trailing_zeros() as usize)
        })
    }
}

/// One table without tags, indexed by the place and the last few outcomes.
pub struct Table {
    /// Each is an outcome, followed by one bit of confidence.
    entries: Vec<u32>,
    /// A few bits of each earlier choice, the latest lowest.
    history: u64,
    history_mask: u64,
}

const BITS_PER_CHOICE: u32 = u64::BITS / config::Predictor::MAX_HISTORY;
const CONFIDENT: u32 = 1;

impl Table {
    pub fn new(config: config::Predictor) -> Table {
        let history_mask = !u64::MAX.unbounded_shl(config.history * BITS_PER_CHOICE);
        Table { entries: vec![0; config.entries as usize], history: 0, history_mask }
    }
}

impl Predictor for Table {
    /// An entry that was right survives one mistake.
    #[inline(always)]
    fn learn(&mut self, Choice { key, outcome }: Choice) -> bool {
        let hash =
            (self.history & self.history_mask ^ u64::from(key)).wrapping_mul(Choice::SCATTER);
        let index = ((hash >> 32) * self.entries.len() as u64) >> 32;
        let trace = (key ^ outcome) & ((1 << BITS_PER_CHOICE) - 1);
        self.history = self.history << BITS_PER_CHOICE | u64::from(trace);
        let entry = &mut self.entries[index as usize];
        let is_wrong = *entry >> 1 != outcome;
        let shaken =
            select_unpredictable(*entry & CONFIDENT != 0, *entry ^ CONFIDENT, outcome << 1);
        *entry = select_unpredictable(is_wrong, shaken, outcome << 1 | CONFIDENT);
        is_wrong
    }
}
