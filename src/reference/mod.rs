//! The scalar backend: each operator's definition, as a naive loop on logical indices.
//!
//! It shares no logic with the plans or the kernels, which are tested against it.

mod random;

use half::{bf16, f16};
pub(crate) use random::random;

use crate::dtype::DType;
use crate::tensor::{Input, Layout, MAX_RANK, Output};

type Index = [usize; MAX_RANK];

/// Calls `visit` with every index within `sizes`, in row-major order.
fn for_each_index(sizes: &[usize], mut visit: impl FnMut(&Index)) {
    let mut index = [0; MAX_RANK];
    for _ in 0..sizes.iter().product() {
        visit(&index);
        for dim in (0..sizes.len()).rev() {
            index[dim] += 1;
            if index[dim] < sizes[dim] {
                break;
            }
            index[dim] = 0;
        }
    }
}

fn offset(layout: &Layout, index: &[usize]) -> usize {
    let elements: isize =
        index.iter().zip(layout.strides()).map(|(&i, stride)| i as isize * stride).sum();
    layout.origin.wrapping_add_signed(elements * layout.dtype.size() as isize)
}

/// The bits of an element.
fn get(x: Input<'_>, index: &[usize]) -> u64 {
    let bytes = x.source.bytes(offset(x.layout, index), x.layout.dtype.size());
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

fn set(out: &mut Output<'_>, index: &[usize], bits: u64) {
    let (at, bytes) = (offset(out.layout, index), bits.to_le_bytes());
    match out.layout.dtype.size() {
        1 => out.target.bytes(at, 1).copy_from_slice(&bytes[..1]),
        2 => out.target.bytes(at, 2).copy_from_slice(&bytes[..2]),
        4 => out.target.bytes(at, 4).copy_from_slice(&bytes[..4]),
        _ => out.target.bytes(at, 8).copy_from_slice(&bytes),
    }
}

pub(crate) fn fill(element: u64, mut out: Output<'_>) {
    for_each_index(&out.layout.sizes, |index| set(&mut out, index, element));
}

/// The four shuffles. With `block_first`, channels are in ONNX's DCR order.
pub(crate) fn shuffle(
    x: Input<'_>,
    r: usize,
    block_first: bool,
    to_space: bool,
    mut out: Output<'_>,
) {
    let wide = if to_space { out.layout.sizes } else { x.layout.sizes };
    let [c, h, w] = [wide.len() - 3, wide.len() - 2, wide.len() - 1];
    for_each_index(&wide, |pixel| {
        let (mut deep, place) = (*pixel, pixel[h] % r * r + pixel[w] % r);
        deep[c] = if block_first { place * wide[c] + pixel[c] } else { pixel[c] * r * r + place };
        (deep[h], deep[w]) = (pixel[h] / r, pixel[w] / r);
        let (from, to) = if to_space { (&deep, pixel) } else { (pixel, &deep) };
        set(&mut out, to, get(x, from));
    });
}

pub(crate) fn permute(x: Input<'_>, dims: &[usize], mut out: Output<'_>) {
    for_each_index(&out.layout.sizes, |to| {
        let mut from = [0; MAX_RANK];
        dims.iter().zip(to).for_each(|(&dim, &i)| from[dim] = i);
        set(&mut out, to, get(x, &from));
    });
}

/// What a reduction asks of the elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Test {
    Any,
    All,
    AllFinite,
}

/// Floats are told by their bits, since a CPU that flushes subnormals compares them equal to zero.
fn is_zero(dtype: DType, bits: u64) -> bool {
    let negative_zero = 1 << (8 * dtype.size() - 1);
    bits == 0 || (dtype.is_float() && bits == negative_zero)
}

fn is_finite(dtype: DType, bits: u64) -> bool {
    match dtype {
        DType::F16 => f16::from_bits(bits as u16).is_finite(),
        DType::BF16 => bf16::from_bits(bits as u16).is_finite(),
        DType::F32 => f32::from_bits(bits as u32).is_finite(),
        DType::F64 => f64::from_bits(bits).is_finite(),
        _ => true,
    }
}

/// Bit `d` of `reduced` is set if dim `d` is reduced.
pub(crate) fn reduce(test: Test, x: Input<'_>, reduced: u32, mut out: Output<'_>) {
    let (dtype, rank) = (x.layout.dtype, x.layout.sizes.len());
    let keepdim = out.layout.sizes.len() == rank;
    fill((test != Test::Any).into(), out.reborrow());
    for_each_index(&x.layout.sizes, |from| {
        let bits = get(x, from);
        let decides = match test {
            Test::Any => !is_zero(dtype, bits),
            Test::All => is_zero(dtype, bits),
            Test::AllFinite => !is_finite(dtype, bits),
        };
        if decides {
            let mut to = [0; MAX_RANK];
            for (place, dim) in (0..rank).filter(|dim| reduced >> dim & 1 == 0).enumerate() {
                to[if keepdim { dim } else { place }] = from[dim];
            }
            set(&mut out, &to, (test == Test::Any).into());
        }
    });
}

/// The values of an i32 or i64 tensor of rank 0 or 1.
pub(crate) fn counts(counts: Input<'_>) -> impl Iterator<Item = i64> {
    (0..counts.layout.numel).map(move |i| match counts.layout.dtype {
        DType::I32 => (get(counts, &[i]) as i32).into(),
        _ => get(counts, &[i]) as i64,
    })
}

pub(crate) fn repeat_indices(repeats: Input<'_>, mut out: Output<'_>) {
    let mut next = 0;
    for (index, count) in (0..).zip(counts(repeats)) {
        for _ in 0..count {
            set(&mut out, &[next], index);
            next += 1;
        }
    }
}

pub(crate) fn repeat_values(
    x: Input<'_>,
    mut counts: impl Iterator<Item = i64>,
    dim: Option<usize>,
    mut out: Output<'_>,
) {
    let mut next = 0;
    let Some(dim) = dim else {
        return for_each_index(&x.layout.sizes, |from| {
            for _ in 0..counts.next().unwrap_or(0) {
                set(&mut out, &[next], get(x, from));
                next += 1;
            }
        });
    };
    let mut slice = x.layout.sizes;
    slice.as_mut()[dim] = 1;
    for (index, count) in (0..x.layout.sizes[dim]).zip(counts) {
        for _ in 0..count {
            for_each_index(&slice, |within| {
                let (mut from, mut to) = (*within, *within);
                (from[dim], to[dim]) = (index, next);
                set(&mut out, &to, get(x, &from));
            });
            next += 1;
        }
    }
}
