//! Runs elementwise operations, with any layouts and broadcasting.

mod pixels;
mod staged;

use laneops_simd::{
    Axis, BLOCK, CACHE_LINE, Elementwise, Map, Operand, Source, Stores, Target, casts_sparsely,
};

use super::Engine;
use super::copy::smallest_piece;
use crate::parallel::Team;
use crate::plan::cache::{Cache, Key};
use crate::plan::map::{self, Access, Conditions, Loop, Loops, MapPlan, OPERANDS, OUT, len, step};
use crate::plan::pixels::PixelKernel;
use crate::tensor::{Input, Output};

static PLANS: Cache<MapPlan> = Cache::new();

/// An operation on some memory, and the loops to run it in.
#[derive(Clone)]
pub(crate) struct Job<'a> {
    pub operation: Elementwise,
    pub sources: [Source<'a>; OUT],
    /// The offset of each operand's element at index zero.
    pub starts: [usize; OPERANDS],
    /// None has just one iteration.
    pub loops: Loops,
    pub in_place: [bool; OUT],
    /// As in [`Conditions`], or zero.
    pub channels_held: u8,
}

/// Computes `out` from `inputs`, which broadcast to its shape.
pub(crate) fn map<'x>(
    engine: Engine<'_>,
    operation: Elementwise,
    inputs: &[Input<'x>],
    out: Output<'_>,
) {
    let (layout, rank) = (out.layout, out.layout.sizes.len());
    if is_one_row(engine, inputs, &out) {
        let operand = |x: &Input<'x>| Operand {
            source: x.source,
            start: 0,
            step: 0,
            broadcast: x.layout.numel < layout.numel,
        };
        let inputs = std::array::from_fn(|i| operand(inputs.get(i).unwrap_or(&inputs[0])));
        engine.note("map", Stores::Cached, &layout.numel);
        return engine.kernels.map(&operation, Map::row(inputs, out.target, layout.numel));
    }
    let mut job = Job {
        operation,
        sources: [Source::new(&[]); _],
        starts: [0, 0, 0, layout.origin],
        loops: Loops::new(),
        in_place: [false; _],
        channels_held: 0,
    };
    for (operand, input) in inputs.iter().enumerate() {
        (job.sources[operand], job.starts[operand]) = (input.source, input.layout.origin);
        job.in_place[operand] = input.is_same_view(out.target.as_source(), layout);
    }
    for dim in (0..rank).rev().filter(|&dim| layout.sizes[dim] > 1) {
        let step = |operand: usize| {
            inputs.get(operand).map_or(0, |input| input.layout.broadcast_step(dim, rank))
        };
        job.loops.push([layout.sizes[dim] as isize, step(0), step(1), step(2), layout.step(dim)]);
    }
    if layout.numel > 0 {
        job.run(engine, out.target);
    }
}

/// Whether the call needs no plan: it is for one thread and the cache, the output and the first
/// input are one run each, and any other input is one run too, or one element.
#[inline(always)]
fn is_one_row(engine: Engine<'_>, inputs: &[Input<'_>], out: &Output<'_>) -> bool {
    let (layout, len) = (out.layout, out.layout.numel);
    let fits = |x: &Input<'_>| {
        x.layout.contiguous
            && (x.layout.numel == len || x.layout.numel == 1)
            && !x.is_same_view(out.target.as_source(), layout)
    };
    if !(layout.contiguous && len > 0 && inputs[0].layout.numel == len && inputs.iter().all(fits)) {
        return false;
    }
    let read = inputs.iter().map(|x| x.layout.bytes()).fold(0, usize::saturating_add);
    let bytes = read.midpoint(layout.bytes());
    bytes < engine.profile.streaming_copy_bytes
        && engine.threads.team(bytes, engine.profile.parallel_copy_bytes).is_none()
}

