//! Writes an output that is made of pieces, each of which is a strided copy or a fill.
//!
//! The pieces differ only along the dims that are *joined*. The output is cut along the others into
//! [parts](Part), and all pieces are written for one part before the next.

use arrayvec::ArrayVec;
use laneops_simd::{JoinedRuns, MAX_CHANNELS, MAX_VECTOR, Scratch, Source, Stores, Target};

use super::copy::{copy, fill_positions, write_piece};
use super::{Engine, for_each_slab};
use crate::plan::join::{MAX_JOINED, Rows, SHORT_ROW};
use crate::plan::{NestBuf, target_step};
use crate::tensor::{Input, Layout, MAX_RANK, Output, Shape};

/// Pieces share cache lines where they meet, so a part of short rows is no larger than this.
const SLAB_BYTES: usize = 256 << 10;

/// The scratch memory that a tile of planes passes through.
const TILE_BYTES: usize = 32 << 10;

/// The indices that a piece covers along one joined dim: the first in its input and in the output,
/// and how many.
#[derive(Clone, Copy, Default)]
pub(crate) struct Span {
    pub from: usize,
    pub to: usize,
    pub len: usize,
}

/// A box of the output, which is whole along the joined dims.
pub(crate) struct Part<'a> {
    engine: Engine<'a>,
    out: Output<'a>,
    /// A bit for each dim.
    joined: u32,
    /// Its first index in the whole output.
    first: &'a [usize; MAX_RANK],
}

impl Part<'_> {
    /// Copies the piece of `x` that has this `span` along each joined dim.
    pub(crate) fn copy(&mut self, x: Input<'_>, span: impl Fn(usize) -> Span) {
        if let Some(nest) = self.loops(Some(x.layout), span) {
            copy(self.engine, x.source, self.out.target.reborrow(), &nest, x.layout.dtype.size());
        }
    }

    /// Gives up unless the output takes at least a vector from each of the `planes`, which become
    /// its columns along `dim`. They and the output are contiguous.
    fn stack<'x>(
        &mut self,
        planes: impl Iterator<Item = Input<'x>>,
        dim: usize,
        stores: Stores,
    ) -> Option<()> {
        let (layout, column) = (self.out.layout, |_| Span { from: 0, to: 0, len: 1 });
        let len = Some(layout.bytes() / layout.sizes[dim]).filter(|&len| len >= MAX_VECTOR)?;
        let rows =
            planes.map(|x| Some(x.source.bytes(self.loops(Some(x.layout), column)?.source, len)));
        let rows: ArrayVec<_, MAX_CHANNELS> = rows.collect::<Option<_>>()?;
        self.engine.note("stack", stores, &{ len });
        let out = self.out.target.bytes(0, layout.bytes());
        self.engine.kernels.stack(layout.dtype.width(), &rows, out, stores);
        Some(())
    }

    /// Gives up unless the output has no gaps, and each piece is one run of each of its rows, which
    /// are as long as those of the `whole`.
    fn copy_row_by_row<'x>(
        &mut self,
        pieces: impl Iterator<Item = (Input<'x>, Span)>,
        whole: Rows,
        stores: Stores,
    ) -> Option<()> {
        let (layout, row_bytes) = (self.out.layout, whole.len * whole.size);
        (layout.origin == 0 && layout.is_dense()).then_some(())?;
        let (mut batch, mut start) = (ArrayVec::<_, MAX_JOINED>::new(), 0);
        for (x, span) in pieces {
            batch.push(self.runs(x, span, whole)?);
            let end = (span.to + span.len) * whole.size;
            if batch.is_full() || end == row_bytes {
                self.engine.note("join", stores, &whole);
                let out = self.out.target.bytes(start, layout.bytes() - start);
                self.engine.kernels.join(&batch, out, row_bytes, stores);
                batch.clear();
                start = end;
            }
        }
        Some(())
    }

    /// The piece of `x` as one run for each row, if those are evenly spaced.
    #[inline(always)]
    fn runs<'x>(&self, x: Input<'x>, span: Span, whole: Rows) -> Option<JoinedRuns<'x>> {
        let (layout, len) = (self.out.layout, span.len * whole.size);
        let is_whole = layout.bytes() == whole.count * whole.len * whole.size;
        if is_whole && layout.contiguous && x.layout.contiguous {
            return Some(JoinedRuns { source: x.source, start: 0, step: len as isize, len });
        }
        let mut nest = self.loops(Some(x.layout), |_| span)?;
        nest.sort_by(target_step);
        let fits = nest.take_run(layout.dtype.size()) == len && nest.axes().len() <= 1;
        let (start, step) = (nest.source, nest.axis(0).source);
        fits.then_some(JoinedRuns { source: x.source, start, step, len })
    }

    /// Sets a piece like that of [`copy`](Self::copy) to the low bytes of `element`.
    pub(crate) fn fill(&mut self, element: u64, span: impl Fn(usize) -> Span) {
        if let Some(nest) = self.loops(None, span) {
            let size = self.out.layout.dtype.size();
            fill_positions(self.engine, self.out.target.reborrow(), &nest, size, element);
        }
    }

    /// The loops of a piece, unless it is empty. Without `x`, the source stays in place.
    #[inline(always)]
    fn loops(&self, x: Option<&Layout>, span: impl Fn(usize) -> Span) -> Option<NestBuf> {
        let out = self.out.layout;
        let mut nest = NestBuf::at(x.map_or(0, |x| x.origin), out.origin);
        for dim in (0..out.sizes.len()).rev() {
            let Span { from, to, len } = match self.joined >> dim & 1 {
                1 => span(dim),
                _ => Span { from: self.first[dim], to: 0, len: out.sizes[dim] },
            };
            let (source, target) = (x.map_or(0, |x| x.step(dim)), out.step(dim));
            nest.source = nest.source.wrapping_add_signed(source.wrapping_mul(from as isize));
            nest.target = nest.target.wrapping_add_signed(target.wrapping_mul(to as isize));
            nest.push(Some(len).filter(|&len| len > 0)?, source, target);
        }
        Some(nest)
    }
}

