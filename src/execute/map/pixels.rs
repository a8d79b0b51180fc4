//! Runs a conversion between planes of floats and pixels of bytes.

use arrayvec::ArrayVec;
use laneops_simd::{Channel, Elementwise, Float, MAX_PLANES, Number, Planes};
use laneops_simd::{Stores, Target, Transfer, Width};

use super::Job;
use crate::execute::Engine;
use crate::plan::NestBuf;
use crate::plan::map::{MapPlan, OUT, len, step};
use crate::plan::pixels::bytes_and_floats;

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
    let lowest = plan.planes[0][bytes];
    let mut offsets = ArrayVec::<_, MAX_PLANES>::new();
    let mut channels = ArrayVec::<_, MAX_PLANES>::new();
    for plane in &plan.planes {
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
    let [source, start] = [0, OUT]
        .map(|side| starts[side].wrapping_add_signed(if side == bytes { lowest } else { 0 }));
    let mut nest = NestBuf::at(source, start);
    plan.loops[1..].iter().for_each(|of| nest.push(len(of), step(of, 0), step(of, OUT)));
    let transfer = Transfer { source: job.sources[0], target, nest: nest.as_nest(), stores };
    let planes = Planes {
        float: float_of(job.operation).expect("the plan has planes"),
        offsets: &offsets,
        channels: &channels,
        pixel: step(&plan.loops[0], bytes) as usize,
        len: len(&plan.loops[0]),
    };
    match bytes {
        OUT => engine.kernels.planes_to_pixels(transfer, planes),
        _ => engine.kernels.pixels_to_planes(transfer, planes),
    }
}
