//! Max pooling that reads its input in place, several windows at a time.

mod halving;

use super::map::order::Order;
use super::maxima::{IN_FLIGHT, compares_floats, wins};
use crate::memory::{Offsets, Reads, UpTo};
use crate::vector::interleave::whole;
use crate::vector::{Simd, vectorize};
use crate::{Chunk, MAX_VECTOR, Number, Out, Place, Pooled, Stores, Windows};

pub(super) fn pool<S: Simd, const W: usize>(
    s: S,
    number: Number,
    windows: Windows<'_>,
    pooled: Pooled<'_>,
) {
    let (floats, has_indices) = (compares_floats::<W>(number), windows.indices.is_some());
    assert!(W > 1 || !has_indices, "indices for lanes that cannot hold them");
    macro_rules! run {
        ($floats:literal, $indices:literal) => {
            match pooled {
                Pooled::Channels { run } if const { S::BLOCKS > 2 } && run < S::BYTES => {
                    channels::<_, W, $floats, $indices>(s.narrow(), number, windows, run)
                }
                Pooled::Channels { run } => {
                    channels::<S, W, $floats, $indices>(s, number, windows, run)
                }
                Pooled::Columns { chunks, picks } if const { S::PERMUTES && (W == 4 || !$indices) } => {
                    columns::<S, W, $floats, $indices>(s, number, windows, chunks, picks)
                }
                Pooled::Halving(row) if const { !S::PERMUTES && (W == 4 || !$indices) } => {
                    halving::halve::<S, W, $floats, $indices>(s, number, windows, row)
                }
                _ => panic!("no kernel pools these rows, with these indices"),
            }
        };
    }
    match (floats, has_indices) {
        (true, true) if const { W >= 4 } => run!(true, true),
        (false, true) if const { W > 1 } => run!(false, true),
        (true, _) if const { W >= 4 } => run!(true, false),
        _ => run!(false, false),
    }
}

fn channels<S: Simd, const W: usize, const FLOATS: bool, const INDICES: bool>(
    s: S,
    number: Number,
    mut windows: Windows<'_>,
    run: usize,
) {
    vectorize!(s, {
        s.align_spills();
        let (last, start) = (run - S::BYTES, Contest::<S, W, FLOATS, INDICES>::new(s, number));
        let (source, tap_indices) =
            (candidates(&windows, last, [0], S::BYTES), windows.tap_indices);
        assert!(tap_indices.len() == windows.taps.len());
        // A lane of two bytes has room only for the distance from the first tap.
        let first = if W == 2 { tap_indices[0] } else { 0 };
        let name = |index: u32| splat_lanes::<S, W>(s, index - first);
        each_few::<S>(
            (windows.target, windows.loops),
            last,
            #[inline(always)]
            |places| {
                let mut contests = [start.led_by(name(tap_indices[0])); IN_FLIGHT];
                for (tap, &index) in tap_indices.iter().enumerate() {
                    for i in 0..IN_FLIGHT {
                        let candidate = s.load(source.get((places[i].source, (tap, 0))));
                        contests[i].challenge(candidate, name(index));
                    }
                }
                for i in 0..IN_FLIGHT {
                    let Place { target, index, .. } = places[i];
                    s.store(contests[i].best, windows.values.bytes(target, S::BYTES));
                    if INDICES && let Some(indices) = &mut windows.indices {
                        let out = indices.bytes(8 / W * target, 8 / W * S::BYTES);
                        store_indices::<S, W>(s, contests[i].winners, index as u32 + first, out);
                    }
                }
            },
        );
    });
}

#[inline(always)]
fn splat_lanes<S: Simd, const W: usize>(s: S, number: u32) -> S::Vector {
    match W {
        2 => s.splat32(number << 16 | number),
        4 => s.splat32(number),
        _ => s.splat(number.into()),
    }
}

