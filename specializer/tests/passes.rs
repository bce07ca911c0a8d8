//! Each pass on a small function, as text in and text out. `passes/NAME.genasm` is the input, and
//! `passes/NAME.after` what `--dump-after NAME` prints. `BELTSIM_BLESS=1` rewrites those.

use beltsim_machine::config::Machine;
use beltsim_specializer::{Options, Pass, dump_after, genasm, opt};
use std::path::Path;
use std::{env, fs};
use strum::IntoEnumIterator;

#[test]
fn each_pass_changes_its_example_as_recorded() {
    let (folder, options) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/passes"), Options::default());
    let earlier = [None].into_iter().chain(Pass::iter().map(Some));
    for (pass, earlier) in Pass::iter().zip(earlier) {
        let read = |extension| fs::read_to_string(folder.join(format!("{pass}.{extension}")));
        let text = read("genasm").unwrap_or_else(|_| panic!("`{pass}` has no example"));
        let preset = text.lines().find_map(|line| line.strip_prefix("// machine: "));
        let machine = Machine::preset(preset.unwrap_or("silver")).unwrap();
        let written = genasm::parse(&text).unwrap_or_else(|error| panic!("{pass}: {error:?}"));
        let optimized = opt::optimize(&written, &options);
        let after = |pass: Pass| {
            let program = if pass.depends_on_machine() { &optimized } else { &written };
            dump_after(pass, program, &machine, &options)
        };
        if env::var_os("BELTSIM_BLESS").is_some() {
            fs::write(folder.join(format!("{pass}.after")), after(pass)).unwrap();
        }
        assert_eq!(after(pass), read("after").unwrap().replace('\r', ""), "after `{pass}`");
        assert_ne!(Some(after(pass)), earlier.map(after), "`{pass}` does nothing to its example");
    }
}
