//! Makers, views, resizing and sharing.

use laneops::DType::*;
use laneops::ErrorKind::{OutOfMemory, Overflow, Overlap, Shape};
use laneops::{Context, Dynamism, Generator, Result, Tensor, TensorView, TensorViewMut};

use crate::semantics::refused;

#[test]
fn dynamism_decides_what_a_resize_accepts() -> Result<()> {
    let c = &Context::new()?;
    let make = |dynamism| laneops::full_strided(c, &[2, 3], &[3, 1], 5, I32, dynamism);
    let (mut fixed, mut bounded, mut unbound) =
        (make(Dynamism::Static)?, make(Dynamism::Bounded)?, make(Dynamism::Unbound)?);
    fixed.resize(c, &[2, 3])?;
    refused(fixed.resize(c, &[3, 2]), Shape, "fixed shape [2, 3]");
    refused(bounded.resize(c, &[7]), Shape, "bounded to 24");
    refused(bounded.resize(c, &[(1 << 32) + 2, 3]), Shape, "4294967298");
    refused(unbound.resize(c, &[1 << 40]), OutOfMemory, "limit");
    assert_eq!((bounded.sizes(), unbound.as_slice::<i32>()?), (&[2, 3][..], &[5; 6][..]));
    bounded.resize(c, &[0])?;
    bounded.resize(c, &[1, 6, 1])?;
    laneops::full_out(c, &[50], 1, &mut unbound)?;
    assert_eq!(unbound.as_slice::<i32>()?, [1; 50]);
    let mut buffer = [0u8; 4];
    let mut view = TensorViewMut::new(&mut buffer, &[4])?.with_dynamism(Dynamism::Unbound);
    view.resize(c, &[3])?;
    refused(view.resize(c, &[5]), Shape, "cannot grow");
    Ok(())
}

#[test]
fn a_resize_keeps_the_dim_order_of_its_rank() -> Result<()> {
    let c = &Context::new()?;
    let mut x = laneops::empty_strided(c, &[2, 3, 4, 5], &[60, 1, 15, 3], U8, Dynamism::Bounded)?;
    x.resize(c, &[1, 1, 1, 1])?;
    x.resize(c, &[1, 2, 3, 4])?;
    assert_eq!(x.strides(), [24, 1, 8, 2]);
    assert_eq!(laneops::ones_like(c, &x, Some(F64))?.strides(), [24, 1, 8, 2]);
    x.resize(c, &[2, 3, 4])?;
    assert_eq!(x.strides(), [12, 4, 1]);
    Ok(())
}

#[test]
fn strided_makers_check_their_strides() -> Result<()> {
    let c = &Context::new()?;
    let make = |sizes: &[usize], strides: &[isize]| {
        laneops::full_strided(c, sizes, strides, 3, I16, Dynamism::Static)
    };
    assert_eq!(make(&[1, 2, 2], &[10, 2, 1])?.as_slice::<i16>()?, [3; 4]);
    assert_eq!(make(&[2, 3], &[3, 2])?.to_vec::<i16>()?, [3; 6]);
    refused(make(&[2, 2], &[1]), Shape, "1 strides for 2 dims");
    refused(make(&[2], &[-1]), Shape, "negative");
    refused(make(&[2, 2], &[1, 1]), Overlap, "[1, 1]");
    refused(make(&[3], &[isize::MAX]), Overflow, "reach too far");
    let (a, b) = (&mut Generator::new(9), &mut Generator::new(9));
    let transposed = laneops::randn_strided(c, &[3, 5], &[1, 4], F32, Dynamism::Static, a)?;
    assert_eq!(transposed.to_vec::<f32>()?, laneops::randn(c, &[3, 5], F32, b)?.as_slice::<f32>()?);
    assert_eq!(laneops::rand_like(c, &transposed, None, a)?.strides(), [1, 3]);
    Ok(())
}

#[test]
fn sizes_are_checked_and_capped() -> Result<()> {
    let c = &Context::new()?;
    refused(laneops::empty(c, &[1; 17], U8), Shape, "rank 17");
    refused(laneops::zeros(c, &[0, 1 << 40, 1 << 40], U8), Overflow, "zeros: sizes");
    refused(laneops::ones(c, &[(16 << 30) + 1], U8), OutOfMemory, "17179869185");
    refused(
        laneops::empty(&c.clone().with_allocation_limit(7), &[2], F32),
        OutOfMemory,
        "limit of 7",
    );
    refused(
        laneops::empty(&c.clone().with_allocation_limit(usize::MAX), &[1 << 62], U8),
        OutOfMemory,
        "system refused",
    );
    refused(TensorView::new(&[1, 2, 3], &[2, 2]), Shape, "has 3 elements");
    Ok(())
}

#[test]
fn owned_tensors_are_aligned_and_copy_on_write() -> Result<()> {
    let c = &Context::new()?;
    for len in 0..20 {
        assert_eq!(laneops::empty(c, &[len], U8)?.as_ptr().addr() % 64, 0);
    }
    let original = laneops::ones(c, &[4], U8)?;
    let mut copy = original.clone();
    assert_eq!(copy.as_ptr(), original.as_ptr());
    std::thread::scope(|scope| {
        scope.spawn(|| laneops::full_out(c, &[4], 9, &mut copy)).join().unwrap()
    })?;
    assert_eq!((original.as_slice::<u8>()?, copy.as_slice::<u8>()?), (&[1; 4][..], &[9; 4][..]));

    let data = vec![1.5f32; 6];
    let address = data.as_ptr();
    let mut adopted = Tensor::from_vec(data, &[2, 3])?;
    assert_eq!(adopted.as_mut_slice::<f32>()?.as_ptr(), address);
    assert!(adopted.as_slice::<i32>().is_err());
    Ok(())
}
