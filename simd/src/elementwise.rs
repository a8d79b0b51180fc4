//! The arguments of the kernels that work element by element.

use crate::{Axis, Float, Number, Source, Stores, Target, Width};

/// What to compute of each element. A bool that comes out is 0 or 1, and a NaN is the positive
/// quiet one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Elementwise {
    /// `x` as another kind of number, which is not bool. Integers wrap. Floats round to nearest
    /// even, or to an integer are truncated and saturate.
    Cast { from: Number, to: Number },
    /// `x * scale + bias` in `f32`, rounded to nearest even as another kind of number.
    Convert { from: Number, to: Number },
    /// Whether `x`, as bits, lies in some ranges.
    InRanges(Width, Ranges),
    /// Whether `a` and `b` are so related, or with `negated` whether they are not.
    Compare { number: Number, relation: Relation, negated: bool },
    /// Whether both `a` and `b` are not zero, or with `either` whether one is.
    Logical { number: Number, either: bool },
    /// `a` where `condition`, a bool, is true, and elsewhere `b`.
    Select(Width),
}

impl Elementwise {
    /// The size of an element of each input, or zero past the last, and then of the output.
    #[inline]
    pub fn sizes(&self) -> ([usize; 3], usize) {
        let size = |number: Number| number.width().bytes();
        match *self {
            Self::Cast { from, to } => ([size(from), 0, 0], size(to)),
            Self::Convert { from, to } => ([size(from), 4, 4], size(to)),
            Self::InRanges(width, _) => ([width.bytes(), 0, 0], 1),
            Self::Compare { number, .. } | Self::Logical { number, .. } => {
                ([size(number), size(number), 0], 1)
            }
            Self::Select(width) => ([1, width.bytes(), width.bytes()], width.bytes()),
        }
    }
}

/// How two numbers may be related. A NaN is related to nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Relation {
    Equal,
    Less,
    LessOrEqual,
}

/// Two ranges of bit patterns, which may wrap round. Any comparison with a constant is this test:
/// the floats above -1, say, are those from +0 to infinity and those from -0 to just before -1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ranges {
    /// The first and the last pattern of each.
    pub bounds: [[u64; 2]; 2],
    /// Whether the result is true outside of the ranges instead.
    pub negated: bool,
}

impl Ranges {
    /// The numbers that are not zero.
    pub const fn nonzero(number: Number) -> Self {
        let other = if let Number::Float(float) = number { float.width().sign_bit() } else { 0 };
        Self { bounds: [[0, 0], [other, other]], negated: true }
    }
}

/// An input of a [`Map`]: rows that are evenly spaced.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a> {
    /// The memory that holds them.
    pub source: Source<'a>,
    /// The offset of the first row.
    pub start: usize,
    /// The bytes from one row's start to the next.
    pub step: isize,
    /// Whether a row is one element, which stands for all.
    pub broadcast: bool,
}

impl<'a> Operand<'a> {
    /// A single row.
    pub fn row(bytes: &'a [u8]) -> Self {
        Self { source: Source::new(bytes), start: 0, step: 0, broadcast: false }
    }

    /// The rows from number `index` on, without their first `skipped` bytes.
    pub(crate) fn from(self, index: usize, skipped: usize) -> Self {
        let row = self.start.wrapping_add_signed(self.step.wrapping_mul(index as isize));
        Self { start: row + if self.broadcast { 0 } else { skipped }, ..self }
    }

    /// The bytes of row `index`, which stands for `len` elements of `size` bytes.
    #[inline(always)]
    pub(crate) fn get(self, index: usize, len: usize, size: usize) -> &'a [u8] {
        let at = self.start.wrapping_add_signed(self.step.wrapping_mul(index as isize));
        self.source.bytes(at, if self.broadcast { size } else { len * size })
    }
}

/// Rows of an output, and those of the inputs that they are computed from.
#[derive(Debug)]
pub struct Map<'a> {
    /// As many as the operation takes; the others are ignored.
    pub inputs: [Operand<'a>; 3],
    /// The memory that holds the output.
    pub target: Target<'a>,
    /// The offset of its first row.
    pub start: usize,
    /// The number of rows, and their spacing in the target.
    pub rows: Axis,
    /// The elements in a row.
    pub len: usize,
    /// How to write.
    pub stores: Stores,
    /// Whether the call is too large for any cache. Kernels take this as a hint.
    pub is_cold: bool,
}

impl<'a> Map<'a> {
    /// A single row of `len` elements, from the start of `target` and through the cache.
    #[inline]
    pub fn row(inputs: [Operand<'a>; 3], target: Target<'a>, len: usize) -> Self {
        let (rows, stores) = (Axis::ONCE, Stores::Cached);
        Self { inputs, target, start: 0, rows, len, stores, is_cold: false }
    }
}

/// The most rows that one round of shuffles makes pixels of, or takes them apart into.
pub const MAX_CHANNELS: usize = 4;

/// The most planes that are made into pixels, in two rounds.
pub const MAX_PLANES: usize = MAX_CHANNELS * MAX_CHANNELS;

/// Rows of floats, each of which stands for one byte of every pixel in a row of pixels.
#[derive(Clone, Copy, Debug)]
pub struct Planes<'a> {
    /// Any but `f64`.
    pub float: Float,
    /// Where each plane's row starts, from the position on its side.
    pub offsets: &'a [isize],
    /// One for each plane.
    pub channels: &'a [Channel],
    /// The bytes in a pixel.
    pub pixel: usize,
    /// The pixels in a row, at least as many as a vector has bytes. To make pixels, as many as two
    /// blocks have are enough.
    pub len: usize,
}

impl Planes<'_> {
    /// The sizes of the pixels that planes can become: a few channels, perhaps upscaled.
    pub const PIXELS: [usize; 8] = [2, 3, 4, 6, 8, 9, 12, 16];
}

/// A row of pixels of bytes, some of whose channels become floats.
#[derive(Clone, Copy, Debug)]
pub struct PixelRow<'a> {
    /// Any but `f64`.
    pub float: Float,
    /// At most [`MAX_CHANNELS`], which lie within the first `step` bytes of a pixel.
    pub channels: &'a [Channel],
    /// Where each channel's row of floats starts, from the position in the target. Without those,
    /// the floats of a pixel are adjacent, and in the order of the `channels`.
    pub planes: Option<&'a [isize]>,
    /// From one pixel to the next, in either direction. It is at most [`MAX_CHANNELS`] bytes.
    pub step: isize,
    /// The pixels in the row, at least half as many as a vector has bytes.
    pub len: usize,
}

/// How a channel is converted, as by [`Elementwise::Convert`].
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Channel {
    /// Its byte within a pixel.
    pub place: usize,
    pub scale: f32,
    pub bias: f32,
}