/// Writes `start` plus each of the `winners` as an `i64`. The sums fit 32 bits.
#[inline(always)]
fn store_indices<S: Simd, const W: usize>(s: S, winners: S::Vector, start: u32, out: &mut Out) {
    if W == 8 {
        return s.store(s.add32(winners, s.splat(start.into())), out);
    }
    let mut narrow = [0; MAX_VECTOR];
    s.store(winners, Out::new(&mut narrow));
    for part in 0..4 / W {
        let words = match W {
            2 => s.load_widened(2, 4, false, &narrow[part * S::BYTES / 2..]),
            _ => winners,
        };
        let halves = [s.add32(words, s.splat32(start)), s.splat(0)];
        s.store_interleaved::<4, 2>(Stores::Cached, halves, &mut out[part * 2 * S::BYTES..]);
    }
}

fn columns<S: Simd, const W: usize, const FLOATS: bool, const INDICES: bool>(
    s: S,
    number: Number,
    mut windows: Windows<'_>,
    chunks: &[Chunk],
    picks: &[[u8; MAX_VECTOR]],
) {
    vectorize!(s, {
        let len = chunks.iter().map(|chunk| chunk.reads.end).max().expect("there is a chunk");
        let (rows, row_indices) = (candidates(&windows, 0, [0], len), windows.tap_indices);
        let start = Contest::<S, W, FLOATS, INDICES>::new(s, number);
        let ahead = IN_FLIGHT.wrapping_mul(windows.loops[0].1.source);
        let columns = picks.len() / chunks.len();
        assert!(row_indices.len() == windows.taps.len());
        // A lane's first pick is where its candidate starts, so winners are told apart by bytes.
        let byte_of = |picks: S::Vector, row: u32| {
            s.add32(s.and(picks, s.splat32(u8::MAX.into())), s.splat32(row.wrapping_mul(W as u32)))
        };
        each_few::<S>(
            (windows.target, windows.loops),
            0,
            #[inline(always)]
            |places| {
                for (index, Chunk { reads, writes }) in chunks.iter().enumerate() {
                    let picks = &picks[index * columns..][..columns];
                    let first = byte_of(s.load(&picks[0]), row_indices[0]);
                    let mut contests = [start.led_by(first); IN_FLIGHT];
                    for (tap, &row) in row_indices.iter().enumerate() {
                        let mut pairs = [[s.splat(0); 2]; IN_FLIGHT];
                        for i in 0..IN_FLIGHT {
                            let bytes = &rows.get((places[i].source, (tap, 0)))[reads.clone()];
                            let (front, back) = bytes.split_at(bytes.len().min(S::BYTES));
                            // Zen 5 does not prefetch masked loads.
                            s.prefetch(front.as_ptr(), ahead);
                            s.prefetch(back.as_ptr(), ahead);
                            pairs[i] = [s.load_first(front), s.load_first(back)];
                        }
                        for picks in picks {
                            let picks = s.load(picks);
                            for (contest, [front, back]) in contests.iter_mut().zip(pairs) {
                                let candidate = s.look_up_in_two(front, back, picks);
                                contest.challenge(candidate, byte_of(picks, row));
                            }
                        }
                    }
                    for i in 0..IN_FLIGHT {
                        let (target, len) = (places[i].target + writes.start, writes.len());
                        store_first(s, contests[i].best, windows.values.bytes(target, len));
                        if INDICES && let Some(indices) = &mut windows.indices {
                            let corner = s.splat32((places[i].index + reads.start / W) as u32);
                            let winners = s.add32(s.shr32::<2>(contests[i].winners), corner);
                            let [low, high] = whole::<S, 4, 2>(s, [winners, s.splat(0)]);
                            let out = indices.bytes(2 * target, 2 * len);
                            let (front, back) = out.split_at(S::BYTES.min(2 * len));
                            store_first(s, low, front);
                            store_first(s, high, back);
                        }
                    }
                }
            },
        );
    });
}

#[inline(always)]
fn store_first<S: Simd>(s: S, v: S::Vector, out: &mut Out) {
    s.prefetch(out.as_ptr(), s.lead(super::PREFETCH_BYTES));
    s.store_first(v, out);
}

