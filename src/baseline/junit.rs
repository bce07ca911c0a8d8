//! A check as JUnit XML, which CI services show as test results.

use super::Check;
use std::fmt::Write;

impl Check {
    pub fn to_junit(&self) -> String {
        let counts = format!("tests=\"{}\" failures=\"{}\"", self.cases.len(), self.failures());
        let mut xml = format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  \
             <testsuite name=\"beltsim check\" {counts} errors=\"0\">\n"
        );
        for case in &self.cases {
            let _ =
                write!(xml, "    <testcase classname=\"beltsim\" name=\"{}\"", escape(&case.name));
            let details = case.details();
            let _ = match details.first().filter(|_| case.failed) {
                Some(first) => writeln!(
                    xml,
                    ">\n      <failure message=\"{}\">{}</failure>\n    </testcase>",
                    escape(first),
                    escape(&details.join("\n"))
                ),
                None => writeln!(xml, "/>"),
            };
        }
        xml + "  </testsuite>\n</testsuites>\n"
    }
}

/// XML has no way to write most control characters.
fn escape(text: &str) -> String {
    let text = text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
