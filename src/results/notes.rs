//! What a reader of the means should know.

use super::{Outcome, ProgramInfo, Results};
use crate::Clock;

impl Results {
    pub(super) fn notes(&self) -> Vec<String> {
        let (mut notes, means) = (Vec::new(), self.means());
        let names = |programs: &mut dyn Iterator<Item = &ProgramInfo>| {
            programs.map(|program| &*program.name).collect::<Vec<_>>().join(", ")
        };
        let (all, covered) = (self.variants.len(), means.variants.len());
        if covered == 0 {
            notes.push("No machine ran every program, so there are no means.".into());
        } else {
            if covered < all {
                let failed = all - covered;
                notes.push(format!(
                    "A program failed on {failed} of the {all} machines. Those have no mean, and \
                     no part in the answer."
                ));
            }
            let left_out = names(&mut means.left_out.iter().map(|&p| &self.programs[p]));
            if !left_out.is_empty() {
                notes.push(format!("The means leave out what failed everywhere: {left_out}."));
            }
        }
        for ProgramInfo { name, .. } in self.programs.iter().filter(|p| p.outside_means) {
            notes.push(format!("The means leave out {name}, which is a test and not a program."));
        }
        if self.variants.iter().all(|variant| variant.target.profile_guided) {
            let scheduled = names(&mut self.programs.iter().filter(|program| program.scheduled));
            notes.push(match &*scheduled {
                "" => "The schedules are profile-guided.".into(),
                _ => format!("The schedules are profile-guided, except in conAsm: {scheduled}."),
            });
        }
        let trained = names(&mut self.programs.iter().filter(|program| program.trained_apart));
        notes.extend(
            (!trained.is_empty())
                .then(|| format!("Other input than the measured one trained {trained}.")),
        );
        let those = |is_one: fn(&Outcome) -> bool| {
            let has = |(index, _): &(usize, &ProgramInfo)| {
                self.row(*index).iter().any(|point| is_one(&point.outcome))
            };
            Some(names(
                &mut self.programs.iter().enumerate().filter(has).map(|(_, program)| program),
            ))
            .filter(|names| !names.is_empty())
        };
        notes.extend(
            those(|outcome| !outcome.regions.is_empty())
                .map(|names| format!("Only the marked regions are counted in {names}.")),
        );
        notes.extend(those(|outcome| outcome.reads_clock).map(|names| match self.clock {
            Some(Clock::Simulated) => format!(
                "The simulated clock is read by {names}, whose work may differ between machines."
            ),
            _ => format!(
                "The clock is read by {names}, so `run` needs --clock work to give these counts."
            ),
        }));
        let idle = self.idle_axes().into_iter();
        notes.extend(idle.map(|axis| format!("Varying {} changed nothing.", axis.key)));
        notes
    }
}
