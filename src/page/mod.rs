//! What the HTML pages share: one file that needs no network, a style sheet, tables and charts.
//!
//! A page is fixed markup and scripts, plus its data as JSON. The scripts put that data into text
//! nodes only, so no name can become markup.

use serde::Serialize;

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

/// What a part of a page's data adds to the page.
pub fn bytes(data: &impl Serialize) -> usize {
    json(data).len()
}

/// Only a `<` can end a script element, and JSON has one only inside strings.
fn json(data: &impl Serialize) -> String {
    serde_json::to_string(data).expect("it is plain data").replace('<', "\\u003c")
}

impl Page {
    pub fn render(&self, data: &impl Serialize) -> String {
        format!(
            include_str!("shell.html"),
            version = crate::VERSION,
            style = include_str!("style.css"),
            body = self.body,
            data = json(data),
            scripts = [&SHARED_SCRIPTS, self.scripts].concat().join("\n"),
        )
    }
}
