//! Results for other programs: CSV and JSON.

use super::{Conclusions, Results};
use crate::point::resource_name;
use crate::{Axis, Totals};
use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use std::io::Write;

impl Results {
    /// A row for each point. One that failed has no counts, so that none enters a sum by mistake.
    pub fn write_csv(&self, out: &mut dyn Write) -> Result<()> {
        let mut csv = Rows::new(out, &self.axes, None)?;
        for point in &self.points {
            let (program, variant) = (&self.programs[point.program], &self.variants[point.variant]);
            let is_guided = variant.target.profile_guided && !program.scheduled;
            csv.row(
                [&program.name, &variant.machine],
                &variant.values,
                point.outcome.describe(),
                point.outcome.succeeded(),
                [is_guided.to_string()],
            )?;
        }
        csv.finish()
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

/// A table with the columns of `results.csv`.
pub struct Rows<'a>(csv::Writer<&'a mut dyn Write>, usize);

impl<'a> Rows<'a> {
    pub fn new(out: &'a mut dyn Write, axes: &[Axis], more: Option<&str>) -> Result<Rows<'a>> {
        let (mut csv, metrics) = (csv::Writer::from_writer(out), Totals::names());
        let header = ["program", "machine"].into_iter().chain(axes.iter().map(|axis| &*axis.key));
        let header = header.chain(["status"]).chain(metrics.iter().map(String::as_str));
        csv.write_record(header.chain(["limited_by", "profile_guided"]).chain(more))
            .map_err(into_io)?;
        Ok(Rows(csv, metrics.len()))
    }

    /// `names` are the program's and the machine's, and `rest` starts at `profile_guided`.
    pub fn row(
        &mut self,
        names: [&str; 2],
        values: &[String],
        status: &str,
        totals: Option<&Totals>,
        rest: impl IntoIterator<Item = String>,
    ) -> Result<()> {
        let mut row = [&names.map(text), values, &[text(status)]].concat();
        // The oracle, which may be absent, comes last.
        let end = row.len() + self.1;
        row.extend(totals.iter().flat_map(|totals| totals.named()).map(|(_, n)| n.to_string()));
        row.resize(end, String::new());
        row.push(
            totals.and_then(|totals| totals.limited_by).map(resource_name).unwrap_or_default(),
        );
        Ok(self.0.write_record(row.into_iter().chain(rest)).map_err(into_io)?)
    }

    pub fn finish(mut self) -> Result<()> {
        Ok(self.0.flush()?)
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
