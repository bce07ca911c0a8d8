//! Tables and numbers for people, as plain text or Markdown.

use comfy_table::{CellAlignment, presets};

/// For headings on a terminal.
pub const BOLD: anstyle::Style = anstyle::Style::new().bold();

pub struct Table {
    header: Vec<String>,
    rows: Vec<Vec<String>>,
    /// The columns after these hold numbers, and are aligned to the right.
    text_columns: usize,
}

impl Table {
    pub fn new(header: impl IntoIterator<Item = impl Into<String>>, text_columns: usize) -> Table {
        Table {
            header: header.into_iter().map(Into::into).collect(),
            rows: Vec::new(),
            text_columns,
        }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Into<String>>) {
        self.rows.push(cells.into_iter().map(Into::into).collect());
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn text(&self) -> String {
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING).set_header(&self.header).add_rows(&self.rows);
        for (index, column) in table.column_iter_mut().enumerate() {
            column.set_padding((0, 2));
            if index >= self.text_columns {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        table.trim_fmt() + "\n"
    }

    pub fn markdown(&self) -> String {
        let line = |cells: &Vec<String>| {
            let cells: Vec<_> = cells.iter().map(|cell| markdown_text(cell)).collect();
            format!("| {} |\n", cells.join(" | "))
        };
        let rule = |index| if index < self.text_columns { "|---" } else { "|--:" };
        let rule: String = (0..self.header.len()).map(rule).collect();
        format!("{}{rule}|\n{}", line(&self.header), self.rows.iter().map(line).collect::<String>())
    }
}

/// Escapes what Markdown would take for markup.
pub fn markdown_text(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if "\\`*_[]<>|&~$".contains(character) {
            escaped.push('\\');
        }
        escaped.push(if character.is_control() { ' ' } else { character });
    }
    escaped
}

/// With commas between the thousands.
pub fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// `part` of `whole`, or a dash if there is no whole.
pub fn percent(part: u64, whole: u64) -> String {
    match whole {
        0 => "-".into(),
        _ => format!("{:.1}%", part as f64 * 100.0 / whole as f64),
    }
}
