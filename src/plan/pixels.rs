//! Finds the planes and the pixels in the loops of a conversion between floats and bytes.
//!
//! For a `[2, 100, 3]` image that becomes `[3, 2, 100]` floats, the loop over the 200 pixels steps
//! by 3 bytes. The loop over the channels steps by less, so it stays within a pixel, and each of its
//! iterations is a plane. An image that is also upscaled by 2 has 6 bytes to such a "pixel".

use arrayvec::ArrayVec;
use laneops_simd::{MAX_CHANNELS, MAX_PLANES, MAX_VECTOR, Planes};

use super::map::{Conditions, Loop, Loops, OPERANDS, OUT, len, step};

/// Where each plane starts in every operand, in the order of their bytes within a pixel.
pub(crate) type PlaneStarts = ArrayVec<[isize; OPERANDS], MAX_PLANES>;

/// Which operand holds the pixels and which the planes, given the sizes of their elements.
pub(crate) fn bytes_and_floats(sizes: [usize; OPERANDS]) -> (usize, usize) {
    if sizes[0] == 1 { (0, OUT) } else { (OUT, 0) }
}

/// The planes, and the loops that are left: first the one over the pixels of a row.
pub(super) fn planes(loops: &[Loop], conditions: Conditions) -> Option<(PlaneStarts, Loops)> {
    let (sizes, row) = (conditions.sizes, loops.first()?);
    let (bytes, floats) = bytes_and_floats(sizes);
    let pixel = usize::try_from(step(row, bytes)).ok()?;
    if len(row) < MAX_VECTOR || step(row, floats) != sizes[floats] as isize {
        return None;
    }
    let (mut planes, mut rest) = (PlaneStarts::from_iter([[0; OPERANDS]]), Loops::new());
    for of in loops {
        if !(1..pixel).contains(&step(of, bytes).unsigned_abs()) {
            // A plane has one scale and one bias.
            rest.push((step(of, 1) == 0 && step(of, 2) == 0).then_some(*of)?);
            continue;
        }
        let count = planes.len();
        for plane in count..count.checked_mul(len(of))? {
            let before = planes[plane - count];
            planes.try_push(std::array::from_fn(|i| before[i] + step(of, i))).ok()?;
        }
    }
    planes.sort_unstable_by_key(|plane| plane[bytes]);
    let places = planes.iter().map(|plane| (plane[bytes] - planes[0][bytes]) as usize);
    let fills_pixels = places.clone().eq(0..pixel);
    let has_kernel = if bytes == OUT {
        fills_pixels && Planes::rounds(pixel).is_some()
    } else {
        // The kernel reads whole pixels, even the channels that nobody wants.
        (planes.len().max(2)..=MAX_CHANNELS).contains(&pixel)
            && (fills_pixels || usize::from(conditions.channels_held) >= pixel)
            && places.max() < Some(pixel)
    };
    has_kernel.then_some((planes, rest))
}
