//! Makes floats of pixels with no pass between: one lookup both picks a channel and widens it.
//!
//! A window holds as many pixels as it has 32-bit lanes, so each lane can pick its byte from it.
//! Only the picks depend on the order of the channels, on gaps between them, and on whether the row
//! is mirrored. A *group* is the pixels that fill two vectors for each channel.

use super::with_float;
use crate::kernels::map::singles::halves;
use crate::kernels::prefetch::{Jump, PREFETCH_BYTES, past_gaps, prefetch_by};
use crate::kernels::prefetch_output;
use crate::memory::{Reads, Starts, Strided, UpTo, Writes};
use crate::vector::halves::{quiet_nans, to_bf16};
use crate::vector::{Simd, each_position, vectorize, vectors, with_const};
use crate::{BLOCK, Channel, Float, MAX_CHANNELS, MAX_VECTOR, Number, Out, PixelRow, SKIP};
use crate::{Stores, Transfer};

const LANE: usize = size_of::<f32>();

/// The most windows in a group.
const WINDOWS: usize = 4;

pub(crate) fn to_floats<S: Simd>(s: S, transfer: Transfer<'_>, row: PixelRow<'_>) {
    with_float!(row.float, {
        match row.planes {
            Some(planes) => with_const!(N = planes.len(), [1, 2, 3, 4], {
                let planes = planes.try_into().expect("it has N planes");
                vectorize!(s, rows::<S, N>(s, FLOAT, transfer, row, Some(planes)))
            }),
            None => with_const!(N = row.channels.len(), [2, 3, 4], {
                vectorize!(s, rows::<S, N>(s, FLOAT, transfer, row, None))
            }),
        }
    });
}

#[inline(always)]
fn rows<S: Simd, const N: usize>(
    s: S,
    to: Number,
    mut transfer: Transfer<'_>,
    row: PixelRow<'_>,
    planes: Option<[isize; N]>,
) {
    s.align_spills();
    let packs = to == Number::BF16 && S::WINDOW == BLOCK;
    let order = Order { vector: S::BYTES, window: S::WINDOW, packs, is_planar: planes.is_some() };
    let table = Table::new(order, &row);
    let lookup = Lookup::<S, N>::new(s, to, order, &table);

    let (group, size) = (order.group(), to.width().bytes());
    // A mirrored group's lowest byte is in its last pixel.
    transfer.nest.source =
        transfer.nest.source.wrapping_add_signed(row.step.min(0) * (group as isize - 1));
    let (starts, _) = Strided { len: row.len, step: row.step }.in_groups(group);
    let reads = ((table.windows, starts), table.window_len);
    // Each pair of vectors goes to its plane, or else after the pair before it.
    let (pairs, step) = match planes {
        Some(planes) => (planes, size),
        None => (core::array::from_fn(|pair| (pair * group * size) as isize), N * size),
    };
    let writes = ((UpTo { last: row.len - group, step }, pairs), group * size);
    // A last group that is moved back would stream some bytes twice. Planes are written in such
    // small turns that streaming them would take twice as long.
    let streams = const { S::STREAMS }
        && planes.is_none()
        && row.len.is_multiple_of(group)
        && transfer.streams_whole_lines(&[], row.len * step);
    let jump = jump(&transfer, &row);
    each_position!(transfer, reads, writes, |source, target| {
        let source = if S::PERMUTES { source } else { source.cut_to(BLOCK) };
        macro_rules! convert {
            ($stores:expr) => {
                for first in (0..row.len.div_ceil(group)).map(|index| index * group) {
                    let pixels = source.at(0).window(first, table.wanted).address();
                    prefetch_by(s, jump, pixels, group * MAX_CHANNELS);
                    lookup.convert(s, source, first, $stores, target.at(first));
                }
            };
        }
        if streams { convert!(Stores::Streaming) } else { convert!(Stores::Cached) }
    });
    if streams {
        s.fence(Stores::Streaming);
    }
}

