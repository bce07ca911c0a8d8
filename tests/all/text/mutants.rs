//! Damaged listings are refused with a message, or else run alike on both engines.
//!
//! `BELTSIM_SEEDS=FIRST..END` chooses other seeds.

use crate::ssa::generate;
use crate::wasm::judge::{random, random_machine, seeds};
use beltsim_machine::conasm::{self, Verified};
use beltsim_machine::config::Machine;
use beltsim_machine::text::{Cursor, Parsed, Token};
use beltsim_simulator::{Engine, Host, Instance};
use beltsim_specializer::{Options, genasm, opt, specialize};
use fastrand::Rng;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

const CONASM_SAMPLE: &str = include_str!("../../../machine/tests/all/sample.conasm");
const MUTANTS_PER_SEED: usize = 40;
const ODDITIES: [&str; 14] =
    ["", "0", "-1", "255", "65535", "4294967295", "1e999", "é", "\"", "/*", "?", ".d", "...", "\r"];

#[test]
fn damaged_conasm_is_refused_or_runs_alike_on_both_engines() {
    let original = |rng: &mut Rng| {
        if rng.u8(..3) == 0 {
            return (CONASM_SAMPLE.into(), Machine::default());
        }
        let (machine, options) = (random_machine(rng), Options::default());
        let program = opt::optimize(&generate::program(rng), &options);
        // Without the `%` names, far more mutants pass the verifier.
        let mut text = conasm::print(&specialize(&program, &machine, &options));
        for (_, name) in tokens(&text).into_iter().rev().filter(|(token, _)| *token == Token::Value)
        {
            let has_place = text[..name.start].trim_end().ends_with(|c: char| c.is_ascii_digit());
            let listed = text[..name.start]
                .trim_end()
                .rsplit(' ')
                .next()
                .is_some_and(|word| word.starts_with('%'));
            text.replace_range(name, if has_place && !listed { "" } else { "_" });
        }
        (text, machine)
    };
    campaign("conasm", original, |text, machine| {
        let (module, map) = conasm::parse(text)?;
        let printed = conasm::print(&module);
        let verified = conasm::verify(module, machine).map_err(|error| map.locate(&error))?;
        assert_eq!(conasm::print(&conasm::parse(&printed).unwrap().0), printed);
        Ok(verified)
    });
}

#[test]
fn damaged_genasm_is_refused_or_specializes() {
    let original = |rng: &mut Rng| {
        let program = generate::program(rng);
        let text = match rng.u8(..4) {
            0 => genasm::print(&program),
            1 => genasm::print(&opt::optimize(&program, &Options::default())),
            _ => super::genasm::SAMPLE.into(),
        };
        (text, random_machine(rng))
    };
    campaign("genasm", original, |text, machine| {
        let (program, options) = (genasm::parse(text)?, Options::default());
        genasm::parse(&genasm::print(&program)).unwrap();
        let module = specialize(&opt::optimize(&program, &options), machine, &options);
        Ok(conasm::verify(module, machine).unwrap())
    });
}

fn campaign(
    extension: &str,
    original: impl Fn(&mut Rng) -> (String, Machine),
    build: impl Fn(&str, &Machine) -> Parsed<Verified>,
) {
    let (mut accepted, mut refused) = (0, 0);
    for seed in seeds(30) {
        let rng = &mut Rng::with_seed(seed);
        let (text, machine) = original(rng);
        let tokens = tokens(&text);
        for _ in 0..MUTANTS_PER_SEED {
            let mutant = mutate(&text, &tokens, rng);
            let attempt = AssertUnwindSafe(|| match build(&mutant, &machine) {
                Ok(verified) => {
                    run_alike(&verified, rng);
                    accepted += 1;
                }
                Err(error) => {
                    assert!(
                        error
                            .render("mutant", &mutant, false)
                            .contains(&format!("mutant:{}:", error.line))
                    );
                    refused += 1;
                }
            });
            catch_unwind(attempt).unwrap_or_else(|_| {
                let path = format!("{}/mutant-{seed}", env!("CARGO_TARGET_TMPDIR"));
                std::fs::write(format!("{path}.{extension}"), &mutant).unwrap();
                std::fs::write(format!("{path}.ron"), machine.to_ron()).unwrap();
                panic!("seed {seed} fails; see {path}.{extension} and .ron")
            });
        }
    }
    println!("{extension}: {accepted} mutants accepted, {refused} refused");
    assert!(accepted * 20 > refused && refused * 20 > accepted, "that proves little");
}

fn tokens(text: &str) -> Vec<(Token, Range<usize>)> {
    let (mut cursor, mut tokens) = (Cursor::new(text).unwrap(), Vec::new());
    while cursor.token() != Token::End {
        tokens.push((cursor.token(), cursor.span().start as usize..cursor.span().end as usize));
        cursor.advance();
    }
    tokens
}

/// Mostly puts a token in the place of a similar one, which leaves the syntax whole.
fn mutate(text: &str, tokens: &[(Token, Range<usize>)], rng: &mut Rng) -> String {
    let words: Vec<_> = tokens.iter().filter(|(token, _)| *token != Token::Punctuation).collect();
    let (token, span) = *rng.choice(&words).unwrap();
    let kind = |(token, span): &(Token, Range<usize>)| {
        (*token, (*token == Token::Word).then(|| text.as_bytes()[span.start]))
    };
    let similar: Vec<_> =
        tokens.iter().filter(|other| kind(other) == kind(&(*token, span.clone()))).collect();
    let line = text[..span.start].rfind('\n').unwrap_or(0)
        ..text[span.end..].find('\n').map_or(text.len(), |at| span.end + at);
    let (replaced, new) = match rng.u8(..12) {
        0 => (span.start..text.len(), ""),
        1 => (rng.choice(tokens).unwrap().1.clone(), rng.choice(ODDITIES).unwrap()),
        2 => (span.clone(), rng.choice(ODDITIES).unwrap()),
        3 => (line, ""),
        4 => (line.start..line.start, &text[line]),
        _ => (span.clone(), &text[rng.choice(similar).unwrap().1.clone()]),
    };
    [&text[..replaced.start], new, &text[replaced.end..]].concat()
}

fn run_alike(verified: &Verified, rng: &mut Rng) {
    let Some((entry, _)) = verified.module().code().next() else { return };
    let params = &verified.module().interface.signature_of(entry).params;
    let (arguments, ideal): (Vec<_>, _) =
        (params.iter().map(|&ty| random(ty, rng)).collect(), rng.bool());
    let [step, jit] = [Engine::Step, Engine::Jit].map(|engine| {
        let options =
            beltsim_simulator::Options { engine, ideal, max_cycles: 50_000, ..Default::default() };
        let instance = Instance::new(verified, &options, Host::default());
        instance.map(|mut instance| (instance.invoke(entry, &arguments), instance.counts()))
    });
    assert_eq!(step, jit);
}
