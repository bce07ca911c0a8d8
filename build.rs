//! Lists the built workloads, so that `src/program/suite.rs` can embed them.

use std::{env, fs, path::Path};

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=workloads/wasm");
    let mut entries = Vec::new();
    for file in fs::read_dir("workloads/wasm")? {
        let path = file?.path();
        let name = path.file_stem().unwrap_or_default();
        let sources =
            ["c", "cpp"].map(|language| Path::new("workloads").join(name).with_extension(language));
        let source =
            sources.into_iter().find(|source| source.exists()).expect("a module has a source");
        let [module, source] = [&path, &source]
            .map(|path| format!("concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {path:?})"));
        entries.push(format!("({name:?}, include_bytes!({module}), include_str!({source})),\n"));
    }
    entries.sort();
    let out = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&out).join("workloads.rs"), format!("&[\n{}]", entries.concat()))
}
