//! Kernels that compute each element from those at the same place in their inputs.
//!
//! They all work on *groups* of as many elements as a vector has bytes, so that even a result of
//! one byte an element fills a vector. [`each_group`] walks the rows, and deals with broadcasting.

pub(crate) mod casts;
mod doubles;
mod integers;
mod masks;
pub(crate) mod order;
mod parts;
pub(super) mod pixels;
mod plain;
pub(crate) mod singles;
pub(crate) mod sparse;

use super::with_width;
use crate::memory::MAX_GROUP_BYTES;
use crate::vector::Simd;
use crate::{Elementwise, Float, Map, Number, Operand, Out, Source, Stores, Target, Width};

/// Shorter rows with ragged ends have too few whole cache lines to gain from streaming.
const STREAMED_ROW: usize = 4096;

pub(super) fn map<S: Simd>(s: S, operation: &Elementwise, rows: Map<'_>) {
    match *operation {
        Elementwise::Select(width) if rows.inputs[0].broadcast => {
            masks::select_rows(s, width, rows)
        }
        _ => parts::compute_in_parts(s, operation, rows),
    }
}

/// Rows that are to be streamed must be whole groups, and need a fence afterwards.
fn compute<S: Simd>(s: S, operation: &Elementwise, rows: Map<'_>) {
    if rows.len < S::BYTES {
        if let (1, &Elementwise::Cast { from, to }) = (rows.len, operation)
            && let Some(cast) = sparse::loop_for(from, to)
        {
            return cast(rows);
        }
        return match rows.len >= <S::Narrow as Simd>::BYTES {
            true => compute(s.narrow(), operation, rows),
            false => padded(operation, rows, <S::Narrow as Simd>::BYTES, &|rows| {
                compute(s.narrow(), operation, rows)
            }),
        };
    }
    // A mask of bytes is one store for each load or two. With whole cache lines it is up to half
    // slower on Zen 4, depending on where the tensors lie.
    macro_rules! mask {
        ($kernel:ident, $width:expr, $($argument:expr),+) => {
            with_width!($width, match const { W == 1 } && s.runs_in_halves() {
                true => masks::$kernel::<_, W>(s.narrow(), $($argument),+),
                false => masks::$kernel::<_, W>(s, $($argument),+),
            })
        };
    }
    match *operation {
        // Choosing between one and zero costs less than rounding or widening an `f32`.
        Elementwise::Cast { from: Number::Bool, to: Number::Float(float) }
            if float != Float::F32 =>
        {
            let numbers = [float.one(), 0].map(u64::to_le_bytes);
            let [one, zero] =
                numbers.each_ref().map(|bytes| Operand { broadcast: true, ..Operand::row(bytes) });
            let rows = Map { inputs: [rows.inputs[0], one, zero], ..rows };
            with_width!(float.width(), masks::select::<S, W>(s, rows))
        }
        Elementwise::Cast { from, to } if doubles::takes(from, to) => {
            doubles::cast(s, from, to, rows)
        }
        Elementwise::Cast { from, to } if !from.is_float() && !to.is_float() => {
            integers::cast(s, from, to, rows)
        }
        Elementwise::Cast { from, to } => casts::cast(&casts::Vectors(s), from, to, false, rows),
        Elementwise::Convert { from, to } => casts::cast(&casts::Vectors(s), from, to, true, rows),
        Elementwise::InRanges(width, ranges) => {
            mask!(in_ranges, width, ranges, rows)
        }
        Elementwise::Compare { number, relation, negated } => {
            mask!(compare, number.width(), number, relation, negated, rows)
        }
        Elementwise::Logical { number, either } => {
            mask!(logical, number.width(), number, either, rows)
        }
        Elementwise::Select(width) => with_width!(width, masks::select::<S, W>(s, rows)),
    }
}

/// Runs `kernel` on copies of rows that are shorter than a `group`, made as long as one.
#[inline(never)]
fn padded(operation: &Elementwise, mut rows: Map<'_>, group: usize, kernel: &dyn Fn(Map<'_>)) {
    let ((sizes, out_size), len) = (operation.sizes(), rows.len);
    let (mut copies, mut results) = ([[0; MAX_GROUP_BYTES / 2]; 3], [0; MAX_GROUP_BYTES / 2]);
    for row in 0..rows.rows.len {
        let mut inputs = rows.inputs;
        for ((input, copy), size) in
            inputs.iter_mut().zip(&mut copies).zip(sizes).filter(|input| input.1 > 0)
        {
            let bytes = input.get(row, len, size);
            copy[..bytes.len()].copy_from_slice(bytes);
            *input = Operand { source: Source::new(copy), start: 0, step: 0, ..*input };
        }
        kernel(Map::row(inputs, Target::new(&mut results), group));
        rows.out(row, out_size).copy_from(&results[..len * out_size]);
    }
}

impl Map<'_> {
    /// The output row at `index`, of elements of `size` bytes.
    #[inline(always)]
    pub(crate) fn out(&mut self, index: usize, size: usize) -> &mut Out {
        let at = self.start.wrapping_add_signed(self.rows.target.wrapping_mul(index as isize));
        self.target.bytes(at, self.len * size)
    }
}

/// Calls `body` with each group of the first `N` inputs and of the output, whose elements have
/// these sizes. Rows are at least a group long.
#[inline(always)]
fn each_group<S: Simd, const N: usize>(
    s: S,
    map: Map<'_>,
    sizes: ([usize; N], usize),
    mut body: impl FnMut([&[u8]; N], Stores, &mut Out),
) {
    let stores = map.stores;
    map.for_each_group(
        sizes,
        S::BYTES,
        #[inline(always)]
        |element, room| {
            let width = Width::of(element.len()).expect("an element has a width");
            let v = s.splat(width.repeat(width.read(element)));
            for out in room.chunks_exact(S::BYTES) {
                s.store(v, out);
            }
        },
        #[inline(always)]
        |groups, out| body(groups, stores, out),
    );
}
