//! The vector operations that kernels are written in.
//!
//! A value of an implementing type is a token: it exists only if the CPU has the instructions, so
//! every operation is safe. Kernels start with [`vectorize!`], and everything that they call is
//! `#[inline(always)]`. A function that is not inlined is compiled without the CPU's features and
//! silently runs ten times slower.
//!
//! A vector is any number of *blocks* of [`BLOCK`] bytes, and a *lane* is one of its elements. The
//! traits say what kernels want. Most operations have a default that works at any width, which an
//! instruction set overrides when it has something better.

pub(crate) mod halves;
pub(crate) mod integers;
pub(crate) mod interleave;
mod macros;
mod unrolled;

pub(crate) use macros::{
    autovectorize, each_position, table, unrolled, vectorize, vectors, with_const,
};
pub(crate) use unrolled::ByTwo;

use self::integers::Lanes;
use crate::memory::{Window, WindowMut};
use crate::{BLOCK, MAX_VECTOR, Number, Out, Relation, Stores, Width};

/// The most blocks in a vector.
pub(crate) const MAX_BLOCKS: usize = MAX_VECTOR / BLOCK;

/// Bitwise operations.
pub(crate) trait Bits: Copy {
    type Vector: Copy;

    fn splat(self, pattern: u64) -> Self::Vector;
    fn and(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn or(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn xor(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;

    /// Bytes of `set` where `mask` is all ones, and of `clear` where it is zero.
    #[inline(always)]
    fn select(self, mask: Self::Vector, set: Self::Vector, clear: Self::Vector) -> Self::Vector {
        self.xor(clear, self.and(mask, self.xor(set, clear)))
    }

    #[inline(always)]
    fn splat32(self, word: u32) -> Self::Vector {
        self.splat(Width::W4.repeat(word.into()))
    }
}

/// Arithmetic on 32-bit lanes. Integers wrap, shifts are logical, and true is all ones.
pub(crate) trait Words: Bits {
    fn add32(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn shl32<const BITS: i32>(self, v: Self::Vector) -> Self::Vector;
    fn shr32<const BITS: i32>(self, v: Self::Vector) -> Self::Vector;
    fn min_i32(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn max_i32(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn greater_i32(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn i32_to_f32(self, v: Self::Vector) -> Self::Vector;
    /// Truncates and saturates. A NaN gives zero.
    fn f32_to_i32(self, v: Self::Vector) -> Self::Vector;
    fn add_f32(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn mul_f32(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sqrt_f32(self, v: Self::Vector) -> Self::Vector;
    /// A NaN gives `least`. Where a zero meets a zero, either may come out.
    fn clamp_f32(self, v: Self::Vector, least: Self::Vector, most: Self::Vector) -> Self::Vector;

    /// Like [`f32_to_i32`](Self::f32_to_i32), for numbers that are known to fit.
    #[inline(always)]
    fn small_f32_to_i32(self, v: Self::Vector) -> Self::Vector {
        self.f32_to_i32(v)
    }

    #[inline(always)]
    fn is_nan_f32(self, v: Self::Vector) -> Self::Vector {
        self.greater_i32(self.and(v, self.splat32(u32::MAX >> 1)), self.splat_f32(f32::INFINITY))
    }

    /// Like [`select`](Bits::select), by a mask of whole 32-bit lanes.
    #[inline(always)]
    fn select32(self, mask: Self::Vector, set: Self::Vector, clear: Self::Vector) -> Self::Vector {
        self.select(mask, set, clear)
    }

    #[inline(always)]
    fn splat_f32(self, value: f32) -> Self::Vector {
        self.splat32(value.to_bits())
    }
}

/// Arithmetic on 64-bit lanes. Integers wrap and shifts are logical.
pub(crate) trait Doubles: Bits {
    fn add64(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn shl64<const BITS: i32>(self, v: Self::Vector) -> Self::Vector;
    fn shr64<const BITS: i32>(self, v: Self::Vector) -> Self::Vector;
    fn add_f64(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn mul_f64(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn div_f64(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sqrt_f64(self, v: Self::Vector) -> Self::Vector;
    /// Neither is a NaN. Where a zero meets a zero, either may come out.
    fn min_f64(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// As for [`min_f64`](Self::min_f64).
    fn max_f64(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;

    #[inline(always)]
    fn splat_f64(self, value: f64) -> Self::Vector {
        self.splat(value.to_bits())
    }
}

/// An instruction set with unaligned access.
///
/// Loads and stores use the start of their slice and panic if it is too short. A `width` is a
/// lane's size in bytes, and is a constant once inlined.
pub(crate) trait Simd: Words + Doubles + Sync {
    /// The size of a vector.
    const BYTES: usize = BLOCK;
    /// The blocks in a vector.
    const BLOCKS: usize = Self::BYTES / BLOCK;
    /// Whether [`shuffle`](Self::shuffle) is one instruction.
    const SHUFFLES: bool = true;
    /// Whether the operations that cross blocks, and the masked ones, are one instruction each.
    const PERMUTES: bool = false;
    /// The bytes that [`look_up`](Self::look_up) picks from.
    const WINDOW: usize = if Self::PERMUTES { Self::BYTES } else { BLOCK };
    /// Whether [`load_windows`](Self::load_windows) is sound while another thread writes the bytes
    /// that are not picked.
    const LOADS_GAPS: bool = Self::PERMUTES;
    /// Whether [`stream`](Self::stream) bypasses the cache.
    const STREAMS: bool = false;

    /// An instruction set that this one includes, with vectors of at most two blocks. It takes the
    /// rows that are too short for wider ones.
    type Narrow: Simd;

    fn narrow(self) -> Self::Narrow;

    /// Calls `kernel` in a function of its own, compiled for this instruction set.
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R;

    /// Like [`run`](Self::run), for a plain loop that the compiler is to vectorise.
    #[inline(always)]
    fn run_plain<R>(self, kernel: impl FnOnce() -> R) -> R {
        self.run(kernel)
    }

    fn load(self, bytes: &[u8]) -> Self::Vector;
    fn store(self, v: Self::Vector, out: &mut Out);

    /// In each block, alternates the lanes of `a` and `b`: their first halves, then their second.
    fn zip(self, width: usize, a: Self::Vector, b: Self::Vector) -> [Self::Vector; 2];
    /// The inverse of [`zip`](Self::zip): the even lanes, then the odd.
    fn unzip(self, width: usize, a: Self::Vector, b: Self::Vector) -> [Self::Vector; 2];
    /// In each block, takes the bytes that `picks` names, and zero for [`SKIP`](crate::SKIP).
    fn shuffle(self, v: Self::Vector, picks: Self::Vector) -> Self::Vector;

    fn sub(self, width: usize, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// All ones in the lanes that are equal, and zero in the others.
    fn equal(self, width: usize, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// Likewise where `a` is greater, as a signed integer.
    fn greater(self, width: usize, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// Likewise where floats of four or eight bytes are so related. A CPU that
    /// [flushes subnormals](crate::flushes_subnormals) takes those as zero.
    fn compare_floats(
        self,
        width: usize,
        relation: Relation,
        a: Self::Vector,
        b: Self::Vector,
    ) -> Self::Vector;
    /// The first half of the `f32`s as `f64`s, and the second.
    fn f32_to_f64(self, v: Self::Vector) -> [Self::Vector; 2];
    /// The `f64`s of `a` and then `b`, as the nearest `f32`s.
    fn f64_to_f32(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// Likewise truncated to `i32`s. They saturate and a NaN gives zero, but any of those that do
    /// not fit may give the least integer instead.
    fn f64_to_i32(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn is_zero(self, v: Self::Vector) -> bool;
    /// In each block, a byte per pair of bytes in `a` and then `b`: nonzero if either of them is.
    fn merge_pairs(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn min_u8(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;

    /// The high and low halves of each Philox word's product with `factor`.
    fn philox_multiply(self, words: Self::Vector, factor: u32) -> [Self::Vector; 2];

    #[inline(always)]
    fn to_bytes(self, v: Self::Vector) -> [u8; MAX_VECTOR] {
        let mut bytes = [0; MAX_VECTOR];
        self.store(v, Out::new(&mut bytes));
        bytes
    }

    /// Like [`select`](Bits::select), by a mask of whole lanes.
    #[inline(always)]
    fn select_lanes(
        self,
        _width: usize,
        mask: Self::Vector,
        set: Self::Vector,
        clear: Self::Vector,
    ) -> Self::Vector {
        self.select(mask, set, clear)
    }

    /// The `f32`s of `a` where they are greater, and elsewhere those of `b`.
    #[inline(always)]
    fn greater_of_f32(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        self.select_lanes(4, self.compare_floats(4, Relation::Less, b, a), a, b)
    }

    /// Like [`load`](Self::load), for a loop that waits for memory beyond the core's own caches.
    #[inline(always)]
    fn load_cold(self, bytes: &[u8]) -> Self::Vector {
        self.load(bytes)
    }

    /// Loads all of `bytes`, which are at most a vector, and zeros after them.
    #[inline(always)]
    fn load_first(self, bytes: &[u8]) -> Self::Vector {
        let mut padded = [0; MAX_VECTOR];
        padded[..bytes.len()].copy_from_slice(bytes);
        self.load(&padded)
    }

    /// Fills `out`, which is at most a vector, from the start of `v`.
    #[inline(always)]
    fn store_first(self, v: Self::Vector, out: &mut Out) {
        out.copy_from(&self.to_bytes(v)[..out.len()]);
    }

    /// Loads each block from a place of its own.
    #[inline(always)]
    fn load_blocks<'a>(self, block: impl Fn(usize) -> &'a [u8]) -> Self::Vector {
        let mut bytes = [0; MAX_VECTOR];
        for index in 0..Self::BLOCKS {
            bytes[index * BLOCK..][..BLOCK].copy_from_slice(&block(index)[..BLOCK]);
        }
        self.load(&bytes)
    }

    #[inline(always)]
    fn store_block(self, v: Self::Vector, index: usize, out: &mut Out) {
        out[..BLOCK].copy_from(&self.to_bytes(v)[index * BLOCK..][..BLOCK]);
    }

    /// Loads each of the vector's windows from a place of its own.
    #[inline(always)]
    fn load_windows<'a>(self, window: impl Fn(usize) -> Window<'a>) -> Self::Vector {
        self.load_blocks(|index| window(index).bytes())
    }

    /// Loads blocks that lie side by side in one window, starting from the last if `reversed`.
    #[inline(always)]
    fn load_wide_window(self, window: Window<'_>, reversed: bool) -> Self::Vector {
        let place = |block| if reversed { Self::BLOCKS - 1 - block } else { block };
        self.load_blocks(|block| &window.bytes()[place(block) * BLOCK..])
    }

    /// Loads lanes of `from` bytes, and extends each to `to` bytes, with its sign if `signed`.
    #[inline(always)]
    fn load_widened(self, from: usize, to: usize, signed: bool, bytes: &[u8]) -> Self::Vector {
        let mut narrow = [0; MAX_VECTOR];
        narrow[..Self::BYTES / to * from].copy_from_slice(&bytes[..Self::BYTES / to * from]);
        let (mut v, mut width) = (self.load(&narrow), from);
        while width < to {
            let zero = self.splat(0);
            let fill = if signed { self.greater(width, zero, v) } else { zero };
            v = self.interleave_blocks(self.zip(width, v, fill))[0];
            width *= 2;
        }
        v
    }

    /// Stores `vectors` one after another.
    #[inline(always)]
    fn store_all<const N: usize>(self, stores: Stores, vectors: [Self::Vector; N], out: &mut Out) {
        if Self::STREAMS && stores == Stores::Streaming {
            return self.stream(vectors, out);
        }
        let out = &mut out[..N * Self::BYTES];
        for (i, v) in vectors.into_iter().enumerate() {
            self.store(v, &mut out[i * Self::BYTES..]);
        }
    }

    /// Stores `vectors` past the cache, if `out` is aligned to a block. Nothing may touch those
    /// bytes again, not even another store, until this thread has called [`fence`](Self::fence).
    #[inline(always)]
    fn stream<const N: usize>(self, _vectors: [Self::Vector; N], _out: &mut Out) {
        unreachable!("this instruction set has no streaming stores")
    }

    /// Finishes streaming stores, if `stores` may have made any.
    #[inline(always)]
    fn fence(self, _stores: Stores) {}

    /// Aligns the stack of a kernel whose loop has more vectors than there are registers.
    ///
    /// The compiler otherwise spills them to places that are aligned only to a block. In about one
    /// process in fifty, one of those straddles two pages, and the kernel takes up to twice as long.
    /// Aligning costs a register, so other kernels go without.
    #[inline(always)]
    fn align_spills(self) {
        if const { Self::BYTES > BLOCK } {
            core::hint::black_box(&mut { crate::Scratch::<1>::UNINIT });
        }
    }

    /// Asks for the cache line `ahead` bytes after `address`, which need not exist.
    #[inline(always)]
    fn prefetch(self, _address: *const u8, _ahead: usize) {}

    /// How far ahead to prefetch memory that is used in order, where most CPUs want `usual`.
    #[inline(always)]
    fn lead(self, usual: usize) -> usize {
        usual
    }

    /// Whether this CPU runs each vector as two [narrow](Self::Narrow) ones.
    #[inline(always)]
    fn runs_in_halves(self) -> bool {
        false
    }

    /// See [`Kernels::prefers_streams_to_evictions`](crate::Kernels::prefers_streams_to_evictions).
    #[inline(always)]
    fn streams_quickly(self) -> bool {
        false
    }

    /// Whether this CPU writes short runs fastest in plain order, with no prefetch.
    #[inline(always)]
    fn foresees_short_runs(self) -> bool {
        false
    }

    /// Whether this CPU's string instructions beat its vectors on long runs. They overwrite cache
    /// lines without fetching them first, yet leave them cached.
    #[inline(always)]
    fn has_fast_strings(self) -> bool {
        false
    }

    /// Fills `out` from as many `bytes`, by a string instruction if there is one.
    #[inline(always)]
    fn copy_string(self, bytes: &[u8], out: &mut Out) {
        out.copy_from(bytes);
    }

    /// Likewise fills each whole eight bytes of `out` with `pattern`.
    #[inline(always)]
    fn fill_string(self, pattern: u64, out: &mut Out) {
        out.chunks_exact(8).for_each(|word| Width::W8.write(pattern, word));
    }

    /// The lesser of each two lanes, as unsigned integers.
    #[inline(always)]
    fn min_unsigned(self, width: usize, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        let signs = Width::of(width).map_or(0, |width| width.repeat(width.sign_bit()));
        let (flipped_a, flipped_b) =
            (self.xor(a, self.splat(signs)), self.xor(b, self.splat(signs)));
        self.select_lanes(width, self.greater(width, flipped_a, flipped_b), b, a)
    }

    /// In each block, the low halves of the lanes of `a` and then `b`. Their high halves are zero.
    #[inline(always)]
    fn pack(self, width: usize, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        self.unzip(width / 2, a, b)[0]
    }

    /// Takes a piece of `width` bytes from each block in turn, then the next piece of each.
    #[inline(always)]
    fn zip_blocks(self, width: usize, v: Self::Vector) -> Self::Vector {
        if Self::BLOCKS == 1 {
            return v;
        }
        let bytes = self.to_bytes(v);
        self.load(&picks(|byte| {
            bytes[zipped_block_byte(Self::BLOCKS, width, byte % Self::BYTES)].into()
        }))
    }

    /// The first block of each vector, then the second of each, and so on.
    #[inline(always)]
    fn interleave_blocks<const N: usize>(self, vectors: [Self::Vector; N]) -> [Self::Vector; N] {
        if Self::BLOCKS == 1 {
            return vectors;
        }
        let bytes = vectors.map(|v| self.to_bytes(v));
        vectors!(self, |i| self.load_blocks(|block| {
            let place = i * Self::BLOCKS + block;
            &bytes[place % N][place / N * BLOCK..]
        }))
    }

    /// Transposes the square of blocks that the first [`BLOCKS`](Self::BLOCKS) vectors make.
    #[inline(always)]
    fn transpose_blocks(self, mut v: [Self::Vector; MAX_BLOCKS]) -> [Self::Vector; MAX_BLOCKS] {
        match Self::BLOCKS {
            1 => {}
            2 => [v[0], v[1]] = self.interleave_blocks([v[0], v[1]]),
            _ => v = self.interleave_blocks(v),
        }
        v
    }

    /// In each window, takes the bytes that `picks` names, and zero for [`SKIP`](crate::SKIP).
    #[inline(always)]
    fn look_up(self, v: Self::Vector, picks: Self::Vector) -> Self::Vector {
        self.shuffle(v, picks)
    }

    /// Like [`look_up`](Self::look_up), but a byte that is skipped may become anything.
    #[inline(always)]
    fn permute(self, v: Self::Vector, picks: Self::Vector) -> Self::Vector {
        self.look_up(v, picks)
    }

    /// Makes one byte of each lane of `truths`, in order. Lanes are `W` bytes of all ones or zeros.
    #[inline(always)]
    fn narrow_truths<const W: usize>(self, truths: [Self::Vector; W]) -> Self::Vector {
        self.merge_lanes(truths)
    }

    /// Likewise for lanes of any value. A byte is nonzero if its lane is.
    #[inline(always)]
    fn merge_lanes<const W: usize>(self, mut lanes: [Self::Vector; W]) -> Self::Vector {
        macro_rules! halve {
            ($($round:literal)+) => {$(
                for i in 0..W >> $round {
                    lanes[i] = self.merge_pairs(lanes[2 * i], lanes[2 * i + 1]);
                }
            )+};
        }
        halve!(1 2 3);
        if W > 1 { self.zip_blocks(BLOCK / W, lanes[0]) } else { lanes[0] }
    }

    /// Adds a lookup to `base`, which is zero wherever `picks` does not skip.
    #[inline(always)]
    fn look_up_onto(
        self,
        base: Self::Vector,
        v: Self::Vector,
        picks: Self::Vector,
    ) -> Self::Vector {
        self.or(base, self.look_up(v, picks))
    }

    /// Takes the bytes that `picks` names from `a` and `b` laid end to end. A pick wraps round.
    #[inline(always)]
    fn look_up_in_two(self, a: Self::Vector, b: Self::Vector, picks: Self::Vector) -> Self::Vector {
        let (table, named) = ([self.to_bytes(a), self.to_bytes(b)], self.to_bytes(picks));
        let pick = |byte: usize| usize::from(named[byte]);
        self.load(&self::picks(|byte| {
            table[pick(byte) / Self::BYTES % 2][pick(byte) % Self::BYTES].into()
        }))
    }

    /// Likewise from four vectors of 64 bytes, so that every pick names a byte of its own.
    #[inline(always)]
    fn look_up_in_four(self, [a, b, c, d]: [Self::Vector; 4], picks: Self::Vector) -> Self::Vector {
        assert!(Self::BYTES == 64);
        let is_high = self.greater(1, self.splat(0), picks);
        let (low, high) = (self.look_up_in_two(a, b, picks), self.look_up_in_two(c, d, picks));
        self.select_lanes(1, is_high, high, low)
    }

    /// Stores the bytes of `v` that the window's mask names.
    #[inline(always)]
    fn store_masked(self, _v: Self::Vector, _window: WindowMut<'_>) {
        unreachable!("this instruction set has no masks")
    }

    /// Moves the bytes where `keep` is all ones to the front, and counts them.
    #[inline(always)]
    fn compress(self, keep: Self::Vector, v: Self::Vector) -> (Self::Vector, usize) {
        let (mut bytes, keep, mut kept) = (self.to_bytes(v), self.to_bytes(keep), 0);
        for byte in (0..Self::BYTES).filter(|&byte| keep[byte] != 0) {
            bytes[kept] = bytes[byte];
            kept += 1;
        }
        (self.load(&bytes), kept)
    }

    /// Stores the first lane of each row, then the second of each, and so on.
    #[inline(always)]
    fn store_interleaved<const W: usize, const N: usize>(
        self,
        stores: Stores,
        rows: [Self::Vector; N],
        out: &mut Out,
    ) {
        self.store_all(stores, interleave::whole::<Self, W, N>(self, rows), out);
    }

    /// The inverse of [`store_interleaved`](Self::store_interleaved).
    #[inline(always)]
    fn load_deinterleaved<const W: usize, const N: usize>(self, bytes: &[u8]) -> [Self::Vector; N] {
        interleave::load_apart::<Self, W, N>(self, bytes)
    }

    /// Loads half a vector of `f16`s as `f32`s.
    #[inline(always)]
    fn load_f16(self, bytes: &[u8]) -> Self::Vector {
        halves::from_f16(self, self.load_widened(2, 4, false, bytes))
    }

    /// Likewise for `bf16`s.
    #[inline(always)]
    fn load_bf16(self, bytes: &[u8]) -> Self::Vector {
        self.shl32::<16>(self.load_widened(2, 4, false, bytes))
    }

    /// Rounds the `f32`s of `a` and then `b` to `f16`. A NaN must be the positive quiet one.
    #[inline(always)]
    fn round_to_f16(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        self.order_packed(self.pack(4, halves::to_f16(self, a), halves::to_f16(self, b)))
    }

    /// Likewise to `bf16`.
    #[inline(always)]
    fn round_to_bf16(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        self.order_packed(self.pack(4, halves::to_bf16(self, a), halves::to_bf16(self, b)))
    }

    /// Whether any of the `f32`s is a NaN.
    #[inline(always)]
    fn has_nan(self, v: [Self::Vector; 4]) -> bool {
        let nans: [_; 4] = vectors!(self, |i| self.is_nan_f32(v[i]));
        !self.is_zero(self.or(self.or(nans[0], nans[1]), self.or(nans[2], nans[3])))
    }

    /// Makes bytes of `f32`s, in order. They saturate, and a NaN gives zero.
    #[inline(always)]
    fn floats_to_bytes(self, signed: bool, lanes: Lanes, v: [Self::Vector; 4]) -> Self::Vector {
        self.zip_blocks(4, self.pack_floats(signed, lanes, v))
    }

    /// Likewise, but each block takes its own four lanes of each vector in turn.
    #[inline(always)]
    fn pack_floats(self, signed: bool, lanes: Lanes, v: [Self::Vector; 4]) -> Self::Vector {
        let to = if signed { Number::Signed(Width::W1) } else { Number::Unsigned(Width::W1) };
        self.pack_low_bytes(integers::from_floats(self, to, lanes, v))
    }

    /// Makes 16-bit integers of `f32`s, in order. They saturate, and a NaN gives zero.
    #[inline(always)]
    fn floats_to_shorts(self, signed: bool, lanes: Lanes, v: [Self::Vector; 2]) -> Self::Vector {
        let to = if signed { Number::Signed(Width::W2) } else { Number::Unsigned(Width::W2) };
        self.low_shorts(integers::from_floats(self, to, lanes, v))
    }

    /// Loads `W` vectors of lanes of `W` bytes, four or eight, and keeps the low byte of each.
    #[inline(always)]
    fn load_low_bytes<const W: usize>(self, bytes: &[u8]) -> Self::Vector {
        let (bytes, low) = (&bytes[..W * Self::BYTES], if W == 8 { 0xff } else { 0xff_0000_00ff });
        let x: [_; W] =
            vectors!(self, |i| self.and(self.load(&bytes[i * Self::BYTES..]), self.splat(low)));
        let words: [_; 4] = vectors!(self, |i| match W {
            8 => self.pack(4, x[2 * i % W], x[(2 * i + 1) % W]),
            _ => x[i % W],
        });
        let [a, b] = vectors!(self, |i| self.pack(4, words[2 * i], words[2 * i + 1]));
        self.zip_blocks(BLOCK / W, self.pack(2, a, b))
    }

    /// The low byte of each 32-bit lane, in order.
    #[inline(always)]
    fn low_bytes(self, v: [Self::Vector; 4]) -> Self::Vector {
        self.zip_blocks(4, self.pack_low_bytes(v))
    }

    /// Likewise in the order of [`pack_floats`](Self::pack_floats).
    #[inline(always)]
    fn pack_low_bytes(self, v: [Self::Vector; 4]) -> Self::Vector {
        let v: [_; 4] = vectors!(self, |i| self.and(v[i], self.splat32(0xff)));
        self.pack(2, self.pack(4, v[0], v[1]), self.pack(4, v[2], v[3]))
    }

    /// The low two bytes of each 32-bit lane, in order.
    #[inline(always)]
    fn low_shorts(self, v: [Self::Vector; 2]) -> Self::Vector {
        let [a, b] = vectors!(self, |i| self.and(v[i], self.splat32(0xffff)));
        self.order_packed(self.pack(4, a, b))
    }

    /// Puts the result of [`pack`](Self::pack) in order: all of its `a`, and then all of its `b`.
    #[inline(always)]
    fn order_packed(self, packed: Self::Vector) -> Self::Vector {
        self.zip_blocks(BLOCK / 2, packed)
    }

    /// For each lane of a Philox word, which of the vector's Philox blocks it belongs to.
    #[inline(always)]
    fn philox_offsets(self) -> Self::Vector {
        self.load(&const { counting_words() })
    }

    /// Stores the four words of each Philox block together, in order.
    #[inline(always)]
    fn philox_store(self, words: [Self::Vector; 4], out: &mut Out) {
        self.store_interleaved::<4, 4>(Stores::Cached, words, out);
    }
}

/// A table with an entry for each byte of a vector.
#[inline(always)]
pub(crate) fn picks(entry: impl Fn(usize) -> usize) -> [u8; MAX_VECTOR] {
    core::array::from_fn(|byte| entry(byte) as u8)
}

/// The 32-bit numbers from zero on.
pub(crate) const fn counting_words() -> [u8; MAX_VECTOR] {
    table!(|byte| if byte % 4 == 0 { byte / 4 } else { 0 })
}

/// The byte that [`Simd::zip_blocks`] moves to place `byte`.
pub(crate) const fn zipped_block_byte(blocks: usize, width: usize, byte: usize) -> usize {
    let piece = byte / width;
    piece % blocks * BLOCK + piece / blocks * width + byte % width
}
