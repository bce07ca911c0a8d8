//! Branches and returns, which come last in an instruction.

use super::decode::{Decoded, Function};
use super::{Next, Run};
use crate::Cause;
use crate::state::Progress;
use crate::trace::Stage;
use beltsim_machine::conasm::Place;
use beltsim_machine::ops::{Action, Trap};

impl Run<'_, '_> {
    /// The first exit that is taken wins.
    #[inline]
    pub(super) fn exits(&mut self, function: &Function, exits: &[Decoded]) -> Result<Next, Cause> {
        for (index, op) in exits.iter().enumerate() {
            if let Some((exit, values)) = self.decide(op)? {
                return self.take(function, &exits[..=index], exit, values);
            }
        }
        if !exits.is_empty() {
            self.land(Stage::Exit, exits, false)?;
        }
        self.frame.operands.advance();
        self.frame.instruction += 1;
        Ok(Next::Instruction)
    }

    /// If it is taken: the exit's index in the outline, and its arguments or results.
    #[inline]
    fn decide<'d>(&self, op: &'d Decoded) -> Result<Option<(usize, &'d [Place])>, Trap> {
        let selector = || {
            let value = self.read(op.operands[0]);
            value.tag().require_plain().map(|()| value.bits as usize)
        };
        Ok(match op.action {
            Action::Branch { when: Some(when), .. } | Action::Return { when: Some(when) } => {
                ((selector()? != 0) == when).then(|| (op.exits[0], &op.operands[1..]))
            }
            Action::Table(_) => {
                Some((op.exits[selector()?.min(op.exits.len() - 1)], &op.operands[1..]))
            }
            Action::Fault(kind) => return Err(kind),
            _ => Some((op.exits[0], &op.operands)),
        })
    }

    /// Takes the last of the exits that were tried.
    #[inline]
    fn take(
        &mut self,
        function: &Function,
        tried: &[Decoded],
        index: usize,
        values: &[Place],
    ) -> Result<Next, Cause> {
        let (outline, label) = (&function.outline, self.frame.label);
        let exit = outline.exits[index];
        match exit.target {
            Some(_) => self.hand_over(&tried[tried.len() - 1], values),
            None => self.pass_results(values)?,
        }
        self.state.recorder.close(outline, outline.up_to_exit(index));
        self.frame.progress = Progress::Exited;
        self.land(Stage::Exit, tried, true)?;
        self.frame.operands.advance();
        if exit.polls(label, self.state.recorder.keeps_records()) {
            self.state.poll()?;
        }

        let Some(target) = exit.target else { return self.leave() };
        (self.frame.label, self.frame.calls) = (target, 0);
        self.frame.instruction = outline.blocks[target].instructions.start;
        Ok(Next::Instruction)
    }

    /// Arguments replace the belt, or are moved to their registers. Results in flight that the
    /// branch does not name are discarded.
    #[inline]
    fn hand_over(&mut self, branch: &Decoded, arguments: &[Place]) {
        if !arguments.is_empty() {
            self.frame.operands.drop_list(arguments, &branch.registers);
        }
        self.frame.in_flight.keep(&branch.handed_on);
    }
}
