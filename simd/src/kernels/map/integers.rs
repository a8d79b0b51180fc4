//! Casts from one integer to another, which only extend each or cut it short. They are plain loops,
//! so that a vector takes as many elements as fit, not as many as fit 32-bit lanes.

use crate::kernels::{width, with_width};
use crate::vector::{Simd, autovectorize, with_const};
use crate::{Map, Number};

/// `from` may be a bool, and `to` may not.
pub(super) fn cast<S: Simd>(s: S, from: Number, to: Number, map: Map<'_>) {
    with_width!(to.width(), {
        with_const!(
            FROM = from.width().bytes(),
            [1, 2, 4, 8],
            match from {
                Number::Bool if const { FROM == 1 } => each::<S, FROM, W>(s, map, |x| x.min(1)),
                Number::Signed(_) if const { FROM < W } => each::<S, FROM, W>(s, map, |x| {
                    let above = u64::BITS - 8 * FROM as u32;
                    ((x << above).cast_signed() >> above).cast_unsigned()
                }),
                _ => each::<S, FROM, W>(s, map, |x| x),
            }
        )
    });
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
        for row in 0..map.rows.len {
            let (elements, _) = x.get(row, map.len, FROM).as_chunks::<FROM>();
            for (element, out) in elements.iter().zip(map.out(row, TO).chunks_exact(TO)) {
                width::<TO>().write(extend(width::<FROM>().read(element)), out);
            }
        }
    );
}
