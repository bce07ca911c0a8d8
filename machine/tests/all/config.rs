//! Presets, machine files and dotted keys.

use crate::machine;
use beltsim_machine::config::{Allocator, Machine};

#[test]
fn the_presets_have_their_documented_sizes() {
    for (name, expected) in [
        ("tin", [8, 1, 1, 1, 1, 2, 2, 128]),
        ("Copper", [8, 2, 2, 1, 1, 2, 2, 128]),
        ("SILVER", [16, 4, 3, 3, 2, 4, 3, 256]),
        ("gold", [32, 8, 8, 4, 4, 8, 5, 512]),
    ] {
        let Machine { belt, slots: s, scratchpad, .. } = machine(name);
        let found =
            [belt.unwrap(), s.exu, s.flow, s.control, s.pick, s.reader, s.writer, scratchpad.bytes];
        assert_eq!(found, expected, "{name}");
    }
    assert_eq!(machine("risc"), machine("tin registers=32"));
    assert_eq!(machine("vliw"), machine("silver registers=32"));
}

#[test]
fn a_printed_machine_reads_back_however_it_is_saved() {
    for name in Machine::preset_names().chain(["tin l2=none", "risc allocator=reverse-scan"]) {
        let text = machine(name).to_ron();
        let windows =
            format!("\u{feff}// mine\r\n{}", text.replace('\n', "\r\n").replace("    ", "\t"));
        assert_eq!(Machine::from_ron(&text), Ok(machine(name)));
        assert_eq!(Machine::from_ron(&windows), Ok(machine(name)));
        assert_eq!(Machine::from_ron(&windows.replace('\n', "")), Ok(machine(name)));
        assert_eq!(machine(name).validate(), Ok(()));
    }
}

#[test]
fn a_bad_file_is_refused_with_its_line() {
    let edited = |from, to| {
        Machine::from_ron(&machine("tin").to_ron().replace(from, to)).unwrap_err().to_string()
    };
    assert_eq!(
        edited("belt", "blet"),
        "line 3, column 5: unknown field `blet`; did you mean `belt`?"
    );
    assert!(edited("version: 1", "version: 2").contains("version 1, not 2"));
    assert!(Machine::from_ron("\n").unwrap_err().to_string().contains("empty"));
}

#[test]
fn every_key_changes_the_machine() {
    let some = ["belt", "registers", "slots.exu", "scratchpad.bytes", "window"];
    assert!(some.iter().all(|key| Machine::keys().contains(&key.to_string())));
    for key in Machine::keys() {
        let preset = if Machine::default().ignores(&key) { "ooo" } else { "silver" };
        let value = match &*key {
            "allocator" => "reverse-scan",
            "core.issue" => "in-order",
            _ => "77",
        };
        assert_ne!(machine(&format!("{preset} {key}={value}")), machine(preset), "{key}");
    }
}

#[test]
fn settings_replace_and_remove_parts() {
    assert_eq!(machine("vliw belt=16"), machine("silver"));
    assert_eq!(machine("silver l2=off"), machine("silver l2=none"));
    assert_eq!(machine("silver l2=on"), machine("silver"));
    let error = machine("tin l2=none").set("l2.latency", "12").unwrap_err();
    assert_eq!(error.to_string(), "`l2.latency` cannot be set, since the machine has no `l2`");
    assert_eq!(machine("risc ALLOCATOR=Reverse-Scan").allocator, Allocator::ReverseScan);
}

#[test]
fn a_bad_setting_is_explained_and_changes_nothing() {
    for (key, value, message) in [
        ("slots.exo", "2", "did you mean `slots.exu`?"),
        ("exu", "2", "did you mean `slots.exu`?"),
        ("immediates", "2", "`immediates.min` or `immediates.max`"),
        ("belt.length", "2", "no field `belt.length`"),
        ("belt", "long", "a whole number"),
        ("belt", "-1", "`belt` cannot be `-1`"),
        ("slots.exu", "none", "`slots.exu` cannot be `none`"),
        ("allocator", "best", "`reverse-scan` and `ssa-color`"),
    ] {
        let mut changed = machine("tin");
        let error = changed.set(key, value).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
        assert_eq!(changed, machine("tin"));
    }
}

#[test]
fn the_ranges_are_inclusive_and_a_refusal_names_the_key() {
    for possible in
        ["belt=4", "belt=256", "registers=4", "slots.flow=32", "slots.exu=1", "scratchpad.bytes=0"]
    {
        assert_eq!(machine(&format!("gold {possible}")).validate(), Ok(()));
    }
    for impossible in [
        "belt=3",
        "belt=257",
        "belt=none",
        "registers=3",
        "slots.pick=0",
        "slots.flow=33",
        "latency.load=0",
        "retire_stations=0",
        "immediates.min=256",
        "l1i.ways=0",
        "l2.line=48",
        "l1d.bytes=1000",
        "memory.latency=0",
        "predictor.history=17",
        "spiller.bandwidth=4097",
    ] {
        let error = machine(&format!("gold {impossible}")).validate().unwrap_err().to_string();
        assert!(error.contains(impossible.split('=').next().unwrap()), "{error}");
    }
}

#[test]
fn options_and_files_read_the_same_numbers() {
    let expected = machine("silver l1d.bytes=16384");
    for bytes in ["16KiB", "16K", "16kb", "16_384", "0x4000", "1.6384e4"] {
        assert_eq!(machine(&format!("silver l1d.bytes={bytes}")), expected);
        for written in [bytes.to_owned(), format!("{bytes:?}")] {
            let text = expected.to_ron().replacen("16384", &written, 1);
            assert_eq!(Machine::from_ron(&text).as_ref(), Ok(&expected), "{written}");
        }
    }
}

#[test]
fn every_key_but_the_choices_knows_which_way_is_more_hardware() {
    let mut choices = Machine::keys();
    choices.retain(|key| Machine::more_hardware(key).is_none());
    assert_eq!(
        choices,
        ["allocator", "core.issue", "l1d.line", "l1i.line", "l2.line", "predictor.history"]
    );
}