/// Where to prefetch. What follows a mirrored row's last pixel is the far end of the next row.
fn jump(transfer: &Transfer<'_>, row: &PixelRow<'_>) -> Jump {
    let mut steps = transfer.nest.axes.iter().map(|axis| axis.source);
    match usize::try_from(row.step) {
        Ok(step) => past_gaps(steps, row.len * step),
        Err(_) => Some(steps.next().map_or(PREFETCH_BYTES.wrapping_neg(), isize::cast_unsigned)),
    }
}

/// Which of a group's floats each lane makes. Its vectors go in pairs, and each pair is one run of
/// the output.
#[derive(Clone, Copy)]
struct Order {
    vector: usize,
    window: usize,
    /// Whether a pair is to be [packed](Simd::pack), which takes a block of each vector in turn.
    packs: bool,
    is_planar: bool,
}

impl Order {
    #[inline(always)]
    fn group(self) -> usize {
        2 * self.vector / LANE
    }

    /// The pixel and the channel of the `lane`th lane of a `vector`.
    #[inline(always)]
    fn element(self, channels: usize, vector: usize, lane: usize) -> (usize, usize) {
        let (pair, second, per_block) = (vector / 2, vector % 2, BLOCK / LANE);
        let in_pair = match self.packs {
            true => (lane / per_block * 2 + second) * per_block + lane % per_block,
            false => second * self.vector / LANE + lane,
        };
        let float = pair * self.group() + in_pair;
        if self.is_planar { (in_pair, pair) } else { (float / channels, float % channels) }
    }
}

/// For each lane of a group's vectors, its byte and its numbers.
struct Table {
    /// Where the windows start, from the group's lowest byte.
    windows: [isize; WINDOWS],
    window_len: usize,
    /// The bytes of a window that are picked, as a mask.
    wanted: u64,
    picks: [[u8; MAX_VECTOR]; 2 * MAX_CHANNELS],
    scales: [[f32; MAX_VECTOR / LANE]; 2 * MAX_CHANNELS],
    biases: [[f32; MAX_VECTOR / LANE]; 2 * MAX_CHANNELS],
    /// Whether any result is a NaN, or would be rounded the wrong way by [`store`].
    has_exceptions: bool,
}

impl Table {
    #[inline(never)]
    fn new(order: Order, &PixelRow { float, channels, step, .. }: &PixelRow<'_>) -> Self {
        let reach = 1 + channels.iter().map(|channel| channel.place).max().unwrap_or(0);
        let (group, per_window) = (order.group(), order.window / LANE);
        let span = |pixels: usize| (pixels - 1) * step.unsigned_abs() + reach;
        let offset =
            |pixel: usize| if step < 0 { group - 1 - pixel } else { pixel } * step.unsigned_abs();
        // Without masks a window is a whole block, so the highest is moved back into the group.
        let window_len = if order.window == BLOCK { BLOCK } else { span(per_window) };
        let highest = span(group).checked_sub(window_len).expect("a group fills a window");
        let mut table = Self {
            windows: core::array::from_fn(|index| {
                let first = index * per_window % group;
                offset(first).min(offset(first + per_window - 1)).min(highest) as isize
            }),
            window_len,
            wanted: 0,
            picks: [[SKIP; _]; _],
            scales: [[0.0; _]; _],
            biases: [[0.0; _]; _],
            has_exceptions: channels.iter().any(|channel| has_exceptions(channel, float)),
        };
        for vector in 0..2 * channels.len() {
            for lane in 0..order.vector / LANE {
                let (pixel, channel) = order.element(channels.len(), vector, lane);
                let Channel { place, scale, bias } = channels[channel];
                let byte = (offset(pixel) + place) as isize;
                let pick = (byte - table.windows[pixel / per_window]) as u8;
                table.picks[vector][lane * LANE] = pick;
                table.wanted |= 1 << pick;
                (table.scales[vector][lane], table.biases[vector][lane]) = (scale, bias);
            }
        }
        table
    }
}

/// A channel has only 256 results, so each can be tried. They are seldom halfway between two
/// `bf16`s, and only a scale or a bias that is not finite can bring in a NaN.
fn has_exceptions(&Channel { scale, bias, .. }: &Channel, float: Float) -> bool {
    let rounds_down_to_even =
        |byte: i32| (byte as f32 * scale + bias).to_bits() & 0x1_ffff == 0x8000;
    !(scale.is_finite() && bias.is_finite())
        || float == Float::Bf16 && (0..256).fold(false, |any, byte| any | rounds_down_to_even(byte))
}

