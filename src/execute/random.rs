//! Fills a tensor from a random stream. An element's value depends only on its logical index.

use laneops_simd::{Draw, Kernels, Out, PHILOX_BYTES, PHILOX_GROUP, Scratch, Source, Stores};

use super::staging::unpack;
use super::{Engine, copy};
use crate::generator::Generator;
use crate::parallel::{self, Team};
use crate::plan::NestBuf;
use crate::tensor::Output;

/// The Philox blocks made at a time. Batches start at multiples of this, so none crosses 2^32.
const BATCH_BLOCKS: usize = 256;

/// A group of blocks gives at most 16 values each, of at most 8 bytes.
const MAX_GROUP_BYTES: usize = PHILOX_GROUP * 16 * 8;

/// A strided output is made in logical order, this much at a time, and then copied.
const TILE_BYTES: usize = 16 << 10;

/// Likewise for each thread of a team, which makes and copies a slab together.
const SLAB_BYTES: usize = 1 << 20;

/// The bytes of Philox blocks behind `count` values, by which threads are judged.
pub(crate) fn work(draw: &Draw, count: usize) -> usize {
    (count / draw.per_block()).saturating_mul(PHILOX_BYTES)
}

pub(crate) fn random(engine: Engine<'_>, draw: &Draw, generator: &Generator, mut out: Output<'_>) {
    let (count, size) = (out.layout.numel, out.layout.dtype.size());
    let values = Values { kernels: engine.kernels, draw, generator, size };
    let team = engine.threads.team(work(draw, count), engine.profile.parallel_random_bytes);
    let team = if matches!(draw, Draw::Floats(.., Some(_))) {
        team.map(Team::for_arithmetic)
    } else {
        team
    };
    engine.for_piece(team).note("draw", Stores::Cached, draw);
    if out.layout.contiguous {
        return values.share(team, 0, out.target.bytes(0, count * size));
    }
    let nest = NestBuf::writing(out.layout);
    let slab_bytes = team.map_or(0, |team| (team.size * SLAB_BYTES).min(count * size));
    if let Some(mut slab) =
        bytemuck::try_zeroed_slice_box::<u8>(slab_bytes).ok().filter(|_| team.is_some())
    {
        let mut eager = engine.profile.clone();
        eager.parallel_copy_bytes = eager.parallel_copy_bytes.min(SLAB_BYTES / 2);
        for (first, tile) in nest.numbered_tiles(slab_bytes / size) {
            values.share(team, first, Out::new(&mut slab[..tile.count() * size]));
            let engine = Engine { profile: &eager, ..engine };
            copy::copy(
                engine,
                Source::new(&slab),
                out.target.reborrow(),
                &tile.unpacking(size),
                size,
            );
        }
        return;
    }
    let mut scratch = Scratch::<TILE_BYTES>::UNINIT;
    let scratch = scratch.zeroed(TILE_BYTES.min(count * size));
    for (first, tile) in nest.numbered_tiles(TILE_BYTES / size) {
        let bytes = &mut scratch[..tile.count() * size];
        values.write(first, Out::new(bytes));
        unpack(engine, bytes, out.target.reborrow(), tile, &[], size);
    }
}

/// The values that a generator is about to give, of `size` bytes each.
pub(super) struct Values<'a> {
    pub kernels: &'a dyn Kernels,
    pub draw: &'a Draw,
    pub generator: &'a Generator,
    pub size: usize,
}

impl Values<'_> {
    fn share(&self, team: Option<Team<'_>>, first: usize, out: &mut Out) {
        let count = out.len() / self.size;
        let piece =
            team.map_or(count, |team| team.piece(count).next_multiple_of(self.draw.per_block()));
        let pieces = out.chunks(piece * self.size).enumerate();
        parallel::run(team, pieces, |(index, out)| self.write(first + index * piece, out));
    }

    /// Fills `out` with the values from index `first` on.
    pub(super) fn write(&self, first: usize, mut out: &mut Out) {
        let per_block = self.draw.per_block();
        let group_bytes = PHILOX_GROUP * per_block * self.size;
        let block = self.generator.offset().wrapping_add((first / per_block) as u64);
        let lead = block as usize % PHILOX_GROUP;
        let (mut counter, mut skip) =
            (block - lead as u64, (lead * per_block + first % per_block) * self.size);
        let mut words = Scratch::<{ BATCH_BLOCKS * PHILOX_BYTES }>::UNINIT;
        let words = words.zeroed(
            (out.len().div_ceil(group_bytes) * PHILOX_GROUP).min(BATCH_BLOCKS) * PHILOX_BYTES,
        );
        while !out.is_empty() {
            let room = (BATCH_BLOCKS - counter as usize % BATCH_BLOCKS) / PHILOX_GROUP;
            let whole_groups = if skip == 0 { room.min(out.len() / group_bytes) } else { 0 };
            let blocks = whole_groups.max(1) * PHILOX_GROUP;
            let words = &mut words[..blocks * PHILOX_BYTES];
            self.kernels.philox(self.generator.seed(), counter, words);
            let len = out.len().min(whole_groups.max(1) * group_bytes - skip);
            let values = Out::take_front(&mut out, len);
            if whole_groups > 0 {
                self.kernels.draw(self.draw, words, values);
            } else {
                let mut group = Scratch::<MAX_GROUP_BYTES>::UNINIT;
                let group = group.zeroed(group_bytes);
                self.kernels.draw(self.draw, words, Out::new(group));
                values.copy_from(&group[skip..][..len]);
            }
            (counter, skip) = (counter.wrapping_add(blocks as u64), 0);
        }
    }
}
