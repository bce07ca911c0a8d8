//! What a program was made from, so that a change in its counts can be traced to a cause.

use super::clang::Driver;
use super::{Format, Program};
use crate::files;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use wasmparser::{Parser, Payload};

/// The hashes that identify a program and its input, wherever their files are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provenance {
    /// Of the compiled module without its debug information, or of the text of a text program.
    pub module: String,
    /// Of the files that clang was given, without their headers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sources: Option<String>,
    /// The first line of `clang --version`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compiler: Option<String>,
    /// Of the standard input and the granted folders.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
}

impl Program {
    /// This reads all of the granted folders.
    pub fn provenance(&self) -> Result<Provenance> {
        let compiled = self.spec.is_compiled();
        let sources =
            self.spec.sources.iter().map(|source| Ok(blake3::hash(&files::read(source)?)));
        let training = self.spec.train.iter().flat_map(|train| &train.stdin);
        let is_trained = training.clone().count() > 0;
        let folders = self.folders.iter().map(|folder| folder.hash());
        let input = [Ok(blake3::hash(&self.stdin))]
            .into_iter()
            .chain(folders)
            .chain(training.map(|file| Ok(blake3::hash(&files::read(file)?))));
        let has_input = is_trained || !self.stdin.is_empty() || !self.folders.is_empty();
        Ok(Provenance {
            module: files::short_hash(self.module_hash()?),
            sources: compiled.then(|| combine(sources)).transpose()?,
            compiler: compiled.then(|| Driver::new(&self.spec)?.version()).transpose()?,
            input: has_input.then(|| combine(input)).transpose()?,
        })
    }

    /// Custom sections hold paths and tool versions, and but for the names they change no result.
    fn module_hash(&self) -> Result<blake3::Hash> {
        let bytes = &*self.image.bytes;
        let mut hasher = blake3::Hasher::new();
        hasher.update(self.image.format.to_string().as_bytes());
        if self.image.format != Format::Wasm {
            for line in self.image.text()?.lines() {
                hasher.update(line.as_bytes()).update(b"\n");
            }
            return Ok(hasher.finalize());
        }
        for payload in Parser::new(0).parse_all(bytes) {
            // The front end says what is wrong with a malformed module.
            let Ok(payload) = payload else { return Ok(blake3::hash(bytes)) };
            if !matches!(&payload, Payload::CustomSection(custom) if custom.name() != "name")
                && let Some((id, range)) = payload.as_section()
            {
                let section = bytes.get(range.start as usize..range.end as usize).unwrap_or(bytes);
                hasher.update(&[id]).update(blake3::hash(section).as_bytes());
            }
        }
        Ok(hasher.finalize())
    }
}

fn combine(hashes: impl Iterator<Item = Result<blake3::Hash>>) -> Result<String> {
    let mut hasher = blake3::Hasher::new();
    for hash in hashes {
        hasher.update(hash?.as_bytes());
    }
    Ok(files::short_hash(hasher.finalize()))
}
