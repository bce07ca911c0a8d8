//! The machines of a study, each with the specializer's options.

use super::Setting;
use crate::files;
use anyhow::{Context, Result, bail};
use beltsim_machine::config::Machine;
use beltsim_machine::text::{did_you_mean, is_off, is_on};
use beltsim_specializer::{Options, Transform};
use serde::{Deserialize, Serialize};
use std::convert::Infallible;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use strum::IntoEnumIterator;

/// Sets the belt's length on a belt machine, and the number of registers on a register machine.
pub const OPERANDS_KEY: &str = "operands";
pub const DISABLE_KEY: &str = "disable";
pub const PROFILE_KEY: &str = "profile-guided";

/// A preset's name or a RON file, then optional changes: `silver:belt=24,slots.exu=2`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct MachineSpec {
    source: Source,
    changes: Vec<Setting>,
}

#[derive(Clone, Debug, PartialEq)]
enum Source {
    Preset(&'static str),
    File(PathBuf),
}

/// What a program is specialized for and run on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target {
    pub machine: Machine,
    pub options: Options,
    /// Whether the program runs once first, to tell the specializer which way its branches go.
    pub profile_guided: bool,
}

impl Target {
    /// Changes a field of the machine or an option of the specializer. Whether the machine is
    /// still possible is left for [`Machine::validate`], since a later change may mend it.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let switch = || match value {
            _ if is_on(value) || value == "1" => Ok(true),
            _ if is_off(value) || value == "0" => Ok(false),
            _ => bail!("`{key}` is `on` or `off`, not `{value}`"),
        };
        if let Ok(transform) = key.parse() {
            match switch()? {
                true => self.options.disabled.remove(&transform),
                false => self.options.disabled.insert(transform),
            };
            return Ok(());
        }
        match (key, value) {
            (PROFILE_KEY, _) => self.profile_guided = switch()?,
            (DISABLE_KEY, "none") => {}
            (DISABLE_KEY, "all") => self.options.disabled.extend(Transform::iter()),
            (DISABLE_KEY, name) => self.options.disabled.extend([transform(name)?]),
            (OPERANDS_KEY, _) if self.machine.belt.is_some() => self.machine.set("belt", value)?,
            (OPERANDS_KEY, _) => self.machine.set("registers", value)?,
            _ => self.machine.set(key, value).map_err(|error| with_option_hint(key, error))?,
        }
        Ok(())
    }

    pub(crate) fn set_all<'a>(&mut self, all: impl IntoIterator<Item = &'a Setting>) -> Result<()> {
        all.into_iter().try_for_each(|Setting { key, value }| self.set(key, value))
    }
}

impl Setting {
    /// Whether it and a value for `key` cannot both hold.
    pub(crate) fn overrides(&self, key: &str) -> bool {
        let is_size = |key: &str| ["belt", "registers", OPERANDS_KEY].contains(&key);
        self.key == key && key != DISABLE_KEY || is_size(&self.key) && is_size(key)
    }

    pub fn no_opt() -> Setting {
        Setting { key: DISABLE_KEY.into(), value: "all".into() }
    }

    pub fn disable(transform: Transform) -> Setting {
        Setting { key: transform.to_string(), value: "off".into() }
    }

    pub fn profile_guided() -> Setting {
        Setting { key: PROFILE_KEY.into(), value: "on".into() }
    }
}

pub fn transform(name: &str) -> Result<Transform> {
    name.parse().ok().with_context(|| {
        let names: Vec<_> = Transform::iter().map(|transform| transform.to_string()).collect();
        format!("`{name}` is none of the transformations: {}", names.join(", "))
    })
}

fn with_option_hint(key: &str, error: beltsim_machine::config::ConfigError) -> anyhow::Error {
    let own = [OPERANDS_KEY, DISABLE_KEY, PROFILE_KEY].map(String::from);
    let hint = did_you_mean(key, Transform::iter().map(|name| name.to_string()).chain(own));
    let machine_has_none = did_you_mean(key, Machine::keys()).is_empty();
    match !hint.is_empty() && machine_has_none {
        true => anyhow::anyhow!("unknown key `{key}`{hint}"),
        false => error.into(),
    }
}

impl MachineSpec {
    /// The preset's name or the file's stem, with the changes.
    pub fn name(&self) -> String {
        let mut short = self.clone();
        if let Source::File(path) = &mut short.source {
            *path = path.file_stem().unwrap_or_default().into();
        }
        short.to_string()
    }

    /// The name with those of the settings that its own changes leave standing.
    pub(crate) fn name_with(&self, settings: &[Setting]) -> String {
        let stands =
            |setting: &&Setting| self.changes.iter().all(|own| !own.overrides(&setting.key));
        let changes = settings.iter().filter(stands).chain(&self.changes).cloned().collect();
        MachineSpec { source: self.source.clone(), changes }.name()
    }

    pub(crate) fn changes(&self) -> &[Setting] {
        &self.changes
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        match &self.source {
            Source::Preset(_) => None,
            Source::File(path) => Some(path),
        }
    }

    /// The machine under these settings. Its own changes come last, as the more particular.
    pub fn target(&self, settings: &[Setting]) -> Result<Target> {
        let machine = match &self.source {
            Source::Preset(name) => Machine::preset(name).expect("it was found by its name"),
            Source::File(path) => read_machine(path)?,
        };
        let mut target = Target { machine, ..Default::default() };
        target.set_all(settings.iter().chain(&self.changes))?;
        Ok(target)
    }

    pub(crate) fn path_mut(&mut self) -> Option<&mut PathBuf> {
        match &mut self.source {
            Source::Preset(_) => None,
            Source::File(path) => Some(path),
        }
    }
}

fn read_machine(path: &Path) -> Result<Machine> {
    if !path.exists() {
        let presets: Vec<_> = Machine::preset_names().collect();
        bail!(
            "`{}` is neither a file nor a preset ({}){}",
            path.display(),
            presets.join(", "),
            did_you_mean(&path.to_string_lossy(), &presets)
        );
    }
    Machine::from_ron(&files::read_text(path)?).with_context(|| path.display().to_string())
}

impl FromStr for MachineSpec {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<MachineSpec, Infallible> {
        let changed = text.rsplit_once(':').and_then(|(source, changes)| {
            let changes: Result<_> = changes.split(',').map(str::parse).collect();
            Some((source, changes.ok().filter(|_| !Path::new(text).exists())?))
        });
        let (source, changes) = changed.unwrap_or((text, Vec::new()));
        let source = match Machine::preset_names().find(|name| name.eq_ignore_ascii_case(source)) {
            Some(name) => Source::Preset(name),
            None => Source::File(source.into()),
        };
        Ok(MachineSpec { source, changes })
    }
}

impl Default for MachineSpec {
    fn default() -> MachineSpec {
        MachineSpec { source: Source::Preset("silver"), changes: Vec::new() }
    }
}

impl fmt::Display for MachineSpec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.source {
            Source::Preset(name) => f.write_str(name)?,
            Source::File(path) => path.display().fmt(f)?,
        }
        for (index, change) in self.changes.iter().enumerate() {
            write!(f, "{}{change}", if index == 0 { ':' } else { ',' })?;
        }
        Ok(())
    }
}

stored_as_text!(MachineSpec);
