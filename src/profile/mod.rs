//! The sizes at which threads and streaming stores start.

#[cfg(feature = "profiles")]
mod file;

use std::fmt;

use crate::backend::Backend;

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
            /// The backend to use, on a CPU that can run it. By default it is the widest.
            pub backend: Option<Backend>,
        }

        impl Default for Profile {
            fn default() -> Self {
                Self { $($name: $default,)+ backend: None }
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
    /// Copies, casts, masks and the like use threads from this many bytes: the mean of input and
    /// output.
    parallel_copy_bytes = 2 << 20,
    /// Reductions use threads from this many bytes of input.
    parallel_reduce_bytes = 4 << 20,
    /// Fills use threads from this many bytes.
    parallel_fill_bytes = 4 << 20,
    /// Random numbers use threads from this many bytes of Philox blocks, 16 to a block.
    parallel_random_bytes = 1 << 20,
    /// They write past the cache from this many bytes, counted likewise.
    streaming_copy_bytes = 9 << 20,
    /// Fills write past the cache from this many bytes.
    streaming_fill_bytes = 16 << 20,
}

impl Profile {
    /// A threshold that no call reaches. A file spells it `"never"`.
    pub const NEVER: usize = usize::MAX;

    #[cfg(not(feature = "profiles"))]
    pub(crate) fn read(path: &std::path::Path, argument: &'static str) -> crate::Result<Self> {
        Err(crate::error::error!(
            Profile,
            argument,
            "{}: needs laneops' feature `profiles`",
            path.display()
        ))
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "version = {VERSION}")?;
        self.backend.iter().try_for_each(|backend| writeln!(f, "backend = \"{backend}\""))?;
        self.clone().entries().try_for_each(|(name, &mut bytes)| match isize::try_from(bytes) {
            Ok(bytes) => writeln!(f, "{name} = {bytes}"),
            Err(_) => writeln!(f, "{name} = \"never\""),
        })
    }
}
