//! Adds up and samples *segments*: short runs of `f32` weights.
//!
//! Weight `i` of a segment goes into the sum of lane `i % 16`, whatever the width of a
//! vector. The lanes are then added by halves, as `f64`s. That makes a binary tree, which a draw
//! walks down to one lane, so only that lane's weights are read again. No step branches on a
//! weight, since a CPU could not predict it.

use core::hint::select_unpredictable;

use crate::vector::{Simd, vectorize, vectors};
use crate::{BLOCK, MAX_VECTOR, Out, Relation, SUM_LANES, Segments, Stores};

/// The bytes in one weight for each lane.
const GROUP: usize = 4 * SUM_LANES;

/// From byte `GROUP - len` on, this masks the first `len` bytes of a group.
const FIRST_BYTES: [[u8; GROUP]; 2] = [[u8::MAX; _], [0; _]];

pub(super) fn weigh<S: Simd>(s: S, segments: Segments<'_>, totals: &mut [f64]) -> bool {
    vectorize!(
        s,
        each_tree(
            s,
            segments,
            totals,
            #[inline(always)]
            |tree, _, total| *total = tree.total(),
        )
    )
}

pub(super) fn sample<S: Simd>(s: S, segments: Segments<'_>, draws: &mut [u64]) -> bool {
    vectorize!(s, {
        let mut are_valid = true;
        let signs_are_valid = each_tree(
            s,
            segments,
            draws,
            #[inline(always)]
            |tree, weights, draw| are_valid &= tree.draw(weights, draw),
        );
        are_valid && signs_are_valid
    })
}

/// Each lane of a vector takes a row of its own, and counts the running sums that its goal reaches.
pub(super) fn sample_side_by_side<S: Simd>(s: S, columns: Segments<'_>, draws: &mut [u64]) -> bool {
    vectorize!(s, {
        s.align_spills();
        let (rows, mut union, mut are_valid) = (S::BYTES / 4, s.splat(0), true);
        for (first, draws) in (0..).step_by(rows).zip(draws.chunks_mut(rows)) {
            let each_weight =
                || columns.weights.chunks_exact(4 * columns.len).map(|all| &all[4 * first..]);
            let mut totals = [s.splat(0); 2];
            for weights in each_weight() {
                let doubles = s.f32_to_f64(s.load(weights));
                totals = vectors!(s, |half| s.add_f64(totals[half], doubles[half]));
                union = s.or(union, s.load(weights));
            }
            let mut lanes = [0; MAX_VECTOR / 4];
            s.store_all(Stores::Cached, totals, Out::new(bytemuck::cast_slice_mut(&mut lanes)));
            for (lane, &draw) in lanes.iter_mut().zip(&*draws) {
                are_valid &= is_positive_and_finite(f64::from_bits(*lane));
                *lane = draw;
            }
            let units: &[u8] = bytemuck::cast_slice(&lanes);
            let goals: [_; 2] =
                vectors!(s, |half| s.mul_f64(s.load(&units[half * S::BYTES..]), totals[half]));
            let [mut sums, mut counts] = [[s.splat(0); 2]; 2];
            for weights in each_weight() {
                let doubles = s.f32_to_f64(s.load(weights));
                for half in 0..2 {
                    sums[half] = s.add_f64(sums[half], doubles[half]);
                    let is_reached =
                        s.compare_floats(8, Relation::LessOrEqual, sums[half], goals[half]);
                    counts[half] = s.sub(8, counts[half], is_reached);
                }
            }
            s.store_all(Stores::Cached, counts, Out::new(bytemuck::cast_slice_mut(&mut lanes)));
            draws.copy_from_slice(&lanes[..draws.len()]);
        }
        are_valid && has_no_negative(s, union, columns.weights)
    })
}

/// Calls `visit` with each segment's tree, its weights and its result. Tells whether no weight was
/// negative.
#[inline(always)]
fn each_tree<S: Simd, T>(
    s: S,
    Segments { weights, len }: Segments<'_>,
    results: &mut [T],
    mut visit: impl FnMut(&Tree, &[u8], &mut T),
) -> bool {
    s.align_spills();
    let (mut rest, mut union) = (weights, s.splat(0));
    for result in results {
        let segment = &rest[..rest.len().min(4 * len)];
        let mut sums = [s.splat(0); GROUP / BLOCK];
        macro_rules! add_group {
            (|$at:ident| $vector:expr) => {
                for index in 0..GROUP / S::BYTES {
                    let $at = index * S::BYTES;
                    let v = $vector;
                    (sums[index], union) = (s.add_f32(sums[index], v), s.or(union, v));
                }
            };
        }
        let (groups, tail) = segment.as_chunks::<GROUP>();
        for group in groups {
            add_group!(|at| s.load(&group[at..]));
        }
        if !tail.is_empty() {
            // The last group reads on into the next segment, if there is enough of one.
            let mask = &FIRST_BYTES.as_flattened()[GROUP - tail.len()..][..GROUP];
            match rest[segment.len() - tail.len()..].first_chunk::<GROUP>() {
                Some(group) => add_group!(|at| s.and(s.load(&group[at..]), s.load(&mask[at..]))),
                None => add_group!(|at| {
                    s.load_first(&tail[at.min(tail.len())..tail.len().min(at + S::BYTES)])
                }),
            }
        }
        let mut lanes = [0.0; SUM_LANES];
        let bytes = Out::new(bytemuck::cast_slice_mut(&mut lanes));
        for index in 0..GROUP / S::BYTES {
            s.store_all(
                Stores::Cached,
                s.f32_to_f64(sums[index]),
                &mut bytes[2 * index * S::BYTES..],
            );
        }
        visit(&Tree::over(lanes, segment), segment, result);
        rest = &rest[segment.len()..];
    }
    has_no_negative(s, union, weights)
}

