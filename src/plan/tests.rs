//! Which plan a shape gets.

use std::cell::Cell;

use laneops_simd::{Axis, Capabilities, Pairing};

use super::cache::{Cache, Cached, Key};
use super::copy::{Conditions, CopyPlan, Strategy};
use super::map::{self, Access, MapPlan};
use super::pool::Sliding;
use super::pool::planes::PoolPlan;
use super::reduce::ReducePlan;
use super::{NestBuf, join, repeat, tiles};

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

fn copy_with(
    capabilities: Capabilities,
    streams_lines: bool,
    size: usize,
    loops: Loops<'_>,
) -> CopyPlan {
    let mut plan = CopyPlan::BLANK;
    plan.make(nest(size, loops).axes(), Conditions { capabilities, size, streams_lines });
    plan
}

fn copy(capabilities: Capabilities, size: usize, loops: Loops<'_>) -> CopyPlan {
    copy_with(capabilities, false, size, loops)
}

fn lens(plan: &CopyPlan) -> Vec<usize> {
    plan.nest.axes().iter().map(|axis| axis.len).collect()
}

#[test]
fn each_kind_of_copy_gets_its_strategy() {
    let cases: [(&str, usize, Loops<'_>, [&str; 3]); 15] = [
        ("a contiguous copy", 4, &[(100, 1, 1), (9, 100, 100)], ["runs"; 3]),
        ("a shuffle", 4, &[(2, 9000, 1), (100, 1, 2)], ["interleave"; 3]),
        (
            "a narrow shuffle",
            4,
            &[(2, 4000, 1), (4, 1, 2), (1000, 4, 16)],
            ["interleave", "lookup", "lookup"],
        ),
        ("twelve planes of bytes", 1, &[(12, 9000, 1), (500, 1, 12)], ["interleave"; 3]),
        ("RGB to planes", 1, &[(900, 3, 1), (3, 1, 900)], ["deinterleave"; 3]),
        ("BGR to planes", 1, &[(900, 3, 1), (3, -1, 900)], ["deinterleave"; 3]),
        ("a matrix", 4, &[(300, 200, 1), (200, 1, 300)], ["transpose"; 3]),
        ("a turn to the left", 4, &[(300, 200, 1), (200, -1, 300)], ["transpose"; 3]),
        ("a turn to the right", 4, &[(300, -200, 1), (200, 1, 300)], ["transpose"; 3]),
        (
            "a photo on its side",
            1,
            &[(3, 1, 1), (300, 600, 3), (200, -3, 900)],
            ["runs", "transpose", "transpose"],
        ),
        ("a long repeat", 4, &[(16, 0, 1), (900, 1, 16)], ["broadcast"; 3]),
        ("a short repeat", 4, &[(15, 0, 1), (900, 1, 15)], ["broadcast", "lookup", "lookup"]),
        ("RGBA to RGB", 1, &[(3, 1, 1), (9000, 4, 3)], ["runs", "lookup", "lookup"]),
        ("RGB into RGBA", 1, &[(3, 1, 1), (9000, 3, 4)], ["runs", "runs", "lookup"]),
        ("a column", 4, &[(9000, 100, 1)], ["runs"; 3]),
    ];
    for (name, size, loops, expected) in cases {
        assert_eq!(
            [SSE2, AVX2, AVX512].map(|machine| copy(machine, size, loops).strategy.name()),
            expected,
            "{name}"
        );
    }
}

#[test]
fn a_table_is_as_small_as_its_tile_allows() {
    let table = |machine, size, loops| format!("{:?}", copy(machine, size, loops).table);
    assert_eq!(table(AVX2, 4, &[(3, 0, 1), (9000, 1, 3)]), "3 chunks from 6 windows");
    assert_eq!(table(AVX512, 1, &[(3, 0, 1), (9000, 1, 3)]), "3 chunks from 3 windows");
    assert_eq!(table(AVX512, 1, &[(3, 1, 1), (9000, 4, 3)]), "3 chunks from 6 windows");
    assert_eq!(
        copy(AVX2, 4, &[(3, 0, 1), (20, 1, 3)]).strategy.name(),
        "broadcast",
        "too small for a table"
    );
}

#[test]
fn runs_are_ordered_for_the_cache() {
    let heads: Loops<'_> = &[(16, 1, 1), (512, 192, 16), (12, 16, 8192)];
    assert!(matches!(copy(AVX2, 4, heads).strategy, Strategy::TiledRuns { tile: [32, 12, ..] }));
    assert_eq!(
        lens(&copy_with(AVX512, true, 4, heads)),
        [12, 512],
        "streamed lines follow the source"
    );
    let streamed = |tokens: usize| {
        let loops = [(16, 1, 1), (tokens, 192, 16), (12, 16, 16 * tokens as isize)];
        copy_with(AVX2, true, 4, &loops).strategy
    };
    assert!(
        matches!(
            [511, 512].map(streamed),
            [Strategy::Runs, Strategy::TiledRuns { tile: [8, 12, ..] }]
        ),
        "streams that would collide go in bursts"
    );
    assert!(matches!(
        copy(AVX2, 4, &[(64, 1, 1), (512, 768, 64), (12, 64, 32768)]).strategy,
        Strategy::Runs
    ));
    assert!(matches!(
        copy(AVX2, 1, &[(32768, 1, 1), (4, 0, 32768)]).strategy,
        Strategy::RepeatedRuns
    ));
    assert!(matches!(copy(AVX2, 1, &[(32767, 1, 1), (4, 0, 32767)]).strategy, Strategy::Runs));
    let few_heads = |len| copy(AVX2, 4, &[(16, 1, 1), (len, 192, 16), (12, 16, 8192)]).strategy;
    assert!(matches!([32, 33].map(few_heads), [Strategy::Runs, Strategy::TiledRuns { .. }]));
    let reversed = |len| lens(&copy(SSE2, 4, &[(len, -1, 1), (1024, 9, 9)]));
    assert_eq!([7, 8].map(reversed), [[1024, 7], [8, 1024]]);
    assert_eq!(
        lens(&copy(SSE2, 4, &[(3, -1, 1), (1024, 3, 3)])),
        [1024, 3],
        "the short loop goes outside"
    );
    assert!(matches!(
        copy(SSE2, 4, &[(3, -1, 1), (2048, 3, 3)]).strategy,
        Strategy::TiledRuns { tile: [256, 3, ..] }
    ));
}

#[test]
fn a_transpose_takes_whole_cache_lines() {
    let sides = |streams, rows: usize, columns: usize| {
        let plan = copy_with(
            AVX2,
            streams,
            4,
            &[(rows, columns as isize, 1), (columns, 1, rows as isize)],
        );
        let Strategy::Transpose { rows, columns, .. } = plan.strategy else { panic!("{plan:?}") };
        [rows.offsets(0), columns.offsets(0), columns.offsets(u32::MAX)].map(<[_]>::len)
    };
    assert_eq!(sides(false, 197, 192)[..2], [197, 96], "short columns go in narrow tiles");
    assert_eq!(sides(false, 1024, 1000), [512, 512, 488]);
    assert_eq!(sides(false, 520, 1030), [272, 528, 502], "long columns go in wide ones");
    assert_eq!(sides(false, 768, 1000)[1], 512, "unless they would evict each other");
    assert_eq!(sides(false, 64, 128 * 40 - 127), [64, 128, 16], "a sliver grows to a line");
    assert_eq!(sides(true, 1024, 1024)[..2], [512, 512]);
    assert_eq!(sides(true, 2080, 2048)[..2], [32, 1024], "main memory serves few rows at once");
    assert_eq!(sides(true, 2048, 2048)[..2], [128, 512], "streams that would collide go in bursts");
}

#[test]
fn tiles_cover_every_position_and_no_other() {
    let (nest, mut tile, mut seen) =
        (nest(1, &[(10, 1, 1), (7, 10, 10), (3, 70, 70)]), tiles::SINGLE, [0; 210]);
    tile[..2].copy_from_slice(&[4, 3]);
    tiles::for_each_whole(&nest, &tile, 1, |nest| nest.for_each(|_, at| seen[at] += 1));
    assert_eq!((seen.iter().min(), seen.iter().sum::<usize>()), (Some(&1), 12 * 9 * 3));
    let mut visited = Vec::new();
    nest.for_range(13, 150, |part| part.as_nest().for_each(|at, _| visited.push(at)));
    assert_eq!(visited, Vec::from_iter(13..163));
    assert_eq!(Vec::from_iter(nest.tiles(45).map(|tile| tile.count())), [40, 30].repeat(3));
}

#[test]
fn each_kind_of_reduction_gets_its_strategy() {
    let plan = |loops| ReducePlan::new(nest(1, loops).axes(), 1, AVX2);
    assert!(plan(&[(512, 1, 0), (99, 512, 1)]).is_one_row_each());
    assert!(!plan(&[(512, 1, 0), (9, 512, 1), (9, 9000, 0)]).is_one_row_each());
    assert_eq!(plan(&[(512, 1, 0), (9, 512, 1), (9, 9000, 0)]).name(), "scan");
    assert_eq!(plan(&[(512, 1, 1), (99, 512, 0)]).name(), "fold");
    assert_eq!(plan(&[(3, 1, 1), (99, 3, 0)]).name(), "fold");
    assert_eq!(plan(&[(512, 2, 0), (99, 2048, 1)]).name(), "staged scan");
    let broadcast = plan(&[(512, 1, 0), (7, 0, 1), (5, 0, 0)]);
    assert_eq!(
        [broadcast.kept.count(), broadcast.reduced.count(), broadcast.spread.count()],
        [1, 512, 7]
    );
}

const PLAIN_MAP: map::Conditions = map::Conditions {
    sizes: [1, 4, 4, 4],
    in_place: [false; _],
    broadcasts_first: true,
    has_pixel_kernels: false,
    casts_sparsely: false,
    masks_stores: false,
    channels_held: 0,
};

#[test]
fn images_of_bytes_take_the_kernels_for_pixels() {
    let planes = |sizes, channels_held, loops: &[map::Loop]| {
        let conditions =
            map::Conditions { sizes, has_pixel_kernels: true, channels_held, ..PLAIN_MAP };
        Vec::from_iter(MapPlan::new(loops, conditions).planes)
    };
    let from_bytes = |pixel, channel, held| {
        planes([1, 4, 4, 4], held, &[[100, pixel, 0, 0, 4], [3, channel, 4, 0, 400]])
    };
    assert_eq!(from_bytes(3, -1, 0), [[-2, 8, 0, 800], [-1, 4, 0, 400], [0; 4]]);
    assert_eq!(from_bytes(4, 1, 4).len(), 3);
    assert_eq!(from_bytes(4, 1, 3).len(), 0, "the fourth byte may not be the image's");
    assert_eq!(from_bytes(4, 2, 4).len(), 0, "the channels reach into the next pixel");
    assert_eq!(from_bytes(5, 1, 5).len(), 0);
    let upscaled = |by: isize, pixel: isize| {
        let loops = [[100, 4, 0, 0, by * pixel], [by, 400, 0, 0, pixel], [3, 9000, 4, 4, 1]];
        planes([4, 4, 4, 1], 0, &loops).len()
    };
    assert_eq!([upscaled(2, 3), upscaled(4, 3), upscaled(5, 3), upscaled(2, 4)], [6, 12, 0, 0]);
    let scale_by_row = [[100, 3, 0, 0, 4], [9, 300, 4, 0, 400], [3, 1, 0, 0, 3600]];
    assert_eq!(planes([1, 4, 4, 4], 3, &scale_by_row).len(), 0);
}

#[test]
fn tiles_that_stage_the_same_bytes_share_a_kernel_call() {
    let tiles_at_once =
        |pixel| MapPlan::new(&[[3, 1, 4, 4, 4], [9000, pixel, 0, 0, 12]], PLAIN_MAP).tiles_at_once;
    assert_eq!([3, 4].map(tiles_at_once), [14, 1]);
}

#[test]
fn a_map_of_few_short_rows_takes_the_next_loop_inside() {
    let order = |row: isize, heads: isize| {
        let (wide, tall) = (12 * row * heads, 197 * 4 * row);
        let loops = [[row, 0, 4, 0, 4], [heads, 0, 8 * row, 0, 4 * row], [197, 0, wide, 0, tall]];
        let plan = MapPlan::new(&loops, map::Conditions { sizes: [0, 4, 0, 4], ..PLAIN_MAP });
        Vec::from_iter(plan.loops.iter().map(map::len))
    };
    assert_eq!(order(64, 6), [64, 197, 6]);
    assert_eq!(order(64, 32), [64, 32, 197]);
    assert_eq!(order(512, 6), [512, 6, 197]);
}

#[test]
fn a_mask_of_keys_is_staged_only_for_many_short_rows() {
    let plan = |keys: isize, rows| {
        let loops = [[keys, 1, 0, 4, 4], [rows, 0, 0, 4 * keys, 4 * keys]];
        let plan = MapPlan::new(&loops, PLAIN_MAP);
        (plan.access[0], plan.tiles_at_once)
    };
    assert_eq!(plan(50, 600), (Access::Staged, 15));
    assert_eq!(plan(50, 16), (Access::Staged, 1));
    assert_eq!([plan(50, 15), plan(200, 30), plan(300, 600)], [(Access::Adjacent, 1); 3]);
}

#[test]
fn a_cast_of_elements_far_apart_is_not_staged() {
    let name = |masks_stores, loops: &[map::Loop]| {
        let conditions = map::Conditions {
            sizes: [8, 0, 0, 4],
            casts_sparsely: true,
            masks_stores,
            ..PLAIN_MAP
        };
        MapPlan::new(loops, conditions).name()
    };
    assert_eq!(name(true, &[[900, 16, 0, 0, 4]]), "sparse cast");
    assert_eq!(name(false, &[[900, 8, 0, 0, 8]]), "sparse cast");
    assert_eq!(name(true, &[[900, 8, 0, 0, 8]]), "staged map");
    assert_eq!(name(false, &[[900, 8, 0, 0, 4]]), "map");
    assert_eq!(name(false, &[[64, 16, 0, 0, 4], [99, 2000, 0, 0, 256]]), "staged map");
    let transposed = [[900, 800, 0, 0, 4], [100, 8, 0, 0, 3600]];
    assert_eq!(name(false, &transposed), "staged map");
}

#[test]
fn a_map_stages_only_what_has_no_rows() {
    use Access::*;
    let plan = |sizes, in_place, loops: &[map::Loop]| {
        MapPlan::new(loops, map::Conditions { sizes, in_place, ..PLAIN_MAP })
    };
    let column_condition = [[128, 0, 4, 4, 4], [99, 1, 512, 512, 512]];
    assert_eq!(
        plan([1, 4, 4, 4], [false; 3], &column_condition).access,
        [Broadcast, Adjacent, Adjacent, Adjacent]
    );
    assert_eq!(plan([1, 4, 4, 4], [false, true, false], &column_condition).access[1], Staged);
    let short_rows = plan([1, 4, 4, 4], [false; 3], &[[3, 0, 4, 0, 4], [9000, 1, 12, 0, 12]]);
    assert_eq!(
        (short_rows.row_loops, short_rows.access),
        (2, [Staged, Adjacent, Broadcast, Adjacent])
    );
    let to_planes = plan([1, 4, 4, 4], [false; 3], &[[50_176, 3, 0, 0, 4], [3, 1, 4, 4, 200_704]]);
    assert_eq!(
        (to_planes.access, &to_planes.tile[..2]),
        ([Staged, Broadcast, Broadcast, Adjacent], &[5056, 3][..])
    );
    let five = plan([1, 4, 4, 4], [false; 3], &[[6440, 5, 0, 0, 4], [5, 1, 4, 4, 25_760]]);
    assert_eq!(
        five.tile[..2],
        [3200, 5],
        "a tile is whole vectors, even if a third is then needed"
    );
    let to_pixels = plan([4, 4, 4, 1], [false; 3], &[[3, 200_704, 0, 0, 1], [50_176, 4, 0, 0, 3]]);
    assert_eq!(to_pixels.access, [Adjacent, Broadcast, Broadcast, Staged]);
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
fn sorting_turns_a_reversed_loop_round_and_merges_it() {
    let mut reversed = nest(4, &[(5, -1, -1), (3, 5, 5)]);
    (reversed.source, reversed.target) = (16, 116);
    reversed.sort_by(super::target_step);
    assert_eq!((reversed.source, reversed.target), (0, 100));
    assert_eq!(reversed.axes(), nest(4, &[(15, 1, 1)]).axes());
    assert!(
        nest(4, &[(5, 0, 1), (3, 0, 5)]).packs(4) && !nest(4, &[(5, 0, 1), (3, 0, 6)]).packs(4)
    );
    let (loops, starts) = map::simplify(&[[5, -4, 1, 0, -4], [3, 20, -5, 0, 20]], map::OUT);
    assert_eq!((&loops[..], starts), (&[[15, 4, -1, 0, 4]][..], [-16, 4, 0, -16]));
}

#[test]
fn tiles_are_even_and_stay_aligned() {
    let tiles = |len, most| {
        Vec::from_iter(
            nest(1, &[(len, 1, 1)]).numbered_tiles(most).map(|(at, tile)| (at, tile.count())),
        )
    };
    assert_eq!(tiles(210, 200), [(0, 105), (105, 105)]);
    assert_eq!(tiles(1000, 600), [(0, 512), (512, 488)]);
}

#[test]
fn the_last_tiles_of_a_row_follow_while_it_is_cached() {
    let (mut tile, mut calls) = (tiles::SINGLE, [0; 2]);
    tile[0] = 64;
    for (len, calls) in [1024, 1000].into_iter().zip(&mut calls) {
        tiles::for_each_start(&nest(1, &[(len, 1, 1), (650, 1024, 1024)]), &tile, 1, |_| {
            *calls += 1
        });
    }
    assert_eq!(calls, [1, 20]);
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
fn rows_are_interleaved_in_an_order_that_suits_the_cache() {
    let pixels: Loops<'_> = &[(3, 16, 1), (4, 1, 3), (320, 48, 12), (4, 4, 3840)];
    assert_eq!(lens(&copy(AVX512, 4, pixels)), [64, 4, 5], "blocks go in bands");
    let shuffle =
        |rows| lens(&copy(AVX2, 4, &[(2, 9000, 1), (32, 1, 2), (2, 18_000, 64), (rows, 32, 128)]));
    assert_eq!(
        [shuffle(32), shuffle(33)],
        [[32, 2], [2, 33]],
        "a small copy has its long loop inside"
    );
    let unshuffle = |len: isize| {
        let loops = [(len as usize, 8, 1), (9, 32 * len, len), (8, 1, 900), (4, 8 * len, 9000)];
        lens(&copy(AVX2, 4, &loops))
    };
    assert_eq!(
        [unshuffle(4), unshuffle(16)],
        [[4, 9], [9, 4]],
        "32 long rows are too many at once"
    );
}

#[test]
fn many_rows_are_interleaved_in_two_steps_or_transposed() {
    let plan = |size, rows: usize| copy(AVX2, size, &[(rows, 9000, 1), (900, 1, rows as isize)]);
    let Strategy::InterleaveTwice { inner, outer, .. } = plan(1, 15).strategy else { panic!() };
    assert_eq!((&inner[..], outer.len()), (&[0, 9000, 18_000][..], 5));
    assert_eq!(plan(4, 12).strategy.name(), "transpose");
    let masked =
        |len: usize| copy(AVX512, 4, &[(3, 90_000, 1), (len, 1, 3), (900, 9, 3 * len as isize)]);
    assert_eq!([7, 8].map(|len| masked(len).strategy.name()), ["lookup", "interleave"]);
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

#[test]
fn only_whole_cache_lines_are_streamed() {
    let order =
        |step| lens(&copy_with(AVX2, true, 1, &[(256, 1, 1), (8, 9000, step), (3, 256, 9 * step)]));
    assert_eq!(
        [256, 288].map(order),
        [[3, 8], [8, 3]],
        "only then may the source choose the order"
    );
}

#[test]
fn pixels_that_stay_near_their_neighbours_load_adjacent_windows() {
    let (dropped, swapped, mirrored): (Loops<'_>, Loops<'_>, Loops<'_>) =
        (&[(3, 1, 1), (9000, 4, 3)], &[(3, -1, 1), (9000, 3, 3)], &[(3, 1, 1), (9000, -3, 3)]);
    for size in [1, 2, 4] {
        let pairings = |machine| {
            [dropped, swapped, mirrored]
                .map(|loops| copy(machine, size, loops).table.entries().pairing)
        };
        assert_eq!(
            pairings(AVX2),
            [Pairing::Ascending, Pairing::Ascending, Pairing::Descending],
            "{size}"
        );
        assert_eq!(pairings(AVX512), [Pairing::Apart; 3]);
    }
}

#[test]
fn a_table_takes_the_tile_that_costs_least() {
    let plan = |machine, size, loops| {
        let plan = copy(machine, size, loops);
        let Strategy::Lookup { along, .. } = plan.strategy else { panic!("{plan:?}") };
        (format!("{:?}", plan.table), along.target)
    };
    let reversed: Loops<'_> = &[(3, -1, 1), (9000, 3, 3)];
    assert_eq!(plan(AVX512, 1, reversed), ("3 chunks from 6 windows".into(), 192));
    assert_eq!(
        plan(AVX512, 1, &[(21, -1, 1), (9000, 21, 21)]),
        ("1 chunks from 1 windows".into(), 63)
    );
    assert_eq!(plan(AVX2, 1, reversed).1, 96);
    let mirrored: Loops<'_> = &[(3, 1, 1), (9000, -3, 3)];
    assert_eq!(plan(AVX2, 1, mirrored).1, -96, "the source is read forwards");
    // A loop of less than two tiles is taken whole, since its tiles would mostly overlap.
    let rows = |len: isize| {
        let loops = [(len as usize, -1, 1), (9000, len, len)];
        let Strategy::Lookup { tile, .. } = copy(AVX2, 1, &loops).strategy else { panic!() };
        tile[0]
    };
    assert_eq!([63, 64].map(rows), [63, 32]);
}

#[test]
fn a_small_table_takes_rows_in_order() {
    // The tiles at each position, and the target's steps between positions.
    let swapped = |machine, width: usize| {
        let loops = [(3, -1, 1), (width, 3, 3), (900, 9000, 3 * width as isize)];
        let plan = copy(machine, 1, &loops);
        let Strategy::Lookup { along, .. } = plan.strategy else { panic!("{plan:?}") };
        (along.len, along.target, plan.nest.axis(1).len, plan.nest.axis(1).target)
    };
    assert_eq!(swapped(AVX2, 224), (7, 96, 1, 0));
    assert_eq!(swapped(AVX2, 500), (8, 96, 2, 3 * (500 - 256)), "two halves overlap");
    assert_eq!(swapped(AVX2, 96).1, 3 * 96, "a few whole tiles go side by side");
    assert_eq!(swapped(AVX512, 224).1, 3 * 224, "with masks, short rows go side by side");
}
