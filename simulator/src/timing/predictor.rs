//! The table that predicts which exit a block takes, and which function an indirect call reaches.

use crate::state::Site;
use beltsim_machine::config;
use beltsim_machine::module::FunctionId;

/// One of several outcomes at one place in the code.
#[derive(Clone, Copy, Debug)]
pub struct Choice {
    /// A hash of the place.
    pub key: u32,
    pub outcome: u32,
}

impl Choice {
    pub fn of_exit(block: Site, outcome: u32) -> Choice {
        Choice { key: key(block, 0), outcome }
    }

    /// The outcome is the callee's number plus this, so that an untrained entry predicts none.
    pub const FIRST_CALLEE: u32 = 1;

    pub fn call_key(site: Site, operation: u32) -> u32 {
        key(site, operation + 1)
    }

    pub fn of_call(key: u32, callee: FunctionId) -> Choice {
        Choice { key, outcome: callee.as_u32() + Choice::FIRST_CALLEE }
    }
}

fn key(site: Site, operation: u32) -> u32 {
    let mix = |hash: u64, part: u32| {
        (hash.rotate_left(29) ^ u64::from(part)).wrapping_mul(Predictor::SCATTER)
    };
    // 31 bits, so that compiled code can use it as an immediate.
    ([site.function.as_u32(), site.index, operation].into_iter().fold(1, mix) >> 33) as u32
}

pub struct Predictor {
    /// Each is an outcome, followed by its confidence.
    pub entries: Vec<u32>,
    /// A few bits of each earlier choice, the latest lowest.
    pub history: u64,
    pub history_mask: u64,
}

impl Predictor {
    /// Two to the 64th over the golden ratio, whose multiples spread evenly.
    pub const SCATTER: u64 = 0x9e37_79b9_7f4a_7c15;
    pub const BITS_PER_CHOICE: u32 = u64::BITS / config::Predictor::MAX_HISTORY;
    pub const CHOICE_MASK: u32 = (1 << Predictor::BITS_PER_CHOICE) - 1;
    /// The one bit of confidence, below the outcome.
    pub const CONFIDENT: u32 = 1;

    pub fn new(config: config::Predictor) -> Predictor {
        let history_mask = !u64::MAX.unbounded_shl(config.history * Predictor::BITS_PER_CHOICE);
        Predictor { entries: vec![0; config.entries as usize], history: 0, history_mask }
    }

    /// Says whether the prediction was wrong, unless it was right and confident already. An entry
    /// that was right survives one mistake.
    #[inline(always)]
    pub fn learn(&mut self, Choice { key, outcome }: Choice) -> Option<bool> {
        let hash =
            (self.history & self.history_mask ^ u64::from(key)).wrapping_mul(Predictor::SCATTER);
        let index = ((hash >> 32) * self.entries.len() as u64) >> 32;
        let trace = (key ^ outcome) & Predictor::CHOICE_MASK;
        self.history = self.history << Predictor::BITS_PER_CHOICE | u64::from(trace);
        let (entry, doubtful) = (&mut self.entries[index as usize], outcome << 1);
        if *entry == doubtful | Predictor::CONFIDENT {
            return None;
        }
        let (is_wrong, is_confident) = (*entry != doubtful, *entry & Predictor::CONFIDENT != 0);
        let flipped = *entry ^ Predictor::CONFIDENT;
        *entry = std::hint::select_unpredictable(is_wrong & !is_confident, doubtful, flipped);
        Some(is_wrong)
    }
}
