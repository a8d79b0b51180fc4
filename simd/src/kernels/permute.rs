//! Interleaves `N` vectors in registers, each lane on its own.
//!
//! Write `N` as a power of two times an odd number. The factors of two are rounds of zips.
//!
//! For an odd `N`, element `k` of row `i` belongs at place `kN + i`. A lane holds `L` elements,
//! and `N` is coprime to `L`, so the elements of one row all land in different columns
//! `(kN + i) mod L`. One shuffle per row therefore puts every element in its final column. What is
//! left is to rotate each column among the `N` vectors by its own amount, which a barrel shifter
//! does in `log2 N` rounds of selects.

use crate::vector::{Simd, vectors};
use crate::{LANE, MAX_WAYS};

/// Alternates the elements of `rows`, which are `W` bytes wide.
#[inline(always)]
pub(super) fn interleave<S: Simd, const W: usize, const N: usize>(
    s: S,
    rows: [S::Vector; N],
) -> [S::Vector; N] {
    if N.is_power_of_two() {
        zip_rounds(s, W, rows, N.ilog2())
    } else if N == 6 {
        let (a, b) = (s.zip(W, rows[0], rows[1]), s.zip(W, rows[2], rows[3]));
        let c = s.zip(W, rows[4], rows[5]);
        let rotation = &const { Rotation::new(2 * W, 3) };
        let halves = [rotation.weave(s, [a[0], b[0], c[0]]), rotation.weave(s, [a[1], b[1], c[1]])];
        vectors!(s, |i| halves[i / 3][i % 3])
    } else {
        const { Rotation::new(W, N) }.weave(s, rows)
    }
}

/// The inverse of [`interleave`].
#[inline(always)]
pub(super) fn deinterleave<S: Simd, const W: usize, const N: usize>(
    s: S,
    mut woven: [S::Vector; N],
) -> [S::Vector; N] {
    if N.is_power_of_two() {
        // Zipping turns an element's index by one bit, so it also undoes itself in the end. That
        // is the shorter way for narrow elements, whose unzips cost two instructions each.
        let (zips, unzips) = ((LANE / W).ilog2(), N.ilog2());
        if W <= 2 && zips <= 2 * unzips {
            return zip_rounds(s, W, woven, zips);
        }
        for _ in 0..unzips {
            let last = woven;
            for i in 0..N / 2 {
                [woven[i], woven[N / 2 + i]] = s.unzip(W, last[2 * i], last[2 * i + 1]);
            }
        }
        woven
    } else if N == 6 {
        let rotation = &const { Rotation::new(2 * W, 3) };
        let low = rotation.unweave(s, [woven[0], woven[1], woven[2]]);
        let high = rotation.unweave(s, [woven[3], woven[4], woven[5]]);
        for i in 0..3 {
            [woven[2 * i], woven[2 * i + 1]] = s.unzip(W, low[i], high[i]);
        }
        woven
    } else {
        const { Rotation::new(W, N) }.unweave(s, woven)
    }
}

/// Riffles the first half of `vectors` with the second, `rounds` times.
#[inline(always)]
fn zip_rounds<S: Simd, const N: usize>(
    s: S,
    width: usize,
    mut vectors: [S::Vector; N],
    rounds: u32,
) -> [S::Vector; N] {
    // Spelled out, because the compiler would not unroll a loop this large.
    macro_rules! round {
        ($($round:literal)+) => {$(
            if $round < rounds {
                let last = vectors;
                for i in 0..N / 2 {
                    [vectors[2 * i], vectors[2 * i + 1]] = s.zip(width, last[i], last[N / 2 + i]);
                }
            }
        )+};
    }
    round!(0 1 2 3);
    vectors
}

/// The tables that interleave an odd number of rows.
struct Rotation {
    /// The elements in a lane.
    columns: usize,
    /// Per row, the shuffle that moves its elements to their columns.
    spread: [[u8; LANE]; MAX_WAYS],
    /// Per row, the inverse shuffle.
    gather: [[u8; LANE]; MAX_WAYS],
    /// Per round `r`, the columns that rotate by `2^r`.
    moving: [[u8; LANE]; 3],
}

impl Rotation {
    const fn new(width: usize, ways: usize) -> Self {
        let columns = LANE / width;
        let empty = [[0; LANE]; MAX_WAYS];
        let mut tables = Self { columns, spread: empty, gather: empty, moving: [[0; LANE]; 3] };
        let mut entry = 0;
        while entry < LANE * MAX_WAYS {
            let (row, byte) = (entry / LANE, entry % LANE);
            let moved = (byte / width * ways + row) % columns * width + byte % width;
            tables.spread[row][moved] = byte as u8;
            tables.gather[row][byte] = moved as u8;
            if row < 3 && (byte / width % ways) >> row & 1 == 1 {
                tables.moving[row][byte] = u8::MAX;
            }
            entry += 1;
        }
        tables
    }

    #[inline(always)]
    fn weave<S: Simd, const N: usize>(&self, s: S, rows: [S::Vector; N]) -> [S::Vector; N] {
        let spread: [_; N] = vectors!(s, |i| s.shuffle(rows[i], table(s, &self.spread[i])));
        let rotated = self.rotate(s, spread, 1);
        vectors!(s, |i| rotated[i * self.columns % N])
    }

    #[inline(always)]
    fn unweave<S: Simd, const N: usize>(&self, s: S, woven: [S::Vector; N]) -> [S::Vector; N] {
        let mut rotated = woven;
        for (i, v) in woven.into_iter().enumerate() {
            rotated[i * self.columns % N] = v;
        }
        let spread = self.rotate(s, rotated, N - 1);
        vectors!(s, |i| s.shuffle(spread[i], table(s, &self.gather[i])))
    }

    /// Rotates column `c` by `c * step` vectors.
    #[inline(always)]
    fn rotate<S: Simd, const N: usize>(
        &self,
        s: S,
        mut rows: [S::Vector; N],
        step: usize,
    ) -> [S::Vector; N] {
        macro_rules! round {
            ($($round:literal)+) => {$(
                if 1 << $round < N && 1 << $round < self.columns {
                    let moving = table(s, &self.moving[$round]);
                    let by = step << $round;
                    rows = vectors!(s, |i| s.select(moving, rows[(i + by) % N], rows[i]));
                }
            )+};
        }
        round!(0 1 2);
        rows
    }
}

/// Loads `bytes` into every lane.
#[inline(always)]
pub(super) fn table<S: Simd>(s: S, bytes: &[u8; LANE]) -> S::Vector {
    s.load_lanes(bytes, bytes)
}
