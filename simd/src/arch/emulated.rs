//! Vectors in software, for tests: 64 bytes with masks and permutes, which narrow to 32 without.
//!
//! They run every kernel at the widest width on any machine, and define each operation for the
//! real instruction sets to be tested against. They also enforce the rule on streaming stores.

use core::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use crate::memory::{Window, WindowMut};
use crate::vector::{Bits, Doubles, Simd, Words};
use crate::{BLOCK, MAX_VECTOR, Out, Relation, SKIP, Stores, Width};

/// Uses the first `BYTES` bytes of each vector.
#[derive(Clone, Copy)]
pub(super) struct Emulated<const BYTES: usize>;

pub(super) fn detect() -> Option<&'static Emulated<MAX_VECTOR>> {
    Some(&Emulated)
}

type V = [u8; MAX_VECTOR];

/// What streamed memory holds until the fence.
const IN_FLIGHT: u8 = 0x5c;

std::thread_local! {
    /// The blocks that this thread has streamed since its last fence, by address.
    static STREAMED: RefCell<BTreeMap<*mut [u8; BLOCK], [u8; BLOCK]>> = RefCell::default();
    /// Whether a kernel is running. One that it calls may leave the fence to it.
    static IN_KERNEL: Cell<bool> = const { Cell::new(false) };
}

/// A vector whose lanes of `width` bytes are computed from their index.
#[inline(never)]
fn from_lanes(width: usize, lane: &dyn Fn(usize) -> u64) -> V {
    let mut v = [0; MAX_VECTOR];
    for (index, bytes) in v.chunks_exact_mut(width).enumerate() {
        bytes.copy_from_slice(&lane(index).to_le_bytes()[..width]);
    }
    v
}

/// A lane, with its sign extended.
fn lane(width: usize, v: &V, index: usize) -> i64 {
    let unused = 64 - 8 * width;
    (
        Width::of(width).expect("a lane has a width").read(&v[index * width..]) << unused
    ) as i64 >> unused
}

fn single(v: &V, index: usize) -> f32 {
    f32::from_bits(lane(4, v, index) as u32)
}

fn double(v: &V, index: usize) -> f64 {
    f64::from_bits(lane(8, v, index) as u64)
}

/// A lane of two vectors of so many `bytes`, laid end to end.
fn double_of_two(v: [&V; 2], bytes: usize, index: usize) -> f64 {
    double(v[index / (bytes / 8) % 2], index % (bytes / 8))
}

fn truth(value: bool) -> u64 {
    u64::from(value).wrapping_neg()
}

/// Defines operations by what they do to lane `i`, for lanes of the given width.
macro_rules! lanewise {
    (
        $i:ident;
        $(fn $name:ident$(<$bits:ident>)?($($arg:ident: $type:ty),*) by $width:expr => $lane:expr;)+
    ) => {$(
        #[inline(never)]
        fn $name$(<const $bits: i32>)?(self, $($arg: $type),*) -> V {
            from_lanes($width, &|$i| $lane as u64)
        }
    )+};
}

impl<const BYTES: usize> Bits for Emulated<BYTES> {
    type Vector = V;

    lanewise! { i;
        fn splat(pattern: u64) by 1 => pattern.to_le_bytes()[i % 8];
        fn and(a: V, b: V) by 8 => lane(8, &a, i) & lane(8, &b, i);
        fn or(a: V, b: V) by 8 => lane(8, &a, i) | lane(8, &b, i);
        fn xor(a: V, b: V) by 8 => lane(8, &a, i) ^ lane(8, &b, i);
    }
}

