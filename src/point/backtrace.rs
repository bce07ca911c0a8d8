//! Where a run stopped, in the terms of the program's source.

use crate::Program;
use crate::program::{DebugInfo, Format, Line, names};
use beltsim_machine::conasm::resolved::{Event, Issue, ValueId};
use beltsim_machine::conasm::{Origin, Verified};
use beltsim_machine::ops::{Action, Callee, Opcode, Trap};
use beltsim_simulator::Location;
use serde::Serialize;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

/// Of a longer stack, the outer calls are left out.
const MAX_FRAMES: usize = 20;

/// The calls that were active at a stop, the innermost first.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Backtrace {
    pub frames: Vec<Frame>,
    /// How many calls lie outside the last frame.
    pub omitted: usize,
}

/// A call, which may have been inlined.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Frame {
    pub function: String,
    /// As in `fft.c:12`. It names several lines if any of them could have stopped the instruction.
    pub place: Option<String>,
    /// How many such calls lie within each other here.
    pub times: usize,
    /// Whether the line is the user's, and not a library's.
    #[serde(skip)]
    is_own: bool,
}

impl Backtrace {
    pub(super) fn new(
        program: &Program,
        code: &Verified,
        stack: &[Location],
        trap: Option<Trap>,
    ) -> Backtrace {
        let debug = program.wasm().and_then(DebugInfo::of);
        let callees = [None].into_iter().chain(stack.iter().map(|at| Some(at.function)));
        let calls: Vec<_> = stack.iter().copied().zip(callees).collect();
        let mut backtrace = Backtrace::default();
        for same in calls.chunk_by(|a, b| a == b) {
            if backtrace.frames.len() >= MAX_FRAMES {
                backtrace.omitted += same.len();
                continue;
            }
            let (at, callee) = same[0];
            let origins = match (callee, trap) {
                (Some(callee), _) => origins_of(code, at, |action| {
                    matches!(action, Action::Call(Callee::Indirect(_)))
                        || *action == Action::Call(Callee::Direct(callee))
                }),
                (None, Some(trap)) => culprits(code, at, trap),
                (None, None) => origins_of(code, at, |action| {
                    action.is_exit() || matches!(action, Action::Call(_))
                }),
            };
            let name = &code.module().interface.functions[at.function].name;
            let frames = frames(program, debug.as_ref(), name, &origins).into_iter();
            for frame in frames {
                match backtrace.frames.last_mut() {
                    Some(last)
                        if (&last.function, &last.place) == (&frame.function, &frame.place) =>
                    {
                        last.times += same.len()
                    }
                    _ => backtrace.frames.push(Frame { times: same.len(), ..frame }),
                }
            }
        }
        // What calls `main` is the C library's business.
        let is_main = |frame: &Frame| {
            frame.function == "main"
                && frame.place.as_ref().is_some_and(|place| !place.starts_with("__"))
        };
        if let Some(main) = backtrace.frames.iter().rposition(is_main) {
            backtrace.frames.truncate(main + 1);
        }
        backtrace
    }

    /// The innermost frame in the user's own code, or else the innermost with a line.
    pub fn culprit(&self) -> Option<&Frame> {
        let mut placed = self.frames.iter().filter(|frame| frame.place.is_some());
        placed.clone().find(|frame| frame.is_own).or(placed.next())
    }

    pub fn lines(&self) -> Vec<String> {
        let line = |Frame { function, place, times, .. }: &Frame| {
            let place = place.as_ref().map(|place| format!(" at {place}")).unwrap_or_default();
            let times = if *times > 1 { format!(", {times} calls deep") } else { String::new() };
            format!("in {function}{place}{times}")
        };
        let outer = (self.omitted > 0).then(|| format!("and in {} more calls", self.omitted));
        self.frames.iter().map(line).chain(outer).collect()
    }
}

/// One call of the machine, with the calls that were inlined at its origins.
fn frames(
    program: &Program,
    debug: Option<&DebugInfo>,
    name: &str,
    origins: &BTreeSet<Origin>,
) -> Vec<Frame> {
    let text = program.path().to_string_lossy();
    let chain = |&origin: &Origin| match debug {
        _ if program.format() == Format::GenAsm => {
            vec![(None, Some(Line { file: &text, number: origin.0 }))]
        }
        Some(debug) => debug.frames(origin),
        None => Vec::new(),
    };
    let chains: Vec<_> = origins.iter().map(chain).filter(|chain| !chain.is_empty()).collect();
    let is_own = |line: &Line| {
        program.inputs().any(|file| file.file_name() == Path::new(line.file).file_name())
    };
    let frame = |function: &str, lines: BTreeSet<Line>| Frame {
        function: names::readable(names::as_written(&names::demangle(function))),
        place: lines.iter().map(Line::short).reduce(|all, next| format!("{all} or {next}")),
        times: 1,
        is_own: lines.iter().any(is_own),
    };
    match &chains[..] {
        [first, others @ ..] if others.iter().all(|other| other == first) => {
            let last = first.len() - 1;
            let named = first.iter().enumerate().map(|(depth, (inlined, line))| {
                let function = inlined.as_deref().filter(|_| depth < last).unwrap_or(name);
                frame(function, line.iter().copied().collect())
            });
            named.collect()
        }
        _ => vec![frame(name, chains.iter().filter_map(|chain| chain[0].1).collect())],
    }
}

