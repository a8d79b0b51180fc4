//! The module's context. It is locked only while the GIL is held, so a fork never finds it locked.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use laneops::{Backend, Context, Profile};
use laneops_dlpack::convert;
use pyo3::prelude::*;

use crate::failure::{Result, named};

static CONTEXT: Mutex<Option<Arc<Context>>> = Mutex::new(None);

pub fn context() -> Result<Arc<Context>> {
    match &mut *CONTEXT.lock().unwrap_or_else(PoisonError::into_inner) {
        Some(context) => Ok(Arc::clone(context)),
        unset => Ok(Arc::clone(unset.insert(Arc::new(Context::new()?)))),
    }
}

/// Calls that are under way keep the context that they started with.
fn update(function: &str, change: impl FnOnce(Context) -> Result<Context>) -> PyResult<()> {
    named(function, || {
        let changed = Arc::new(change(Context::clone(&*context()?))?);
        *CONTEXT.lock().unwrap_or_else(PoisonError::into_inner) = Some(changed);
        Ok(())
    })
}

/// The backends that this CPU can run, best first. All give the same bits.
#[pyfunction]
pub fn backends() -> Vec<&'static str> {
    Backend::available().map(Backend::name).collect()
}

/// The backend in use.
#[pyfunction]
pub fn backend() -> PyResult<&'static str> {
    named("backend", || Ok(context()?.backend().name()))
}

/// Uses one of `backends()` in all threads.
#[pyfunction]
pub fn set_backend(name: &str) -> PyResult<()> {
    update("set_backend", |context| Ok(context.with_backend(name.parse()?)?))
}

/// The most threads that a call may use.
#[pyfunction]
pub fn num_threads() -> PyResult<usize> {
    named("num_threads", || Ok(context()?.num_threads()))
}

/// Lets large calls use up to `n` threads. A forked process has one until it calls this.
#[pyfunction]
pub fn set_num_threads(n: i64) -> PyResult<()> {
    update("set_num_threads", |context| Ok(context.with_num_threads(convert(n, "n")?)?))
}

/// Uses the thresholds in a file from `laneops-perf tune`.
#[pyfunction]
pub fn load_profile(path: PathBuf) -> PyResult<()> {
    update("load_profile", |context| Ok(context.with_profile(Profile::load(path)?)))
}

/// Refuses to allocate a result of more than `bytes`. The default is 16 GiB.
#[pyfunction]
pub fn set_allocation_limit(bytes: i64) -> PyResult<()> {
    update("set_allocation_limit", |context| {
        Ok(context.with_allocation_limit(convert(bytes, "bytes")?))
    })
}
