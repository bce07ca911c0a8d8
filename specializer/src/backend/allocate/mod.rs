//! Giving places to variables, so that two share one only if they are never live together.
//!
//! **In:** a schedule. **Out:** [`Addresses`] in the scratchpad and frame memory for its homes. The
//! [register allocator](super::registers) uses the same [`Lifetimes`] and [`Places`].
//!
//! # Method
//! The blocks are laid end to end, so a lifetime is a list of ranges. The most used variables go
//! first, each to the lowest place that is free throughout. What finds none overflows to frame memory.

mod addresses;
mod lifetimes;
mod places;

pub use addresses::{Addresses, assign_addresses};
pub use lifetimes::Lifetimes;
pub use places::Places;

use beltsim_machine::conasm::Label;
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

/// What each block does to the variables, in the order in which it happens.
pub type Steps<V> = SecondaryMap<Label, Vec<Step<V>>>;

pub type Group<V> = SmallVec<[V; 4]>;

#[derive(Clone, Debug)]
pub enum Step<V> {
    /// By one operation. If all that it does is give a result, `only_for` is that result.
    Read { variables: Group<V>, only_for: Option<V> },
    /// All at the same moment.
    Write(Group<V>),
    /// Control may leave for this block, and every variable keeps its place.
    Branch(Label),
}

impl<V> Step<V> {
    pub fn read(variables: impl IntoIterator<Item = V>) -> Step<V> {
        Step::Read { variables: variables.into_iter().collect(), only_for: None }
    }
}
