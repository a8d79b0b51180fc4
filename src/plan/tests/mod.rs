//! Which plan a shape gets.

mod copies;
mod loops;
mod maps;

use std::cell::Cell;

use laneops_simd::{Axis, Capabilities};

use crate::plan::cache::{Cache, Cached, Key};
use crate::plan::pool::planes::PoolPlan;
use crate::plan::pool::{Dims, Sliding, in_place};
use crate::plan::reduce::ReducePlan;
use crate::plan::{NestBuf, join, repeat};

const SSE2: Capabilities = Capabilities { vector_bytes: 16, ..Capabilities::NONE };
const AVX2: Capabilities = Capabilities {
    vector_bytes: 32,
    window_bytes: 16,
    masks: false,
    loads_gaps: true,
    streams: true,
};
const AVX512: Capabilities =
    Capabilities { vector_bytes: 64, window_bytes: 64, masks: true, ..AVX2 };

/// Loops as their length and their steps in the source and in the target, in elements.
type Loops<'a> = &'a [(usize, isize, isize)];

fn nest(size: usize, loops: Loops<'_>) -> NestBuf {
    let mut nest = NestBuf::at(0, 0);
    loops.iter().for_each(|&(len, source, target)| {
        nest.push(len, source * size as isize, target * size as isize)
    });
    nest
}

#[test]
fn each_kind_of_reduction_gets_its_strategy() {
    let plan = |loops| ReducePlan::new(nest(1, loops).axes(), 1, AVX2);
    assert!(plan(&[(512, 1, 0), (99, 512, 1)]).is_one_scan_each());
    assert!(!plan(&[(512, 1, 0), (9, 512, 1), (9, 9000, 0)]).is_one_scan_each());
    assert_eq!(plan(&[(512, 1, 0), (9, 512, 1), (9, 9000, 0)]).name(), "scan");
    assert_eq!(plan(&[(512, 1, 1), (99, 512, 0)]).name(), "fold");
    assert_eq!(plan(&[(512, 1, 1), (3, 512, 0)]).name(), "column scan");
    assert_eq!(plan(&[(3, 1, 1), (99, 3, 0)]).name(), "fold");
    assert_eq!(plan(&[(512, 2, 0), (99, 2048, 1)]).name(), "staged scan");
    let broadcast = plan(&[(512, 1, 0), (7, 0, 1), (5, 0, 0)]);
    assert_eq!(
        [broadcast.kept.count(), broadcast.reduced.count(), broadcast.spread.count()],
        [1, 512, 7]
    );
}

#[test]
fn each_kind_of_repeat_gets_its_strategy() {
    use repeat::Strategy::*;
    let strategy = |items, slice, step, total| {
        repeat::Slices { items: nest(1, items), slice: nest(1, slice), step, total, size: 1 }
            .strategy(true)
    };
    assert_eq!(strategy(&[(99, 8, 0)], &[(8, 1, 1)], 8, 200), Expand { rows: 1, run: 8 });
    assert_eq!(strategy(&[(99, 1, 0)], &[(500, 99, 200)], 1, 200), Expand { rows: 500, run: 1 });
    assert_eq!(strategy(&[(99, 1, 0)], &[(500, 99, 20)], 1, 20), Gather);
    assert_eq!(strategy(&[(99, 1, 0)], &[(500, 99, 1)], 0, 1), Copies, "most counts are zero");
    assert_eq!(strategy(&[(99, 9, 0)], &[(8, 1, 1)], 8, 200), Staged);
    assert_eq!(strategy(&[(99, 999, 0)], &[(800, 1, 1)], 800, 200), Copies);
}

impl Cached for usize {
    const BLANK: Self = 0;
}

#[test]
fn without_masks_only_narrow_windows_two_apart_are_pooled_along_rows() {
    let lanes = |capabilities, outputs: usize, kernel, stride| {
        let dims =
            |width: usize| Dims { sizes: [1, 1, 9, width], steps: [0, 0, 4 * width as isize, 4] };
        let window = [Sliding { kernel, stride, padding: 0, dilation: 1 }; 2];
        let tensors = (dims((outputs - 1) * stride + kernel), dims(outputs), None);
        in_place::lanes(tensors, 4, window, capabilities)
    };
    assert_eq!([2, 3, 4].map(|kernel| lanes(AVX2, 8, kernel, 2).is_some()), [true, true, false]);
    assert_eq!([lanes(AVX2, 7, 2, 2), lanes(AVX2, 8, 3, 3), lanes(SSE2, 8, 2, 2)], [None; 3]);
    assert_eq!(lanes(AVX2, 8, 2, 2), Some(in_place::Lanes::Halving));
    assert_eq!(lanes(AVX512, 8, 2, 2), Some(in_place::Lanes::Columns(8)));
}

#[test]
fn taps_a_stride_apart_share_a_plane() {
    let plan = |sizes, channels_last, kernel, stride, dilation| {
        let sliding = Sliding { kernel, stride, padding: 0, dilation };
        let plan = PoolPlan::new(sizes, 4, channels_last, [sliding; 2]);
        (plan.batch.map(|batch| (batch.taps, batch.planes)), plan.halo, plan.tile)
    };
    let stem = plan([1, 64, 56, 56], false, 3, 2, 1);
    assert_eq!(stem, ([(3, 2); 2], [0, 0, 1, 1], [1, 1, 28, 56]));
    let dilated = plan([1, 64, 10, 10], false, 3, 2, 4);
    assert_eq!(dilated, ([(3, 1); 2], [0, 0, 4, 4], [1, 16, 10, 10]));
    let channels_last = plan([1, 256, 20, 20], true, 5, 1, 1);
    assert_eq!(channels_last, ([(5, 1); 2], [0, 0, 4, 4], [1, 16, 10, 10]));
    // Too many planes or taps are taken in batches, which keep the window's order.
    assert_eq!(plan([1, 3, 9, 9], false, 4, 4, 1).0, [(2, 2), (4, 4)]);
    assert_eq!(plan([1, 3, 9, 9], false, 300, 1, 1).0, [(1, 1), (255, 1)]);
}

