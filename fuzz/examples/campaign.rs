//! Drives one target with libFuzzer. `fuzz/run` builds and starts it.
//!
//! With a folder to work in, it saves the input of each panic and goes on. Without one it only
//! repeats the inputs that it is given.

#![no_main]

use beltsim_fuzz::{Input, Target, Verdict};
use fastrand::Rng;
use libfuzzer_sys::{Corpus, fuzz_mutator, fuzz_target, fuzzer_mutate};
use std::fs::{self, File};
use std::io::Write;
use std::panic::{self, AssertUnwindSafe, PanicHookInfo};
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let name = std::env::var("BELTSIM_FUZZ_TARGET").unwrap_or_default();
    name.parse().expect("the targets are genasm, conasm, verifier and wasm")
});

static FOLDER: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| std::env::var_os("BELTSIM_FUZZ_FOLDER").map(PathBuf::from));

/// A letter for each input, so that the counts outlive a crash.
static TALLY: LazyLock<Option<File>> = LazyLock::new(|| {
    FOLDER.as_ref().map(|folder| File::options().append(true).open(folder.join("tally")).unwrap())
});

static LAST_PANIC: Mutex<String> = Mutex::new(String::new());

fuzz_target!(init: start(), |bytes: &[u8]| -> Corpus { run(bytes) });

fuzz_mutator!(|bytes: &mut [u8], size: usize, most: usize, seed: u32| {
    let rng = &mut Rng::with_seed(seed.into());
    let old = Input::decode(*TARGET, &bytes[..size]);
    if old.is_some() && rng.u8(..8) == 0 {
        return fuzzer_mutate(bytes, size, most);
    }
    let made = panic::catch_unwind(AssertUnwindSafe(|| match old {
        Some(input) if rng.f32() > TARGET.share_of_fresh_inputs() => input.mutate(rng),
        _ => Input::generate(*TARGET, &mut Rng::with_seed(seed.into())),
    }));
    // Some inputs come from the specializer, so this too can be a finding.
    let Ok(encoded) = made.map(|input| input.encode()) else {
        fs::write(finding(&format!("seed-{seed}")), &*LAST_PANIC.lock().unwrap()).unwrap();
        return size;
    };
    let size = encoded.len().min(most);
    bytes[..size].copy_from_slice(&encoded[..size]);
    size
});

fn start() {
    LazyLock::force(&TARGET);
    if FOLDER.is_some() {
        panic::set_hook(Box::new(|panic: &PanicHookInfo| {
            *LAST_PANIC.lock().unwrap() = panic.to_string();
        }));
    }
}

fn run(bytes: &[u8]) -> Corpus {
    let Some(input) = Input::decode(*TARGET, bytes) else { return Corpus::Reject };
    let verdict = panic::catch_unwind(|| input.check());
    let (letter, corpus) = match verdict {
        Ok(Verdict::Irrelevant) => (b"i", Corpus::Reject),
        Ok(Verdict::Refused) => (b"r", Corpus::Keep),
        Ok(Verdict::Accepted) => (b"a", Corpus::Keep),
        Ok(Verdict::Judged) => (b"j", Corpus::Keep),
        Err(_) => {
            record(&input, &LAST_PANIC.lock().unwrap().clone());
            (b"f", Corpus::Reject)
        }
    };
    TALLY.iter().for_each(|mut tally| tally.write_all(letter).unwrap());
    corpus
}

fn finding(name: &str) -> PathBuf {
    FOLDER.as_ref().unwrap().join("findings").join(name)
}

/// Keeps the shortest input of each kind of panic. The words that a report starts with are its kind.
fn record(input: &Input, report: &str) {
    let words = report.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| word.len() > 2);
    let kind = words.skip(1).take(12).collect::<Vec<_>>().join("-");
    let stem = finding(&kind[..kind.len().min(100)]);
    let known = fs::read(stem.with_extension("input"));
    if known.is_ok_and(|known| known.len() <= input.encode().len()) {
        return;
    }
    input.save(&stem);
    fs::write(stem.with_extension("txt"), format!("{:?}\n{report}\n", input.options())).unwrap();
}
