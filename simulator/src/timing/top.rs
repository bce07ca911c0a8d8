//! The top of a stack that is kept close at hand. Calls and returns always pair up, so only how
//! much of it is held matters.

pub struct Top {
    held: u64,
    capacity: u64,
}

impl Top {
    pub fn new(capacity: u32) -> Top {
        Top { held: 0, capacity: capacity.into() }
    }

    pub fn clear(&mut self) {
        self.held = 0;
    }

    /// Returns how much is pushed out at the bottom.
    #[inline]
    pub fn push(&mut self, amount: u64) -> u64 {
        let excess = (self.held + amount).saturating_sub(self.capacity);
        self.held = self.held + amount - excess;
        excess
    }

    /// Returns how much of it was no longer held.
    #[inline]
    pub fn pop(&mut self, amount: u64) -> u64 {
        let missing = amount.saturating_sub(self.held);
        self.held -= amount - missing;
        missing
    }
}
