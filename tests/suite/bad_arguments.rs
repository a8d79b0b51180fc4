//! Arbitrary arguments never panic. Every backend gives the same verdict, and a refusal changes
//! nothing.

use laneops::{
    BlockOrder, Context, DType, Dynamism, ErrorKind, Generator, Result, Scalar, TensorView,
    TensorViewMut,
};
use proptest::prelude::*;

use crate::CONTEXTS;
use crate::strategies::{Noise, arrangement, config, dtype};

fn wild_size() -> impl Strategy<Value = usize> {
    let huge = (30..64u32, 0..3usize).prop_map(|(bits, nudge)| (1 << bits) + nudge - 1);
    prop_oneof![12 => 0..5usize, 1 => huge, 1 => Just(usize::MAX)]
}

fn wild_int() -> impl Strategy<Value = i64> {
    prop_oneof![8 => -4..5i64, 1 => any::<i64>(), 1 => Just(i64::MIN), 1 => Just(i64::MAX)]
}

fn wild_dims() -> impl Strategy<Value = Vec<isize>> {
    prop::collection::vec(wild_int().prop_map(|dim| dim as isize), 0..5)
}

#[derive(Clone, Debug)]
enum Call {
    Shuffle(usize),
    SpaceToDepth(usize),
    Permute(Vec<isize>),
    Any(Vec<isize>, bool),
    Indices(Vec<i64>, Option<usize>),
    Repeat(usize, Option<i64>, Option<usize>),
    RepeatEach(Vec<i64>, Option<i64>),
    Full(Vec<usize>, Scalar),
    Randn(Vec<usize>),
    Randint(Vec<usize>, i64, i64),
}

fn call() -> impl Strategy<Value = Call> {
    use prop::{collection::vec, option};
    let sizes = || prop_oneof![9 => vec(wild_size(), 0..4), 1 => vec(1..2usize, 15..20)];
    let value =
        prop_oneof![wild_int().prop_map(Scalar::Int), prop::num::f64::ANY.prop_map(Scalar::Float)];
    prop_oneof![
        wild_size().prop_map(Call::Shuffle),
        wild_size().prop_map(Call::SpaceToDepth),
        wild_dims().prop_map(Call::Permute),
        (wild_dims(), any::<bool>()).prop_map(|(dims, keepdim)| Call::Any(dims, keepdim)),
        (vec(wild_int(), 0..4), option::of(wild_size()))
            .prop_map(|(counts, size)| Call::Indices(counts, size)),
        (wild_size(), option::of(wild_int()), option::of(wild_size()))
            .prop_map(|(n, dim, size)| Call::Repeat(n, dim, size)),
        (vec(wild_int(), 0..4), option::of(wild_int()))
            .prop_map(|(counts, dim)| Call::RepeatEach(counts, dim)),
        (sizes(), value).prop_map(|(sizes, value)| Call::Full(sizes, value)),
        sizes().prop_map(Call::Randn),
        (sizes(), wild_int(), wild_int())
            .prop_map(|(sizes, low, high)| Call::Randint(sizes, low, high)),
    ]
}

fn run(
    call: &Call,
    context: &Context,
    x: &TensorView<'_>,
    generator: &mut Generator,
    out: &mut TensorViewMut<'_>,
) -> Result<()> {
    let dim = |dim: &Option<i64>| dim.map(|dim| dim as isize);
    match call {
        Call::Shuffle(factor) => laneops::pixel_shuffle_out(context, x, *factor, out),
        Call::SpaceToDepth(block) => {
            laneops::space_to_depth_out(context, x, *block, BlockOrder::Dcr, out)
        }
        Call::Permute(dims) => laneops::permute_copy_out(context, x, dims, out),
        Call::Any(dims, keepdim) => laneops::any_dims_out(context, x, Some(dims), *keepdim, out),
        Call::Indices(counts, size) => laneops::repeat_indices_out(
            context,
            &TensorView::new(counts, &[counts.len()])?,
            *size,
            out,
        ),
        Call::Repeat(count, at, size) => {
            laneops::repeat_interleave_out(context, x, *count, dim(at), *size, out)
        }
        Call::RepeatEach(counts, at) => laneops::repeat_interleave_out(
            context,
            x,
            &TensorView::new(counts, &[counts.len()])?,
            dim(at),
            None,
            out,
        ),
        Call::Full(sizes, value) => laneops::full_out(context, sizes, *value, out),
        Call::Randn(sizes) => laneops::randn_out(context, sizes, generator, out),
        Call::Randint(sizes, low, high) => {
            laneops::randint_out(context, *low, *high, sizes, generator, out)
        }
    }
}

