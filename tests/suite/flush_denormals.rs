//! Servers often set the CPU to treat subnormals as zero. That must not change a result.

#![cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]

use std::arch::asm;
use std::hint::black_box;

use laneops::{Backend, DType, Generator, Result, TensorView};

fn flush_on_this_thread() {
    // SAFETY: this sets the flush bits of a thread that runs nothing but the calls under test.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("ldmxcsr [{}]", in(reg) &0x9fc0u32);
        #[cfg(target_arch = "aarch64")]
        asm!("msr fpcr, {}", in(reg) 1u64 << 24 | 1 << 19);
    }
}

fn results(backend: Backend) -> Result<Vec<Option<Vec<u8>>>> {
    let (c, tiny) =
        (&crate::on(backend), black_box([f64::from_bits(1), -f64::from_bits(1), 1e-40, 1e-7]));
    let x = TensorView::new(&tiny, &[4])?;
    let mut tensors = vec![laneops::any_dims(c, &x, Some(&[]), false), laneops::all(c, &x)];
    for &dtype in DType::ALL {
        tensors.extend(tiny.map(|value| laneops::full(c, &[2], value, dtype)));
        tensors.push(laneops::full(c, &[2], black_box(f32::from_bits(3)), dtype));
        for from in [DType::F16, DType::BF16, DType::F32, DType::F64] {
            let bytes: Vec<_> = (0..100u64)
                .flat_map(|i| {
                    ((i / 2) | ((i % 2) << (8 * from.size() - 1)))
                        .to_le_bytes()
                        .into_iter()
                        .take(from.size())
                })
                .collect();
            let x = TensorView::from_bytes(&bytes, from, &[1, 10, 10], &[100, 10, 1], 0)?;
            tensors.extend([
                laneops::copy(c, &x, Some(dtype)),
                laneops::gt(c, &x, 0),
                laneops::eq(c, &x, tiny[2]),
            ]);
            tensors.extend([
                laneops::lt(c, &x, &x.permute(&[0, 2, 1])?),
                laneops::max_pool2d(c, &x, &laneops::Pooling::square(2)),
            ]);
        }
        tensors.push(laneops::copy(c, &x, Some(dtype)));
        tensors.push(laneops::exponential(c, 1.0, &[4000], dtype, &mut Generator::new(5)));
        tensors.push(laneops::randn(c, &[40_000], dtype, &mut Generator::new(5)));
    }
    Ok(tensors.into_iter().map(|tensor| Some(tensor.ok()?.as_bytes().unwrap().to_vec())).collect())
}

#[test]
fn flushing_changes_no_bit() {
    for backend in Backend::available() {
        let flushed = std::thread::spawn(move || {
            flush_on_this_thread();
            assert_eq!(
                (black_box(f32::MIN_POSITIVE) * black_box(0.5)).to_bits(),
                0,
                "the mode is not on"
            );
            results(backend)
        });
        assert!(flushed.join().unwrap() == results(backend), "{backend}");
    }
}
