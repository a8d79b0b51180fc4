//! Draws an index from each row of weights, with one uniform number and about one read of the row.
//!
//! `docs/random.md` defines the mapping. Kernels weigh and sample *segments* of up to 512 weights.
//! Rows of one segment go to the kernel many at a time. A longer row is cut into parts, of which
//! the uniform number picks one, until a single segment is left.

use std::ops::Range;

use laneops_simd::{
    Distribution, Draw, Elementwise, Float, Map, Number, Operand, Out, SUM_LANES, Scratch,
    Segments, Stores, Target, is_positive_and_finite, pick,
};

use super::Engine;
use super::copy::copy_piece;
use super::random::Values;
use super::staging::pack;
use crate::generator::Generator;
use crate::plan::NestBuf;
use crate::tensor::Input;

/// Rows of up to this many weights are sampled side by side, in the lanes of vectors.
const SHORT_ROW: usize = 64;

/// The most weights in a segment.
const SEGMENT: usize = 512;

/// The most parts that a range of weights is cut into. Each is a whole number of segments.
const MAX_PARTS: usize = 256;

/// The most weights that one kernel call takes.
const BATCH: usize = 8 * SEGMENT;

/// Fills `units` with the uniform `f64`s of `generator` from index `first` on.
pub(crate) fn units(engine: Engine<'_>, generator: &Generator, first: usize, units: &mut [u64]) {
    let draw = &Draw::Floats(Distribution::Uniform, Float::F64, None);
    Values { kernels: engine.kernels, draw, generator, size: 8 }
        .write(first, Out::new(bytemuck::cast_slice_mut(units)));
}

/// Samples the rows of a tensor of weights. Each method fails if one of its rows is not valid.
pub(crate) struct Sampler<'a> {
    engine: Engine<'a>,
    weights: Input<'a>,
    /// The length of a row.
    len: usize,
    /// The bytes from one row to the next, and from one weight to the next.
    steps: [isize; 2],
    packed: &'a mut [u8],
    singles: &'a mut [u8],
}

