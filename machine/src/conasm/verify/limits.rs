//! The checks that need no replay: sizes, slots, immediates and delays.

use super::{Checked, Function, Rule, Site};
use crate::conasm::{Instruction, Operation};
use crate::ops::{Action, Limit, Slot};
use strum::{EnumCount, IntoEnumIterator};

/// Of a function's blocks, instructions, operations and table targets together.
const MAX_PARTS: usize = 1 << 24;
const MAX_FRAME_BYTES: u32 = 1 << 24;

impl Function<'_> {
    pub(super) fn check_size(self) -> Checked {
        let (site, code) = (self.site(None), self.code);
        let of_operation = |operation: &Operation| match &operation.action {
            Action::Table(targets) => 1 + targets.len(),
            _ => 1,
        };
        let instructions = code.blocks.values().flat_map(|block| &block.instructions);
        let parts = instructions
            .map(|instruction| 1 + instruction.operations.iter().map(of_operation).sum::<usize>());
        if code.blocks.len() + parts.sum::<usize>() > MAX_PARTS {
            return site.fail(
                Rule::Size,
                format!("a function has at most {MAX_PARTS} instructions and operations"),
            );
        }
        if code.frame_bytes > MAX_FRAME_BYTES {
            return site.fail(Rule::Size, format!("a frame has at most {MAX_FRAME_BYTES} bytes"));
        }
        let (reserved, bytes) = (code.scratch_bytes, self.machine.scratchpad.bytes);
        if reserved > bytes {
            return site.fail(
                Rule::Storage,
                format!("`scratchf` reserves {reserved} bytes of a scratchpad of {bytes}"),
            );
        }
        if code.blocks.is_empty() {
            return site.fail(Rule::Exit, "the function has no code");
        }
        Ok(())
    }

    /// Says whether the instruction always exits.
    pub(super) fn check_instruction(self, instruction: &Instruction, site: Site) -> Checked<bool> {
        let slots = &self.machine.slots;
        let (mut in_slot, mut in_limit) = ([0; Slot::COUNT], [0; Limit::COUNT]);
        let (mut rescued, mut left) = (false, false);
        for (index, Operation { action, .. }) in instruction.operations.iter().enumerate() {
            in_slot[action.slot() as usize] += 1;
            action.limit().into_iter().for_each(|limit| in_limit[limit as usize] += 1);

            let site = Site { operation: Some(index as u32), ..site };
            self.check_action(action, site)?;
            if matches!(action, Action::Rescue) && std::mem::replace(&mut rescued, true) {
                return site.fail(Rule::Rescue, "an instruction has one rescue at most");
            }
            if left && action.is_exit() {
                return site.fail(Rule::Exit, "this exit follows one that is always taken");
            }
            left |= action.always_exits();
        }
        let fits = |key: &dyn std::fmt::Display, used: u32, most: u32| {
            if used <= most {
                return Ok(());
            }
            site.fail(
                Rule::Slots,
                format!(
                    "this instruction needs `slots.{key}` of {used}, and the machine has {most}"
                ),
            )
        };
        Slot::iter().try_for_each(|slot| fits(&slot, in_slot[slot as usize], slots.count(slot)))?;
        Limit::iter()
            .try_for_each(|limit| fits(&limit, in_limit[limit as usize], slots.at_most(limit)))?;
        Ok(left)
    }

    fn check_action(self, action: &Action, site: Site) -> Checked {
        let (range, latency) = (&self.machine.immediates, self.machine.latency.load);
        match *action {
            Action::Alu { immediate: Some(value), .. } if !range.holds(value.into()) => {
                let (min, max) = (range.min, range.max);
                site.fail(
                    Rule::Immediate,
                    format!("{value} is not among the machine's immediates, {min} to {max}"),
                )
            }
            Action::Load { delay, .. } if (1..latency).contains(&delay.into()) => site.fail(
                Rule::Delay,
                format!("a delay of {delay} is shorter than the load latency, {latency}"),
            ),
            Action::Move if !self.has_registers() => {
                site.fail(Rule::Form, "a belt machine has no `move`")
            }
            Action::Save(_) | Action::Restore(_) if !self.machine.is_dynamic() => {
                site.fail(Rule::Form, "only a dynamic core has registers to save and restore")
            }
            Action::Rescue if self.has_registers() => {
                site.fail(Rule::Form, "a register machine has no `rescue`")
            }
            _ => Ok(()),
        }
    }
}
