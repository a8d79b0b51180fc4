//! Runs a conversion between planes of floats and pixels of bytes.

use arrayvec::ArrayVec;
use laneops_simd::{Channel, Elementwise, Float, MAX_PLANES, Number, PixelRow, Planes};
use laneops_simd::{Stores, Target, Transfer, Width};

use super::Job;
use crate::execute::Engine;
use crate::plan::NestBuf;
use crate::plan::map::{MapPlan, OUT, len, step};
use crate::plan::pixels::{PixelKernel, bytes_and_floats};

/// The planes' kind of float, if the kernels for pixels can do `operation`.
pub(super) fn float_of(operation: Elementwise) -> Option<Float> {
    const BYTE: Number = Number::Unsigned(Width::W1);
    match operation {
        Elementwise::Cast { from: BYTE, to: Number::Float(float) }
        | Elementwise::Convert { from: BYTE, to: Number::Float(float) }
        | Elementwise::Convert { from: Number::Float(float), to: BYTE } => {
            (float != Float::F64).then_some(float)
        }
        _ => None,
    }
}

#[inline(never)]
pub(super) fn run(
    job: &Job<'_>,
    engine: Engine<'_>,
    plan: &MapPlan,
    target: Target<'_>,
    stores: Stores,
) {
    let (starts, sizes) = (job.starts_of(plan), job.sizes());
    let (bytes, floats) = bytes_and_floats(sizes);
    let lowest = plan.channels.iter().map(|channel| channel[bytes]).min().unwrap_or(0);
    let mut offsets = ArrayVec::<_, MAX_PLANES>::new();
    let mut channels = ArrayVec::<_, MAX_PLANES>::new();
    for plane in &plan.channels {
        // A cast has no scale and no bias.
        let number = |operand: usize, unless_given: f32| match sizes[operand] {
            0 => unless_given,
            size => bytemuck::pod_read_unaligned(
                job.sources[operand]
                    .bytes(starts[operand].wrapping_add_signed(plane[operand]), size),
            ),
        };
        let place = (plane[bytes] - lowest) as usize;
        channels.push(Channel { place, scale: number(1, 1.0), bias: number(2, 0.0) });
        offsets.push(plane[floats]);
    }
    let is_planar = plan.pixel_kernel != PixelKernel::ChannelsLastLookup;
    let source = starts[0].wrapping_add_signed(if bytes == 0 { lowest } else { 0 });
    let writes_pixels = bytes == OUT || !is_planar;
    let start =
        starts[OUT].wrapping_add_signed(if writes_pixels { plan.channels[0][OUT] } else { 0 });
    let mut nest = NestBuf::at(source, start);
    plan.loops[1..].iter().for_each(|of| nest.push(len(of), step(of, 0), step(of, OUT)));
    let transfer = Transfer { source: job.sources[0], target, nest: nest.as_nest(), stores };
    let float = float_of(job.operation).expect("the plan has a kernel for pixels");
    let (offsets, channels) = (&offsets[..], &channels[..]);
    let (len, step) = (len(&plan.loops[0]), step(&plan.loops[0], bytes));
    if plan.pixel_kernel != PixelKernel::Shuffles {
        let row = PixelRow { float, channels, planes: is_planar.then_some(offsets), step, len };
        return engine.kernels.pixels_to_floats(transfer, row);
    }
    let planes = Planes { float, offsets, channels, pixel: step as usize, len };
    match bytes {
        OUT => engine.kernels.planes_to_pixels(transfer, planes),
        _ => engine.kernels.pixels_to_planes(transfer, planes),
    }
}
