//! Which plan a copy gets.

use std::collections::BTreeSet;

use laneops_simd::{BLOCK, Capabilities, Pairing};

use super::{AVX2, AVX512, Loops, SSE2, nest};
use crate::plan::NestBuf;
use crate::plan::cache::Cached;
use crate::plan::copy::{Conditions, CopyPlan, Strategy};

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
        let loops = [(len as usize, -1, 1), (50, len, len)];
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

/// A channels-last shuffle of three channels, whose rows are `pitch` pixels apart on both sides.
fn rgb_shuffle(side: usize, width: usize, pitch: isize) -> [(usize, isize, isize); 5] {
    let (across, area) = (side as isize, (side * side) as isize);
    [
        (3, area, 1),
        (side, 1, 3),
        (width, 3 * area, 3 * across),
        (side, across, 3 * across * pitch),
        (40, 3 * area * pitch, 3 * area * pitch),
    ]
}

#[test]
fn short_runs_overrun_and_hold_back_the_end_of_one_loop() {
    let shape = |machine, size, loops: Loops<'_>| {
        let plan = copy(machine, size, loops);
        let Strategy::Overrun { table, held_back } = &plan.strategy else { return None };
        Some((table.blocks, lens(&plan), held_back.count()))
    };
    assert_eq!(
        shape(AVX2, 2, &rgb_shuffle(4, 100, 100)),
        Some((2, vec![4, 98, 40], 2 * 48 * 40)),
        "long rows go side by side, and each holds back two pixels"
    );
    assert_eq!(
        shape(AVX2, 2, &rgb_shuffle(4, 30, 30)),
        Some((2, vec![30, 4, 39], 30 * 48)),
        "short rows go in order, and only the last is held back"
    );
    assert_eq!(
        shape(AVX2, 2, &rgb_shuffle(2, 320, 320)),
        Some((2, vec![2, 159, 40], 2 * 12 * 40)),
        "a run takes two pixels that fit the same windows"
    );
    assert_eq!(
        shape(AVX2, 1, &rgb_shuffle(4, 100, 100)),
        Some((4, vec![97, 40], 3 * 48 * 40)),
        "the four rows of a pixel of bytes share its windows"
    );
    assert_eq!(shape(AVX2, 2, &rgb_shuffle(4, 20, 21)), None, "too much to hold back");
    assert_eq!(shape(AVX512, 2, &rgb_shuffle(4, 100, 100)), None, "masks need no overrun");
    assert_eq!(shape(AVX2, 2, &[(7, 1, 1), (965, 63, 7), (9, 7, 6755)]), None, "too many rows");
}

/// A gap may be another thread's, and no kernel's result would show that one had been read.
#[test]
fn an_overrun_touches_no_gap() {
    // The bytes on each side, in pieces of `len` at these offsets from every position.
    let bytes_at = |nest: &NestBuf, offsets: [&[isize]; 2], len: usize| {
        let mut sides = [BTreeSet::new(), BTreeSet::new()];
        nest.as_nest().for_each(|from, to| {
            for ((bytes, offsets), at) in sides.iter_mut().zip(offsets).zip([from, to]) {
                let starts = offsets.iter().map(|&offset| at.wrapping_add_signed(offset));
                bytes.extend(starts.flat_map(|start| start..start + len));
            }
        });
        sides
    };
    for (size, side) in [(1, 3), (1, 4), (2, 3), (2, 4), (4, 2), (4, 3)] {
        for (width, pitch) in [(30, 30), (201, 201), (200, 203)] {
            let loops = rgb_shuffle(side, width, pitch);
            let plan = copy(AVX2, size, &loops);
            let Strategy::Overrun { table, .. } = &plan.strategy else {
                panic!("{loops:?} of {size} bytes has {plan:?}")
            };
            let blocks = Vec::from_iter((0..table.blocks as isize).map(|i| i * table.pitch));
            let touched = bytes_at(&plan.nest, [&table.windows[..table.count], &blocks], BLOCK);
            let own = bytes_at(&nest(size, &loops), [&[0]; 2], size);
            assert!(touched.iter().zip(&own).all(|(a, b)| a.is_subset(b)), "{plan:?}");
        }
    }
}
