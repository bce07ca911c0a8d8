//! From resolved conAsm to Cranelift's IR. Drops, rescues and moves are gone by now, since they
//! only rename, and what remains of counting is a report at each exit and call.

mod arithmetic;
mod bounds;
mod calls;
mod emit;
mod exits;
mod labels;
mod lazy;
mod memory;
mod places;
mod records;
mod retreat;
mod tags;
mod values;

use super::Version;
use super::marks::{Mark, Style};
use super::runtime::{Need, Runtime};
use crate::Location;
use crate::events::Outline;
use crate::interpreter::{Extent, Heat};
use crate::state::{Halt, MAX_STACK_BYTES, Progress, State, Tag};
use beltsim_machine::conasm::resolved::{Event, Issue, ResolvedCode, ValueId};
use beltsim_machine::conasm::{Code, Label, Pending};
use beltsim_machine::module::GlobalId;
use beltsim_machine::ops::{Action, Constant, Party};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{Block, Function, InstBuilder, Signature, Value};
use cranelift_entity::SecondaryMap;
use emit::{Emitter, Region};
use places::Places;
use retreat::Rear;
use tags::Tags;
use values::{Known, Unretired, Values};

/// What compiled code needs to know of its surroundings.
pub struct Links {
    /// The address that every function gets as its first argument.
    pub anchor: usize,
    pub entry: Signature,
    /// These two have the signature of an entry.
    pub retreat: usize,
    pub catching: usize,
    pub attend: (usize, Signature),
    /// That of the [`Runtime::shield`].
    pub shield: Signature,
}

struct Translator<'t, 'a> {
    emit: Emitter<'t>,
    state: &'t mut State<'a>,
    outline: &'t Outline,
    code: &'a Code,
    resolved: &'t ResolvedCode,
    /// The [`crate::state::Stack`] with this frame on it.
    stack: Value,
    places: Places,
    style: Style,
    extent: Extent,
    /// What of the function has run so far, if that is known.
    heat: Option<&'t Heat>,
    rear: Option<Rear>,
    /// The first mark that the block has not taken.
    next_mark: Mark,
    /// The most that it has been.
    marks_used: usize,
    labels: SecondaryMap<Label, Option<Block>>,
    /// Labels that are branched to, and not yet translated.
    waiting: Vec<Label>,
    label: Label,
    values: Values<'t>,
}

/// Translates a function from its entry, or what of it can be reached from a label.
pub fn translate(
    target: &mut Function,
    links: Links,
    state: &mut State,
    runtime: &mut Runtime,
    Version { function, label, style, extent }: Version,
    heat: Option<&Heat>,
) {
    let (outline, entry) = (state.recorder.outline(function), Label::from_u32(0));
    let (code, resolved) = (state.code(function).expect("only code is run"), &outline.resolved);
    let halt = Halt {
        location: Location { function, label: entry, instruction: 0 },
        calls: 0,
        progress: Progress::Open,
    };
    let (mut emit, callers, frame) =
        Emitter::new(target, links, runtime, state.memory.can_grow(), halt);
    let stack = emit.ins().iadd_imm_u(callers, outline.frame.word() as i64);
    let charge = emit.ins().ireduce(I32, stack);
    let exhausted =
        emit.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, charge, MAX_STACK_BYTES as i64);
    emit.stop_if(exhausted, Need::NoRoom, None);

    let mut translator = Translator {
        places: Places::new(&mut emit, &outline.frame, code, resolved, style),
        style,
        extent,
        heat,
        rear: None,
        next_mark: 0,
        marks_used: 0,
        emit,
        state,
        outline: &outline,
        code,
        resolved,
        stack,
        labels: SecondaryMap::new(),
        waiting: Vec::new(),
        label: entry,
        values: Values::new(&code.blocks[entry], &resolved.blocks[entry], style),
    };
    if let Some(label) = label {
        translator.take_over(label, frame);
    } else {
        translator.poll(Need::PauseAtEntry);
        translator.receive_arguments();
        translator.events();
    }
    while let Some(label) = translator.waiting.pop() {
        translator.enter(label);
        translator.events();
    }
    translator.finish_retreats();
    translator.emit.reserve_marks(translator.marks_used);
    translator.emit.finish();
}

