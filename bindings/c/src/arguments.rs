//! The header's types, and how they become those of the Rust crate.
//!
//! Each function that is `unsafe` needs its pointers to keep the header's contract.

use std::mem::MaybeUninit;

use laneops::{BlockOrder, MAX_RANK, Operand, Scalar, TensorView, TensorViewMut};
use laneops_catalog::{Result, convert, error};
use laneops_dlpack::{DLDeviceType, DLTensor, PerDim, per_dim};

use crate::status::required;

#[repr(C)]
pub struct CShape {
    ndim: i32,
    sizes: [i64; MAX_RANK],
}

#[repr(C)]
pub struct CScalar {
    code: i32,
    integer: i64,
    real: f64,
}

#[repr(C)]
pub struct COperand {
    tensor: *const DLTensor,
    scalar: CScalar,
}

const SHAPE_QUERY: DLDeviceType = DLDeviceType(u32::MAX);
const ALL_DIMS: i32 = -1;

#[inline(always)]
pub(crate) unsafe fn view<'a>(tensor: Option<&DLTensor>, argument: &str) -> Result<TensorView<'a>> {
    // SAFETY: the caller vouches for the tensor.
    unsafe { laneops_dlpack::view(required(tensor, argument)?, argument) }
}

/// Lets `call` write `out`, or if that is a shape query, tells what it would write.
#[inline(always)]
pub(crate) unsafe fn write(
    out: Option<&DLTensor>,
    argument: &str,
    mut call: impl FnMut(&mut TensorViewMut<'_>) -> Result<()>,
) -> Result<()> {
    let out = required(out, argument)?;
    if out.device.device_type != SHAPE_QUERY {
        // SAFETY: the caller vouches for the tensor. Operators refuse one that overlaps an input.
        return call(&mut unsafe { laneops_dlpack::view_mut(out, argument) }?);
    }
    // SAFETY: the data of a query is a shape.
    let shape = required(unsafe { out.data.cast::<MaybeUninit<CShape>>().as_mut() }, "shape")?;
    answer(
        Some(shape),
        laneops::shape::of(
            None,
            &mut call as &mut dyn FnMut(&mut TensorViewMut<'_>) -> Result<()>,
        )?
        .sizes(),
    )
}

pub(crate) fn answer(result: Option<&mut MaybeUninit<CShape>>, shape: &[usize]) -> Result<()> {
    let sizes = std::array::from_fn(|dim| shape.get(dim).map_or(0, |&size| size as i64));
    required(result, "shape")?.write(CShape { ndim: shape.len() as i32, sizes });
    Ok(())
}

#[inline(always)]
pub(crate) unsafe fn sizes(tensor: Option<&DLTensor>, argument: &str) -> Result<PerDim<usize>> {
    let tensor = required(tensor, argument)?;
    if tensor.device.device_type == SHAPE_QUERY {
        return Err(error!(InvalidArgument, "{argument}: is a shape query, but must have a shape"));
    }
    // SAFETY: the caller vouches for the array.
    unsafe { per_dim(tensor.shape, tensor.ndim, argument) }
}

#[inline(always)]
pub(crate) unsafe fn reduced(dims: *const i64, ndims: i32) -> Result<Option<PerDim<isize>>> {
    // SAFETY: the caller vouches for the array.
    (ndims != ALL_DIMS).then(|| unsafe { per_dim(dims, ndims, "dims") }).transpose()
}

pub(crate) unsafe fn list<'a, T>(items: *const T, len: i64, argument: &str) -> Result<&'a [T]> {
    match convert(len, argument)? {
        0 => Ok(&[]),
        // SAFETY: the caller vouches for the array, which is not null.
        len => required(
            (!items.is_null()).then(|| unsafe { std::slice::from_raw_parts(items, len) }),
            argument,
        ),
    }
}

pub(crate) unsafe fn integers<T: TryFrom<i64>>(
    items: *const i64,
    len: i32,
    argument: &str,
) -> Result<Vec<T>> {
    // SAFETY: the caller vouches for the array.
    unsafe { list(items, len.into(), argument) }?
        .iter()
        .map(|&item| convert(item, argument))
        .collect()
}

pub(crate) fn optional<T: TryFrom<i64>>(value: Option<&i64>, argument: &str) -> Result<Option<T>> {
    value.map(|&value| convert(value, argument)).transpose()
}

pub(crate) fn order(mode: i32) -> Result<BlockOrder> {
    match mode {
        0 => Ok(BlockOrder::Dcr),
        1 => Ok(BlockOrder::Crd),
        _ => Err(error!(InvalidArgument, "mode: {mode} is neither LANEOPS_DCR nor LANEOPS_CRD")),
    }
}

impl CScalar {
    pub(crate) fn get(&self, argument: &str) -> Result<Scalar> {
        match self.code {
            0 => Ok(Scalar::Int(self.integer)),
            1 => Ok(Scalar::from(self.integer as u64)),
            2 => Ok(Scalar::Float(self.real)),
            6 => Ok(Scalar::Bool(self.integer != 0)),
            code => Err(error!(InvalidArgument, "{argument}: {code} is not the code of a scalar")),
        }
    }
}

impl COperand {
    /// The operand. If it is a tensor, its view is kept in `room`.
    pub(crate) unsafe fn get<'a>(
        &self,
        argument: &str,
        room: &'a mut Option<TensorView<'a>>,
    ) -> Result<Operand<'a>> {
        // SAFETY: the caller vouches for the tensor.
        Ok(match unsafe { self.tensor.as_ref() } {
            // SAFETY: as above.
            Some(tensor) => (&*room.insert(unsafe { view(Some(tensor), argument) }?)).into(),
            None => self.scalar.get(argument)?.into(),
        })
    }
}
