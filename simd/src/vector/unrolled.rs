//! Arithmetic unrolled by two. A polynomial is one long chain of dependent operations, and
//! a second chain beside it keeps the CPU busy.

use super::{Bits, Doubles, Words};

#[derive(Clone, Copy)]
pub(crate) struct ByTwo<S>(pub S);

macro_rules! on_both {
    ($($name:ident$(<$bits:ident>)?($($v:ident),+))+) => {$(
        #[inline(always)]
        fn $name$(<const $bits: i32>)?(self, $($v: Self::Vector),+) -> Self::Vector {
            [self.0.$name$(::<$bits>)?($($v[0]),+), self.0.$name$(::<$bits>)?($($v[1]),+)]
        }
    )+};
}

impl<S: Bits> Bits for ByTwo<S> {
    type Vector = [S::Vector; 2];

    #[inline(always)]
    fn splat(self, pattern: u64) -> Self::Vector {
        [self.0.splat(pattern); 2]
    }

    on_both! { and(a, b) or(a, b) xor(a, b) }
}

impl<S: Words> Words for ByTwo<S> {
    on_both! { add32(a, b) shl32<BITS>(v) shr32<BITS>(v) min_i32(a, b) max_i32(a, b) }
    on_both! { greater_i32(a, b) f32_to_i32(v) }
    on_both! { i32_to_f32(v) add_f32(a, b) mul_f32(a, b) sqrt_f32(v) }
    on_both! { clamp_f32(v, least, most) }
}

impl<S: Doubles> Doubles for ByTwo<S> {
    on_both! { add64(a, b) shl64<BITS>(v) shr64<BITS>(v) }
    on_both! { add_f64(a, b) mul_f64(a, b) div_f64(a, b) sqrt_f64(v) }
    on_both! { min_f64(a, b) max_f64(a, b) }
}
