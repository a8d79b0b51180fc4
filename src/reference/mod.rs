//! The scalar backend: each operator's definition, as a naive loop on logical indices.
//!
//! It shares no logic with the plans or the kernels, which are tested against it.

mod casts;
mod masks;
mod moves;
mod random;
mod reduce;

pub(crate) use casts::{convert, copy, image_to_tensor, tensor_to_image};
pub(crate) use masks::*;
pub(crate) use moves::*;
pub(crate) use random::{multinomial, random};
pub(crate) use reduce::reduce;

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

/// The bits of the element that broadcasting puts at `index`.
fn get_broadcast(x: Input<'_>, index: &[usize]) -> u64 {
    let (sizes, mut own) = (x.layout.sizes, [0; MAX_RANK]);
    for (dim, &i) in index[index.len() - sizes.len()..].iter().enumerate() {
        own[dim] = if sizes[dim] == 1 { 0 } else { i };
    }
    get(x, &own)
}

fn set(out: &mut Output<'_>, index: &[usize], bits: u64) {
    let (at, bytes) = (offset(out.layout, index), bits.to_le_bytes());
    match out.layout.dtype.size() {
        1 => out.target.bytes(at, 1).copy_from(&bytes[..1]),
        2 => out.target.bytes(at, 2).copy_from(&bytes[..2]),
        4 => out.target.bytes(at, 4).copy_from(&bytes[..4]),
        _ => out.target.bytes(at, 8).copy_from(&bytes),
    }
}

pub(crate) fn fill(element: u64, mut out: Output<'_>) {
    for_each_index(&out.layout.sizes, |index| set(&mut out, index, element));
}
