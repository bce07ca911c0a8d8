//! The belt viewer, stepped by keyboard in a browser.

use super::browser::{NARROW, WIDE, browse};
use super::trace::records;
use crate::support::{Scratch, shared};
use serde_json::{Value, json};

/// Steps to the end and back again, and notes at each step the cycle, the belt and the scratchpad.
const WALK: &str = r##"
    one("#player").scrollIntoView();
    const held = (slot) => {
      const chip = slot.querySelector(".chip");
      return chip && [Number(chip.dataset.id), chip.lastChild.textContent];
    };
    const state = () => [texts("#clock")[0], all("#belt .slot").map(held), all("#storage .slot").map(held)];
    const walk = (key, button) => {
      const states = [state()];
      for (; !one(button).disabled; states.push(state())) press(key);
      return states;
    };
    return [walk("ArrowRight", "#next"), walk("ArrowLeft", "#previous").reverse()];
"##;

fn assert_viewer_matches_trace(args: &str, width: u32) {
    let scratch = Scratch::new();
    scratch.beltsim(&format!("explain --no-what-ifs -o belt.html --ideal {args}")).exits(0);
    let walks = browse(&scratch, "belt.html", width, WALK);

    let held = |values: &Value| -> Value {
        let pair = |value: &Value| value.as_object().map(|v| json!([v["id"], v["value"]]));
        values.as_array().unwrap().iter().map(pair).collect()
    };
    let is_idle = |record: &Value| {
        let lists = ["operations", "drops", "in_flight"];
        record["stage"] == "op" && lists.iter().all(|&list| record[list] == json!([]))
    };
    let trace = records(&scratch, &format!("--ideal {args}"));
    let state = |r: &Value| {
        json!([format!("cycle {}", r["cycle"]), held(&r["operands"]), held(&r["storage"])])
    };
    let expected: Value = trace.iter().filter(|record| !is_idle(record)).map(state).collect();
    assert!(expected.as_array().unwrap().len() > 50);
    assert_eq!(walks, json!([expected, expected]));
}

#[test]
#[ignore = "needs chromium"]
fn each_belt_of_the_saturation_test_is_the_one_in_the_trace() {
    assert_viewer_matches_trace("saturation -m tin", NARROW);
}

#[test]
#[ignore = "needs BELTSIM_SHARED and chromium"]
fn outside_so_is_each_belt_of_the_published_listing_with_its_rescues() {
    let listing = shared("published/saturation-short-belt.conasm");
    assert_viewer_matches_trace(&format!("{} -m tin:belt=13", listing.display()), WIDE);
}

#[test]
#[ignore = "needs chromium"]
fn values_fly_drop_and_fall_off_and_show_their_producers_and_uses() {
    let scratch = Scratch::new();
    let program = r#"
        F("_start");
            con(6) %0, con(7) %1, mul(b1 %0, b0 %1) %2;
            con(8), call0("leaf");
            con(9), add(b3 %0, 10);
            retn();
        F("leaf"); retn();"#;
    scratch.file("fall.conasm", program);
    scratch.beltsim("explain fall.conasm --set belt=4 --ideal -o belt.html").exits(0);
    let script = r##"
        one("#player").scrollIntoView();
        const until = (selector, text) => {
          for (let left = 30; left && !one(selector).textContent.includes(text); left--) press("ArrowRight");
        };
        until("#flights", "drops in");
        const flight = texts("#flights .slot > span");
        all("#belt .chip")[1].click();
        const selection = texts("#selection > div");
        until("#frames", "leaf");
        const frames = texts("#frames div");
        until("#story", "Fallen");
        const found = { flight, selection, frames, story: texts("#story > div").at(-1), belt: texts("#belt .chip span") };
        press("ArrowRight", true);
        return { ...found, next: texts("#clock")[0] };
    "##;
    let found = browse(&scratch, "belt.html", WIDE, script);
    // A multiplication takes 3 instructions. It retires with the addition, and drops before it.
    let expected = json!({
        "flight": ["drops in 2"],
        "selection": [
            "A = 6",
            "Made by con(6) in cycle 0",
            "Read by mul(b1, b0) in cycle 0",
            "Read by add(b3, 10) in cycle 3",
        ],
        "frames": ["leaf $0+0", "_start $0+1"],
        "story": "Dropped on the front: C  F Fallen off the end: B  A ",
        "belt": ["16", "42", "9", "8"],
        "next": "cycle 4",
    });
    assert_eq!(found, expected);
}

#[test]
#[ignore = "needs chromium"]
fn the_viewer_opens_at_a_trap_and_knows_the_makers_of_older_values() {
    let scratch = Scratch::new();
    let body = r#"F("main"); con(77); nop; nop; nop; rd(0), divs(b1, b0); nop; retn();"#;
    scratch.file("p.conasm", body);
    scratch.beltsim("explain p.conasm --ideal --set latency.divide=2 -o stop.html").exits(134);
    assert_eq!(browse(&scratch, "stop.html", WIDE, r##"return one("#next").disabled;"##), true);

    scratch
        .beltsim("explain p.conasm --ideal --set latency.divide=2 --cycles 2..4 -o late.html")
        .exits(134);
    let script = r##"one("#belt .chip").click(); return texts("#selection div");"##;
    assert_eq!(
        browse(&scratch, "late.html", WIDE, script)[1],
        "Made by con(77) before this window"
    );
}

#[test]
fn a_window_that_is_cut_short_says_so() {
    let ran = Scratch::new().beltsim("explain lz --no-what-ifs --cycles 0..900000 -o p.html");
    assert!(ran.exits(0).stderr.contains("The viewer has room only for cycles 0 to"));
}
