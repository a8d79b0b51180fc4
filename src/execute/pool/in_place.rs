//! Max pooling [in place](crate::plan::pool::in_place): one kernel call for each box of the output
//! whose windows all have the same taps.

use arrayvec::ArrayVec;
use laneops_simd::{Halving, MAX_TAPS, Place, Pooled, Stores, Windows};

use super::four_dims;
use crate::execute::Engine;
use crate::plan::pool::Sliding;
use crate::plan::pool::in_place::{Lanes, RowTable};
use crate::tensor::{Input, Output};

pub(super) fn max_pool(
    engine: Engine<'_>,
    lanes: Lanes,
    x: Input<'_>,
    [down, across]: [Sliding; 2],
    first_row: usize,
    mut out: Output<'_>,
    mut indices: Option<Output<'_>>,
) {
    engine.note("max pool in place", Stores::Cached, &lanes);
    let (number, from, to) = (x.layout.dtype.number(), four_dims(x.layout), four_dims(out.layout));
    let ([_, channels, height, width], size) = (from.sizes, number.width().bytes());
    let [source, target] = [from.steps, to.steps].map(|steps| steps.map(|step| step as usize));
    let along = |dim: usize, len: usize| {
        // A loop that runs once may have a step that wraps, but never takes it.
        let stride = [1, 1, down.stride, across.stride][dim];
        let [source, index] =
            [source[dim], [0, 0, width, 1][dim]].map(|step| step.wrapping_mul(stride));
        (len, Place { source, target: target[dim], index })
    };
    let mut run = |target: usize, loops, taps: &[[usize; 2]], pooled: Pooled<'_>| {
        let offset = |&[row, column]: &[usize; 2]| (row * source[2] + column * source[3]) as isize;
        let index = |&[row, column]: &[usize; 2]| (row * width + column) as u32;
        let windows = Windows {
            source: x.source,
            values: out.target.reborrow(),
            indices: indices.as_mut().map(|indices| indices.target.reborrow()),
            target,
            loops,
            taps: &taps.iter().map(offset).collect::<ArrayVec<_, MAX_TAPS>>(),
            tap_indices: &taps.iter().map(index).collect::<ArrayVec<_, MAX_TAPS>>(),
        };
        engine.kernels.pool_in_place(number, windows, pooled);
    };
    let (all_rows, batch) = (first_row..first_row + to.sizes[2], along(0, to.sizes[0]));
    let mut taps = ArrayVec::<_, MAX_TAPS>::new();
    if lanes == Lanes::Channels {
        for (rows, row_taps) in down.stretches(all_rows, height) {
            for (columns, column_taps) in across.stretches(0..to.sizes[3], width) {
                taps.clear();
                for row in row_taps.clone().map(|tap| down.input(rows.start, tap) as usize) {
                    let under = |tap| [row, across.input(columns.start, tap) as usize];
                    taps.extend(column_taps.clone().map(under));
                }
                let start = (rows.start - first_row) * target[2] + columns.start * target[3];
                let loops = [along(3, columns.len()), along(2, rows.len()), batch];
                run(start, loops, &taps, Pooled::Channels { run: channels * size });
            }
        }
        return;
    }
    let mut run_on_rows = |pooled: Pooled<'_>| {
        for (rows, row_taps) in down.stretches(all_rows.clone(), height) {
            taps.clear();
            taps.extend(row_taps.map(|tap| [down.input(rows.start, tap) as usize, 0]));
            let loops = [along(2, rows.len()), along(1, channels), batch];
            run((rows.start - first_row) * target[2], loops, &taps, pooled);
        }
    };
    let Lanes::Columns(lanes) = lanes else {
        let Sliding { kernel: columns, padding, .. } = across;
        let row = Halving { len: width, outputs: to.sizes[3], columns, padding };
        return run_on_rows(Pooled::Halving(row));
    };
    let (table, mut columns) = (&mut RowTable::default(), 0..to.sizes[3]);
    while !columns.is_empty() {
        table.build(&mut columns, lanes, across, (width, number.width()));
        run_on_rows(Pooled::Columns { chunks: &table.chunks, picks: &table.picks });
    }
}
