//! The class `Generator`.

use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;

use crate::failure::named;

/// A place in a random stream. Each call advances `offset`.
///
/// Without a seed it takes one from the operating system, and takes another in a forked process.
#[pyclass(frozen, module = "laneops")]
pub struct Generator(Mutex<State>);

struct State {
    stream: laneops::Generator,
    /// The process that drew the seed, if the user gave none.
    seeded_in: Option<u32>,
}

impl Generator {
    /// Runs `draw` with the stream to itself. It must not need the GIL.
    pub fn with<T>(
        &self,
        draw: impl FnOnce(&mut laneops::Generator) -> laneops::Result<T>,
    ) -> laneops::Result<T> {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if state.seeded_in.is_some_and(|process| process != std::process::id()) {
            let stream = laneops::Generator::from_entropy()?.with_offset(state.stream.offset());
            *state = State { stream, seeded_in: Some(std::process::id()) };
        }
        draw(&mut state.stream)
    }

    fn place(&self) -> PyResult<(u64, u64)> {
        named("Generator", || Ok(self.with(|stream| Ok((stream.seed(), stream.offset())))?))
    }
}

#[pymethods]
impl Generator {
    #[new]
    #[pyo3(signature = (seed=None, offset=0))]
    fn new(seed: Option<u64>, offset: u64) -> PyResult<Self> {
        named("Generator", || {
            let stream = seed.map_or_else(laneops::Generator::from_entropy, |seed| {
                Ok(laneops::Generator::new(seed))
            })?;
            Ok(Self(Mutex::new(State {
                stream: stream.with_offset(offset),
                seeded_in: seed.is_none().then(std::process::id),
            })))
        })
    }

    /// The seed.
    #[getter]
    fn seed(&self) -> PyResult<u64> {
        Ok(self.place()?.0)
    }

    /// The 128-bit blocks used so far.
    #[getter]
    fn offset(&self) -> PyResult<u64> {
        Ok(self.place()?.1)
    }

    /// A copy of an unseeded generator, as a spawned worker gets, draws its own seed.
    fn __getnewargs__(&self) -> PyResult<(Option<u64>, u64)> {
        let (seed, offset) = self.place()?;
        let seeded = self.0.lock().unwrap_or_else(PoisonError::into_inner).seeded_in.is_none();
        Ok((seeded.then_some(seed), offset))
    }

    fn __repr__(&self) -> PyResult<String> {
        self.place().map(|(seed, offset)| format!("Generator(seed={seed}, offset={offset})"))
    }
}
