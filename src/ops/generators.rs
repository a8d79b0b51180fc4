//! Which generator each row of a result draws from.

use crate::error::{Result, ensure};
use crate::generator::Generator;

/// One generator for a whole tensor, or one for each row: each index of the first dim.
///
/// Functions take `impl Into<Generators>`, so `&mut generator` or `&mut generators[..]` will do. A
/// row then holds what its generator would have drawn for that row alone.
#[derive(Debug)]
pub struct Generators<'a> {
    all: &'a mut [Generator],
    is_shared: bool,
}

impl<'a> From<&'a mut Generator> for Generators<'a> {
    fn from(generator: &'a mut Generator) -> Self {
        Self { all: std::slice::from_mut(generator), is_shared: true }
    }
}

impl<'a> From<&'a mut [Generator]> for Generators<'a> {
    fn from(all: &'a mut [Generator]) -> Self {
        Self { all, is_shared: false }
    }
}

impl Generators<'_> {
    pub(super) fn is_shared(&self) -> bool {
        self.is_shared
    }

    pub(super) fn count(&self) -> usize {
        self.all.len()
    }

    pub(super) fn check(&self, rows: usize) -> Result<()> {
        let count = self.count();
        ensure!(
            self.is_shared || count == rows,
            InvalidArgument,
            "generator",
            "lists {count} generators for {rows} rows"
        );
        Ok(())
    }

    /// The generator of `row`, and how many rows before it share that.
    pub(super) fn of_row(&self, row: usize) -> (&Generator, usize) {
        if self.is_shared { (&self.all[0], row) } else { (&self.all[row], 0) }
    }

    /// Moves on by the blocks that the whole tensor covers, or that each row does.
    pub(super) fn advance(&mut self, whole: usize, each_row: usize) {
        let blocks = if self.is_shared { whole } else { each_row };
        self.all.iter_mut().for_each(|generator| generator.advance(blocks));
    }
}
