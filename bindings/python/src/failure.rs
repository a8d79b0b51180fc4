//! Errors as Python exceptions.

use laneops::ErrorKind;
use laneops_dlpack::Refusal;
use pyo3::exceptions::{
    PyIndexError, PyMemoryError, PyOSError, PyOverflowError, PyTypeError, PyValueError,
};
use pyo3::prelude::*;

pub enum Failure {
    Refused(Refusal),
    Raised(PyErr),
}

pub type Result<T> = std::result::Result<T, Failure>;

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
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

/// Runs `call`, and raises its refusal under the name of `function`.
#[inline]
pub fn named<T>(function: &str, call: impl FnOnce() -> Result<T>) -> PyResult<T> {
    call().map_err(|failure| match failure {
        Failure::Raised(error) => error,
        Failure::Refused(Refusal { kind, message }) => {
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