impl Job<'_> {
    fn sizes(&self) -> [usize; OPERANDS] {
        let ([a, b, c], out) = self.operation.sizes();
        [a, b, c, out]
    }

    /// Runs on as many threads as pay.
    pub(crate) fn run(&self, engine: Engine<'_>, target: Target<'_>) {
        let touched = |(operand, size): (usize, usize)| {
            self.loops.iter().filter(|of| step(of, operand) != 0).map(len).product::<usize>() * size
        };
        let bytes =
            self.sizes().into_iter().enumerate().map(touched).fold(0, usize::saturating_add) / 2;
        // An output that is small beside its inputs is better left in the cache.
        let is_large =
            4 * touched((OUT, self.sizes()[OUT])) >= bytes && !self.in_place.contains(&true);
        let stores = if is_large {
            engine.stores(bytes, engine.profile.streaming_copy_bytes)
        } else {
            Stores::Cached
        };
        let engine = engine.moving(bytes);
        match engine.threads.team(bytes, engine.profile.parallel_copy_bytes) {
            Some(team) => self.share(engine, team, target, stores),
            None => self.run_here(engine, target, stores),
        }
    }

    /// Cuts the outermost loop of the output into a piece of memory for each thread.
    fn share(&self, engine: Engine<'_>, team: Team<'_>, mut target: Target<'_>, stores: Stores) {
        let (loops, moved) = map::simplify(&self.loops, OUT);
        let Some((outer, inner)) = loops.split_last() else {
            return self.run_here(engine, target, stores);
        };
        let extent = inner.iter().map(|of| step(of, OUT) as usize * (len(of) - 1)).sum::<usize>()
            + self.sizes()[OUT];
        let smallest = (0..OUT)
            .map(|operand| smallest_piece(loops.iter().map(|of| (len(of), step(of, operand)))))
            .max();
        let smallest = smallest.unwrap_or(1).div_ceil(inner.iter().map(len).product());
        let part = team.piece(len(outer)).max(smallest);
        let part = if inner.is_empty() { part.next_multiple_of(CACHE_LINE) } else { part };
        if part >= len(outer) || extent > step(outer, OUT) as usize {
            return self.run_here(engine, target, stores);
        }
        let mut taken = 0;
        let pieces = (0..len(outer)).step_by(part).map(|first| {
            let (mut piece, count) = (
                Job { loops: inner.iter().copied().collect(), ..self.clone() },
                part.min(len(outer) - first),
            );
            piece.loops.extend(
                (count > 1).then(|| {
                    std::array::from_fn(|i| if i == 0 { count as isize } else { outer[i] })
                }),
            );
            for (operand, start) in piece.starts.iter_mut().enumerate() {
                *start = start
                    .wrapping_add_signed(moved[operand] + first as isize * step(outer, operand));
            }
            piece.starts[OUT] -= taken;
            let len = piece.starts[OUT] + (count - 1) * step(outer, OUT) as usize + extent;
            taken += len;
            (piece, target.take_front(len))
        });
        let team = if matches!(self.operation, Elementwise::Convert { .. }) {
            team.for_arithmetic()
        } else {
            team
        };
        team.run(pieces, |(piece, target)| {
            piece.run_here(engine.for_piece(Some(team)), target, stores)
        });
    }

    fn run_here(&self, engine: Engine<'_>, mut target: Target<'_>, stores: Stores) {
        let broadcasts_first = matches!(
            self.operation,
            Elementwise::Compare { .. } | Elementwise::Logical { .. } | Elementwise::Select(_)
        );
        let has_sparse_loop =
            matches!(self.operation, Elementwise::Cast { from, to } if casts_sparsely(from, to));
        let conditions = Conditions {
            capabilities: engine.capabilities,
            sizes: self.sizes(),
            in_place: self.in_place,
            broadcasts_first,
            pixel_float: pixels::float_of(self.operation)
                .filter(|_| engine.capabilities.window_bytes > 0 && !self.in_place.contains(&true)),
            streams: stores == Stores::Streaming && engine.capabilities.streams,
            // The DSP, whose registers are smaller than a block, has kernels of its own.
            casts_sparsely: has_sparse_loop
                && usize::from(engine.capabilities.vector_bytes) >= BLOCK
                && !self.in_place.contains(&true),
            channels_held: self.channels_held,
        };
        let settings = conditions.packed();
        let loops = bytemuck::cast_slice(self.loops.as_flattened());
        PLANS.with(
            Key { loops, capabilities: engine.capabilities, settings },
            |plan| *plan = MapPlan::new(&self.loops, conditions),
            |plan| {
                engine.note(plan.name(), stores, plan);
                if plan.pixel_kernel != PixelKernel::None {
                    return pixels::run(self, engine, plan, target.reborrow(), stores);
                } else if plan.access.contains(&Access::Staged) {
                    return staged::run(self, engine, plan, target.reborrow(), stores);
                }
                let (row, loops) = plan.loops.split_at(plan.row_loops);
                let (starts, len) = (self.starts_of(plan), row.iter().map(len).product());
                let rows = Rows { sources: self.sources, starts, len, loops };
                rows.run(engine, &self.operation, plan, target.reborrow(), stores);
            },
        );
    }

    /// Where the loops of `plan` start in each operand.
    fn starts_of(&self, plan: &MapPlan) -> [usize; OPERANDS] {
        std::array::from_fn(|operand| {
            self.starts[operand].wrapping_add_signed(plan.starts[operand])
        })
    }
}

/// Rows of `len` elements as kernels take them, one at each position of `loops`.
#[derive(Clone, Copy)]
struct Rows<'a> {
    sources: [Source<'a>; OUT],
    starts: [usize; OPERANDS],
    len: usize,
    loops: &'a [Loop],
}

impl Rows<'_> {
    fn run(
        &self,
        engine: Engine<'_>,
        operation: &Elementwise,
        plan: &MapPlan,
        mut target: Target<'_>,
        stores: Stores,
    ) {
        // The innermost loop goes to the kernel.
        let inner = match self.loops {
            [] => &[1, 0, 0, 0, 0],
            [inner] => inner,
            [loops @ .., outer] => {
                return (0..len(outer)).for_each(|index| {
                    let rows = Self { starts: advanced(self.starts, outer, index), loops, ..*self };
                    rows.run(engine, operation, plan, target.reborrow(), stores);
                });
            }
        };
        let inputs = std::array::from_fn(|i| Operand {
            source: self.sources[i],
            start: self.starts[i],
            step: step(inner, i),
            broadcast: plan.access[i] == Access::Broadcast,
        });
        let (start, len, is_cold) = (self.starts[OUT], self.len, engine.is_cold);
        let rows = Axis { len: map::len(inner), source: 0, target: step(inner, OUT) };
        engine.kernels.map(operation, Map { inputs, target, start, rows, len, stores, is_cold });
    }
}

/// Where each operand is after some iterations of a loop.
fn advanced(starts: [usize; OPERANDS], of: &Loop, iterations: usize) -> [usize; OPERANDS] {
    std::array::from_fn(|i| starts[i].wrapping_add_signed(iterations as isize * step(of, i)))
}
