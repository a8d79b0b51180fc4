//! Comparisons, and the operators that go by them.

use std::cmp::Ordering;

use super::casts::Value;
use super::{for_each_index, get, get_broadcast, set};
use crate::dtype::DType;
use crate::ops::Pooling;
use crate::scalar::Scalar;
use crate::tensor::{Input, Output};

/// Two values of one dtype. The total order is the same whether or not the CPU flushes subnormals.
fn order(a: Value, b: Value) -> Option<Ordering> {
    match (a, b) {
        _ if a.is_zero() && b.is_zero() => Some(Ordering::Equal),
        (Value::Integer(a), Value::Integer(b)) => Some(a.cmp(&b)),
        (Value::Float(a), Value::Float(b)) if !a.is_nan() && !b.is_nan() => Some(a.total_cmp(&b)),
        _ => None,
    }
}

fn value(x: Input<'_>, index: &[usize]) -> Value {
    Value::of(x.layout.dtype, get_broadcast(x, index))
}

/// Sets each element of `out` to what `element` makes of its index.
fn each(mut out: Output<'_>, element: impl Fn(&[usize]) -> u64) {
    let rank = out.layout.sizes.len();
    for_each_index(&out.layout.sizes, |index| set(&mut out, index, element(&index[..rank])));
}

pub(crate) fn compare(
    holds: fn(Option<Ordering>) -> bool,
    a: Input<'_>,
    b: Input<'_>,
    out: Output<'_>,
) {
    each(out, |index| holds(order(value(a, index), value(b, index))).into());
}

pub(crate) fn compare_with(
    holds: fn(Option<Ordering>) -> bool,
    x: Input<'_>,
    other: Scalar,
    out: Output<'_>,
) {
    let (other, dtype) = match (other, x.layout.dtype) {
        (Scalar::Float(value), dtype) => {
            (Value::Float(value), if dtype.is_float() { dtype } else { DType::F32 })
        }
        (_, dtype) => (Value::Integer(other.to_integer()), dtype),
    };
    let common = |value: Value| match dtype {
        DType::Bool => value,
        _ => Value::of(dtype, value.cast(dtype) & u64::MAX >> (64 - 8 * dtype.size())),
    };
    each(out, |index| holds(order(common(value(x, index)), common(other))).into());
}

pub(crate) fn logical(
    connective: impl Fn(bool, bool) -> bool,
    a: Input<'_>,
    b: Input<'_>,
    out: Output<'_>,
) {
    each(out, |index| connective(!value(a, index).is_zero(), !value(b, index).is_zero()).into());
}

pub(crate) fn select([condition, a, b]: [Input<'_>; 3], out: Output<'_>) {
    each(out, |index| {
        get_broadcast(if get_broadcast(condition, index) != 0 { a } else { b }, index)
    });
}

pub(crate) fn max_pool(
    x: Input<'_>,
    pooling: &Pooling,
    mut out: Output<'_>,
    mut indices: Option<Output<'_>>,
) {
    let (dtype, h) = (x.layout.dtype, x.layout.sizes.len() - 2);
    for_each_index(&out.layout.sizes, |index| {
        // The places of a window along one dim, from the first that is past the padding before it.
        let places = |dim: usize| {
            let start = (index[h + dim] * pooling.stride[dim]) as i64 - pooling.padding[dim] as i64;
            (0i64..)
                .map(move |tap| (tap, start + tap * pooling.dilation[dim] as i64))
                .skip_while(|&(_, place)| place < 0)
        };
        let inside = |dim: usize| {
            places(dim).take_while(move |&(tap, place)| {
                tap < pooling.kernel_size[dim] as i64 && place < x.layout.sizes[h + dim] as i64
            })
        };
        let flat = |row: i64, column: i64| row * x.layout.sizes[h + 1] as i64 + column;
        let first = |dim: usize| places(dim).next().map_or(0, |(_, place)| place);
        let (mut best, mut found) = (dtype.number().lowest(), flat(first(0), first(1)));
        for ((_, row), (_, column)) in
            inside(0).flat_map(|row| inside(1).map(move |column| (row, column)))
        {
            let mut from = *index;
            (from[h], from[h + 1]) = (row as usize, column as usize);
            let candidate = Value::of(dtype, get(x, &from));
            if order(candidate, candidate).is_none()
                || order(candidate, Value::of(dtype, best)) == Some(Ordering::Greater)
            {
                (best, found) = (get(x, &from), flat(row, column));
            }
        }
        set(&mut out, index, best);
        indices.iter_mut().for_each(|indices| set(indices, index, found as u64));
    });
}
