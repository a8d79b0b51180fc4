//! Loop nests that walk a source and a target together.

/// The most loops in a [`Nest`].
pub const MAX_AXES: usize = 20;

/// One loop, and how far each iteration moves on either side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Axis {
    /// The number of iterations.
    pub len: usize,
    /// The step in the source, in bytes.
    pub source: isize,
    /// The step in the target, in bytes.
    pub target: isize,
}

// SAFETY: the struct is three integers of one size, so it has no padding.
unsafe impl bytemuck::NoUninit for Axis {}

impl Axis {
    /// A loop that runs once.
    pub const ONCE: Self = Self { len: 1, source: 0, target: 0 };

    /// A loop of `len` iterations, each of which goes as far as `count` of these.
    #[inline]
    pub fn in_steps_of(self, count: usize, len: usize) -> Self {
        Self { len, source: self.source * count as isize, target: self.target * count as isize }
    }

    /// The loop that leads back from this one's last position to its first.
    #[inline]
    pub fn reversed(self) -> Self {
        Self { source: -self.source, target: -self.target, ..self }
    }
}

/// Nested loops over pairs of byte offsets.
#[derive(Clone, Copy, Debug)]
pub struct Nest<'a> {
    /// The first offset in the source.
    pub source: usize,
    /// The first offset in the target.
    pub target: usize,
    /// At most [`MAX_AXES`] loops, innermost first. None is empty.
    pub axes: &'a [Axis],
}

impl Nest<'_> {
    /// Calls `visit` with each source and target offset.
    ///
    /// The two inner loops live in registers, since kernels often have little to do per visit.
    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(usize, usize)) {
        let inner = self.axes.first().copied().unwrap_or(Axis::ONCE);
        let middle = self.axes.get(1).copied().unwrap_or(Axis::ONCE);
        let outer = self.axes.get(2..).unwrap_or_default();
        let mut steps = None;
        let mut plane = (self.source, self.target);
        loop {
            let mut row = plane;
            for _ in 0..middle.len {
                let mut at = row;
                for _ in 0..inner.len {
                    visit(at.0, at.1);
                    at = advance(at, inner, 1);
                }
                row = advance(row, middle, 1);
            }
            if outer.is_empty() {
                return;
            }
            match next_plane(outer, steps.get_or_insert([0; MAX_AXES]), plane) {
                Some(next) => plane = next,
                None => return,
            }
        }
    }
}

#[inline(always)]
fn advance((source, target): (usize, usize), axis: Axis, steps: isize) -> (usize, usize) {
    (
        source.wrapping_add_signed(axis.source * steps),
        target.wrapping_add_signed(axis.target * steps),
    )
}

#[inline]
fn next_plane(
    axes: &[Axis],
    steps: &mut [usize],
    mut at: (usize, usize),
) -> Option<(usize, usize)> {
    for (&axis, step) in axes.iter().zip(steps) {
        if *step + 1 < axis.len {
            *step += 1;
            return Some(advance(at, axis, 1));
        }
        at = advance(at, axis, -(*step as isize));
        *step = 0;
    }
    None
}
