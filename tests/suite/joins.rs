//! Joins and gathers.

use laneops::{DType, ErrorKind, Resize, Result, TensorView};
use proptest::prelude::*;

use crate::CONTEXTS;
use crate::equivalence::assert_described;
use crate::semantics::refused;
use crate::strategies::*;

fn with_dims(most: usize) -> impl Strategy<Value = Vec<usize>> {
    sizes(most).prop_filter("dims", |sizes| !sizes.is_empty())
}

fn index_dtype() -> impl Strategy<Value = DType> {
    prop_oneof![Just(DType::I32), Just(DType::I64)]
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn cat(
        dtype in movable_dtype(), sizes in with_dims(6000), dim: usize,
        parts in prop::collection::vec((0..9usize, arrangement()), 1..5), out in arrangement()
    ) {
        let dim = dim % sizes.len();
        let part = |&(len, x): &(usize, Arrangement)| {
            let mut sizes = sizes.clone();
            sizes[dim] = if len > 4 { sizes[dim] } else { len };
            x.input(dtype, &sizes, Noise::next)
        };
        let parts: Vec<_> = parts.iter().map(part).collect();
        let views: Vec<_> = parts.iter().map(Placed::view).collect();
        assert_described(&out, None, |context, out| {
            laneops::cat_out(context, &views, dim as isize, out)
        });
    }

    #[test]
    fn pad(
        dtype in dtype(), sizes in sizes(4000), widths in prop::collection::vec(-2..5isize, 0..7),
        x in arrangement(), out in arrangement()
    ) {
        let pairs = widths.chunks_exact(2).zip(sizes.iter().rev());
        let widths: Vec<_> = pairs
            .flat_map(|(pair, &size)| [0, 1].map(|side| pair[side].max(-(size as isize) / 2)))
            .collect();
        let x = x.input(dtype, &sizes, Noise::next);
        assert_described(&out, None, |context, out| {
            laneops::pad_out(context, &x.view(), &widths, 1, out)
        });
    }

    #[test]
    fn roll(
        dtype in movable_dtype(), sizes in with_dims(20_000),
        moves in prop::collection::vec((-30_000..30_000isize, 0..99usize), 1..4), flat: bool,
        x in arrangement(), out in arrangement()
    ) {
        let (shifts, dims): (Vec<_>, Vec<_>) =
            moves.iter().map(|&(shift, dim)| (shift, (dim % sizes.len()) as isize)).unzip();
        let (x, (shifts, dims)) = (
            x.input(dtype, &sizes, Noise::next),
            if flat { (&shifts[..1], &[][..]) } else { (&shifts[..], &dims[..]) },
        );
        assert_described(&out, None, |context, out| {
            laneops::roll_out(context, &x.view(), shifts, dims, out)
        });
    }

    #[test]
    fn index_select(
        dtype in movable_dtype(), mut sizes in with_dims(6000), dim: usize, count in length(),
        kind in index_dtype(), x in arrangement(), index in arrangement(), out in arrangement()
    ) {
        let dim = dim % sizes.len();
        sizes[dim] = sizes[dim].max(1);
        let count = count.min(30_000 * sizes[dim] / sizes.iter().product::<usize>().max(1));
        let (x, index) = (
            x.input(dtype, &sizes, Noise::next),
            index.input(kind, &[count], |noise| noise.below(sizes[dim]) as u64),
        );
        assert_described(&out, None, |context, out| {
            laneops::index_select_out(context, &x.view(), dim as isize, &index.view(), out)
        });
    }

    #[test]
    fn embedding(
        dtype in movable_dtype(), mut sizes in sizes(100), rows in 1..30usize, len in length(),
        kind in index_dtype(), x in arrangement(), index in arrangement(), out in arrangement()
    ) {
        sizes.truncate(15);
        let (weight, indices) = (
            x.input(dtype, &[rows, len.min(400)], Noise::next),
            index.input(kind, &sizes, |noise| noise.below(rows) as u64),
        );
        assert_described(&out, None, |context, out| {
            laneops::embedding_out(context, &indices.view(), &weight.view(), out)
        });
    }

    #[test]
    fn upsample(
        dtype in movable_dtype(), c in length(), h in 1..9usize, w in length(), factors: [u8; 2],
        by: bool, x in arrangement(), out in arrangement()
    ) {
        let sizes = limit(vec![2, c, h, w.max(1)], 2500);
        let factors = factors.map(|factor| {
            if factor < 160 { f64::from(factor % 4 + 1) } else { 1.0 + f64::from(factor) / 150.0 }
        });
        let resize = if by {
            Resize::By(factors)
        } else {
            Resize::To(
                [0, 1].map(|dim| (sizes[2 + dim] as f64 * factors[dim] / 2.0).ceil() as usize),
            )
        };
        let x = x.input(dtype, &sizes, Noise::next);
        assert_described(&out, None, |context, out| {
            laneops::upsample_nearest2d_out(context, &x.view(), resize, out)
        });
    }
}

