//! Copies whose inner loops are all too short for a vector: few channels, reversals, small repeats.
//!
//! The plan grows a tile until both of its sides fill registers. Each vector of the tile's output
//! can then be put together from a few windows of its input, by one [`Table`] for all tiles.

use laneops_simd::{Axis, BLOCK, Pairing, TILES_AT_ONCE};

use super::table::{MAX_TILE_BYTES, Table};
use super::{Conditions, Strategy};
use crate::plan::NestBuf;
use crate::plan::tiles::{self, Tile};

/// Making the table takes about as long as moving this many tiles element by element.
const FEWEST_TILES: usize = 16;

/// The most bytes that a kernel writes along one loop, before the loops inside it get their turn.
const BAND_BYTES: usize = 8 << 10;

pub(super) fn lookup(
    nest: &mut NestBuf,
    conditions: Conditions,
    table: &mut Table,
) -> Option<Strategy> {
    let (Conditions { capabilities, size: run, .. }, count) = (conditions, nest.count());
    let vector = usize::from(capabilities.vector_bytes);
    let most = MAX_TILE_BYTES.min(count * run / FEWEST_TILES);
    if capabilities.window_bytes == 0 || most < vector {
        return None;
    }
    // With masks, a vector may cover gaps in the target. It then takes at least two runs.
    let target_reach = if capabilities.masks { vector / 2 } else { 0 };
    let source_reach = if capabilities.loads_gaps { BLOCK } else { 0 };
    // Whole vectors are best. Failing that, several hide one overlap, and one is the least.
    let exact = |bytes: usize| vector >> bytes.trailing_zeros().min(vector.ilog2());
    let whole = |bytes: usize| Some(exact(bytes)).filter(|runs| runs * bytes <= 9 * vector);
    let wishes: [&dyn Fn(usize) -> usize; 2] =
        [&|bytes| whole(bytes).unwrap_or((4 * vector).div_ceil(bytes)), &|bytes| {
            if capabilities.masks { (vector / bytes).max(1) } else { vector.div_ceil(bytes) }
        }];
    let mut costed = wishes.into_iter().filter_map(|wish| {
        let mut tile = tiles::SINGLE;
        grow(nest, &mut tile, run, target_reach, |axis| axis.target, wish);
        grow(nest, &mut tile, run, source_reach, |axis| axis.source.abs(), &|bytes| {
            BLOCK.div_ceil(bytes)
        });
        let runs: usize = tile.iter().product();
        let fits = runs * run <= most
            && along(nest, &tile).is_some()
            && table.build(nest, &tile, conditions).is_some();
        let cost = table.cost(capabilities.masks);
        // With a load for each run, a table saves only stores, and reads in a worse order. One
        // whose windows are paired reads in order.
        let shares_loads = table.windows.len() < runs || table.pairing != Pairing::Apart;
        (fits && shares_loads && cost < runs * super::runs::cost(run)).then_some((tile, cost, runs))
    });
    let (mut tile, cost, runs) = costed.next()?;
    // With masks, a tile of less than a vector wastes little, and may need far fewer loads.
    if capabilities.masks {
        match costed.next() {
            Some((other, its_cost, its_runs)) if its_cost * runs < cost * its_runs => tile = other,
            _ => table.build(nest, &tile, conditions)?,
        }
    }
    let in_order = !capabilities.masks && table.entries().takes_one_pass();
    let mut along = match in_order.then(|| row_by_row(nest, &mut tile)).flatten() {
        Some(along) => along,
        None => in_bands(nest, &mut tile, run, table)?,
    };
    // Loads that run backwards stall for longer than stores do. With masks, both are prefetched.
    if along.source < 0 && !capabilities.masks {
        nest.advance(along, along.len - 1);
        along = along.reversed();
    }
    nest.source = nest.source.wrapping_add_signed(table.start_at_lowest_window());
    Some(Strategy::Lookup { tile, along })
}

