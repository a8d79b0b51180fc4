//! Converts between floats and pixels of interleaved bytes.
//!
//! A few channels go from memory to memory through registers alone. With many planes, and with the
//! widest vectors, a row goes in *strips* of a few hundred pixels instead. Each plane's bytes of a
//! strip lie side by side on the stack, between the shuffles and the arithmetic. A strip is so
//! short that the CPU overlaps those two with each other and with the wait for memory, yet it reads
//! or writes several cache lines of a plane in a row, which the hardware's prefetchers need.

mod to_floats;
mod to_pixels;
mod to_planes;

pub(crate) use to_floats::to_floats;
pub(crate) use to_pixels::to_pixels;
pub(crate) use to_planes::to_planes;

use crate::vector::Simd;
use crate::{Stores, Transfer};

/// The pixels in a strip.
const STRIP: usize = 256;

/// Evaluates `body` with the constant `FLOAT` as this kind of number.
macro_rules! with_float {
    ($float:expr, $body:expr) => {
        with_float!($float, $body, F16 Bf16 F32)
    };
    ($float:expr, $body:expr, $($kind:ident)+) => {
        match $float {
            $(Float::$kind => {
                const FLOAT: Number = Number::Float(Float::$kind);
                $body
            })+
            Float::F64 => panic!("planes of f64"),
        }
    };
}
use with_float;

/// The stores for rows of `len` items of `size` bytes, at these `offsets` in the target. Only rows
/// of whole groups can stream, since a last group that is moved back would write some bytes twice.
#[inline(always)]
fn stores_for<S: Simd>(
    transfer: &Transfer<'_>,
    offsets: &[isize],
    len: usize,
    size: usize,
) -> Stores {
    let streams = const { S::STREAMS }
        && len.is_multiple_of(S::BYTES)
        && transfer.streams_whole_lines(offsets, len * size);
    if streams { Stores::Streaming } else { Stores::Cached }
}

/// The first pixel of each strip of a row, and its groups of as many pixels as a vector has bytes.
/// The last group may reach past the row, and is then to be moved back.
#[inline(always)]
fn strips<S: Simd>(len: usize) -> impl Iterator<Item = (usize, usize)> {
    let groups = move |first: usize| (len - first).div_ceil(S::BYTES).min(STRIP / S::BYTES);
    (0..len.div_ceil(STRIP)).map(move |strip| (strip * STRIP, groups(strip * STRIP)))
}
