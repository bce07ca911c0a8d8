//! Tokens, and a cursor that reads them.

use super::{Diagnostic, Parsed, Span, without_bom};
use logos::Logos;
use std::str::FromStr;

const MAX_TEXT_BYTES: usize = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Logos)]
#[logos(skip r"[ \t\r\n\f\u{a0}]+")]
#[logos(skip(r"(//|#)[^\r\n]*", allow_greedy = true))]
#[logos(skip r"/\*([^*]|\*+[^*/])*\*+/")]
pub enum Token {
    #[regex(r"[A-Za-z_][A-Za-z0-9_]*")]
    Word,
    #[regex(r"-?(0[xX][0-9a-fA-F]+|[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?)|-[iI][nN][fF]")]
    Number,
    #[regex(r#""([^"\\\r\n]|\\[^\r\n])*""#)]
    String,
    #[regex(r#"@([A-Za-z0-9_.]+|"([^"\\\r\n]|\\[^\r\n])*")"#)]
    Function,
    #[regex(r"%[A-Za-z0-9_.]+")]
    Value,
    #[regex(r"\$[A-Za-z0-9_.]+")]
    Label,
    #[regex(r"[()\[\]{},;:.?=+*^&]|->|\.\.\.")]
    Punctuation,
    Invalid,
    End,
}

/// A position in a text, at a token. Words match in any letter case.
#[derive(Clone)]
pub struct Cursor<'a> {
    lexer: logos::Lexer<'a, Token>,
    token: Token,
    previous_end: u32,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Parsed<Cursor<'a>> {
        let mut cursor =
            Cursor { lexer: Token::lexer(without_bom(text)), token: Token::End, previous_end: 0 };
        if text.len() > MAX_TEXT_BYTES {
            return cursor.fail(Span::default(), "the text is longer than the limit of 1 GiB");
        }
        cursor.advance();
        if cursor.token == Token::End {
            return cursor.fail(Span::default(), "the text is empty, or has only comments");
        }
        Ok(cursor)
    }

    pub fn token(&self) -> Token {
        self.token
    }

    pub fn text(&self) -> &'a str {
        self.lexer.slice()
    }

    /// The span of the current token. The end of the text lies just after the last token.
    pub fn span(&self) -> Span {
        match (self.token, self.lexer.span()) {
            (Token::End, _) => Span { start: self.previous_end, end: self.previous_end },
            (_, span) => Span { start: span.start as u32, end: span.end as u32 },
        }
    }

    /// From the start of `first` to the end of the last token read.
    pub fn since(&self, first: Span) -> Span {
        Span { start: first.start, end: self.previous_end.max(first.start) }
    }

    /// Steps over the current token and returns its text.
    pub fn advance(&mut self) -> &'a str {
        let text = self.text();
        self.previous_end = self.span().end;
        self.token = self.lexer.next().map_or(Token::End, |token| token.unwrap_or(Token::Invalid));
        text
    }

    /// A cursor at the next token.
    pub fn ahead(&self) -> Cursor<'a> {
        let mut ahead = self.clone();
        ahead.advance();
        ahead
    }

    /// Whether the current token is this word or punctuation.
    #[inline]
    pub fn at(&self, text: &str) -> bool {
        self.text().eq_ignore_ascii_case(text)
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.at(text);
        if found {
            self.advance();
        }
        found
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { self.expected(&format!("`{text}`")) }
    }

    pub fn take(&mut self, token: Token, what: &str) -> Parsed<&'a str> {
        if self.token == token { Ok(self.advance()) } else { self.expected(what) }
    }

    /// Reads a word that names a `T`, if one is next.
    pub fn eat_keyword<T: FromStr>(&mut self) -> Option<T> {
        let word = (self.token == Token::Word).then(|| self.text().to_ascii_lowercase())?;
        word.parse().ok().inspect(|_| _ = self.advance())
    }

    pub fn keyword<T: FromStr>(&mut self, what: &str) -> Parsed<T> {
        self.eat_keyword().map_or_else(|| self.expected(what), Ok)
    }

    /// Reads a word such as `b12`, made of this letter and a number, if one is next.
    pub fn eat_numbered<T: FromStr>(&mut self, letter: char) -> Option<T> {
        let digits = self.text().strip_prefix([letter, letter.to_ascii_uppercase()])?;
        digits.parse().ok().inspect(|_| _ = self.advance())
    }

    /// Reads items with commas between them, and then `close`.
    pub fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") && !self.at(close) {
                return self.expected(&format!("`,` or `{close}`"));
            }
        }
        Ok(items)
    }

    pub fn expected<T>(&self, what: &str) -> Parsed<T> {
        let found = match self.token {
            Token::End => "the end of the text".into(),
            Token::Invalid if self.text().starts_with('"') => "a string with no end".into(),
            Token::Invalid if self.text().starts_with("/*") => "a comment with no end".into(),
            Token::Invalid => format!("`{:.40}`", self.text().escape_debug().to_string()),
            _ => format!("`{:.40}`", self.text()),
        };
        self.fail(self.span(), format!("expected {what}, found {found}"))
    }

    pub fn fail<T>(&self, span: Span, message: impl Into<String>) -> Parsed<T> {
        Err(Diagnostic::at("syntax", message.into(), self.lexer.source(), span))
    }
}
