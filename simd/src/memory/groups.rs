//! Walks the rows of a [`Map`]'s inputs and of its output side by side.
//!
//! The bounds are checked once. Each move then only adds to a pointer, so that a short row costs
//! little more than its elements.

// The compiler unrolls a loop over constant indices more surely than an iterator.
#![allow(clippy::needless_range_loop)]

use core::slice;

use super::{Offsets, Out, Scratch, Strided};
use crate::strands::Turns;
use crate::vector::unrolled;
use crate::{MAX_VECTOR, Map, Operand};

/// The bytes in a group of the widest elements.
pub(crate) const MAX_GROUP_BYTES: usize = 8 * MAX_VECTOR;

impl Map<'_> {
    /// Visits the first `N` inputs and the output, whose elements have these sizes, in groups of
    /// `group` elements. A row's last group is moved back if it would not be whole.
    ///
    /// A broadcast input gets a *room* of one group on the stack, which `spread` fills with copies
    /// of its element. A step of zero through that lets one loop serve every mix of broadcast and
    /// plain inputs.
    ///
    /// Panics first if a row is shorter than a group, or reaches outside its memory.
    #[inline(always)]
    pub(crate) fn for_each_group<const N: usize>(
        self,
        (sizes, out_size): ([usize; N], usize),
        group: usize,
        spread: impl Fn(&[u8], &mut Out),
        mut visit: impl FnMut([&[u8]; N], &mut Out),
    ) {
        let Self { inputs, target, start, rows, len, is_cold, .. } = self;
        assert!(len >= group && N <= inputs.len());
        // Knowing this, the compiler gives the commonest loops a constant step.
        assert!(N > 1 || !inputs[0].broadcast, "a lone input that is broadcast");
        rows.in_target().reach().check(start, len.saturating_mul(out_size), target.len);
        let mut scratch = [Scratch::<MAX_GROUP_BYTES>::UNINIT; N];
        let (mut rooms, mut starts) = ([core::ptr::null_mut(); N], [core::ptr::null(); N]);
        let (mut row_steps, mut steps, mut is_stale) = ([0; N], [0; N], [false; N]);
        // A loop would keep the arrays in memory, and their sizes from being constants.
        unrolled!(i in N, {
            let Operand { source, start, step, broadcast } = inputs[i];
            let bytes = if broadcast { sizes[i] } else { len.saturating_mul(sizes[i]) };
            Strided { len: rows.len, step }.reach().check(start, bytes, source.len);
            if broadcast {
                rooms[i] = scratch[i].zeroed(group * sizes[i]).as_mut_ptr();
                (starts[i], is_stale[i]) = (rooms[i].cast_const(), true);
            } else {
                (starts[i], row_steps[i], steps[i]) =
                    (source.start.wrapping_add(start), step, sizes[i]);
            }
        }, 0 1 2);
        let (whole, excess) = (len / group, len.next_multiple_of(group) - len);
        for row in Turns::new(rows.len, is_cold) {
            let at = |step: isize| step.wrapping_mul(row as isize);
            let (mut to, mut from) =
                (target.start.wrapping_add(start).wrapping_offset(at(rows.target)), starts);
            unrolled!(i in N, {
                from[i] = starts[i].wrapping_offset(at(row_steps[i]));
                if is_stale[i] {
                    let Operand { source, start, step, .. } = inputs[i];
                    let element = source.start.wrapping_add(start).wrapping_offset(at(step));
                    // SAFETY: the element was checked above, and no group of the room is borrowed.
                    unsafe {
                        spread(
                            slice::from_raw_parts(element, sizes[i]),
                            Out::from_raw_parts(rooms[i], group * sizes[i]),
                        );
                    }
                    is_stale[i] = step != 0;
                }
            }, 0 1 2);
            macro_rules! advance {
                ($elements:expr) => {
                    to = to.wrapping_add(out_size.wrapping_mul($elements));
                    for i in 0..N {
                        from[i] = from[i].wrapping_add(steps[i].wrapping_mul($elements));
                    }
                };
            }
            let (mut count, mut back) = (whole, excess);
            loop {
                for _ in 0..count {
                    let mut groups: [&[u8]; N] = [&[]; N];
                    // SAFETY: each group lies within a row that was checked above, or is a room. Only
                    // one group of the output is borrowed at a time.
                    let out = unsafe {
                        for i in 0..N {
                            groups[i] = slice::from_raw_parts(from[i], group * sizes[i]);
                        }
                        Out::from_raw_parts(to, group * out_size)
                    };
                    visit(groups, out);
                    advance!(group);
                }
                if back == 0 {
                    break;
                }
                advance!(back.wrapping_neg());
                (count, back) = (1, 0);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::panic::catch_unwind;
    use std::vec::Vec;

    use super::*;
    use crate::{Axis, Source, Stores, Target};

    /// The groups of two bytes in two rows of `len`, of an input of the bytes 0 to 9. Each row of
    /// the output starts five bytes after the one before.
    fn groups(start: usize, step: isize, broadcast: bool, len: usize) -> Vec<[u8; 2]> {
        let (bytes, mut out) = (core::array::from_fn::<_, 10, _>(|i| i as u8), [0; 10]);
        let map = Map {
            inputs: [Operand { source: Source::new(&bytes), start, step, broadcast }; 3],
            target: Target::new(&mut out),
            start: 0,
            rows: Axis { len: 2, source: 0, target: 5 },
            len,
            stores: Stores::Cached,
            is_cold: false,
        };
        let mut groups = Vec::new();
        let spread = |element: &[u8], room: &mut Out| room.copy_from(&[element[0]; 2]);
        map.for_each_group(([1; 2], 1), 2, spread, |[_, x], _| groups.push([x[0], x[1]]));
        groups
    }

    #[test]
    fn a_row_ends_on_its_last_element() {
        assert_eq!(groups(0, 8, false, 2), [[0, 1], [8, 9]]);
        assert_eq!(groups(7, -7, false, 3), [[7, 8], [8, 9], [0, 1], [1, 2]]);
    }

    #[test]
    fn a_broadcast_element_fills_each_group_of_its_row() {
        assert_eq!(groups(3, 6, true, 4), [[3, 3], [3, 3], [9, 9], [9, 9]]);
        assert_eq!(groups(9, 0, true, 2), [[9, 9]; 2]);
    }

    #[test]
    fn rows_that_reach_outside_or_hold_no_group_are_refused() {
        let inputs = [(1, 8, false, 2), (6, -7, false, 3), (4, 6, true, 4)];
        for (start, step, broadcast, len) in
            inputs.into_iter().chain([(0, 0, false, 6), (0, 0, false, 1)])
        {
            assert!(catch_unwind(|| groups(start, step, broadcast, len)).is_err());
        }
    }
}
