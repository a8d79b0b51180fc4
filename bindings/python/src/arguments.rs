//! Python's numbers and sequences as arguments.

use laneops::{BlockOrder, Scalar};
use laneops_dlpack::{PerDim, refusal};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyTuple};

use crate::failure::Result;

/// An integer or a sequence of them.
pub fn integers<T: TryFrom<i64> + Copy + Default>(
    value: &Bound<'_, PyAny>,
    argument: &str,
) -> Result<PerDim<T>> {
    let mut list = PerDim::default();
    let mut push = |item: &Bound<'_, PyAny>| Ok(list.push(integer(item, argument)?, argument)?);
    if let Ok(tuple) = value.cast::<PyTuple>() {
        tuple.iter().try_for_each(|item| push(&item))
    } else if value.is_instance_of::<PyInt>() || value.len().is_err() {
        push(value)
    } else {
        value.try_iter()?.try_for_each(|item| -> Result<()> { push(&item?) })
    }?;
    Ok(list)
}

pub fn integer(value: &Bound<'_, PyAny>, argument: &str) -> Result<i64> {
    value.extract().map_err(|_| match value.is_instance_of::<PyInt>() {
        true => refusal!(Overflow, "{argument}: {value} does not fit 64 signed bits").into(),
        false => refusal!(DType, "{argument}: {value:?} is not an integer").into(),
    })
}

pub fn scalar(value: &Bound<'_, PyAny>) -> Result<Scalar> {
    if let Ok(float) = value.cast::<PyFloat>() {
        Ok(Scalar::Float(float.value()))
    } else if let Ok(truth) = value.extract::<bool>() {
        Ok(Scalar::Bool(truth))
    } else if value.is_instance_of::<PyInt>() {
        Ok(Scalar::Int(integer(value, "value")?))
    } else if let Ok(item) = value.getattr(intern!(value.py(), "item")) {
        // NumPy's and PyTorch's scalars say which of Python's they stand for.
        match item.call0() {
            Ok(plain) if !plain.get_type().is(value.get_type()) => scalar(&plain),
            _ => Err(refusal!(DType, "value: {value:?} is not one bool, int or float").into()),
        }
    } else {
        Err(refusal!(DType, "value: {value:?} is not a bool, an int or a float").into())
    }
}

pub fn order(mode: &str) -> Result<BlockOrder> {
    match mode {
        "DCR" => Ok(BlockOrder::Dcr),
        "CRD" => Ok(BlockOrder::Crd),
        _ => {
            Err(refusal!(InvalidArgument, "mode: must be \"DCR\" or \"CRD\", not {mode:?}").into())
        }
    }
}
