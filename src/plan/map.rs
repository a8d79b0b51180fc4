//! Loops in which each element of an output is computed from those of up to three inputs.
//!
//! Kernels want rows: long runs that are adjacent, or one element that stands for a whole run. The
//! loops follow the largest operand through memory. Any operand that has no such rows in that order
//! is *staged*: copied, a tile at a time, to or from scratch memory in which it does.
//!
//! For a `[T, 2]` recording of `i16`s that becomes `[2, T]` floats, the loops follow the floats. A
//! tile is a few thousand samples, which are deinterleaved into scratch memory and then converted.
//! Images of bytes have kernels that do both at once, which [`pixels`] looks for.
//! A cast of elements that lie far apart is not staged either: its rows are single elements.

use arrayvec::ArrayVec;
use laneops_simd::{BLOCK, CACHE_LINE, Capabilities, Float, MAX_AXES, MAX_VECTOR};

use super::cache::Cached;
use super::pixels::{self, ChannelStarts, PixelKernel};
use super::tiles::{self, Tile};

/// The inputs come first, and then the output.
pub(crate) const OPERANDS: usize = 4;
pub(crate) const OUT: usize = OPERANDS - 1;

/// The scratch memory that the staged operands share.
pub(crate) const STAGE_BYTES: usize = 16 << 10;

/// Shorter rows are joined to longer ones, even if that means staging.
const SHORT_ROW: usize = MAX_VECTOR / 2;

/// Longer rows gain little from being joined to the next.
const LONG_ROW: usize = 4 * MAX_VECTOR;

/// What is the same all along a row of this many elements costs little to stage, if it is staged
/// for just one small tile.
const CONSTANT_ROW: usize = 4 * CONSTANT_TILE;
const CONSTANT_TILE: usize = 2048;

/// Staging a row of fewer bytes costs less than starting a row in a kernel, if it is repeated this
/// often.
const REPEATED_BYTES: usize = 3 * MAX_VECTOR;
const FEWEST_REPEATS: usize = 16;

/// One loop: its iterations, and then the step of each operand in bytes.
pub(crate) type Loop = [isize; 1 + OPERANDS];
pub(crate) type Loops = ArrayVec<Loop, MAX_AXES>;

pub(crate) fn len(of: &Loop) -> usize {
    of[0] as usize
}

pub(crate) fn step(of: &Loop, operand: usize) -> isize {
    of[1 + operand]
}

/// How a kernel reaches an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Access {
    /// The operation has no such input.
    Unused,
    Adjacent,
    Broadcast,
    Staged,
}

/// What a map's plan depends on, besides its loops.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conditions {
    pub capabilities: Capabilities,
    /// The bytes in an element of each operand, or zero if there is none.
    pub sizes: [usize; OPERANDS],
    /// The inputs that are the output too. They must be read before they are written.
    pub in_place: [bool; OUT],
    /// Whether the kernel can take its first input as one element a row.
    pub broadcasts_first: bool,
    /// The kind of float, if the backend has kernels that do this operation on pixels.
    pub pixel_float: Option<Float>,
    /// Whether the output is to bypass the cache.
    pub streams: bool,
    /// Whether the backend has a quick loop for this cast in rows of one element.
    pub casts_sparsely: bool,
    /// How many adjacent bytes the first input is known to hold in each pixel, from the lowest
    /// that the loops take.
    pub channels_held: u8,
}

impl Conditions {
    /// For a cache's key, which has a place of its own for the capabilities.
    pub(crate) fn packed(self) -> [u8; 8] {
        // Every field is named, so that a new one cannot be left out of the key.
        let Self {
            capabilities: _,
            sizes,
            in_place,
            broadcasts_first,
            pixel_float,
            streams,
            casts_sparsely,
            channels_held,
        } = self;
        let bits = |flags: [bool; 3]| flags.iter().fold(0, |bits, &set| bits << 1 | u8::from(set));
        let [a, b, c, out] = sizes.map(|size| size as u8);
        let flags = bits([broadcasts_first, streams, casts_sparsely]);
        let float = pixel_float.map_or(0, |float| 1 + float as u8);
        [a, b, c, out, bits(in_place), flags, float, channels_held]
    }
}

