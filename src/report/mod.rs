//! The results of a study as one HTML page.

use crate::Results;

pub fn html(results: &Results) -> String {
    format!("<!doctype html>\n<title>beltsim</title>\n<p>{} points</p>\n", results.points.len())
}
