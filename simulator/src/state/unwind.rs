//! Leaving frames without a return, because the run stops or an exception is on its way.
//!
//! An exception is the fault [`Trap::Thrown`]. It leaves frames as any fault does, up to one whose
//! function [catches](crate::events::Outline::catches). There the call returns zeros, and the
//! function's own code finds out why. So a call that throws nothing costs nothing elsewhere.

use super::State;
use crate::events::Outline;
use crate::{Cause, Location};
use beltsim_machine::ops::Trap;

/// Where a frame is when it is left.
#[derive(Clone, Copy)]
pub struct Halt {
    pub location: Location,
    /// How many calls its visit to the block has begun.
    pub calls: u32,
    pub progress: Progress,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// A stretch is running, which the recorder has the accesses of.
    Open,
    /// The last stretch has ended at an exit.
    Exited,
    /// The last stretch has ended in a call.
    Calling,
}

impl State<'_> {
    /// Is told of each frame that has issued anything, the innermost first.
    #[cold]
    pub fn halt(
        &mut self,
        outline: &Outline,
        Halt { location, calls, progress }: Halt,
        cause: Cause,
    ) {
        // The spiller must give back a frame before it can be discarded.
        if progress == Progress::Open
            || progress == Progress::Calling && cause == Trap::Thrown.into()
        {
            self.recorder.cut(outline, location.label, calls, [location.instruction + 1; 2]);
        }
        self.recorder.abandon();
        self.stopped_in.push(location);
    }

    /// Whether the frame goes on, though its callee has not returned.
    pub fn catch(&mut self, outline: &Outline, cause: Cause) -> bool {
        let is_caught = outline.catches && cause == Trap::Thrown.into();
        if is_caught {
            self.unwound = self.stopped_in.drain(..).len() as u64;
        }
        is_caught
    }
}
