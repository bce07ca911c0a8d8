//! Both pages with a dynamic core.

use super::browser::{NARROW, WIDE, browse};
use crate::support::Scratch;
use serde_json::json;

#[test]
#[ignore = "needs chromium"]
fn the_diagram_shows_when_each_operation_is_dispatched_issued_and_committed() {
    let scratch = Scratch::new();
    scratch.file(
        "p.conasm",
        r#"F("main"); rd(1) r0; mul(r0, r0) r1; add(r1, 1) r2; add(r0, 1) r3; retn();"#,
    );
    scratch.beltsim("explain p.conasm -m ooo --ideal -o page.html").exits(0);
    let script = r##"return [one("#viewer").hidden, cells("#diagrams").map((row) => row.slice(2, 5).join(" "))]"##;
    assert_eq!(
        browse(&scratch, "page.html", NARROW, script),
        json!([true, ["0 0 0", "0 1 3", "0 4 4", "0 1 4", "1 1 4"]])
    );
}

#[test]
#[ignore = "needs chromium"]
fn a_belt_and_a_dynamic_core_share_both_pages() {
    let scratch = Scratch::new();
    scratch.beltsim("explain sort -m silver -m ooo --no-what-ifs -o page.html").exits(0);
    let script = r##"return [one("#viewer").hidden, cells("#diagrams").length, all("#losses table").length]"##;
    assert_eq!(browse(&scratch, "page.html", WIDE, script), json!([false, 40, 2]));

    scratch.beltsim("compare sort -m silver -m ooo --ideal --oracle -o report.html").exits(0);
    let legend =
        browse(&scratch, "report.html", WIDE, r##"return texts("#breakdown .legend span")"##);
    assert!(legend.as_array().unwrap().contains(&json!("operands stalls")), "{legend}");
}