fn origins_of(code: &Verified, at: Location, wanted: impl Fn(&Action) -> bool) -> BTreeSet<Origin> {
    let body = code.module().bodies[at.function].code().expect("only code runs");
    let operations = &body.blocks[at.label].instructions[at.instruction as usize].operations;
    operations.iter().filter(|op| wanted(&op.action)).filter_map(|op| op.note.origin).collect()
}

/// The operations that can have caused the trap. A speculative one fails quietly, so the search
/// goes back from the instruction along the values that may be NaRs, through labels too.
fn culprits(code: &Verified, at: Location, trap: Trap) -> BTreeSet<Origin> {
    let body = code.module().bodies[at.function].code().expect("only code runs");
    let resolved = code.resolve(at.function);
    let mut makers = HashMap::<_, &Issue>::new();
    let mut passed = HashMap::<_, Vec<_>>::new();
    for (label, block) in &resolved.blocks {
        for issue in block.issues() {
            makers.extend(issue.results.iter().map(|&value| ((label, value), issue)));
            for edge in &issue.edges {
                for (index, &value) in (0..).zip(edge.params.iter().chain(&edge.arrivals)) {
                    passed
                        .entry((edge.target, ValueId::from_u32(index)))
                        .or_default()
                        .push((label, value));
                }
            }
        }
    }
    let may_be_nar = |label, value: &ValueId| resolved.blocks[label].values[*value].tags.any();

    let mut found = origins_of(code, at, |action| {
        !action.faults_on_retiring() && raises(action, trap) && !is_speculative(action)
    });
    let mut pending = Vec::new();
    for event in resolved.blocks[at.label]
        .events
        .iter()
        .filter(|event| event.instruction() == at.instruction)
    {
        match event {
            Event::Retire { value, pending: work, .. } if work.can_fault() => {
                pending.push((at.label, *value))
            }
            Event::Issue(issue) => {
                let taken =
                    realised(&issue.operation_in(&body.blocks[at.label]).action, &issue.operands);
                pending.extend(
                    taken
                        .iter()
                        .filter(|value| may_be_nar(at.label, value))
                        .map(|&value| (at.label, value)),
                );
            }
            Event::Retire { .. } => {}
        }
    }
    let mut seen = BTreeSet::new();
    while let Some((label, value)) = pending.pop() {
        if !seen.insert((label, value)) {
            continue;
        }
        pending.extend(passed.get(&(label, value)).into_iter().flatten());
        if let Some(issue) = makers.get(&(label, value)) {
            let operation = issue.operation_in(&body.blocks[label]);
            found.extend(operation.note.origin.filter(|_| raises(&operation.action, trap)));
            pending.extend(
                issue
                    .operands
                    .iter()
                    .filter(|value| may_be_nar(label, value))
                    .map(|&value| (label, value)),
            );
        }
    }
    if found.is_empty() { origins_of(code, at, |_| true) } else { found }
}

/// The operands that must not be NaRs.
fn realised<'a>(action: &Action, operands: &'a [ValueId]) -> &'a [ValueId] {
    match action {
        Action::Branch { when: Some(_), .. } | Action::Table(_) => &operands[..1],
        Action::Check
        | Action::SetGlobal(_)
        | Action::Store { .. }
        | Action::Call(_)
        | Action::Return { .. } => operands,
        _ => &[],
    }
}

fn is_speculative(action: &Action) -> bool {
    matches!(action, Action::Alu { speculative: true, .. } | Action::Load { speculative: true, .. })
}

fn raises(action: &Action, trap: Trap) -> bool {
    use Opcode::{DivS, DivU, RemS, RemU};
    match (action, trap) {
        (Action::Load { .. } | Action::Store { .. }, Trap::BadAddress) => true,
        (Action::Alu { alu, .. }, Trap::DivideByZero) => {
            matches!(alu.opcode, DivS | DivU | RemS | RemU)
        }
        (Action::Alu { alu, .. }, Trap::Overflow) => {
            alu.opcode.can_fail() && !matches!(alu.opcode, DivU | RemS | RemU)
        }
        (Action::Alu { alu, .. }, Trap::InvalidConversion) => {
            alu.opcode.can_fail() && !matches!(alu.opcode, DivS | DivU | RemS | RemU)
        }
        (Action::Call(_), Trap::StackExhausted) => true,
        (
            Action::Call(Callee::Indirect(_)),
            Trap::BadTableIndex | Trap::EmptyTableEntry | Trap::BadSignature,
        ) => true,
        _ => *action == Action::Fault(trap),
    }
}
