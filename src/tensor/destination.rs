//! Tensors as operators see them, with the type of storage erased.

use std::ops::Range;
use std::sync::OnceLock;

use laneops_simd::{Source, Target};

use super::layout::{CHANNELS_LAST, Layout, ROW_MAJOR};
use super::storage::Write;
use super::{Dynamism, Tensor, overlap};
use crate::dtype::DType;
use crate::error::{Result, ensure};

/// A tensor to read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Input<'a> {
    pub layout: &'a Layout,
    pub source: Source<'a>,
    pub holds_bools: bool,
}

/// A tensor to write. Nothing can fail any more.
pub(crate) struct Output<'a> {
    pub layout: &'a Layout,
    pub target: Target<'a>,
    pub holds_bools: bool,
}

impl Input<'_> {
    /// Whether this has the very elements of the tensor that `layout` describes in `memory`.
    pub(crate) fn is_same_view(&self, memory: Source<'_>, layout: &Layout) -> bool {
        let (own, rank) = (self.layout, layout.sizes.len());
        self.source.pointers().start == memory.pointers().start
            && (own.dtype.size(), own.numel) == (layout.dtype.size(), layout.numel)
            && (0..rank).all(|dim| own.broadcast_step(dim, rank) == layout.step(dim))
    }

    /// Lends `read` a `range` of one dim, or without one the whole.
    pub(crate) fn with_part<R>(
        self,
        part: Option<(usize, Range<usize>)>,
        read: impl FnOnce(Input<'_>) -> R,
    ) -> R {
        let Some((dim, range)) = part else { return read(self) };
        let (layout, skipped) = self.layout.narrowed(dim, range);
        read(Input { layout: &layout, source: self.source.skip(skipped), ..self })
    }

    /// The i32 or i64 at this offset.
    #[inline]
    pub(crate) fn integer_at(self, offset: usize) -> i64 {
        match self.layout.dtype {
            DType::I32 => bytemuck::pod_read_unaligned::<i32>(self.source.bytes(offset, 4)).into(),
            _ => bytemuck::pod_read_unaligned(self.source.bytes(offset, 8)),
        }
    }
}

impl Output<'_> {
    pub(crate) fn reborrow(&mut self) -> Output<'_> {
        Output { target: self.target.reborrow(), ..*self }
    }
}

