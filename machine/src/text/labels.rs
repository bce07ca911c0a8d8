//! The labels of one function, which may be mentioned before they are defined.

use super::{Cursor, Parsed, Span, Token};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Labels<'a> {
    numbers: FxHashMap<&'a str, u32>,
    /// By number: the first mention, and the block once it is defined.
    labels: Vec<(Span, Option<u32>)>,
}

impl<'a> Labels<'a> {
    /// Reads a label, and returns its number in the order of first mention.
    pub fn mention(&mut self, cursor: &mut Cursor<'a>) -> Parsed<u32> {
        let span = cursor.span();
        let name = cursor.take(Token::Label, "a label, such as `$1`")?;
        Ok(*self.numbers.entry(name).or_insert_with(|| {
            self.labels.push((span, None));
            self.labels.len() as u32 - 1
        }))
    }

    /// Reads the label of this block.
    pub fn define(&mut self, cursor: &mut Cursor<'a>, block: u32) -> Parsed<()> {
        let span = cursor.span();
        let number = self.mention(cursor)?;
        match self.labels[number as usize].1.replace(block) {
            Some(_) => cursor.fail(span, "this label is already defined"),
            None => Ok(()),
        }
    }

    /// The block of each label, by its number.
    pub fn blocks(&self, cursor: &Cursor) -> Parsed<Vec<u32>> {
        let undefined = |span| cursor.fail(span, "this function defines no such label");
        self.labels.iter().map(|&(span, block)| block.map_or_else(|| undefined(span), Ok)).collect()
    }
}
