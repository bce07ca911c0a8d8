//! What calls leave behind: return addresses on the return stack, and frames in the spiller.

use super::hierarchy::Channel;
use beltsim_machine::config::Machine;

pub struct Calls {
    pub return_stack: Top,
    pub spiller: Top,
    channel: Channel,
}

/// The top of a stack that is kept close at hand. Calls and returns always pair up, so only how
/// much of it is held matters.
pub struct Top {
    pub held: u64,
    pub capacity: u64,
}

impl Top {
    /// Returns how much is pushed out at the bottom.
    fn push(&mut self, amount: u64) -> u64 {
        let excess = (self.held + amount).saturating_sub(self.capacity);
        self.held = self.held + amount - excess;
        excess
    }

    /// Returns how much of it was no longer held.
    fn pop(&mut self, amount: u64) -> u64 {
        let missing = amount.saturating_sub(self.held);
        self.held -= amount - missing;
        missing
    }
}

impl Calls {
    pub fn new(machine: &Machine) -> Calls {
        Calls {
            return_stack: Top { held: 0, capacity: machine.predictor.return_stack.into() },
            spiller: Top { held: 0, capacity: machine.spiller.bytes.into() },
            channel: Channel::new(machine.spiller.bandwidth),
        }
    }

    pub fn clear(&mut self) {
        (self.return_stack.held, self.spiller.held) = (0, 0);
    }

    /// Returns the cycle in which the call can go on.
    pub fn push(&mut self, now: u64, bytes: u64) -> u64 {
        self.return_stack.push(1);
        let excess = self.spiller.push(bytes);
        self.transfer(now, excess)
    }

    /// Returns the cycle in which the caller can go on, and whether its address was remembered.
    pub fn pop(&mut self, now: u64, bytes: u64) -> (u64, bool) {
        let missing = self.spiller.pop(bytes);
        (self.transfer(now, missing), self.return_stack.pop(1) == 0)
    }

    /// A transfer runs in the background, so the machine waits only for the one before it.
    fn transfer(&mut self, now: u64, bytes: u64) -> u64 {
        if bytes == 0 { now } else { self.channel.transfer(now, bytes) }
    }
}
