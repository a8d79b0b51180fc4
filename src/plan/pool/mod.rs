//! Max pooling. A *tap* is one place in the window, and dims are numbered as in `[N, C, H, W]`.
//!
//! The usual layouts and windows are read [in place](in_place). All others are first copied to
//! [planes].

pub(crate) mod in_place;
pub(crate) mod planes;

use std::ops::Range;

/// How a window slides along one dim.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sliding {
    pub kernel: usize,
    pub stride: usize,
    pub padding: usize,
    pub dilation: usize,
}

impl Sliding {
    /// The input index under `tap` of the window for `output`. It may lie in the padding.
    pub(crate) fn input(self, output: usize, tap: usize) -> isize {
        (output * self.stride + tap * self.dilation).wrapping_sub(self.padding) as isize
    }

    /// Those of the `outputs` for which `tap` lies within an input of `size`.
    pub(crate) fn inside(self, outputs: &Range<usize>, tap: usize, size: usize) -> Range<usize> {
        let reaching = |index: usize| {
            (index + self.padding).saturating_sub(tap * self.dilation).div_ceil(self.stride)
        };
        reaching(0).max(outputs.start)..reaching(size).min(outputs.end)
    }

    /// The first tap of the window for `output` that is past the padding before the input.
    pub(crate) fn first_tap(self, output: usize) -> usize {
        self.padding.saturating_sub(output * self.stride).div_ceil(self.dilation)
    }

    /// The taps that can lie within an input of `size` for some of the `outputs`.
    pub(crate) fn taps(self, outputs: &Range<usize>, size: usize) -> Range<usize> {
        let reach = (size + self.padding)
            .saturating_sub(outputs.start * self.stride)
            .div_ceil(self.dilation);
        self.first_tap(outputs.end - 1)..reach.min(self.kernel)
    }

    /// Cuts `outputs` into stretches, and gives each with the taps that all its windows have within
    /// an input of `size`. Each output at an edge is a stretch of its own.
    pub(crate) fn stretches(
        self,
        mut outputs: Range<usize>,
        size: usize,
    ) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        std::iter::from_fn(move || {
            let first = outputs.clone().next()?;
            let taps = self.taps(&(first..first + 1), size);
            outputs.start = match taps.len() == self.kernel {
                true => self.inside(&outputs, self.kernel - 1, size).end,
                false => first + 1,
            };
            Some((first..outputs.start, taps))
        })
    }
}

/// The sizes of a tensor, and its steps in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dims {
    pub sizes: [usize; 4],
    pub steps: [isize; 4],
}
