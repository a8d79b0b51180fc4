//! Plugs `pixel_shuffle` into candle as a custom operator, reading its storage without a copy.
//!
//! `cargo run --release --manifest-path benches/peers/rust/Cargo.toml --example candle`

use candle_core::{CpuStorage, CustomOp1, Device, Error, Layout, Result, Shape, Tensor, WithDType};
use laneops::{Context, Element, TensorView, TensorViewMut};

struct PixelShuffle<'a> {
    context: &'a Context,
    factor: usize,
}

impl PixelShuffle<'_> {
    fn run<T: Element + WithDType>(
        &self,
        data: &[T],
        layout: &Layout,
    ) -> laneops::Result<(CpuStorage, Shape)> {
        let strides: Vec<_> = layout.stride().iter().map(|&stride| stride as isize).collect();
        let x = TensorView::strided(data, layout.dims(), &strides, layout.start_offset())?;
        let sizes = laneops::shape::pixel_shuffle(x.sizes(), self.factor)?;
        let mut pixels = vec![T::default(); x.numel()];
        laneops::pixel_shuffle_out(
            self.context,
            &x,
            self.factor,
            &mut TensorViewMut::new(&mut pixels, &sizes)?,
        )?;
        Ok((T::to_cpu_storage_owned(pixels), Shape::from_dims(&sizes)))
    }
}

impl CustomOp1 for PixelShuffle<'_> {
    fn name(&self) -> &'static str {
        "laneops-pixel-shuffle"
    }

    fn cpu_fwd(&self, storage: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        match storage {
            CpuStorage::U8(data) => self.run(data, layout),
            CpuStorage::F16(data) => self.run(data, layout),
            CpuStorage::BF16(data) => self.run(data, layout),
            CpuStorage::F32(data) => self.run(data, layout),
            _ => candle_core::bail!("{} takes u8, f16, bf16 or f32", self.name()),
        }
        .map_err(Error::wrap)
    }
}

fn main() -> anyhow::Result<()> {
    let x = Tensor::randn(0f32, 1.0, (1, 27, 64, 48), &Device::Cpu)?.transpose(2, 3)?;
    let ours = x.apply_op1_no_bwd(&PixelShuffle { context: &Context::new()?, factor: 3 })?;
    let theirs = candle_nn::ops::pixel_shuffle(&x, 3)?;
    assert_eq!(ours.flatten_all()?.to_vec1::<f32>()?, theirs.flatten_all()?.to_vec1::<f32>()?);
    println!("{:?} became {:?}, the same as with candle's own", x.dims(), ours.dims());
    Ok(())
}
