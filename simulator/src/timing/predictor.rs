//! Predicting which exit a block takes, and which function an indirect call reaches.

use crate::events::Choice;
use beltsim_machine::config;
use std::hint::select_unpredictable;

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
    /// Their indices, and then room to spare.
    indices: Vec<u32>,
    count: usize,
}

impl Mistakes {
    /// Without a branch on the answer, since the host would be as wrong about it.
    #[inline(always)]
    fn find(&mut self, choices: &[Choice], mut is_wrong: impl FnMut(Choice) -> bool) {
        if self.before.len() <= choices.len() {
            self.before.resize(choices.len() + 1, 0);
            self.indices.resize(choices.len() + 1, 0);
        }
        let (mut count, indices) = (0, &mut self.indices[..]);
        for (index, (&choice, before)) in choices.iter().zip(&mut self.before).enumerate() {
            (*before, indices[count]) = (count as u32, index as u32);
            count += usize::from(is_wrong(choice));
        }
        (self.before[choices.len()], self.count) = (count as u32, count);
    }

    #[inline(always)]
    pub(super) fn before(&self, choice: u32) -> u32 {
        self.before[choice as usize]
    }

    pub(super) fn all(&self) -> impl Iterator<Item = usize> {
        self.indices[..self.count].iter().map(|&index| index as usize)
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
