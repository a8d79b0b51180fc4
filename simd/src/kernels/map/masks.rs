//! Makes masks, and selects by them. `W` is the size of an element that is not a bool.

use super::order::Order;
use super::{STREAMED_ROW, each_group};
use crate::kernels::fill::fill_run;
use crate::kernels::runs::{copy_run, stream_run};
use crate::kernels::{prefetch, prefetch_output, width};
use crate::vector::{Simd, vectorize, vectors};
use crate::{CACHE_LINE, Map, Number, Out, Ranges, Relation, Stores, Width, flushes_subnormals};

/// Stores a bool for each lane of `truths`, or with `negated` its opposite.
#[inline(always)]
fn store_bools<S: Simd, const W: usize>(
    s: S,
    truths: [S::Vector; W],
    negated: bool,
    stores: Stores,
    out: &mut Out,
) {
    let bytes = s.narrow_truths(truths);
    let [set, clear] = [!negated, negated].map(|truth| Width::W1.repeat(truth.into()));
    let bools = match S::PERMUTES {
        true => s.select_lanes(1, bytes, s.splat(set), s.splat(clear)),
        false => s.xor(s.and(bytes, s.splat(set ^ clear)), s.splat(clear)),
    };
    s.store_all(stores, [bools], out);
}

pub(super) fn in_ranges<S: Simd, const W: usize>(s: S, ranges: Ranges, map: Map<'_>) {
    // The two ranges are the same for all integers, and for floats of one sign.
    if ranges.bounds[0] == ranges.bounds[1] {
        in_first_ranges::<S, W, 1>(s, ranges, map);
    } else if const { W > 1 } {
        in_first_ranges::<S, W, 2>(s, ranges, map);
    } else {
        panic!("a float of one byte");
    }
}

fn in_first_ranges<S: Simd, const W: usize, const N: usize>(s: S, ranges: Ranges, map: Map<'_>) {
    vectorize!(s, {
        // `x` is outside of a range if `x - first > last - first` without a sign. The instruction
        // compares with one, so both sides get their top bit flipped.
        let (width, bounds) = (width::<W>(), ranges.bounds);
        let flipped = |constant: u64| width.repeat(constant ^ width.sign_bit());
        let firsts: [_; N] = vectors!(s, |n| s.splat(flipped(bounds[n][0])));
        let spans: [_; N] =
            vectors!(s, |n| s.splat(flipped(bounds[n][1].wrapping_sub(bounds[n][0]))));
        each_group(
            s,
            map,
            ([W], 1),
            #[inline(always)]
            |[x], stores, out| {
                let outside = vectors!(s, |i| {
                    let x = s.load(&x[i * S::BYTES..]);
                    let each: [_; N] =
                        vectors!(s, |n| s.greater(W, s.sub(W, x, firsts[n]), spans[n]));
                    s.and(each[0], each[N - 1])
                });
                store_bools::<S, W>(s, outside, !ranges.negated, stores, out);
            },
        );
    });
}

pub(super) fn compare<S: Simd, const W: usize>(
    s: S,
    number: Number,
    relation: Relation,
    negated: bool,
    mut map: Map<'_>,
) {
    if const { W >= 4 } && number.is_float() && !flushes_subnormals() {
        return compare_floats::<S, W>(s, relation, negated, map);
    }
    // "Less" holds where the second is greater. "Less or equal" holds unless the first is.
    if relation == Relation::Less {
        map.inputs.swap(0, 1);
    }
    let opposite = relation == Relation::LessOrEqual;
    macro_rules! floats {
        ($test:ident) => {
            vectorize!(s, {
                let (order, unless) =
                    (Order::<S, W>::of(s, number), s.splat(u64::from(!opposite).wrapping_neg()));
                each_group(
                    s,
                    map,
                    ([W, W], 1),
                    #[inline(always)]
                    |[a, b], stores, out| {
                        let fails: [_; W] = vectors!(s, |i| {
                            let (a, b) = (s.load(&a[i * S::BYTES..]), s.load(&b[i * S::BYTES..]));
                            let holds = s.$test(W, order.float_key(a), order.float_key(b));
                            s.or(s.xor(holds, unless), s.or(order.is_nan(a), order.is_nan(b)))
                        });
                        store_bools(s, fails, !negated, stores, out);
                    },
                );
            })
        };
    }
    // The instruction compares with a sign, so numbers without one get their top bit flipped.
    let (sign, one) = (width::<W>().repeat(width::<W>().sign_bit()), Width::W1.repeat(1));
    let flip = if matches!(number, Number::Signed(_)) { 0 } else { sign };
    let most = if number == Number::Bool { one } else { u64::MAX };
    macro_rules! integers {
        ($test:ident, $flip:expr) => {
            vectorize!(
                s,
                each_group(
                    s,
                    map,
                    ([W, W], 1),
                    #[inline(always)]
                    |both, stores, out| {
                        let truths: [_; W] = vectors!(s, |i| {
                            let [a, b] = vectors!(s, |side| {
                                let v = s.load(&both[side][i * S::BYTES..]);
                                s.xor(
                                    if W == 1 { s.min_u8(v, s.splat(most)) } else { v },
                                    s.splat($flip),
                                )
                            });
                            s.$test(W, a, b)
                        });
                        store_bools(s, truths, negated != opposite, stores, out);
                    }
                )
            )
        };
    }
    match (number.is_float(), relation) {
        (true, Relation::Equal) if const { W > 1 } => floats!(equal),
        (true, _) if const { W > 1 } => floats!(greater),
        (_, Relation::Equal) => integers!(equal, 0),
        // Indices and positions are common enough for a loop that knows it flips nothing.
        _ if const { W >= 4 } && flip == 0 => integers!(greater, 0),
        _ => integers!(greater, flip),
    }
}

