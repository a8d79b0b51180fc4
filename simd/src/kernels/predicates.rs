//! A [`Predicate`](crate::Predicate) as a type, so that each loop is compiled for it.

use crate::vector::Simd;

pub(super) trait Matches: Copy {
    /// The sizes of the elements that it takes, ORed together.
    const WIDTHS: usize;

    /// A vector whose elements are nonzero where those of `v` match.
    fn matches<S: Simd>(self, s: S, v: S::Vector) -> S::Vector;

    /// The matches in any of `vectors`.
    #[inline(always)]
    fn matches_in_any<S: Simd, const N: usize>(self, s: S, vectors: [S::Vector; N]) -> S::Vector {
        or_of_matches(s, self, vectors)
    }

    /// Prefetches past `bytes`, if that pays.
    #[inline(always)]
    fn prefetch<S: Simd>(self, _: S, _bytes: &[u8]) {}
}

#[inline(always)]
fn or_of_matches<S: Simd, const N: usize>(
    s: S,
    predicate: impl Matches,
    vectors: [S::Vector; N],
) -> S::Vector {
    let mut matches = s.splat(0);
    for v in vectors {
        matches = s.or(matches, predicate.matches(s, v));
    }
    matches
}

/// Finds set bits, in elements of any width. The compiler moves the mask past a chain of ORs.
#[derive(Clone, Copy)]
pub(super) struct AnyBit {
    pub mask: u64,
}

impl Matches for AnyBit {
    const WIDTHS: usize = 1 | 2 | 4 | 8;

    #[inline(always)]
    fn matches<S: Simd>(self, s: S, v: S::Vector) -> S::Vector {
        s.and(v, s.splat(self.mask))
    }
}

/// Finds bytes of zero, which survive a minimum.
#[derive(Clone, Copy)]
pub(super) struct ZeroByte;

impl Matches for ZeroByte {
    const WIDTHS: usize = 1;

    #[inline(always)]
    fn matches<S: Simd>(self, s: S, v: S::Vector) -> S::Vector {
        s.equal(1, v, s.splat(0))
    }

    #[inline(always)]
    fn matches_in_any<S: Simd, const N: usize>(self, s: S, vectors: [S::Vector; N]) -> S::Vector {
        let mut least = vectors[0];
        for &v in &vectors[1..] {
            least = s.min_u8(least, v);
        }
        self.matches(s, least)
    }
}

/// Finds a value, in elements of `W` bytes.
#[derive(Clone, Copy)]
pub(super) struct Equals<const W: usize> {
    pub mask: u64,
    pub value: u64,
}

impl<const W: usize> Matches for Equals<W> {
    const WIDTHS: usize = W;

    #[inline(always)]
    fn matches<S: Simd>(self, s: S, v: S::Vector) -> S::Vector {
        s.equal(W, s.and(v, s.splat(self.mask)), s.splat(self.value))
    }

    #[inline(always)]
    fn matches_in_any<S: Simd, const N: usize>(self, s: S, vectors: [S::Vector; N]) -> S::Vector {
        if !S::PERMUTES {
            return or_of_matches(s, self, vectors);
        }
        // Comparing gives a mask here, which is slow to combine. A difference of zero survives a
        // minimum instead.
        let mut least = s.splat(u64::MAX);
        for v in vectors {
            let difference = s.xor(s.and(v, s.splat(self.mask)), s.splat(self.value));
            least = s.min_unsigned(W, least, difference);
        }
        s.equal(W, least, s.splat(0))
    }

    /// Three instructions wait on each load, so the CPU gets fewer loads under way by itself.
    #[inline(always)]
    fn prefetch<S: Simd>(self, s: S, bytes: &[u8]) {
        super::prefetch(s, bytes.as_ptr(), bytes.len());
    }
}

/// Evaluates `body` with `predicate` as a type.
macro_rules! with_predicate {
    ($predicate:expr, |$compiled:ident| $body:expr) => {
        match $predicate.equals {
            None => {
                let $compiled = predicates::AnyBit { mask: $predicate.mask };
                $body
            }
            Some(value) if $predicate.width == Width::W1 => {
                assert!(
                    value == 0 && $predicate.mask == u64::MAX,
                    "a byte other than zero to look for"
                );
                let $compiled = predicates::ZeroByte;
                $body
            }
            Some(value) => with_const!(W = $predicate.width.bytes(), [2, 4, 8], {
                let $compiled = predicates::Equals::<W> { mask: $predicate.mask, value };
                $body
            }),
        }
    };
}
pub(super) use with_predicate;
