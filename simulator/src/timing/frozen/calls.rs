//! What calls leave behind: return addresses on the return stack, and frames in the spiller.

use super::agenda::{Agenda, Event, What, When};
use crate::events::{Batch, CallKind, Catalog, End};
use crate::timing::hierarchy::Channel;
use crate::timing::top::Top;
use beltsim_machine::config::Machine;
use cranelift_entity::EntityRef;

pub struct Calls {
    return_stack: Top,
    spiller: Top,
    /// A transfer runs in the background, so the machine waits only for the one before it.
    pub channel: Channel,
    /// By stretch: what its frame is given back at its start, and hands over at its end.
    saved: Vec<[u32; 2]>,
}

impl Calls {
    pub fn new(machine: &Machine) -> Calls {
        Calls {
            return_stack: Top::new(machine.predictor.return_stack),
            spiller: Top::new(machine.spiller.bytes),
            channel: Channel::new(machine.spiller.bandwidth),
            saved: Vec::new(),
        }
    }

    pub fn clear(&mut self) {
        self.return_stack.clear();
        self.spiller.clear();
    }

    /// Plans the transfers, and the returns whose addresses were forgotten.
    pub fn follow_all(&mut self, batch: &Batch, catalog: &Catalog, agenda: &mut Agenda) {
        self.saved.extend(catalog.stretches.values().as_slice()[self.saved.len()..].iter().map(
            |stretch| {
                let calls = if let End::Call(kind) = stretch.end { Some(kind) } else { None };
                let bytes = catalog.outline(stretch.function).frame.saved_bytes as u32;
                [stretch.resumes, calls].map(|kind| {
                    if kind.is_some_and(|kind| kind != CallKind::Host) { bytes } else { 0 }
                })
            },
        ));
        let visits = batch.visits();
        for index in batch.calling().iter().map(|&index| index as usize) {
            let visit = visits[index];
            let [restored, saved] = self.saved[visit.stretch.index()].map(u64::from);
            let (missing, forgotten) =
                (self.spiller.pop(restored), self.return_stack.pop(restored.min(1)));
            self.return_stack.push(saved.min(1));
            let excess = self.spiller.push(saved);
            if missing | forgotten | excess == 0 {
                continue;
            }
            let stretch = &catalog.stretches[visit.stretch];
            let at_return =
                [(missing, What::Transfer { bytes: missing }), (forgotten, What::ForgottenReturn)];
            for (_, what) in at_return.into_iter().filter(|&(amount, _)| amount > 0) {
                let (when, instruction) = (When::return_before(index), stretch.issued().start - 1);
                agenda.plan(Event { when, clock: visit.clock, instruction, what });
            }
            if excess > 0 {
                let (when, clock) = (When::call_after(index), visits[index + 1].clock);
                agenda.plan(Event {
                    when,
                    clock,
                    instruction: stretch.last(),
                    what: What::Transfer { bytes: excess },
                });
            }
        }
    }
}
