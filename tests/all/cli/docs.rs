//! Runs the commands in the README and the manual, each page in a folder of its own.
//!
//! In a block fenced as `sh`, every line that starts with `beltsim`, `sed` or `cargo run` is run,
//! and must exit with 0 or with the N of its `# exit N`. A block whose fence also has a file's
//! name, as in `c sum.c`, is saved under that name first. Other blocks are left alone.

use crate::support::Scratch;
use std::fs;
use std::path::Path;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Each block's fence and contents.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("\n```")
        .skip(1)
        .step_by(2)
        .map(|block| block.split_once('\n').unwrap_or((block, "")))
}

fn command(line: &str) -> Option<String> {
    match line.strip_prefix("cargo run --release -- ") {
        Some(args) => Some(format!("beltsim {args}")),
        None => (line.starts_with("beltsim ") || line.starts_with("sed ")).then(|| line.into()),
    }
}

/// For each command, what went wrong.
fn run_page(path: &Path) -> Vec<Option<String>> {
    let page = fs::read_to_string(path).unwrap();
    let scratch = Scratch::new();
    scratch.shell(&format!("cp -R '{ROOT}/docs' '{ROOT}/workloads' .")).exits(0);
    let mut commands = Vec::new();
    for (fence, text) in blocks(&page) {
        match fence.split_once(' ') {
            Some((_, name)) if name.contains('.') => drop(scratch.file(name, format!("{text}\n"))),
            _ if fence != "sh" => {}
            _ => {
                for line in text.replace("\\\n", "").lines().filter_map(command) {
                    let status = line.split_once("# exit ").map_or("0", |(_, status)| status);
                    let ran = scratch.shell(&line);
                    let failed = ran.status != status.parse().ok();
                    commands.push(
                        failed.then(|| format!("{}: {line}\n{}", path.display(), ran.stderr)),
                    );
                }
            }
        }
    }
    commands
}

#[test]
#[ignore = "needs clang for WASI"]
fn the_commands_in_the_docs_work() {
    let pages =
        fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|page| page.unwrap().path());
    let pages = pages.chain([Path::new(ROOT).join("README.md")]);
    let pages = pages.filter(|page| page.is_file() && page.extension().is_some_and(|e| e == "md"));
    let commands: Vec<_> = pages.flat_map(|page| run_page(&page)).collect();
    assert!(!commands.is_empty());
    let failures: Vec<_> = commands.into_iter().flatten().collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