#[derive(Debug)]
pub(crate) struct MapPlan {
    /// Innermost first.
    pub loops: Loops,
    /// Where each operand's first element lies, from the one at index zero.
    pub starts: [isize; OPERANDS],
    /// How many of the innermost loops make up a row.
    pub row_loops: usize,
    pub access: [Access; OPERANDS],
    pub tile: Tile,
    /// How many tiles along a row one kernel call takes. It is more than one if they would all
    /// stage the same bytes of some operand, such as a scale for each of three channels.
    pub tiles_at_once: usize,
    /// The kernel for pixels, if one is to run. The first loop is then that over a row.
    pub pixel_kernel: PixelKernel,
    pub channels: ChannelStarts,
}

impl Cached for MapPlan {
    const BLANK: Self = Self {
        loops: ArrayVec::new_const(),
        starts: [0; _],
        row_loops: 0,
        access: [Access::Unused; _],
        tile: [0; _],
        tiles_at_once: 0,
        pixel_kernel: PixelKernel::None,
        channels: ArrayVec::new_const(),
    };
}

impl MapPlan {
    pub(crate) fn new(loops: &[Loop], conditions: Conditions) -> Self {
        let sizes = conditions.sizes;
        let bytes = |operand: usize| {
            let stepped = loops.iter().filter(|of| step(of, operand) != 0);
            stepped.map(len).product::<usize>() * sizes[operand]
        };
        let is_whole = |&operand: &usize| loops.iter().all(|of| step(of, operand) != 0);
        let lead =
            (0..OPERANDS).filter(is_whole).max_by_key(|&operand| bytes(operand)).unwrap_or(OUT);
        let (loops, starts) = simplify(loops, lead);
        if let Some((pixel_kernel, channels, loops)) = pixels::find(&loops, conditions) {
            return Self { loops, starts, pixel_kernel, channels, ..Self::BLANK };
        }
        if conditions.casts_sparsely && is_sparse(&loops, conditions) {
            let access = std::array::from_fn(|operand| access(&[], operand, conditions));
            return Self { loops, starts, access, ..Self::BLANK };
        }

        // A row takes one loop after another until it is long enough.
        let (mut row_loops, mut row) = (0, 1);
        while row < SHORT_ROW && row_loops < loops.len() {
            (row_loops, row) = (row_loops + 1, row * len(&loops[row_loops]));
        }
        let access_of = |row_loops: usize| -> [Access; OPERANDS] {
            std::array::from_fn(|operand| access(&loops[..row_loops], operand, conditions))
        };
        // A longer row is quicker still. It may stage what is the same for very many rows, such as a
        // mask of keys, but must not make anything else cost more.
        let mut access = access_of(row_loops);
        while row < LONG_ROW
            && let Some(next) = loops.get(row_loops)
        {
            let joined = access_of(row_loops + 1);
            let is_cheap = |i: usize| match joined[i] {
                Access::Staged if step(next, i) == 0 => {
                    row * len(next) >= CONSTANT_ROW
                        || row * sizes[i] < REPEATED_BYTES && len(next) >= FEWEST_REPEATS
                }
                _ => joined[i] == access[i],
            };
            if !(0..OPERANDS).all(is_cheap) {
                break;
            }
            (access, row_loops, row) = (joined, row_loops + 1, row * len(next));
        }
        let mut plan = Self {
            loops,
            starts,
            row_loops,
            access,
            tile: tiles::SINGLE,
            tiles_at_once: 1,
            ..Self::BLANK
        };
        if !access.contains(&Access::Staged) {
            plan.lengthen_calls(row, sizes);
        }
        plan.choose_tile(sizes);
        plan
    }

