//! DLPack's `DLTensor` as a laneops view, and the checks that the C and Python borders share.

use std::ffi::c_void;
use std::ops::Deref;
use std::ptr;

use laneops::{DType, ErrorKind, MAX_RANK, TensorView, TensorViewMut};

/// Why a border refused a call: a [`laneops::Error`], or a fault of its own in the same terms.
#[derive(Debug)]
pub struct Refusal {
    /// The broad cause.
    pub kind: ErrorKind,
    /// `argument: cause`. The border adds the operator.
    pub message: String,
}

/// The result of a call at a border.
pub type Result<T, E = Refusal> = std::result::Result<T, E>;

/// Makes a [`Refusal`] of a kind, with a formatted message.
#[macro_export]
macro_rules! refusal {
    ($kind:ident, $($message:tt)+) => {
        $crate::Refusal { kind: laneops::ErrorKind::$kind, message: format!($($message)+) }
    };
}

impl From<laneops::Error> for Refusal {
    fn from(error: laneops::Error) -> Self {
        Self {
            kind: error.kind(),
            message: error.to_string().split_off(error.operator().len() + 2),
        }
    }
}

/// A foreign integer as a size, a count, a dim or a stride.
pub fn convert<T: TryFrom<i64>>(value: i64, argument: &str) -> Result<T> {
    T::try_from(value).map_err(|_| match value {
        ..0 => refusal!(InvalidArgument, "{argument}: {value} is negative"),
        _ => refusal!(Overflow, "{argument}: {value} is too large"),
    })
}

/// One number per dim, without an allocation.
#[derive(Clone, Copy, Debug, Default)]
pub struct PerDim<T> {
    len: usize,
    items: [T; MAX_RANK],
}

impl<T: TryFrom<i64> + Copy + Default> PerDim<T> {
    /// Appends `value`.
    #[inline(always)]
    pub fn push(&mut self, value: i64, argument: &str) -> Result<()> {
        let slot = self.items.get_mut(self.len);
        *slot.ok_or_else(|| refusal!(Shape, "{argument}: has more than {MAX_RANK} dims"))? =
            convert(value, argument)?;
        self.len += 1;
        Ok(())
    }

    /// Reads a C array.
    ///
    /// # Safety
    ///
    /// `items` is null or points to `len` readable integers.
    #[inline(always)]
    pub unsafe fn read(items: *const i64, len: i32, argument: &str) -> Result<Self> {
        let mut list = Self::default();
        // SAFETY: the caller vouches for the array.
        unsafe { list.extend(items, len, argument) }.map(|()| list)
    }

    /// Like [`read`](Self::read), in place: moving a list costs more than filling it.
    #[inline(always)]
    unsafe fn extend(&mut self, items: *const i64, len: i32, argument: &str) -> Result<()> {
        if !(0..=MAX_RANK as i32).contains(&len) {
            return Err(refusal!(
                Shape,
                "{argument}: has {len} dims, but must have from 0 to {MAX_RANK}"
            ));
        } else if items.is_null() && len > 0 {
            return Err(refusal!(
                InvalidArgument,
                "{argument}: has {len} dims behind a null pointer"
            ));
        }
        for i in 0..len as usize {
            // SAFETY: the caller vouches for these integers.
            self.push(unsafe { items.add(i).read_unaligned() }, argument)?;
        }
        Ok(())
    }
}

impl<T> Deref for PerDim<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items[..self.len]
    }
}

/// DLPack's `DLTensor`, with its nested structs flattened.
#[repr(C)]
#[derive(Debug)]
#[allow(missing_docs)]
pub struct DlTensor {
    pub data: *mut c_void,
    pub device_type: i32,
    pub device_id: i32,
    pub ndim: i32,
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
    pub shape: *const i64,
    pub strides: *const i64,
    pub byte_offset: u64,
}

/// DLPack's type code for signed integers.
pub const INT: u8 = 0;
/// For unsigned integers.
pub const UINT: u8 = 1;
/// For IEEE 754 floats.
pub const FLOAT: u8 = 2;
/// For bfloat16.
pub const BFLOAT: u8 = 4;
const COMPLEX: u8 = 5;
/// For bools.
pub const BOOL: u8 = 6;

/// Plain CPU memory, and the page-locked kinds that CUDA and ROCm make of it.
const HOST_DEVICES: [i32; 3] = [1, 3, 11];

impl DlTensor {
    /// A start for describing CPU memory.
    pub const ON_CPU: Self = Self {
        data: ptr::null_mut(),
        device_type: HOST_DEVICES[0],
        device_id: 0,
        ndim: 0,
        code: 0,
        bits: 0,
        lanes: 1,
        shape: ptr::null(),
        strides: ptr::null(),
        byte_offset: 0,
    };

