//! The files that a run wrote, and those that it looked for in vain.

use crate::program::names::readable;
use crate::{ProgramSpec, files};
use anyhow::{Context, Result};
use beltsim_simulator::{Change, Written};
use cap_std::fs::{Dir, OpenOptions};
use std::collections::HashMap;
use std::io::Write;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

/// How a program left its files, as far as that differs from what it was granted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WrittenFiles(pub(super) Vec<Written>);

impl WrittenFiles {
    /// Each file that it made, changed or moved, by the path under which it is saved.
    pub fn files(&self) -> impl Iterator<Item = (PathBuf, &[u8])> {
        self.0.iter().enumerate().filter_map(|(index, written)| match &written.change {
            Change::File(bytes) => Some((self.path(index), &**bytes)),
            _ => None,
        })
    }

    /// The path that the program knows, made relative. Each `..` of a grant becomes `__`.
    fn path(&self, index: usize) -> PathBuf {
        let outwards = std::iter::successors(Some(index), |&index| self.0[index].parent);
        let names: Vec<_> = outwards.map(|index| Path::new(&self.0[index].name)).collect();
        let parts =
            names.into_iter().rev().flat_map(Path::components).filter_map(|part| match part {
                Component::Normal(name) => Some(name),
                Component::ParentDir => Some("__".as_ref()),
                _ => None,
            });
        parts.collect()
    }

    /// `None` if it changed nothing.
    pub(super) fn hash(&self) -> Option<String> {
        let (mut hasher, mut known) = (blake3::Hasher::new(), HashMap::new());
        for Written { parent, name, change } in &self.0 {
            let (kind, contents) = match change {
                Change::Folder => (0, blake3::hash(&[])),
                Change::File(bytes) => {
                    (1, *known.entry(Arc::as_ptr(bytes)).or_insert_with(|| blake3::hash(bytes)))
                }
                Change::Link(target) => (2, blake3::hash(target.as_bytes())),
                Change::Removed => (3, blake3::hash(&[])),
            };
            hasher.update(&parent.map_or(u64::MAX, |parent| parent as u64).to_le_bytes());
            hasher.update(name.as_bytes()).update(&[0, kind]).update(contents.as_bytes());
        }
        (!self.0.is_empty()).then(|| files::short_hash(hasher.finalize()))
    }

    /// Writes nothing outside the folder, whatever links it has, and removes nothing. Gives the
    /// program's own symbolic links, which are left out.
    pub fn save(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        files::create_folder(folder)?;
        let dir = Dir::open_ambient_dir(folder, cap_std::ambient_authority())?;
        let (mut links, mut saved) = (Vec::new(), HashMap::new());
        for (index, Written { change, .. }) in self.0.iter().enumerate() {
            let path = self.path(index);
            let mut save = || match change {
                Change::Folder => dir.create_dir_all(&path),
                Change::File(bytes) => {
                    // A file that is there already may be a second name of one outside.
                    let temporary = path.with_file_name(format!(".beltsim-{}", std::process::id()));
                    let written = match saved.insert(Arc::as_ptr(bytes), path.clone()) {
                        Some(first) => dir.hard_link(first, &dir, &temporary),
                        None => dir
                            .open_with(&temporary, OpenOptions::new().write(true).create_new(true))?
                            .write_all(bytes),
                    };
                    let placed = written.and_then(|()| dir.rename(&temporary, &dir, &path));
                    placed.inspect_err(|_| _ = dir.remove_file(&temporary))
                }
                Change::Link(_) | Change::Removed => Ok(()),
            };
            save().with_context(|| {
                format!("cannot write {}", readable(&folder.join(&path).to_string_lossy()))
            })?;
            links.extend(matches!(change, Change::Link(_)).then_some(path));
        }
        Ok(links)
    }
}

/// The `--dir` that would let the program find each of these paths, if the host has it. A C library
/// passes `/a/b` and `a/b` alike, so both are tried.
pub(super) fn grants_for(missed: &[(String, String)], spec: &ProgramSpec) -> Vec<String> {
    let mut advice = Vec::new();
    let mut granted: Vec<_> = spec.dirs.iter().map(|grant| PathBuf::from(&grant.guest)).collect();
    for (root, path) in missed {
        let whole = Path::new(root).join(path);
        let bare = whole.strip_prefix("/").or(whole.strip_prefix(".")).unwrap_or(&whole);
        let spellings = [bare.to_owned(), Path::new("/").join(bare)];
        let file = spellings.iter().find(|path| path.exists());
        // It may have meant to make the file, in a folder that only the host has.
        let in_folder = || {
            spellings.iter().find(|path| {
                bare.components().count() > 1 && files::folder_of(path).is_dir() && root != "/tmp"
            })
        };
        let Some(path) = file.or_else(in_folder) else { continue };
        let folder = if path.is_dir() { path } else { files::folder_of(path) };
        let is_within =
            |grant: &PathBuf| Path::new(".").join(folder).starts_with(Path::new(".").join(grant));
        if !granted.iter().any(is_within)
            || path.starts_with("..") && !granted.contains(&folder.into())
        {
            let quoted =
                shlex::try_quote(&folder.to_string_lossy()).unwrap_or_default().into_owned();
            advice.push(readable(&format!(
                "the program could not open {}; --dir {quoted} grants it",
                path.display()
            )));
            granted.push(folder.into());
        }
    }
    advice
}
