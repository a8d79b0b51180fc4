//! The steps that every function shares: find an output, run, and return it.

use laneops::{Context, DType, TensorViewMut};
use laneops_dlpack::refusal;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::failure::Result;
use crate::tensor::{Bf16Array, writing};

/// Smaller calls take less time than handing the GIL over and getting it back.
const DETACH_BYTES: usize = 256 << 10;

/// A result to allocate.
pub struct Wanted<'a, 'py> {
    pub sizes: Vec<usize>,
    pub dtype: DType,
    pub channels_last: bool,
    pub in_torch: bool,
    /// The input, whose library the result belongs to.
    pub like: Option<&'a Bound<'py, PyAny>>,
}

pub fn helpers(py: Python<'_>) -> PyResult<&Bound<'_, PyModule>> {
    static HELPERS: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    Ok(HELPERS.get_or_try_init(py, || py.import("laneops._results").map(Bound::unbind))?.bind(py))
}

/// Lets `write` fill `out`, or else a new tensor as `wanted`, after reading about `input_bytes`.
#[inline]
pub fn produce<'a, 'py: 'a>(
    py: Python<'py>,
    context: &Context,
    out: Option<&Bound<'py, PyAny>>,
    input_bytes: usize,
    wanted: impl FnOnce() -> Result<Wanted<'a, 'py>>,
    write: impl FnOnce(&mut TensorViewMut<'_>) -> laneops::Result<()> + Send,
) -> Result<Bound<'py, PyAny>> {
    let run = |out: &Bound<'py, PyAny>, as_bf16| {
        writing(out, as_bf16, |view| match input_bytes.max(view.numel() * view.dtype().size()) {
            ..DETACH_BYTES => Ok(write(view)?),
            _ => Ok(py.detach(|| write(view))?),
        })
    };
    if let Some(out) = out {
        return run(out, false).map(|()| out.clone());
    }
    let Wanted { sizes, dtype, channels_last, in_torch, like } = wanted()?;
    let bytes = sizes.iter().try_fold(dtype.size(), |bytes, &size| bytes.checked_mul(size.max(1)));
    let bytes = bytes.filter(|&bytes| isize::try_from(bytes).is_ok());
    let bytes = bytes
        .ok_or_else(|| refusal!(Overflow, "shape: {sizes:?} of {dtype} has too many bytes"))?;
    let limit = context.allocation_limit();
    if bytes > limit && !sizes.contains(&0) {
        return Err(refusal!(
            OutOfMemory,
            "shape: {sizes:?} needs {bytes} bytes, past the allocation limit of {limit}"
        )
        .into());
    }
    let mut result = helpers(py)?
        .call_method1(intern!(py, "empty"), (in_torch, sizes, dtype.to_string(), channels_last))?;
    let disguised = dtype == DType::BF16 && !in_torch;
    run(&result, disguised)?;
    if disguised {
        result = Bound::new(py, Bf16Array(result.unbind()))?.into_any();
    }
    Ok(match like.filter(|_| !in_torch) {
        Some(like) => helpers(py)?.call_method1(intern!(py, "hand_over"), (result, like))?,
        None => result,
    })
}
