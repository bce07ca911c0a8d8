//! The RON of machine files, studies and baselines.

use super::{Scale, parse_number, without_bom};
use logos::Logos;
use ron::extensions::Extensions;

/// Lets an optional field be written without `Some`.
pub fn dialect() -> ron::Options {
    ron::Options::default().with_default_extension(Extensions::IMPLICIT_SOME)
}

/// Just enough of RON to find the value of a field.
#[derive(Logos, Clone, Copy, PartialEq)]
#[logos(skip r"\s+|Some\s*\(")]
enum Token {
    #[regex(r"//[^\n]*", logos::skip, allow_greedy = true)]
    #[regex(r"/\*([^*]|\*+[^*/])*\*+/", logos::skip)]
    #[regex(r"[A-Za-z_][A-Za-z0-9_]*")]
    Word,
    #[token(":")]
    Colon,
    #[regex(r"[-+]?[0-9][0-9A-Za-z_.+]*( [KkMmGg]?i?[Bb]?)?")]
    Number,
    #[regex(r#""([^"\\]|\\[^\x00])*""#)]
    #[regex(r##"r#"([^"]|"+[^"#])*"+#"##)]
    Text,
}

/// A file as people save it, turned into strict RON with the same lines. In the fields that have a
/// scale, a number may be any that [`parse_number`] reads, and `off` or `none` means `None`.
pub fn strict(text: &str, scale_of: impl Fn(&str) -> Option<Scale>) -> String {
    // RON ends a comment only at a line feed.
    let text = without_bom(text).replace("\r\n", "\n").replace('\r', "\n");
    let (mut strict, mut copied) = (String::new(), 0);
    let (mut name, mut scale) = ("", None);
    for (token, span) in Token::lexer(&text).spanned() {
        let written = &text[span.clone()];
        if let Some(plain) = scale.take().and_then(|scale| plain(written, scale)) {
            strict += &text[copied..span.start];
            strict += &format!("{plain:<0$}", written.len());
            copied = span.end;
        }
        match token {
            Ok(Token::Word) => name = written,
            Ok(Token::Colon) => scale = scale_of(std::mem::take(&mut name)),
            _ => name = "",
        }
    }
    strict + &text[copied..]
}

fn plain(written: &str, scale: Scale) -> Option<String> {
    let value = written.trim_matches('"');
    match super::is_off(value) {
        true => Some("None".into()),
        false => Some(parse_number(value, scale)?.to_string()),
    }
}

#[test]
fn only_the_values_of_numeric_fields_are_rewritten() {
    let text = "(a: 2K, /* a: 2K */ b: \"a: 2K\", b: 2K, a: Some(\"1e3\"), a: off) // a: 2K";
    let strict = strict(text, |name| (name == "a").then_some(Scale::Binary));
    assert_eq!(
        strict,
        "(a: 2048, /* a: 2K */ b: \"a: 2K\", b: 2K, a: Some(1000 ), a: None) // a: 2K"
    );
}
