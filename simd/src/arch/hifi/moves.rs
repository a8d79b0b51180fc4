//! Fills, copies and permutations.
//!
//! All but the odd-address copy use 16-bit lanes, which stream from any even address. Wider
//! elements are pairs or fours of those lanes, and bytes are handled by masks and shifts.

use super::machine::{Dr, Lanes, Machine, REGISTER, Select, is_aligned};
use super::stream::{Reader, Writer};
use crate::{JoinedRuns, MAX_WAYS, Out, Transfer, Width};

const LANES: Lanes = Lanes::X16X4;
const LOW_BYTES: Dr = Dr(0x00ff_00ff_00ff_00ff);
const HIGH_BYTES: Dr = Dr(!LOW_BYTES.0);

pub(super) fn fill(m: &Machine, out: &mut Out, pattern: u64) {
    let pattern_from = |at: usize| pattern.rotate_right(8 * (at % REGISTER) as u32);
    let head = usize::from(!is_aligned(out, 2)).min(out.len());
    let tail = out.len() - (out.len() - head) % REGISTER;
    if tail > head {
        let v = LANES.pack(&pattern_from(head).to_le_bytes());
        let v = m.movda32x2((v.0 >> 32) as u32, v.0 as u32);
        let mut writer = Writer::open(m, LANES, &mut out[head..tail]);
        (head..tail).step_by(REGISTER).for_each(|_| writer.put(v));
        writer.flush();
    }
    for at in (0..head).chain(tail..out.len()) {
        m.core_store(Width::W1, pattern_from(at), &mut out[at..]);
    }
}

pub(super) fn copy(m: &Machine, bytes: &[u8], out: &mut Out) {
    if let Some(width) = Width::of(bytes.len()).filter(|width| width.bytes() < REGISTER) {
        return move_element(m, width, bytes, out);
    }
    let lanes = if is_aligned(bytes, 2) && is_aligned(out, 2) { LANES } else { Lanes::X24X2 };
    let body = bytes.len() - bytes.len() % lanes.bytes();
    if body > 0 {
        let (mut reader, mut writer) = (Reader::open(m, lanes, bytes), Writer::open(m, lanes, out));
        (0..body / lanes.bytes()).for_each(|_| writer.put(reader.next()));
        writer.flush();
    }
    (body..bytes.len()).for_each(|at| move_element(m, Width::W1, &bytes[at..], &mut out[at..]));
}

fn move_element(m: &Machine, width: Width, bytes: &[u8], out: &mut Out) {
    m.core_store(width, m.core_load(width, bytes), out);
}

pub(super) fn copy_runs(m: &Machine, transfer: Transfer<'_>, run: usize) {
    let Transfer { source, mut target, nest, .. } = transfer;
    nest.for_each(|from, to| copy(m, source.bytes(from, run), target.bytes(to, run)));
}

