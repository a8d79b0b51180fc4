//! Casts of elements that lie too far apart for a vector to load or store several.
//!
//! Such elements cost a load and a store each however they are moved. Casting them on the way adds
//! little, and saves the passes that would pack them into rows and spread them out again.

use super::plain::{quiet32, quiet64};
use crate::memory::Strided;
use crate::{Map, Number, flushes_subnormals};

/// Casts rows of one element each.
type Loop = fn(Map<'_>);

/// Whether the CPU backends cast these numbers quickly in rows of one element.
#[inline]
pub fn casts_sparsely(from: Number, to: Number) -> bool {
    loop_for(from, to).is_some()
}

/// The loop for a pair that one scalar instruction converts. Every instruction set shares them.
pub(super) fn loop_for(from: Number, to: Number) -> Option<Loop> {
    macro_rules! each {
        ($from:ty => $to:ty $(, $then:ident)?) => {
            |map| each(map, |x| $($then)?(<$from>::from_le_bytes(x) as $to).to_le_bytes())
        };
    }
    Some(match (from, to) {
        (Number::U8, Number::F32) => each!(u8 => f32),
        (Number::I32, Number::F32) => each!(i32 => f32),
        (Number::I32, Number::F64) => each!(i32 => f64),
        (Number::I32, Number::I64) => each!(i32 => i64),
        (Number::I64, Number::I32) => each!(i64 => i32),
        (Number::I64, Number::F32) => each!(i64 => f32),
        (Number::I64, Number::F64) => each!(i64 => f64),
        (Number::F32, Number::F64) if !flushes_subnormals() => each!(f32 => f64, quiet64),
        (Number::F64, Number::F32) if !flushes_subnormals() => each!(f64 => f32, quiet32),
        _ => return None,
    })
}

#[inline(always)]
fn each<const FROM: usize, const TO: usize>(map: Map<'_>, cast: impl Fn([u8; FROM]) -> [u8; TO]) {
    let Map { inputs: [x, ..], target, start, rows, .. } = map;
    let source = x.source.pieces(x.start, Strided { len: rows.len, step: x.step }, FROM);
    let mut target = target.pieces(start, rows.in_target(), TO);
    for index in 0..rows.len {
        target.get(index).copy_from(&cast(source.get(index).as_chunks().0[0]));
    }
}