impl<const BYTES: usize> Words for Emulated<BYTES> {
    lanewise! { i;
        fn add32(a: V, b: V) by 4 => lane(4, &a, i) + lane(4, &b, i);
        fn shl32<BITS>(v: V) by 4 => lane(4, &v, i) << BITS;
        fn shr32<BITS>(v: V) by 4 => lane(4, &v, i) as u32 >> BITS;
        fn min_i32(a: V, b: V) by 4 => lane(4, &a, i).min(lane(4, &b, i));
        fn max_i32(a: V, b: V) by 4 => lane(4, &a, i).max(lane(4, &b, i));
        fn greater_i32(a: V, b: V) by 4 => truth(lane(4, &a, i) > lane(4, &b, i));
        fn i32_to_f32(v: V) by 4 => (lane(4, &v, i) as f32).to_bits();
        fn f32_to_i32(v: V) by 4 => single(&v, i) as i32;
        fn add_f32(a: V, b: V) by 4 => (single(&a, i) + single(&b, i)).to_bits();
        fn mul_f32(a: V, b: V) by 4 => (single(&a, i) * single(&b, i)).to_bits();
        fn sqrt_f32(v: V) by 4 => single(&v, i).sqrt().to_bits();
        fn clamp_f32(v: V, least: V, most: V) by 4 => {
            let raised = if single(&v, i) > single(&least, i) { v } else { least };
            single(&raised, i).min(single(&most, i)).to_bits()
        };
    }
}

impl<const BYTES: usize> Doubles for Emulated<BYTES> {
    lanewise! { i;
        fn add64(a: V, b: V) by 8 => lane(8, &a, i).wrapping_add(lane(8, &b, i));
        fn shl64<BITS>(v: V) by 8 => lane(8, &v, i) << BITS;
        fn shr64<BITS>(v: V) by 8 => lane(8, &v, i) as u64 >> BITS;
        fn add_f64(a: V, b: V) by 8 => (double(&a, i) + double(&b, i)).to_bits();
        fn mul_f64(a: V, b: V) by 8 => (double(&a, i) * double(&b, i)).to_bits();
        fn div_f64(a: V, b: V) by 8 => (double(&a, i) / double(&b, i)).to_bits();
        fn sqrt_f64(v: V) by 8 => double(&v, i).sqrt().to_bits();
        fn min_f64(a: V, b: V) by 8 => double(&a, i).min(double(&b, i)).to_bits();
        fn max_f64(a: V, b: V) by 8 => double(&a, i).max(double(&b, i)).to_bits();
    }
}

impl<const BYTES: usize> Simd for Emulated<BYTES> {
    const BYTES: usize = BYTES;
    const PERMUTES: bool = BYTES == MAX_VECTOR;
    const STREAMS: bool = true;

    type Narrow = Emulated<32>;

    fn narrow(self) -> Self::Narrow {
        Emulated
    }

    fn foresees_short_runs(self) -> bool {
        BYTES == MAX_VECTOR
    }

    fn has_fast_strings(self) -> bool {
        BYTES == MAX_VECTOR
    }

    fn streams_quickly(self) -> bool {
        true
    }

