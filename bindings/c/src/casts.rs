//! Casts, and images. The dtype of `out` is the one that is cast to.

use laneops::{Context, ToImage, ToTensor};
use laneops_catalog::convert;
use laneops_dlpack::DLTensor;

use crate::arguments::{COperand, integers, list};
use crate::status::Status;

/// `x`, broadcast to the shape of `out` and cast to its dtype as PyTorch casts. A float that an
/// integer dtype cannot hold saturates.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_copy_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    out: Option<&DLTensor>,
) -> Status {
    operator!("copy", |context, x; out| {
        laneops::copy_out(context, x, out)
    })
}

/// `x * scale + bias` in f32, as the dtype of `out`. To an integer it rounds half to even and
/// saturates. A tensor among `scale` and `bias` is f32, and broadcasts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_convert_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    scale: COperand,
    bias: COperand,
    out: Option<&DLTensor>,
) -> Status {
    operator!("convert", |context, x; out| {
        let [first, second] = &mut [None, None];
        laneops::convert_out(context, x, scale.get("scale", first)?, bias.get("bias", second)?, out)
    })
}

/// [.., H, W, C] to [.., C, H, W], as `(image * scale - mean) / std`, in one pass. `mean` and `std`
/// have `count` numbers: one, or one for each channel of the result. `channels` is null for all
/// of them, or picks and orders them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_image_to_tensor_out(
    context: Option<&Context>,
    image: Option<&DLTensor>,
    scale: f64,
    mean: *const f64,
    std: *const f64,
    count: i32,
    channels: *const i64,
    nchannels: i32,
    out: Option<&DLTensor>,
) -> Status {
    operator!("image_to_tensor", |context, image; out| {
        let (mean, std) = (list(mean, count.into(), "mean")?, list(std, count.into(), "std")?);
        let channels =
            (!channels.is_null()).then(|| integers(channels, nchannels, "channels")).transpose()?;
        let settings = ToTensor { mean, std, scale, channels: channels.as_deref() };
        laneops::image_to_tensor_out(context, image, &settings, out)
    })
}

/// [.., C*r*r, H, W] to [.., H*r, W*r, C] in one pass: pixel_shuffle by `upscale`, then convert.
/// The lists are as for image_to_tensor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_tensor_to_image_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    upscale: i64,
    scale: *const f64,
    bias: *const f64,
    count: i32,
    channels: *const i64,
    nchannels: i32,
    out: Option<&DLTensor>,
) -> Status {
    operator!("tensor_to_image", |context, x; out| {
        let (scale, bias) =
            (list(scale, count.into(), "scale")?, list(bias, count.into(), "bias")?);
        let channels =
            (!channels.is_null()).then(|| integers(channels, nchannels, "channels")).transpose()?;
        let upscale = convert(upscale, "upscale")?;
        let settings = ToImage { upscale, scale, bias, channels: channels.as_deref() };
        laneops::tensor_to_image_out(context, x, &settings, out)
    })
}
