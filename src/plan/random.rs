//! Fills a tensor from a random stream. An element's value depends only on its logical index.

use std::sync::Mutex;

use laneops_simd::{BLOCK_BYTES, Draw, GROUP_BLOCKS, Kernels};

use super::gather::scatter;
use super::{Scratch, Walk};
use crate::context::Engine;
use crate::generator::Generator;
use crate::parallel::{self, lock};
use crate::tensor::Output;

/// The blocks made at a time. Batches start at multiples of this, so none crosses 2^32.
const BATCH_BLOCKS: usize = 256;

/// A group of blocks gives at most 16 values each, of at most 8 bytes.
const MAX_GROUP_BYTES: usize = GROUP_BLOCKS * 16 * 8;

const TILE_BYTES: usize = 16 << 10;

pub(crate) fn random(engine: Engine<'_>, draw: &Draw, generator: &Generator, mut out: Output<'_>) {
    let (count, size) = (out.layout.numel, out.layout.dtype.size());
    let stream = Stream { kernels: engine.kernels, draw, generator, size };
    let work = (count / draw.per_block()).saturating_mul(BLOCK_BYTES);
    let team = engine.threads.team(work, engine.profile.parallel_random_bytes);
    if out.layout.contiguous {
        let piece = team.map_or(count, |team| team.piece(count).next_multiple_of(draw.per_block()));
        let pieces = out.target.bytes(0, count * size).chunks_mut(piece * size).enumerate();
        parallel::run(team, pieces, |(index, out)| stream.write(index * piece, out));
    } else {
        let (walk, target) = (Walk::writing(out.layout), Mutex::new(out.target));
        parallel::run(team, walk.numbered_tiles(TILE_BYTES / size), |(first, tile)| {
            let mut scratch = Scratch::<TILE_BYTES>::ZEROED;
            let values = &mut scratch.0[..tile.count() * size];
            stream.write(first, values);
            scatter(stream.kernels, values, lock(&target).reborrow(), tile, &[], size);
        });
    }
}

struct Stream<'a> {
    kernels: &'a dyn Kernels,
    draw: &'a Draw,
    generator: &'a Generator,
    size: usize,
}

impl Stream<'_> {
    /// Fills `out` with the values from index `first` on.
    fn write(&self, first: usize, mut out: &mut [u8]) {
        let per_block = self.draw.per_block();
        let group_bytes = GROUP_BLOCKS * per_block * self.size;
        let block = self.generator.offset().wrapping_add((first / per_block) as u64);
        let lead = block as usize % GROUP_BLOCKS;
        let (mut counter, mut skip) =
            (block - lead as u64, (lead * per_block + first % per_block) * self.size);
        let mut words = Scratch::<{ BATCH_BLOCKS * BLOCK_BYTES }>::ZEROED;
        while !out.is_empty() {
            let room = (BATCH_BLOCKS - counter as usize % BATCH_BLOCKS) / GROUP_BLOCKS;
            let whole_groups = if skip == 0 { room.min(out.len() / group_bytes) } else { 0 };
            let blocks = whole_groups.max(1) * GROUP_BLOCKS;
            let words = &mut words.0[..blocks * BLOCK_BYTES];
            self.kernels.philox(self.generator.seed(), counter, words);
            let values;
            (values, out) =
                out.split_at_mut(out.len().min(whole_groups.max(1) * group_bytes - skip));
            if whole_groups > 0 {
                self.kernels.draw(self.draw, words, values);
            } else {
                let mut group = Scratch::<MAX_GROUP_BYTES>::ZEROED;
                self.kernels.draw(self.draw, words, &mut group.0[..group_bytes]);
                values.copy_from_slice(&group.0[skip..][..values.len()]);
            }
            (counter, skip) = (counter.wrapping_add(blocks as u64), 0);
        }
    }
}
