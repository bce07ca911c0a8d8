//! Machines as RON files, and the presets, which are such files.

use super::{ConfigError, Machine};
use crate::text::ron::{dialect, strict};
use crate::text::{Scale, did_you_mean};
use serde::{Deserialize, Serialize};

macro_rules! presets {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../configs/", $name, ".ron")))),*]
    };
}

const PRESETS: [(&str, &str); 9] =
    presets!["tin", "copper", "silver", "gold", "risc", "vliw", "inorder", "ooo", "ooo-wide"];

/// The version of the file format. Reading refuses one that this release doesn't know.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "u32", try_from = "u32")]
pub struct FileVersion;

impl From<FileVersion> for u32 {
    fn from(_: FileVersion) -> u32 {
        1
    }
}

impl TryFrom<u32> for FileVersion {
    type Error = String;

    fn try_from(version: u32) -> Result<FileVersion, String> {
        let known = u32::from(FileVersion);
        (version == known).then_some(FileVersion).ok_or_else(|| {
            format!("this release reads machine files of version {known}, not {version}")
        })
    }
}

impl Machine {
    /// The belt machines from narrow to wide, the register machines, and the dynamic cores.
    pub fn preset_names() -> impl Iterator<Item = &'static str> {
        PRESETS.into_iter().map(|(name, _)| name)
    }

    /// The preset of this name, in any letter case.
    pub fn preset(name: &str) -> Option<Machine> {
        let (_, text) = PRESETS.iter().find(|(preset, _)| preset.eq_ignore_ascii_case(name))?;
        Some(Machine::from_ron(text).expect("the presets are well formed"))
    }

    /// Reads a machine file. The result may still be impossible: see [`Machine::validate`].
    pub fn from_ron(text: &str) -> Result<Machine, ConfigError> {
        let text = strict(text, |_| Some(Scale::Binary));
        dialect().from_str(&text).map_err(|error| ConfigError::Syntax {
            line: error.span.start.line,
            column: error.span.start.col,
            message: match &error.code {
                _ if text.trim().is_empty() => "the file is empty".into(),
                ron::Error::NoSuchStructField { expected, found, .. } => {
                    format!("unknown field `{found}`{}", did_you_mean(found, *expected))
                }
                other => other.to_string(),
            },
        })
    }

    /// A file that [`Machine::from_ron`] reads back.
    pub fn to_ron(&self) -> String {
        let style = ron::ser::PrettyConfig::new().new_line("\n");
        dialect().to_string_pretty(self, style).expect("a machine is plain data") + "\n"
    }
}

impl Default for Machine {
    fn default() -> Machine {
        Machine::preset("silver").expect("silver is a preset")
    }
}