/// By the CPU's own instructions, which are right unless it flushes subnormals.
fn compare_floats<S: Simd, const W: usize>(s: S, relation: Relation, negated: bool, map: Map<'_>) {
    macro_rules! by {
        ($relation:expr) => {
            vectorize!(
                s,
                each_group(
                    s,
                    map,
                    ([W, W], 1),
                    #[inline(always)]
                    |[a, b], stores, out| {
                        let truths = vectors!(s, |i| {
                            let (a, b) = (s.load(&a[i * S::BYTES..]), s.load(&b[i * S::BYTES..]));
                            s.compare_floats(W, $relation, a, b)
                        });
                        store_bools::<S, W>(s, truths, negated, stores, out);
                    }
                )
            )
        };
    }
    match relation {
        Relation::Equal => by!(Relation::Equal),
        Relation::Less => by!(Relation::Less),
        Relation::LessOrEqual => by!(Relation::LessOrEqual),
    }
}

pub(super) fn logical<S: Simd, const W: usize>(s: S, number: Number, either: bool, map: Map<'_>) {
    vectorize!(s, {
        let order = Order::<S, W>::of(s, number);
        // Knowing the number, the compiler would replace one minimum by two instructions.
        let one = s.splat(core::hint::black_box(Width::W1.repeat(1)));
        each_group(
            s,
            map,
            ([W, W], 1),
            #[inline(always)]
            |[a, b], stores, out| {
                if W == 1 {
                    let (a, b) = (s.load(a), s.load(b));
                    let nonzero = if either { s.or(a, b) } else { s.min_u8(a, b) };
                    return s.store_all(stores, [s.min_u8(nonzero, one)], out);
                }
                let falses = vectors!(s, |i| {
                    let a = order.is_zero(s.load(&a[i * S::BYTES..]));
                    let b = order.is_zero(s.load(&b[i * S::BYTES..]));
                    if either { s.and(a, b) } else { s.or(a, b) }
                });
                store_bools::<S, W>(s, falses, true, stores, out);
            },
        );
    });
}

/// Selects where one condition picks a whole row, so that the other need not be read.
pub(super) fn select_rows<S: Simd>(s: S, width: Width, map: Map<'_>) {
    let Map { inputs: [condition, a, b], mut target, start, rows, len, stores, .. } = map;
    let (size, row_bytes) = (width.bytes(), len * width.bytes());
    let holds = |row: usize| condition.get(row, 1, 1)[0] != 0;
    vectorize!(s, {
        let mut row = 0;
        while row < rows.len {
            let (chosen, mut count) = (if holds(row) { &a } else { &b }, 1);
            // Rows that continue each other, on both sides, are one run.
            let next = if chosen.broadcast { 0 } else { row_bytes as isize };
            if (chosen.step, rows.target) == (next, row_bytes as isize) {
                while row + count < rows.len && holds(row + count) == holds(row) {
                    count += 1;
                }
            }
            let bytes = chosen.get(row, count * len, size);
            let at = start.wrapping_add_signed(rows.target.wrapping_mul(row as isize));
            let out = target.bytes(at, count * row_bytes);
            let is_lines = (out.as_ptr().addr() | out.len()).is_multiple_of(CACHE_LINE);
            let streams = const { S::STREAMS }
                && stores == Stores::Streaming
                && (is_lines || out.len() >= STREAMED_ROW);
            match chosen.broadcast {
                true => fill_run(s, out, width.repeat(width.read(bytes))),
                false if streams => stream_run(s, bytes, out, Default::default()),
                false => copy_run(s, bytes, out),
            }
            row += count;
        }
        s.fence(stores);
    });
}

pub(super) fn select<S: Simd, const W: usize>(s: S, map: Map<'_>) {
    let [_, a, b] = map.inputs;
    let reads_both = !a.broadcast && !b.broadcast;
    vectorize!(
        s,
        each_group(
            s,
            map,
            ([1, W, W], W),
            #[inline(always)]
            |[condition, a, b], stores, out| {
                if stores == Stores::Cached {
                    prefetch_output(s, out);
                }
                // The hardware is slow to follow this many streams of whole cache lines.
                if const { S::BYTES == CACHE_LINE } && reads_both {
                    prefetch(s, a.as_ptr(), W * S::BYTES);
                    prefetch(s, b.as_ptr(), W * S::BYTES);
                }
                let chosen: [_; W] = vectors!(s, |i| {
                    let condition = &condition[i * S::BYTES / W..];
                    let condition = if W == 1 {
                        s.load(condition)
                    } else {
                        s.load_widened(1, W, false, condition)
                    };
                    s.select(
                        s.equal(W, condition, s.splat(0)),
                        s.load(&b[i * S::BYTES..]),
                        s.load(&a[i * S::BYTES..]),
                    )
                });
                s.store_all(stores, chosen, out);
            }
        )
    );
}
