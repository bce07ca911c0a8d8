//! The report, the explanation, traces and profiles.

mod browser;
mod explain;
mod pipeline;
mod profile;
mod report;
mod trace;
mod viewer;

/// Markup, an end to a script element, quotes and a formula.
const HOSTILE: &str = "=<img src=x onerror=fail()><!--<script>'&amp;";

/// Counts down from 3. A pass takes two instructions, and the run 1 + 3 * 2 + 1.
const COUNTDOWN: &str = r#"
F("_start");
    con(3) %0, br($1, b0 %0);
L($1) %0;
    sub(b0 %0, 1) %1;
    brtr(b0 %1, $1, b0 %1);
    retn();
"#;