/// What an operator's result is to be.
#[derive(Clone, Copy)]
pub(crate) struct Wanted<'a> {
    pub dtype: DType,
    pub sizes: &'a [usize],
    /// How a new tensor is laid out. One that exists keeps its own order.
    pub order: Order<'a>,
    /// Whether an input may be the very view that is written.
    pub in_place: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Order<'a> {
    RowMajor,
    /// Channels-last if this is, and otherwise row-major.
    ChannelsOf(&'a Layout),
    /// The order of this tensor, which has the same rank.
    Of(&'a Layout),
}

impl<'a> Wanted<'a> {
    #[inline(always)]
    pub(crate) fn new(dtype: DType, sizes: &'a [usize]) -> Self {
        Self { dtype, sizes, order: Order::RowMajor, in_place: false }
    }

    /// The dtype of `x`, and channels-last if `x` is.
    #[inline(always)]
    pub(crate) fn image_like(x: Input<'a>, sizes: &'a [usize]) -> Self {
        Self { order: Order::ChannelsOf(x.layout), ..Self::new(x.layout.dtype, sizes) }
    }

    fn check_dtype(self, given: DType) -> Result<()> {
        let dtype = self.dtype;
        ensure!(given == dtype, DType, "out", "is {given}, but must be {dtype}");
        Ok(())
    }

    fn layout(self) -> Result<Layout> {
        Layout::dense(
            self.dtype,
            self.sizes,
            match self.order {
                Order::ChannelsOf(x) if x.is_channels_last() => CHANNELS_LAST,
                Order::Of(x) => x.dim_order(),
                _ => ROW_MAJOR,
            },
        )
    }
}

/// Where an operator's result goes. Each operator is written once, for all three.
pub(crate) enum Destination<'a> {
    /// The caller's tensor, which is resized.
    Existing { layout: &'a mut Layout, dynamism: Dynamism, storage: &'a mut dyn Write },
    /// A tensor to allocate, perhaps with a layout that the caller chose.
    New { dtype: Option<DType>, layout: Option<&'a Layout>, tensor: &'a mut Option<Tensor> },
    /// Nowhere. The call stops once it knows what the result would be.
    Measured(&'a Measurement),
}

/// The dtype that a caller asks for, if any, and then the layout that a result would have.
#[derive(Debug, Default)]
pub(crate) struct Measurement {
    pub dtype: Option<DType>,
    pub layout: OnceLock<Layout>,
}

impl Measurement {
    fn note(&self, wanted: Wanted<'_>) -> Result<&Layout> {
        wanted.check_dtype(self.dtype.unwrap_or(wanted.dtype))?;
        let layout = wanted.layout()?;
        Ok(self.layout.get_or_init(|| layout))
    }
}

impl Destination<'_> {
    /// The dtype of the result, for an operator that lets the caller choose it.
    #[inline(always)]
    pub(crate) fn dtype_or(&self, default: DType) -> DType {
        match self {
            Self::Existing { layout, .. } => layout.dtype,
            Self::New { dtype, .. } | Self::Measured(Measurement { dtype, .. }) => {
                dtype.unwrap_or(default)
            }
        }
    }

    /// The layout of a tensor that already exists.
    pub(crate) fn layout(&self) -> Option<&Layout> {
        if let Self::Existing { layout, .. } = self { Some(layout) } else { None }
    }

    /// Makes the result as `wanted`, and lets `write` set every one of its elements. This is an
    /// operator's last check: an error changes nothing. Nothing larger than `limit` is allocated.
    ///
    /// It borrows `self` because a move would be a copy in wide loads, which stall on the narrow
    /// stores that have only just written it.
    #[inline(always)]
    pub(crate) fn write<'i>(
        &mut self,
        limit: usize,
        wanted: Wanted<'_>,
        inputs: impl IntoIterator<Item = Input<'i>>,
        write: impl FnOnce(Output<'_>),
    ) -> Result<()> {
        // The usual call, into a tensor of the right shape, stays clear of all that the others
        // need.
        if let Self::Existing { layout, storage, .. } = self
            && layout.dtype == wanted.dtype
            && layout.sizes.len() == wanted.sizes.len()
            && layout.sizes.iter().zip(wanted.sizes).all(|(a, b)| a == b)
        {
            let memory = storage.writable(limit, 0)?;
            check_apart(memory.target.as_source(), layout, wanted, inputs)?;
            write(Output { layout, target: memory.target, holds_bools: memory.holds_bools });
            return Ok(());
        }
        let mut write = Some(write);
        self.make(limit, wanted, &mut inputs.into_iter(), &mut |out| {
            write.take().into_iter().zip([out]).for_each(|(write, out)| write(out))
        })
    }

    /// It is marked cold so that the usual call runs straight through, without a jump.
    #[cold]
    #[inline(never)]
    fn make(
        &mut self,
        limit: usize,
        wanted: Wanted<'_>,
        inputs: &mut dyn Iterator<Item = Input<'_>>,
        write: &mut dyn FnMut(Output<'_>),
    ) -> Result<()> {
        if let Self::Measured(measurement) = self {
            return measurement.note(wanted).map(drop);
        }
        let resized = self.check(wanted)?;
        match self {
            Self::Measured(_) => unreachable!("it has returned above"),
            Self::New { tensor, .. } => **tensor = Some(Tensor::written(limit, resized, write)?),
            Self::Existing { layout, storage, .. } => {
                let memory = storage.writable(limit, resized.span)?;
                check_apart(memory.target.as_source(), &resized, wanted, inputs)?;
                **layout = resized;
                write(Output { layout, target: memory.target, holds_bools: memory.holds_bools });
            }
        }
        Ok(())
    }

    /// Like [`write`](Self::write), for two results of one input. An error changes neither.
    pub(crate) fn write_both(
        (mut first, second): (Self, Destination<'_>),
        limit: usize,
        wanted: [Wanted<'_>; 2],
        x: Input<'_>,
        write: impl FnOnce([Output<'_>; 2]),
    ) -> Result<()> {
        // Whatever could fail for the second is done before the first is touched.
        let (layout, mut second) = (second.check(wanted[1])?, second);
        let first_layout = first.check(wanted[0])?;
        match &mut second {
            Destination::Measured(_) => return Ok(()),
            Destination::New { tensor, .. } => {
                **tensor = Some(Tensor::zeroed(limit, layout.clone())?)
            }
            Destination::Existing { layout: own, storage, .. } => {
                let memory = storage
                    .writable(limit, if own.sizes == layout.sizes { 0 } else { layout.span })?;
                check_apart(memory.target.as_source(), &layout, wanted[1], [x])?;
                if let Destination::Existing { storage, .. } = &first
                    && first_layout.span
                        <= storage.source().pointers().end.addr()
                            - storage.source().pointers().start.addr()
                {
                    check_apart(
                        storage.source(),
                        &first_layout,
                        wanted[0],
                        [Input {
                            layout: &layout,
                            source: memory.target.as_source(),
                            holds_bools: false,
                        }],
                    )?;
                }
            }
        }
        let mut second = match second {
            Destination::New { tensor: Some(tensor), .. } => tensor.destination(),
            other => other,
        };
        let mut outcome = Ok(());
        first.write(limit, wanted[0], [x], |first| {
            outcome = second.write(limit, wanted[1], [], |second| write([first, second]))
        })?;
        outcome
    }

    /// Whether the call is to stop once it knows what its result would be.
    pub(crate) fn is_measured(&self) -> bool {
        matches!(self, Self::Measured(_))
    }

    /// The layout that the result would get, if this can take it.
    pub(crate) fn check(&self, wanted: Wanted<'_>) -> Result<Layout> {
        let Wanted { dtype, sizes, .. } = wanted;
        wanted.check_dtype(self.dtype_or(dtype))?;
        match self {
            Self::New { layout, .. } => {
                layout.map_or_else(|| wanted.layout(), |layout| Ok(layout.clone()))
            }
            Self::Measured(measurement) => measurement.note(wanted).cloned(),
            Self::Existing { layout, .. } if *layout.sizes == *sizes => Ok(Layout::clone(layout)),
            Self::Existing { layout, dynamism, storage } => {
                let (old, resized) = (layout.sizes, layout.resized(sizes)?);
                let (bytes, capacity) = (resized.span, storage.capacity());
                ensure!(
                    *dynamism != Dynamism::Static,
                    Shape,
                    "out",
                    "has the fixed shape {old:?}, but needs {sizes:?}"
                );
                ensure!(
                    *dynamism == Dynamism::Unbound || bytes <= capacity,
                    Shape,
                    "out",
                    "needs {bytes} bytes for {sizes:?}, but is bounded to {capacity}"
                );
                Ok(resized)
            }
        }
    }
}

#[inline(always)]
fn check_apart<'i>(
    out: Source<'_>,
    layout: &Layout,
    wanted: Wanted<'_>,
    inputs: impl IntoIterator<Item = Input<'i>>,
) -> Result<()> {
    let address = |memory: Source<'_>| memory.pointers().start.addr();
    for input in inputs {
        let overlaps =
            overlap::intersect((address(out), layout), (address(input.source), input.layout));
        ensure!(
            !overlaps || wanted.in_place && input.is_same_view(out, layout),
            Overlap,
            "out",
            "overlaps an input"
        );
    }
    Ok(())
}
