//! Runs plans: cuts a call into pieces for threads, and each piece into kernel calls.
//!
//! Only the elements of a tensor are ever written, and only they affect a result. Scratch memory is
//! a few fixed buffers on the stack.

pub(crate) mod copy;
pub(crate) mod gather;
pub(crate) mod join;
pub(crate) mod map;
pub(crate) mod pool;
pub(crate) mod random;
pub(crate) mod reduce;
pub(crate) mod repeat;
pub(crate) mod sample;
mod staging;

use std::fmt::Debug;
use std::ops::Range;

use laneops_simd::{Capabilities, Kernels, Stores};

use crate::explain::Trace;
use crate::parallel::{self, Team, Threads};
use crate::profile::Profile;
use crate::tensor::{Layout, Output};

/// What running a plan needs of a context.
#[derive(Clone, Copy)]
pub(crate) struct Engine<'a> {
    pub kernels: &'a dyn Kernels,
    pub capabilities: Capabilities,
    pub threads: &'a Threads,
    pub profile: &'a Profile,
    /// Where to note what is run, while a call is being explained.
    pub trace: Option<&'a Trace>,
    /// The threads that are already at work on this call.
    pub team_size: usize,
    /// Whether slabs take float arithmetic, so that helpers must treat subnormals as the caller
    /// does.
    pub computes: bool,
    /// Whether the call is too large for any cache.
    pub is_cold: bool,
}

impl Engine<'_> {
    /// The engine for one piece of a call that `team` shares. It starts no threads of its own.
    pub(crate) fn for_piece(self, team: Option<Team<'_>>) -> Self {
        static SERIAL: Threads = Threads::SERIAL;
        Self { threads: &SERIAL, team_size: team.map_or(self.team_size, |team| team.size), ..self }
    }

    /// The engine for a call whose input and output have this many `bytes`, as a mean.
    fn moving(self, bytes: usize) -> Self {
        Self { is_cold: bytes >= self.profile.streaming_copy_bytes, ..self }
    }

    #[inline]
    fn stores(self, bytes: usize, threshold: usize) -> Stores {
        if bytes >= threshold && self.capabilities.streams {
            Stores::Streaming
        } else {
            Stores::Cached
        }
    }

    #[inline]
    fn note(&self, strategy: &'static str, stores: Stores, plan: &dyn Debug) {
        if let Some(trace) = self.trace {
            trace.note(strategy, stores == Stores::Streaming, self.team_size, plan);
        }
    }
}

/// A part of an output: some `range` of one `dim`.
pub(crate) type Slab = Option<(usize, Range<usize>)>;

/// Calls `work` on slabs of `out` of about `most_bytes`, on as many threads as `bytes` of work pay
/// for. They are cut from its outermost dim in memory, if `may_cut` that. Otherwise `work` gets the
/// whole, and an engine that may still use threads.
pub(crate) fn for_each_slab(
    engine: Engine<'_>,
    out: Output<'_>,
    work_bytes: (usize, usize),
    most_bytes: usize,
    may_cut: impl Fn(usize) -> bool,
    work: impl Fn(Engine<'_>, Slab, Output<'_>) + Sync,
) {
    for_each_slab_of(engine, [out], work_bytes, most_bytes, may_cut, |engine, slab, [out]| {
        work(engine, slab, out)
    });
}

/// Like [`for_each_slab`], for several outputs of one shape.
pub(crate) fn for_each_slab_of<const N: usize>(
    engine: Engine<'_>,
    mut outs: [Output<'_>; N],
    (bytes, threshold): (usize, usize),
    most_bytes: usize,
    may_cut: impl Fn(usize) -> bool,
    work: impl Fn(Engine<'_>, Slab, [Output<'_>; N]) + Sync,
) {
    let (layouts, team) =
        (outs.each_ref().map(|out| out.layout), engine.threads.team(bytes, threshold));
    let outermost = |layout: &Layout| {
        let dim = (0..layout.sizes.len()).max_by_key(|&dim| layout.step(dim).unsigned_abs());
        dim.filter(|&dim| may_cut(dim) && layout.step(dim) > 0 && layout.is_nested())
    };
    let dim = (team.is_some() || layouts[0].bytes() > most_bytes)
        .then(|| outermost(layouts[0]))
        .flatten();
    let Some(dim) =
        dim.filter(|&dim| layouts[1..].iter().all(|layout| outermost(layout) == Some(dim)))
    else {
        return work(engine, None, outs);
    };
    let (size, holds_bools) = (layouts[0].sizes[dim], outs.each_ref().map(|out| out.holds_bools));
    let part = team
        .map_or(size, |team| team.piece(size))
        .min(most_bytes / (layouts[0].bytes() / size))
        .max(1);
    let slabs = (0..size).step_by(part).map(|first| {
        let range = first..size.min(first + part);
        let targets = outs.each_mut().map(|Output { layout, target, .. }| {
            let step = layout.step(dim) as usize;
            target.take_front((range.len() * step).min(layout.span - first * step))
        });
        (range, targets)
    });
    let engine = engine.for_piece(team);
    parallel::run(
        if engine.computes { team.map(Team::for_arithmetic) } else { team },
        slabs,
        |(range, targets)| {
            let (layouts, mut next) =
                (layouts.map(|layout| layout.narrowed(dim, range.clone()).0), 0..);
            let outs = targets.map(|target| {
                let index = next.next().unwrap_or_default();
                Output { layout: &layouts[index], target, holds_bools: holds_bools[index] }
            });
            work(engine, Some((dim, range)), outs);
        },
    );
}
