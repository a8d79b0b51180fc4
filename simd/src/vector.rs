//! The vector operations that kernels are written in.
//!
//! A value of an implementing type is a token: it exists only if the CPU has the instructions, so
//! every operation is safe. Kernels start with [`vectorize!`], and everything that they call is
//! `#[inline(always)]`. A function that is not inlined is compiled without the CPU's features and
//! silently runs ten times slower.
//!
//! A vector is one or two *lanes* of [`LANE`] bytes. Shuffles never cross lanes; loads and stores do.

use crate::{LANE, Stores};

/// Bitwise operations.
pub(crate) trait Bits: Copy {
    type Vector: Copy;

    fn splat(self, pattern: u64) -> Self::Vector;
    fn and(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn or(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn xor(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;

    #[inline(always)]
    fn splat32(self, word: u32) -> Self::Vector {
        self.splat(crate::Width::W4.repeat(word.into()))
    }
}

/// Arithmetic on 32-bit elements. Integers wrap and shifts are logical.
pub(crate) trait Words: Bits {
    fn add32(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn shl32<const BITS: i32>(self, v: Self::Vector) -> Self::Vector;
    fn shr32<const BITS: i32>(self, v: Self::Vector) -> Self::Vector;
    fn max_i32(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn i32_to_f32(self, v: Self::Vector) -> Self::Vector;
    fn add_f32(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn mul_f32(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sqrt_f32(self, v: Self::Vector) -> Self::Vector;

    #[inline(always)]
    fn splat_f32(self, value: f32) -> Self::Vector {
        self.splat32(value.to_bits())
    }
}

/// Arithmetic on 64-bit elements. Integers wrap and shifts are logical.
pub(crate) trait Doubles: Bits {
    fn add64(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn shl64<const BITS: i32>(self, v: Self::Vector) -> Self::Vector;
    fn shr64<const BITS: i32>(self, v: Self::Vector) -> Self::Vector;
    fn add_f64(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn mul_f64(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn div_f64(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sqrt_f64(self, v: Self::Vector) -> Self::Vector;

    #[inline(always)]
    fn splat_f64(self, value: f64) -> Self::Vector {
        self.splat(value.to_bits())
    }
}

/// An instruction set with unaligned access. The defaults suit vectors of one lane.
///
/// Loads and stores use the start of their slice and panic if it is too short. A `width` is an
/// element's size in bytes, and is a constant once inlined.
pub(crate) trait Simd: Words + Doubles + Sync {
    /// The size of a vector.
    const BYTES: usize = LANE;
    /// The lanes in a vector.
    const LANES: usize = Self::BYTES / LANE;
    /// Whether [`shuffle`](Self::shuffle) is one instruction.
    const SHUFFLES: bool = true;
    /// Whether [`stream_by_lane`](Self::stream_by_lane) bypasses the cache.
    const STREAMS: bool = false;
    /// The Philox blocks that one vector holds a word of.
    const PHILOX_BLOCKS: usize = Self::BYTES / 4;

    /// Calls `kernel` in a function of its own, compiled for this instruction set.
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R;

    fn load(self, bytes: &[u8]) -> Self::Vector;
    fn store(self, v: Self::Vector, out: &mut [u8]);

    /// In each lane, alternates the elements of `a` and `b`: their first halves, then their second.
    fn zip(self, width: usize, a: Self::Vector, b: Self::Vector) -> [Self::Vector; 2];
    /// The inverse of [`zip`](Self::zip): the even elements, then the odd.
    fn unzip(self, width: usize, a: Self::Vector, b: Self::Vector) -> [Self::Vector; 2];
    /// In each lane, takes the bytes that `picks` names, and zero for [`SKIP`](crate::SKIP).
    fn shuffle(self, v: Self::Vector, picks: Self::Vector) -> Self::Vector;
    /// Bytes of `set` where `mask` is all ones, and of `clear` where it is zero.
    fn select(self, mask: Self::Vector, set: Self::Vector, clear: Self::Vector) -> Self::Vector;

    /// All ones in the elements that are equal, and zero in the others.
    fn equal(self, width: usize, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn is_zero(self, v: Self::Vector) -> bool;
    /// In each lane, a byte per pair of bytes in `a` and then `b`: nonzero if either of them is.
    fn merge_pairs(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn min_u8(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;

    /// The high and low halves of each Philox word's product with `factor`.
    fn philox_multiply(self, words: Self::Vector, factor: u32) -> [Self::Vector; 2];

    /// Stores `vectors` one after another.
    #[inline(always)]
    fn store_all<const N: usize>(self, vectors: [Self::Vector; N], out: &mut [u8]) {
        for (i, v) in vectors.into_iter().enumerate() {
            self.store(v, &mut out[i * Self::BYTES..]);
        }
    }

    /// Loads the first lane from `low`, and the second, if there is one, from `high`.
    #[inline(always)]
    fn load_lanes(self, low: &[u8], _high: &[u8]) -> Self::Vector {
        self.load(low)
    }

    #[inline(always)]
    fn store_lane(self, v: Self::Vector, _lane: usize, out: &mut [u8]) {
        self.store(v, out);
    }

    /// Alternates pieces of `width` bytes from the first lane and the second.
    #[inline(always)]
    fn zip_lanes(self, _width: usize, v: Self::Vector) -> Self::Vector {
        v
    }

    /// Loads so that the first lanes of the vectors are adjacent in memory, as are the second.
    #[inline(always)]
    fn load_by_lane<const N: usize>(self, bytes: &[u8]) -> [Self::Vector; N] {
        let (low, high) = (bytes, &bytes[N * (Self::BYTES - LANE)..]);
        vectors!(self, |i| self.load_lanes(&low[i * LANE..], &high[i * LANE..]))
    }

    /// The inverse of [`load_by_lane`](Self::load_by_lane).
    #[inline(always)]
    fn store_by_lane<const N: usize>(self, vectors: [Self::Vector; N], out: &mut [u8]) {
        self.store_all(vectors, out);
    }

    /// Like [`store_by_lane`](Self::store_by_lane), but past the cache if `out` is aligned to a
    /// lane. The kernel must call [`fence`](Self::fence) before it returns.
    #[inline(always)]
    fn stream_by_lane<const N: usize>(self, vectors: [Self::Vector; N], out: &mut [u8]) {
        self.store_by_lane(vectors, out);
    }

    /// Stores one vector, through the cache or past it.
    #[inline(always)]
    fn store_as(self, stores: Stores, v: Self::Vector, out: &mut [u8]) {
        match stores {
            Stores::Cached => self.store(v, out),
            Stores::Streaming => self.stream_by_lane([v], out),
        }
    }

    /// Orders streamed stores before whatever tells another thread that they are done.
    #[inline(always)]
    fn fence(self) {}

    /// Asks for the cache line `ahead` bytes after the start of `bytes`, which need not exist.
    #[inline(always)]
    fn prefetch(self, _bytes: &[u8], _ahead: usize) {}

    /// Stores `rows` interleaved, if one instruction can, and tells whether it did.
    #[inline(always)]
    fn store_structured<const N: usize>(
        self,
        _: usize,
        _: [Self::Vector; N],
        _: &mut [u8],
    ) -> bool {
        false
    }

    /// Loads `N` interleaved rows, if one instruction can.
    #[inline(always)]
    fn load_structured<const N: usize>(self, _width: usize, _: &[u8]) -> Option<[Self::Vector; N]> {
        None
    }

    /// Rounds the `f32`s of `a` and then `b` to `f16`, if one instruction can.
    #[inline(always)]
    fn convert_to_f16(self, _a: Self::Vector, _b: Self::Vector) -> Option<Self::Vector> {
        None
    }

    /// The numbers below [`PHILOX_BLOCKS`](Self::PHILOX_BLOCKS), each where its block's word goes.
    #[inline(always)]
    fn philox_offsets(self) -> Self::Vector {
        self.load(bytemuck::cast_slice(&[0u32, 1, 2, 3]))
    }

    /// Stores the four words of each block together, in order.
    #[inline(always)]
    fn philox_store(self, words: [Self::Vector; 4], out: &mut [u8]) {
        if !self.store_structured(4, words, out) {
            let ([a, b], [c, d]) =
                (self.zip(4, words[0], words[1]), self.zip(4, words[2], words[3]));
            let ([e, f], [g, h]) = (self.zip(8, a, c), self.zip(8, b, d));
            self.store_by_lane([e, f, g, h], out);
        }
    }
}

/// Runs `body` compiled for the instruction set of the token `simd`.
macro_rules! vectorize {
    ($simd:expr, $body:expr) => {
        $simd.run(
            #[inline(always)]
            move || $body,
        )
    };
}

/// Builds an array of vectors. Unlike `array::from_fn`, it is sure to be inlined.
macro_rules! vectors {
    ($simd:expr, |$index:ident| $vector:expr) => {{
        let mut array = [$simd.splat(0); _];
        for ($index, slot) in array.iter_mut().enumerate() {
            *slot = $vector;
        }
        array
    }};
}

/// [`Transfer::for_each`](crate::Transfer::for_each), with `body` inlined.
macro_rules! each_position {
    ($transfer:expr, $reads:expr, $writes:expr, |$source:ident, $target:ident| $body:expr) => {
        $transfer.for_each(
            $reads,
            $writes,
            #[inline(always)]
            |$source, mut $target| $body,
        )
    };
}

/// Evaluates `body` with a run-time `value` as the constant `name`.
macro_rules! with_const {
    ($name:ident = $value:expr, [$($case:literal),+], $body:expr) => {
        match $value {
            $($case => {
                const $name: usize = $case;
                $body
            })+
            other => panic!("no kernel for {} = {other}", stringify!($name)),
        }
    };
}

pub(crate) use {each_position, vectorize, vectors, with_const};
