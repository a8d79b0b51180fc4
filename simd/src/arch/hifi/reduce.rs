//! Reduces along rows and down columns.

use super::machine::{Dr, Lanes, Machine, REGISTER, Select, is_aligned};
use super::moves;
use super::stream::{Reader, Writer};
use crate::{Axis, Out, Predicate, Results, Rows, Width};

const LANES: Lanes = Lanes::X16X4;

/// The registers between two tests in a long row.
const STEP: usize = 32;

fn constant(pattern: u64) -> Dr {
    LANES.pack(&pattern.to_le_bytes())
}

/// Sets the top bit of each nonzero element and clears every other bit. The machine cannot compare
/// bytes, but adding all ones to an element's lower bits carries into its top bit if any is set.
fn nonzero_flags(m: &Machine, width: Width, v: Dr) -> Dr {
    let (v, width) = match width {
        Width::W8 => (m.or(v, m.sel16(Select::P5432, v, v)), Width::W4),
        _ => (v, width),
    };
    let lower = Dr(!top_bits(width).0);
    m.and(m.or(m.add32(m.and(v, lower), lower), v), top_bits(width))
}

fn top_bits(width: Width) -> Dr {
    let width = if width == Width::W8 { Width::W4 } else { width };
    Dr(width.repeat(1 << (8 * width.bytes() - 1)))
}

/// Adds the matches of `v` to `matches`. They count only once [`settle`]d.
fn gather(m: &Machine, predicate: &Predicate, matches: Dr, v: Dr) -> Dr {
    let Some(value) = predicate.equals else { return m.or(matches, v) };
    let differs = nonzero_flags(
        m,
        predicate.width,
        m.xor(m.and(v, constant(predicate.mask)), constant(value)),
    );
    m.or(matches, m.xor(differs, top_bits(predicate.width)))
}

/// Leaves nonzero exactly the elements that were matches.
fn settle(m: &Machine, predicate: &Predicate, matches: Dr) -> Dr {
    if predicate.equals.is_none() { m.and(matches, constant(predicate.mask)) } else { matches }
}

fn core_matches(m: &Machine, predicate: &Predicate, bytes: &[u8]) -> bool {
    let masked = predicate.width.repeat(m.core_load(predicate.width, bytes)) & predicate.mask;
    m.core(2, predicate.equals.map_or(masked != 0, |value| masked == value))
}

pub(super) fn find(m: &Machine, predicate: &Predicate, bytes: &[u8]) -> bool {
    let size = predicate.width.bytes();
    let head = match (is_aligned(bytes, 2), predicate.width) {
        (true, _) => 0,
        (false, Width::W1) => bytes.len().min(1),
        (false, _) => bytes.len(),
    };
    let registers = (bytes.len() - head) / REGISTER;
    if registers > 0 {
        let mut reader = Reader::open(m, LANES, &bytes[head..]);
        for first in (0..registers).step_by(STEP) {
            let step = first..registers.min(first + STEP);
            let matches =
                step.fold(Dr(0), |matches, _| gather(m, predicate, matches, reader.next()));
            if !m.eq64(settle(m, predicate, matches), Dr(0)) {
                return true;
            }
        }
    }
    let edges = (0..head).chain(head + registers * REGISTER..bytes.len());
    edges.step_by(size).any(|at| core_matches(m, predicate, &bytes[at..]))
}

pub(super) fn find_in_rows(
    m: &Machine,
    predicate: &Predicate,
    rows: Rows<'_>,
    mut results: Results<'_>,
) {
    let mut done = 0;
    if rows.len <= REGISTER
        && rows.len.is_power_of_two()
        && rows.stride == rows.len
        && results.earlier().is_none()
    {
        let bytes = rows.source.bytes(rows.start, rows.count * rows.len);
        if is_aligned(bytes, 2) && is_aligned(results.out(), 2) {
            done = rows.count - rows.count % REGISTER;
            find_in_slots(
                m,
                predicate,
                bytes,
                rows.len,
                results.miss(),
                &mut results.out()[..done],
            );
        }
    }
    for index in done..rows.count {
        let miss = results.miss();
        if results
            .earlier()
            .is_none_or(|earlier| m.core_load(Width::W1, &earlier[index..]) == miss.into())
        {
            let result = miss ^ u8::from(find(m, predicate, rows.row(index)));
            m.core_store(Width::W1, result.into(), &mut results.out()[index..]);
        }
    }
}

/// Does eight adjacent rows of `len` bytes at a time, by ORing neighbouring pieces together.
fn find_in_slots(
    m: &Machine,
    predicate: &Predicate,
    bytes: &[u8],
    len: usize,
    miss: u8,
    out: &mut Out,
) {
    let registers = out.len() / REGISTER;
    let (mut reader, mut writer) = (Reader::open(m, LANES, bytes), Writer::open(m, LANES, out));
    for _ in 0..registers {
        let slots = &mut [Dr(0); REGISTER][..len];
        slots.fill_with(|| settle(m, predicate, gather(m, predicate, Dr(0), reader.next())));
        for width in
            [Width::W4, Width::W2, Width::W1].into_iter().filter(|width| width.bytes() < len)
        {
            for i in 0..width.bytes() {
                let [even, odd] = moves::unzip(m, width, slots[2 * i], slots[2 * i + 1]);
                slots[i] = m.or(even, odd);
            }
        }
        let found = m.srli32(nonzero_flags(m, Width::W1, slots[0]), 7);
        writer.put(m.xor(found, Dr(Width::W1.repeat(miss.into()))));
    }
    writer.flush();
}

pub(super) fn fold_rows(
    m: &Machine,
    predicate: &Predicate,
    rows: Rows<'_>,
    batch: Axis,
    folded: &mut [u8],
) {
    /// Half of the register file holds results.
    const STRIP: usize = 8;
    for (step, out) in folded.chunks_mut(rows.len).take(batch.len).enumerate() {
        let rows =
            Rows { start: rows.start.wrapping_add_signed(step as isize * batch.source), ..rows };
        let streams =
            is_aligned(rows.row(0), 2) && rows.stride.is_multiple_of(2) && is_aligned(out, 2);
        let body = if streams { rows.len - rows.len % REGISTER } else { 0 };
        for at in (0..body).step_by(STRIP * REGISTER) {
            let strip = &mut [Dr(0); STRIP][..STRIP.min((body - at) / REGISTER)];
            for index in 0..rows.count {
                let mut reader = Reader::open(m, LANES, &rows.row(index)[at..]);
                strip
                    .iter_mut()
                    .for_each(|matches| *matches = gather(m, predicate, *matches, reader.next()));
            }
            let mut writer = Writer::open(m, LANES, Out::new(&mut out[at..]));
            strip.iter().for_each(|&matches| writer.put(settle(m, predicate, matches)));
            writer.flush();
        }
        for at in (body..rows.len).step_by(predicate.width.bytes()) {
            let found =
                (0..rows.count).any(|index| core_matches(m, predicate, &rows.row(index)[at..]));
            m.core_store(predicate.width, found.into(), Out::new(&mut out[at..]));
        }
    }
}