/// Lends `work` a sampler for the last dim of `weights`.
pub(crate) fn with_sampler<R>(
    engine: Engine<'_>,
    weights: Input<'_>,
    work: impl FnOnce(&mut Sampler<'_>) -> R,
) -> R {
    let [mut packed, mut singles] = [Scratch::<{ 4 * BATCH }>::UNINIT; 2];
    let (layout, last) = (weights.layout, weights.layout.sizes.len() - 1);
    let (len, steps) = (layout.sizes[last], [layout.step(0), layout.step(last)]);
    let most = BATCH.min(layout.numel + SUM_LANES * len.min(SHORT_ROW));
    let packed = packed.zeroed(if layout.contiguous && len > SHORT_ROW { 0 } else { 4 * most });
    let singles = singles.zeroed(if layout.dtype.number() == Number::F32 { 0 } else { 4 * most });
    engine.note("sample", Stores::Cached, &(len, steps));
    work(&mut Sampler { engine, weights, len, steps, packed, singles })
}

impl Sampler<'_> {
    /// Replaces the bits of a uniform `f64` for each row, from the `first` on, by its index.
    pub(crate) fn sample(&mut self, first: usize, draws: &mut [u64]) -> Option<()> {
        if self.len <= SHORT_ROW {
            return self.sample_side_by_side(first, draws);
        }
        let rows_at_once = if self.len <= SEGMENT { BATCH / self.len } else { 1 };
        for (row, draws) in (first..).step_by(rows_at_once).zip(draws.chunks_mut(rows_at_once)) {
            let mut columns = 0..self.len;
            while columns.len() > SEGMENT {
                columns = self.pick_part(row, columns, &mut draws[0])?;
            }
            let (kernels, len) = (self.engine.kernels, columns.len());
            let weights = self.read(row..row + draws.len(), &columns);
            kernels.sample(Segments { weights, len }, draws).then_some(())?;
            draws[0] += columns.start as u64;
        }
        Some(())
    }

    fn sample_side_by_side(&mut self, first: usize, draws: &mut [u64]) -> Option<()> {
        let (Input { layout, source, .. }, [row_step, step]) = (self.weights, self.steps);
        let (size, rows_at_once) = (layout.dtype.size(), BATCH / self.len / SUM_LANES * SUM_LANES);
        for (row, draws) in (first..).step_by(rows_at_once).zip(draws.chunks_mut(rows_at_once)) {
            // The lanes past the last row hold zeros, or valid weights of an earlier batch.
            let len = draws.len().next_multiple_of(SUM_LANES);
            let mut nest =
                NestBuf::at(layout.origin.wrapping_add_signed(row as isize * row_step), 0);
            nest.push(draws.len(), row_step, size as isize);
            nest.push(self.len, step, (len * size) as isize);
            let columns = &mut self.packed[..self.len * len * size];
            copy_piece(self.engine, source, Target::new(columns), &nest, size);
            let weights = as_singles(self.engine, layout.dtype.number(), columns, self.singles);
            self.engine
                .kernels
                .sample_side_by_side(Segments { weights, len }, draws)
                .then_some(())?;
        }
        Some(())
    }

    /// Only checks some rows. It overwrites `totals`, which has an entry for each.
    pub(crate) fn check(&mut self, first: usize, totals: &mut [u64]) -> Option<()> {
        if self.len > SEGMENT {
            // Drawing costs little beside weighing a long row.
            totals.fill(0);
            return self.sample(first, totals);
        }
        let (kernels, len, totals) =
            (self.engine.kernels, self.len, bytemuck::cast_slice_mut(totals));
        for (row, totals) in (first..).step_by(BATCH / len).zip(totals.chunks_mut(BATCH / len)) {
            let weights = self.read(row..row + totals.len(), &(0..len));
            kernels.weigh(Segments { weights, len }, totals).then_some(())?;
        }
        totals.iter().all(|&total| is_positive_and_finite(total)).then_some(())
    }

    /// Cuts some `columns` of a row into parts, and picks one by the uniform number in `draw`. That
    /// becomes a uniform number within the part.
    fn pick_part(
        &mut self,
        row: usize,
        columns: Range<usize>,
        draw: &mut u64,
    ) -> Option<Range<usize>> {
        let part = columns.len().div_ceil(MAX_PARTS).next_multiple_of(SEGMENT);
        let totals = &mut [0.0; MAX_PARTS][..columns.len().div_ceil(part)];
        let (kernels, mut index, mut filled) = (self.engine.kernels, 0, 0);
        for start in columns.clone().step_by(BATCH) {
            let batch = start..columns.end.min(start + BATCH);
            let sums = &mut [0.0; BATCH / SEGMENT][..batch.len().div_ceil(SEGMENT)];
            let weights = self.read(row..row + 1, &batch);
            kernels.weigh(Segments { weights, len: SEGMENT }, sums).then_some(())?;
            for &mut sum in sums {
                totals[index] += sum;
                filled += SEGMENT;
                if filled == part {
                    (index, filled) = (index + 1, 0);
                }
            }
        }
        let total = Some(totals.iter().sum()).filter(|&total| is_positive_and_finite(total))?;
        let (index, rest) = pick(totals.iter().copied(), f64::from_bits(*draw) * total);
        *draw = (rest / totals[index]).to_bits();
        let start = columns.start + index * part;
        Some(start..columns.end.min(start + part))
    }

    /// Up to a [`BATCH`] of weights, side by side as `f32`s.
    fn read(&mut self, rows: Range<usize>, columns: &Range<usize>) -> &[u8] {
        let (layout, [row_step, step]) = (self.weights.layout, self.steps);
        let offset = rows.start as isize * row_step + columns.start as isize * step;
        let mut nest = NestBuf::at(layout.origin.wrapping_add_signed(offset), 0);
        nest.push(columns.len(), step, 0);
        nest.push(rows.len(), row_step, 0);
        let bytes = pack(self.engine, self.weights.source, nest, layout.dtype.size(), self.packed);
        as_singles(self.engine, layout.dtype.number(), bytes, self.singles)
    }
}

/// Some floats as `f32`s: themselves, or else their values in `scratch`.
fn as_singles<'a>(
    engine: Engine<'_>,
    from: Number,
    bytes: &'a [u8],
    scratch: &'a mut [u8],
) -> &'a [u8] {
    if from == Number::F32 {
        return bytes;
    }
    let (inputs, len) = ([Operand::row(bytes); 3], bytes.len() / from.width().bytes());
    let map = Map::row(inputs, Target::new(scratch), len);
    engine.kernels.map(&Elementwise::Cast { from, to: Number::F32 }, map);
    &scratch[..4 * len]
}
