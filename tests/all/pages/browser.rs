//! Opens a page in headless Chromium, and runs a script in it.

use crate::support::{Ran, Scratch};
use serde_json::Value;
use std::process::Command;

pub const WIDE: u32 = 1400;
/// The narrowest window that Chromium opens.
pub const NARROW: u32 = 500;

const FLAGS: [&str; 8] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--dump-dom",
];

/// What the script returns. It fails if the page or the script throws,
/// or if the page is wider than the window. The script may use the helpers of `harness.js`.
#[track_caller]
pub fn browse(scratch: &Scratch, page: &str, width: u32, script: &str) -> Value {
    let harness = format!("<script>{}</script></head>", include_str!("harness.js"));
    let test = format!("<script>runTest(() => {{ {script} }})</script></body>");
    let html = scratch.read(page).replacen("</head>", &harness, 1).replacen("</body>", &test, 1);
    let profile = tempfile::tempdir().unwrap();
    let mut chromium = Command::new("chromium");
    chromium.args(FLAGS).arg(format!("--window-size={width},900"));
    chromium.arg(format!("--user-data-dir={}", profile.path().display()));
    // Chromium's sandbox does not start as root.
    if Ran::from(Command::new("id").arg("-u")).stdout.trim() == "0" {
        chromium.arg("--no-sandbox");
    }
    let dump = Ran::from(chromium.arg(scratch.file("under-test.html", html))).exits(0).stdout;
    let json = dump.split_once("<output>").and_then(|(_, rest)| rest.split_once("</output>"));
    let mut outcome: Value = serde_json::from_str(json.expect(&dump).0).unwrap();
    assert_eq!(outcome["errors"], Value::Array(Vec::new()));
    outcome["result"].take()
}
