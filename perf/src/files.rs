//! Versioned JSON files, and writes that never leave half a file.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The format version of reports, races and baselines.
pub const VERSION: u32 = 1;

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || {
        // Some Windows editors put a byte-order mark before anything that they save.
        let value: serde_json::Value =
            serde_json::from_str(fs::read_to_string(path)?.trim_start_matches('\u{feff}'))?;
        ensure!(
            value["version"] == VERSION,
            "this release reads version {VERSION}, not {}",
            value["version"]
        );
        Ok(serde_json::from_value(value)?)
    };
    read().with_context(|| path.display().to_string())
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write(path, &(serde_json::to_string_pretty(value)? + "\n"))
}

pub fn write(path: &Path, text: &str) -> Result<()> {
    let draft = path.with_extension("draft");
    let written =
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&draft, text));
    written
        .and_then(|()| fs::rename(&draft, path))
        .with_context(|| format!("cannot write {}", path.display()))
}
