//! Which study a folder's results belong to, so that no other study replaces them.
//!
//! People edit the `study.ron` at the top of a folder, so the study that ran is recorded apart,
//! beside its points.

use super::{JSON_FILE, POINTS, RESULT_FILES};
use crate::study::{Axis, Study};
use crate::{Results, files};
use anyhow::{Context, Result, bail, ensure};
use std::path::{Path, PathBuf};

const STUDY_FILE: &str = "study.ron";

/// The file that holds the study which last ran into the folder. The first release kept no record.
pub fn study_file(folder: &Path) -> PathBuf {
    let record = folder.join(POINTS).join(STUDY_FILE);
    if record.exists() { record } else { folder.join(STUDY_FILE) }
}

/// Makes the folder this study's, and says whether its `study.ron` holds that study. That file is
/// replaced only if beltsim wrote it and `source`, which the study was read from, is another.
pub fn claim(folder: &Path, study: &Study, source: Option<&Path>) -> Result<bool> {
    files::create_folder(&folder.join(POINTS))?;
    study.write(&folder.join(POINTS).join(STUDY_FILE))?;
    let file = folder.join(STUDY_FILE);
    if file.exists() {
        let Ok(old) = Study::read(&file) else { return Ok(false) };
        if old.stored_in(&file) == study.stored_in(&file) {
            return Ok(true);
        }
        let is_source = source.is_some_and(|s| same_file::is_same_file(s, &file).unwrap_or(true));
        if is_source || files::read_text(&file)? != old.text_in(&file)? {
            return Ok(false);
        }
    }
    study.write(&file).map(|()| true)
}

/// The results would change the input of the points that come after them.
pub fn require_not_granted(folder: &Path, study: &Study) -> Result<()> {
    let absolute = std::path::absolute(folder)?;
    let existing = absolute.ancestors().find_map(|path| path.canonicalize().ok());
    for grant in study.programs.iter().flat_map(|program| &program.dirs) {
        if let (Some(existing), Ok(granted)) = (&existing, grant.host.canonicalize())
            && existing.starts_with(granted)
        {
            let (folder, granted) = (folder.display(), grant.host.display());
            bail!("{folder} lies in {granted}, which a program reads; write the results elsewhere");
        }
    }
    Ok(())
}

pub fn require_no_loss(folder: &Path, new: &Study) -> Result<()> {
    let Some(loss) = loss_in(folder, new) else { return Ok(()) };
    bail!(
        "{} holds a different study: {loss}\nhelp: choose another folder, or add \
         --overwrite, which replaces the results and still reuses the finished points",
        folder.display()
    )
}

fn loss_in(folder: &Path, new: &Study) -> Option<String> {
    let file = study_file(folder);
    let results = read_results(folder);
    let is_a_sweeps = file.exists() && (folder.join(POINTS).is_dir() || results.is_some());
    if !is_a_sweeps {
        let present = RESULT_FILES.into_iter().find(|name| folder.join(name).exists());
        if let Some(name) = present {
            return Some(format!("it has a {name} that no sweep wrote there"));
        }
    }
    let by_study = file.exists().then(|| match Study::read(&file) {
        Ok(old) => lost(&old.stored_in(&file), &new.stored_in(&file)),
        Err(error) => Some(format!("{error:#}")),
    });
    by_study.flatten().or_else(|| lost_rows(&results?, new))
}

/// Only where the folder has no record, so that its `study.ron` may have been edited since.
fn read_results(folder: &Path) -> Option<Results> {
    if folder.join(POINTS).join(STUDY_FILE).exists() {
        return None;
    }
    serde_json::from_slice(&std::fs::read(folder.join(JSON_FILE)).ok()?).ok()
}

fn lost_rows(old: &Results, new: &Study) -> Option<String> {
    let programs: Vec<_> = new.programs_or_suite().into_iter().map(|p| p.named().name).collect();
    let machines: Vec<_> = new.machines_or_default().iter().map(|m| m.name()).collect();
    let mut names = old.programs.iter().map(|program| (&program.name, &programs));
    let mut used = old.variants.iter().map(|variant| (&variant.machine, &machines));
    let is_gone = |(name, kept): &(&String, &Vec<String>)| !kept.contains(name);
    let gone = names.find(is_gone).or_else(|| used.find(is_gone));
    let gone = gone.map(|(name, _)| format!("`{name}` is gone"));
    gone.or_else(|| lost_values(&old.axes, &new.vary))
        .or_else(|| (old.ideal != new.ideal).then(|| "it has other options".into()))
}

/// For `merge`. Shards come from other hosts, so files count as the same if their names are.
pub fn require_part_of(folder: &Path, whole: &Study) -> Result<()> {
    let part = Study::read(&study_file(folder))
        .with_context(|| format!("{} is not the folder of a sweep", folder.display()))?;
    let loss = lost(&part.without_folders(), &whole.without_folders());
    ensure!(
        loss.is_none(),
        "{} holds a different study than the first folder: {}\nhelp: merge joins the shards of \
         one study; to reuse these points in a wider one, sweep that into the same folder",
        folder.display(),
        loss.unwrap_or_default()
    );
    Ok(())
}

/// What the old study's results have that the new one's would not. A wider study loses nothing.
fn lost(old: &Study, new: &Study) -> Option<String> {
    let (programs, machines) = (new.programs_or_suite(), new.machines_or_default());
    if let Some(program) = old.programs_or_suite().iter().find(|old| !programs.contains(old)) {
        let name = program.clone().named().name;
        return Some(format!("the program `{name}` is gone or has other options"));
    }
    if let Some(machine) = old.machines_or_default().iter().find(|old| !machines.contains(old)) {
        return Some(format!("the machine `{}` is gone", machine.name()));
    }
    let same_options = old.set == new.set && old.run_options() == new.run_options();
    lost_values(&old.vary, &new.vary).or((!same_options).then(|| "it has other options".into()))
}

fn lost_values(old: &[Axis], new: &[Axis]) -> Option<String> {
    let widens = |old: &Axis, new: &Axis| {
        old.key == new.key && old.values.iter().all(|value| new.values.contains(value))
    };
    match old.iter().find(|old| !new.iter().any(|new| widens(old, new))) {
        Some(axis) => Some(format!("it varies {axis}")),
        None => (old.len() != new.len()).then(|| "it has fewer axes".into()),
    }
}
