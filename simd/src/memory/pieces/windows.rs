//! The pieces of a lookup, which may have masks and may cover the gaps of a tensor.

use core::marker::PhantomData;
use core::ops::Range;
use core::slice;

use super::{Reads, Writes};
use crate::memory::offsets::{Masked, Offsets, Strided};
use crate::memory::{Out, Source, Target};

/// Bytes to load, some of which may lie in the gaps of a tensor, so no slice may cover them. The
/// first `len` are inside a [`Source`], and so is each that `mask` names.
#[derive(Clone, Copy)]
pub(crate) struct Window<'a> {
    /// The window starts `offset` bytes from here.
    base: *const u8,
    offset: isize,
    len: usize,
    mask: u64,
    borrow: PhantomData<Source<'a>>,
}

// Which of these a build uses depends on its instruction sets.
#[allow(dead_code)]
impl<'a> Window<'a> {
    /// The bytes as a slice, for a machine whose tables never reach into gaps.
    #[inline(always)]
    pub(crate) fn bytes(self) -> &'a [u8] {
        // SAFETY: the bytes are inside the span, whose constructor vouches for them.
        unsafe { slice::from_raw_parts(self.base.wrapping_offset(self.offset), self.len) }
    }

    /// The address of `len` bytes, as a base and an offset. Panics if there are fewer.
    ///
    /// All windows of a tile have the same offset. A load that adds the two itself therefore
    /// leaves a loop over tiles only one register to advance.
    #[inline(always)]
    pub(crate) fn whole(self, len: usize) -> (*const u8, isize) {
        assert!(len <= self.len);
        (self.base, self.offset)
    }

    /// Where it starts, which is only good to prefetch.
    #[inline(always)]
    pub(crate) fn address(self) -> *const u8 {
        self.base.wrapping_offset(self.offset)
    }

    /// An address, and the mask of the bytes from it that may be read.
    #[inline(always)]
    pub(crate) fn masked(self) -> (*const u8, u64) {
        (self.address(), self.mask)
    }
}

impl<'a, O: Offsets> Reads<'a, O> {
    /// A piece as a window, whose mask names those of its bytes that are `wanted`.
    #[inline(always)]
    pub(crate) fn window(self, index: O::Index, wanted: u64) -> Window<'a> {
        let Self { position, offsets, len, .. } = self;
        let mask = wanted & !u64::MAX.unbounded_shl(len.min(64) as u32);
        Window { base: position, offset: offsets.get(index), len, mask, borrow: PhantomData }
    }
}

/// The bytes from `start` that `mask` names, which are inside a [`Target`].
pub(crate) struct WindowMut<'a> {
    start: *mut u8,
    mask: u64,
    borrow: PhantomData<Target<'a>>,
}

#[allow(dead_code)]
impl WindowMut<'_> {
    /// An address, and the mask of the bytes from it that may be written.
    #[inline(always)]
    pub(crate) fn masked(self) -> (*mut u8, u64) {
        (self.start, self.mask)
    }
}

/// One entry of a table, in each of a row of tiles.
#[derive(Clone, Copy)]
pub(crate) struct Along<P> {
    pieces: P,
    mask: u64,
}

impl<'a, O: Offsets> Reads<'a, (&[Masked], O)> {
    #[inline(always)]
    pub(crate) fn entry(self, index: usize) -> Along<Reads<'a, O>> {
        Along { mask: self.offsets.0[index].mask, pieces: self.at(index) }
    }
}

impl Writes<'_, (&[Masked], Strided)> {
    /// The `N` entries from `first` on, in some of the `tiles`.
    #[inline(always)]
    pub(crate) fn entries<const N: usize>(
        &mut self,
        first: usize,
        tiles: &Range<usize>,
    ) -> Entries<'_, N> {
        let entries = *self.offsets.0[first..].first_chunk().expect("an entry past the last");
        let (start, offsets) = self.offsets.1.part(tiles);
        let position = self.position.wrapping_offset(start);
        Entries { entries, tiles: Writes { position, offsets, len: self.len, borrow: PhantomData } }
    }
}

/// A few entries of a table, in each of a row of tiles.
pub(crate) struct Entries<'a, const N: usize> {
    entries: [Masked; N],
    /// Where the entries count from. These are no pieces to write.
    tiles: Writes<'a, Strided>,
}

impl<const N: usize> Entries<'_, N> {
    #[inline(always)]
    pub(crate) fn entry(&mut self, index: usize) -> Along<Writes<'_, Strided>> {
        let Masked { offset, mask } = self.entries[index];
        let position = self.tiles.position.wrapping_offset(offset);
        Along { mask, pieces: Writes { position, ..self.tiles } }
    }
}

impl<'a, O: Offsets> Along<Reads<'a, O>> {
    #[inline(always)]
    pub(crate) fn window(self, tile: O::Index) -> Window<'a> {
        let Reads { position, offsets, len, .. } = self.pieces;
        Window {
            base: position,
            offset: offsets.get(tile),
            len,
            mask: self.mask,
            borrow: PhantomData,
        }
    }
}

impl Along<Reads<'_, Strided>> {
    /// Only some of the `tiles`, so that a loop over all that are left needs no check.
    #[inline(always)]
    pub(crate) fn part(self, tiles: &Range<usize>) -> Self {
        let (start, offsets) = self.pieces.offsets.part(tiles);
        let position = self.pieces.position.wrapping_offset(start);
        Self { pieces: Reads { position, offsets, ..self.pieces }, ..self }
    }

    /// This entry and the `next` as one. Panics unless that follows it in every tile.
    #[inline(always)]
    pub(crate) fn joined(self, next: Self) -> Self {
        let (first, second) = (self.pieces, next.pieces);
        assert!(
            second.position == first.position.wrapping_add(first.len)
                && (second.offsets.len, second.offsets.step)
                    == (first.offsets.len, first.offsets.step),
            "windows that are not adjacent"
        );
        Self { pieces: Reads { len: first.len + second.len, ..first }, ..self }
    }

    /// Where the entry would be in any tile, even one past the last. It is only good to prefetch.
    #[inline(always)]
    pub(crate) fn address(self, tile: usize) -> *const u8 {
        self.pieces.position.wrapping_offset(self.pieces.offsets.extrapolate(tile))
    }
}

impl Along<Writes<'_, Strided>> {
    /// Where the entry would be in any tile, even one past the last. It is only good to prefetch.
    #[inline(always)]
    pub(crate) fn address(&self, tile: usize) -> *const u8 {
        self.pieces.position.wrapping_offset(self.pieces.offsets.extrapolate(tile))
    }

    #[inline(always)]
    pub(crate) fn whole(&mut self, tile: usize) -> &mut Out {
        self.pieces.get(tile)
    }

    #[inline(always)]
    pub(crate) fn window(&mut self, tile: usize) -> WindowMut<'_> {
        let start = self.pieces.position.wrapping_offset(self.pieces.offsets.get(tile));
        WindowMut { start, mask: self.mask, borrow: PhantomData }
    }
}
