//! Max pooling of any layout and window, a tile of the output at a time.
//!
//! The [planes](crate::plan::pool::planes) of a batch of taps are copied to scratch memory, with the lowest
//! value in place of padding. Each tap is then just an offset, so the kernel sees one long row.

use std::ops::Range;

use arrayvec::ArrayVec;
use laneops_simd::{MAX_TAPS, MAXIMA_STEP, Maxima, NO_TAP, Out, Scratch, Source, Stores, Target};

use super::four_dims;
use crate::execute::Engine;
use crate::execute::copy::copy_piece;
use crate::plan::NestBuf;
use crate::plan::pool::planes::{BATCH_BYTES, PLANE_BYTES, PoolPlan};
use crate::plan::pool::{Dims, Sliding};
use crate::tensor::{Input, Layout, Output};

/// Some indices along each dim of `[N, C, H, W]`.
type Ranges = [Range<usize>; 4];

/// Not inlined, so that other calls have no planes on their stack.
#[inline(never)]
pub(super) fn max_pool(
    engine: Engine<'_>,
    x: Input<'_>,
    window: [Sliding; 2],
    first_row: usize,
    mut out: Output<'_>,
    mut indices: Option<Output<'_>>,
) {
    let (number, size) = (x.layout.dtype.number(), x.layout.dtype.size());
    let (Dims { sizes, steps }, out_sizes) = (four_dims(x.layout), four_dims(out.layout).sizes);
    let channels_last = steps[1] == size as isize && sizes[1] * size >= 16;
    let plan = &PoolPlan::new(out_sizes, size, channels_last, window);
    engine.note("max pool", Stores::Cached, plan);

    let mut planes = Scratch::<{ BATCH_BYTES + MAXIMA_STEP }>::UNINIT;
    let [mut values, mut taps] = [Scratch::<PLANE_BYTES>::UNINIT; 2];
    let plane = plan.plane() * size;
    let planes = planes.zeroed(plan.batch[0].planes * plan.batch[1].planes * plane + MAXIMA_STEP);
    let values = values.zeroed(plane.next_multiple_of(MAXIMA_STEP));
    let taps = taps.zeroed(if indices.is_some() { values.len() } else { 0 });
    let lowest = number.width().repeat(number.lowest());

    let counts: [usize; 4] = std::array::from_fn(|dim| out_sizes[dim].div_ceil(plan.tile[dim]));
    for mut rest in 0..counts.iter().product() {
        let (mut ranges, mut packed, mut plane) = (Ranges::default(), [0; 4], size);
        for dim in plan.order {
            let first = rest % counts[dim] * plan.tile[dim];
            (ranges[dim], packed[dim]) = (first..out_sizes[dim].min(first + plan.tile[dim]), plane);
            (rest, plane) = (rest / counts[dim], plane * (ranges[dim].len() + plan.halo[dim]));
        }
        ranges[2] = ranges[2].start + first_row..ranges[2].end + first_row;
        let tile = Tile { x, sizes, steps, window, plan, first_row, ranges, packed, plane, lowest };
        let last: usize = (0..4).map(|dim| (tile.ranges[dim].len() - 1) * packed[dim]).sum();
        let values = &mut values[..(last + size).next_multiple_of(MAXIMA_STEP)];
        engine.kernels.fill(Out::new(values), lowest, Stores::Cached);
        for (number_of_batch, batch) in tile.batches().enumerate() {
            tile.copy_planes(engine, &batch, planes);
            let offsets = &tile.offsets(&batch);
            engine
                .kernels
                .fold_maxima(number, Maxima { candidates: planes, offsets, values, taps });
            if let Some(indices) = &mut indices {
                tile.write_indices(&batch, taps, number_of_batch == 0, indices);
            }
        }
        let nest = &tile.to_output(out.layout);
        copy_piece(engine, Source::new(values), out.target.reborrow(), nest, size);
    }
}