/// Copies `inputs` that follow each other along `dim` of `out`, and between them cover it.
pub(crate) fn cat<'x>(
    engine: Engine<'_>,
    inputs: impl Iterator<Item = Input<'x>> + Clone + Sync,
    dim: usize,
    mut out: Output<'_>,
) {
    let (layout, inputs) = (out.layout, inputs.filter(|x| x.layout.numel > 0));
    let (count, are_contiguous) = (inputs.clone())
        .fold((0, layout.contiguous), |(count, all), x| (count + 1, all && x.layout.contiguous));
    if count == 0 {
        return;
    }
    let pieces = inputs.clone().scan(0, |next, x| {
        let len = x.layout.sizes[dim];
        Some((x, Span { from: 0, to: std::mem::replace(next, *next + len), len }))
    });
    let (bytes, len) = (layout.bytes(), layout.sizes[dim]);
    let rows = (usize::try_from(layout.step(dim)).ok().filter(|&size| size > 0)).map(|size| Rows {
        count: bytes / (len * size),
        len,
        size,
        pieces: count,
    });
    let stores = engine.stores(bytes, engine.profile.streaming_copy_bytes);
    let is_serial = engine.threads.team(bytes, engine.profile.parallel_copy_bytes).is_none();
    let are_stacked = are_contiguous
        && rows.is_some_and(|rows| rows.are_stacked(layout.dtype.size(), engine.capabilities));
    let first = inputs.clone().next().map_or(0, |x| x.layout.sizes[dim]);
    let rows = rows.filter(|rows| {
        rows.go_in_order(stores == Stores::Cached && is_serial)
            || rows.are_short_halves(first, engine.capabilities)
    });
    let in_order = |part: &mut Part<'_>| {
        (are_stacked.then(|| part.stack(inputs.clone(), dim, stores)).flatten())
            .or_else(|| part.copy_row_by_row(pieces.clone(), rows?, stores))
    };
    // An output that is written in order is cut only to share it between threads.
    let whole = &mut Part { engine, out: out.reborrow(), joined: 1 << dim, first: &[0; MAX_RANK] };
    if is_serial && in_order(whole).is_some() {
        return;
    }
    join(engine, out, 1 << dim, (!are_stacked).then_some(count), &|part| {
        if is_serial || in_order(part).is_none() {
            pieces.clone().for_each(|(x, span)| part.copy(x, |_| span));
        }
    });
}

