//! Interleaves `N` vectors in registers: rows `aa..`, `bb..` and `cc..` become `abcabc..`.
//!
//! The work is done within *spans*, the bytes that one shuffle instruction can rearrange: a block,
//! or on some machines the whole vector. Write `N` as a power of two times an odd number. Each
//! factor of two is a round of zips.
//!
//! For an odd `N`, element `k` of row `i` belongs at place `kN + i`. A span holds `L` elements,
//! and `N` is coprime to `L`, so the elements of one row all land in different columns
//! `(kN + i) mod L`. One shuffle per row therefore puts every element in its final column. What is
//! left is to rotate each column among the `N` vectors by its own amount, which a barrel shifter
//! does in `log2 N` rounds of selects.

use super::{Simd, table, vectors};
use crate::{BLOCK, MAX_VECTOR, MAX_WAYS};

type Table = [u8; MAX_VECTOR];

/// Alternates the lanes of `rows`, which are `W` bytes wide.
#[inline(always)]
pub(crate) fn whole<S: Simd, const W: usize, const N: usize>(
    s: S,
    rows: [S::Vector; N],
) -> [S::Vector; N] {
    if const { S::PERMUTES && N == 3 } {
        let tables = &const { three_way_tables(W, S::BYTES, true) };
        return from_three(s, rows, tables);
    }
    if const { N == 9 } {
        return nine::<S, W, N>(s, rows);
    }
    let spans = if const { N.is_power_of_two() } {
        zip_rounds::<S, W, N, true>(s, rows, N.ilog2())
    } else if const { N == 6 } {
        let [a, b, c] = [
            zip::<S, W, true>(s, rows[0], rows[1]),
            zip::<S, W, true>(s, rows[2], rows[3]),
            zip::<S, W, true>(s, rows[4], rows[5]),
        ];
        let rotation = &const { Rotation::new(2 * W, 3, S::WINDOW) };
        let low = rotation.interleave(s, [a[0], b[0], c[0]]);
        let high = rotation.interleave(s, [a[1], b[1], c[1]]);
        vectors!(s, |i| if i < 3 { low[i % 3] } else { high[i % 3] })
    } else {
        const { Rotation::new(W, N, S::WINDOW) }.interleave(s, rows)
    };
    if const { S::PERMUTES } { spans } else { s.interleave_blocks(spans) }
}

/// Nine rows are more than a rotation takes, so they go in two rounds of three.
#[inline(always)]
fn nine<S: Simd, const W: usize, const N: usize>(s: S, rows: [S::Vector; N]) -> [S::Vector; N] {
    let [mut halfway, mut mixed] = [[[s.splat(0); 3]; 3]; 2];
    for row in 0..3 {
        halfway[row] = whole::<S, W, 3>(s, vectors!(s, |i| rows[(row + 3 * i) % N]));
    }
    for part in 0..3 {
        mixed[part] = whole::<S, W, 3>(s, vectors!(s, |row| halfway[row][part]));
    }
    vectors!(s, |i| mixed[i / 3 % 3][i % 3])
}

/// Loads `N` vectors, and undoes [`whole`].
#[inline(always)]
pub(crate) fn load_apart<S: Simd, const W: usize, const N: usize>(
    s: S,
    bytes: &[u8],
) -> [S::Vector; N] {
    let bytes = &bytes[..N * S::BYTES];
    let mut spans: [_; N] = if const { S::PERMUTES } {
        vectors!(s, |i| if N <= 3 {
            s.load_cold(&bytes[i * S::BYTES..])
        } else {
            s.load(&bytes[i * S::BYTES..])
        })
    } else {
        vectors!(s, |i| s.load_blocks(|block| &bytes[(block * N + i) * BLOCK..]))
    };
    if const { S::PERMUTES && N == 3 } {
        from_three(s, spans, &const { three_way_tables(W, S::BYTES, false) })
    } else if const { N.is_power_of_two() } {
        // Zipping rotates a lane's index by one bit, so it also undoes itself in the end. That is
        // the shorter way for narrow lanes, whose unzips cost two instructions each.
        if const { !S::PERMUTES && W <= 2 && (BLOCK / W).ilog2() <= 2 * N.ilog2() } {
            return zip_rounds::<S, W, N, true>(s, spans, (BLOCK / W).ilog2());
        }
        for _ in 0..N.ilog2() {
            let last = spans;
            for i in 0..N / 2 {
                [spans[i], spans[N / 2 + i]] = unzip::<S, W>(s, last[2 * i], last[2 * i + 1]);
            }
        }
        spans
    } else if const { N == 6 } {
        let rotation = &const { Rotation::new(2 * W, 3, S::WINDOW) };
        let low = rotation.deinterleave(s, [spans[0], spans[1], spans[2]]);
        let high = rotation.deinterleave(s, [spans[3], spans[4], spans[5]]);
        for i in 0..3 {
            [spans[2 * i], spans[2 * i + 1]] = unzip::<S, W>(s, low[i], high[i]);
        }
        spans
    } else {
        const { Rotation::new(W, N, S::WINDOW) }.deinterleave(s, spans)
    }
}

/// Transposes the square that `rows` make in each block. `N` is the number of lanes in a block.
#[inline(always)]
pub(crate) fn transpose_in_blocks<S: Simd, const W: usize, const N: usize>(
    s: S,
    rows: [S::Vector; N],
) -> [S::Vector; N] {
    zip_rounds::<S, W, N, false>(s, rows, N.ilog2())
}

