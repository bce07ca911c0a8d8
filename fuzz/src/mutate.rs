//! Small changes to a program, most of which leave its syntax whole.

use crate::generate::one_of;
use beltsim_machine::conasm::{Module, Note};
use beltsim_machine::module::Body;
use beltsim_machine::ops::Opcode;
use fastrand::Rng;
use std::ops::Range;
use strum::IntoEnumIterator;

const NUMBERS: &str = "0 1 2 3 4 7 8 31 32 63 64 255 256 65535 65536 2147483647 2147483648 \
    4294967294 4294967295 4294967296 9223372036854775808 18446744073709551615";

/// What the languages have and their printers seldom write, and what they lack.
const PHRASES: &str = "? .d .wf .df :d _ ... , ; ( ) [ ] { } -> ^3 é \" /* // # \r \u{feff} - -0.0 nan \
    -inf 1e999 1e-45 0x7fc00001 0.5 None pages null void in w d wf df i0 i1 @f0 @\"\\00\" $0 %0 g0 \
    phi( rd con wr pick check fill spill move rescue call call0 call2 br brtr brfl brtab retn retntr \
    retnfl load load8s load32u store store16 value faulting s f out optimized external locals(&1) \
    nop; nop, retn(); fault(overflow); scratchf(s[7]), framef(f[7]), due(0,value) due(1,load?), \
    {at\t5} {join} ,delay\t9 *8 +4 label\t$9: L($9); F(@g); start\t@f0; memory\t0; table[@f0,null]; \
    data\t0\"\\t\\n\\ff\"; grow@g(w)->w; opaque@g(d); export@f0\tas@e; import@g(w)from@wasi_snapshot_preview1@proc_exit;";

pub fn text(text: &str, rng: &mut Rng) -> String {
    let words = words(text);
    let phrase = one_of(rng, &PHRASES.split(' ').collect::<Vec<_>>());
    let Some(word) = rng.choice(&words).cloned() else { return phrase.into() };
    let (line, other) = (line_of(text, word.start), one_of(rng, &words));
    let splice =
        |range: Range<usize>, new: &str| [&text[..range.start], new, &text[range.end..]].concat();
    match rng.u8(..32) {
        0 => splice(word.start..other.end.max(word.end), ""),
        1 => splice(word, phrase),
        2 => splice(word.end..word.end, phrase),
        3 => splice(word.start..word.start, &format!("{phrase} ")),
        4 => splice(line.start..line.start, phrase),
        5 => splice(word, Opcode::iter().nth(rng.usize(..Opcode::iter().len())).unwrap().name()),
        6..9 => splice(line, ""),
        9 => splice(line.start..line.start, &text[line]),
        10 => splice(line.start..line.start, &text[line_of(text, other.start)]),
        11..14 => {
            let next = line_of(text, line.end);
            splice(
                line.start..next.end,
                &[&text[next.start.max(line.end)..next.end], &text[line]].concat(),
            )
        }
        14..16 => {
            let open = text[word.start..].find('(').map_or(text.len(), |gap| word.start + gap);
            let bare = text[..open].trim_end_matches('?');
            let bare =
                [".d", ".wf", ".df"].iter().find_map(|ty| bare.strip_suffix(ty)).unwrap_or(bare);
            splice(bare.len()..open, one_of(rng, &["", "", "?", ".d", ".d?", ".wf", ".df"]))
        }
        16..24 => {
            let digits = digits_from(text, word.start);
            let old: u64 = text[digits.clone()].parse().unwrap_or(0);
            let near =
                old.saturating_add_signed(one_of(rng, &[-4, -1, -1, 1, 1, 2, 4])).to_string();
            let odd = one_of(rng, &NUMBERS.split(' ').collect::<Vec<_>>());
            splice(digits, if rng.u8(..4) == 0 { odd } else { &near })
        }
        _ => {
            let first = |word: &Range<usize>| text.as_bytes()[word.start];
            let similar: Vec<_> =
                words.iter().filter(|other| first(other) == first(&word)).collect();
            splice(word.clone(), &text[one_of(rng, &similar).clone()])
        }
    }
}

/// The names, mnemonics and numbers, outside the lines of data.
fn words(text: &str) -> Vec<Range<usize>> {
    let mut words: Vec<Range<usize>> = Vec::new();
    let mut in_string = false;
    for (at, byte) in text.bytes().enumerate() {
        in_string = byte != b'\n' && in_string != (byte == b'"');
        if !in_string && (byte.is_ascii_alphanumeric() || b"%$@_".contains(&byte)) {
            match words.last_mut() {
                Some(word) if word.end == at => word.end += 1,
                _ => words.push(at..at + 1),
            }
        }
    }
    words
}

fn line_of(text: &str, at: usize) -> Range<usize> {
    let start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
    start..text[at..].find('\n').map_or(text.len(), |length| at + length + 1)
}

/// The next run of digits.
fn digits_from(text: &str, at: usize) -> Range<usize> {
    let start = text[at..].find(|c: char| c.is_ascii_digit()).map_or(text.len(), |gap| at + gap);
    start..start + text[start..].bytes().take_while(u8::is_ascii_digit).count()
}

/// Keeps the length, since each section and body of a module states its own.
pub fn binary(bytes: &mut [u8], rng: &mut Rng) {
    let Some(at) = rng.choice(0..bytes.len()) else { return };
    let from = rng.usize(..bytes.len());
    match rng.u8(..6) {
        0 => bytes[at] = rng.u8(..),
        1 => bytes[at] ^= 1 << rng.u8(..8),
        2 => bytes.copy_within(from..from + rng.usize(..8).min(bytes.len() - at.max(from)), at),
        _ => bytes[at] = bytes[at].wrapping_add_signed(rng.i8(-3..=3)),
    }
}

/// Without the `%` names and the notes, far more mutants mean something and pass the verifier.
pub fn strip_names(module: &mut Module) {
    for body in module.bodies.values_mut() {
        let Body::Code(code) = body else { continue };
        for block in code.blocks.values_mut() {
            block.params.iter_mut().for_each(|param| param.name = None);
            block.arrivals.iter_mut().for_each(|arrival| arrival.result.name = None);
            for operation in block.instructions.iter_mut().flat_map(|each| &mut each.operations) {
                operation.operands.iter_mut().for_each(|operand| operand.name = None);
                operation.results.iter_mut().for_each(|result| result.name = None);
                operation.note = Note::default();
            }
        }
    }
}