    pub(crate) fn is_staged(&self, operand: usize) -> bool {
        self.access[operand] == Access::Staged
    }

    /// Whether the tiles of one call follow each other along the loop at `index`, and each takes other
    /// elements of an operand.
    pub(crate) fn differs_by_tile(&self, index: usize, operand: usize) -> bool {
        index + 1 == self.row_loops && step(&self.loops[index], operand) != 0
    }

    pub(crate) fn name(&self) -> &'static str {
        match self.access.contains(&Access::Staged) {
            _ if self.pixel_kernel == PixelKernel::Shuffles => "pixels",
            _ if self.pixel_kernel != PixelKernel::None => "pixel lookup",
            true => "staged map",
            false if self.row_loops == 0 && !self.loops.is_empty() => "sparse cast",
            false => "map",
        }
    }

    /// A kernel call takes the rows of one loop. If those are few and short, as with attention's
    /// heads, the next loop goes inside instead. Each `row` of elements must then fill cache lines of
    /// its own, or the passes would fetch them again.
    fn lengthen_calls(&mut self, row: usize, sizes: [usize; OPERANDS]) {
        /// A call on fewer elements spends much of its time in starting.
        const SHORT_CALL: usize = 2048;
        let fills_lines = |operand: usize| {
            self.access[operand] != Access::Adjacent || row * sizes[operand] >= CACHE_LINE
        };
        if (0..OPERANDS).all(fills_lines)
            && let [inner, outer, ..] = &mut self.loops[self.row_loops..]
            && row * len(inner) < SHORT_CALL
            && len(outer) >= 4 * len(inner)
        {
            std::mem::swap(inner, outer);
        }
    }

    fn choose_tile(&mut self, sizes: [usize; OPERANDS]) {
        let staged: ArrayVec<_, OPERANDS> =
            (0..OPERANDS).filter(|&operand| self.is_staged(operand)).collect();
        // Each staged operand starts on a cache line of its own.
        let room = STAGE_BYTES - OPERANDS * CACHE_LINE;
        let most = room
            .checked_div(staged.iter().map(|&operand| sizes[operand]).sum())
            .unwrap_or(usize::MAX);
        let (loops, tile) = (&self.loops, &mut self.tile);
        let last = self.row_loops.saturating_sub(1);
        // The staged bytes for each element that are the same all along a row, and the others.
        let [constant, varying] = [true, false].map(|wanted| {
            let is_constant =
                |operand: usize| self.row_loops > 0 && step(&loops[last], operand) == 0;
            let operands = staged.iter().filter(|&&operand| is_constant(operand) == wanted);
            operands.map(|&operand| sizes[operand]).sum::<usize>()
        });
        let is_long = loops[..self.row_loops].iter().map(len).product::<usize>() >= CONSTANT_ROW;
        let shares_constants = constant > 0 && (varying == 0 || is_long);
        let most = match (shares_constants && is_long, varying) {
            (false, _) => most,
            (true, 0) => most.min(CONSTANT_TILE),
            // The rest of the room is left to the others, for several tiles.
            (true, _) => most.min(LONG_ROW.max(room / 3 / constant)),
        };
        let mut widen = |index: usize, wanted: usize, most: usize| {
            let others = tile.iter().product::<usize>() / tile[index];
            let (len, fitting) = (len(&loops[index]), (most / others).clamp(1, wanted));
            let even = tiles::even_part(len, fitting);
            // Whole vectors leave kernels no ends to overlap.
            let round = [even.next_multiple_of(MAX_VECTOR), fitting / MAX_VECTOR * MAX_VECTOR];
            let round =
                round.into_iter().find(|part| (1..=fitting).contains(part)).filter(|_| even < len);
            tile[index] = tile[index].max(round.unwrap_or(even));
            tile[index] == len
        };
        // All loops of a row but the last must be whole. They come to less than a long row.
        // If a staged operand varies along the last, that takes just enough to make one, and leaves
        // room for the operand's own loops. Otherwise a longer row shares more of what is staged.
        let before = if varying > 0 { loops[..last].iter().map(len).product() } else { 1 };
        let enough = LONG_ROW.div_ceil(before).min(MAX_VECTOR);
        for index in 0..self.row_loops {
            widen(index, if index < last { usize::MAX } else { enough }, most);
        }
        // A staged operand should use whole cache lines, if its own order allows.
        for &operand in &staged {
            let mut order: ArrayVec<_, MAX_AXES> =
                (0..loops.len()).filter(|&index| step(&loops[index], operand) != 0).collect();
            order.sort_unstable_by_key(|&index| step(&loops[index], operand).unsigned_abs());
            for index in order {
                let step = step(&loops[index], operand).unsigned_abs();
                if step >= CACHE_LINE
                    || !widen(index, (2 * CACHE_LINE).div_ceil(step).min(CACHE_LINE), most)
                {
                    break;
                }
            }
        }
        _ = (0..loops.len()).all(|index| widen(index, usize::MAX, most));
        if shares_constants {
            let elements: usize = tile.iter().product();
            let fitting = (room / elements - constant).checked_div(varying).unwrap_or(usize::MAX);
            self.tiles_at_once = fitting.min(len(&loops[last]) / tile[last]);
        }
    }
}

