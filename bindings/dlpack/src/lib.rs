//! DLPack's `DLTensor` as a laneops view, and the checks that the C and Python borders share.

use std::ffi::c_void;
use std::ops::Deref;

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
pub type Result<T> = std::result::Result<T, Refusal>;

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
        let mut list = Self::default();
        for i in 0..len as usize {
            // SAFETY: the caller vouches for these integers.
            list.push(unsafe { items.add(i).read_unaligned() }, argument)?;
        }
        Ok(list)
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

/// DLPack's type code for bfloat16.
pub const BFLOAT: u8 = 4;

/// Plain CPU memory, and the page-locked kinds that CUDA and ROCm make of it.
const HOST_DEVICES: [i32; 3] = [1, 3, 11];

impl DlTensor {
    /// The dtype, if laneops has it.
    #[inline]
    pub fn dtype(&self, argument: &str) -> Result<DType> {
        use DType::*;
        let by_size: &[DType] = match self.code {
            0 => &[I8, I16, I32, I64],
            1 => &[U8, U16, U32, U64],
            2 => &[F16, F32, F64],
            BFLOAT => &[BF16],
            6 => &[Bool],
            _ => &[],
        };
        let (code, bits, lanes) = (self.code, self.bits, self.lanes);
        let dtype =
            by_size.iter().find(|dtype| lanes == 1 && 8 * dtype.size() == usize::from(bits));
        let kind = if code == 5 { "complex " } else { "" };
        dtype.copied().ok_or_else(|| refusal!(DType, "{argument}: unsupported {kind}dtype (DLPack code {code}, {bits} bits, {lanes} lanes)"))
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

    /// # Safety
    ///
    /// `shape` and `strides` are null or point to `ndim` integers.
    #[inline(always)]
    unsafe fn wrap<T>(
        &self,
        argument: &str,
        wrap: impl FnOnce(*mut u8, DType, &[usize], Option<&[isize]>) -> laneops::Result<T>,
    ) -> Result<T> {
        if !HOST_DEVICES.contains(&self.device_type) {
            return Err(refusal!(
                InvalidArgument,
                "{argument}: is on DLPack device type {}, not on the CPU",
                self.device_type
            ));
        }
        // SAFETY: the caller vouches for both arrays.
        let (sizes, strides) = unsafe {
            (
                self.sizes(argument)?,
                (!self.strides.is_null())
                    .then(|| PerDim::read(self.strides, self.ndim, argument))
                    .transpose()?,
            )
        };
        let offset = usize::try_from(self.byte_offset)
            .ok()
            .filter(|&offset| self.data.addr().checked_add(offset).is_some());
        let offset = offset.ok_or_else(|| {
            refusal!(Overflow, "{argument}: byte_offset {} is too large", self.byte_offset)
        })?;
        let data =
            self.data.cast::<u8>().wrapping_add(if self.data.is_null() { 0 } else { offset });
        wrap(data, self.dtype(argument)?, &sizes, strides.as_deref()).map_err(|error| {
            let Refusal { kind, message } = error.into();
            Refusal { kind, message: format!("{argument}: {message}") }
        })
    }

    /// The tensor, to read.
    ///
    /// # Safety
    ///
    /// The struct is truthful, and its elements meet [`TensorView::from_raw_parts`]'s contract.
    #[inline(always)]
    pub unsafe fn view<'a>(&self, argument: &str) -> Result<TensorView<'a>> {
        // SAFETY: the caller vouches for the arrays and the elements.
        unsafe {
            self.wrap(argument, |data, dtype, sizes, strides| {
                TensorView::from_raw_parts(data, dtype, sizes, strides)
            })
        }
    }

    /// The tensor, to write.
    ///
    /// # Safety
    ///
    /// The struct is truthful, and its elements meet [`TensorViewMut::from_raw_parts`]'s contract.
    #[inline(always)]
    pub unsafe fn view_mut<'a>(&self, argument: &str) -> Result<TensorViewMut<'a>> {
        // SAFETY: the caller vouches for the arrays and the elements.
        unsafe {
            self.wrap(argument, |data, dtype, sizes, strides| {
                TensorViewMut::from_raw_parts(data, dtype, sizes, strides)
            })
        }
    }
}
