//! A [`Probe`](crate::Probe) as a type, so that each search loop is compiled for it.

use crate::vector::Simd;

pub(super) trait Matcher: Copy {
    /// A vector whose elements are nonzero where those of `v` are hits.
    fn hits<S: Simd>(self, s: S, v: S::Vector) -> S::Vector;

    /// The hits in any of `vectors`.
    #[inline(always)]
    fn hits_in_any<S: Simd, const N: usize>(self, s: S, vectors: [S::Vector; N]) -> S::Vector {
        let mut hits = s.splat(0);
        for v in vectors {
            hits = s.or(hits, self.hits(s, v));
        }
        hits
    }

    /// Prefetches past `bytes`, if that pays.
    #[inline(always)]
    fn prefetch<S: Simd>(self, _: S, _bytes: &[u8]) {}
}

/// Finds set bits, in elements of any width. The compiler moves the mask past a chain of ORs.
#[derive(Clone, Copy)]
pub(super) struct AnyBit {
    pub mask: u64,
}

impl Matcher for AnyBit {
    #[inline(always)]
    fn hits<S: Simd>(self, s: S, v: S::Vector) -> S::Vector {
        s.and(v, s.splat(self.mask))
    }
}

/// Finds bytes of zero, which survive a minimum.
#[derive(Clone, Copy)]
pub(super) struct ZeroByte;

impl Matcher for ZeroByte {
    #[inline(always)]
    fn hits<S: Simd>(self, s: S, v: S::Vector) -> S::Vector {
        s.equal(1, v, s.splat(0))
    }

    #[inline(always)]
    fn hits_in_any<S: Simd, const N: usize>(self, s: S, vectors: [S::Vector; N]) -> S::Vector {
        let mut least = vectors[0];
        for &v in &vectors[1..] {
            least = s.min_u8(least, v);
        }
        self.hits(s, least)
    }
}

/// Finds a value, in elements of `W` bytes.
#[derive(Clone, Copy)]
pub(super) struct Equals<const W: usize> {
    pub mask: u64,
    pub value: u64,
}

impl<const W: usize> Matcher for Equals<W> {
    #[inline(always)]
    fn hits<S: Simd>(self, s: S, v: S::Vector) -> S::Vector {
        s.equal(W, s.and(v, s.splat(self.mask)), s.splat(self.value))
    }

    /// Three instructions wait on each load, so the CPU gets fewer loads under way by itself.
    #[inline(always)]
    fn prefetch<S: Simd>(self, s: S, bytes: &[u8]) {
        super::prefetch(s, bytes);
    }
}

/// Evaluates `body` with the matcher for `probe`.
macro_rules! with_matcher {
    ($probe:expr, |$matcher:ident| $body:expr) => {
        match $probe.equals {
            None => {
                let $matcher = matcher::AnyBit { mask: $probe.mask };
                $body
            }
            Some(value) if $probe.width == Width::W1 => {
                assert!(
                    value == 0 && $probe.mask == u64::MAX,
                    "a byte other than zero to look for"
                );
                let $matcher = matcher::ZeroByte;
                $body
            }
            Some(value) => with_const!(W = $probe.width.bytes(), [2, 4, 8], {
                let $matcher = matcher::Equals::<W> { mask: $probe.mask, value };
                $body
            }),
        }
    };
}
pub(super) use with_matcher;
