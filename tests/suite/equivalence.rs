//! Every backend, serial and parallel, writes the bytes that the reference writes and no others.

use laneops::{Backend, BlockOrder, Context, DType, Generator, Result, TensorViewMut, shape};
use proptest::prelude::*;

use crate::strategies::{
    Arrangement, Noise, arrangement, config, dtype, length, limit, movable_dtype, sizes,
};
use crate::{CONTEXTS, on};

pub fn assert_equivalent(
    out: &Arrangement,
    dtype: DType,
    sizes: &[usize],
    call: impl Fn(&Context, &mut TensorViewMut<'_>) -> Result<()>,
) {
    let run = |context: &Context| {
        let mut placed = out.output(dtype, sizes);
        call(context, &mut placed.view_mut()).unwrap();
        assert!(placed.buffer.guards_intact(), "{context:?} wrote outside its output");
        placed
    };
    // The others are compared with all of its bytes, so their gaps are checked too.
    let expected = run(&on(Backend::Scalar));
    assert!(expected.gaps_intact(), "the reference wrote between its elements");
    let difference = |context: &Context| {
        let byte =
            run(context).buffer.iter().zip(expected.buffer.iter()).position(|(a, b)| a != b)?;
        Some(format!("{} on {} threads at byte {byte}", context.backend(), context.num_threads()))
    };
    let others = CONTEXTS.iter().filter(|context| context.backend() != Backend::Scalar);
    let differences: Vec<_> = others.filter_map(difference).collect();
    assert!(differences.is_empty(), "these differ from the reference: {differences:?}");
}

/// Like [`assert_equivalent`], for an output with the dtype and the sizes that `call` describes.
pub fn assert_described(
    out: &Arrangement,
    dtype: Option<DType>,
    call: impl Fn(&Context, &mut TensorViewMut<'_>) -> Result<()>,
) {
    let result = shape::of(dtype, |out| call(&on(Backend::Scalar), out)).unwrap();
    assert_equivalent(out, result.dtype(), result.sizes(), call);
}

fn shuffle_sizes() -> impl Strategy<Value = (usize, Vec<usize>)> {
    let channels = prop_oneof![1..5usize, length()];
    let batch = prop::collection::vec(1..3usize, 0..3);
    (1..10usize, batch, channels, length(), length()).prop_map(|(side, batch, c, h, w)| {
        (side, limit([batch, vec![c, h.min(40), w]].concat(), 60_000 / (side * side)))
    })
}

fn order() -> impl Strategy<Value = BlockOrder> {
    prop_oneof![2 => Just(BlockOrder::Crd), 1 => Just(BlockOrder::Dcr)]
}

/// The bits of infinity, or of all but the top bit for other dtypes.
fn infinity(dtype: DType) -> u64 {
    match dtype {
        DType::F16 => 0x7c00,
        DType::BF16 => 0x7f80,
        DType::F32 => 0x7f80_0000,
        DType::F64 => 0x7ff << 52,
        _ => u64::MAX >> (65 - 8 * dtype.size()),
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Reduction {
    Any,
    All,
    AllFinite,
}

/// An element that decides the reduction, or one that only just does not.
fn element(reduction: Reduction, dtype: DType, decides: bool, noise: &mut Noise) -> u64 {
    let bits = 8 * dtype.size();
    let sign = if dtype.is_float() { (noise.next() & 1) << (bits - 1) } else { 0 };
    let one_bit = 1 << noise.below(bits - usize::from(dtype.is_float()));
    let lowest_exponent_bit = infinity(dtype) & infinity(dtype).wrapping_neg();
    sign | match (reduction, decides) {
        (Reduction::Any, true) | (Reduction::All, false) => one_bit,
        (Reduction::Any, false) | (Reduction::All, true) => 0,
        (Reduction::AllFinite, true) => infinity(dtype) | one_bit,
        (Reduction::AllFinite, false) => {
            (infinity(dtype) | noise.next()) & !(lowest_exponent_bit << noise.below(5))
        }
    }
}

pub fn check_reduction(
    reduction: Reduction,
    dtype: DType,
    sizes: &[usize],
    reduced: u32,
    keepdim: bool,
    x: &Arrangement,
    out: &Arrangement,
) {
    let dims: Vec<_> = (0..sizes.len() as isize).filter(|dim| reduced >> dim & 1 == 1).collect();
    let depth: usize = dims.iter().map(|&dim| sizes[dim as usize]).product();
    // About half of the results go each way, or else nearly all are decided early.
    let rarity = if reduced >> 29 == 0 { depth / 20 + 1 } else { depth + 1 };
    let x =
        x.input(dtype, sizes, |noise| element(reduction, dtype, noise.below(rarity) == 0, noise));
    let call = match reduction {
        Reduction::Any => {
            |c: &Context, x: &_, d: Option<&[isize]>, k, o: &mut TensorViewMut<'_>| {
                laneops::any_dims_out(c, x, d, k, o)
            }
        }
        Reduction::All => {
            |c: &Context, x: &_, d: Option<&[isize]>, k, o: &mut TensorViewMut<'_>| {
                laneops::all_dims_out(c, x, d, k, o)
            }
        }
        Reduction::AllFinite => {
            |c: &Context, x: &_, d: Option<&[isize]>, k, o: &mut TensorViewMut<'_>| {
                laneops::all_finite_dims_out(c, x, d, k, o)
            }
        }
    };
    let (result, x) = (shape::any(sizes, Some(&dims), keepdim).unwrap(), x.view());
    assert_equivalent(out, DType::Bool, &result, |context, out| {
        call(context, &x, Some(&dims), keepdim, out)
    });
}

fn reduction() -> impl Strategy<Value = Reduction> {
    prop_oneof![Just(Reduction::Any), Just(Reduction::All), Just(Reduction::AllFinite)]
}

/// Draws counts that are mostly zero, tiny or now and then huge, and add up to about `budget`.
fn count(style: u8, len: usize, budget: usize) -> impl FnMut(&mut Noise) -> u64 {
    let mean = (budget / len.max(1)).max(1);
    move |noise| match style % 4 {
        0 => u64::from(noise.below(100) == 0) * noise.below(3) as u64,
        1 => noise.below(5.min(2 * mean + 1)) as u64,
        2 => noise.below(40.min(2 * mean + 1)) as u64,
        _ if noise.below(len.max(1)) < 2 => noise.below(budget.min(30 * mean) + 1) as u64,
        _ => noise.below(2) as u64,
    }
}

fn count_dtype() -> impl Strategy<Value = DType> {
    prop_oneof![Just(DType::I32), Just(DType::I64)]
}

pub fn generator() -> impl Strategy<Value = Generator> {
    let near_a_carry = (0..300u64, any::<bool>())
        .prop_map(|(back, top)| if top { !back } else { (1 << 32) - back });
    (any::<u64>(), prop_oneof![Just(0), any::<u64>(), near_a_carry])
        .prop_map(|(seed, offset)| Generator::new(seed).with_offset(offset))
}

/// A range that `dtype` holds, often of a size where the digits per word change.
pub fn range(dtype: DType, noise: &mut Noise) -> (i64, i64) {
    let (least, most): (i128, i128) = match dtype {
        DType::Bool => (0, 1),
        DType::F16 => (-2048, 2048),
        DType::BF16 => (-256, 256),
        DType::F32 => (-1 << 24, 1 << 24),
        DType::F64 => (-1 << 53, 1 << 53),
        DType::U8 | DType::U16 | DType::U32 | DType::U64 => (0, (1 << (8 * dtype.size())) - 1),
        _ => (-1 << (8 * dtype.size() - 1), (1 << (8 * dtype.size() - 1)) - 1),
    };
    let values = most.min(i128::from(i64::MAX) - 1) - least + 1;
    let bits = if noise.below(2) == 0 {
        [4, 8, 16, 32, 48, 64][noise.below(6)]
    } else {
        noise.below(8 * dtype.size())
    };
    let len = ((1i128 << bits) + noise.below(3) as i128 - 1).clamp(1, values);
    let low = least + i128::from(noise.next()) % (values - len + 1);
    (low as i64, (low + len) as i64)
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn depth_to_space(
        dtype in dtype(),
        (side, mut sizes) in shuffle_sizes(),
        mode in order(),
        x in arrangement(),
        out in prop::option::of(arrangement()),
    ) {
        let channels = sizes.len() - 3;
        sizes[channels] *= side * side;
        let (out, x) = (out.unwrap_or(x), x.input(dtype, &sizes, Noise::next));
        assert_equivalent(&out, dtype, &shape::depth_to_space(&sizes, side)?, |context, out| {
            laneops::depth_to_space_out(context, &x.view(), side, mode, out)
        });
    }

    #[test]
    fn space_to_depth(
        dtype in dtype(),
        (side, mut sizes) in shuffle_sizes(),
        mode in order(),
        x in arrangement(),
        out in prop::option::of(arrangement()),
    ) {
        sizes.iter_mut().rev().take(2).for_each(|size| *size *= side);
        let (out, x) = (out.unwrap_or(x), x.input(dtype, &sizes, Noise::next));
        assert_equivalent(&out, dtype, &shape::space_to_depth(&sizes, side)?, |context, out| {
            laneops::space_to_depth_out(context, &x.view(), side, mode, out)
        });
    }

    #[test]
    fn shuffle_undoes_unshuffle((side, mut sizes) in shuffle_sizes(), x in arrangement()) {
        sizes.iter_mut().rev().take(2).for_each(|size| *size *= side);
        let (context, x) = (Context::new()?, x.input(DType::U16, &sizes, Noise::next));
        let back = laneops::pixel_shuffle(
            &context,
            &laneops::pixel_unshuffle(&context, &x.view(), side)?,
            side,
        )?;
        prop_assert_eq!(back.sizes(), &sizes);
        prop_assert_eq!(back.to_vec::<u16>()?, x.view().to_vec::<u16>()?);
    }

    #[test]
    fn permute_copy(
        dtype in movable_dtype(),
        sizes in sizes(60_000),
        seed: u64,
        x in arrangement(),
        out in arrangement(),
    ) {
        let (mut dims, mut noise): (Vec<_>, _) = ((0..sizes.len() as isize).collect(), Noise(seed));
        (1..dims.len()).for_each(|i| dims.swap(i, noise.below(i + 1)));
        let x = x.input(dtype, &sizes, Noise::next);
        assert_equivalent(&out, dtype, &shape::permute_copy(&sizes, &dims)?, |context, out| {
            laneops::permute_copy_out(context, &x.view(), &dims, out)
        });
    }

    #[test]
    fn reductions(
        reduction in reduction(),
        dtype in dtype(),
        sizes in sizes(100_000),
        reduced: u32,
        keepdim: bool,
        x in arrangement(),
        out in arrangement(),
    ) {
        check_reduction(reduction, dtype, &sizes, reduced, keepdim, &x, &out);
    }

    #[test]
    fn reductions_of_thin_rows_and_columns(
        reduction in reduction(),
        dtype in dtype(),
        many in 1..700usize,
        thin in prop_oneof![1..18usize, 1..131usize],
        reduced in 1..3u32,
        x in arrangement(),
        out in arrangement(),
    ) {
        check_reduction(reduction, dtype, &[many, thin], reduced | 1 << 31, false, &x, &out);
    }

    #[test]
    fn repeat_indices(
        dtype in count_dtype(),
        len in length(),
        style: u8,
        counts in arrangement(),
        out in arrangement(),
    ) {
        let counts = counts.input(dtype, &[len], count(style, len, 20_000));
        let result = shape::repeat_indices(&on(Backend::Scalar), &counts.view(), None)?;
        assert_equivalent(&out, dtype, &result, |context, out| {
            laneops::repeat_indices_out(context, &counts.view(), None, out)
        });
    }

    #[test]
    fn repeat_by_an_integer(
        dtype in dtype(),
        sizes in sizes(3000),
        times in prop_oneof![0..10usize, 0..70usize],
        dim in 0..6isize,
        x in arrangement(),
        out in arrangement(),
    ) {
        let (x, dim) =
            (x.input(dtype, &sizes, Noise::next), (dim < sizes.len() as isize).then_some(dim));
        let result = shape::repeat_interleave(&on(Backend::Scalar), &x.view(), times, dim, None)?;
        assert_equivalent(&out, dtype, &result, |context, out| {
            laneops::repeat_interleave_out(context, &x.view(), times, dim, None, out)
        });
    }

    #[test]
    fn repeat_by_counts(
        dtype in dtype(),
        sizes in sizes(10_000),
        dim in 0..4usize,
        count_dtype in count_dtype(),
        style: u8,
        x in arrangement(),
        counts in arrangement(),
        out in arrangement(),
    ) {
        let numel: usize = sizes.iter().product();
        let (len, dim) = sizes.get(dim).map_or((numel, None), |&len| (len, Some(dim as isize)));
        let counts = counts.input(
            count_dtype,
            &[len],
            count(style, len, (40_000 * len / numel.max(1)).min(40_000)),
        );
        let (x, counts) = (x.input(dtype, &sizes, Noise::next), counts.view());
        let result = shape::repeat_interleave(&on(Backend::Scalar), &x.view(), &counts, dim, None)?;
        assert_equivalent(&out, dtype, &result, |context, out| {
            laneops::repeat_interleave_out(context, &x.view(), &counts, dim, None, out)
        });
    }

    #[test]
    fn full(dtype in dtype(), sizes in sizes(30_000), seed: u64, out in arrangement()) {
        let value = range(dtype, &mut Noise(seed)).0;
        assert_equivalent(&out, dtype, &sizes, |context, out| {
            laneops::full_out(context, &sizes, value, out)
        });
    }

    #[test]
    fn rand_and_randn(
        normal: bool,
        dtype in dtype().prop_filter("floats", |dtype| dtype.is_float()),
        sizes in sizes(6000),
        generator in generator(),
        out in arrangement(),
    ) {
        assert_equivalent(&out, dtype, &sizes, |context, out| {
            let call = if normal { laneops::randn_out } else { laneops::rand_out };
            call(context, &sizes, &mut generator.clone(), out)
        });
    }

    #[test]
    fn randint(
        dtype in dtype(),
        sizes in sizes(6000),
        seed: u64,
        generator in generator(),
        out in arrangement(),
    ) {
        let (low, high) = range(dtype, &mut Noise(seed));
        assert_equivalent(&out, dtype, &sizes, |context, out| {
            laneops::randint_out(context, low, high, &sizes, &mut generator.clone(), out)
        });
    }
}
