//! Errors as Python exceptions.

use laneops::ErrorKind;
use laneops_catalog::Error;
use pyo3::exceptions::{
    PyIndexError, PyMemoryError, PyOSError, PyOverflowError, PyTypeError, PyValueError,
};
use pyo3::prelude::*;

pub enum Failure {
    Refused(Error),
    Raised(PyErr),
    /// PyTorch is recording a graph, or a tensor has no memory of its own, so the call must go
    /// through an operator of PyTorch's.
    Traced,
}

pub type Result<T> = std::result::Result<T, Failure>;

/// Returns an error of a kind, with a formatted message.
macro_rules! refuse {
    ($($error:tt)+) => { return Err(laneops_catalog::error!($($error)+).into()) };
}
pub(crate) use refuse;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl From<laneops::Error> for Failure {
    fn from(error: laneops::Error) -> Self {
        Self::Refused(error.into())
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self::Raised(error)
    }
}

/// Runs `call`, and raises its error under the name of `function`.
#[inline]
pub fn named<T>(function: &str, call: impl FnOnce() -> Result<T>) -> PyResult<T> {
    call().map_err(|failure| match failure {
        Failure::Raised(error) => error,
        Failure::Traced => PyValueError::new_err(format!("{function}: cannot be traced")),
        Failure::Refused(Error { kind, message }) => {
            let raise = match kind {
                ErrorKind::DType => PyTypeError::new_err,
                ErrorKind::Dim => PyIndexError::new_err,
                ErrorKind::Overflow => PyOverflowError::new_err,
                ErrorKind::OutOfMemory => PyMemoryError::new_err,
                ErrorKind::System => PyOSError::new_err,
                _ => PyValueError::new_err,
            };
            raise(format!("{function}: {message}"))
        }
    })
}
