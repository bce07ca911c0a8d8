//! The ways in which a trace is scheduled. The best result is kept, so that no one heuristic's
//! blind spot shows as a property of the machine.

use crate::backend::trace::{Deadline, Packing};
use crate::backend::tuning::{MOST_TRIES, OPERAND_ROOM};
use beltsim_machine::config::Machine;

#[derive(Clone, Copy, Debug)]
pub struct Strategy {
    pub packing: Packing,
    /// It uses no more exu slots than this. To fill many can overrun a short belt.
    pub slots: u8,
    /// The deadlines count on no more than this many of them.
    pub width: u8,
    /// How many instructions before its deadline an operation may be issued.
    pub lead: Deadline,
    /// Operations are issued early only while fewer values than this are wanted on the belt.
    pub pressure: usize,
    /// A value that is not read within this many instructions may leave the belt.
    pub horizon: Deadline,
    /// How many instructions ahead operands are fetched where slots are short.
    pub prefetch: Deadline,
}

impl Strategy {
    /// The likeliest to win first.
    pub fn all(machine: &Machine) -> impl Iterator<Item = Strategy> {
        let length = machine.operands();
        let all = machine.slots.exu as u8;
        let exu = length.saturating_sub(OPERAND_ROOM).max(2).min(all.into()) as u8;
        let usual = Strategy {
            packing: Packing::BySource,
            slots: exu,
            width: exu,
            lead: 3,
            pressure: length * 7 / 8,
            horizon: length as Deadline,
            prefetch: 2,
        };
        let eager = Strategy { lead: 64, pressure: length, ..usual };
        let all: [_; MOST_TRIES] = [
            usual,
            Strategy { horizon: 4, prefetch: 3, ..eager },
            Strategy { packing: Packing::None, slots: all, pressure: length - 1, ..eager },
            Strategy { packing: Packing::ByDepth, lead: 1, horizon: 3, ..usual },
            Strategy { width: exu.div_ceil(2), lead: 1, horizon: 2, ..usual },
            Strategy { width: exu.div_ceil(4), lead: 4, horizon: 4, ..usual },
            Strategy { packing: Packing::ByDepth, slots: all, width: all, ..eager },
            Strategy { lead: 0, horizon: 2, ..usual },
        ];
        all.into_iter()
    }

    /// For `Caution::Utmost`.
    pub fn careful() -> Strategy {
        let packing = Packing::BySource;
        Strategy { packing, slots: 1, width: 1, lead: 0, pressure: 0, horizon: 0, prefetch: 0 }
    }
}
