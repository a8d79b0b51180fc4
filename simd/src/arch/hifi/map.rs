//! Element by element, two 32-bit lanes at a time.
//!
//! Aligned words stream through the vector unit. It cannot widen a byte, so the core fetches
//! narrower elements, and it has no 64-bit arithmetic, so the core does those altogether.

use super::machine::{Dr, Lanes, Machine, is_aligned};
use super::random::round_to_half;
use super::stream::{Reader, Writer};
use crate::kernels::map::casts::{self, Caster, Compiler};
use crate::kernels::map::singles::fits_a_lane;
use crate::vector::{Bits, Words, halves, integers};
use crate::{
    Elementwise, Float, Map, Maxima, NO_TAP, Number, Operand, Out, Relation, Source, Target, Width,
};

/// Calls `body` with each pair of elements of the first `N` inputs, zero-extended in two lanes,
/// and stores the low bytes of the lanes that it returns.
fn each_pair<const N: usize>(
    m: &Machine,
    mut map: Map<'_>,
    (widths, out_width): ([Width; N], Width),
    body: impl Fn([Dr; N]) -> Dr,
) {
    let (len, inputs) = (map.len, map.inputs);
    for row in 0..map.rows.len {
        let mut readers: [_; N] = core::array::from_fn(|i| {
            let (bytes, width) = (inputs[i].get(row, len, widths[i].bytes()), widths[i]);
            let fetch = move |first: usize, second: usize| {
                let [first, second] = [first, second]
                    .map(|index| m.core_load(width, &bytes[index * width.bytes()..]));
                m.movda32x2(first as u32, second as u32)
            };
            let same = inputs[i].broadcast.then(|| fetch(0, 0));
            let streams = same.is_none() && width == Width::W4 && is_aligned(bytes, 4);
            let mut stream = streams.then(|| Reader::open(m, Lanes::X32X2, bytes));
            move |first: usize| match &mut stream {
                Some(stream) if first + 1 < len => stream.next(),
                _ => same.unwrap_or_else(|| fetch(first, (first + 1).min(len - 1))),
            }
        });
        let mut next = |first| body(readers.each_mut().map(|reader| reader(first)));
        let out = map.out(row, out_width.bytes());
        let streamed = if out_width == Width::W4 && is_aligned(out, 4) { len / 2 * 2 } else { 0 };
        if streamed > 0 {
            let mut writer = Writer::open(m, Lanes::X32X2, out);
            (0..streamed).step_by(2).for_each(|first| writer.put(next(first)));
            writer.flush();
        }
        for first in (streamed..len).step_by(2) {
            for (index, lane) in (first..len).zip(m.movad32(next(first))) {
                m.core_store(out_width, lane.into(), &mut out[index * out_width.bytes()..]);
            }
        }
    }
}

/// Like [`each_pair`], one element at a time on the core. `body` takes this many `operations`.
fn each_on_core<const N: usize>(
    m: &Machine,
    mut map: Map<'_>,
    (widths, out_width): ([Width; N], Width),
    operations: u64,
    body: impl Fn([u64; N]) -> u64,
) {
    let (len, inputs) = (map.len, map.inputs);
    for row in 0..map.rows.len {
        for (index, out) in map.out(row, out_width.bytes()).chunks(out_width.bytes()).enumerate() {
            let elements = core::array::from_fn(|i| {
                let at = if inputs[i].broadcast { 0 } else { index * widths[i].bytes() };
                m.core_load(widths[i], &inputs[i].get(row, len, widths[i].bytes())[at..])
            });
            m.core_store(out_width, m.core(operations, body(elements)), out);
        }
    }
}

/// Moves narrow elements to the top of their lanes, where their signs and carries work.
fn raised(m: &Machine, width: Width, v: Dr) -> Dr {
    if width == Width::W4 { v } else { m.slai32(v, 32 - 8 * width.bytes() as i32) }
}

fn raised_constant(m: &Machine, width: Width, bits: u64) -> Dr {
    m.splat32((bits << (32 - 8 * width.bytes())) as u32)
}

/// Signed integers that are ordered as the numbers are, and all ones in the lanes that hold a NaN.
fn keys(m: &Machine, number: Number, v: Dr) -> (Dr, Dr) {
    let v = raised(m, number.width(), v);
    match number {
        Number::Bool => (m.or(m.greater_i32(v, Dr(0)), m.greater_i32(Dr(0), v)), Dr(0)),
        Number::Signed(_) => (v, Dr(0)),
        Number::Unsigned(_) => (m.xor(v, m.splat32(1 << 31)), Dr(0)),
        Number::Float(float) => {
            let (magnitude, negative) =
                (m.and(v, m.splat32(u32::MAX >> 1)), m.greater_i32(Dr(0), v));
            let key = m.add32(m.xor(magnitude, negative), m.srli32(negative, 31));
            (key, m.greater_i32(magnitude, raised_constant(m, float.width(), float.infinity())))
        }
    }
}

