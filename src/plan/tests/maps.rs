//! Which plan a map gets.

use laneops_simd::{Capabilities, Float, Number};

use super::{AVX2, AVX512};
use crate::plan::map::{self, Access, MapPlan};
use crate::plan::pixels::PixelKernel;

const PLAIN_MAP: map::Conditions = map::Conditions {
    capabilities: AVX2,
    sizes: [1, 4, 4, 4],
    in_place: [false; _],
    broadcasts_first: true,
    pixel_float: None,
    streams: false,
    casts_sparsely: false,
    channels_held: 0,
};

#[test]
fn images_of_bytes_take_the_kernels_for_pixels() {
    let planes = |sizes, channels_held, loops: &[map::Loop]| {
        let (capabilities, pixel_float) =
            (Capabilities { loads_gaps: false, ..AVX2 }, Some(Float::F32));
        let conditions =
            map::Conditions { capabilities, sizes, pixel_float, channels_held, ..PLAIN_MAP };
        Vec::from_iter(MapPlan::new(loops, conditions).channels)
    };
    let from_bytes = |pixel, channel, held| {
        planes([1, 4, 4, 4], held, &[[100, pixel, 0, 0, 4], [3, channel, 4, 0, 400]])
    };
    assert_eq!(from_bytes(3, -1, 0), [[0; 4], [-1, 4, 0, 400], [-2, 8, 0, 800]]);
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
fn bytes_are_looked_up_unless_strips_or_a_plain_map_are_as_quick() {
    use PixelKernel::{ChannelsLastLookup, None, PlanarLookup, Shuffles};
    let kernels = |float: Float, streams, loops: &[map::Loop]| {
        let (sizes, pixel_float) = ([1, 4, 4, Number::Float(float).width().bytes()], Some(float));
        [AVX2, AVX512].map(|capabilities| {
            let conditions =
                map::Conditions { capabilities, sizes, pixel_float, streams, ..PLAIN_MAP };
            MapPlan::new(loops, conditions).pixel_kernel
        })
    };
    let planar = |pixel, size| [[9000, pixel, 0, 0, size], [3, 1, 4, 4, 9000 * size]];
    assert_eq!(kernels(Float::F32, false, &planar(3, 4)), [PlanarLookup, Shuffles]);
    assert_eq!(kernels(Float::F32, true, &planar(3, 4)), [Shuffles; 2]);
    assert_eq!(kernels(Float::F16, true, &planar(3, 2)), [PlanarLookup, Shuffles]);
    assert_eq!(kernels(Float::F32, true, &planar(-3, 4)), [PlanarLookup; 2], "mirrored");
    assert_eq!(kernels(Float::F32, true, &planar(4, 4)), [PlanarLookup; 2], "with gaps");
    let last = |len, channel, size| [[3, channel, 4, 4, size], [len, 3, 0, 0, 3 * size]];
    assert_eq!(kernels(Float::F32, false, &last(9000, -1, 4)), [ChannelsLastLookup; 2]);
    assert_eq!(kernels(Float::F32, false, &last(9000, 1, 4)), [None; 2]);
    assert_eq!(kernels(Float::Bf16, false, &last(9000, 1, 2)), [ChannelsLastLookup, None]);
    assert_eq!(kernels(Float::Bf16, false, &last(900, 1, 2)), [None; 2]);
}

#[test]
fn tiles_that_stage_the_same_bytes_share_a_kernel_call() {
    let tiles_at_once =
        |pixel| MapPlan::new(&[[3, 1, 4, 4, 4], [9000, pixel, 0, 0, 12]], PLAIN_MAP).tiles_at_once;
    assert_eq!([3, 4].map(tiles_at_once), [14, 20], "pixels with gaps are staged too");
}

#[test]
fn a_row_of_two_loops_leaves_room_for_whole_lines_of_a_staged_operand() {
    let loops = [[48, 4, 0, 0, 12], [48, 192, 0, 0, 2304], [12, 9216, 0, 0, 1]];
    let plan = MapPlan::new(&loops, map::Conditions { sizes: [4, 4, 4, 1], ..PLAIN_MAP });
    assert_eq!((plan.row_loops, &plan.tile[..3]), (2, &[48, 24, 12][..]));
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
    let name = |masks, loops: &[map::Loop]| {
        let conditions = map::Conditions {
            sizes: [8, 0, 0, 4],
            casts_sparsely: true,
            capabilities: if masks { AVX512 } else { AVX2 },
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
