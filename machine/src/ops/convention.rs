//! How arguments and results pass between a caller and its callee.
//!
//! The first few of a list ride the belt, or registers. The others go through frame memory, which
//! the caller knows as `out` and the callee as `in`. Arguments and results use the same places. The
//! index of an indirect call follows the arguments that ride.
//!
//! On a static machine a call gets a fresh belt or fresh registers. On a dynamic core the two share
//! theirs: the values that ride are in `r0` onward, and a callee may overwrite any register but the
//! [preserved](Convention::preserved) ones.

use super::Storage;
use crate::module::Signature;
use std::ops::Range;

/// See [`Machine::convention`](crate::config::Machine::convention).
#[derive(Clone, Copy)]
pub struct Convention {
    pub riders: usize,
    registers: u16,
}

#[derive(Clone, Copy)]
pub enum Party {
    Caller,
    Callee,
}

impl Party {
    fn place(self, index: u32) -> Storage {
        match self {
            Party::Caller => Storage::Outgoing(index),
            Party::Callee => Storage::Incoming(index),
        }
    }
}

impl Convention {
    pub(crate) fn of_frames(riders: usize) -> Convention {
        Convention { riders, registers: 0 }
    }

    pub(crate) fn of_registers(registers: usize) -> Convention {
        Convention { riders: registers / 4, registers: registers as u16 }
    }

    /// The registers that a callee must restore if it writes them. Of 32, they are 12, as in RISC-V.
    pub fn preserved(self) -> Range<u16> {
        let end = self.registers.saturating_sub(1);
        end - self.registers * 3 / 8..end
    }

    pub fn riding<T>(self, list: &[T]) -> &[T] {
        &list[..list.len().min(self.riders)]
    }

    pub fn stored<T>(self, list: &[T]) -> &[T] {
        &list[self.riding(list).len()..]
    }

    /// Where a party has the value with this index in its list, unless that rides.
    pub fn place(self, party: Party, index: usize) -> Option<Storage> {
        index.checked_sub(self.riders).map(|index| party.place(index as u32))
    }

    /// Each value of a list that does not ride, with its index and its place.
    pub fn places<T: Copy>(
        self,
        party: Party,
        list: &[T],
    ) -> impl Iterator<Item = (usize, Storage, T)> {
        let stored = list.iter().enumerate().skip(self.riders).zip(0..);
        stored.map(move |((index, &value), place)| (index, party.place(place), value))
    }

    /// How many places in frame memory a call takes.
    pub fn place_count(self, signature: &Signature) -> usize {
        self.stored(&signature.params).len().max(self.stored(&signature.results).len())
    }
}
