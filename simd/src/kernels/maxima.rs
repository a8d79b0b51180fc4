//! Max pooling: at each place, the candidate under each tap challenges the greatest so far.

use super::map::order::Order;
use super::overlapping;
use crate::memory::UpTo;
use crate::vector::{Simd, vectorize, vectors};
use crate::{Maxima, Number, Out, Relation, Source, Stores, flushes_subnormals};

/// Each challenge waits for the one before it, so this many vectors go through them side by side.
pub(super) const IN_FLIGHT: usize = 4;

/// Whether the CPU's own comparisons are right for this kind of number.
pub(super) fn compares_floats<const W: usize>(number: Number) -> bool {
    (const { W >= 4 }) && number.is_float() && !flushes_subnormals()
}

/// The lanes in which `candidate` beats `best`. `FLOATS` is as [`compares_floats`] says.
#[inline(always)]
pub(super) fn wins<S: Simd, const W: usize, const FLOATS: bool>(
    s: S,
    order: Order<S, W>,
    candidate: S::Vector,
    best: S::Vector,
) -> S::Vector {
    if FLOATS {
        let is_nan = if W == 4 { s.is_nan_f32(candidate) } else { order.is_nan(candidate) };
        return s.or(s.compare_floats(W, Relation::Less, best, candidate), is_nan);
    }
    let greater = s.greater(W, order.key(candidate), order.key(best));
    s.or(s.and(greater, order.is_number(best)), order.is_nan(candidate))
}

pub(super) fn fold_maxima<S: Simd, const W: usize>(s: S, number: Number, maxima: Maxima<'_>) {
    macro_rules! fold_by {
        ($floats:literal) => {
            vectorize!(s, {
                s.align_spills();
                let order = Order::<S, W>::of(s, number);
                fold::<S, W>(
                    s,
                    maxima,
                    #[inline(always)]
                    |candidate, best, (tap, winner)| {
                        let mask = wins::<S, W, $floats>(s, order, candidate, *best);
                        *best = s.select_lanes(W, mask, candidate, *best);
                        *winner = s.select_lanes(W, mask, tap, *winner);
                    },
                );
            })
        };
    }
    let floats = compares_floats::<W>(number);
    if const { W == 4 } && floats && maxima.taps.is_empty() && !holds_nan(s, &maxima) {
        // One instruction is then a whole challenge.
        vectorize!(s, {
            fold::<S, W>(
                s,
                maxima,
                #[inline(always)]
                |candidate, best, _| *best = s.greater_of_f32(candidate, *best),
            );
        });
    } else if const { W == 1 } && maxima.taps.is_empty() {
        vectorize!(s, {
            let order = Order::<S, W>::of(s, number);
            fold::<S, W>(
                s,
                maxima,
                #[inline(always)]
                |candidate, best, _| *best = order.greater_byte(*best, candidate),
            );
        });
    } else if const { W >= 4 } && floats {
        fold_by!(true);
    } else {
        fold_by!(false);
    }
}

/// Whether any candidate is a NaN, if they are `f32`s. Each is looked at once, not once a tap.
fn holds_nan<S: Simd>(s: S, maxima: &Maxima<'_>) -> bool {
    let last = maxima.offsets.iter().max().map_or(0, |&offset| offset as usize);
    let candidates = &maxima.candidates[..last + maxima.values.len()];
    vectorize!(s, {
        overlapping!(at in candidates.len(), by 4 * S::BYTES, {
            let floats = &candidates[at..][..4 * S::BYTES];
            if s.has_nan(vectors!(s, |i| s.load(&floats[i * S::BYTES..]))) {
                return true;
            }
        });
        false
    })
}

/// `challenge` gets a candidate, the greatest so far, the candidate's tap and the last that won.
#[inline(always)]
fn fold<S: Simd, const W: usize>(
    s: S,
    Maxima { candidates, offsets, values, taps }: Maxima<'_>,
    challenge: impl Fn(S::Vector, &mut S::Vector, (S::Vector, &mut S::Vector)),
) {
    let step = IN_FLIGHT * S::BYTES;
    assert!(!values.is_empty() && values.len().is_multiple_of(step));
    let places = UpTo { last: values.len() - step, step: 1 };
    let candidates = Source::new(candidates).pieces(0, (places, offsets), step);
    for (at, values) in (0..).step_by(step).zip(values.chunks_exact_mut(step)) {
        let mut best: [_; IN_FLIGHT] = vectors!(s, |i| s.load(&values[i * S::BYTES..]));
        let (mut winners, mut tap) = ([s.splat(u64::MAX); IN_FLIGHT], s.splat(0));
        for index in 0..offsets.len() {
            let row = candidates.get((at, index));
            for i in 0..IN_FLIGHT {
                challenge(s.load(&row[i * S::BYTES..]), &mut best[i], (tap, &mut winners[i]));
            }
            tap = s.sub(W, tap, s.splat(u64::MAX));
        }
        s.store_all(Stores::Cached, best, Out::new(values));
        if let Some(taps) = taps.get_mut(at..at + step) {
            s.store_all(Stores::Cached, winners, Out::new(taps));
        }
    }
}