/// Calls `write` on each part of `out`. `joined` has a bit for each such dim. `pieces` is how many
/// there are, unless they are not to go by way of planes.
pub(crate) fn join(
    engine: Engine<'_>,
    out: Output<'_>,
    joined: u32,
    pieces: Option<usize>,
    write: &(dyn Fn(&mut Part<'_>) + Sync),
) {
    let (layout, size) = (out.layout, out.layout.dtype.size());
    let is_joined = |dim: usize| joined >> dim & 1 == 1;
    let columns = (joined.is_power_of_two().then(|| joined.ilog2() as usize))
        .filter(|&dim| layout.step(dim) == size as isize)
        .zip(pieces)
        .filter(|&(dim, pieces)| {
            let len = layout.sizes[dim];
            Rows { count: layout.numel / len, len, size, pieces }.go_by_planes(engine.capabilities)
        });
    // With long rows, cutting only serves to share the work between threads.
    let has_short_rows = (0..layout.sizes.len()).any(|dim| {
        is_joined(dim) && layout.step(dim).unsigned_abs() * layout.sizes[dim] <= SHORT_ROW
    });
    for_each_slab(
        engine,
        out,
        (layout.bytes(), engine.profile.parallel_copy_bytes),
        if has_short_rows && columns.is_none() { SLAB_BYTES } else { usize::MAX },
        |dim| !is_joined(dim),
        |engine, slab, out| {
            let mut first = [0; MAX_RANK];
            slab.iter().for_each(|(dim, range)| first[*dim] = range.start);
            let mut part = Part { engine, out, joined, first: &first };
            match columns {
                Some((dim, _)) => by_planes(part, dim, layout.bytes(), write),
                None => write(&mut part),
            }
        },
    );
}

/// Has `write` make each tile of a `part` in scratch memory, with a plane for each index of
/// `columns`, and then interleaves those. The whole output has this many `bytes`.
#[inline(never)]
fn by_planes(part: Part<'_>, columns: usize, bytes: usize, write: &dyn Fn(&mut Part<'_>)) {
    let Part { engine, out: Output { layout, mut target, holds_bools }, joined, first } = part;
    let (engine, dtype, rank) = (engine.for_piece(None), layout.dtype, layout.sizes.len());
    let stores = engine.stores(bytes, engine.profile.streaming_copy_bytes);
    let mut order = layout.dim_order();
    order[..rank].sort_by_key(|&dim| usize::from(dim) != columns);
    let mut scratch = Scratch::<TILE_BYTES>::UNINIT;
    let scratch = scratch.zeroed(TILE_BYTES.min(layout.bytes()));
    let most = TILE_BYTES / dtype.size() / layout.sizes[columns].next_power_of_two();
    for_each_tile(layout.sizes, [0; MAX_RANK], &order[1..rank], most, &mut |sizes, within| {
        let planes = &Layout::dense(dtype, &sizes, order).expect("a tile is small");
        let out = Output { layout: planes, target: Target::new(scratch), holds_bools };
        let first = &std::array::from_fn(|dim| first[dim] + within[dim]);
        write(&mut Part { engine, out, joined, first });
        let mut nest = NestBuf::at(0, layout.origin);
        for dim in (0..rank).rev() {
            nest.target = nest.target.wrapping_add_signed(layout.step(dim) * within[dim] as isize);
            nest.push(sizes[dim], planes.step(dim), layout.step(dim));
        }
        write_piece(engine, Source::new(scratch), target.reborrow(), &nest, dtype.size(), stores);
    });
}

/// Cuts a box along `dims`, outermost first, until those span no more than `most` positions. `visit`
/// gets the sizes and the first index of each tile.
fn for_each_tile(
    mut sizes: Shape,
    mut first: [usize; MAX_RANK],
    dims: &[u8],
    most: usize,
    visit: &mut dyn FnMut(Shape, &[usize; MAX_RANK]),
) {
    let Some((&dim, inner)) = dims.split_first() else { return visit(sizes, &first) };
    let (dim, size) = (usize::from(dim), sizes[usize::from(dim)]);
    let inside: usize = inner.iter().map(|&dim| sizes[usize::from(dim)]).product();
    let len = (most / inside).max(1);
    for start in (0..size).step_by(len) {
        (first[dim], sizes.as_mut()[dim]) = (start, len.min(size - start));
        for_each_tile(sizes, first, if inside > most { inner } else { &[] }, most, visit);
    }
}

/// Rolls all elements in logical order. An output that is not contiguous is made a tile at a time.
pub(crate) fn roll_flat(engine: Engine<'_>, x: Input<'_>, shift: usize, mut out: Output<'_>) {
    const ROLLED_BYTES: usize = 16 << 10;
    let (count, size, reading) =
        (x.layout.numel, x.layout.dtype.size(), NestBuf::reading(x.layout));
    let gather = |first: usize, len: usize, mut target: Target<'_>| {
        let (start, mut at) = ((first + count - shift) % count, 0);
        for (start, len) in
            [(start, len.min(count - start)), (0, len.saturating_sub(count - start))]
        {
            reading.for_range(start, len, |part| {
                let mut part = part.packing(size);
                (part.target, at) = (at, at + part.count() * size);
                copy(engine, x.source, target.reborrow(), &part, size);
            });
        }
    };
    if out.layout.contiguous {
        return gather(0, count, out.target);
    }
    let mut scratch = Scratch::<ROLLED_BYTES>::UNINIT;
    let scratch = scratch.zeroed(ROLLED_BYTES.min(count * size));
    for (first, tile) in NestBuf::writing(out.layout).numbered_tiles(ROLLED_BYTES / size) {
        gather(first, tile.count(), Target::new(scratch));
        copy(engine, Source::new(scratch), out.target.reborrow(), &tile.unpacking(size), size);
    }
}
