//! genAsm as people write it.

use crate::support::Scratch;
use beltsim_specializer::genasm::{parse, print};

const SAMPLE: &str = include_str!("sample.genasm");

#[test]
fn phis_literals_tables_and_inferred_types_mean_what_they_say() {
    let scratch = Scratch::new();
    scratch.file("sample.genasm", SAMPLE);
    scratch.beltsim("specialize sample.genasm --emit genasm -o again.genasm").exits(0);
    // The sums are -7, 1, 1 + 2 and 1 + 2 + 3 - 4. The third is halved, the fourth times 2^32.
    for (n, result) in [(0, "-7\n"), (1, "1\n"), (2, "1\n"), (4, "8589934592\n")] {
        let [first, again] = ["sample", "again"].map(|name| {
            let run = format!("run {name}.genasm --stats stats.json --entry main -- {n}");
            scratch.beltsim(&run).exits(0).prints(result);
            scratch.json("stats.json")
        });
        assert_eq!(first, again);
    }
}

#[test]
fn a_program_reads_the_same_however_it_is_saved() {
    let expected = print(&parse(SAMPLE).unwrap());
    let shouted = ["define function", "label", "phi(", "load8s.d", "brtab", "retn", "(w, d)"]
        .iter()
        .fold(SAMPLE.to_string(), |text, word| text.replace(word, &word.to_uppercase()));
    for text in [
        format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n")),
        SAMPLE.replace('\n', "\r"),
        SAMPLE.replace("    ", "\t").trim_end().into(),
        SAMPLE.replace(";\n", "; /* define */ # function @x\n"),
        shouted,
        expected.clone(),
    ] {
        assert_eq!(print(&parse(&text).unwrap()), expected);
    }
    assert!(
        expected.contains(" = load8s.d([%")
            && expected.contains("{at 12};")
            && expected.contains("{at 99};")
    );
}

#[test]
fn an_opaque_function_takes_the_types_of_its_first_call() {
    let program =
        parse("define function @f void (df) { %1 = call wf(@g, %0, 5); retn(); }").unwrap();
    let opaque = program.interface.find("g").unwrap();
    assert_eq!(program.interface.signature_of(opaque).to_string(), "(df, w) -> wf");
}

#[test]
fn phis_that_would_make_too_many_arguments_are_refused() {
    let phis: String = (0..1001).map(|n| format!("%p{n} = phi($e 1);\n")).collect();
    let table = format!("label $e: brtab(0, [0]{});", ", $b".repeat(1000));
    let error =
        parse(&format!("define function @f void () {{ {table} label $b: {phis} retn(); }}"))
            .unwrap_err();
    assert!(error.line == 1001 && error.message.contains("at most 1000000"), "{error}");
}

/// `~` marks where the error points.
#[test]
fn a_mistake_is_named_where_it_stands() {
    for (body, message) in [
        ("retn(~%9);", "defines no such value"),
        ("~%0 = con(5); retn(%0);", "already defined"),
        ("%2 = add(~%3, 1); %3 = con(5); retn(%2);", "not defined on every path"),
        (
            "brtr(%0, $1, $2); label $1: %2 = con(5); br($2); label $2: retn(~%2);",
            "not defined on every path",
        ),
        (
            "brtr(%0, $1, $2); label $1: %2 = con(5); br($2); label $2: %3 = phi($1 %2, ~$0 %2); retn(%3);",
            "not defined on every path",
        ),
        ("%2 = add(%0, ~%1); retn(%2);", "a `d`, where a `w`"),
        ("retn(~%1);", "a `d`, where a `w`"),
        ("brfl(%0, $1(~%1), $1(%0)); label $1(w %2): retn(%2);", "a `d`, where a `w`"),
        ("%2 = add(%0, ~1.5); retn(%2);", "not a value of type `w`"),
        ("%2 = call(@g, in d ~%0); retn(%2);", "a `w`, not a `d`"),
        ("%2 = call ~d(@f, %0, %1); retn(%0);", "a `w`, not a `d`"),
        ("~add(%0, 1); retn(%0);", "gives `w`, not `()`"),
        ("~br($0);", "never to the entry"),
        ("~br($1(%0)); label $1: retn(%0);", "must be 0, not 1"),
        ("~brtr(%0, $1 0.9, $1 0.9); label $1: retn(%0);", "add up to 1"),
        ("~brtab(%0, [0, 1], $1); label $1: retn(%0);", "one of its edges"),
        ("br($1); label $1: %2 = ~phi(); retn(%2);", "no value for the branch on line 2"),
        ("br($1); label $1: %2 = phi($0 1, ~$1 2); retn(%2);", "only the blocks that branch to it"),
        ("%2 = con(5); ~label $1: retn(%2);", "expected an exit"),
        ("%2 = ~divu?(%0, %0); retn(%2);", "speculative"),
        ("%2 = ~rd(None); retn(%2);", "None"),
        ("~check(%0); retn(%0);", "`check`"),
        ("~%2 = load([%0], delay 4); retn(%2);", "only scheduled code"),
    ] {
        let text =
            format!("define function @f w (w, d) {{ label $0:\n{}\n}}", body.replace('~', ""));
        let error = parse(&text).unwrap_err();
        assert!(error.message.contains(message), "{body}: {error}");
        assert_eq!((error.line, error.column), (2, body.find('~').unwrap() + 1), "{body}: {error}");
    }
}
