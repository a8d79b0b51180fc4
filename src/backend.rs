//! The backends by name.

use std::fmt;
use std::str::FromStr;

use laneops_simd::{Kernels, hifi};

use crate::error::{Error, Result, error, named};

/// Defines [`Backend`] from one list, best first: each variant, its name, and its kernels.
macro_rules! backends {
    ($($doc:literal $variant:ident = $number:literal, $name:literal, $kernels:expr;)+) => {
        /// A set of kernels. All give the same bits.
        ///
        /// It prints as its name in lower case, and parses from that in any case.
        ///
        /// ```
        /// use laneops::Backend;
        ///
        /// assert_eq!(Backend::available().next(), Some(Backend::detect()));
        /// let portable: Backend = "Portable".parse()?;
        /// assert_eq!((portable.name(), portable.is_available()), ("portable", true));
        /// # Ok::<(), laneops::Error>(())
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Backend {
            $(#[doc = $doc] $variant = $number,)+
        }

        impl Backend {
            const ALL: &[Self] = &[$(Self::$variant),+];

            /// The name, in lower case.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }

            /// The reference has no kernels, and neither has a backend that is not available.
            pub(crate) fn kernels(self) -> Option<&'static dyn Kernels> {
                match self {
                    $(Self::$variant => $kernels,)+
                }
            }
        }
    };
}

backends! {
    "x86-64 with AVX-512 and its byte permutes: Ice Lake, Zen 4 and later." Avx512 = 5, "avx512", laneops_simd::avx512();
    "x86-64 with AVX2 and F16C." Avx2 = 0, "avx2", laneops_simd::avx2();
    "64-bit Arm." Neon = 1, "neon", laneops_simd::neon();
    "128-bit vectors on any CPU." Portable = 2, "portable", laneops_simd::portable();
    "The reference: naive loops on one thread, which the others are tested against." Scalar = 3, "scalar", None;
    "A slow software model of the Xtensa HiFi 4 DSP. It is never chosen automatically." Hifi = 4, "hifi", Some(hifi::uncounted());
}

impl Backend {
    /// The backends that this CPU can run, best first.
    pub fn available() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|backend| backend.is_available())
    }

    /// The best backend for this CPU.
    pub fn detect() -> Self {
        Self::available().next().unwrap_or(Self::Portable)
    }

    /// Whether this CPU can run it.
    pub fn is_available(self) -> bool {
        self == Self::Scalar || self.kernels().is_some()
    }

    /// The backend of this name, if it is available. `argument` is where the name came from.
    pub(crate) fn find_available(name: &str, argument: &'static str) -> Result<Self> {
        match Self::find(name, argument)? {
            backend if backend.is_available() => Ok(backend),
            _ => Err(refuse(name, "does not run on this CPU", argument)),
        }
    }

    fn find(name: &str, argument: &'static str) -> Result<Self> {
        let is_named = |backend: &Self| backend.name().eq_ignore_ascii_case(name.trim());
        Self::ALL
            .iter()
            .copied()
            .find(is_named)
            .ok_or_else(|| refuse(name, "is not a backend", argument))
    }
}

fn refuse(name: &str, reason: &str, argument: &'static str) -> Error {
    let available: Vec<_> = Backend::available().map(Backend::name).collect();
    error!(Backend, argument, "{name:?} {reason}; available here: {}", available.join(", "))
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        named("Backend", || Self::find(name, "name"))
    }
}

/// What some calls cost on the HiFi model; see [`Context::model_hifi`](crate::Context::model_hifi).
///
/// The figures are modelled and have never been calibrated against hardware.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HifiCost {
    /// The instructions issued, leaving out planning, loop control and the set-up of constants.
    pub instructions: u64,
    /// Those of them that ran on the scalar core.
    pub scalar_instructions: u64,
    /// A lower bound on cycles from the issue slots, which ignores latency and memory stalls.
    pub min_cycles: u64,
}
