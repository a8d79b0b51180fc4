//! The class `Generator`.

use std::sync::{Mutex, MutexGuard, PoisonError};

use laneops_catalog::error;
use pyo3::prelude::*;

use crate::arguments::is_list;
use crate::failure::{Result, named, refuse};

/// A place in a random stream. Each call advances `offset`. It can be copied and pickled.
///
/// Without a seed it takes one from the operating system, and takes another in a forked process.
///
/// >>> generator = laneops.Generator(7)
/// >>> state, first = generator.get_state(), laneops.rand(4, generator=generator)
/// >>> generator.set_state(state)
/// >>> bool((laneops.rand(4, generator=generator) == first).all())
/// True
#[pyclass(frozen, module = "laneops")]
pub struct Generator(Mutex<State>);

struct State {
    stream: laneops::Generator,
    /// The process that drew the seed, if the user gave none.
    seeded_in: Option<u32>,
}

/// Where a call's random numbers come from.
pub enum Source {
    Unused,
    System,
    One(Py<Generator>),
    /// Each generator with its row. They are locked in this order, that of their addresses.
    PerRow(Vec<(Py<Generator>, usize)>),
}

impl Source {
    pub fn of(object: Option<&Bound<'_, PyAny>>) -> Result<Self> {
        let one = |object: Bound<'_, PyAny>| {
            Ok(object
                .cast_into()
                .map_err(|_| {
                    error!(DType, "generator: must be a laneops.Generator, or a list of them")
                })?
                .unbind())
        };
        let Some(object) = object else { return Ok(Self::System) };
        if !is_list(object) {
            return one(object.clone()).map(Self::One);
        }
        let mut rows = object
            .try_iter()?
            .zip(0..)
            .map(|(item, row)| Ok((one(item?)?, row)))
            .collect::<Result<Vec<_>>>()?;
        rows.sort_by_key(|(generator, _)| generator.as_ptr());
        if let Some(pair) = rows.windows(2).find(|pair| pair[0].0.is(&pair[1].0)) {
            refuse!(
                InvalidArgument,
                "generator: rows {} and {} have the same one",
                pair[0].1,
                pair[1].1
            );
        }
        Ok(Self::PerRow(rows))
    }

    /// Runs `draw` with the streams to itself, and whether there is one for each row. It must not
    /// need the GIL.
    #[inline(always)]
    pub fn draw(
        &self,
        draw: impl FnOnce(&mut [laneops::Generator], bool) -> laneops_catalog::Result<()>,
    ) -> laneops_catalog::Result<()> {
        match self {
            Self::Unused => draw(&mut [], false),
            Self::System => draw(&mut [laneops::Generator::from_entropy()?], false),
            Self::One(generator) => {
                draw(std::slice::from_mut(&mut generator.get().lock()?.stream), false)
            }
            Self::PerRow(rows) => {
                let mut locked = rows
                    .iter()
                    .map(|(generator, row)| Ok((generator.get().lock()?, *row)))
                    .collect::<laneops::Result<Vec<_>>>()?;
                locked.sort_by_key(|&(_, row)| row);
                let mut streams: Vec<_> =
                    locked.iter().map(|(state, _)| state.stream.clone()).collect();
                draw(&mut streams, true)?;
                locked
                    .iter_mut()
                    .zip(streams)
                    .for_each(|((state, _), stream)| state.stream = stream);
                Ok(())
            }
        }
    }
}

impl Generator {
    fn lock(&self) -> laneops::Result<MutexGuard<'_, State>> {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if state.seeded_in.is_some_and(|process| process != std::process::id()) {
            let stream = laneops::Generator::from_entropy()?.with_offset(state.stream.offset());
            *state = State { stream, seeded_in: Some(std::process::id()) };
        }
        Ok(state)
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

    /// The seed and the offset, for `set_state`.
    fn get_state(&self) -> PyResult<(u64, u64)> {
        named("Generator", || {
            Ok(self.lock().map(|state| (state.stream.seed(), state.stream.offset()))?)
        })
    }

    /// Goes to the place that `get_state` gave, of this generator or another.
    fn set_state(&self, state: [u64; 2]) -> PyResult<()> {
        let stream = laneops::Generator::new(state[0]).with_offset(state[1]);
        named("Generator", || {
            Ok(self.lock().map(|mut state| *state = State { stream, seeded_in: None })?)
        })
    }

    /// The seed.
    #[getter]
    fn seed(&self) -> PyResult<u64> {
        Ok(self.get_state()?.0)
    }

    /// The 128-bit blocks used so far.
    #[getter]
    fn offset(&self) -> PyResult<u64> {
        Ok(self.get_state()?.1)
    }

    /// A copy of an unseeded generator, as a spawned worker gets, draws its own seed.
    fn __getnewargs__(&self) -> PyResult<(Option<u64>, u64)> {
        let (seed, offset) = self.get_state()?;
        let seeded = self.0.lock().unwrap_or_else(PoisonError::into_inner).seeded_in.is_none();
        Ok((seeded.then_some(seed), offset))
    }

    fn __repr__(&self) -> PyResult<String> {
        self.get_state().map(|(seed, offset)| format!("Generator(seed={seed}, offset={offset})"))
    }
}
