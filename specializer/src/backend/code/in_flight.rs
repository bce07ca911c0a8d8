//! Results that have been issued and have not dropped.

use super::sheet::Time;
use crate::ssa::Value;
use beltsim_machine::conasm::Pending;

#[derive(Clone, Copy, Debug)]
pub struct InFlight {
    pub value: Value,
    pub pending: Pending,
    /// `InFlight::UNDECIDED` for a load whose delay is still open.
    pub due: Time,
    /// Rises with the order of issue.
    pub order: u32,
    /// A side block has received it, so it holds its register before it lands.
    pub forked: bool,
}

impl InFlight {
    pub const UNDECIDED: Time = Time::MAX;

    pub fn holds_station(&self) -> bool {
        !matches!(self.pending, Pending::Value { .. })
    }
}
