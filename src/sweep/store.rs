//! The finished points of a folder.
//!
//! Each process appends to a log of its own, a JSON line for each point, so shards and cluster
//! tasks need no locks. A line that a crash or a full disk cut short is not a point.

use super::POINTS;
use crate::results::Outcome;
use crate::study::{Plan, PointId};
use crate::{ProgramSpec, files};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

/// A hash of all that a point's outcome depends on, apart from the build of beltsim.
type Key = String;

#[derive(Serialize, Deserialize)]
struct Line<T> {
    key: Key,
    outcome: T,
}

pub struct Store {
    build: String,
    folder: PathBuf,
    programs: Vec<blake3::Hash>,
    variants: Vec<blake3::Hash>,
    /// Boxed, since a table has room to spare and an outcome is large.
    finished: HashMap<Key, Box<Outcome>>,
    /// How much of each log has been read.
    read: BTreeMap<PathBuf, u64>,
    log: Mutex<Option<File>>,
}

impl Store {
    pub fn open(sweep: &Path, plan: &Plan) -> Result<Store> {
        let build = build_hash().context("cannot read the beltsim executable")?;
        let options = plan.study.run_options();
        let variants = plan
            .variants
            .iter()
            .map(|variant| Ok(blake3::hash(&serde_json::to_vec(&(&variant.target, &options))?)));
        let programs = plan.programs.iter().zip(&plan.provenance).map(|(program, built)| {
            let ProgramSpec {
                opaque, entry, args, env, measure, status, skip, count, train, ..
            } = program.spec();
            let all = (
                &built.module,
                &built.input,
                opaque,
                entry,
                args,
                env,
                measure,
                status,
                skip,
                count,
                train.as_ref().map(|train| &train.args),
            );
            Ok(blake3::hash(&serde_json::to_vec(&all)?))
        });
        let mut store = Store {
            folder: sweep.join(POINTS).join(&build),
            build,
            programs: programs.collect::<Result<_>>()?,
            variants: variants.collect::<Result<_>>()?,
            finished: HashMap::new(),
            read: BTreeMap::new(),
            log: Mutex::new(None),
        };
        store.refresh()?;
        Ok(store)
    }

    fn key(&self, point: PointId) -> Key {
        let program = self.programs[point.program].as_bytes();
        files::short_hash(blake3::keyed_hash(program, self.variants[point.variant].as_bytes()))
    }

    pub fn get(&self, point: PointId) -> Option<&Outcome> {
        self.finished.get(&self.key(point)).map(Box::as_ref)
    }

    /// Those of the points that have yet to run. Of several that are the same, the first.
    pub fn missing(&self, points: &[PointId]) -> Vec<PointId> {
        let mut seen = HashSet::new();
        let is_new = |&point: &PointId| self.get(point).is_none() && seen.insert(self.key(point));
        points.iter().copied().filter(is_new).collect()
    }

    /// Saves a point, which [`Store::get`] finds after the next [`Store::refresh`].
    pub fn put(&self, point: PointId, outcome: &Outcome) -> Result<()> {
        let mut line = serde_json::to_vec(&Line { key: self.key(point), outcome })?;
        line.push(b'\n');
        let mut log = self.log.lock().expect("no writer panics");
        let mut append = || {
            // After a failed write the log may end inside a line, so it is not written to again.
            let mut file = log.take().map_or_else(|| self.new_log(), Ok)?;
            file.write_all(&line)?;
            *log = Some(file);
            anyhow::Ok(())
        };
        append().with_context(|| format!("cannot save a point in {}", self.folder.display()))
    }

    fn new_log(&self) -> Result<File> {
        files::create_folder(&self.folder)?;
        let mut names = tempfile::Builder::new();
        let names = names.prefix("").rand_bytes(12).suffix(".jsonl");
        Ok(names.make_in(&self.folder, |name| File::create_new(name))?.keep()?.0)
    }

    /// Reads what any process has saved since the last call.
    pub fn refresh(&mut self) -> Result<()> {
        for log in logs(&self.folder)? {
            read_log(&log, self.read.entry(log.clone()).or_default(), &mut self.finished)?;
        }
        Ok(())
    }

    /// Copies in the points that this build saved in another sweep's folder, if they are of use.
    pub fn import(&mut self, sweep: &Path, wanted: &[PointId]) -> Result<()> {
        let (name, theirs) = (sweep.display(), sweep.join(POINTS).join(&self.build));
        let builds = fs::read_dir(sweep.join(POINTS)).into_iter().flatten().flatten();
        ensure!(
            theirs.is_dir() || !builds.into_iter().any(|build| build.path().is_dir()),
            "the points in {name} are from another build of beltsim"
        );
        let (mut saved, logs) = (HashMap::new(), logs(&theirs)?);
        for log in &logs {
            read_log(log, &mut 0, &mut saved)?;
        }
        ensure!(
            saved.is_empty() || wanted.iter().any(|&point| saved.contains_key(&self.key(point))),
            "the points in {name} belong to a different study: its programs, their input or its \
             machine files were not the same"
        );
        files::create_folder(&self.folder)?;
        if theirs.canonicalize().ok() != self.folder.canonicalize().ok() {
            for log in logs {
                let copy = self.folder.join(log.file_name().unwrap_or_default());
                files::write_with(&copy, |out| {
                    Ok(std::io::copy(&mut File::open(&log)?, out).map(drop)?)
                })?;
                self.read.remove(&copy);
            }
        }
        self.refresh()
    }
}

/// Reads the whole lines from `offset` on, and moves it past them.
fn read_log(path: &Path, offset: &mut u64, points: &mut HashMap<Key, Box<Outcome>>) -> Result<()> {
    let mut read = || {
        let mut log = BufReader::new(File::open(path)?);
        log.seek(SeekFrom::Start(*offset))?;
        let mut line = Vec::new();
        while log.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            *offset += line.len() as u64;
            if let Ok(Line { key, outcome }) = serde_json::from_slice(&line) {
                points.insert(key, outcome);
            }
            line.clear();
        }
        std::io::Result::Ok(())
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

fn logs(folder: &Path) -> Result<Vec<PathBuf>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let entries =
        fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    Ok(paths.into_iter().filter(|path| files::extension(path) == "jsonl").collect())
}

/// The running executable, even if a rebuild has since replaced its file.
pub fn executable() -> Result<PathBuf> {
    Ok(if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? })
}

/// The version number would not do, since people edit the scheduler and rebuild.
fn build_hash() -> Result<String> {
    let hash = blake3::Hasher::new().update_reader(File::open(executable()?)?)?.finalize();
    Ok(files::short_hash(hash))
}