    #[inline(never)]
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        let (is_nested, result) = (IN_KERNEL.replace(true), kernel());
        IN_KERNEL.set(is_nested);
        let is_fenced = STREAMED.with_borrow(BTreeMap::is_empty);
        assert!(is_nested || is_fenced, "a kernel ended without its fence");
        result
    }

    #[inline(never)]
    fn load(self, bytes: &[u8]) -> V {
        let mut v = [0; MAX_VECTOR];
        v[..BYTES].copy_from_slice(&bytes[..BYTES]);
        v
    }

    #[inline(never)]
    fn store(self, v: V, out: &mut Out) {
        out[..BYTES].copy_from(&v[..BYTES]);
    }

    #[inline(never)]
    fn stream<const N: usize>(self, vectors: [V; N], out: &mut Out) {
        let blocks = vectors.iter().flat_map(|v| v[..BYTES].as_chunks::<BLOCK>().0);
        for (&block, out) in blocks.zip(out[..N * BYTES].chunks_exact(BLOCK)) {
            out.copy_from(&[IN_FLIGHT; BLOCK]);
            let earlier =
                STREAMED.with_borrow_mut(|all| all.insert(out.as_mut_ptr().cast(), block));
            assert!(earlier.is_none(), "a block was streamed twice before the fence");
        }
    }

    #[inline(never)]
    fn fence(self, _: Stores) {
        for (address, block) in STREAMED.take() {
            // SAFETY: the kernel that streamed this block is still running, so its output is still
            // borrowed, and `stream` has initialised it.
            let held = unsafe { address.replace(block) };
            assert!(held == [IN_FLIGHT; BLOCK], "a streamed block was written before the fence");
        }
    }

    #[inline(never)]
    fn load_windows<'a>(self, window: impl Fn(usize) -> Window<'a>) -> V {
        if !Self::PERMUTES {
            return self.load_blocks(|index| window(index).bytes());
        }
        let (start, mask) = window(0).masked();
        from_lanes(1, &|i| {
            // SAFETY: the window vouches for the bytes that its mask names.
            if mask >> i & 1 == 1 { unsafe { start.add(i).read() }.into() } else { 0 }
        })
    }

    /// An instruction set may look at just one bit of each lane.
    #[inline(never)]
    fn narrow_truths<const W: usize>(self, truths: [Self::Vector; W]) -> Self::Vector {
        for v in truths {
            let is_true = self.xor(self.equal(W, v, self.splat(0)), self.splat(u64::MAX));
            assert!(self.is_zero(self.xor(v, is_true)), "a lane that is neither all ones nor zero");
        }
        self.merge_lanes(truths)
    }

    #[inline(never)]
    fn store_masked(self, v: V, window: WindowMut<'_>) {
        let (start, mask) = window.masked();
        for byte in (0..BYTES).filter(|byte| mask >> byte & 1 == 1) {
            // SAFETY: the window vouches for the bytes that its mask names.
            unsafe { start.add(byte).write(v[byte]) };
        }
    }

    #[inline(never)]
    fn zip(self, width: usize, a: V, b: V) -> [V; 2] {
        let lanes = BLOCK / width;
        let from = |half, i: usize| i / lanes * lanes + (half * lanes + i % lanes) / 2;
        [0, 1]
            .map(|half| from_lanes(width, &|i| lane(width, [&a, &b][i % 2], from(half, i)) as u64))
    }

    #[inline(never)]
    fn unzip(self, width: usize, a: V, b: V) -> [V; 2] {
        let lanes = BLOCK / width;
        let take = |odd, i: usize| {
            let place = 2 * (i % lanes) + odd;
            lane(width, [&a, &b][place / lanes], i / lanes * lanes + place % lanes) as u64
        };
        [0, 1].map(|odd| from_lanes(width, &|i| take(odd, i)))
    }

    #[inline(never)]
    fn f32_to_f64(self, v: V) -> [V; 2] {
        let widened = |i: usize| f64::from(single(&v, i % (BYTES / 4))).to_bits();
        [0, BYTES / 8].map(|first| from_lanes(8, &|i| widened(first + i)))
    }

    #[inline(never)]
    fn f64_to_f32(self, a: V, b: V) -> V {
        from_lanes(4, &|i| (double_of_two([&a, &b], BYTES, i) as f32).to_bits().into())
    }

    #[inline(never)]
    fn f64_to_i32(self, a: V, b: V) -> V {
        // Like x86, so that kernels have to put it right.
        let truncate = |x: f64| if x < 2f64.powi(31) { x as i32 } else { i32::MIN };
        from_lanes(4, &|i| truncate(double_of_two([&a, &b], BYTES, i)) as u64)
    }

    fn is_zero(self, v: V) -> bool {
        v[..BYTES].iter().all(|&byte| byte == 0)
    }

    #[inline(never)]
    fn philox_multiply(self, words: V, factor: u32) -> [V; 2] {
        let product = |i| u64::from(lane(4, &words, i) as u32) * u64::from(factor);
        [32, 0].map(|shift| from_lanes(4, &|i| product(i) >> shift))
    }

    lanewise! { i;
        fn shuffle(v: V, picks: V) by 1 => pick(&v, &picks, BLOCK, i);
        fn look_up(v: V, picks: V) by 1 => pick(&v, &picks, Self::WINDOW, i);
        fn sub(
            width: usize, a: V, b: V
        ) by width => lane(width, &a, i).wrapping_sub(lane(width, &b, i));
        fn equal(width: usize, a: V, b: V) by width => truth(
            lane(width, &a, i) == lane(width, &b, i)
        );
        fn greater(width: usize, a: V, b: V) by width => truth(
            lane(width, &a, i) > lane(width, &b, i)
        );
        fn compare_floats(width: usize, relation: Relation, a: V, b: V) by width => {
            let float = |v: V| if width == 4 { single(&v, i).into() } else { double(&v, i) };
            let (a, b) = (float(a), float(b));
            truth(match relation {
                Relation::Equal => a == b,
                Relation::Less => a < b,
                Relation::LessOrEqual => a <= b,
            })
        };
        fn min_u8(a: V, b: V) by 1 => a[i].min(b[i]);
        fn merge_pairs(a: V, b: V) by 1 => {
            lane(2, [&a, &b][i % BLOCK / 8], i / BLOCK * 8 + i % 8).clamp(-128, 127)
        };
    }
}

