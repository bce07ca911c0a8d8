//! What the text formats share. For genAsm and conAsm: tokens, literals, the declarations of a
//! module, the spelling of actions, and errors that point into the text. For options and RON
//! files: numbers and switches.

mod cursor;
mod diagnostic;
mod labels;
mod literal;
mod number;
mod read_action;
mod read_module;
pub mod ron;
mod write_action;
mod write_module;

pub use cursor::{Cursor, Token};
pub use diagnostic::{Diagnostic, Parsed, Span, SpanTree};
pub use labels::Labels;
pub use literal::{Quoted, parse_constant};
pub use number::{Scale, parse_number};
pub use read_action::{Mnemonic, OperandReader};
pub use read_module::ModuleReader;
pub use write_action::{Suffix, load_name, write_action};
pub use write_module::{Types, write_module};

use std::fmt;

/// The version of both languages.
const VERSION: u32 = 1;

/// Shows the items with a separator between them.
pub fn joined<Item: fmt::Display>(
    items: impl IntoIterator<Item = Item> + Clone,
    separator: &'static str,
) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        let mut items = items.clone().into_iter();
        items.next().iter().try_for_each(|first| write!(f, "{first}"))?;
        items.try_for_each(|item| write!(f, "{separator}{item}"))
    })
}

/// Shows each item after a comma.
pub fn further(items: &[impl fmt::Display]) -> impl fmt::Display {
    fmt::from_fn(move |f| items.iter().try_for_each(|item| write!(f, ", {item}")))
}

/// The end of a message that suggests the known word most like this one, or nothing if none is.
pub fn did_you_mean(word: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let word: String = word.chars().take(100).flat_map(char::to_lowercase).collect();
    let likeness = |other: &str| strsim::normalized_damerau_levenshtein(&word, other);
    let scored = known.into_iter().map(|other| (likeness(other.as_ref()), other));
    let best = scored.filter(|(score, _)| *score >= 0.5).min_by(|a, b| b.0.total_cmp(&a.0));
    best.map_or_else(String::new, |(_, best)| format!("; did you mean `{}`?", best.as_ref()))
}

/// Whether the word switches something off, or removes it.
pub fn is_off(word: &str) -> bool {
    ["off", "none", "no", "false"].iter().any(|off| off.eq_ignore_ascii_case(word))
}

pub fn is_on(word: &str) -> bool {
    ["on", "yes", "true"].iter().any(|on| on.eq_ignore_ascii_case(word))
}

/// The text without the byte-order mark that some editors put first.
pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// The offset of the last byte of each line end: LF, CRLF or a lone CR.
pub fn line_ends(text: &str) -> impl Iterator<Item = usize> {
    let breaks = text.match_indices(['\r', '\n']).map(|(at, _)| at);
    breaks.filter(|&at| !text[at..].starts_with("\r\n"))
}
