//! Max pooling: at each place, the candidate under each tap challenges the greatest so far.

use super::map::order::Order;
use crate::memory::UpTo;
use crate::vector::{Simd, vectorize, vectors};
use crate::{Maxima, Number, Out, Relation, Source, Stores, flushes_subnormals};

/// Each challenge waits for the one before it, so this many vectors go through them side by side.
const IN_FLIGHT: usize = 4;

pub(super) fn fold_maxima<S: Simd, const W: usize>(s: S, number: Number, maxima: Maxima<'_>) {
    macro_rules! fold_by {
        (|$order:ident, $candidate:ident, $best:ident| $wins:expr) => {
            vectorize!(s, {
                let $order = Order::<S, W>::of(s, number);
                fold::<S, W>(
                    s,
                    maxima,
                    #[inline(always)]
                    |$candidate, $best| $wins,
                );
            })
        };
    }
    if const { W >= 4 } && number.is_float() && !flushes_subnormals() {
        fold_by!(|order, candidate, best| {
            let is_nan = if W == 4 { s.is_nan_f32(candidate) } else { order.is_nan(candidate) };
            s.or(s.compare_floats(W, Relation::Less, best, candidate), is_nan)
        });
    } else {
        fold_by!(|order, candidate, best| {
            let greater = s.greater(W, order.key(candidate), order.key(best));
            s.or(s.and(greater, order.is_number(best)), order.is_nan(candidate))
        });
    }
}

#[inline(always)]
fn fold<S: Simd, const W: usize>(
    s: S,
    Maxima { candidates, offsets, values, taps }: Maxima<'_>,
    wins: impl Fn(S::Vector, S::Vector) -> S::Vector,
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
                let candidate = s.load(&row[i * S::BYTES..]);
                let mask = wins(candidate, best[i]);
                best[i] = s.select_lanes(W, mask, candidate, best[i]);
                winners[i] = s.select_lanes(W, mask, tap, winners[i]);
            }
            tap = s.sub(W, tap, s.splat(u64::MAX));
        }
        s.store_all(Stores::Cached, best, Out::new(values));
        if let Some(taps) = taps.get_mut(at..at + step) {
            s.store_all(Stores::Cached, winners, Out::new(taps));
        }
    }
}
