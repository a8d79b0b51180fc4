//! The strided copy, which every shuffle, permute, join, uniform repeat and fill comes down to.
//!
//! The loops are put in the target's order and merged. What is innermost then picks the strategy:
//!
//! | innermost | strategy |
//! |---|---|
//! | a loop that is adjacent on both sides | runs |
//! | one loop adjacent in the source, another in the target | interleave, deinterleave or transpose |
//! | a loop that stays in place in the source | broadcast |
//! | several short loops | lookup, by tiles of whole vectors or by runs that overrun |
//! | anything else | runs of one element |

mod gather;
mod interleave;
mod lookup;
mod overrun;
mod pairing;
mod runs;
mod table;
mod transpose;

use arrayvec::ArrayVec;
use laneops_simd::{Axis, BLOCK, CACHE_LINE, Capabilities, MAX_WAYS, Overrun, RGB, Width};

pub(crate) use gather::repays_gather_table;
pub(crate) use runs::CACHED_RUN;
pub(crate) use table::Table;
use transpose::{Lines, MAX_COLUMNS, MAX_ROWS};

use super::cache::Cached;
use super::tiles::Tile;
use super::{NestBuf, target_step};

/// A fill of this many bytes repays a kernel call of its own, which lets it stream.
pub(crate) const LONG_FILL: usize = 4096;

/// The offsets of a few rows.
pub(crate) type Ways = ArrayVec<isize, MAX_WAYS>;

/// What a copy's plan depends on, besides its loops.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conditions {
    pub capabilities: Capabilities,
    /// The bytes in an element.
    pub size: usize,
    /// Whether the stores are streaming, and the target starts on a cache line.
    pub streams_lines: bool,
}

#[derive(Debug)]
pub(crate) struct CopyPlan {
    /// The loops that the strategy leaves to walk. Its offsets count from those of the call.
    pub nest: NestBuf,
    /// The bytes that are moved as one: an element, or several that are adjacent on both sides.
    pub run: usize,
    pub strategy: Strategy,
    /// For [`Strategy::Lookup`].
    pub table: Table,
}

// The tag comes first and the first variant's is zero, as `Cached::BLANK` needs.
#[derive(Debug)]
#[repr(u8)]
#[allow(clippy::large_enum_variant)]
pub(crate) enum Strategy {
    /// Copies a run at each position.
    Runs,
    /// Likewise, tile by tile, so that neighbouring runs are read together.
    TiledRuns { tile: Tile },
    /// The innermost loop repeats a long run, so that is done a piece at a time.
    RepeatedRuns,
    /// Writes an element `count` times at each position.
    Broadcast { count: usize },
    /// Interleaves rows of `len` elements at each position.
    Interleave { rows: Ways, len: usize },
    /// Interleaves more rows than one kernel takes: first the `outer` rows from each of the `inner`
    /// ones into scratch memory, and then those results.
    InterleaveTwice { inner: Ways, outer: Ways, len: usize },
    /// The inverse of interleaving.
    Deinterleave { columns: Ways, len: usize },
    /// The inverse of interleaving twice.
    DeinterleaveTwice { inner: Ways, outer: Ways, len: usize },
    /// Transposes each tile. With `by_source`, the tiles are taken in the source's order.
    Transpose {
        tile: Tile,
        last_tile: Tile,
        rows: Lines<MAX_ROWS>,
        columns: Lines<MAX_COLUMNS>,
        by_source: bool,
    },
    /// Rearranges each tile by the table. A tile here is several of the table's, `along` a loop.
    Lookup { tile: Tile, along: Axis },
    /// Builds a short run at each position by a small table, and then copies what is held back.
    Overrun { table: Overrun, held_back: NestBuf },
}

impl Strategy {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Runs | Self::TiledRuns { .. } | Self::RepeatedRuns => "runs",
            Self::Broadcast { .. } => "broadcast",
            Self::Interleave { .. } | Self::InterleaveTwice { .. } => "interleave",
            Self::Deinterleave { .. } | Self::DeinterleaveTwice { .. } => "deinterleave",
            Self::Transpose { .. } => "transpose",
            Self::Lookup { .. } | Self::Overrun { .. } => "lookup",
        }
    }
}

