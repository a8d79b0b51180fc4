//! Ways to see what calls do: explanations, recordings, and the commands of `laneops-perf`.

use std::ffi::OsString;
use std::path::PathBuf;

use laneops::Recording;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::settings::{self, Settings};

/// How some calls ran, from `explain`. It prints as one line, and its `repr` adds each step's plan.
#[pyclass(frozen, module = "laneops")]
pub struct Explanation(laneops::Explanation);

#[pymethods]
impl Explanation {
    /// The names of the steps, such as "transpose". A later release may choose others.
    #[getter]
    fn strategy(&self) -> String {
        self.0.strategy()
    }

    /// The backend that ran them.
    #[getter]
    fn backend(&self) -> &'static str {
        self.0.backend.name()
    }

    /// Whether the result may be written past the cache.
    #[getter]
    fn streaming(&self) -> bool {
        self.0.streaming()
    }

    /// The most threads that shared a step.
    #[getter]
    fn threads(&self) -> usize {
        self.0.threads()
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn __repr__(&self) -> String {
        format!("{:#}", self.0)
    }
}

/// Calls `function` with these arguments, and tells how laneops did the work.
///
/// >>> laneops.explain(laneops.full, 1000, 1.5).strategy
/// 'fill'
#[pyfunction]
#[pyo3(signature = (function, /, *arguments, **keywords))]
pub fn explain(
    function: &Bound<'_, PyAny>,
    arguments: &Bound<'_, PyTuple>,
    keywords: Option<&Bound<'_, PyDict>>,
) -> PyResult<Explanation> {
    let settings = Settings::clone(&settings::current());
    let (result, explanation) = settings.context.explain(|context| {
        settings.with_context(context.clone()).on_this_thread(|| function.call(arguments, keywords))
    });
    result.map(|_| Explanation(explanation))
}

/// Starts a new recording of all threads' calls, or stops.
#[pyfunction]
pub fn _set_recording(on: bool) -> PyResult<()> {
    settings::update("record", |settings| {
        Ok(Settings { recording: on.then(Recording::default), ..settings })
    })
}

/// The recording that is under way, as a workloads file.
#[pyfunction]
pub fn _recorded() -> Option<String> {
    settings::current().recording.as_ref().map(Recording::to_string)
}

#[pyfunction]
pub fn _perf(py: Python<'_>, words: Vec<OsString>, interpreter: PathBuf) -> u8 {
    py.detach(|| laneops_perf::run(words, laneops_perf::Host::Python(interpreter)))
}

#[pyfunction]
pub fn _probe(arguments: Vec<String>) -> PyResult<()> {
    laneops_workloads::probe::main(&arguments)
        .map_err(|error| PyRuntimeError::new_err(format!("{error:#}")))
}