#[test]
fn outputs_of_several_slabs() {
    let dense = Arrangement::DENSE[0];
    let (x, index) = (
        dense.input(DType::F32, &[9001, 5], Noise::next),
        dense.input(DType::I64, &[3000], |noise| noise.below(9001) as u64),
    );
    assert_described(&dense, None, |context, out| {
        laneops::cat_out(context, &[x.view(), x.view().slice(1, 1..4)?], 1, out)
    });
    assert_described(&dense, None, |context, out| {
        laneops::pad_out(context, &x.view(), &[2, 1], 7, out)
    });
    assert_described(&dense, None, |context, out| {
        laneops::index_select_out(context, &x.view(), 0, &index.view(), out)
    });
    assert_described(&dense, None, |context, out| {
        laneops::upsample_nearest2d_out(
            context,
            &x.view().permute(&[1, 0])?,
            Resize::To([7, 2500]),
            out,
        )
    });
}

/// Tensors that differ in their elements, with these `lens` between their other sizes.
fn parts(
    layout: Arrangement,
    dtype: DType,
    (outer, lens, inner): (&[usize], &[usize], &[usize]),
) -> Vec<Placed> {
    let part = |(number, &len): (u64, _)| {
        layout.input(dtype, &[outer, &[len], inner].concat(), |noise| noise.next() ^ number)
    };
    (0..).zip(lens).map(part).collect()
}

/// These go through planes, in tiles that are cut from one dim or from several.
#[test]
fn rows_of_a_few_short_pieces() {
    let shapes = [&[20_000][..], &[2, 3, 4100], &[30, 1, 301]];
    for (dtype, outer) in [DType::U8, DType::F32].into_iter().flat_map(|d| shapes.map(|s| (d, s))) {
        let all_lens = [&[1, 0, 1][..], &[2, 0, 1], &[3, 1, 2, 1], &[1; 13]];
        for (lens, layout) in all_lens.into_iter().zip(Arrangement::GUARDED.into_iter().cycle()) {
            let parts = parts(layout, dtype, (outer, lens, &[]));
            let views = Vec::from_iter(parts.iter().map(Placed::view));
            assert_described(&layout, None, |c, out| laneops::cat_out(c, &views, -1, out));
            assert_described(&layout, None, |c, out| {
                laneops::pad_out(c, &views[0], &[1, 2], 7, out)
            });
        }
    }
}

#[test]
fn stacks_of_planes() {
    let dtypes = [DType::U8, DType::F16, DType::F32, DType::I64];
    for (dtype, layout) in dtypes.into_iter().flat_map(|d| Arrangement::GUARDED.map(|l| (d, l))) {
        for outer in [[1, 63], [1, 64], [5, 13], [33, 301]] {
            let planes = parts(layout, dtype, (&outer, &[1; 5], &[]));
            let views = Vec::from_iter(planes.iter().map(Placed::view));
            for count in 2..=views.len() {
                assert_described(&layout, None, |c, out| {
                    laneops::cat_out(c, &views[..count], -1, out)
                });
            }
        }
    }
}

/// These go row by row, unless a piece is not evenly spaced runs. The first two kinds can stream.
#[test]
fn rows_of_a_few_long_pieces() {
    let all_lens = [&[64, 64][..], &[16, 160, 48], &[1, 0, 300], &[33, 64, 7, 229, 40]];
    for (lens, layout) in all_lens.into_iter().flat_map(|n| Arrangement::GUARDED.map(|l| (n, l))) {
        let parts = parts(layout, DType::F16, (&[3, 20], lens, &[2]));
        for (dim, range) in [(0, 1..3), (1, 5..6), (1, 0..19), (3, 0..1)] {
            let slice = |part| Placed::view(part).slice(dim, range.clone()).unwrap();
            let views = Vec::from_iter(parts.iter().map(slice));
            assert_described(&layout, None, |c, out| laneops::cat_out(c, &views, 2, out));
        }
    }
}

