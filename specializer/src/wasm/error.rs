//! Why a module is refused.

use beltsim_machine::text::Diagnostic;
use wasmparser::WasmFeatures as Features;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("this is neither a WebAssembly binary nor text in UTF-8")]
    NotWebAssembly,
    #[error("at byte {offset:#x}: {message}")]
    Binary { offset: u64, message: String },
    #[error(transparent)]
    Text(Diagnostic),
}

/// What is wrong at a place in the binary form.
#[derive(Debug)]
pub struct Refusal {
    pub offset: u64,
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Refusal>;

/// Features that compilers emit and beltsim lacks, each with the way to do without.
const REMEDIES: &[(Features, &str, &str)] = &[
    (Features::SIMD, "SIMD", "`-mno-simd128` (Rust: `-C target-feature=-simd128`)"),
    (Features::RELAXED_SIMD, "relaxed SIMD", "`-mno-relaxed-simd -mno-simd128`"),
    (Features::THREADS, "threads", "`-mno-atomics`, and without `-pthread`"),
    (Features::MEMORY64, "64-bit memory", "`--target=wasm32-wasip1`"),
    (Features::MULTI_MEMORY, "several memories", "`-mno-multimemory`"),
    (
        Features::FUNCTION_REFERENCES.union(Features::GC),
        "typed references",
        "`-mno-reference-types`",
    ),
    (Features::WIDE_ARITHMETIC, "wide arithmetic", "`-mno-wide-arithmetic`"),
    (Features::COMPONENT_MODEL, "the component model", "`--target=wasm32-wasip1`"),
];

impl Refusal {
    pub fn at(offset: u64, message: impl Into<String>) -> Refusal {
        Refusal { offset, message: message.into() }
    }

    pub fn of_references(offset: u64) -> Refusal {
        let message = "the module uses references as values, or changes a table, which beltsim \
                       does not support; compile with `-mno-reference-types`";
        Refusal::at(offset, message)
    }

    pub fn past_limit(what: &str, count: usize, limit: usize, offset: u64) -> Result<()> {
        if count > limit {
            return Err(Refusal::at(offset, format!("too many {what}: the limit is {limit}")));
        }
        Ok(())
    }
}

impl From<wasmparser::Error> for Refusal {
    fn from(error: wasmparser::Error) -> Refusal {
        // These few errors of the validator carry no feature.
        let missing = error.missing_wasm_feature().unwrap_or(match error.message() {
            "multiple memories" => Features::MULTI_MEMORY,
            _ => Features::empty(),
        });
        let message = match REMEDIES.iter().find(|remedy| missing.intersects(remedy.0)) {
            Some((_, feature, flags)) => format!(
                "the module uses {feature}, which beltsim does not support; compile with {flags}"
            ),
            None => error.message().to_owned(),
        };
        Refusal::at(error.offset(), message)
    }
}

impl From<Refusal> for Error {
    fn from(Refusal { offset, message }: Refusal) -> Error {
        Error::Binary { offset, message }
    }
}
