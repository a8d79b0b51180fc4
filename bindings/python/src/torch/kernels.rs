//! The operators of PyTorch that laneops stands in for.
//!
//! Each has the C++ name of the stock kernel, and a function that serves a call. That gives `None`
//! unless its result is the stock kernel's to the bit and the stride. Errors give `None` too, so
//! that PyTorch raises its own.

use laneops::{Context, DType, Pooling, Resize, TensorView, TensorViewMut, shape};

use super::drop_in::{Call, kernels};
use super::gains;
use super::layouts::{dense_strides, is_in_order, suggests_channels_last};
use super::native::{Native, Tensor};

kernels! {
    "copy_" = "_ZN2at6native5copy_ERNS_6TensorERKS1_b"
    (target: Tensor, source: Tensor, non_blocking: bool) -> Same,
    |call| copy(call, &target, &source);
    "pixel_shuffle" = "_ZN2at3cpu13pixel_shuffleERKNS_6TensorEl"
    (x: Tensor, factor: i64) -> Tensor,
    |call| {
        let (x, factor) = (call.large(&x).filter(|x| x.rank() < 5)?, factor.try_into().ok()?);
        call.make(suggests_channels_last(&x), |context, out| {
            laneops::pixel_shuffle_out(context, &x, factor, out)
        })
    };
    "pixel_unshuffle" = "_ZN2at3cpu15pixel_unshuffleERKNS_6TensorEl"
    (x: Tensor, factor: i64) -> Tensor,
    |call| {
        let (x, factor) = (call.large(&x).filter(|x| x.rank() < 5)?, factor.try_into().ok()?);
        call.make(suggests_channels_last(&x), |context, out| {
            laneops::pixel_unshuffle_out(context, &x, factor, out)
        })
    };
    "cat" = "_ZN2at3cpu3catERKN3c108IListRefINS_6TensorEEEl"
    (tensors: Tensors, dim: i64) -> Tensor,
    |call| {
        let may_gain = |part: &Tensor| !part.is_contiguous() || gains::join_contiguous(part, dim);
        let is_large = tensors.iter().map(Tensor::numel).sum::<usize>() >= call.fewest_elements;
        (is_large && call.pays(|| tensors.iter().any(may_gain))).then_some(())?;
        let parts: smallvec::SmallVec<[_; 4]> =
            tensors.iter().map(|part| call.view(part)).collect::<Option<_>>()?;
        let channels_last = parts.iter().all(suggests_channels_last);
        call.pays(|| parts.iter().any(|part| gains::join(part, dim, channels_last))).then_some(())?;
        call.make(channels_last, |context, out| {
            laneops::cat_out(context, &parts, dim as isize, out)
        })
    };
    "upsample_nearest2d" =
    "_ZN2at3cpu18upsample_nearest2dERKNS_6TensorEN3c108ArrayRefIlEESt8optionalIdES8_"
    (x: Tensor, size: Ints, scale_h: Option<f64>, scale_w: Option<f64>) -> Tensor,
    |call| upsample(call, &call.large(&x)?, &size, [scale_h, scale_w]);
    "max_pool2d_with_indices" =
    "_ZN2at3cpu23max_pool2d_with_indicesERKNS_6TensorEN3c108ArrayRefIlEES6_S6_S6_b"
    (x: Tensor, kernel: Ints, stride: Ints, padding: Ints, dilation: Ints, ceil_mode: bool) -> Pair,
    |call| {
        let stride = pair(if stride.is_empty() { &kernel } else { &stride })?;
        max_pool(
            call,
            &call.large(&x)?,
            &Pooling {
                kernel_size: pair(&kernel)?,
                stride,
                padding: pair(&padding)?,
                dilation: pair(&dilation)?,
                ceil_mode,
            },
        )
    };
    "where.self" = "_ZN2at3cpu5whereERKNS_6TensorES3_S3_"
    (condition: Tensor, a: Tensor, b: Tensor) -> Tensor,
    |call| {
        let [condition, a, b] =
            call.elementwise([&condition, &a, &b]).filter(|all| all[0].dtype() == DType::Bool)?;
        call.make(false, |context, out| laneops::where_out(context, &condition, &a, &b, out))
    };
    "eq.Tensor" = "_ZN2at3cpu2eqERKNS_6TensorES3_"
    (a: Tensor, b: Tensor) -> Tensor,
    |call| compare!(call, eq_out, a, b);
    "ne.Tensor" = "_ZN2at3cpu2neERKNS_6TensorES3_"
    (a: Tensor, b: Tensor) -> Tensor,
    |call| compare!(call, ne_out, a, b);
    "lt.Tensor" = "_ZN2at3cpu2ltERKNS_6TensorES3_"
    (a: Tensor, b: Tensor) -> Tensor,
    |call| compare!(call, lt_out, a, b);
    "le.Tensor" = "_ZN2at3cpu2leERKNS_6TensorES3_"
    (a: Tensor, b: Tensor) -> Tensor,
    |call| compare!(call, le_out, a, b);
    "gt.Tensor" = "_ZN2at3cpu2gtERKNS_6TensorES3_"
    (a: Tensor, b: Tensor) -> Tensor,
    |call| compare!(call, gt_out, a, b);
    "ge.Tensor" = "_ZN2at3cpu2geERKNS_6TensorES3_"
    (a: Tensor, b: Tensor) -> Tensor,
    |call| compare!(call, ge_out, a, b);
    "any" = "_ZN2at3cpu3anyERKNS_6TensorE"
    (x: Tensor) -> Tensor,
    |call| reduce!(call, any_dims_out, x, None, false);
    "all" = "_ZN2at3cpu3allERKNS_6TensorE"
    (x: Tensor) -> Tensor,
    |call| reduce!(call, all_dims_out, x, None, false);
    "any.dim" = "_ZN2at3cpu3anyERKNS_6TensorElb"
    (x: Tensor, dim: i64, keepdim: bool) -> Tensor,
    |call| reduce!(call, any_dims_out, x, Some(&[dim as isize]), keepdim);
    "all.dim" = "_ZN2at3cpu3allERKNS_6TensorElb"
    (x: Tensor, dim: i64, keepdim: bool) -> Tensor,
    |call| reduce!(call, all_dims_out, x, Some(&[dim as isize]), keepdim);
    "repeat_interleave.Tensor" = "_ZN2at3cpu17repeat_interleaveERKNS_6TensorESt8optionalIlE"
    (counts: Tensor, size: Option<i64>) -> Tensor,
    |call| {
        let (counts, size) = (
            call.view(&counts).filter(|counts| counts.rank() == 1)?,
            size.map(usize::try_from).transpose().ok()?,
        );
        call.make(false, |context, out| laneops::repeat_indices_out(context, &counts, size, out))
    };
    "index_select" = "_ZN2at3cpu12index_selectERKNS_6TensorElS3_"
    (x: Tensor, dim: i64, index: Tensor) -> Tensor,
    |call| {
        call.pays(|| gains::index_select(&x, dim, &index)).then_some(())?;
        let (x, index) = (call.large(&x)?, call.view(&index).filter(|index| index.rank() == 1)?);
        call.make(false, |context, out| {
            laneops::index_select_out(context, &x, dim as isize, &index, out)
        })
    };
    "isin.Tensor_Tensor" = "_ZN2at3cpu4isinERKNS_6TensorES3_bb"
    (x: Tensor, members: Tensor, assume_unique: bool, invert: bool) -> Tensor,
    |call| {
        // If the elements are not unique after all, PyTorch's answer depends on how it sorts.
        (!assume_unique && call.pays(|| gains::isin(&members))).then_some(())?;
        isin(call, &call.large(&x)?, &call.view(&members)?, invert)
    };
}

