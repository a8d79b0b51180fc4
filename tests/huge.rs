//! Tensors of more than 2^32 elements.

use laneops::{Context, DType, Generator, Result, TensorView};

#[test]
#[ignore = "needs 9 GiB: cargo test --release --test huge -- --ignored"]
fn more_than_2_to_the_32_elements() -> Result<()> {
    let (c, sizes) = (&Context::new()?, [4, 32_769, 32_768]);
    let mut x = laneops::zeros(c, &sizes, DType::U8)?;
    let last = x.numel() - 1;
    assert!(last > 1 << 32);
    assert_eq!(laneops::any(c, &x)?.as_slice::<bool>()?, [false]);
    x.as_mut_slice::<u8>()?[last - 1] = 7;
    assert_eq!(
        laneops::any_dims(c, &x, Some(&[1, 2]), false)?.as_slice::<bool>()?,
        [false, false, false, true]
    );

    let mut y = laneops::pixel_shuffle(c, &x, 2)?;
    assert_eq!(y.as_slice::<u8>()?[last - 3..], [0, 7, 0, 0]);
    drop(x);

    laneops::full_out(c, &sizes, 3, &mut y)?;
    assert_eq!(laneops::all(c, &y)?.as_slice::<bool>()?, [true]);
    let counts = [last as i64, 1];
    laneops::repeat_interleave_out(
        c,
        &TensorView::new(&[4u8, 5], &[2])?,
        &TensorView::new(&counts, &[2])?,
        None,
        None,
        &mut y,
    )?;
    assert_eq!(y.as_slice::<u8>()?[last - 1..], [4, 5]);

    laneops::randint_out(c, 0, 256, &sizes, &mut Generator::new(1), &mut y)?;
    let tail = laneops::randint(
        c,
        0,
        256,
        &[16],
        DType::U8,
        &mut Generator::new(1).with_offset(last as u64 / 16),
    )?;
    assert_eq!(y.as_slice::<u8>()?[last - 15..], *tail.as_slice::<u8>()?);
    Ok(())
}
