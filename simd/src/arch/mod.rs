//! The instruction sets.
//!
//! The constructors are never inlined, or each crate that calls one would compile every kernel again.

/// Defines methods that are always inlined.
macro_rules! operations {
    ($(
        fn $name:ident$(<$bits:ident>)?($token:ident $(, $arg:ident: $type:ty)*) -> $result:ty
        $body:block
    )+) => {$(
        #[inline(always)]
        fn $name$(<const $bits: i32>)?($token $(, $arg: $type)*) -> $result $body
    )+};
}

/// Like `operations!`, for a token's intrinsics that touch registers only.
#[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_feature = "neon")))]
macro_rules! register_operations {
    ($(
        fn $name:ident$(<$bits:ident>)?($token:ident $(, $arg:ident: $type:ty)*) -> $result:ty
        $body:block
    )+) => {
        operations! {$(
            fn $name$(<$bits>)?($token $(, $arg: $type)*) -> $result {
                // SAFETY: the token proves that the CPU has these instructions, and they touch no memory.
                unsafe { $body }
            }
        )+}
    };
}

pub mod hifi;

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
mod neon;
mod portable;

use crate::Kernels;

/// The AVX2 backend, if this CPU has AVX2 and F16C.
#[inline(never)]
pub fn avx2() -> Option<&'static dyn Kernels> {
    #[cfg(target_arch = "x86_64")]
    return avx2::Avx2::detect().map(|token| token as _);
    #[cfg(not(target_arch = "x86_64"))]
    None
}

/// The NEON backend, on 64-bit Arm.
#[inline(never)]
pub fn neon() -> Option<&'static dyn Kernels> {
    #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
    return Some(&neon::Neon);
    #[cfg(not(all(target_arch = "aarch64", target_feature = "neon")))]
    None
}

/// The backend that runs on any CPU.
#[inline(never)]
pub fn portable() -> &'static dyn Kernels {
    &portable::Portable
}