/// Zips within blocks or, if `SPANS`, within spans.
#[inline(always)]
fn zip<S: Simd, const W: usize, const SPANS: bool>(
    s: S,
    a: S::Vector,
    b: S::Vector,
) -> [S::Vector; 2] {
    const fn picks(width: usize, bytes: usize, half: usize) -> Table {
        table!(|byte| byte / width % 2 * bytes
            + half * bytes / 2
            + byte / width / 2 * width
            + byte % width)
    }
    if const { !(SPANS && S::PERMUTES) } {
        return s.zip(W, a, b);
    }
    let picks = &const { [picks(W, S::BYTES, 0), picks(W, S::BYTES, 1)] };
    vectors!(s, |half| s.look_up_in_two(a, b, s.load(&picks[half])))
}

#[inline(always)]
fn unzip<S: Simd, const W: usize>(s: S, a: S::Vector, b: S::Vector) -> [S::Vector; 2] {
    const fn picks(width: usize, odd: usize) -> Table {
        table!(|byte| (byte / width * 2 + odd) * width + byte % width)
    }
    if const { !S::PERMUTES } {
        return s.unzip(W, a, b);
    }
    let picks = &const { [picks(W, 0), picks(W, 1)] };
    vectors!(s, |odd| s.look_up_in_two(a, b, s.load(&picks[odd])))
}

/// Zips the first half of `vectors` with the second, `rounds` times.
#[inline(always)]
fn zip_rounds<S: Simd, const W: usize, const N: usize, const SPANS: bool>(
    s: S,
    mut vectors: [S::Vector; N],
    rounds: u32,
) -> [S::Vector; N] {
    // Spelled out, because the compiler would not unroll a loop this large.
    macro_rules! round {
        ($($round:literal)+) => {$(
            if $round < rounds {
                let (last, mut i) = (vectors, 0);
                while i < N / 2 {
                    [vectors[2 * i], vectors[2 * i + 1]] =
                        zip::<S, W, SPANS>(s, last[i], last[N / 2 + i]);
                    i += 1;
                }
            }
        )+};
    }
    round!(0 1 2 3);
    vectors
}

/// Builds each of three vectors with one lookup in the first two inputs, and one in that result
/// and the third.
#[inline(always)]
fn from_three<S: Simd, const N: usize>(
    s: S,
    inputs: [S::Vector; N],
    tables: &[[Table; 2]; 3],
) -> [S::Vector; N] {
    vectors!(s, |i| {
        let two = s.look_up_in_two(inputs[0], inputs[1], s.load(&tables[i % 3][0]));
        s.look_up_in_two(two, inputs[N - 1], s.load(&tables[i % 3][1]))
    })
}

const fn three_way_tables(width: usize, bytes: usize, interleaves: bool) -> [[Table; 2]; 3] {
    let (mut tables, mut place) = ([[[0; MAX_VECTOR]; 2]; 3], 0);
    while place < 3 * bytes {
        let (vector, byte, lane) = (place / bytes, place % bytes, place / width);
        let from = byte % width
            + match interleaves {
                true => lane % 3 * bytes + lane / 3 * width,
                false => (byte / width * 3 + vector) * width,
            };
        tables[vector][0][byte] = (from % (2 * bytes)) as u8;
        tables[vector][1][byte] = if from < 2 * bytes { byte } else { from - bytes } as u8;
        place += 1;
    }
    tables
}

/// The tables that interleave an odd number of rows.
struct Rotation {
    /// The lanes in a span.
    columns: usize,
    /// Per row, the lookup that moves its elements to their columns.
    spread: [Table; MAX_WAYS],
    /// Per row, the inverse lookup.
    gather: [Table; MAX_WAYS],
    /// Per round `r`, the columns that rotate by `2^r`.
    moving: [Table; 3],
}

impl Rotation {
    const fn new(width: usize, ways: usize, span: usize) -> Self {
        let (columns, empty) = (span / width, [[0; MAX_VECTOR]; MAX_WAYS]);
        let mut tables = Self { columns, spread: empty, gather: empty, moving: [[0; _]; 3] };
        let mut entry = 0;
        // The compiler asks for tables even where a kernel takes more rows in another way.
        while ways <= MAX_WAYS && entry < MAX_VECTOR * ways {
            let (row, place) = (entry / MAX_VECTOR, entry % MAX_VECTOR);
            let byte = place % span;
            let moved = (byte / width * ways + row) % columns * width + byte % width;
            tables.spread[row][place - byte + moved] = byte as u8;
            tables.gather[row][place] = moved as u8;
            if row < 3 && (byte / width % ways) >> row & 1 == 1 {
                tables.moving[row][place] = u8::MAX;
            }
            entry += 1;
        }
        tables
    }

    #[inline(always)]
    fn interleave<S: Simd, const N: usize>(&self, s: S, rows: [S::Vector; N]) -> [S::Vector; N] {
        let spread: [_; N] = vectors!(s, |i| s.look_up(rows[i], s.load(&self.spread[i])));
        let rotated = self.rotate(s, spread, 1);
        vectors!(s, |i| rotated[i * self.columns % N])
    }

    #[inline(always)]
    fn deinterleave<S: Simd, const N: usize>(&self, s: S, spans: [S::Vector; N]) -> [S::Vector; N] {
        let mut rotated = spans;
        for i in 0..N {
            rotated[i * self.columns % N] = spans[i];
        }
        let spread = self.rotate(s, rotated, N - 1);
        vectors!(s, |i| s.look_up(spread[i], s.load(&self.gather[i])))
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
                    let moving = s.load(&self.moving[$round]);
                    let by = step << $round;
                    rows = vectors!(s, |i| s.select(moving, rows[(i + by) % N], rows[i]));
                }
            )+};
        }
        round!(0 1 2);
        rows
    }
}
