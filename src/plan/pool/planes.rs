//! Cuts a max pooling into tiles of its output, and its window into batches of taps.
//!
//! The input elements under one tap, for a whole tile, make a *plane*. Taps that are a stride apart
//! read the same plane, one element further on. So a window of 3 by 3 with a stride of 2 needs just
//! four planes, each with a *halo* of one more row and column than the tile.

use laneops_simd::{CACHE_LINE, MAX_TAPS};

use super::Sliding;
use crate::plan::tiles;

/// The most bytes in a plane.
pub(crate) const PLANE_BYTES: usize = 16 << 10;

/// The most bytes in the planes of a batch.
pub(crate) const BATCH_BYTES: usize = 2 * PLANE_BYTES;

/// With more planes than this, each would be too small to repay the call that copies it.
const MAX_PLANES: usize = 8;

impl Sliding {
    /// Batches of `taps` along this dim.
    fn batch(self, taps: usize) -> Batch {
        let (mut divisor, mut rest) = (self.stride, self.dilation);
        while rest > 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        Batch { taps, planes: taps.min(self.stride / divisor), shift: self.dilation / divisor }
    }
}

/// The taps along one dim that are folded together. Number `t` of them reads plane `t % planes`,
/// from element `t / planes * shift` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Batch {
    pub taps: usize,
    pub planes: usize,
    pub shift: usize,
}

impl Batch {
    fn halo(self) -> usize {
        (self.taps - 1) / self.planes * self.shift
    }
}

/// Dims are numbered as in `[N, C, H, W]`.
#[derive(Debug)]
pub(crate) struct PoolPlan {
    /// The dims of a plane, innermost first.
    pub order: [usize; 4],
    pub tile: [usize; 4],
    pub halo: [usize; 4],
    /// Along the height and the width. A batch is whole rows of the window, or a part of one row.
    pub batch: [Batch; 2],
}

impl PoolPlan {
    /// The plan for a result of these `sizes`, whose elements have `size` bytes.
    pub(crate) fn new(
        sizes: [usize; 4],
        size: usize,
        channels_last: bool,
        window: [Sliding; 2],
    ) -> Self {
        let order = if channels_last { [1, 3, 2, 0] } else { [3, 2, 1, 0] };
        let channels = if channels_last { sizes[1].min(CACHE_LINE / size) } else { 1 };
        let mut taps = window.map(|sliding| sliding.kernel.min(MAX_TAPS));
        if taps[1] < window[1].kernel {
            taps[0] = 1;
        }
        loop {
            let batch = [0, 1].map(|dim| window[dim].batch(taps[dim]));
            let halo = [0, 0, batch[0].halo(), batch[1].halo()];
            // The elements in the halo are folded too, so a row must be longer than its halo.
            let tile = [1, channels, 1, sizes[3].min(halo[3].saturating_add(1))];
            let (mut plan, planes) =
                (Self { order, tile, halo, batch }, batch[0].planes * batch[1].planes);
            let room = PLANE_BYTES.min(BATCH_BYTES / planes) / size;
            if taps[0] * taps[1] <= MAX_TAPS && planes <= MAX_PLANES && plan.plane() <= room {
                for dim in [3, 2] {
                    plan.widen(dim, sizes[dim], 4 * halo[dim], room);
                }
                order.into_iter().for_each(|dim| plan.widen(dim, sizes[dim], usize::MAX, room));
                return plan;
            }
            let dim = usize::from(taps[0] == 1);
            taps[dim] = taps[dim].div_ceil(2);
        }
    }

    /// The elements in a plane.
    pub(crate) fn plane(&self) -> usize {
        (0..4).map(|dim| self.tile[dim] + self.halo[dim]).fold(1, usize::saturating_mul)
    }

    /// Makes the tile up to `wanted` long along a `dim` of `len`, if a plane has `room` for that.
    fn widen(&mut self, dim: usize, len: usize, wanted: usize, room: usize) {
        let others = self.plane() / (self.tile[dim] + self.halo[dim]);
        let fitting = (room / others - self.halo[dim]).min(wanted).max(self.tile[dim]);
        self.tile[dim] = match dim {
            // Adjacent channels stay whole cache lines.
            1 if self.order[0] == 1 && fitting < len => fitting / self.tile[1] * self.tile[1],
            _ => tiles::even_part(len, fitting),
        };
    }
}
