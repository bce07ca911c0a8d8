//! Branches and returns.

use super::Translator;
use crate::events::Exit;
use crate::jit::runtime::Need;
use crate::state::Progress;
use beltsim_machine::conasm::Label;
use beltsim_machine::conasm::resolved::{Edge, Issue, ValueId};
use beltsim_machine::ops::{Action, Party};
use cranelift_codegen::ir::{InstBuilder, JumpTableData};
use rustc_hash::FxHashMap;

impl<'t> Translator<'t, '_> {
    pub(super) fn exit(&mut self, issue: &Issue, action: &Action) {
        match *action {
            Action::Branch { when, .. } => {
                self.when(when, issue, |this| this.branch(issue, &issue.edges[0]))
            }
            Action::Return { when } => self.when(when, issue, |this| {
                this.leave(issue, &issue.operands[usize::from(when.is_some())..])
            }),
            Action::Table(ref targets) => self.table(issue, targets),
            Action::Fault(trap) => {
                let request = self.emit.request(Need::Trap(trap));
                self.emit.stop(request, None);
            }
            _ => unreachable!("not an exit"),
        }
    }

    fn when(&mut self, when: Option<bool>, issue: &Issue, exit: impl FnOnce(&mut Self)) {
        let Some(when) = when else { return exit(self) };
        let (predicate, next) = (self.plain(issue.operands[0]), self.emit.block());
        self.emit.branch(predicate, !when, next);
        self.side_exit(exit);
        self.emit.switch_to(next);
    }

    fn table(&mut self, issue: &Issue, targets: &[Label]) {
        let index = self.plain(issue.operands[0]);
        let blocks: FxHashMap<_, _> =
            issue.edges.iter().map(|edge| (edge.target, self.emit.block())).collect();
        let function = &mut *self.emit.cursor.func;
        let mut calls: Vec<_> =
            targets.iter().map(|target| function.dfg.block_call(blocks[target], &[])).collect();
        let last = calls.pop().expect("a table has a target");
        let table = function.create_jump_table(JumpTableData::new(last, &calls));
        self.emit.ins().br_table(index, table);
        for edge in &issue.edges {
            self.emit.switch_to(blocks[&edge.target]);
            self.side_exit(|this| this.branch(issue, edge));
        }
    }

    /// The marks that it takes are free again for the rest of the block.
    fn side_exit(&mut self, exit: impl FnOnce(&mut Self)) {
        let before = (self.next_mark, self.emit.is_rare);
        self.aside(exit);
        (self.next_mark, self.emit.is_rare) = before;
    }

    fn branch(&mut self, issue: &Issue, edge: &Edge) {
        self.take(issue, Some(edge.target));
        self.follow(edge);
    }

    fn leave(&mut self, issue: &Issue, riding: &[ValueId]) {
        let results =
            &self.state.program.module().interface.signature_of(self.outline.function).results;
        let mut values: Vec<_> = riding.iter().map(|&value| self.plain(value)).collect();
        self.collect_stored(results, Party::Callee, &mut values);
        self.take(issue, None);
        self.pass(&values);
        self.emit.cursor.ins().return_(&[self.emit.position]);
    }

    fn take(&mut self, issue: &Issue, target: Option<Label>) {
        let exit = Exit { instruction: issue.instruction, operation: issue.operation, target };
        if target.is_some_and(|target| self.is_unreached(target)) {
            self.emit.make_rare();
        }
        self.close(self.outline.up_to_exit(self.outline.find(self.label, exit)));
        if exit.polls(self.label, self.keeps_records()) {
            self.emit.halt.progress = Progress::Exited;
            self.poll(Need::Pause);
        }
    }
}