/// A [`Table`] in registers, by pair.
struct Lookup<S: Simd, const N: usize> {
    to: Number,
    order: Order,
    wanted: u64,
    picks: [[S::Vector; 2]; N],
    scales: [[S::Vector; 2]; N],
    biases: [[S::Vector; 2]; N],
    has_exceptions: bool,
}

impl<S: Simd, const N: usize> Lookup<S, N> {
    #[inline(always)]
    fn new(s: S, to: Number, order: Order, table: &Table) -> Self {
        let [mut picks, mut scales, mut biases] = [[[s.splat(0); 2]; N]; 3];
        for pair in 0..N {
            picks[pair] = vectors!(s, |i| s.load(&table.picks[2 * pair + i]));
            // A plane's two vectors share registers for their numbers.
            let vector = |i: usize| 2 * pair + if order.is_planar { 0 } else { i };
            scales[pair] = vectors!(s, |i| s.load(bytemuck::bytes_of(&table.scales[vector(i)])));
            biases[pair] = vectors!(s, |i| s.load(bytemuck::bytes_of(&table.biases[vector(i)])));
        }
        let &Table { wanted, has_exceptions, .. } = table;
        Self { to, order, wanted, picks, scales, biases, has_exceptions }
    }

    /// Converts the group that starts at the `first` pixel.
    #[inline(always)]
    fn convert(
        &self,
        s: S,
        source: Reads<'_, ([isize; WINDOWS], Starts)>,
        first: usize,
        stores: Stores,
        mut pairs: Writes<'_, [isize; N]>,
    ) {
        let per_window = S::WINDOW / LANE;
        let mut floats = [[s.splat(0); 2]; N];
        for pair in 0..N {
            floats[pair] = vectors!(s, |i| {
                let pixels = s.load_windows(
                    #[inline(always)]
                    |window| {
                        let (pixel, _) = self.order.element(N, 2 * pair + i, window * per_window);
                        source.at(pixel / per_window).window(first, self.wanted)
                    },
                );
                let x = s.i32_to_f32(s.look_up(pixels, self.picks[pair][i]));
                s.add_f32(s.mul_f32(x, self.scales[pair][i]), self.biases[pair][i])
            });
        }
        if self.has_exceptions {
            for pair in 0..N {
                floats[pair] = vectors!(s, |i| settled(s, self.to, floats[pair][i]));
            }
        }
        for pair in 0..N {
            store(s, self.to, self.order, floats[pair], stores, pairs.get(pair));
        }
    }
}

/// Floats that [`store`] cannot get wrong.
#[inline(always)]
fn settled<S: Simd>(s: S, to: Number, v: S::Vector) -> S::Vector {
    let v = quiet_nans(s, v);
    if to == Number::BF16 { s.shl32::<16>(to_bf16(s, v)) } else { v }
}

/// Stores a pair. If it packs, it rounds ties away from zero, which takes half the instructions.
#[inline(always)]
fn store<S: Simd>(
    s: S,
    to: Number,
    order: Order,
    pair: [S::Vector; 2],
    stores: Stores,
    out: &mut Out,
) {
    if stores == Stores::Cached {
        prefetch_output(s, out);
    }
    match to {
        _ if order.packs => {
            let [a, b] = vectors!(s, |i| s.shr32::<16>(s.add32(pair[i], s.splat32(0x8000))));
            s.store_all(stores, [s.pack(LANE, a, b)], out);
        }
        // Each conversion can store its own block, which saves joining them.
        Number::F16 if S::BLOCKS == 2 && stores == Stores::Cached => {
            let v = s.round_to_f16(pair[0], pair[1]);
            s.store_block(v, 0, out);
            s.store_block(v, 1, &mut out[BLOCK..]);
        }
        Number::Float(float @ (Float::F16 | Float::Bf16)) => {
            s.store_all(stores, [halves(s, float, pair[0], pair[1])], out);
        }
        _ => s.store_all(stores, pair, out),
    }
}
