//! Results for other programs: CSV and JSON.

use super::{Conclusions, Results};
use crate::Totals;
use crate::point::resource_name;
use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use std::io::Write;

impl Results {
    /// A row for each point. One that failed has no counts, so that none enters a sum by mistake.
    pub fn write_csv(&self, out: &mut dyn Write) -> Result<()> {
        let mut csv = csv::Writer::from_writer(out);
        let metrics = Totals::names();
        let header =
            ["program", "machine"].into_iter().chain(self.axes.iter().map(|axis| &*axis.key));
        let header = header.chain(["status"]).chain(metrics.iter().map(String::as_str));
        csv.write_record(header.chain(["limited_by", "profile_guided"])).map_err(into_io)?;
        for point in &self.points {
            let variant = &self.variants[point.variant];
            let mut row = vec![text(&self.programs[point.program].name), text(&variant.machine)];
            row.extend(variant.values.iter().cloned());
            row.push(text(point.outcome.describe()));
            let totals = point.outcome.succeeded();
            match totals {
                Some(totals) => row.extend(totals.named().iter().map(|(_, n)| n.to_string())),
                None => row.resize(row.len() + metrics.len(), String::new()),
            }
            row.push(totals.and_then(|t| t.limited_by).map(resource_name).unwrap_or_default());
            let is_guided =
                variant.target.profile_guided && !self.programs[point.program].scheduled;
            row.push(is_guided.to_string());
            csv.write_record(row).map_err(into_io)?;
        }
        Ok(csv.flush()?)
    }

    pub fn write_json(&self, out: &mut dyn Write) -> Result<()> {
        #[derive(Serialize)]
        struct Answered<'a> {
            #[serde(flatten)]
            results: &'a Results,
            answer: Conclusions,
        }
        let answered = Answered { results: self, answer: self.conclusions() };
        serde_json::to_writer(&mut *out, &answered).map_err(std::io::Error::from)?;
        Ok(writeln!(out)?)
    }
}

/// Keeps the kind of the error, by which a closed pipe is known.
fn into_io(error: csv::Error) -> std::io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => std::io::Error::other(format!("{other:?}")),
    }
}

/// A spreadsheet would run a cell that starts like a formula.
fn text(cell: &str) -> String {
    let guard = if cell.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" };
    format!("{guard}{cell}")
}

/// The plain values in a nest of structs, under their dotted names.
pub fn flatten(value: &impl Serialize) -> Vec<(String, Value)> {
    let mut pending = vec![(String::new(), serde_json::to_value(value).expect("it is plain data"))];
    let mut leaves = Vec::new();
    while let Some((name, value)) = pending.pop() {
        let Value::Object(fields) = value else {
            leaves.push((name, value));
            continue;
        };
        let dot = if name.is_empty() { "" } else { "." };
        pending.extend(fields.into_iter().rev().map(|(key, v)| (format!("{name}{dot}{key}"), v)));
    }
    leaves
}