/// The byte that a lookup within windows of `window` bytes puts at `place`.
fn pick(v: &V, picks: &V, window: usize, place: usize) -> u8 {
    if picks[place] & SKIP != 0 {
        0
    } else {
        v[place / window * window + usize::from(picks[place]) % window]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::integers::Lanes;

    const WIDE: Emulated<MAX_VECTOR> = Emulated;

    #[test]
    #[should_panic(expected = "streamed twice")]
    fn streaming_a_block_twice_is_caught() {
        let out = &mut [0; 80];
        WIDE.stream([[1; _]], Out::new(out));
        WIDE.stream([[1; _]], Out::new(&mut out[16..]));
    }

    #[test]
    #[should_panic(expected = "written before the fence")]
    fn storing_over_a_streamed_block_is_caught() {
        let out = &mut [0; 128];
        WIDE.stream([[1; _]], Out::new(out));
        WIDE.store([1; _], Out::new(&mut out[63..]));
        WIDE.fence(Stores::Streaming);
    }

    #[test]
    #[should_panic(expected = "without its fence")]
    fn a_fence_that_no_kernel_makes_is_caught() {
        let out = &mut [0; 64];
        WIDE.run(|| WIDE.run(|| WIDE.stream([[1; _]], Out::new(out))));
    }

    /// The bytes of every operation, on vectors that hold each kind of float.
    fn results<S: Simd>(s: S, seed: u64) -> std::vec::Vec<(&'static str, std::vec::Vec<u8>)> {
        let mix = |i: usize| (seed + i as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
        let special = [0.0, -0.0, 1e-40, 65520.0, 2_147_483_648.0, -3e9, f32::INFINITY, f32::NAN];
        let word = |i| special.get(mix(i) as usize % 24).map_or(mix(i), |x| x.to_bits().into());
        let bytes = [0, 16, 32, 48].map(|first| from_lanes(4, &|i| word(first + i)));
        let [a, b, c, d] = bytes.map(|bytes| s.load(&bytes));
        let picks = s.and(c, s.splat(Width::W1.repeat(u64::from(SKIP) | (S::WINDOW as u64 - 1))));
        let quiet = |v| crate::vector::halves::quiet_nans(s, v);
        let (mask, low_bytes) = (s.greater(1, a, b), s.splat(Width::W2.repeat(0xff)));
        let (packed, kept) = s.compress(mask, c);
        let mut all = std::vec![];
        macro_rules! note {
            ($($vectors:expr),+ $(,)?) => {$(
                let bytes =
                    $vectors.into_iter().flat_map(|v| s.to_bytes(v).into_iter().take(S::BYTES));
                all.push((stringify!($vectors), bytes.collect()));
            )+};
        }
        note!(
            [
                s.and(a, b), s.or(a, b), s.xor(a, b), s.select(mask, c, d),
                s.select32(s.greater_i32(a, b), c, d)
            ],
            [s.add32(a, b), s.shl32::<7>(a), s.shr32::<7>(a), s.min_i32(a, b), s.max_i32(a, b)],
            [
                s.i32_to_f32(a), s.f32_to_i32(a), s.is_nan_f32(a),
                s.clamp_f32(a, s.splat_f32(-3.0), s.splat_f32(9.0)),
                s.small_f32_to_i32(s.clamp_f32(a, s.splat_f32(-3.5), s.splat_f32(9.5)))
            ],
            [quiet(s.add_f32(a, b)), quiet(s.mul_f32(a, b)), quiet(s.sqrt_f32(a))],
            [
                s.add64(a, b), s.shl64::<7>(a), s.shr64::<7>(a), s.min_u8(a, b),
                s.merge_pairs(mask, s.equal(1, a, b))
            ],
            [quiet(s.load_f16(&bytes[0])), s.round_to_f16(quiet(a), quiet(b))],
            [s.load_bf16(&bytes[0])],
            [
                s.load_widened(1, 4, true, &bytes[0]), s.load_widened(2, 4, true, &bytes[0]),
                s.load_widened(1, 8, false, &bytes[0])
            ],
            [
                s.look_up(a, picks), s.look_up_in_two(a, b, c), s.greater_of_f32(a, b),
                s.permute(a, s.and(c, s.splat(Width::W1.repeat(S::WINDOW as u64 - 1))))
            ],
            [
                s.pack(2, s.and(a, low_bytes), s.and(b, low_bytes)),
                s.pack(4, s.shr32::<16>(a), s.shr32::<16>(b))
            ],
            [
                s.load_first(&bytes[0][..seed as usize % (S::BYTES + 1)]),
                s.load_first(&s.to_bytes(packed)[..kept])
            ],
            [s.load_blocks(|block| &bytes[block][3..]), s.load_cold(&bytes.as_flattened()[3..])],
            s.transpose_blocks([a, b, c, d]), s.unzip(4, a, b), s.unzip(8, a, b),
            s.f32_to_f64(quiet(a)),
            [s.round_to_bf16(quiet(a), quiet(b)), s.splat(s.has_nan([a, b, c, d]).into())],
        );
        let scaled = |by| [a, b, c, d].map(|v| s.mul_f32(s.i32_to_f32(v), s.splat_f32(by)));
        for v in [[a, b, c, d], scaled(2e-7), scaled(5e-5)] {
            for lanes in [Lanes::ToRound, Lanes::ToTruncate] {
                note!([false, true].map(|signed| s.pack_floats(signed, lanes, v)));
                note!([false, true].map(|signed| s.floats_to_shorts(signed, lanes, [v[0], v[1]])));
            }
        }
        let [low, high] = s.f32_to_f64(scaled(5e-5)[0]);
        note!([quiet(s.f64_to_f32(a, s.mul_f64(low, high))), s.f64_to_i32(low, high)]);
        for relation in [Relation::Equal, Relation::Less, Relation::LessOrEqual] {
            let near = s.select_lanes(8, s.greater(8, c, d), a, b);
            note!([4, 8].map(|width| s.compare_floats(width, relation, a, near)));
        }
        for width in [1, 2, 4, 8] {
            note!(s.zip(width, a, b), [s.zip_blocks(width, a), s.sub(width, a, b)]);
            note!([s.select_lanes(width, s.greater(width, a, b), c, d), s.min_unsigned(width, a, b)]);
            note!([s.equal(width, a, s.select(mask, a, b)), s.greater(width, a, b)]);
        }
        let (mut copied, mut filled, len) = ([0; 256], [0; 256], seed as usize % 250);
        s.copy_string(&bytes.as_flattened()[..len], Out::new(&mut copied[3..][..len]));
        s.fill_string(mix(0), Out::new(&mut filled[3..][..len]));
        all.extend([("copy_string", copied.into()), ("fill_string", filled.into())]);
        all
    }

    fn assert_same<S: Simd, E: Simd>(real: S, emulated: E) {
        for seed in 0..2000 {
            for (real, emulated) in results(real, 61 * seed).into_iter().zip(
                results(emulated, 61 * seed)
            ) {
                assert_eq!(real, emulated);
            }
        }
    }

    #[test]
    fn each_instruction_set_matches_the_emulation_of_its_width() {
        assert_same(super::super::portable::Portable, Emulated::<16>);
        #[cfg(target_arch = "aarch64")]
        assert_same(super::super::neon::Neon, Emulated::<16>);
        #[cfg(target_arch = "x86_64")]
        {
            use std::io::Write;
            let avx2 = super::super::avx2::detect().map(|&s| assert_same(s, Emulated::<32>));
            let avx512 = super::super::avx512::detect().map(|&s| assert_same(s, WIDE));
            for (name, _) in [
                ("AVX2", avx2), ("AVX-512", avx512)
            ].iter().filter(|run| run.1.is_none()) {
                // The test harness would swallow `eprintln!`.
                _ = std::writeln!(std::io::stderr(), "not checked: this CPU has no {name}");
            }
        }
    }
}
