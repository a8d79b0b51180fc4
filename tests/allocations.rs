//! Serial `_out` calls allocate nothing, and small calls leave the pool alone.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use laneops::DType::*;
use laneops::{Backend, BlockOrder, Context, Dynamism, Generator, Result, TensorView};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every request goes unchanged to the system allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The allocations in 200 rounds of every operator; rayon allocates only once in 63 calls.
fn allocations(c: &Context) -> Result<usize> {
    let (data, counts) = (vec![1.0f32; 1200], [2i64, 9, 0, 9, 1, 9, 3, 9]);
    let inputs = [
        TensorView::new(&data[..576], &[4, 12, 12])?,
        TensorView::strided(&data, &[4, 12, 12], &[2, -96, 8], 1056)?,
    ];
    let counts = TensorView::strided(&counts, &[4], &[2], 0)?;
    let [mut out, mut flags, mut indices] =
        [F32, Bool, I64].map(|dtype| laneops::empty(c, &[2000], dtype).unwrap());
    let mut gapped = laneops::empty_strided(c, &[50], &[3], F32, Dynamism::Static)?;
    let generator = &mut Generator::new(0);
    let before = ALLOCATIONS.get();
    for x in inputs.iter().cycle().take(200) {
        laneops::pixel_shuffle_out(c, x, 2, &mut out)?;
        laneops::space_to_depth_out(c, x, 3, BlockOrder::Dcr, &mut out)?;
        laneops::permute_copy_out(c, x, &[2, 0, 1], &mut out)?;
        laneops::any_out(c, x, &mut flags)?;
        laneops::all_finite_dims_out(c, x, Some(&[0, 2]), true, &mut flags)?;
        laneops::repeat_indices_out(c, &counts, None, &mut indices)?;
        laneops::repeat_interleave_out(c, x, 2, None, None, &mut out)?;
        laneops::repeat_interleave_out(c, x, &counts, Some(0), None, &mut out)?;
        laneops::copy_out(c, x, &mut indices)?;
        laneops::flip_out(c, x, &[1], &mut out)?;
        laneops::convert_out(c, x, 2, x, &mut out)?;
        laneops::image_to_tensor_out(c, x, &Default::default(), &mut out)?;
        laneops::tensor_to_image_out(c, x, &Default::default(), &mut out)?;
        laneops::ge_out(c, x, 1, &mut flags)?;
        laneops::where_out(c, &flags, x, 0, &mut out)?;
        laneops::cat_out(c, &inputs, 1, &mut out)?;
        laneops::pad_out(c, x, &[1, 2], 0, &mut out)?;
        laneops::roll_out(c, x, &[5], &[], &mut out)?;
        laneops::index_select_out(c, x, 0, &counts, &mut out)?;
        laneops::upsample_nearest2d_out(c, x, laneops::Resize::To([13, 17]), &mut out)?;
        laneops::max_pool2d_with_indices_out(
            c,
            x,
            &laneops::Pooling::square(2),
            &mut out,
            &mut indices,
        )?;
        laneops::multinomial_out(c, &inputs[0].reshape(&[4, 144])?, &mut *generator, &mut indices)?;
        laneops::exponential_out(c, 2.0, &[50], &mut *generator, &mut gapped)?;
        laneops::full_out(c, &[50], 1.5, &mut gapped)?;
        laneops::rand_out(c, &[99], generator, &mut out)?;
        laneops::randn_out(c, &[50], generator, &mut gapped)?;
        laneops::randint_out(c, 0, 9, &[99], generator, &mut indices)?;
    }
    Ok(ALLOCATIONS.get() - before)
}

#[test]
fn serial_calls_allocate_nothing() -> Result<()> {
    for backend in Backend::available() {
        assert_eq!(allocations(&Context::new()?.with_backend(backend)?.serial())?, 0, "{backend}");
    }
    Ok(())
}

/// Handing work to the pool always allocates, so the count shows whether it was touched.
#[test]
fn only_large_calls_touch_the_pool() -> Result<()> {
    let context = Context::new()?.with_backend(Backend::detect())?.with_num_threads(2)?;
    assert_eq!(allocations(&context)?, 0);

    let x = laneops::empty(&context, &[1, 4, 1024, 1024], F32)?;
    let (mut out, mut flag) =
        (laneops::empty(&context, &[1, 1, 2048, 2048], F32)?, laneops::empty(&context, &[], Bool)?);
    let before = ALLOCATIONS.get();
    laneops::pixel_shuffle_out(&context, &x, 2, &mut out)?;
    let between = ALLOCATIONS.get();
    laneops::any_out(&context, &x, &mut flag)?;
    assert!(
        before < between && between < ALLOCATIONS.get(),
        "one image of one channel was not split"
    );
    Ok(())
}