/// The loop over the tiles of a row, if taking them in order pays. It takes the place of the row's
/// own loop.
///
/// A row that is not a whole number of tiles long is made as two halves that overlap.
fn row_by_row(nest: &mut NestBuf, tile: &mut Tile) -> Option<Axis> {
    const MANY_ROWS: usize = 16;
    let index = (0..nest.axes().len()).find(|&index| tile[index] < nest.axis(index).len)?;
    let (row, side, rows) = (nest.axis(index), tile[index], nest.axis(index + 1).len);
    let parts = if row.len.is_multiple_of(side) { 1 } else { 2 };
    // A few tiles do not repay starting a row. Many ragged rows lose more in bands, though, which
    // come back to each cache line.
    let pays = row.len / side > TILES_AT_ONCE || parts == 2 && rows >= MANY_ROWS;
    (pays && tile[index + 1..].iter().all(|&len| len == 1)).then_some(())?;
    tile[index] = 1;
    let tiles = row.len.div_ceil(parts * side);
    let mut halves = row.in_steps_of(row.len - tiles * side, parts);
    if halves.source < 0 {
        nest.advance(halves, 1);
        halves = halves.reversed();
    }
    nest.axes_mut()[index] = halves;
    Some(row.in_steps_of(side, tiles))
}

/// The loop over the tiles of a band, to whose size the `tile` grows.
fn in_bands(nest: &NestBuf, tile: &mut Tile, run: usize, table: &Table) -> Option<Axis> {
    let index = along(nest, tile)?;
    let (axis, whole_tiles) = (nest.axis(index), nest.axis(index).len / tile[index]);
    // Only the outermost loop of the tile can go on for long without leaving the cache behind.
    let is_inner = (0..index).all(|inner| tile[inner] == nest.axis(inner).len);
    let most = if is_inner {
        whole_tiles
    } else {
        (BAND_BYTES / (tile.iter().product::<usize>() * run)).max(2 * TILES_AT_ONCE)
    };
    let len = match axis.len % tile[index] {
        0 => tiles::even_part(whole_tiles, most),
        // The last band overlaps the one before it, so short bands waste least. Starting one costs
        // about as much as two tiles.
        _ => (TILES_AT_ONCE..=most.min(whole_tiles).min(64))
            .step_by(if table.entries().has_few_lookups() { 1 } else { TILES_AT_ONCE })
            .min_by_key(|&len| axis.len.div_ceil(len * tile[index]) * (len + 2))?,
    };
    let along = axis.in_steps_of(tile[index], len.max(TILES_AT_ONCE));
    tile[index] *= along.len;
    Some(along)
}

/// The innermost loop with enough tiles to build side by side, which keeps accesses closest to
/// their order.
fn along(nest: &NestBuf, tile: &Tile) -> Option<usize> {
    let with = |tiles: usize| {
        (0..nest.axes().len()).find(|&index| nest.axis(index).len / tile[index] >= tiles)
    };
    // Stores a large power of two apart evict each other, which costs more than a short band.
    let evicts = |&index: &usize| nest.axis(index).target % 2048 == 0;
    with(3 * TILES_AT_ONCE).filter(|index| !evicts(index)).or_else(|| with(TILES_AT_ONCE))
}

/// Extends the tile through nearby memory on one side. The next loop is near if its `step` goes on
/// where the tile ends, or is at most `reach`. `wish` says how many steps of a size make enough.
fn grow(
    nest: &NestBuf,
    tile: &mut Tile,
    run: usize,
    reach: usize,
    step: fn(&Axis) -> isize,
    wish: &dyn Fn(usize) -> usize,
) {
    let (mut extent, step) = (run, |index: usize| step(&nest.axis(index)) as usize);
    while let Some(index) = (0..nest.axes().len())
        .filter(|&index| (extent..=reach.max(extent)).contains(&step(index)))
        .min_by_key(|&index| step(index))
    {
        let len = nest.axis(index).len;
        // A window must not run past the last element, so a side with gaps takes one step more.
        let wanted = wish(step(index))
            + usize::from(step(index) > extent && reach == BLOCK && tile[index] == 1);
        tile[index] = tile[index].max(if len < 2 * wanted { len } else { wanted });
        extent += step(index) * (tile[index] - 1);
        if tile[index] < len {
            break;
        }
    }
}