pub(super) fn join(m: &Machine, pieces: &[JoinedRuns<'_>], out: &mut Out, row_step: usize) {
    for (row, mut at) in (0..).zip((0..out.len()).step_by(row_step)) {
        for &JoinedRuns { source, start, step, len } in pieces {
            copy(
                m,
                source.bytes(start.wrapping_add_signed(row * step), len),
                &mut out[at..][..len],
            );
            at += len;
        }
    }
}

pub(super) fn gather(
    m: &Machine,
    transfer: Transfer<'_>,
    offsets: &[isize],
    step: isize,
    run: usize,
) {
    let Transfer { source, mut target, nest, .. } = transfer;
    nest.for_each(|from, to| {
        for (place, &offset) in (0..).zip(offsets) {
            let bytes = source.bytes(m.core(1, from.wrapping_add_signed(offset)), run);
            copy(m, bytes, target.bytes(to.wrapping_add_signed(place * step), run));
        }
    });
}

pub(super) fn take(
    m: &Machine,
    table: &[u8],
    run: usize,
    indices: &[u8],
    width: Width,
    out: &mut Out,
) {
    for (index, out) in indices.chunks_exact(width.bytes()).zip(out.chunks_exact(run)) {
        let at = m.core(1, m.core_load(width, index) as usize * run);
        copy(m, &table[at..][..run], out);
    }
}

pub(super) fn broadcast(m: &Machine, transfer: Transfer<'_>, width: Width, count: usize) {
    let Transfer { source, mut target, nest, .. } = transfer;
    nest.for_each(|from, to| {
        let element = m.core_load(width, source.bytes(from, width.bytes()));
        fill(m, target.bytes(to, count * width.bytes()), width.repeat(element));
    });
}

/// Alternates the elements of `a` and `b`, in memory order.
fn zip(m: &Machine, width: Width, a: Dr, b: Dr) -> [Dr; 2] {
    match width {
        Width::W1 => {
            let [even, odd] = swap_bytes(m, a, b);
            zip(m, Width::W2, even, odd)
        }
        Width::W2 => [m.sel16(Select::P7362, a, b), m.sel16(Select::P5140, a, b)],
        Width::W4 => [m.sel16(Select::P7632, a, b), m.sel16(Select::P5410, a, b)],
        Width::W8 => [a, b],
    }
}

/// The inverse of [`zip`].
pub(super) fn unzip(m: &Machine, width: Width, a: Dr, b: Dr) -> [Dr; 2] {
    match width {
        Width::W1 => {
            let [even, odd] = unzip(m, Width::W2, a, b);
            swap_bytes(m, even, odd)
        }
        Width::W2 => [m.sel16(Select::P7531, a, b), m.sel16(Select::P6420, a, b)],
        Width::W4 | Width::W8 => zip(m, width, a, b),
    }
}

/// In each lane, trades the second byte of `a` for the first byte of `b`.
fn swap_bytes(m: &Machine, a: Dr, b: Dr) -> [Dr; 2] {
    [
        m.or(m.and(a, LOW_BYTES), m.and(m.slai32(b, 8), HIGH_BYTES)),
        m.or(m.and(m.srli32(a, 8), LOW_BYTES), m.and(b, HIGH_BYTES)),
    ]
}

/// Interleaves any number of rows, a register of each.
///
/// Read the registers as one sequence of `L N` elements. Zipping its halves doubles every
/// position modulo `L N - 1`, and interleaving multiplies it by `N`, the inverse of `L`. So
/// `log2 L` unzips interleave, whatever `N` is, and as many zips undo that.
fn interleave_registers(m: &Machine, width: Width, rows: &mut [Dr]) {
    match rounds(width, rows.len()) {
        (rounds, true) => (0..rounds).for_each(|_| zip_all(m, width, rows)),
        (rounds, false) => (0..rounds).for_each(|_| unzip_all(m, width, rows)),
    }
}

fn deinterleave_registers(m: &Machine, width: Width, rows: &mut [Dr]) {
    match rounds(width, rows.len()) {
        (rounds, true) => (0..rounds).for_each(|_| unzip_all(m, width, rows)),
        (rounds, false) => (0..rounds).for_each(|_| zip_all(m, width, rows)),
    }
}

/// The fewest rounds that interleave, and whether they are zips: `log2 N` of those also do.
fn rounds(width: Width, ways: usize) -> (u32, bool) {
    let lanes = REGISTER / width.bytes();
    if ways.is_power_of_two() && ways < lanes {
        (ways.ilog2(), true)
    } else {
        (lanes.ilog2(), false)
    }
}

/// Puts the even elements of the sequence first, and the odd ones after them.
fn unzip_all(m: &Machine, width: Width, rows: &mut [Dr]) {
    let (n, last) = (rows.len(), copied(rows));
    let mut odds = [Dr(0); MAX_WAYS];
    for i in 0..n.div_ceil(2) {
        [rows[i], odds[i]] = unzip(m, width, last[2 * i], last[(2 * i + 1).min(n - 1)]);
    }
    if n % 2 == 0 {
        return rows[n / 2..].copy_from_slice(&odds[..n / 2]);
    }
    // The odd elements start in the middle of a register.
    rows[n / 2] = m.sel16(Select::P7632, rows[n / 2], odds[0]);
    for i in 0..n / 2 {
        rows[n / 2 + 1 + i] = m.sel16(Select::P5432, odds[i], odds[i + 1]);
    }
}

/// The inverse of [`unzip_all`].
fn zip_all(m: &Machine, width: Width, rows: &mut [Dr]) {
    let (n, last) = (rows.len(), copied(rows));
    for (i, pair) in rows.chunks_mut(2).enumerate() {
        let (at, next) = (n / 2 + i, (n / 2 + i + 1).min(n - 1));
        let odds = if n % 2 == 0 { last[at] } else { m.sel16(Select::P5432, last[at], last[next]) };
        pair.copy_from_slice(&zip(m, width, last[i], odds)[..pair.len()]);
    }
}

fn copied(rows: &[Dr]) -> [Dr; MAX_WAYS] {
    core::array::from_fn(|i| rows.get(i).copied().unwrap_or_default())
}

/// The rows of a kernel, as byte offsets from its position.
#[derive(Clone, Copy)]
struct Runs<'a> {
    position: usize,
    offsets: &'a [isize],
}

impl Runs<'_> {
    fn at(self, run: usize) -> usize {
        self.position.wrapping_add_signed(self.offsets[run])
    }

    /// Whether all start at even addresses, in memory that starts at `base`.
    fn are_even(self, base: *const u8) -> bool {
        (0..self.offsets.len()).all(|run| (base.addr() + self.at(run)).is_multiple_of(2))
    }
}

