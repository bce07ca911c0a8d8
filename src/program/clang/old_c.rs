//! What Unix linkers let pass and WebAssembly's does not. Each is mended only after a link has
//! failed or warned, so that other programs are built as they stand.

use super::Symbols;
use std::collections::BTreeMap;
use wasmparser::{FuncType, ValType};

/// The prefix of the functions that stand between a call and a function of another type.
const ADAPTED: &str = "__beltsim_adapted_";

/// Changes to the way that the C files are compiled.
#[derive(Default)]
pub struct Mends {
    /// A variable without an initialiser may be defined in several files.
    pub shares_tentative: bool,
    /// By source: the macros that lead its calls to adapters.
    pub macros: BTreeMap<usize, Vec<String>>,
    /// The C text of the adapters.
    pub adapters: String,
}

impl Mends {
    /// From the linker's words and each source's symbols. Says whether there is anything new to try.
    pub fn learn(&mut self, complaint: &str, objects: &[&Symbols]) -> bool {
        let duplicates = complaint.lines().filter_map(|line| line.split_once("duplicate symbol: "));
        let is_one_variable = |(_, name): (&str, &str)| {
            let mut sizes = objects.iter().filter_map(|symbols| symbols.size_of(name));
            sizes.next().is_some_and(|first| sizes.all(|size| size == first))
        };
        if !self.shares_tentative
            && duplicates.clone().count() > 0
            && duplicates.clone().all(is_one_variable)
        {
            self.shares_tentative = true;
            return true;
        }
        let had_adapters = !self.adapters.is_empty();
        for mismatch in
            complaint.split("function signature mismatch: ").skip(1).filter(|_| !had_adapters)
        {
            self.adapt(mismatch, objects);
        }
        !had_adapters && !self.adapters.is_empty()
    }

    /// An undeclared function is taken to return an `int`. Where it returns nothing, or the other
    /// way round, a call works on any real machine.
    fn adapt(&mut self, mismatch: &str, objects: &[&Symbols]) {
        let name = mismatch.lines().next().unwrap_or_default().trim();
        let stated: Vec<_> = mismatch
            .lines()
            .skip(1)
            .map_while(|line| line.strip_prefix(">>> defined as "))
            .collect();
        let is_called_so = |text: &str| {
            objects
                .iter()
                .any(|symbols| symbols.calls(name).is_some_and(|ty| text.starts_with(&written(ty))))
        };
        let own = objects.iter().find_map(|symbols| symbols.defines_as(name)).map(written);
        let Some(truth) =
            own.or_else(|| Some(stated.iter().find(|text| !is_called_so(text))?.to_string()))
        else {
            return;
        };
        let mut is_written = false;
        for (index, symbols) in objects.iter().enumerate() {
            let Some(called) =
                symbols.calls(name).filter(|ty| matches!(ty.results(), [] | [ValType::I32]))
            else {
                continue;
            };
            let results = if called.results().is_empty() { vec![ValType::I32] } else { Vec::new() };
            if truth.starts_with(&written(&FuncType::new(called.params().to_vec(), results))) {
                self.macros.entry(index).or_default().push(format!("-D{name}={ADAPTED}{name}"));
                if !std::mem::replace(&mut is_written, true) {
                    self.adapters += &adapter(name, called);
                }
            }
        }
    }
}

/// As the linker writes it.
fn written(ty: &FuncType) -> String {
    let params: Vec<_> = ty.params().iter().map(ValType::to_string).collect();
    format!(
        "({}) -> {}",
        params.join(", "),
        ty.results().first().map_or("void".into(), ValType::to_string)
    )
}

fn adapter(name: &str, called: &FuncType) -> String {
    let in_c = |ty: &ValType| match ty {
        ValType::I64 => "long long",
        ValType::F32 => "float",
        ValType::F64 => "double",
        _ => "int",
    };
    let arguments: Vec<_> = (0..called.params().len()).map(|index| format!("a{index}")).collect();
    let params =
        called.params().iter().zip(&arguments).map(|(ty, name)| format!("{} {name}", in_c(ty)));
    let params = params.reduce(|all, next| format!("{all}, {next}")).unwrap_or("void".into());
    let (own, true_type, end) = if called.results().is_empty() {
        ("void", "int", "")
    } else {
        ("int", "void", " return 0;")
    };
    format!(
        "{true_type} true_{name}({params}) __asm__(\"{name}\");\n\
         {own} {ADAPTED}{name}({params}) {{ true_{name}({});{end} }}\n",
        arguments.join(", ")
    )
}
