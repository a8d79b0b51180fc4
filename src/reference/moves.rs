//! The operators that only move elements.

use super::{for_each_index, get, get_broadcast, set};
use crate::dtype::DType;
use crate::tensor::{Input, MAX_RANK, Output};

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

pub(crate) fn flip(x: Input<'_>, flipped: u32, mut out: Output<'_>) {
    for_each_index(&out.layout.sizes, |to| {
        let mut from = *to;
        for (dim, size) in
            x.layout.sizes.iter().enumerate().filter(|(dim, _)| flipped >> dim & 1 == 1)
        {
            from[dim] = size - 1 - to[dim];
        }
        set(&mut out, to, get(x, &from));
    });
}

pub(crate) fn cat<'a>(inputs: impl Iterator<Item = Input<'a>>, dim: usize, mut out: Output<'_>) {
    let mut before = 0;
    for x in inputs {
        for_each_index(&x.layout.sizes, |from| {
            let mut to = *from;
            to[dim] += before;
            set(&mut out, &to, get(x, from));
        });
        before += x.layout.sizes[dim];
    }
}

pub(crate) fn pad(x: Input<'_>, pad: &[isize], element: u64, mut out: Output<'_>) {
    let sizes = x.layout.sizes;
    for_each_index(&out.layout.sizes, |to| {
        let mut from = *to;
        for (dim, pair) in (0..sizes.len()).rev().zip(pad.chunks(2)) {
            from[dim] = to[dim].wrapping_add_signed(-pair[0]);
        }
        let is_inside = sizes.iter().zip(from).all(|(&size, index)| index < size);
        set(&mut out, to, if is_inside { get(x, &from) } else { element });
    });
}

/// Moves elements by `flat` places in logical order, and by `shifts` along each dim.
pub(crate) fn roll(x: Input<'_>, flat: usize, shifts: &[usize], mut out: Output<'_>) {
    let mut position = flat;
    for_each_index(&x.layout.sizes, |from| {
        let (mut to, mut rest) = ([0; MAX_RANK], position);
        for (dim, size) in x.layout.sizes.iter().enumerate().rev() {
            (to[dim], rest) = ((rest + shifts[dim]) % size, rest / size);
        }
        set(&mut out, &to, get(x, from));
        position += 1;
    });
}

/// In `out`, dim `dim` of `x` has become `index_dims` dims, which index `indices`.
pub(crate) fn gather(
    x: Input<'_>,
    dim: usize,
    indices: Input<'_>,
    index_dims: usize,
    mut out: Output<'_>,
) {
    for_each_index(&out.layout.sizes, |to| {
        let mut from = *to;
        from[dim] =
            get_broadcast(indices, &to[dim..dim + index_dims.max(indices.layout.sizes.len())])
                as usize;
        (dim + 1..x.layout.sizes.len()).for_each(|later| from[later] = to[later + index_dims - 1]);
        set(&mut out, to, get(x, &from));
    });
}

pub(crate) fn upsample(x: Input<'_>, ratios: [f32; 2], mut out: Output<'_>) {
    let sizes = out.layout.sizes;
    for_each_index(&sizes, |to| {
        let mut from = *to;
        for (dim, ratio) in (sizes.len() - 2..).zip(ratios) {
            let size = x.layout.sizes[dim];
            let nearest = ((to[dim] as f32 * ratio).floor() as usize).min(size - 1);
            from[dim] = if [size, 2 * size].contains(&sizes[dim]) {
                to[dim] / (sizes[dim] / size)
            } else {
                nearest
            };
        }
        set(&mut out, to, get(x, &from));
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
