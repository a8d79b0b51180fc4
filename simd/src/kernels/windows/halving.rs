//! Max pooling along rows, by a stride of two: the commonest kind.
//!
//! The even elements of two vectors are the candidates under a window's first column, and the odd
//! ones those under its second. A third column takes the odd ones of two more, loaded one element
//! further on.

use super::{Contest, candidates, each_place, store_indices};
use crate::kernels::{prefetch, prefetch_output};
use crate::memory::UpTo;
use crate::vector::{Bits, Simd, counting_words, vectorize, vectors};
use crate::{BLOCK, Halving, MAX_VECTOR, Number, Place, Windows};

/// The most blocks in [`Loaded`] vectors. Wider ones have masks, and another kernel.
const EDGE_BLOCKS: usize = 8;

/// Two vectors for each of two starts.
type Loaded<S> = [<S as Bits>::Vector; 4];

pub(super) fn halve<S: Simd, const W: usize, const FLOATS: bool, const INDICES: bool>(
    s: S,
    number: Number,
    windows: Windows<'_>,
    halving: Halving,
) {
    match halving.columns {
        2 => vectorize!(s, rows::<S, W, FLOATS, INDICES, 2>(s, number, windows, halving)),
        3 => vectorize!(s, rows::<S, W, FLOATS, INDICES, 3>(s, number, windows, halving)),
        other => panic!("no kernel for windows of {other} columns"),
    }
}

#[inline(always)]
fn rows<S: Simd, const W: usize, const FLOATS: bool, const INDICES: bool, const COLUMNS: usize>(
    s: S,
    number: Number,
    mut windows: Windows<'_>,
    Halving { len, outputs, padding, .. }: Halving,
) {
    s.align_spills();
    let (lanes, tap_indices) = (S::BYTES / W, &windows.tap_indices[..windows.taps.len()]);
    // The elements under one vector of windows, and where they start for the `first` output.
    let span = 2 * lanes + COLUMNS - 2;
    let column_of = |first: usize| (2 * first).wrapping_sub(padding).cast_signed();
    let last = outputs - lanes;
    let is_inside = |first| usize::try_from(column_of(first)).is_ok_and(|at| at + span <= len);
    // Only the first vector and the last can reach into the padding.
    let (left, right) = (!is_inside(0), last > 0 && !is_inside(last));
    let inner = usize::from(left)..outputs.div_ceil(lanes) - usize::from(right);
    let mut edges = [None, None];
    for (edge, first, is_needed) in [(0, 0, left), (1, last, right)] {
        if is_needed {
            let (starts, picks) = edge_table(S::BYTES, W, column_of(first), len);
            let picks: Loaded<S> = vectors!(s, |i| s.load(&picks[i]));
            edges[edge] = Some((first, candidates(&windows, 0, starts, BLOCK), picks));
        }
    }
    let inside = len
        .checked_sub(span)
        .map(|spare| candidates(&windows, 0, UpTo { last: spare, step: W }, span * W));

    let start = Contest::<S, W, FLOATS, INDICES>::new(s, number);
    // Unzipping mixes the blocks of two vectors. This tells which column each lane then holds.
    let counting = s.load(&const { counting_words() });
    let [evens, _] = s.unzip(4, counting, s.add32(counting, s.splat32(lanes as u32)));
    let (least, most) = (s.splat(0), s.splat32(len as u32 - 1));
    each_place(
        (windows.target, windows.loops),
        #[inline(always)]
        |Place { source, target, index }| {
            macro_rules! pool {
                ($first:ident, |$tap:ident| $loaded:expr) => {{
                    // A column in the padding has its neighbour's element, and so takes its index.
                    let columns: [_; COLUMNS] = vectors!(s, |i| {
                        let column = s.splat32((column_of($first) + i as isize) as u32);
                        s.min_i32(s.max_i32(s.add32(evens, column), least), most)
                    });
                    let mut contest = start.led_by(s.add32(columns[0], s.splat32(tap_indices[0])));
                    for ($tap, &row) in tap_indices.iter().enumerate() {
                        let [a, b, c, d]: Loaded<S> = $loaded;
                        let ([left, middle], [_, right]) = (s.unzip(W, a, b), s.unzip(W, c, d));
                        for i in 0..COLUMNS {
                            let name = s.add32(columns[i], s.splat32(row));
                            contest.challenge([left, middle, right][i], name);
                        }
                    }
                    let at = target + $first * W;
                    let out = windows.values.bytes(at, S::BYTES);
                    prefetch_output(s, out);
                    s.store(s.order_packed(contest.best), out);
                    if INDICES && let Some(indices) = &mut windows.indices {
                        let out = indices.bytes(2 * at, 2 * S::BYTES);
                        prefetch_output(s, out);
                        let winners = s.order_packed(contest.winners);
                        store_indices::<S, W>(s, winners, index as u32, out);
                    }
                }};
            }
            for &(first, rows, picks) in edges.iter().flatten() {
                let rows = rows.at(source);
                pool!(first, |tap| vectors!(s, |i| {
                    let blocks = s.load_blocks(|block| rows.get((tap, i * S::BLOCKS + block)));
                    s.shuffle(blocks, picks[i])
                }));
            }
            let Some(rows) = inside.map(|inside| inside.at(source).cut_to(span * W)) else {
                return;
            };
            for first in inner.clone().map(|vector| last.min(vector * lanes)) {
                pool!(first, |tap| {
                    let row = rows.get((tap, column_of(first).cast_unsigned()));
                    prefetch(s, row.as_ptr(), 2 * S::BYTES);
                    vectors!(s, |i| s.load(&row[i % 2 * S::BYTES + i / 2 * (COLUMNS - 2) * W..]))
                });
            }
        },
    );
}

/// How to load four vectors of elements of `size` bytes at one end of a row of `len`: where each
/// block starts, and its picks. An element in the padding repeats the nearest one in the row, which
/// changes no maximum.
#[inline(never)]
fn edge_table(
    vector: usize,
    size: usize,
    first: isize,
    len: usize,
) -> ([isize; EDGE_BLOCKS], [[u8; MAX_VECTOR]; 4]) {
    let (mut starts, mut picks) = ([0; EDGE_BLOCKS], [[0; MAX_VECTOR]; 4]);
    for (i, picks) in picks.iter_mut().enumerate() {
        for (block, picks) in picks[..vector].chunks_exact_mut(BLOCK).enumerate() {
            let wanted = (first + i as isize / 2) * size as isize
                + (i % 2 * vector + block * BLOCK) as isize;
            let start = wanted.clamp(0, (len * size - BLOCK) as isize);
            starts[i * vector / BLOCK + block] = start;
            for (lane, picks) in picks.chunks_exact_mut(size).enumerate() {
                let element =
                    (wanted - start + (lane * size) as isize).clamp(0, (BLOCK - size) as isize);
                (element as u8..).zip(picks).for_each(|(byte, pick)| *pick = byte);
            }
        }
    }
    (starts, picks)
}