/// Orders the loops as they lie in the `lead` operand, and merges those that continue each other.
/// Also gives where each operand then starts.
pub(crate) fn simplify(loops: &[Loop], lead: usize) -> (Loops, [isize; OPERANDS]) {
    let (mut sorted, mut starts) = (loops.iter().copied().collect::<Loops>(), [0; OPERANDS]);
    for of in sorted.iter_mut().filter(|of| step(of, lead) < 0) {
        for operand in 0..OPERANDS {
            starts[operand] += step(of, operand) * (of[0] - 1);
            of[1 + operand] = -step(of, operand);
        }
    }
    sorted.sort_unstable_by_key(|of| step(of, lead));
    let mut merged = Loops::new();
    for of in sorted {
        match merged.last_mut() {
            Some(inner)
                if (0..OPERANDS)
                    .all(|i| step(inner, i).checked_mul(inner[0]) == Some(step(&of, i))) =>
            {
                inner[0] *= of[0]
            }
            _ => merged.push(of),
        }
    }
    (merged, starts)
}

/// Whether staging a cast would only move its elements one at a time, to no better order.
fn is_sparse(loops: &[Loop], conditions: Conditions) -> bool {
    let [inner, outer @ ..] = loops else { return false };
    let distance = |of: &Loop, operand: usize| step(of, operand).unsigned_abs();
    let is_nearest =
        |operand| outer.iter().all(|of| distance(of, operand) > distance(inner, operand));
    let (read, written) = (distance(inner, 0), distance(inner, OUT));
    let scatters = written > conditions.sizes[OUT] && !conditions.capabilities.masks;
    // Each pass through the inner loop is a kernel call, which a short one does not repay.
    len(inner) >= LONG_ROW
        && is_nearest(0)
        && is_nearest(OUT)
        && (read.max(written) >= BLOCK || scatters)
}

fn access(row: &[Loop], operand: usize, conditions: Conditions) -> Access {
    let mut extent = conditions.sizes[operand] as isize;
    if extent == 0 {
        Access::Unused
    } else if conditions.in_place.get(operand) == Some(&true) {
        Access::Staged
    } else if row.iter().all(|of| {
        step(of, operand) == extent && {
            extent = extent.wrapping_mul(of[0]);
            true
        }
    }) {
        Access::Adjacent
    } else if row.iter().all(|of| step(of, operand) == 0)
        && (operand > 0 || conditions.broadcasts_first)
    {
        Access::Broadcast
    } else {
        Access::Staged
    }
}