/// `union` has the bits of all the `weights`. If its sign is set, that may still be a zero's.
#[inline(always)]
fn has_no_negative<S: Simd>(s: S, union: S::Vector, weights: &[u8]) -> bool {
    let bits = weights.as_chunks().0.iter().map(|&bits| u32::from_le_bytes(bits));
    s.is_zero(s.and(union, s.splat_f32(-0.0))) || bits.fold(0, u32::max) <= (-0f32).to_bits()
}

/// Whether weights with this total can be sampled.
#[inline(always)]
pub fn is_positive_and_finite(total: f64) -> bool {
    (1..f64::INFINITY.to_bits()).contains(&total.to_bits())
}

/// The sums of a segment. Entry `n + i` is that of every `n`th lane from lane `i` on, for each
/// power of two `n`. So entry 1 is the total, and the lanes themselves come last.
pub(crate) struct Tree([f64; 2 * SUM_LANES]);

impl Tree {
    /// From the `f32` sums of the lanes of some `weights`.
    #[inline(always)]
    pub(crate) fn over(lanes: [f64; SUM_LANES], weights: &[u8]) -> Self {
        let tree = Self::by_halves(lanes);
        if tree.total() == f64::INFINITY { Self::by_halves(exact_lanes(weights)) } else { tree }
    }

    #[inline(always)]
    fn by_halves(lanes: [f64; SUM_LANES]) -> Self {
        let mut sums = [0.0; 2 * SUM_LANES];
        sums[SUM_LANES..].copy_from_slice(&lanes);
        for n in [8, 4, 2, 1] {
            for i in 0..n {
                sums[n + i] = sums[2 * n + i] + sums[3 * n + i];
            }
        }
        Self(sums)
    }

    #[inline(always)]
    pub(crate) fn total(&self) -> f64 {
        self.0[1]
    }

    /// Replaces the bits of a uniform `f64` by the index that it picks among the segment's
    /// `weights`. Tells whether their total is positive and finite.
    #[inline(always)]
    pub(crate) fn draw(&self, weights: &[u8], draw: &mut u64) -> bool {
        let (mut lane, mut goal) = (0, f64::from_bits(*draw) * self.total());
        for n in [1, 2, 4, 8] {
            let (first, second) = (self.0[2 * n + lane], self.0[3 * n + lane]);
            // None of these is negative, so their bits are in order, and those compare sooner.
            let is_second = (first.to_bits() <= goal.to_bits()) & (second.to_bits() != 0);
            lane += usize::from(is_second) * n;
            goal -= f64::from_bits(first.to_bits() & u64::from(is_second).wrapping_neg());
        }
        let weights = weights.as_chunks::<4>().0;
        *draw = lane as u64;
        if weights.len() > SUM_LANES {
            // Every lane takes as many steps as the longest, so that the loop's end is predicted.
            let members = (0..weights.len().div_ceil(SUM_LANES)).map(|group| {
                let weight = weights.get(group * SUM_LANES + lane).map_or(&[0; 4], |weight| weight);
                f64::from(f32::from_le_bytes(*weight))
            });
            // The lane's sum was rounded, and a rare weight must not bear all of that error.
            let goal = goal / self.0[SUM_LANES + lane] * members.clone().sum::<f64>();
            *draw += (SUM_LANES * pick(members, goal).0) as u64;
        }
        is_positive_and_finite(self.total())
    }
}

/// The sums of the lanes in `f64`, which finite weights cannot overflow.
#[cold]
#[inline(never)]
fn exact_lanes(weights: &[u8]) -> [f64; SUM_LANES] {
    let mut lanes = [0.0; SUM_LANES];
    for (index, &weight) in weights.as_chunks().0.iter().enumerate() {
        lanes[index % SUM_LANES] += f64::from(f32::from_le_bytes(weight));
    }
    lanes
}

/// The last positive part whose predecessors add up to at most `goal`, and what is left of that.
#[inline(always)]
pub fn pick(parts: impl Iterator<Item = f64>, goal: f64) -> (usize, f64) {
    let (mut before, mut chosen) = (0.0f64, (0, 0));
    for (index, part) in parts.enumerate() {
        let is_reached = (part > 0.0) & (before <= goal);
        chosen = select_unpredictable(is_reached, (index, before.to_bits()), chosen);
        before += part;
    }
    (chosen.0, goal - f64::from_bits(chosen.1))
}
