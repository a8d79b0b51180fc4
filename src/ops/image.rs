//! Pictures to a network's input, and its output to pictures, each in one pass.

use arrayvec::ArrayVec;
use laneops_simd::{Elementwise, Source};

use super::allocated;
use super::copy::conversion;
use super::pixel_shuffle::Shuffle;
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Result, ensure, error, named};
use crate::execute::map::Job;
use crate::plan::map::{Loop, OUT};
use crate::reference;
use crate::tensor::{
    Destination, Input, Output, Shape, Storage, StorageMut, Tensor, TensorBase, Wanted,
};

/// The channels that are converted together. An image may have any number.
const GROUP: usize = 64;

/// The settings of [`image_to_tensor`]. Start from the default and change what differs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ToTensor<'a> {
    /// What to subtract after scaling: one number, or one for each channel of the result. By
    /// default 0.
    pub mean: &'a [f64],
    /// What to divide by then, likewise. By default 1.
    pub std: &'a [f64],
    /// What to multiply by first. By default 1/255.
    pub scale: f64,
    /// The channels of the image to take, in order: `[2, 1, 0]` makes RGB of BGRA. By default all.
    pub channels: Option<&'a [usize]>,
}

impl Default for ToTensor<'_> {
    fn default() -> Self {
        Self { mean: &[0.0], std: &[1.0], scale: 1.0 / 255.0, channels: None }
    }
}

/// The settings of [`tensor_to_image`]. Start from the default and change what differs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ToImage<'a> {
    /// The factor of a [`pixel_shuffle`](crate::pixel_shuffle) to do first. By default 1.
    pub upscale: usize,
    /// What to multiply by: one number, or one for each channel of the result. By default 255.
    pub scale: &'a [f64],
    /// What to add then, likewise. By default 0.
    pub bias: &'a [f64],
    /// The channels to take after the shuffle, in order. By default all.
    pub channels: Option<&'a [usize]>,
}

impl Default for ToImage<'_> {
    fn default() -> Self {
        Self { upscale: 1, scale: &[255.0], bias: &[0.0], channels: None }
    }
}

/// Turns a `[.., H, W, C]` image into a normalised `[.., C, H, W]` tensor of `dtype`, in one pass.
///
/// Channel `c` is [`convert`](crate::convert) with `scale / std[c]` and `-mean[c] / std[c]`.
///
/// ```
/// use laneops::{Context, DType, TensorView, ToTensor};
///
/// let bgr = TensorView::new(&[0u8, 51, 255], &[1, 1, 3])?;
/// let settings =
///     ToTensor { mean: &[0.5], std: &[0.5], channels: Some(&[2, 0]), ..ToTensor::default() };
/// let x = laneops::image_to_tensor(&Context::default(), &bgr, &settings, DType::F32)?;
/// assert_eq!((x.sizes(), x.as_slice::<f32>()?), (&[2, 1, 1][..], &[1.0, -1.0][..]));
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn image_to_tensor(
    context: &Context,
    image: &TensorBase<impl Storage>,
    settings: &ToTensor<'_>,
    dtype: DType,
) -> Result<Tensor> {
    allocated(Some(dtype), |out| to_tensor(context, image.input(), settings, out))
}

/// [`image_to_tensor`] into `out`, in its dtype. It may be a view, such as the middle of a
/// letterbox.
///
/// ```
/// use laneops::{Context, TensorView, TensorViewMut, ToTensor};
///
/// let image = TensorView::new(&[0u8, 255, 255, 0], &[1, 2, 2])?;
/// let mut result = [0f32; 4];
/// let mut out = TensorViewMut::new(&mut result, &[2, 1, 2])?;
/// laneops::image_to_tensor_out(&Context::default(), &image, &ToTensor::default(), &mut out)?;
/// assert_eq!(result, [0.0, 1.0, 1.0, 0.0]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn image_to_tensor_out(
    context: &Context,
    image: &TensorBase<impl Storage>,
    settings: &ToTensor<'_>,
    out: &mut TensorBase<impl StorageMut>,
) -> Result<()> {
    to_tensor(context, image.input(), settings, out.destination())
}

