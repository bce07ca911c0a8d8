//! Reading and writing users' files: whole or not at all, with errors that name the file.

use anyhow::{Context, Result, anyhow, ensure};
use beltsim_machine::text::Scale;
use beltsim_machine::text::ron::{dialect, strict};
use ron::error::SpannedError;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

/// The largest file that is read: a program, its standard input, a study or a baseline.
pub const MAX_FILE_BYTES: u64 = 256 << 20;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        let file = File::open(path)?;
        require_small(file.metadata()?.len())?;
        read_all(file)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_all(source: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    require_small(bytes.len() as u64)?;
    Ok(bytes)
}

fn require_small(bytes: u64) -> Result<()> {
    ensure!(bytes <= MAX_FILE_BYTES, "it is past the limit of {} MiB", MAX_FILE_BYTES >> 20);
    Ok(())
}

pub fn read_text(path: &Path) -> Result<String> {
    Ok(text(&read(path)?, path)?.to_owned())
}

/// The contents of the file at `path` as text, without a byte-order mark.
pub fn text<'a>(bytes: &'a [u8], path: &Path) -> Result<&'a str> {
    let text = str::from_utf8(bytes)
        .with_context(|| format!("{} is not UTF-8 text; save it as UTF-8", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}'))
}

/// A RON file that later releases must read too.
pub trait Stored: DeserializeOwned {
    /// What messages call such a file.
    const KIND: &str;
    /// The newest version of the format.
    const VERSION: u32;

    fn version(&self) -> u32;
}

pub fn read_stored<T: Stored>(path: &Path) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let counts = ["max_cycles", "skip", "count"];
    let text = strict(&read_text(path)?, |field| counts.contains(&field).then_some(Scale::Decimal));
    let name = path.display();
    ensure!(!text.trim().is_empty(), "{name} is empty");
    let parsed = dialect().from_str::<T>(&text);
    // A later release's file may fail on some field that this one doesn't know.
    let stated = |_| dialect().from_str(&text).map_or(0, |file: Versioned| file.version);
    let (version, newest) = (parsed.as_ref().map_or_else(stated, T::version), T::VERSION);
    ensure!(
        version <= newest,
        "{name} has version {version} of its format, and this beltsim reads up to {newest}"
    );
    parsed.map_err(|SpannedError { code, span }| {
        anyhow!(
            "{name}:{}:{}: {code}, in what should be a {}",
            span.start.line,
            span.start.col,
            T::KIND
        )
    })
}

/// Values nested deeper than `depth` stay on one line.
pub fn to_ron(value: &impl Serialize, depth: usize) -> Result<String> {
    let style = ron::ser::PrettyConfig::new().depth_limit(depth).compact_arrays(false);
    Ok(dialect().to_string_pretty(value, style.new_line("\n"))? + "\n")
}

pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    write_with(path, |out| Ok(out.write_all(contents.as_ref())?))
}

/// Replaces the file only once all of it is written.
pub fn write_with(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    replace(path, fill).with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let fill = |file: &File| {
        let mut out = BufWriter::new(file);
        fill(&mut out)?;
        anyhow::Ok(out.flush()?)
    };
    let existing = fs::metadata(path).ok();
    if is_stream(path) {
        return fill(&File::options().append(true).open(path)?);
    }
    // Through a symbolic link, it is the target that is replaced.
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let temporary = tempfile::Builder::new()
        .prefix(".beltsim-")
        .make_in(folder_of(&path), |name| File::create_new(name))?;
    if let Some(existing) = existing {
        temporary.as_file().set_permissions(existing.permissions())?;
    }
    fill(temporary.as_file())?;
    temporary.as_file().sync_all()?;
    temporary.persist(&path).map_err(|failed| failed.error)?;
    Ok(())
}

/// A device or a pipe, such as /dev/stdout, which must be written to and not renamed over.
pub fn is_stream(path: &Path) -> bool {
    let is_device = ["/dev", "/dev/fd"].map(Path::new).contains(&folder_of(path));
    fs::metadata(path).is_ok_and(|found| !found.is_dir() && (is_device || !found.is_file()))
}

pub fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// An absolute path whose folders are free of links and `..`. The file keeps its own name.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    match path.file_name() {
        Some(name) if !path.is_dir() => Ok(resolve(folder_of(path))?.join(name)),
        _ => path.canonicalize(),
    }
}

/// How a file in `folder` should name `path`, so that both can move together. An absolute path in
/// another tree altogether, such as /usr/include, is not expected to move with it.
pub fn relative_to(path: &Path, folder: &Path) -> PathBuf {
    let relative = || {
        let (resolved, folder) = (resolve(path).ok()?, folder.canonicalize().ok()?);
        let top = |path: &Path| path.components().take(2).collect::<PathBuf>();
        let related = path.is_relative() || resolved.starts_with(top(&folder));
        pathdiff::diff_paths(resolved, folder).filter(|_| related)
    };
    match relative() {
        Some(relative) if relative.as_os_str().is_empty() => PathBuf::from("."),
        Some(relative) => relative,
        None => path.to_owned(),
    }
}

/// Whether its last part stands for the names that it matches. A file of that very name comes first.
pub fn is_pattern(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().contains(['*', '?', '[']))
        && !path.exists()
}

/// The files that a path with `*`, `?`, `[...]` or `**` stands for, sorted, or else the path itself.
pub fn matches(path: &Path) -> Result<Vec<PathBuf>> {
    let Some(first) = path.ancestors().filter(|path| is_pattern(path)).last() else {
        return Ok(vec![path.into()]);
    };
    let plain = first.parent().unwrap_or(Path::new(""));
    let pattern =
        Path::new(&glob::Pattern::escape(&plain.to_string_lossy())).join(path.strip_prefix(plain)?);
    let found =
        glob::glob(&pattern.to_string_lossy()).with_context(|| path.display().to_string())?;
    let found = found.collect::<Result<Vec<_>, _>>()?;
    ensure!(!found.is_empty(), "no file matches {}", path.display());
    Ok(found)
}

/// The extension in lower case, or nothing.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// 128 bits of a hash, as stored files have it.
pub fn short_hash(hash: blake3::Hash) -> String {
    hash.to_hex()[..32].into()
}
