//! What a program computed, which no machine may change.

use super::{Ending, Run, Streams};
use crate::program::names::readable;
use crate::{Program, files};
use beltsim_machine::ops::Constant;
use serde::{Deserialize, Serialize};
use std::io::{self, Write};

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
    /// A hash of the files that it wrote, if it wrote any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<String>,
}

impl Answer {
    pub fn difference_from(&self, expected: &Answer) -> Option<String> {
        if self.status != expected.status {
            Some(format!("exit status {} instead of {}", self.status, expected.status))
        } else if self.values != expected.values {
            let [found, expected] = [self, expected].map(|answer| answer.values.join(" "));
            Some(format!("it returned [{found}] instead of [{expected}]"))
        } else if self.output != expected.output {
            Some("it printed something else".into())
        } else {
            (self.files != expected.files).then(|| "it wrote other files".into())
        }
    }
}

/// Takes a program's output in constant memory.
#[derive(Default)]
pub struct Recorder {
    stdout: Stream,
    stderr: Stream,
}

#[derive(Default)]
struct Stream {
    hash: blake3::Hasher,
    /// At least the last [`TAIL_BYTES`], and at most twice that.
    tail: Vec<u8>,
}

const TAIL_BYTES: usize = 1000;
const TAIL_LINES: usize = 5;

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.hash.update(bytes);
        self.tail.extend(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        if self.tail.len() > 2 * TAIL_BYTES || bytes.len() > TAIL_BYTES {
            self.tail.drain(..self.tail.len() - TAIL_BYTES);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream {
    fn last_lines(&self) -> Vec<String> {
        let text = String::from_utf8_lossy(&self.tail);
        let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        lines[lines.len().saturating_sub(TAIL_LINES)..].iter().map(|line| readable(line)).collect()
    }
}

impl Recorder {
    pub fn streams<'a>(&'a mut self, program: &'a Program) -> Streams<'a> {
        let (stdout, stderr) = (Box::new(&mut self.stdout), Box::new(&mut self.stderr));
        Streams { stdout, stderr, ..program.quiet_streams() }
    }

    /// The last lines of standard output, and then those of standard error.
    pub fn last_output(&self) -> Vec<String> {
        [self.stdout.last_lines(), self.stderr.last_lines()].concat()
    }

    /// The last line of standard error, which is where a failed assertion says what it was.
    pub fn last_complaint(&self) -> Option<String> {
        self.stderr.last_lines().pop()
    }

    pub fn answer(&self, run: &Run) -> Option<Answer> {
        let Ending::Finished { status, values } = &run.ending else { return None };
        let both = [&self.stdout, &self.stderr].map(|stream| *stream.hash.finalize().as_bytes());
        Some(Answer {
            status: *status,
            files: run.files.hash(),
            values: values.iter().map(Constant::to_string).collect(),
            output: files::short_hash(blake3::hash(both.as_flattened())),
        })
    }
}
