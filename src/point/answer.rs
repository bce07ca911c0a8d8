//! What a program computed, which no machine may change.

use super::Streams;
use crate::{Program, files};
use beltsim_machine::ops::Constant;
use serde::{Deserialize, Serialize};

/// The result of a run that finished.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    pub status: i32,
    /// The results of the entry function.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
    /// A hash of its standard output and its standard error.
    pub output: String,
}

impl Answer {
    pub fn difference_from(&self, expected: &Answer) -> Option<String> {
        if self.status != expected.status {
            Some(format!("exit status {} instead of {}", self.status, expected.status))
        } else if self.values != expected.values {
            let [found, expected] = [self, expected].map(|answer| answer.values.join(" "));
            Some(format!("it returned [{found}] instead of [{expected}]"))
        } else {
            (self.output != expected.output).then(|| "it printed something else".into())
        }
    }
}

/// Takes a program's output in constant memory.
#[derive(Default)]
pub struct Recorder {
    stdout: blake3::Hasher,
    stderr: blake3::Hasher,
}

impl Recorder {
    pub fn streams<'a>(&'a mut self, program: &'a Program) -> Streams<'a> {
        let (stdout, stderr) = (Box::new(&mut self.stdout), Box::new(&mut self.stderr));
        Streams { stdout, stderr, ..program.quiet_streams() }
    }

    pub fn answer(&self, status: i32, values: &[Constant]) -> Answer {
        let both = [&self.stdout, &self.stderr].map(|stream| *stream.finalize().as_bytes());
        Answer {
            status,
            values: values.iter().map(Constant::to_string).collect(),
            output: files::short_hash(blake3::hash(both.as_flattened())),
        }
    }
}
