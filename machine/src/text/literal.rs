//! Numbers and strings, read and written without loss.

use super::{Cursor, Parsed, Token};
use crate::ops::{Constant, Type};
use std::fmt::{self, Write};

/// Shows any bytes as a string literal in plain ASCII.
pub struct Quoted<'a>(pub &'a [u8]);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_char('"')?;
        for &byte in self.0 {
            match byte {
                b'"' | b'\\' => write!(f, "\\{}", byte as char),
                b'\n' => f.write_str("\\n"),
                b' '..=b'~' => f.write_char(byte as char),
                _ => write!(f, "\\{byte:02x}"),
            }?;
        }
        f.write_char('"')
    }
}

fn unquote(literal: &str) -> Option<Vec<u8>> {
    let mut source = literal[1..literal.len() - 1].bytes();
    let mut bytes = Vec::new();
    let hex = |digit: u8| char::from(digit).to_digit(16).map(|value| value as u8);
    while let Some(byte) = source.next() {
        bytes.push(match (byte == b'\\').then(|| source.next()).flatten() {
            None => byte,
            Some(b'n') => b'\n',
            Some(b't') => b'\t',
            Some(plain @ (b'"' | b'\\')) => plain,
            Some(high) => hex(high)? * 16 + hex(source.next()?)?,
        });
    }
    Some(bytes)
}

/// The number alone, without its type. A NaN is shown as its bits.
impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (single, double) = (f32::from_bits(self.bits as u32), f64::from_bits(self.bits));
        match self.ty {
            Type::I32 | Type::I64 => write!(f, "{}", self.signed()),
            Type::F32 if !single.is_nan() => write!(f, "{single:?}"),
            Type::F64 if !double.is_nan() => write!(f, "{double:?}"),
            _ => write!(f, "{:#x}", self.bits),
        }
    }
}

fn parse_integer(text: &str) -> Option<i128> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let magnitude = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hex) => u64::from_str_radix(hex, 16),
        None => digits.parse(),
    };
    Some(sign * i128::from(magnitude.ok()?))
}

/// An integer may be written signed or unsigned. A float in hexadecimal is its bits.
pub fn parse_constant(text: &str, ty: Type) -> Result<Constant, String> {
    let overflowed = |infinite: bool| infinite && text.contains(|c: char| c.is_ascii_digit());
    let bits = if !ty.is_float() || text.starts_with("0x") || text.starts_with("0X") {
        let range = -(1 << (ty.bits() - 1))..1 << ty.bits();
        parse_integer(text).filter(|value| range.contains(value)).map(|value| value as u64)
    } else if text.eq_ignore_ascii_case("nan") {
        Some(ty.canonical_nan())
    } else if ty == Type::F32 {
        text.parse::<f32>()
            .ok()
            .filter(|x| !overflowed(x.is_infinite()))
            .map(|x| x.to_bits().into())
    } else {
        text.parse::<f64>().ok().filter(|x| !overflowed(x.is_infinite())).map(f64::to_bits)
    };
    bits.map(|bits| Constant::new(ty, bits))
        .ok_or_else(|| format!("`{text:.40}` is not a value of type `{ty}`"))
}

impl Cursor<'_> {
    pub fn at_number(&self) -> bool {
        self.token() == Token::Number || self.at("inf") || self.at("nan")
    }

    pub fn integer<T: TryFrom<i128>>(&mut self, what: &str) -> Parsed<T> {
        let span = self.span();
        let value = parse_integer(self.take(Token::Number, what)?);
        let value = value.and_then(|value| T::try_from(value).ok());
        value.map_or_else(|| self.fail(span, format!("this number cannot be {what}")), Ok)
    }

    pub fn constant(&mut self, ty: Type) -> Parsed<Constant> {
        if !self.at_number() {
            return self.expected("a number");
        }
        let span = self.span();
        parse_constant(self.advance(), ty).or_else(|message| self.fail(span, message))
    }

    pub fn ty(&mut self) -> Parsed<Type> {
        self.keyword("a type (`w`, `d`, `wf` or `df`)")
    }

    /// One type, or any number of them in parentheses.
    pub fn types(&mut self) -> Parsed<Vec<Type>> {
        if self.eat("(") { self.list(")", Cursor::ty) } else { Ok(vec![self.ty()?]) }
    }

    pub fn at_name(&self) -> bool {
        matches!(self.token(), Token::String | Token::Function)
    }

    /// The bytes of `"text"`, `@text` or `@"text"`.
    pub fn bytes(&mut self) -> Parsed<Vec<u8>> {
        if !self.at_name() {
            return self.expected("a string or an `@name`");
        }
        let span = self.span();
        let text = self.advance().trim_start_matches('@');
        let bytes = if text.starts_with('"') { unquote(text) } else { Some(text.into()) };
        let escapes = r#"the escapes are \n, \t, \", \\ and two hexadecimal digits"#;
        bytes.map_or_else(|| self.fail(span, escapes), Ok)
    }

    pub fn name(&mut self) -> Parsed<String> {
        let span = self.span();
        String::from_utf8(self.bytes()?).or_else(|_| self.fail(span, "a name must be UTF-8"))
    }
}