pub(super) fn interleave(
    m: &Machine,
    transfer: Transfer<'_>,
    width: Width,
    offsets: &[isize],
    len: usize,
) {
    let Transfer { source, mut target, nest, .. } = transfer;
    let (ways, size) = (offsets.len(), width.bytes());
    nest.for_each(|position, to| {
        let (rows, out) = (Runs { position, offsets }, target.bytes(to, ways * len * size));
        let row = |i: usize| source.bytes(rows.at(i), len * size);
        let streams = rows.are_even(source.pointers().start) && is_aligned(out, 2);
        let registers = if streams { len * size / REGISTER } else { 0 };
        if registers > 0 {
            // The machine has four alignment registers; with more streams, real code spills them.
            let mut readers: [_; MAX_WAYS] =
                core::array::from_fn(|i| (i < ways).then(|| Reader::open(m, LANES, row(i))));
            let mut writer = Writer::open(m, LANES, out);
            for _ in 0..registers {
                let mut interleaved =
                    readers.each_mut().map(|row| row.as_mut().map_or(Dr(0), Reader::next));
                interleave_registers(m, width, &mut interleaved[..ways]);
                interleaved[..ways].iter().for_each(|&v| writer.put(v));
            }
            writer.flush();
        }
        for at in (registers * REGISTER..len * size).step_by(size) {
            (0..ways).for_each(|i| {
                move_element(m, width, &row(i)[at..], &mut out[at * ways + i * size..])
            });
        }
    });
}

pub(super) fn deinterleave(
    m: &Machine,
    transfer: Transfer<'_>,
    width: Width,
    offsets: &[isize],
    len: usize,
) {
    /// Each row's stream stays open for this many registers, so one alignment register serves all.
    const BURST: usize = 8;
    let Transfer { source, mut target, nest, .. } = transfer;
    let (ways, size) = (offsets.len(), width.bytes());
    nest.for_each(|from, position| {
        let (rows, interleaved) =
            (Runs { position, offsets }, source.bytes(from, ways * len * size));
        let streams =
            rows.are_even(target.as_source().pointers().start) && is_aligned(interleaved, 2);
        let registers = if streams { len * size / REGISTER } else { 0 };
        let mut reader = (registers > 0).then(|| Reader::open(m, LANES, interleaved));
        for first in (0..registers).step_by(BURST) {
            let burst = &mut [[Dr(0); MAX_WAYS]; BURST][..BURST.min(registers - first)];
            for group in burst.iter_mut() {
                group[..ways].fill_with(|| reader.as_mut().map_or(Dr(0), Reader::next));
                deinterleave_registers(m, width, &mut group[..ways]);
            }
            for i in 0..ways {
                let out = target.bytes(rows.at(i) + first * REGISTER, burst.len() * REGISTER);
                let mut writer = Writer::open(m, LANES, out);
                burst.iter().for_each(|group| writer.put(group[i]));
                writer.flush();
            }
        }
        for at in (registers * REGISTER..len * size).step_by(size) {
            for i in 0..ways {
                move_element(
                    m,
                    width,
                    &interleaved[at * ways + i * size..],
                    target.bytes(rows.at(i) + at, size),
                );
            }
        }
    });
}

pub(super) fn transpose(
    m: &Machine,
    transfer: Transfer<'_>,
    width: Width,
    rows: &[isize],
    columns: &[isize],
) {
    let Transfer { source, mut target, nest, .. } = transfer;
    let (size, side) = (width.bytes(), REGISTER / width.bytes());
    let (height, breadth) = (rows.len(), columns.len());
    nest.for_each(|from, to| {
        let rows = Runs { position: from, offsets: rows };
        let columns = Runs { position: to, offsets: columns };
        let streams = rows.are_even(source.pointers().start)
            && columns.are_even(target.as_source().pointers().start);
        let tiled = |len: usize| if streams { len - len % side } else { 0 };
        for row in (0..tiled(height)).step_by(side) {
            for column in (0..tiled(breadth)).step_by(side) {
                let tile = &mut [Dr(0); REGISTER][..side];
                for (i, v) in tile.iter_mut().enumerate() {
                    *v = Reader::open(
                        m,
                        LANES,
                        source.bytes(rows.at(row + i) + column * size, REGISTER),
                    )
                    .next();
                }
                interleave_registers(m, width, tile);
                for (i, &v) in tile.iter().enumerate() {
                    let mut writer = Writer::open(
                        m,
                        LANES,
                        target.bytes(columns.at(column + i) + row * size, REGISTER),
                    );
                    writer.put(v);
                    writer.flush();
                }
            }
        }
        for row in 0..height {
            for column in if row < tiled(height) { tiled(breadth) } else { 0 }..breadth {
                let element = source.bytes(rows.at(row) + column * size, size);
                move_element(
                    m,
                    width,
                    element,
                    target.bytes(columns.at(column) + row * size, size),
                );
            }
        }
    });
}
