//! The casts to and from numbers that do not fit a 32-bit lane. They are plain loops: AVX-512 and
//! NEON have an instruction for each, and the compiler finds it.

use crate::{Number, Out, flushes_subnormals, narrow_f64, widen_f32};

/// Runs one of the loops, compiled as a backend likes.
pub(crate) trait Compiler: Copy {
    fn run(self, plain: impl FnOnce());
}

/// Casts a row between two of the numbers of 32 and 64 bits. With `rounds`, floats go to the
/// nearest integer.
pub(super) fn cast(
    compiler: impl Compiler,
    from: Number,
    to: Number,
    rounds: bool,
    bytes: &[u8],
    out: &mut Out,
) {
    macro_rules! each {
        (|$x:ident: $from:ty| -> $to:ty $body:block) => {
            compiler.run(
                #[inline(always)]
                move || {
                    for (x, out) in
                        bytes.as_chunks().0.iter().zip(out.chunks_exact(size_of::<$to>()))
                    {
                        let $x = <$from>::from_le_bytes(*x);
                        let y: $to = $body;
                        out.copy_from(&y.to_le_bytes());
                    }
                },
            )
        };
        ($from:ty => $to:ty) => {
            each!(|x: $from| -> $to { x as $to })
        };
    }
    macro_rules! to_integer {
        ($to:ty) => {
            match (from, rounds) {
                (Number::F64, _) => each!(f64 => $to),
                (_, false) => each!(f32 => $to),
                (_, true) => each!(|x: f32| -> $to { nearest(x) as $to }),
            }
        };
    }
    match (from, to) {
        (Number::F32, Number::F64) if flushes_subnormals() => {
            each!(|x: f32| -> f64 { quiet64(widen_f32(x)) })
        }
        (Number::F64, Number::F32) if flushes_subnormals() => {
            each!(|x: f64| -> f32 { quiet32(narrow_f64(x)) })
        }
        (Number::F32, Number::F64) => each!(|x: f32| -> f64 { quiet64(x.into()) }),
        (Number::F64, Number::F32) => each!(|x: f64| -> f32 { quiet32(x as f32) }),
        (Number::F64, Number::I32) => each!(|x: f64| -> i32 {
            let clamped = x.clamp(i32::MIN.into(), i32::MAX.into());
            truncate(if x.is_nan() { 0.0 } else { clamped }) as i32
        }),
        (Number::F64, Number::I64) if are_small(compiler, bytes) => {
            each!(|x: f64| -> i64 { truncate(x) })
        }
        (Number::Float(_), Number::I32) => to_integer!(i32),
        (Number::Float(_), Number::U32) => to_integer!(u32),
        (Number::Float(_), Number::I64) => to_integer!(i64),
        (Number::Float(_), _) => to_integer!(u64),
        (Number::U32, Number::F32) => each!(u32 => f32),
        (Number::I64, Number::F32) => each!(i64 => f32),
        (Number::U64, Number::F32) => each!(u64 => f32),
        (Number::I32, Number::F64) => each!(i32 => f64),
        (Number::U32, Number::F64) => each!(u32 => f64),
        (Number::I64, Number::F64) => each!(i64 => f64),
        (Number::U64, Number::F64) => each!(u64 => f64),
        (Number::I32, Number::I64 | Number::U64) => each!(i32 => i64),
        (Number::U32, Number::I64 | Number::U64) => each!(u32 => u64),
        (Number::I64 | Number::U64, Number::I32 | Number::U32) => each!(u64 => u32),
        _ => out.copy_from(bytes),
    }
}

/// Makes any NaN the positive quiet one.
#[inline(always)]
pub(super) fn quiet32(x: f32) -> f32 {
    if x.is_nan() { f32::from_bits(0x7fc0_0000) } else { x }
}

/// Likewise for an `f64`.
#[inline(always)]
pub(super) fn quiet64(x: f64) -> f64 {
    if x.is_nan() { f64::from_bits(0x7ff8 << 48) } else { x }
}

/// Whether any of these `i32`s is the least or the greatest, as one that has saturated is.
pub(super) fn has_extreme(compiler: impl Compiler, bytes: &[u8]) -> bool {
    let mut found = false;
    compiler.run(
        #[inline(always)]
        || {
            let integers = bytes.as_chunks().0.iter().map(|x| i32::from_le_bytes(*x));
            found = integers.map(i32::unsigned_abs).fold(0, u32::max) >= i32::MAX as u32;
        },
    );
    found
}

/// From here on, every `f64` is an integer.
const WHOLE_F64: f64 = (1u64 << 52) as f64;

/// Whether all these `f64`s are numbers below [`WHOLE_F64`].
fn are_small(compiler: impl Compiler, bytes: &[u8]) -> bool {
    let mut all = false;
    compiler.run(
        #[inline(always)]
        || {
            let floats = bytes.as_chunks().0.iter().map(|x| f64::from_le_bytes(*x));
            all = floats.fold(true, |all, x| all & (x.abs() < WHOLE_F64));
        },
    );
    all
}

/// Like `x as i64` for a number below [`WHOLE_F64`], in a form that the compiler vectorises.
#[inline(always)]
fn truncate(x: f64) -> i64 {
    // The sum has no bits left for a fraction, so it ends in the nearest integer.
    let sum = x.abs() + WHOLE_F64;
    let nearest = (sum.to_bits() - WHOLE_F64.to_bits()).cast_signed();
    let magnitude = nearest - i64::from(sum - WHOLE_F64 > x.abs());
    if x < 0.0 { -magnitude } else { magnitude }
}

/// Rounds to the nearest integer, and a tie to the even one.
#[inline(always)]
fn nearest(x: f32) -> f32 {
    /// From here on, every `f32` is an integer.
    const WHOLE: f32 = (1 << 23) as f32;
    if x.abs() < WHOLE { (x.abs() + WHOLE - WHOLE).copysign(x) } else { x }
}