/// The `len` bytes at some offsets `within` each tap of each window. A window may also start up to
/// `last` bytes further on.
#[inline(always)]
fn candidates<'a, O: Offsets>(
    windows: &Windows<'a>,
    last: usize,
    within: O,
    len: usize,
) -> Reads<'a, (UpTo, (&'a [isize], O))> {
    let reach = windows.loops.iter().map(|(len, step)| (len - 1).saturating_mul(step.source));
    let places = UpTo { last: reach.fold(last, usize::saturating_add), step: 1 };
    windows.source.pieces(0, (places, (windows.taps, within)), len)
}

/// Visits the places of `loops`, whose maxima start at `target`.
#[inline(always)]
fn each_place(
    (target, [inner, middle, outer]): (usize, [(usize, Place); 3]),
    mut visit: impl FnMut(Place),
) {
    let moved = |from: Place, (_, step): (usize, Place), steps: usize| Place {
        source: from.source + steps * step.source,
        target: from.target + steps * step.target,
        index: from.index + steps * step.index,
    };
    let start = Place { target, ..Place::default() };
    for plane in (0..outer.0).map(|steps| moved(start, outer, steps)) {
        for row in (0..middle.0).map(|steps| moved(plane, middle, steps)) {
            for steps in 0..inner.0 {
                visit(moved(row, inner, steps));
            }
        }
    }
}

/// Likewise, and at each the vectors that start up to `last` bytes further on. The first few are
/// made up with copies of the very first.
#[inline(always)]
fn each_few<S: Simd>(
    (target, loops): (usize, [(usize, Place); 3]),
    last: usize,
    mut visit: impl FnMut(&[Place; IN_FLIGHT]),
) {
    let vectors = last.div_ceil(S::BYTES) + 1;
    let mut few = [Place { target, ..Place::default() }; IN_FLIGHT];
    let mut left = vectors * loops[0].0 * loops[1].0 * loops[2].0;
    each_place(
        (target, loops),
        #[inline(always)]
        |place| {
            for at in (0..vectors).map(|vector| last.min(vector * S::BYTES)) {
                left -= 1;
                let (source, target) = (place.source + at, place.target + at);
                few[!left % IN_FLIGHT] = Place { source, target, ..place };
                if left.is_multiple_of(IN_FLIGHT) {
                    visit(&few);
                }
            }
        },
    );
}

/// The greatest candidates so far in each lane, and with `INDICES` which they were.
#[derive(Clone, Copy)]
struct Contest<S: Simd, const W: usize, const FLOATS: bool, const INDICES: bool> {
    s: S,
    order: Order<S, W>,
    best: S::Vector,
    winners: S::Vector,
}

impl<S: Simd, const W: usize, const FLOATS: bool, const INDICES: bool>
    Contest<S, W, FLOATS, INDICES>
{
    #[inline(always)]
    fn new(s: S, number: Number) -> Self {
        let best = s.splat(number.width().repeat(number.lowest()));
        Self { s, order: Order::of(s, number), best, winners: s.splat(0) }
    }

    /// The first candidate counts as the winner even if it is the lowest number.
    #[inline(always)]
    fn led_by(self, winners: S::Vector) -> Self {
        Self { winners, ..self }
    }

    #[inline(always)]
    fn challenge(&mut self, candidate: S::Vector, name: S::Vector) {
        let Self { s, order, best, winners } = *self;
        if W == 1 {
            self.best = order.greater_byte(best, candidate);
            return;
        } else if FLOATS && W == 4 && !INDICES {
            let greater = s.greater_of_f32(candidate, best);
            self.best = s.select32(s.is_nan_f32(candidate), candidate, greater);
            return;
        }
        let mask = wins::<S, W, FLOATS>(s, order, candidate, best);
        self.best = s.select_lanes(W, mask, candidate, best);
        self.winners = s.select_lanes(W, mask, name, winners);
    }
}
