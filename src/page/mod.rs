//! What the HTML pages share: one file that needs no network, a style sheet, tables and charts.
//!
//! A page is fixed markup and scripts, plus its data as JSON. The scripts put that data into text
//! nodes only, so no name can become markup.

use serde::{Serialize, Serializer};
use std::io::{self, Write};

const SHARED_SCRIPTS: [&str; 4] = [
    include_str!("dom.js"),
    include_str!("table.js"),
    include_str!("bars.js"),
    include_str!("plot.js"),
];

pub struct Page {
    pub body: &'static str,
    /// They run in order, and find the page's data in `data`.
    pub scripts: &'static [&'static str],
}

/// A list whose items are made as they are written, so that they are never all in memory.
pub struct Lazy<'a, T> {
    length: usize,
    item: Box<dyn Fn(usize) -> T + 'a>,
}

/// Only a `<` can end a script element, and JSON has one only inside strings.
struct InScript;

/// What a part of a page's data adds to the page.
pub fn bytes(data: &impl Serialize) -> usize {
    let mut json = Vec::new();
    write_json(&mut json, data).expect("it is plain data");
    json.len()
}

fn write_json(out: &mut dyn Write, data: &impl Serialize) -> io::Result<()> {
    Ok(data.serialize(&mut serde_json::Serializer::with_formatter(out, InScript))?)
}

impl Page {
    pub fn write(&self, out: &mut dyn Write, data: &impl Serialize) -> io::Result<()> {
        let frame = format!(
            include_str!("shell.html"),
            version = crate::VERSION,
            style = include_str!("style.css"),
            body = self.body,
            data = '\0',
            scripts = [&SHARED_SCRIPTS, self.scripts].concat().join("\n"),
        );
        let (before, after) = frame.split_once('\0').expect("the shell has a place for data");
        out.write_all(before.as_bytes())?;
        write_json(out, data)?;
        out.write_all(after.as_bytes())
    }
}

impl<'a, T> Lazy<'a, T> {
    pub fn new(length: usize, item: impl Fn(usize) -> T + 'a) -> Lazy<'a, T> {
        Lazy { length, item: Box::new(item) }
    }
}

impl<T: Serialize> Serialize for Lazy<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq((0..self.length).map(&self.item))
    }
}

impl serde_json::ser::Formatter for InScript {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        out.write_all(text.replace('<', "\\u003c").as_bytes())
    }
}
