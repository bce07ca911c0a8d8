//! Finds functions by the names that their authors gave them, which compilers decorate.

use std::borrow::Cow;

/// Templates make names of thousands of characters.
const MAX_CHARACTERS: usize = 300;

/// Clang renames `main` by its parameters.
pub const NAMES_OF_MAIN: [&str; 4] = ["__main_argc_argv", "__main_void", "__original_main", "main"];

/// The functions that `wanted` names: every overload, instance of a template and `static`
/// namesake. It may leave out a namespace or class, unless a function outside any has that name.
pub fn select<'a, T>(wanted: &str, functions: impl Iterator<Item = (T, &'a str)>) -> Vec<T> {
    let (mut whole, mut by_last_part) = (Vec::new(), Vec::new());
    let (wanted_compact, last_part) = (wanted.replace(' ', ""), format!("::{wanted}"));
    let functions: Vec<_> = functions.collect();
    // The other names of `main` are the C library's ways to it.
    let mut mains = ["main"].into_iter().chain(NAMES_OF_MAIN).filter(|_| wanted == "main");
    let main = mains.find(|main| functions.iter().any(|(_, name)| name == main));
    for (function, name) in functions {
        let readable = demangle(without_number(name));
        let plain = plain(&readable);
        let is_main = main == Some(name);
        if is_main
            || name == wanted
            || plain == wanted
            || readable.replace(' ', "") == wanted_compact
        {
            whole.push(function);
        } else if plain.ends_with(&last_part) {
            by_last_part.push(function);
        }
    }
    if whole.is_empty() { by_last_part } else { whole }
}

/// Asks the user to choose one of several functions.
pub fn ambiguity<'a>(wanted: &str, found: impl Iterator<Item = &'a str>) -> String {
    let found: Vec<_> = found.map(|name| format!("`{}`", demangle(name))).collect();
    format!("several functions are called `{wanted}`; name one of {}", found.join(", "))
}

pub fn demangle(name: &str) -> Cow<'_, str> {
    // To the demangler, a plain `f` is the type `float`.
    if name.starts_with("_Z") || name.starts_with("_R") {
        addr2line::demangle_auto(name.into(), None)
    } else {
        name.into()
    }
}

/// One line of bounded length, with nothing that a terminal would take for a command.
pub fn readable(text: &str) -> String {
    clipped(text, MAX_CHARACTERS).replace(char::is_control, " ")
}

pub fn clipped(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

pub fn as_written(name: &str) -> &str {
    if NAMES_OF_MAIN.contains(&name) { "main" } else { name }
}

/// Namesakes and specialised copies are told apart as `name.7` or `name.specialized.1`.
fn without_number(name: &str) -> &str {
    let is_numbered = |(_, last): &(&str, &str)| last.parse::<u32>().is_ok();
    match name.rsplit_once('.').filter(is_numbered) {
        Some((stem, _)) => without_number(stem.trim_end_matches(".specialized")),
        None => name,
    }
}

/// `ns::f` from `int ns::f<int>(char*) const`, or from Rust's `ns::f::h0123456789abcdef`.
fn plain(name: &str) -> String {
    let name = name.replace("(anonymous namespace)::", "");
    // The name of an operator has brackets of its own.
    let (head, operator) = name.split_once("::operator").unwrap_or((&name, ""));
    let mut depth = 0;
    let outside = head.chars().filter(|c| {
        let before = depth;
        depth += i32::from("<([".contains(*c)) - i32::from(">)]".contains(*c));
        before == 0 && depth == 0
    });
    let outside: String = outside.collect();
    let is_qualifier = |word: &&str| ["const", "volatile", "&", "&&"].contains(word);
    let path = outside.split_whitespace().rfind(|word| !is_qualifier(word)).unwrap_or_default();
    let hashed = path
        .rsplit_once("::h")
        .filter(|(_, hash)| u64::from_str_radix(hash, 16).is_ok() && hash.len() == 16);
    let path = hashed.map_or(path, |(path, _)| path);
    match operator.rfind('(') {
        Some(parameters) => format!("{path}::operator{}", &operator[..parameters]),
        None => path.into(),
    }
}

#[test]
fn a_plain_name_selects_all_its_functions_and_no_others() {
    let names = [
        "sum",
        "sum.12",
        "_Z3sumPji",
        "float sum<float>(float const*, int)",
        "(anonymous namespace)::sum(int)",
        "grid::sum() const",
        "checksum",
        "grid::Cell<int>::area(std::pair<int, int>) const",
        "grid::Cell<int>::operator()(int)",
        "demo::walk::h0123456789abcdef",
    ];
    let found = |wanted| select(wanted, names.into_iter().enumerate());
    assert_eq!(found("sum"), [0, 1, 2, 3, 4]);
    assert_eq!(found("sum.12"), [1]);
    assert_eq!(found("sum(unsigned int*,int)"), [2]);
    assert_eq!(found("grid::sum"), [5]);
    assert_eq!(found("Cell::area"), [7]);
    assert_eq!(found("Cell::operator()"), [8]);
    assert_eq!(found("walk"), [9]);
    assert_eq!(select("f", ["f.3", "float"].into_iter().enumerate()), [0]);
    assert_eq!(found("um"), [0; 0]);
}
