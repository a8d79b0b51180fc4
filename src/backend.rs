//! The backends by name.

use std::fmt;
use std::str::FromStr;

use laneops_simd::{Kernels, hifi};

use crate::error::{Error, Result, error, named};

/// A set of kernels. All give the same bits.
///
/// It prints as its name in lower case, and parses from that in any case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// x86-64 with AVX2 and F16C.
    Avx2,
    /// 64-bit Arm.
    Neon,
    /// 128-bit vectors on any CPU.
    Portable,
    /// The reference: naive loops on one thread, which the others are tested against.
    Scalar,
    /// A slow software model of the Xtensa HiFi 4 DSP. It is never chosen automatically.
    Hifi,
}

impl Backend {
    const ALL: [Self; 5] = [Self::Avx2, Self::Neon, Self::Portable, Self::Scalar, Self::Hifi];

    /// The backends that this CPU can run, best first.
    pub fn available() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(|backend| backend.is_available())
    }

    /// The best backend for this CPU.
    pub fn detect() -> Self {
        Self::available().next().unwrap_or(Self::Portable)
    }

    /// Whether this CPU can run it.
    pub fn is_available(self) -> bool {
        self == Self::Scalar || self.kernels().is_some()
    }

    /// The name, in lower case.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Avx2 => "avx2",
            Self::Neon => "neon",
            Self::Portable => "portable",
            Self::Scalar => "scalar",
            Self::Hifi => "hifi",
        }
    }

    /// The reference has no kernels, and neither has a backend that is not available.
    pub(crate) fn kernels(self) -> Option<&'static dyn Kernels> {
        match self {
            Self::Avx2 => laneops_simd::avx2(),
            Self::Neon => laneops_simd::neon(),
            Self::Portable => Some(laneops_simd::portable()),
            Self::Scalar => None,
            Self::Hifi => Some(hifi::uncounted()),
        }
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
            .into_iter()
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