/// Turns `[.., C * r * r, H, W]` into a `[.., H * r, W * r, C]` image of `dtype`, in one pass:
/// [`pixel_shuffle`](crate::pixel_shuffle) by `r`, and then [`convert`](crate::convert).
///
/// ```
/// use laneops::{Context, DType, TensorView, ToImage};
///
/// let x = TensorView::new(&[0.0f32, 0.2, 1.0, 7.0], &[4, 1, 1])?;
/// let settings = ToImage { upscale: 2, ..ToImage::default() };
/// let image = laneops::tensor_to_image(&Context::default(), &x, &settings, DType::U8)?;
/// assert_eq!((image.sizes(), image.as_slice::<u8>()?), (&[2, 2, 1][..], &[0, 51, 255, 255][..]));
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn tensor_to_image(
    context: &Context,
    x: &TensorBase<impl Storage>,
    settings: &ToImage<'_>,
    dtype: DType,
) -> Result<Tensor> {
    allocated(Some(dtype), |out| to_image(context, x.input(), settings, out))
}

/// [`tensor_to_image`] into `out`, in its dtype.
///
/// ```
/// use laneops::{Context, TensorView, TensorViewMut, ToImage};
///
/// let x = TensorView::new(&[0.0f32, 0.2, 1.0], &[3, 1, 1])?;
/// let mut result = [0u8; 3];
/// let mut out = TensorViewMut::new(&mut result, &[1, 1, 3])?;
/// laneops::tensor_to_image_out(&Context::default(), &x, &ToImage::default(), &mut out)?;
/// assert_eq!(result, [0, 51, 255]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn tensor_to_image_out(
    context: &Context,
    x: &TensorBase<impl Storage>,
    settings: &ToImage<'_>,
    out: &mut TensorBase<impl StorageMut>,
) -> Result<()> {
    to_image(context, x.input(), settings, out.destination())
}

fn to_tensor(
    context: &Context,
    image: Input<'_>,
    settings: &ToTensor<'_>,
    mut out: Destination<'_>,
) -> Result<()> {
    named("image_to_tensor", || {
        let (&ToTensor { mean, std, scale, channels }, x, mut sizes) =
            (settings, image.layout, image.layout.sizes);
        let [.., height, width, count] = sizes.as_mut() else {
            return Err(error!(Shape, "image", "needs at least 3 dims, but has {}", x.sizes.len()));
        };
        let picks = Picks::check(channels, *count, &[("mean", mean), ("std", std)])?;
        ensure!(!std.contains(&0.0), InvalidArgument, "std", "{std:?} has a zero");
        (*height, *width, *count) = (picks.count, *height, *width);
        let dtype = out.dtype_or(DType::F32);
        let operation = conversion(x.dtype, "image", dtype)?;
        let channel = |c| {
            (
                picks.get(c),
                [scale / of(std, c), -of(mean, c) / of(std, c)].map(|number| number as f32),
            )
        };
        out.write(context.allocation_limit(), Wanted::new(dtype, &sizes), [image], |out| {
            record!(
                context, "image_to_tensor", x => out.layout, mean = mean, std = std, scale = scale,
                channels = channels
            );
            let (c, y) = (sizes.len() - 3, out.layout);
            let pixels = [
                (x.sizes[c + 1], x.step(c + 1), y.step(c + 2)),
                (x.sizes[c], x.step(c), y.step(c + 1)),
            ];
            let held = if x.step(c + 2) == 1 { x.sizes[c + 2] } else { 0 };
            let channels = ((picks.count, x.step(c + 2), y.step(c)), held);
            match context.engine() {
                Some(_) => {
                    convert_channels(context, operation, image, &pixels, channels, &channel, out)
                }
                None => reference::image_to_tensor(image, &channel, out),
            }
        })
    })
}

fn to_image(
    context: &Context,
    x: Input<'_>,
    settings: &ToImage<'_>,
    mut out: Destination<'_>,
) -> Result<()> {
    named("tensor_to_image", || {
        let &ToImage { upscale: r, scale, bias, channels } = settings;
        let mut sizes: Shape = Shuffle::upscale(r).shape(&x.layout.sizes)?;
        let c = sizes.len() - 3;
        let picks = Picks::check(channels, sizes[c], &[("scale", scale), ("bias", bias)])?;
        sizes.as_mut()[c] = picks.count;
        sizes.as_mut()[c..].rotate_left(1);
        let dtype = out.dtype_or(DType::U8);
        let operation = conversion(x.layout.dtype, "x", dtype)?;
        let channel = |c| (picks.get(c), [of(scale, c) as f32, of(bias, c) as f32]);
        out.write(context.allocation_limit(), Wanted::new(dtype, &sizes), [x], |out| {
            record!(
                context, "tensor_to_image", x.layout => out.layout, upscale = r, scale = scale,
                bias = bias, channels = channels
            );
            let (deep, wide) = (x.layout, out.layout);
            // A step of a loop with one iteration may wrap, but is never used.
            let times = |step: isize| step.wrapping_mul(r as isize);
            let pixels = [
                (r, deep.step(c), wide.step(c + 1)),
                (deep.sizes[c + 2], deep.step(c + 2), times(wide.step(c + 1))),
                (r, times(deep.step(c)), wide.step(c)),
                (deep.sizes[c + 1], deep.step(c + 1), times(wide.step(c))),
            ];
            let channels = ((picks.count, times(times(deep.step(c))), wide.step(c + 2)), 0);
            match context.engine() {
                Some(_) => {
                    convert_channels(context, operation, x, &pixels, channels, &channel, out)
                }
                None => reference::tensor_to_image(x, r, &channel, out),
            }
        })
    })
}

