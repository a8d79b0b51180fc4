//! `ndarray` views both ways.

use laneops::{Context, DType, Result, TensorView, TensorViewMut};
use ndarray::{Array2, array, s};

#[test]
fn interleaved_views_of_one_array_work_together() -> Result<()> {
    let mut array = Array2::from_shape_fn((3, 6), |(row, column)| (10 * row + column) as i32);
    let (even, odd) = array.multi_slice_mut((s![.., ..;2], s![..;-1, 1..;2]));
    let (x, mut out) = (TensorView::try_from(even.view())?, TensorViewMut::try_from(odd)?);
    laneops::permute_copy_out(&Context::new()?, &x, &[1, 0], &mut out)?;
    assert_eq!(out.as_ndarray::<i32>()?, even.t().into_dyn());
    assert_eq!(x.as_ndarray::<i32>()?.as_ptr(), even.as_ptr());
    out.as_ndarray_mut::<i32>()?[[0, 0]] = -1;
    assert_eq!(array.row(2), array![20, -1, 22, 10, 24, 20]);
    Ok(())
}

#[test]
fn bools_stay_valid_in_both_directions() -> Result<()> {
    let x = TensorView::from_bytes(&[0, 7], DType::Bool, &[2], &[1], 0)?;
    assert!(x.as_ndarray::<bool>().is_err());
    let mut bools = array![true, false];
    laneops::permute_copy_out(
        &Context::new()?,
        &x,
        &[0],
        &mut TensorViewMut::try_from(bools.view_mut())?,
    )?;
    assert_eq!(TensorView::try_from(bools.view())?.as_bytes()?, [0, 1]);
    Ok(())
}

#[test]
fn broadcast_and_empty_tensors_convert() -> Result<()> {
    let broadcast = TensorView::strided(&[1u8, 2], &[2, 2], &[0, -1], 1)?;
    assert_eq!(broadcast.as_ndarray::<u8>()?, array![[2, 1], [2, 1]].into_dyn());
    assert_eq!(
        laneops::empty(&Context::new()?, &[3, 0, 2], DType::F64)?.as_ndarray_mut::<f64>()?.shape(),
        [3, 0, 2]
    );
    Ok(())
}