/// These go row by row too, a few pieces at a time. A strided piece may come after some are written.
#[test]
fn a_few_rows_of_many_pieces() {
    let lens = Vec::from_iter((0..20).map(|piece| piece * piece % 70));
    for (rows, layout) in [1, 3, 16].into_iter().flat_map(|n| Arrangement::GUARDED.map(|l| (n, l)))
    {
        let parts = parts(layout, DType::F16, (&[rows], &lens, &[2]));
        let mut views = Vec::from_iter(parts.iter().map(Placed::view));
        for count in [8, 9, 10, 17, 20] {
            assert_described(&layout, None, |c, out| laneops::cat_out(c, &views[..count], 1, out));
        }
        views[13] = views[13].clone().slice(2, ..1).unwrap().expand(&[rows, lens[13], 2]).unwrap();
        assert_described(&layout, None, |c, out| laneops::cat_out(c, &views, 1, out));
    }
}

/// Work is done in batches, and the last must be neither skipped nor begun in vain.
#[test]
fn lengths_that_are_whole_batches() {
    let dense = Arrangement::DENSE[0];
    for len in [512, 1023, 1024, 2046, 2048, 4096, 8192] {
        let x = dense.input(DType::F32, &[2, 2 * len], |noise| 1 + noise.below(1 << 30) as u64);
        let index = dense.input(DType::I64, &[len], |noise| noise.below(len) as u64);
        let mut every_other = (0..).map(|item| item % 2);
        let counts = dense.input(DType::I32, &[2 * len], |_| every_other.next().unwrap());
        let (x, index, counts) = (x.view(), index.view(), counts.view());
        let (rows, generator) = (x.reshape(&[len, 4]).unwrap(), laneops::Generator::new(1));
        assert_described(&dense, None, |c, out| laneops::index_select_out(c, &x, 1, &index, out));
        assert_described(&dense, None, |c, out| laneops::embedding_out(c, &index, &rows, out));
        assert_described(&dense, None, |c, out| {
            laneops::repeat_interleave_out(c, &x, &counts, Some(1), None, out)
        });
        assert_described(&dense, None, |c, out| {
            laneops::upsample_nearest2d_out(c, &x, Resize::To([3, len]), out)
        });
        for weights in [&x, &rows] {
            assert_described(&dense, None, |c, out| {
                laneops::multinomial_out(c, weights, &mut generator.clone(), out)
            });
        }
    }
}

#[test]
fn errors_come_before_anything_is_written() -> Result<()> {
    let (x, index) =
        (TensorView::new(&[1, 2, 3, 4], &[2, 2])?, TensorView::new(&[0, 1, 2, -1], &[4])?);
    for c in CONTEXTS.iter() {
        let mut out = laneops::full(c, &[8], 9, DType::I32)?;
        refused(
            laneops::index_select_out(c, &x, 0, &index, &mut out),
            ErrorKind::Dim,
            "2 at position 2",
        );
        refused(
            laneops::embedding_out(c, &index.slice(0, 3..)?, &x, &mut out),
            ErrorKind::Dim,
            "-1 at position 0",
        );
        refused(
            laneops::cat_out(c, &[x.clone(), index.clone()], 0, &mut out),
            ErrorKind::Shape,
            "number 1",
        );
        refused(
            laneops::cat_out(c, &[index.clone(), TensorView::new(&[1u8], &[1])?], 0, &mut out),
            ErrorKind::DType,
            "`copy`",
        );
        refused(
            laneops::cat_out(c, &[x.clone()][..0], 0, &mut out),
            ErrorKind::InvalidArgument,
            "empty",
        );
        refused(laneops::pad_out(c, &x, &[-2, -1], 0, &mut out), ErrorKind::Shape, "crops");
        refused(
            laneops::pad_out(c, &x, &[isize::MAX, isize::MAX], 0, &mut out),
            ErrorKind::Overflow,
            "pad",
        );
        refused(
            laneops::roll_out(c, &x, &[1, 1], &[], &mut out),
            ErrorKind::InvalidArgument,
            "shifts",
        );
        refused(
            laneops::upsample_nearest2d_out(c, &x, Resize::By([f64::NAN, 1.0]), &mut out),
            ErrorKind::InvalidArgument,
            "scale_factor",
        );
        refused(
            laneops::upsample_nearest2d_out(c, &x, Resize::By([1e300; 2]), &mut out),
            ErrorKind::Overflow,
            "scale_factor",
        );
        assert_eq!(out.as_slice::<i32>()?, [9; 8]);
    }
    Ok(())
}
