//! How loops are sorted and cut into tiles.

use super::nest;
use crate::plan::{map, target_step, tiles};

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
fn sorting_turns_a_reversed_loop_round_and_merges_it() {
    let mut reversed = nest(4, &[(5, -1, -1), (3, 5, 5)]);
    (reversed.source, reversed.target) = (16, 116);
    reversed.sort_by(target_step);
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