/// The entry for channel `c` of a list that may have one for all.
fn of(list: &[f64], c: usize) -> f64 {
    list[c.min(list.len() - 1)]
}

/// The channels that a result takes.
#[derive(Clone, Copy)]
struct Picks<'a> {
    channels: Option<&'a [usize]>,
    count: usize,
}

impl<'a> Picks<'a> {
    /// Each of the `lists` must have an entry for each channel that is taken, or one for all.
    fn check(
        channels: Option<&'a [usize]>,
        available: usize,
        lists: &[(&'static str, &[f64])],
    ) -> Result<Self> {
        let missing = channels.into_iter().flatten().find(|&&channel| channel >= available);
        ensure!(
            missing.is_none(),
            InvalidArgument,
            "channels",
            "{} is not one of {available} channels",
            missing.unwrap_or(&0)
        );
        let count = channels.map_or(available, <[_]>::len);
        for &(name, list) in lists {
            let len = list.len();
            ensure!(
                len == 1 || len == count,
                InvalidArgument,
                name,
                "has {len} numbers, but must have 1 or {count}"
            );
        }
        Ok(Self { channels, count })
    }

    fn get(self, index: usize) -> usize {
        self.channels.map_or(index, |channels| channels[index])
    }
}

/// A loop's iterations, and its steps in the input and in the output.
type Steps = (usize, isize, isize);

/// Converts every pixel and item of a batch. `channel` gives a channel's source, scale and bias.
/// Channels that are evenly spaced in the input go in one pass. The input has `held` channels that
/// are adjacent bytes, taken or not.
fn convert_channels(
    context: &Context,
    operation: Elementwise,
    x: Input<'_>,
    pixels: &[Steps],
    ((count, from, to), held): (Steps, usize),
    channel: &dyn Fn(usize) -> (usize, [f32; 2]),
    mut out: Output<'_>,
) {
    let Some(engine) = context.engine().filter(|_| out.layout.numel > 0) else { return };
    let mut first = 0;
    while first < count {
        let source = |c: usize| channel(c).0 as isize;
        let spacing = if first + 1 < count { source(first + 1) - source(first) } else { 0 };
        let group = (first..count.min(first + GROUP))
            .take_while(|&c| source(c) == source(first) + (c - first) as isize * spacing);
        let [scales, biases]: [ArrayVec<f32, GROUP>; 2] =
            [0, 1].map(|which| group.clone().map(|c| channel(c).1[which]).collect());
        // Numbers that are the same for all channels let the loops merge.
        let step = |numbers: &[f32]| {
            if numbers.iter().all(|number| number.to_bits() == numbers[0].to_bits()) {
                0
            } else {
                4
            }
        };
        let batch = (0..x.layout.sizes.len() - 3)
            .map(|dim| (x.layout.sizes[dim], x.layout.step(dim), out.layout.step(dim)));
        let others = pixels
            .iter()
            .copied()
            .chain(batch)
            .map(|(len, from, to)| [len as isize, from, 0, 0, to]);
        let channels: Loop =
            [scales.len() as isize, from.wrapping_mul(spacing), step(&scales), step(&biases), to];
        let lowest = source(first).min(source(first + scales.len() - 1)) as usize;
        let job = Job {
            operation,
            sources: [
                x.source,
                Source::new(bytemuck::cast_slice(&scales)),
                Source::new(bytemuck::cast_slice(&biases)),
            ],
            starts: [
                x.layout.origin.wrapping_add_signed(source(first) * from),
                0,
                0,
                out.layout.origin.wrapping_add_signed(first as isize * to),
            ],
            loops: others.chain([channels]).filter(|of| of[0] > 1).collect(),
            in_place: [false; OUT],
            channels_held: u8::try_from(held.saturating_sub(lowest)).unwrap_or(u8::MAX),
        };
        job.run(engine, out.target.reborrow());
        first += scales.len();
    }
}
