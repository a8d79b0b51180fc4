//! Casts from one integer to another, which only extend each or cut it short. Most are plain
//! loops, so that a vector takes as many elements as fit, not as many as fit 32-bit lanes.

use super::each_group;
use crate::kernels::{width, with_width};
use crate::strands::Turns;
use crate::vector::{Simd, autovectorize, vectorize, with_const};
use crate::{Map, Number};

/// `from` may be a bool, and `to` may not.
pub(super) fn cast<S: Simd>(s: S, from: Number, to: Number, map: Map<'_>) {
    with_width!(to.width(), {
        with_const!(
            FROM = from.width().bytes(),
            [1, 2, 4, 8],
            match from {
                Number::Bool if const { FROM == 1 } => each::<S, FROM, W>(s, map, |x| x.min(1)),
                _ if const { FROM >= 4 && W == 1 } => low_bytes::<S, FROM>(s, map),
                Number::Signed(_) if const { FROM < W } => each::<S, FROM, W>(s, map, |x| {
                    let above = u64::BITS - 8 * FROM as u32;
                    ((x << above).cast_signed() >> above).cast_unsigned()
                }),
                _ => each::<S, FROM, W>(s, map, |x| x),
            }
        )
    });
}

/// Packs the low byte of each element, which is faster than the shuffles that the compiler finds.
fn low_bytes<S: Simd, const FROM: usize>(s: S, map: Map<'_>) {
    vectorize!(
        s,
        each_group(
            s,
            map,
            ([FROM], 1),
            #[inline(always)]
            |[x], stores, out| s.store_all(stores, [s.load_low_bytes::<FROM>(x)], out)
        )
    );
}

/// Reads elements of `FROM` bytes, and writes the low `TO` bytes of what `extend` makes of each.
fn each<S: Simd, const FROM: usize, const TO: usize>(
    s: S,
    mut map: Map<'_>,
    extend: impl Fn(u64) -> u64,
) {
    let [x, ..] = map.inputs;
    assert!(!x.broadcast, "a broadcast number to cast");
    autovectorize!(
        s,
        for row in Turns::new(map.rows.len, map.is_cold) {
            let (elements, _) = x.get(row, map.len, FROM).as_chunks::<FROM>();
            for (element, out) in elements.iter().zip(map.out(row, TO).chunks_exact(TO)) {
                width::<TO>().write(extend(width::<FROM>().read(element)), out);
            }
        }
    );
}
