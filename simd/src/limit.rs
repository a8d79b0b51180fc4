//! The plainest loops that move memory, which benchmarks hold the kernels against.
//!
//! They share no code with the kernels, so a slower kernel cannot lower its own limit.

#[cfg(target_arch = "x86_64")]
use core::arch::x86_64::*;
use core::hint::black_box;

use bytemuck::{cast_slice, cast_slice_mut};

/// A way to move bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// The C library's `memcpy` and `memset`.
    Library,
    /// A loop of the widest vectors.
    Vectors,
    /// Likewise, with stores that bypass the cache where there are any.
    Streaming,
    /// Likewise in three places by turns, which keeps more reads of main memory under way.
    Strands,
}

/// A cache line.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Line(pub [u64; 8]);

// SAFETY: a line is integers with no padding.
unsafe impl bytemuck::Zeroable for Line {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Line {}

/// Reads all of `source` and writes all of `target`. If they are equally long, that is a copy.
/// Otherwise a little of one is read and a little of the other is filled, in turn.
pub fn sweep(way: Way, source: &[Line], target: &mut [Line]) {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512f")]
        fn avx512(way: Way, source: &[Line], target: &mut [Line]) {
            // SAFETY: a line is 64 aligned bytes of integers, as the vector is.
            sweep_by(way, source, target, |out, line| unsafe {
                _mm512_stream_si512((&raw mut *out).cast(), bytemuck::must_cast(line.0));
            });
        }
        #[target_feature(enable = "avx2")]
        fn avx2(way: Way, source: &[Line], target: &mut [Line]) {
            sweep_by(way, source, target, |out, line| {
                for (half, v) in
                    bytemuck::must_cast::<_, [__m256i; 2]>(line.0).into_iter().enumerate()
                {
                    // SAFETY: a line is two aligned vectors.
                    unsafe { _mm256_stream_si256((&raw mut *out).cast::<__m256i>().add(half), v) };
                }
            });
        }
        // SAFETY: each function runs only if the CPU has its feature. It streams each line once,
        // and the fence comes before anything else can touch those.
        unsafe {
            if std::is_x86_feature_detected!("avx512vbmi2") {
                avx512(way, source, target);
                return _mm_sfence();
            } else if std::is_x86_feature_detected!("avx2") {
                avx2(way, source, target);
                return _mm_sfence();
            }
        }
    }
    sweep_by(way, source, target, |out, line| *out = line);
}

#[inline(always)]
fn sweep_by(way: Way, source: &[Line], target: &mut [Line], stream: impl Fn(&mut Line, Line)) {
    // The compiler would turn a loop that only copies or fills into a call of the library.
    let (zero, mut union) = (black_box(0u64), 0);
    if way == Way::Strands {
        return in_strands(source, target, stream);
    } else if source.len() == target.len() {
        return match way {
            Way::Library => target.copy_from_slice(source),
            Way::Vectors => cast_slice_mut(target)
                .iter_mut()
                .zip(cast_slice(source))
                .for_each(|(out, word): (&mut u64, &u64)| *out = word ^ zero),
            _ => target.iter_mut().zip(source).for_each(|(out, line)| stream(out, *line)),
        };
    }
    let turns = source.len().min(target.len()).div_ceil(32).max(1);
    let mut reads = source.chunks(source.len().div_ceil(turns).max(1));
    let mut writes = target.chunks_mut(target.len().div_ceil(turns).max(1));
    for _ in 0..turns {
        union = cast_slice::<_, u64>(reads.next().unwrap_or_default())
            .iter()
            .fold(union, |union, word| union | word);
        let lines = writes.next().unwrap_or_default();
        match way {
            Way::Library => cast_slice_mut(lines).fill(u8::MAX),
            Way::Vectors => cast_slice_mut(lines).fill(zero + 1),
            _ => lines.iter_mut().for_each(|out| stream(out, Line([zero; 8]))),
        }
    }
    black_box(union);
}

/// Each turn reads up to 16 lines, and fills its share of the target with their union.
#[inline(always)]
fn in_strands(source: &[Line], target: &mut [Line], stream: impl Fn(&mut Line, Line)) {
    let rounds = source.len().div_ceil(3 * 16) | 1;
    let [read, written] = [source.len(), target.len()].map(|len| len.div_ceil(3 * rounds));
    let mut union = [0; 8];
    for round in 0..rounds {
        for turn in [round, round + rounds, round + 2 * rounds] {
            for line in source.iter().skip(turn * read).take(read) {
                union = core::array::from_fn(|i| union[i] | line.0[i]);
            }
            let lines = target.iter_mut().skip(turn * written).take(written);
            lines.for_each(|out| stream(out, Line(union)));
        }
    }
    black_box(union);
}