#[test]
fn a_plan_is_made_once_and_never_serves_another_key() {
    static CACHE: Cache<usize> = Cache::new();
    let made = Cell::new(0);
    let get = |len: usize, capabilities: Capabilities, size: u8| {
        let (axes, mut found) = ([Axis { len, source: 1, target: 1 }], 0);
        let own = len << 16 | usize::from(size) << 8 | usize::from(capabilities.window_bytes);
        let key = Key { loops: bytemuck::cast_slice(&axes), capabilities, settings: [size; 8] };
        CACHE.with(
            key,
            |plan| (*plan, _) = (own, made.replace(made.get() + 1)),
            |plan| found = *plan,
        );
        assert_eq!(found, own);
    };
    for len in (0..30).cycle().take(300) {
        get(len, AVX2, 1);
    }
    assert_eq!(made.get(), 30);
    // A model has a hundred shapes or so, whose sizes are mostly round numbers.
    (1..=100).cycle().take(1000).for_each(|shape| get(64 * shape, AVX2, 1));
    assert!(made.get() < 30 + 200, "{} plans were made", made.get());
    for len in (0..2000).cycle().take(6000) {
        get(len / 4, [AVX2, Capabilities { window_bytes: 0, ..AVX2 }][len % 2], len as u8 / 2 % 2);
    }
}

#[test]
fn a_window_knows_which_taps_are_padding() {
    let sliding = Sliding { kernel: 7, stride: 3, padding: 5, dilation: 2 };
    assert_eq!([sliding.input(0, 0), sliding.input(2, 3)], [-5, 7]);
    assert_eq!([0, 1, 2].map(|output| sliding.first_tap(output)), [3, 1, 0]);
    assert_eq!([sliding.taps(&(0..2), 4), sliding.taps(&(2..3), 4)], [1..5, 0..2]);
    assert_eq!(sliding.inside(&(0..9), 1, 10), 1..5);
}

#[test]
fn a_reduction_fits_its_tiles_to_its_scratch_memory() {
    use super::reduce::{FOLD_BYTES, STAGE_BYTES, STEP_BYTES};
    let plan = |loops| ReducePlan::new(nest(4, loops).axes(), 4, AVX2);
    let fold = plan(&[(100, 1, 1), (9000, 100, 0)]);
    assert_eq!((fold.results_per_tile(None), fold.fold_bytes(100)), (100, 400));
    assert_eq!(fold.positions_per_step(100, 40_000), 100);
    assert_eq!(plan(&[(90_000, 1, 1), (3, 90_000, 0)]).results_per_tile(None), FOLD_BYTES / 4);
    let batches = plan(&[(6, 1, 1), (200, 6, 0), (9000, 1200, 6)]);
    assert_eq!(batches.results_per_tile(None), STEP_BYTES / 4 / 200);
    assert_eq!(plan(&[(3, 1, 0), (100, 3, 1), (9000, 300, 0)]).fold_bytes(100), 1200);
    let scan = plan(&[(8, 1, 0), (99, 8, 1), (9000, 800, 0)]);
    assert_eq!(scan.positions_per_step(10, 40_000), 1000);
    let staged = plan(&[(900, 2, 1), (99, 2048, 0)]);
    assert_eq!(staged.results_per_tile(None), STAGE_BYTES / 4 / 8);
}

#[test]
fn only_many_rows_of_short_pieces_are_joined_by_planes() {
    let stack = join::Rows { count: 9000, len: 3, size: 4, pieces: 3 };
    assert_eq!([SSE2, AVX2].map(|machine| stack.go_by_planes(machine)), [false, true]);
    assert!(join::Rows { len: 4, size: 1, pieces: 2, ..stack }.go_by_planes(AVX2));
    for direct in [
        join::Rows { count: 100, ..stack },
        join::Rows { size: 8, ..stack },
        join::Rows { len: 33, pieces: 33, ..stack },
        join::Rows { size: 1, pieces: 1, ..stack },
    ] {
        assert!(!direct.go_by_planes(AVX2), "{direct:?}");
    }
}

#[test]
fn a_small_join_of_few_rows_or_of_long_pieces_goes_in_order() {
    let rows = |count, len, pieces| join::Rows { count, len, size: 4, pieces }.go_in_order(true);
    assert_eq!([1, 16, 17].map(|count| rows(count, 100, 100)), [true, true, false]);
    assert_eq!([127, 128, 5000].map(|len| rows(90, len, 2)), [false, true, true]);
}

#[test]
fn a_large_join_goes_in_order_only_with_short_rows_of_a_few_long_pieces() {
    let rows = |len, pieces| join::Rows { count: 90, len, size: 4, pieces }.go_in_order(false);
    assert_eq!([127, 128, 1024, 1025].map(|len| rows(len, 2)), [false, true, true, false]);
    assert_eq!([1, 8, 9].map(|pieces| rows(1000, pieces)), [false, true, false]);
    let huge = |len| join::Rows { count: 400_000, len, size: 4, pieces: 2 }.go_in_order(false);
    assert_eq!([15, 16].map(huge), [false, true], "shorter pieces do, past every cache");
}
