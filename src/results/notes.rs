//! What a reader of the means should know.

use super::{ProgramInfo, Results};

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
        let idle = self.idle_axes().into_iter();
        notes.extend(idle.map(|axis| format!("Varying {} changed nothing.", axis.key)));
        notes
    }
}
