//! The state of a random stream.

#[cfg(feature = "os-seed")]
use crate::error::{Result, error, named};

/// A place in a Philox4x32-10 stream.
///
/// Each call advances the offset by the 128-bit blocks that it covers. A seed and an offset give
/// the same numbers in every release, on every CPU and with any number of threads.
///
/// A copy repeats the numbers of the original, and so does a forked process that inherits one.
/// The seed and the offset are its whole state:
///
/// ```
/// use laneops::{Context, DType, Generator};
///
/// let mut generator = Generator::new(42);
/// laneops::rand(&Context::default(), &[100], DType::F32, &mut generator)?;
/// let saved = (generator.seed(), generator.offset());
/// assert_eq!(Generator::new(saved.0).with_offset(saved.1), generator);
/// # Ok::<(), laneops::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Generator {
    seed: u64,
    offset: u64,
}

impl Generator {
    /// The start of the stream for `seed`.
    pub const fn new(seed: u64) -> Self {
        Self { seed, offset: 0 }
    }

    /// The start of a stream whose seed comes from the operating system.
    ///
    /// ```
    /// assert_ne!(laneops::Generator::from_entropy()?, laneops::Generator::from_entropy()?);
    /// # Ok::<(), laneops::Error>(())
    /// ```
    #[cfg(feature = "os-seed")]
    pub fn from_entropy() -> Result<Self> {
        named("Generator::from_entropy", || {
            getrandom::u64().map(Self::new).map_err(|cause| error!(System, "seed", "{cause}"))
        })
    }

    /// The same stream, `offset` blocks from its start.
    #[must_use]
    pub const fn with_offset(self, offset: u64) -> Self {
        Self { offset, ..self }
    }

    /// The seed.
    pub const fn seed(&self) -> u64 {
        self.seed
    }

    /// The blocks used so far, modulo 2^64.
    pub const fn offset(&self) -> u64 {
        self.offset
    }

    pub(crate) fn advance(&mut self, blocks: usize) {
        self.offset = self.offset.wrapping_add(blocks as u64);
    }
}
