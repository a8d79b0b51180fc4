//! DLPack's `DLTensor` as a laneops view, for the C and Python bindings.

use arrayvec::ArrayVec;
pub use dlpark::ffi::{DLDataType, DLDataTypeCode as Code, DLDevice, DLDeviceType, DLTensor};
use laneops::{DType, MAX_RANK, TensorView, TensorViewMut};
use laneops_catalog::{Error, Result, convert, error};

/// One number per dim, without an allocation.
pub type PerDim<T> = ArrayVec<T, MAX_RANK>;

/// Each dtype with its code in DLPack, the commonest first.
const CODES: [(DType, Code); 18] = [
    (DType::F32, Code::FLOAT),
    (DType::Bool, Code::BOOL),
    (DType::I64, Code::INT),
    (DType::U8, Code::UINT),
    (DType::F16, Code::FLOAT),
    (DType::BF16, Code::BFLOAT),
    (DType::I32, Code::INT),
    (DType::F64, Code::FLOAT),
    (DType::I8, Code::INT),
    (DType::I16, Code::INT),
    (DType::U16, Code::UINT),
    (DType::U32, Code::UINT),
    (DType::U64, Code::UINT),
    (DType::F8E4M3Fn, Code::FLOAT8_E4M3FN),
    (DType::F8E4M3Fnuz, Code::FLOAT8_E4M3FNUZ),
    (DType::F8E5M2, Code::FLOAT8_E5M2),
    (DType::F8E5M2Fnuz, Code::FLOAT8_E5M2FNUZ),
    (DType::F8E8M0Fnu, Code::FLOAT8_E8M0FNU),
];

/// Plain CPU memory, and the page-locked kinds that CUDA and ROCm make of it.
const HOST_DEVICES: [DLDeviceType; 3] =
    [DLDeviceType::CPU, DLDeviceType::CUDAHOST, DLDeviceType::ROCMHOST];

/// DLPack's name for `dtype`.
pub fn data_type(dtype: DType) -> DLDataType {
    let code =
        CODES.iter().find(|entry| entry.0 == dtype).map_or(Code::OPAQUEHANDLE, |entry| entry.1);
    DLDataType { code, bits: 8 * dtype.size() as u8, lanes: 1 }
}

/// The dtype that DLPack names so.
#[inline]
pub fn dtype(DLDataType { code, bits, lanes }: DLDataType, argument: &str) -> Result<DType> {
    let found = CODES
        .iter()
        .find(|&&(dtype, own)| own == code && 8 * dtype.size() == bits.into() && lanes == 1);
    found.map(|entry| entry.0).ok_or_else(|| {
        let kind = if code == Code::COMPLEX { "complex " } else { "" };
        error!(
            DType,
            "{argument}: unsupported {kind}dtype (DLPack code {}, {bits} bits, {lanes} lanes)",
            code.0
        )
    })
}

/// Reads a C array of up to [`MAX_RANK`] numbers.
///
/// # Safety
///
/// `items` is null or points to `len` readable integers.
#[inline(always)]
pub unsafe fn per_dim<T: TryFrom<i64>>(
    items: *const i64,
    len: i32,
    argument: &str,
) -> Result<PerDim<T>> {
    if !(0..=MAX_RANK as i32).contains(&len) {
        return Err(error!(
            Shape,
            "{argument}: has {len} dims, but must have from 0 to {MAX_RANK}"
        ));
    } else if items.is_null() && len > 0 {
        return Err(error!(InvalidArgument, "{argument}: has {len} dims behind a null pointer"));
    }
    let mut list = PerDim::new();
    for index in 0..len as usize {
        // SAFETY: the caller vouches for these integers.
        list.push(convert(unsafe { items.add(index).read_unaligned() }, argument)?);
    }
    Ok(list)
}

/// Checks a tensor's description, and hands its parts to `wrap`.
///
/// # Safety
///
/// `shape` and `strides` are null or point to `ndim` integers.
#[inline(always)]
unsafe fn with_parts<V>(
    tensor: &DLTensor,
    argument: &str,
    wrap: impl FnOnce(*mut u8, DType, &[usize], Option<&[isize]>) -> laneops::Result<V>,
) -> Result<V> {
    let DLTensor { data, device: DLDevice { device_type, .. }, byte_offset, ndim, .. } = *tensor;
    if !HOST_DEVICES.contains(&device_type) {
        return Err(error!(
            InvalidArgument,
            "{argument}: is on DLPack device type {}, not on the CPU", device_type.0
        ));
    }
    let offset = usize::try_from(byte_offset)
        .ok()
        .filter(|&offset| data.addr().checked_add(offset).is_some());
    let offset = offset
        .ok_or_else(|| error!(Overflow, "{argument}: byte_offset {byte_offset} is too large"))?;
    let (data, has_strides) = (
        data.cast::<u8>().wrapping_add(if data.is_null() { 0 } else { offset }),
        !tensor.strides.is_null(),
    );
    // SAFETY: the caller vouches for both arrays.
    let (sizes, strides) = unsafe {
        (
            &per_dim(tensor.shape, ndim, argument)?,
            &per_dim(tensor.strides, if has_strides { ndim } else { 0 }, argument)?,
        )
    };
    wrap(data, dtype(tensor.dtype, argument)?, sizes, has_strides.then_some(strides))
        .map_err(|error| about(argument, error))
}

/// An error in making a view, under the name of the argument.
#[cold]
pub fn about(argument: &str, error: laneops::Error) -> Error {
    let Error { kind, message } = error.into();
    Error { kind, message: format!("{argument}: {message}") }
}

/// The tensor, to read.
///
/// # Safety
///
/// The struct is truthful, and its elements meet [`TensorView::from_raw_parts`]'s contract for
/// `'a`.
pub unsafe fn view<'a>(tensor: &DLTensor, argument: &str) -> Result<TensorView<'a>> {
    // SAFETY: the caller vouches for the arrays and the elements.
    unsafe {
        with_parts(tensor, argument, |data, dtype, sizes, strides| {
            TensorView::from_raw_parts(data, dtype, sizes, strides)
        })
    }
}

/// The tensor, to write.
///
/// # Safety
///
/// The struct is truthful, and its elements meet [`TensorViewMut::from_raw_parts`]'s contract for
/// `'a`.
pub unsafe fn view_mut<'a>(tensor: &DLTensor, argument: &str) -> Result<TensorViewMut<'a>> {
    // SAFETY: the caller vouches for the arrays and the elements.
    unsafe {
        with_parts(tensor, argument, |data, dtype, sizes, strides| {
            TensorViewMut::from_raw_parts(data, dtype, sizes, strides)
        })
    }
}