/// The same of a 64-bit number, on the core. A NaN has no key.
fn wide_key(number: Number, bits: u64) -> Option<i64> {
    let magnitude = (bits & u64::MAX >> 1) as i64;
    match number {
        Number::Float(float) => (magnitude as u64 <= float.infinity())
            .then_some(if bits >> 63 == 1 { -magnitude } else { magnitude }),
        Number::Signed(_) => Some(bits as i64),
        _ => Some((bits ^ 1 << 63) as i64),
    }
}

pub(super) fn map(m: &Machine, operation: &Elementwise, map: Map<'_>) {
    let to_bools =
        |truths: Dr, negated: bool| m.xor(m.srli32(truths, 31), m.splat32(negated.into()));
    let differ = |a, b| m.or(m.greater_i32(a, b), m.greater_i32(b, a));
    let (bool, wide) = (Width::W1, Width::W8);
    match *operation {
        Elementwise::Cast { from, to } => cast(m, from, to, false, map),
        Elementwise::Convert { from, to } => cast(m, from, to, true, map),
        Elementwise::InRanges(Width::W8, ranges) => {
            each_on_core(m, map, ([wide], bool), 10, |[x]| {
                let inside = ranges
                    .bounds
                    .iter()
                    .any(|&[first, last]| x.wrapping_sub(first) <= last.wrapping_sub(first));
                (inside != ranges.negated).into()
            })
        }
        Elementwise::InRanges(width, ranges) => each_pair(m, map, ([width], bool), |[x]| {
            let x = raised(m, width, x);
            let [low, high] = ranges.bounds.map(|[first, last]| {
                let [start, len] = [first.wrapping_neg(), last.wrapping_sub(first)]
                    .map(|bits| raised_constant(m, width, bits ^ width.sign_bit()));
                m.greater_i32(m.add32(x, start), len)
            });
            to_bools(m.and(low, high), !ranges.negated)
        }),
        Elementwise::Compare { number, relation, negated } if number.width() == wide => {
            each_on_core(m, map, ([wide; 2], bool), 12, |[a, b]| {
                let holds =
                    wide_key(number, a).zip(wide_key(number, b)).is_some_and(
                        |(a, b)| match relation {
                            Relation::Equal => a == b,
                            Relation::Less => a < b,
                            Relation::LessOrEqual => a <= b,
                        },
                    );
                (holds != negated).into()
            })
        }
        Elementwise::Compare { number, relation, negated } => {
            each_pair(m, map, ([number.width(); 2], bool), |[a, b]| {
                let ((mut a, a_is_nan), (mut b, b_is_nan)) =
                    (keys(m, number, a), keys(m, number, b));
                if number == Number::Bool {
                    // The key of true is -1.
                    (a, b) = (b, a);
                }
                let fails = match relation {
                    Relation::Equal => differ(a, b),
                    Relation::Less => m.xor(m.greater_i32(b, a), Dr(u64::MAX)),
                    Relation::LessOrEqual => m.greater_i32(a, b),
                };
                to_bools(m.or(fails, m.or(a_is_nan, b_is_nan)), !negated)
            })
        }
        Elementwise::Logical { number, either } => {
            let (width, is_float) = (number.width(), number.is_float());
            let mask = if is_float { width.sign_bit() - 1 } else { u64::MAX };
            if width == wide {
                return each_on_core(m, map, ([wide; 2], bool), 6, |pair| {
                    let [a, b] = pair.map(|bits| bits & mask != 0);
                    (if either { a | b } else { a & b }).into()
                });
            }
            each_pair(m, map, ([width; 2], bool), |pair| {
                let [a, b] = pair.map(|v| differ(m.and(v, m.splat32(mask as u32)), Dr(0)));
                to_bools(if either { m.or(a, b) } else { m.and(a, b) }, false)
            });
        }
        Elementwise::Select(Width::W8) => each_on_core(
            m,
            map,
            ([bool, wide, wide], wide),
            2,
            |[condition, a, b]| if condition != 0 { a } else { b },
        ),
        Elementwise::Select(width) => {
            each_pair(m, map, ([bool, width, width], width), |[condition, a, b]| {
                m.movt32x2(b, a, m.lt32(Dr(0), condition))
            })
        }
    }
}