macro_rules! compare {
    ($call:ident, $operator:ident, $a:ident, $b:ident) => {{
        $call.pays(|| $a.dtype().is_some_and(gains::compare)).then_some(())?;
        let [a, b] = $call.elementwise([&$a, &$b])?;
        $call.make(false, |context, out| laneops::$operator(context, &a, &b, out))
    }};
}

/// PyTorch answers a `u8` tensor in `u8`.
macro_rules! reduce {
    ($call:ident, $operator:ident, $x:ident, $dims:expr, $keepdim:expr) => {{
        let x = $call.large(&$x).filter(|x| x.dtype() != DType::U8)?;
        $call.make(false, |context, out| laneops::$operator(context, &x, $dims, $keepdim, out))
    }};
}
use {compare, reduce};

/// Whether all of PyTorch's kernels take this dtype.
pub fn is_common(dtype: DType) -> bool {
    !dtype.is_float8() && !matches!(dtype, DType::U16 | DType::U32 | DType::U64)
}

impl Call<'_> {
    /// Whether to serve a call that laneops may be no `faster` at.
    fn pays(&self, faster: impl FnOnce() -> bool) -> bool {
        self.fewest_elements == 0 || faster()
    }

    /// A tensor of a [common](is_common) dtype.
    #[inline(never)]
    fn view<'t>(&self, tensor: &'t Tensor) -> Option<TensorView<'t>> {
        (!tensor.is_lazy()).then_some(())?;
        // SAFETY: the dispatcher gives a CPU kernel only dense CPU tensors, and the use of its
        // arguments.
        let view = unsafe { tensor.view() }?;
        is_common(view.dtype()).then_some(view)
    }

    /// Likewise, with dims, and large enough for laneops to be faster.
    fn large<'t>(&self, tensor: &'t Tensor) -> Option<TensorView<'t>> {
        (tensor.numel() >= self.fewest_elements)
            .then(|| self.view(tensor))
            .flatten()
            .filter(|view| view.rank() > 0)
    }

    /// The inputs of an elementwise operator whose result is row-major.
    fn elementwise<'t, const N: usize>(
        &self,
        tensors: [&'t Tensor; N],
    ) -> Option<[TensorView<'t>; N]> {
        tensors.iter().any(|tensor| tensor.numel() >= self.fewest_elements).then_some(())?;
        let views = tensors.into_iter().map(|tensor| self.view(tensor).filter(is_in_order));
        views.collect::<Option<arrayvec::ArrayVec<_, N>>>()?.into_inner().ok()
    }

    /// Allocates the result of `operator`, and runs it.
    fn make(
        &self,
        channels_last: bool,
        operator: impl Fn(&Context, &mut TensorViewMut<'_>) -> laneops::Result<()>,
    ) -> Option<Tensor> {
        let wanted = shape::of(None, |out| operator(self.context, out)).ok()?;
        self.fill(wanted.dtype(), wanted.sizes(), channels_last, |out| {
            operator(self.context, out).ok()
        })
    }

    fn fill(
        &self,
        dtype: DType,
        sizes: &[usize],
        channels_last: bool,
        write: impl FnOnce(&mut TensorViewMut<'_>) -> Option<()>,
    ) -> Option<Tensor> {
        let bytes = sizes.iter().try_fold(dtype.size(), |bytes, &size| bytes.checked_mul(size));
        bytes.filter(|bytes| (1..=self.context.allocation_limit()).contains(bytes))?;
        let strides = dense_strides(sizes, channels_last);
        let (tensor, data) = Native::get().empty(dtype, sizes, &strides)?;
        // SAFETY: the memory has just been allocated with this layout.
        let out = unsafe { TensorViewMut::from_raw_parts(data, dtype, sizes, Some(&strides)) };
        write(&mut out.ok()?)?;
        Some(tensor)
    }
}

fn copy(call: &Call<'_>, target: &Tensor, source: &Tensor) -> Option<()> {
    (target.numel() >= call.fewest_elements && !target.is_lazy()).then_some(())?;
    let cast_gains = || gains::cast(source.dtype()?, target.dtype()?).then_some(());
    let is_one_run =
        || target.is_contiguous() && source.is_contiguous() && target.numel() == source.numel();
    call.pays(|| !is_one_run() || cast_gains().is_some()).then_some(())?;
    // Asking to write may move a tensor's memory, so the source is looked at afterwards.
    // SAFETY: it is a CPU tensor that this call is to write. `copy_out` refuses an overlap.
    let (mut out, x) = (unsafe { target.view_mut() }?, call.view(source)?);
    let is_exact = match (x.dtype(), out.dtype()) {
        (from, to) if from == to => true,
        // Out of range, what PyTorch makes of a float depends on the CPU.
        (from, DType::U8) if from.is_float() => fits_bytes(call, &x, &mut out).is_some(),
        (from, to) if from.is_float() && !to.is_float() => to == DType::Bool,
        // So does whether it rounds a wide number once or twice.
        (from, DType::F16 | DType::BF16) => from.size() < 4 || from == DType::F32,
        _ => true,
    };
    let has_short_runs = || x.expand(out.sizes()).is_ok_and(|x| gains::copy(&x, out.strides()));
    (is_exact && x.rank() <= out.rank() && call.pays(|| cast_gains().is_some() || has_short_runs()))
        .then(|| laneops::copy_out(call.context, &x, &mut out).ok())?
}

/// Whether all the floats lie from 0 up to 256, as those of an image do. It tests each into `out`,
/// which one kernel or the other then overwrites.
fn fits_bytes(call: &Call<'_>, x: &TensorView<'_>, out: &mut TensorViewMut<'_>) -> Option<()> {
    // As an unsigned integer, a negative float or a NaN is greater than any that fits.
    let (unsigned, limit) = match x.dtype() {
        DType::F32 => (DType::U32, 256f32.to_bits()),
        DType::BF16 => (DType::U16, 256f32.to_bits() >> 16),
        DType::F16 => (DType::U16, 0x5c00),
        _ => return None,
    };
    // PyTorch might refuse other shapes, and must then find `out` as it was.
    (x.sizes() == out.sizes()).then_some(())?;
    // SAFETY: these are the elements of `x`, as integers of the same size.
    let bits =
        unsafe { TensorView::from_raw_parts(x.as_ptr(), unsigned, x.sizes(), Some(x.strides())) };
    laneops::lt_out(call.context, &bits.ok()?, limit, out).ok()?;
    laneops::is_all(call.context, out).ok()?.then_some(())
}

/// Compares integers with each of a few members, as a language model does with its banned tokens.
fn isin(
    call: &Call<'_>,
    x: &TensorView<'_>,
    members: &TensorView<'_>,
    invert: bool,
) -> Option<Tensor> {
    /// The comparisons wait in a tensor of their own, of up to this many bytes.
    const MOST_COMPARISONS: usize = 16 << 20;
    let is_integer = !x.dtype().is_float() && x.dtype() != DType::Bool;
    (is_integer && members.dtype() == x.dtype()).then_some(())?;
    x.numel().checked_mul(members.numel()).filter(|&count| count <= MOST_COMPARISONS)?;
    let mut column = vec![1; 1 + x.rank()];
    column[0] = members.numel();
    let (context, members) = (call.context, members.reshape(&column).ok()?);
    call.fill(DType::Bool, x.sizes(), false, |out| {
        if invert {
            let differs = laneops::ne(context, x, &members).ok()?;
            laneops::all_dims_out(context, &differs.view(), Some(&[0]), false, out).ok()
        } else {
            let equals = laneops::eq(context, x, &members).ok()?;
            laneops::any_dims_out(context, &equals.view(), Some(&[0]), false, out).ok()
        }
    })
}

fn pair(numbers: &[i64]) -> Option<[usize; 2]> {
    match *numbers {
        [both] => pair(&[both, both]),
        [height, width] => {
            Some([u16::try_from(height).ok()?.into(), u16::try_from(width).ok()?.into()])
        }
        _ => None,
    }
}

/// PyTorch's kernels round the source's index in several ways, which agree on powers of two.
fn upsample(
    call: &Call<'_>,
    x: &TensorView<'_>,
    size: &[i64],
    scales: [Option<f64>; 2],
) -> Option<Tensor> {
    let (&[_, _, height, width], size) = (x.sizes(), pair(size).filter(|_| size.len() == 2)?)
    else {
        return None;
    };
    let is_exact = |dim: usize, len: usize| {
        let factor = size[dim] / len;
        factor * len == size[dim]
            && factor.is_power_of_two()
            && scales[dim].is_none_or(|scale| scale == factor as f64)
    };
    (is_exact(0, height) && is_exact(1, width) && (x.dtype().is_float() || x.dtype() == DType::U8))
        .then_some(())?;
    call.make(suggests_channels_last(x), |context, out| {
        laneops::upsample_nearest2d_out(context, x, Resize::To(size), out)
    })
}

fn max_pool(call: &Call<'_>, x: &TensorView<'_>, pooling: &Pooling) -> Option<[Tensor; 2]> {
    // A dilated window may hold only padding, for which PyTorch's layouts give different indices.
    (matches!(x.rank(), 3 | 4) && x.dtype().is_float() && pooling.dilation == [1, 1])
        .then_some(())?;
    let channels_last = suggests_channels_last(x);
    let wanted =
        shape::of(None, |out| laneops::max_pool2d_out(call.context, x, pooling, out)).ok()?;
    let (sizes, mut indices) = (wanted.sizes(), None);
    let maxima = call.fill(x.dtype(), sizes, channels_last, |out| {
        let write = |indices: &mut TensorViewMut<'_>| {
            laneops::max_pool2d_with_indices_out(call.context, x, pooling, out, indices).ok()
        };
        indices = call.fill(DType::I64, sizes, channels_last, write);
        Some(())
    })?;
    Some([maxima, indices?])
}
