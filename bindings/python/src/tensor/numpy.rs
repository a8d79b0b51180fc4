//! NumPy's arrays, through its C interface.

use laneops::shape::Description;
use laneops::{DType, MAX_RANK, TensorView, TensorViewMut};
use laneops_dlpack::{PerDim, about};
use numpy::npyffi::{
    _PyArray_GET_ITEM_DATA as fields, NPY_ARRAY_WRITEABLE, NPY_TYPES, PY_ARRAY_API,
};
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::PyTypeInfo;
use pyo3::prelude::*;

use crate::failure::{Result, refuse};

/// A plain array. Anything unusual is left to `__dlpack__`.
pub struct Array<'a, 'py> {
    array: &'a Bound<'py, PyUntypedArray>,
    dtype: DType,
    strides: PerDim<isize>,
}

impl<'a, 'py> Array<'a, 'py> {
    #[inline(always)]
    pub fn of(object: &'a Bound<'py, PyAny>) -> Option<Self> {
        if object.get_type_ptr() != PyUntypedArray::type_object_raw(object.py()) {
            return None;
        }
        // SAFETY: it has just that type.
        let array = unsafe { object.cast_unchecked::<PyUntypedArray>() };
        let element = array.dtype();
        let dtype = match (element.kind(), element.itemsize()) {
            _ if element.is_native_byteorder() == Some(false) || array.ndim() > MAX_RANK => {
                return None;
            }
            (b'b', 1) => DType::Bool,
            (b'u', 1) => DType::U8,
            (b'u', 2) => DType::U16,
            (b'u', 4) => DType::U32,
            (b'u', 8) => DType::U64,
            (b'i', 1) => DType::I8,
            (b'i', 2) => DType::I16,
            (b'i', 4) => DType::I32,
            (b'i', 8) => DType::I64,
            (b'f', 2) => DType::F16,
            (b'f', 4) => DType::F32,
            (b'f', 8) => DType::F64,
            _ => return None,
        };
        let (bits, steps) = (dtype.size().ilog2(), array.strides());
        let are_whole = steps.iter().all(|step| step.trailing_zeros() >= bits);
        are_whole.then(|| Self {
            array,
            dtype,
            strides: steps.iter().map(|step| step >> bits).collect(),
        })
    }

    /// # Safety
    ///
    /// The array outlives `'v`.
    #[inline(always)]
    pub unsafe fn view<'v>(&self, argument: &str, room: &mut Option<TensorView<'v>>) -> Result<()> {
        // SAFETY: NumPy vouches for the elements.
        let outcome = unsafe {
            TensorView::with_raw_parts(
                (*fields(self.array.as_array_ptr())).data.cast(),
                self.dtype,
                self.array.shape(),
                Some(&self.strides),
                |view| *room = Some(view),
            )
        };
        Ok(outcome.map_err(|error| about(argument, error))?)
    }

    /// # Safety
    ///
    /// The array outlives `'v`.
    #[inline(always)]
    pub unsafe fn view_mut<'v>(&self) -> Result<TensorViewMut<'v>> {
        // SAFETY: the GIL keeps the struct still.
        let raw = unsafe { &*fields(self.array.as_array_ptr()) };
        if raw.flags & NPY_ARRAY_WRITEABLE == 0 {
            refuse!(InvalidArgument, "out: is read-only");
        }
        // SAFETY: NumPy vouches for the elements.
        let view = unsafe {
            TensorViewMut::from_raw_parts(
                raw.data.cast(),
                self.dtype,
                self.array.shape(),
                Some(&self.strides),
            )
        };
        Ok(view.map_err(|error| about("out", error))?)
    }
}

/// Whether NumPy has no such dtype, so that its arrays hold integers of that size instead.
pub fn lacks(dtype: DType) -> bool {
    dtype == DType::BF16 || dtype.is_float8()
}

/// An uninitialised array, and its memory.
pub fn empty<'py>(py: Python<'py>, wanted: &Description) -> PyResult<(Bound<'py, PyAny>, *mut u8)> {
    use NPY_TYPES::*;
    let long_is_wide = size_of::<std::ffi::c_long>() == 8;
    let number = match wanted.dtype() {
        DType::Bool => NPY_BOOL,
        DType::I8 => NPY_BYTE,
        DType::I16 => NPY_SHORT,
        DType::I32 => NPY_INT,
        DType::I64 if long_is_wide => NPY_LONG,
        DType::I64 => NPY_LONGLONG,
        DType::U16 | DType::BF16 => NPY_USHORT,
        DType::U32 => NPY_UINT,
        DType::U64 if long_is_wide => NPY_ULONG,
        DType::U64 => NPY_ULONGLONG,
        DType::F16 => NPY_HALF,
        DType::F32 => NPY_FLOAT,
        DType::F64 => NPY_DOUBLE,
        _ => NPY_UBYTE,
    };
    let mut sizes: PerDim<_> = wanted.sizes().iter().map(|&size| size as isize).collect();
    let mut steps: PerDim<_> = wanted
        .strides()
        .iter()
        .map(|&stride| stride.wrapping_mul(wanted.dtype().size() as isize))
        .collect();
    let null = std::ptr::null_mut();
    // SAFETY: both lists have an entry for each dim, and the strides leave no gaps. The call takes
    // over the reference to the dtype, and returns an array or null.
    unsafe {
        let element = PY_ARRAY_API.PyArray_DescrFromType(py, number as i32);
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            PyUntypedArray::type_object_raw(py),
            element,
            sizes.len() as i32,
            sizes.as_mut_ptr(),
            steps.as_mut_ptr(),
            null,
            0,
            null.cast(),
        );
        let array = Bound::from_owned_ptr_or_err(py, array)?;
        let data = (*fields(array.as_ptr().cast())).data;
        Ok((array, data.cast()))
    }
}