/// The offset of every element, in bytes from the one at index zero.
fn offsets(sizes: &[usize], strides: &[isize], size: isize) -> Vec<isize> {
    sizes.iter().zip(strides).fold(vec![0], |offsets, (&len, stride)| {
        (0..len as isize)
            .flat_map(|i| offsets.iter().map(move |offset| offset + i * stride * size))
            .collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4 * config().cases, ..config() })]

    #[test]
    fn operators_refuse_cleanly(
        call in call(),
        dtype in dtype(),
        out_dtype in prop::option::weighted(0.3, dtype()),
        bounded: bool,
        sizes in prop::collection::vec(0..5usize, 0..5),
        x in arrangement(),
        out in arrangement(),
    ) {
        let x = x.input(dtype, &sizes, Noise::next);
        let mut first = None;
        for context in CONTEXTS.iter() {
            let (mut placed, mut generator) =
                (out.output(out_dtype.unwrap_or(dtype), &[4, 4, 4]), Generator::new(1));
            let mut view = placed.view_mut().with_dynamism(if bounded {
                Dynamism::Bounded
            } else {
                Dynamism::Static
            });
            let result = run(&call, context, &x.view(), &mut generator, &mut view);
            if result.is_err() {
                prop_assert_eq!(view.sizes(), [4, 4, 4]);
                prop_assert!(placed.buffer.is_untouched() && generator.offset() == 0);
            }
            prop_assert!(placed.buffer.guards_intact());
            let outcome = (result, generator, placed.buffer.to_vec());
            prop_assert_eq!(&*first.get_or_insert(outcome.clone()), &outcome);
        }
    }

    #[test]
    fn views_stay_inside_their_slices(
        dims in prop::collection::vec((wild_size(), wild_int()), 0..4),
        offset in wild_size(),
    ) {
        let (sizes, strides): (Vec<_>, Vec<_>) =
            dims.iter().map(|&(size, stride)| (size, stride as isize)).unzip();
        let data: Vec<i16> = (0..12).collect();
        if let Ok(view) = TensorView::strided(&data, &sizes, &strides, offset) {
            let any =
                laneops::any(&Context::new()?.with_backend(laneops::Backend::Portable)?, &view)?;
            prop_assert_eq!(any.numel(), 1);
            if (1..1000).contains(&view.numel()) {
                let mut expected: Vec<_> = offsets(&sizes, &strides, 1)
                    .iter()
                    .map(|at| (offset as isize + at) as i16)
                    .collect();
                let mut actual = view.to_vec::<i16>()?;
                expected.sort_unstable();
                actual.sort_unstable();
                prop_assert_eq!(actual, expected);
            }
        }
    }

    #[test]
    fn overlapping_strides_are_told_exactly(
        dims in prop::collection::vec((1..5usize, -12..13isize), 0..4),
    ) {
        let (sizes, strides): (Vec<_>, Vec<_>) = dims.into_iter().unzip();
        let all = offsets(&sizes, &strides, 1);
        let distinct = all.iter().collect::<std::collections::HashSet<_>>().len() == all.len();
        let verdict = TensorViewMut::strided(&mut [0u8; 300], &sizes, &strides, 150)
            .map(drop)
            .map_err(|error| error.kind());
        prop_assert_eq!(verdict, if distinct { Ok(()) } else { Err(ErrorKind::Overlap) });
    }

    #[test]
    fn an_output_over_an_input_is_told_exactly(
        strides in prop::array::uniform2(-9..10isize),
        shift in -20..20isize,
        step in 1..9isize,
    ) {
        let mut memory = [0u8; 300];
        let middle = memory.as_mut_ptr().wrapping_add(150);
        // SAFETY: both views lie within `memory`, and only the one call uses them.
        let (x, mut out) = unsafe {
            let x = TensorView::from_raw_parts(middle, DType::U16, &[3, 4], Some(&strides))?;
            (
                x,
                TensorViewMut::from_raw_parts(
                    middle.offset(shift),
                    DType::U8,
                    &[3],
                    Some(&[step]),
                )?,
            )
        };
        let read = offsets(&[3, 4], &strides, 2);
        let apart =
            (0..3).all(|i| read.iter().all(|at| !(*at..at + 2).contains(&(shift + i * step))));
        let verdict = laneops::any_dim_out(&Context::new()?, &x, 1, false, &mut out)
            .map_err(|error| error.kind());
        prop_assert_eq!(verdict, if apart { Ok(()) } else { Err(ErrorKind::Overlap) });
    }
}