impl Cached for CopyPlan {
    const BLANK: Self =
        Self { nest: NestBuf::at(0, 0), run: 0, strategy: Strategy::Runs, table: Table::EMPTY };
}

impl CopyPlan {
    /// Becomes the plan for `axes`.
    pub(crate) fn make(&mut self, axes: &[Axis], conditions: Conditions) {
        self.nest = NestBuf::at(0, 0);
        self.nest.extend(axes);
        self.nest.sort_by(target_step);
        self.run = self.nest.take_run(conditions.size);
        self.table.clear();
        let (nest, table, run) = (&mut self.nest, &mut self.table, self.run);
        let packed = Width::of(run).is_some() && nest.axis(0).target == run as isize;
        let conditions = Conditions { size: run, ..conditions };
        let by_rows = |nest: &mut NestBuf| {
            let inner = nest.axis(0);
            if inner.source == 0 {
                // A row that is zipped with itself once or twice needs no table.
                let zipped =
                    matches!(inner.len, 2 | 4).then(|| interleave::interleave(nest, conditions));
                return zipped.flatten().or_else(|| broadcast(nest, run, CACHE_LINE));
            }
            interleave::interleave(nest, conditions)
                .or_else(|| interleave::deinterleave(nest, conditions))
                .or_else(|| transpose::transpose(nest, conditions))
        };
        // A table makes whole vectors of short runs, even of those that only repeat an element.
        let short = run < if conditions.capabilities.masks { 2 * BLOCK } else { BLOCK };
        let is_rgb = run == RGB
            && nest.axis(0).target == RGB as isize
            && conditions.capabilities.window_bytes > 0;
        self.strategy = (packed.then(|| by_rows(nest)).flatten())
            .or_else(|| is_rgb.then(|| transpose::transpose(nest, conditions)).flatten())
            .or_else(|| short.then(|| by_table(nest, conditions, table)).flatten())
            .or_else(|| packed.then(|| broadcast(nest, run, 0)).flatten())
            .unwrap_or_else(|| runs::runs(nest, conditions));
    }
}

/// The cheaper kind of lookup, if either beats moving one run at a time.
fn by_table(nest: &mut NestBuf, conditions: Conditions, table: &mut Table) -> Option<Strategy> {
    let (mut tiles, Conditions { capabilities, size: run, .. }) = (nest.clone(), conditions);
    let lookup = lookup::lookup(&mut tiles, conditions, table);
    let to_beat = match lookup {
        // Nothing beats a table that stays in registers.
        Some(_) if table.entries().takes_one_pass() => None,
        Some(_) => {
            let tile_bytes = table.chunks.len() * usize::from(capabilities.vector_bytes);
            // Lookups that do not fit the registers take half as long again.
            let halves = if table.entries().has_few_lookups() { 2 } else { 3 };
            let cost = table.cost(capabilities.masks) * halves / 2;
            Some((nest.count() * run / tile_bytes).saturating_mul(cost))
        }
        None => Some(nest.count().saturating_mul(runs::cost(run))),
    };
    to_beat.and_then(|cost| overrun::overrun(nest, conditions, cost)).or_else(|| {
        *nest = tiles;
        lookup
    })
}

/// Takes the innermost loop if it repeats an element over at least `least` bytes.
fn broadcast(nest: &mut NestBuf, size: usize, least: usize) -> Option<Strategy> {
    let inner = nest.axis(0);
    (inner.source == 0 && inner.len * size >= least)
        .then(|| Strategy::Broadcast { count: nest.remove(0).len })
}

impl Conditions {
    /// Whether a kernel would stream runs of `len` bytes at these positions and `offsets`.
    fn streams(self, axes: &[Axis], offsets: &[isize], len: usize) -> bool {
        let steps = axes.iter().map(|axis| &axis.target).chain(offsets);
        self.streams_lines
            && steps.fold(len, |bits, step| bits | step.unsigned_abs()).is_multiple_of(CACHE_LINE)
    }
}