/// A box of the output, and the input that it comes from.
struct Tile<'a> {
    x: Input<'a>,
    /// Of the input.
    sizes: [usize; 4],
    steps: [isize; 4],
    window: [Sliding; 2],
    plan: &'a PoolPlan,
    first_row: usize,
    ranges: Ranges,
    /// The steps within a plane, and from one plane to the next.
    packed: [usize; 4],
    plane: usize,
    /// What stands for padding.
    lowest: u64,
}

/// Some rows and columns of the window.
type Taps = [Range<usize>; 2];

impl Tile<'_> {
    /// The taps that are not all padding, in order. If none is left, one batch is empty.
    fn batches(&self) -> impl Iterator<Item = Taps> {
        let along = |dim: usize| {
            let taps = self.window[dim].taps(&self.ranges[2 + dim], self.sizes[2 + dim]);
            let (end, most) = (taps.end.max(taps.start), self.plan.batch[dim].taps);
            (taps.start..end.max(taps.start + 1))
                .step_by(most)
                .map(move |tap| tap..end.min(tap + most))
        };
        let columns = along(1);
        along(0).flat_map(move |rows| columns.clone().map(move |columns| [rows.clone(), columns]))
    }

    fn copy_planes(&self, engine: Engine<'_>, [rows, columns]: &Taps, planes: &mut [u8]) {
        let ([down, across], size) = (self.plan.batch, self.x.layout.dtype.size());
        for (i, row) in rows.clone().take(down.planes).enumerate() {
            for (j, column) in columns.clone().take(across.planes).enumerate() {
                let plane = &mut planes[(i * across.planes + j) * self.plane..][..self.plane];
                let nest = self.under([row, column]);
                if nest.as_ref().is_none_or(|nest| nest.count() * size < self.plane) {
                    engine.kernels.fill(Out::new(plane), self.lowest, Stores::Cached);
                }
                if let Some(nest) = &nest {
                    copy_piece(engine, self.x.source, Target::new(plane), nest, size);
                }
            }
        }
    }

    /// The loops from the input elements under one tap to their plane, if any are not padding.
    fn under(&self, tap: [usize; 2]) -> Option<NestBuf> {
        let mut nest = NestBuf::at(self.x.layout.origin, 0);
        for dim in self.plan.order {
            let Range { start, end } = self.ranges[dim];
            let (mut range, mut first, mut stride) =
                (start..end + self.plan.halo[dim], start as isize, 1);
            if let Some(spatial) = dim.checked_sub(2) {
                let (sliding, tap) = (self.window[spatial], tap[spatial]);
                range = Some(sliding.inside(&range, tap, self.sizes[dim]))
                    .filter(|range| !range.is_empty())?;
                (first, stride) = (sliding.input(range.start, tap), sliding.stride as isize);
            }
            nest.source = nest.source.wrapping_add_signed(first * self.steps[dim]);
            nest.target += (range.start - start) * self.packed[dim];
            nest.push(range.len(), self.steps[dim].wrapping_mul(stride), self.packed[dim] as isize);
        }
        Some(nest)
    }

    /// Where the candidates of each tap start among the planes.
    fn offsets(&self, [rows, columns]: &Taps) -> ArrayVec<isize, MAX_TAPS> {
        let [down, across] = self.plan.batch;
        let offset = |row: usize, column: usize| {
            (row % down.planes * across.planes + column % across.planes) * self.plane
                + row / down.planes * down.shift * self.packed[2]
                + column / across.planes * across.shift * self.packed[3]
        };
        (0..rows.len())
            .flat_map(|row| (0..columns.len()).map(move |column| offset(row, column) as isize))
            .collect()
    }

    /// The loops from a plane to the tile's elements in an output.
    fn to_output(&self, layout: &Layout) -> NestBuf {
        let (steps, mut nest) = (four_dims(layout).steps, NestBuf::at(0, layout.origin));
        for dim in self.plan.order {
            let first = self.ranges[dim].start - if dim == 2 { self.first_row } else { 0 };
            nest.target = nest.target.wrapping_add_signed(first as isize * steps[dim]);
            nest.push(self.ranges[dim].len(), self.packed[dim] as isize, steps[dim]);
        }
        nest
    }

    /// Turns the `taps` of a batch that won into indices. Where none won, an index stays as it is,
    /// or after the first batch is that of the window's first element.
    fn write_indices(&self, batch: &Taps, taps: &[u8], is_first: bool, out: &mut Output<'_>) {
        let ([rows, columns], width) = (self.window, self.sizes[3] as isize);
        let index = |[row, column]: [usize; 2], tap: [usize; 2]| {
            rows.input(row, tap[0]).wrapping_mul(width).wrapping_add(columns.input(column, tap[1]))
        };
        // How far each tap lies from its window's corner.
        let mut offsets = [0; 1 << u8::BITS];
        let each_tap =
            batch[0].clone().flat_map(|row| batch[1].clone().map(move |column| [row, column]));
        for (offset, tap) in offsets.iter_mut().zip(each_tap) {
            *offset = index([0, 0], tap).wrapping_sub(index([0, 0], [0, 0]));
        }
        let (steps, start) = (four_dims(out.layout).steps, self.to_output(out.layout).target);
        let [inner, outer @ ..] = self.plan.order;
        let (len, size, step) = (self.ranges[inner].len(), self.packed[inner], steps[inner]);
        let advance = usize::from(inner == 3);
        let mut place = [0; 4];
        loop {
            let from: usize = (0..4).map(|dim| place[dim] * self.packed[dim]).sum();
            let to: isize = (0..4).map(|dim| place[dim] as isize * steps[dim]).sum();
            let [row, column] = [2, 3].map(|dim| self.ranges[dim].start + place[dim]);
            let (corner, to) = (index([row, column], [0, 0]), start.wrapping_add_signed(to));
            let (taps, stride) = (&taps[from..][..len * size], (advance * columns.stride) as isize);
            let at_corner = |i: usize| corner.wrapping_add(stride.wrapping_mul(i as isize));
            // Nearly always a tap has won everywhere. If not, the row is written again, with care.
            let all_won = is_first
                && step == 8
                && write_row(taps, size, &offsets, at_corner, out.target.bytes(to, 8 * len));
            for i in (0..len).take_while(|_| !all_won) {
                let index = match taps[i * size] {
                    NO_TAP if !is_first => continue,
                    NO_TAP => {
                        let column = column + i * advance;
                        index([row, column], [rows.first_tap(row), columns.first_tap(column)])
                    }
                    tap => at_corner(i).wrapping_add(offsets[usize::from(tap)]),
                };
                let to = to.wrapping_add_signed(step * i as isize);
                out.target.bytes(to, 8).copy_from(&(index as i64).to_le_bytes());
            }
            let Some(next) = outer.iter().position(|&dim| place[dim] + 1 < self.ranges[dim].len())
            else {
                return;
            };
            outer[..next].iter().for_each(|&dim| place[dim] = 0);
            place[outer[next]] += 1;
        }
    }
}

/// Writes adjacent indices for `taps` that are `size` bytes apart, and tells whether a tap had won
/// at each place. Not inlined, so that the loop has the registers to itself.
#[inline(never)]
fn write_row(
    taps: &[u8],
    size: usize,
    offsets: &[isize; 1 << u8::BITS],
    at_corner: impl Fn(usize) -> isize,
    out: &mut Out,
) -> bool {
    for (i, (tap, out)) in taps.chunks_exact(size).zip(out.chunks_exact(8)).enumerate() {
        if tap[0] == NO_TAP {
            return false;
        }
        let index = at_corner(i).wrapping_add(offsets[usize::from(tap[0])]);
        out.copy_from(&(index as i64).to_le_bytes());
    }
    true
}
