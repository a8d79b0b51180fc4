//! Copies the small pieces of a table that indices name.

use super::{overlapping, prefetch_output, width};
use crate::memory::UpTo;
use crate::vector::{Simd, vectorize, vectors, with_const};
use crate::{MAX_CHANNELS, Out, RGB, Source, Stores, Width};

/// The pieces that a byte can name.
const PALETTE: usize = 256;

pub(super) fn take<S: Simd>(
    s: S,
    table: &[u8],
    run: usize,
    indices: &[u8],
    index: Width,
    out: &mut Out,
) {
    // Fewer indices do not repay taking the table apart.
    let is_palette = table.len() <= PALETTE * run && indices.len() >= PALETTE * index.bytes();
    if const { S::PERMUTES } && is_palette && run <= MAX_CHANNELS {
        with_const!(N = run, [1, 2, 3, 4], {
            with_const!(W = index.bytes(), [4, 8], from_palette::<S, N, W>(s, table, indices, out))
        })
    } else if is_palette && run == RGB {
        with_const!(W = index.bytes(), [4, 8], padded_colours::<W>(table, indices, out))
    } else {
        one_by_one(table, run, indices, index, out);
    }
}

/// Keeps the table in registers, as a plane for each of the `N` bytes of a piece. One lookup in each
/// plane then serves as many indices as a vector has bytes.
fn from_palette<S: Simd, const N: usize, const W: usize>(
    s: S,
    table: &[u8],
    indices: &[u8],
    out: &mut Out,
) {
    vectorize!(s, {
        let mut padded = [0; MAX_CHANNELS * PALETTE];
        padded[..table.len()].copy_from_slice(table);
        let mut planes = [[s.splat(0); 4]; N];
        for quarter in 0..4 {
            let apart = s.load_deinterleaved::<1, N>(&padded[quarter * N * S::BYTES..]);
            for plane in 0..N {
                planes[plane][quarter] = apart[plane];
            }
        }
        overlapping!(at in indices.len() / W, by S::BYTES, {
            let picks = s.load_low_bytes::<W>(&indices[at * W..]);
            let bytes = vectors!(s, |plane| s.look_up_in_four(planes[plane], picks));
            let out = &mut out[at * N..][..N * S::BYTES];
            prefetch_output(s, out);
            s.store_interleaved::<1, N>(Stores::Cached, bytes, out);
        });
    });
}

/// Moves each colour of three bytes as one word, whose last byte the next colour overwrites.
#[inline(never)]
fn padded_colours<const W: usize>(table: &[u8], indices: &[u8], out: &mut Out) {
    const GROUP: usize = 8;
    let mut words = [[0; RGB + 1]; PALETTE];
    for (word, colour) in words.iter_mut().zip(table.as_chunks::<RGB>().0) {
        word[..RGB].copy_from_slice(colour);
    }
    // The last index has no next one, so it is left out of the groups.
    let (groups, _) = indices[..indices.len() - W].as_chunks::<W>().0.as_chunks::<GROUP>();
    for (at, group) in (0..).step_by(GROUP * RGB).zip(groups) {
        let out = &mut out[at..][..GROUP * RGB + 1];
        for i in 0..GROUP {
            let word = &words[width::<W>().read(&group[i]) as usize % PALETTE];
            out[i * RGB..][..RGB + 1].copy_from(word);
        }
    }
    let done = groups.len() * GROUP;
    one_by_one(table, RGB, &indices[done * W..], width::<W>(), &mut out[done * RGB..]);
}

/// A piece is a load and a store or two, which no gather instruction beats. So every instruction set
/// shares these loops.
#[inline(never)]
fn one_by_one(table: &[u8], run: usize, indices: &[u8], index: Width, out: &mut Out) {
    fn pieces<const RUN: usize, const W: usize>(table: &[u8], indices: &[u8], out: &mut Out) {
        let (table, (indices, _)) = (table.as_chunks::<RUN>().0, indices.as_chunks::<W>());
        let piece = |index: &[u8; W]| &table[width::<W>().read(index) as usize];
        let ((fours, rest), out) = (indices.as_chunks::<4>(), &mut out[..indices.len() * RUN]);
        let (front, back) = out.split_at(4 * fours.len() * RUN);
        for (four, out) in fours.iter().zip(front.chunks_exact(4 * RUN)) {
            for i in 0..4 {
                out[i * RUN..][..RUN].copy_from(piece(&four[i]));
            }
        }
        rest.iter()
            .zip(back.chunks_exact(RUN))
            .for_each(|(index, out)| out.copy_from(piece(index)));
    }
    /// Moves the first `P` bytes of each piece, and its last `P`.
    fn ends<const P: usize, const W: usize>(
        table: &[u8],
        run: usize,
        indices: &[u8],
        out: &mut Out,
    ) {
        assert!(run > P);
        let table =
            Source::new(table).pieces(0, UpTo { last: table.len() / run - 1, step: run }, run);
        for (index, out) in indices.as_chunks::<W>().0.iter().zip(out.chunks_exact(run)) {
            let piece = table.get(width::<W>().read(index) as usize);
            out[..P].copy_from(&piece[..P]);
            out[run - P..].copy_from(&piece[run - P..]);
        }
    }
    with_const!(P = 1usize << run.ilog2(), [1, 2, 4, 8, 16, 32], {
        with_const!(
            W = index.bytes(),
            [4, 8],
            match run {
                P => pieces::<P, W>(table, indices, out),
                _ => ends::<P, W>(table, run, indices, out),
            }
        )
    });
}
