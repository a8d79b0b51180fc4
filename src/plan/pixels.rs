//! Finds the pixels and their channels in the loops of a conversion between floats and bytes.
//!
//! For a `[2, 100, 3]` image that becomes `[3, 2, 100]` floats, the loop over the 200 pixels steps
//! by 3 bytes. The loop over the channels steps by less, so it stays within a pixel, and each of its
//! iterations is a plane. An image that is also upscaled by 2 has 6 bytes to such a "pixel".

use arrayvec::ArrayVec;
use laneops_simd::{BLOCK, Float, MAX_CHANNELS, MAX_PLANES, Planes};

use super::map::{Conditions, Loop, Loops, OPERANDS, OUT, len, step};

/// A lookup makes its table at each call, which fewer elements than this do not repay.
const FEWEST_TO_REPAY_A_TABLE: usize = 8 << 10;

/// Where each channel starts in every operand, in the order that its kernel takes them.
pub(crate) type ChannelStarts = ArrayVec<[isize; OPERANDS], MAX_PLANES>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum PixelKernel {
    None,
    /// Between whole pixels and planes, in either direction.
    Shuffles,
    /// From any pixels to planes, with no step between.
    PlanarLookup,
    /// Likewise to pixels of floats.
    ChannelsLastLookup,
}

/// Which operand holds the bytes and which the floats, given the sizes of their elements.
pub(crate) fn bytes_and_floats(sizes: [usize; OPERANDS]) -> (usize, usize) {
    if sizes[0] == 1 { (0, OUT) } else { (OUT, 0) }
}

/// The kernel, the channels, and the loops that are left: first the one over the pixels of a row.
pub(super) fn find(
    loops: &[Loop],
    conditions: Conditions,
) -> Option<(PixelKernel, ChannelStarts, Loops)> {
    let (float, capabilities) = (conditions.pixel_float?, conditions.capabilities);
    let (bytes, floats) = bytes_and_floats(conditions.sizes);
    let size = conditions.sizes[floats] as isize;
    let shortest = usize::from(capabilities.vector_bytes).min(2 * BLOCK);
    let (row, is_planar) = match loops {
        [first, ..] if step(first, floats) != size => return None,
        [row, ..] if len(row) >= shortest => (row, true),
        [first, row, ..] if len(row) >= shortest && step(row, floats) == size * first[0] => {
            (row, false)
        }
        _ => return None,
    };
    let (pixel, is_mirrored) = (step(row, bytes).unsigned_abs(), step(row, bytes) < 0);
    let (mut channels, rest) = channels_within(loops, bytes, pixel)?;
    let in_order = channels.is_sorted_by_key(|channel| channel[bytes]);
    channels.sort_unstable_by_key(|channel| channel[bytes]);
    let places = channels.iter().map(|channel| (channel[bytes] - channels[0][bytes]) as usize);
    let (spanned, fills_pixels) = (1 + places.clone().max()?, places.eq(0..pixel));
    if bytes == OUT {
        let fits = is_planar && !is_mirrored && fills_pixels && Planes::PIXELS.contains(&pixel);
        return fits.then_some((PixelKernel::Shuffles, channels, rest));
    }
    // Channels-last floats take all their channels from the first loop.
    let has_one_pixel_of_floats = || rest[0] == *row && channels.len() == len(&loops[0]);
    if !(channels.len().max(spanned)..=MAX_CHANNELS).contains(&pixel)
        || !(is_planar || has_one_pixel_of_floats())
    {
        return None;
    }

    let holds_pixels = fills_pixels || usize::from(conditions.channels_held) >= pixel;
    let is_plain_map =
        fills_pixels && !is_mirrored && if is_planar { pixel == 1 } else { in_order };
    // A plain map widens bytes as it loads them, and loses only by its slower rounding to bf16.
    let is_small = loops.iter().map(len).product::<usize>() < FEWEST_TO_REPAY_A_TABLE;
    if is_plain_map && (float != Float::Bf16 || capabilities.masks || is_small) {
        return None;
    }
    // With masks come permutes, which take pixels apart cheaply and look 16-bit floats up whole.
    // Without them, strips still stream, which pays where memory binds.
    let prefers_strips = capabilities.masks || conditions.streams && float == Float::F32;
    let fills_vector = len(row) >= capabilities.vector_bytes.into();
    if prefers_strips && fills_vector && is_planar && !is_mirrored && holds_pixels {
        return Some((PixelKernel::Shuffles, channels, rest));
    }
    let group = usize::from(capabilities.vector_bytes) / 2;
    if !(holds_pixels || capabilities.loads_gaps) || (group - 1) * pixel + spanned < BLOCK {
        return None;
    }
    channels.sort_unstable_by_key(|channel| channel[floats]);
    let kernel =
        if is_planar { PixelKernel::PlanarLookup } else { PixelKernel::ChannelsLastLookup };
    Some((kernel, channels, rest))
}

/// The positions of the loops that stay within a `pixel` of the operand `bytes`, and the other
/// loops. Along those a channel must have one scale and one bias.
fn channels_within(loops: &[Loop], bytes: usize, pixel: usize) -> Option<(ChannelStarts, Loops)> {
    let (mut channels, mut rest) = (ChannelStarts::from_iter([[0; OPERANDS]]), Loops::new());
    for of in loops {
        if !(1..pixel).contains(&step(of, bytes).unsigned_abs()) {
            rest.push((step(of, 1) == 0 && step(of, 2) == 0).then_some(*of)?);
            continue;
        }
        let count = channels.len();
        for channel in count..count.checked_mul(len(of))? {
            let before = channels[channel - count];
            channels.try_push(std::array::from_fn(|i| before[i] + step(of, i))).ok()?;
        }
    }
    Some((channels, rest))
}