fn cast(m: &Machine, from: Number, to: Number, scales: bool, map: Map<'_>) {
    // A plain loop costs the core a load, a conversion and a store, of up to two words each.
    let plain = [from, to].into_iter().filter(|&number| !fits_a_lane(number)).count();
    m.core((5 * plain * map.len * map.rows.len) as u64, ());
    casts::cast(&m, from, to, scales, map);
}

impl Compiler for &Machine {
    fn run(self, plain: impl FnOnce()) {
        plain();
    }
}

impl Caster for &Machine {
    fn cast_lanes(self, from: Number, to: Number, scales: bool, map: Map<'_>) {
        let m = self;
        let lanes = match scales {
            true => integers::Lanes::ToRound,
            false if from.is_float() || to.is_float() => integers::Lanes::ToTruncate,
            false => integers::Lanes::Integers,
        };
        let load = |v| {
            let integers = match from {
                Number::Float(Float::F16) => return halves::from_f16(m, v),
                Number::Float(Float::Bf16) => return m.slai32(v, 16),
                Number::Float(_) => return v,
                Number::Bool => m.min_i32(v, m.splat32(1)),
                Number::Signed(width @ (Width::W1 | Width::W2)) => {
                    let sign = width.sign_bit() as u32;
                    m.add32(m.xor(v, m.splat32(sign)), m.splat32(sign.wrapping_neg()))
                }
                _ => v,
            };
            if lanes == integers::Lanes::Integers { integers } else { m.float_sx2(integers) }
        };
        let store = |v| match to {
            Number::F32 => halves::quiet_nans(m, v),
            Number::Float(half) => round_to_half(m, half, halves::quiet_nans(m, v)),
            _ => integers::from_floats(m, to, lanes, [v])[0],
        };
        if scales {
            let widths = ([from.width(), Width::W4, Width::W4], to.width());
            each_pair(m, map, widths, |[x, scale, bias]| {
                store(m.add_f32(m.mul_f32(load(x), scale), bias))
            });
        } else {
            each_pair(m, map, ([from.width()], to.width()), |[x]| store(load(x)));
        }
    }
}

/// Finds the winners as a mask, a few at a time, and then selects by it.
pub(super) fn fold_maxima(
    m: &Machine,
    number: Number,
    Maxima { candidates, offsets, values, taps }: Maxima<'_>,
) {
    const PIECE: usize = 256;
    let width = number.width();
    super::moves::fill(m, Out::new(taps), Width::W1.repeat(NO_TAP.into()));
    offsets.iter().zip(0..=u8::MAX).for_each(|(&offset, tap)| {
        let of_tap = &candidates[offset as usize..][..values.len()];
        for (at, candidates) in (0..).step_by(PIECE).zip(of_tap.chunks(PIECE)) {
            let (place, len) = (at..at + candidates.len(), candidates.len() / width.bytes());
            let (wins, old, tap) = (&mut [0; PIECE], &mut [0; PIECE][..candidates.len()], [tap; 8]);
            let pair = Map::row(
                [candidates, &values[place.clone()], &[]].map(Operand::row),
                Target::new(wins),
                len,
            );
            if width == Width::W8 {
                each_on_core(m, pair, ([width; 2], Width::W1), 12, |[new, best]| {
                    wide_key(number, new)
                        .is_none_or(|new| wide_key(number, best).is_some_and(|best| new > best))
                        .into()
                });
            } else {
                each_pair(m, pair, ([width; 2], Width::W1), |[new, best]| {
                    let ((new, new_is_nan), (best, best_is_nan)) =
                        (keys(m, number, new), keys(m, number, best));
                    m.or(
                        m.and(m.greater_i32(new, best), m.xor(best_is_nan, Dr(u64::MAX))),
                        new_is_nan,
                    )
                });
            }
            let tap = Operand { source: Source::new(&tap), start: 0, step: 0, broadcast: true };
            for (winner, kept) in [(Operand::row(candidates), &mut *values), (tap, &mut *taps)] {
                let Some(kept) = kept.get_mut(place.clone()) else { continue };
                Out::new(old).copy_from(kept);
                map(
                    m,
                    &Elementwise::Select(width),
                    Map::row(
                        [Operand::row(wins), winner, Operand::row(old)],
                        Target::new(kept),
                        len,
                    ),
                );
            }
        }
    });
}