    #[inline]
    fn dtype(&self, argument: &str) -> Result<DType> {
        let Self { code, bits, lanes, .. } = *self;
        Ok(match (code, bits, lanes) {
            (BOOL, 8, 1) => DType::Bool,
            (INT, 8, 1) => DType::I8,
            (INT, 16, 1) => DType::I16,
            (INT, 32, 1) => DType::I32,
            (INT, 64, 1) => DType::I64,
            (UINT, 8, 1) => DType::U8,
            (UINT, 16, 1) => DType::U16,
            (UINT, 32, 1) => DType::U32,
            (UINT, 64, 1) => DType::U64,
            (BFLOAT, 16, 1) => DType::BF16,
            (FLOAT, 16, 1) => DType::F16,
            (FLOAT, 32, 1) => DType::F32,
            (FLOAT, 64, 1) => DType::F64,
            _ => {
                let kind = if code == COMPLEX { "complex " } else { "" };
                let found = format!("DLPack code {code}, {bits} bits, {lanes} lanes");
                return Err(refusal!(DType, "{argument}: unsupported {kind}dtype ({found})"));
            }
        })
    }

    /// The sizes.
    ///
    /// # Safety
    ///
    /// `shape` is null or points to `ndim` integers.
    #[inline(always)]
    pub unsafe fn sizes(&self, argument: &str) -> Result<PerDim<usize>> {
        // SAFETY: the caller vouches for the array.
        unsafe { PerDim::read(self.shape, self.ndim, argument) }
    }

    /// The address of the element at index zero.
    #[inline]
    fn data(&self, argument: &str) -> Result<*mut u8> {
        let Self { data, device_type, byte_offset, .. } = *self;
        if !HOST_DEVICES.contains(&device_type) {
            let place = format!("DLPack device type {device_type}");
            return Err(refusal!(InvalidArgument, "{argument}: is on {place}, not on the CPU"));
        }
        let offset = usize::try_from(byte_offset)
            .ok()
            .filter(|&offset| data.addr().checked_add(offset).is_some())
            .ok_or_else(|| {
                refusal!(Overflow, "{argument}: byte_offset {byte_offset} is too large")
            })?;
        Ok(data.cast::<u8>().wrapping_add(if data.is_null() { 0 } else { offset }))
    }

    /// Makes a view with `wrap` and lends it to `call`, since a view is too large to move cheaply.
    ///
    /// # Safety
    ///
    /// `shape` and `strides` are null or point to `ndim` integers. They are not read once `call` runs.
    #[inline(always)]
    unsafe fn lend<V, R, E: From<Refusal>>(
        &self,
        argument: &str,
        wrap: impl FnOnce(*mut u8, DType, &[usize], Option<&[isize]>) -> laneops::Result<V>,
        call: impl FnOnce(&mut V) -> Result<R, E>,
    ) -> Result<R, E> {
        let (data, has_strides) = (self.data(argument)?, !self.strides.is_null());
        let (sizes, strides) = (&mut PerDim::default(), &mut PerDim::default());
        // SAFETY: the caller vouches for both arrays.
        unsafe {
            sizes.extend(self.shape, self.ndim, argument)?;
            strides.extend(self.strides, if has_strides { self.ndim } else { 0 }, argument)?;
        }
        match &mut wrap(data, self.dtype(argument)?, sizes, has_strides.then_some(strides)) {
            Ok(view) => call(view),
            Err(error) => {
                let Refusal { kind, message } = error.clone().into();
                Err(Refusal { kind, message: format!("{argument}: {message}") }.into())
            }
        }
    }

    /// Lends `read` the tensor.
    ///
    /// # Safety
    ///
    /// The struct is truthful, and its elements meet [`TensorView::from_raw_parts`]'s contract.
    #[inline(always)]
    pub unsafe fn with_view<R, E: From<Refusal>>(
        &self,
        argument: &str,
        read: impl FnOnce(&TensorView<'_>) -> Result<R, E>,
    ) -> Result<R, E> {
        // SAFETY: the caller vouches for the arrays and the elements.
        unsafe {
            self.lend(
                argument,
                |data, dtype, sizes, strides| {
                    TensorView::from_raw_parts(data, dtype, sizes, strides)
                },
                |view| read(view),
            )
        }
    }

    /// Lends `write` the tensor.
    ///
    /// # Safety
    ///
    /// The struct is truthful, and its elements meet [`TensorViewMut::from_raw_parts`]'s contract.
    #[inline(always)]
    pub unsafe fn with_view_mut<R, E: From<Refusal>>(
        &self,
        argument: &str,
        write: impl FnOnce(&mut TensorViewMut<'_>) -> Result<R, E>,
    ) -> Result<R, E> {
        // SAFETY: the caller vouches for the arrays and the elements.
        unsafe {
            self.lend(
                argument,
                |data, dtype, sizes, strides| {
                    TensorViewMut::from_raw_parts(data, dtype, sizes, strides)
                },
                write,
            )
        }
    }
}
