//! The sizes at which threads and streaming stores start, and their file format.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use toml::de::{DeTable, DeValue};

use crate::error::{Error, Result, error, named};

const VERSION: usize = 1;

macro_rules! thresholds {
    ($($(#[$doc:meta])+ $name:ident = $default:expr,)+) => {
        /// Thresholds that suit one machine. They change speed only, never results.
        ///
        /// `laneops-perf tune` measures them and writes a file for [`load`](Self::load). The file
        /// is TOML, which is also how a profile prints and parses. A key that is left out keeps
        /// its default.
        ///
        /// ```
        /// use laneops::{Context, Profile};
        ///
        /// let profile: Profile = "version = 1\nparallel_fill_bytes = \"never\"".parse()?;
        /// assert_eq!(profile.parallel_fill_bytes, Profile::NEVER);
        /// let context = Context::new()?.with_profile(profile);
        /// # Ok::<(), laneops::Error>(())
        /// ```
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Profile {
            $($(#[$doc])+ pub $name: usize,)+
        }

        impl Default for Profile {
            fn default() -> Self {
                Self { $($name: $default),+ }
            }
        }

        impl Profile {
            fn entries(&mut self) -> impl Iterator<Item = (&'static str, &mut usize)> {
                [$((stringify!($name), &mut self.$name)),+].into_iter()
            }
        }
    };
}

thresholds! {
    /// Shuffles, permutes and repeats use threads from this many bytes: the mean of input and output.
    parallel_copy_bytes = 2 << 20,
    /// Reductions use threads from this many bytes of input.
    parallel_reduce_bytes = 4 << 20,
    /// Fills use threads from this many bytes.
    parallel_fill_bytes = 4 << 20,
    /// Random numbers use threads from this many bytes of Philox blocks, 16 to a block.
    parallel_random_bytes = 1 << 20,
    /// Shuffles, permutes and repeats write past the cache from this many bytes, counted likewise.
    streaming_copy_bytes = 9 << 20,
    /// Fills write past the cache from this many bytes.
    streaming_fill_bytes = 16 << 20,
}

impl Profile {
    /// A threshold that no call reaches. A file spells it `"never"`.
    pub const NEVER: usize = usize::MAX;

    /// Reads a profile from a file.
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
            let Some((_, threshold)) = profile.entries().find(|(name, _)| name == key) else {
                let known: Vec<_> = Self::default().entries().map(|(name, _)| name).collect();
                return Err(format!("unknown key `{key}`; the keys are {}", known.join(", ")));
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

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "version = {VERSION}")?;
        self.clone().entries().try_for_each(|(name, &mut bytes)| match isize::try_from(bytes) {
            Ok(bytes) => writeln!(f, "{name} = {bytes}"),
            Err(_) => writeln!(f, "{name} = \"never\""),
        })
    }
}