impl<'t> Translator<'t, '_> {
    fn events(&mut self) {
        (self.emit.halt.location.label, self.emit.halt.calls, self.emit.reported) =
            (self.label, 0, 0);
        for (index, event) in self.resolved.blocks[self.label].events.iter().enumerate() {
            self.values.now = index;
            (self.emit.halt.location.instruction, self.emit.halt.progress) =
                (event.instruction(), Progress::Open);
            match *event {
                Event::Retire { value, pending, .. } => self.retire(value, pending),
                Event::Issue(ref issue) => {
                    let action = &issue.operation_in(&self.code.blocks[self.label]).action;
                    self.issue(issue, action);
                    if action.always_exits() {
                        return;
                    }
                }
            }
        }
    }

    fn issue(&mut self, issue: &'t Issue, action: &Action) {
        let (operands, result) = (&issue.operands[..], issue.results.first().copied());
        let known = match *action {
            Action::Constant(constant) => Known::plain(self.emit.constant(constant)),
            Action::None(ty) => {
                let (bits, tag) = (
                    self.emit.constant(Constant::new(ty, 0)),
                    self.emit.ins().iconst(I8, i64::from(Tag::NONE.0)),
                );
                Known::tagged(bits, Tags::of_byte(Some(tag)))
            }
            Action::GetGlobal(global) => {
                let ty = self.state.program.module().interface.globals[global].ty;
                let word =
                    self.emit.load(I64, Region::Globals, &raw const self.state.globals[global]);
                Known::plain(self.emit.of_word(ty, word))
            }
            Action::MemorySize => Known::plain(self.emit.memory_pages()),
            Action::Fill { .. } => return self.fill(action, issue.results[0]),
            Action::Alu { .. } | Action::Pick => return self.compute(issue, action),
            Action::Load { .. } => return self.issue_load(issue, action),
            Action::Call(callee) => return self.call(issue, callee),
            Action::Spill(to) => return self.spill(to, operands[0]),
            Action::Check => return self.unless_none(operands, |_| {}, |_| {}),
            Action::SetGlobal(global) => return self.set_global(global, operands),
            Action::Store { access, address } => return self.store(access, address, operands),
            Action::Move | Action::Rescue | Action::Save(_) | Action::Restore(_) => return,
            Action::Branch { .. } | Action::Table(_) | Action::Return { .. } | Action::Fault(_) => {
                return self.exit(issue, action);
            }
        };
        self.values.define(result.expect("it has a result"), known);
    }

    fn set_global(&mut self, global: GlobalId, operands: &[ValueId]) {
        let write = |this: &mut Self| {
            let bits = this.exact(operands[0]);
            let word = this.emit.word(bits);
            this.emit.store(Region::Globals, word, &raw const this.state.globals[global]);
        };
        self.unless_none(operands, |_| {}, write);
    }

    fn retire(&mut self, value: ValueId, pending: Pending) {
        let Unretired { failure, .. } = self.values.flights[value];
        if let Pending::Load { access, speculative } = pending {
            return self.retire_load(value, access, speculative);
        }
        if let Some(failure) = failure {
            self.emit.stop_if(failure, Need::Tagged, Some(failure));
        }
    }

    fn receive_arguments(&mut self) {
        let params =
            &self.state.program.module().interface.signature_of(self.outline.function).params;
        for (index, &param) in self.resolved.arguments.iter().enumerate() {
            let bits = self.receive(param, params[param]);
            self.values.define(ValueId::from_u32(index as u32), Known::plain(bits));
        }
        self.receive_stored(params, Party::Callee);
    }
}
