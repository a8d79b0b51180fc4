//! The instruction sets.

use core::sync::atomic::{AtomicBool, Ordering};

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
                // SAFETY: the token proves that the CPU has these instructions, and they touch no
                // memory.
                unsafe { $body }
            }
        )+}
    };
}

/// Applies the intrinsic for lanes of `width` bytes.
#[cfg(target_arch = "x86_64")]
macro_rules! by_width {
    ($width:expr, [$w1:ident, $w2:ident, $w4:ident, $w8:ident], $($v:expr),+) => {
        match $width {
            1 => $w1($($v),+) as _,
            2 => $w2($($v),+) as _,
            4 => $w4($($v),+) as _,
            _ => $w8($($v),+) as _,
        }
    };
}

/// Compares floats by the intrinsic whose predicate is a constant.
#[cfg(target_arch = "x86_64")]
macro_rules! by_relation {
    ($relation:expr, $intrinsic:ident, $a:expr, $b:expr) => {
        match $relation {
            $crate::Relation::Equal => on_bits!($intrinsic::<_CMP_EQ_OQ>, $a, $b),
            $crate::Relation::Less => on_bits!($intrinsic::<_CMP_LT_OQ>, $a, $b),
            $crate::Relation::LessOrEqual => on_bits!($intrinsic::<_CMP_LE_OQ>, $a, $b),
        }
    };
}

/// Applies an intrinsic for any type of lane to vectors of bits.
#[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_feature = "neon")))]
macro_rules! on_bits {
    ($intrinsic:expr, $($v:expr),+) => {
        bytemuck::must_cast($intrinsic($(bytemuck::must_cast($v)),+))
    };
}

/// Declares each instruction set's module, and a function that gives its kernels if this CPU can
/// run them. The function is never inlined, or each crate that calls it would compile every kernel.
macro_rules! instruction_sets {
    ($($doc:literal $name:ident if $compiled:meta;)+) => {$(
        #[cfg($compiled)]
        mod $name;

        #[doc = $doc]
        #[inline(never)]
        pub fn $name() -> Option<&'static dyn crate::Kernels> {
            #[cfg($compiled)]
            return $name::detect().map(|token| token as _);
            #[cfg(not($compiled))]
            None
        }
    )+};
}

pub mod hifi;

static IGNORES_CPU_MODEL: AtomicBool = AtomicBool::new(false);

/// From now on, each instruction set gives kernels that run the same instructions on every CPU, so
/// that counts of those can be compared.
pub fn ignore_cpu_model() {
    IGNORES_CPU_MODEL.store(true, Ordering::Relaxed);
}

#[cfg(target_arch = "x86_64")]
fn heeds_cpu_model() -> bool {
    !IGNORES_CPU_MODEL.load(Ordering::Relaxed)
}

instruction_sets! {
    "AVX-512 with the byte permutes of Ice Lake and Zen 4." avx512 if target_arch = "x86_64";
    "AVX2 with F16C." avx2 if target_arch = "x86_64";
    "NEON, on 64-bit Arm." neon if all(target_arch = "aarch64", target_feature = "neon");
    "128-bit vectors on any CPU." portable if all();
    "Slow 64-byte vectors in software, for tests." emulated if feature = "emulated";
}
