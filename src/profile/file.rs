//! Reads a profile from TOML.

use std::path::Path;
use std::str::FromStr;

use toml::de::{DeTable, DeValue};

use super::{Profile, VERSION};
use crate::error::{Error, Result, error, named};

impl Profile {
    /// Reads a profile from a file.
    ///
    /// ```
    /// let path = std::env::temp_dir().join("laneops-example-profile.toml");
    /// std::fs::write(&path, laneops::Profile::default().to_string())?;
    /// assert_eq!(laneops::Profile::load(&path)?, laneops::Profile::default());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        named("Profile::load", || Self::read(path.as_ref(), "path"))
    }

    /// `argument` is where the path came from.
    pub(crate) fn read(path: &Path, argument: &'static str) -> Result<Self> {
        let text = std::fs::read_to_string(path).map_err(|cause| cause.to_string());
        let profile = text.and_then(|text| Self::parse(&text));
        profile.map_err(|cause| error!(Profile, argument, "{}: {cause}", path.display()))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let table = DeTable::parse(text).map_err(|cause| cause.to_string())?.into_inner();
        let version = table.get("version").and_then(|value| size(value.get_ref()));
        if version != Some(VERSION) {
            let found = version.map_or("no version".into(), |other| format!("version {other}"));
            return Err(format!(
                "this release reads profiles with `version = {VERSION}`, but found {found}"
            ));
        }
        let mut profile = Self::default();
        for (key, value) in table.iter().filter(|(key, _)| key.get_ref() != "version") {
            let key = key.get_ref();
            if key == "backend" {
                let name = value.get_ref().as_str().unwrap_or(&text[value.span()]);
                profile.backend = Some(
                    name.parse()
                        .map_err(|error: Error| format!("`backend`: {}", error.reason()))?,
                );
                continue;
            }
            let Some((_, threshold)) = profile.entries().find(|(name, _)| name == key) else {
                let known: Vec<_> = Self::default().entries().map(|(name, _)| name).collect();
                return Err(format!(
                    "unknown key `{key}`; the keys are backend, {}",
                    known.join(", ")
                ));
            };
            *threshold = size(value.get_ref()).ok_or_else(|| {
                format!(
                    "`{key}` must be a number of bytes or \"never\", not {}",
                    &text[value.span()]
                )
            })?;
        }
        Ok(profile)
    }
}

fn size(value: &DeValue<'_>) -> Option<usize> {
    match value {
        DeValue::Integer(bytes) => usize::from_str_radix(bytes.as_str(), bytes.radix()).ok(),
        DeValue::String(word) if word.eq_ignore_ascii_case("never") => Some(Profile::NEVER),
        _ => None,
    }
}

impl FromStr for Profile {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        named("Profile", || Self::parse(text).map_err(|cause| error!(Profile, "text", "{cause}")))
    }
}
