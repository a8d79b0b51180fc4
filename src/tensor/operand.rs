//! Tensors as operators see them, with the type of storage erased.

use laneops_simd::{Source, Target};

use super::layout::Layout;
use super::storage::Write;
use super::{Dynamism, overlap};
use crate::context::Context;
use crate::error::{Result, ensure};

/// A tensor to read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Input<'a> {
    pub layout: &'a Layout,
    pub source: Source<'a>,
    pub holds_bools: bool,
}

/// A tensor to write, before it has its final shape.
pub(crate) struct Resizable<'a> {
    pub layout: &'a mut Layout,
    pub(super) dynamism: Dynamism,
    pub(super) storage: &'a mut dyn Write,
}

/// A tensor to write. Nothing can fail any more.
pub(crate) struct Output<'a> {
    pub layout: &'a Layout,
    pub target: Target<'a>,
    pub holds_bools: bool,
}

impl Output<'_> {
    pub(crate) fn reborrow(&mut self) -> Output<'_> {
        Output { target: self.target.reborrow(), ..*self }
    }
}

impl<'a> Resizable<'a> {
    /// Gives the tensor `sizes`, unless it would then overlap one of `inputs`. This is an
    /// operator's last check: an error changes nothing.
    #[inline(always)]
    pub(crate) fn resize(
        self,
        context: &Context,
        sizes: &[usize],
        inputs: &[Input<'_>],
    ) -> Result<Output<'a>> {
        if self.layout.sizes.len() != sizes.len()
            || self.layout.sizes.iter().zip(sizes).any(|(a, b)| a != b)
        {
            return self.reshape(context, sizes, inputs);
        }
        let memory = self.storage.writable(context, 0)?;
        check_apart(memory.target.as_source(), self.layout, inputs)?;
        Ok(Output { layout: self.layout, target: memory.target, holds_bools: memory.holds_bools })
    }

    #[inline(never)]
    fn reshape(
        self,
        context: &Context,
        sizes: &[usize],
        inputs: &[Input<'_>],
    ) -> Result<Output<'a>> {
        let (old, layout) = (self.layout.sizes, self.layout.resized(sizes)?);
        let (bytes, capacity) = (layout.span, self.storage.capacity());
        ensure!(
            self.dynamism != Dynamism::Static,
            Shape,
            "out",
            "has the fixed shape {old:?}, but needs {sizes:?}"
        );
        ensure!(
            self.dynamism == Dynamism::Unbound || bytes <= capacity,
            Shape,
            "out",
            "needs {bytes} bytes for {sizes:?}, but is bounded to {capacity}"
        );
        let memory = self.storage.writable(context, bytes)?;
        check_apart(memory.target.as_source(), &layout, inputs)?;
        *self.layout = layout;
        Ok(Output { layout: self.layout, target: memory.target, holds_bools: memory.holds_bools })
    }
}

#[inline(always)]
fn check_apart(out: Source<'_>, layout: &Layout, inputs: &[Input<'_>]) -> Result<()> {
    let address = |memory: Source<'_>| memory.pointers().start.addr();
    for input in inputs {
        let overlaps =
            overlap::intersect((address(out), layout), (address(input.source), input.layout));
        ensure!(!overlaps, Overlap, "out", "overlaps an input");
    }
    Ok(())
}
