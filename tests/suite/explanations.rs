//! What a user is told about a call, and what is recorded of it.

use laneops::{Backend, Context, DType, Pooling, Profile, Recording, Result, TensorView};

use crate::on;

#[test]
fn threads_and_stores_follow_the_profile() -> Result<()> {
    let mut profile = Profile::default();
    (profile.parallel_copy_bytes, profile.streaming_copy_bytes) = (1 << 20, 2 << 20);
    let context =
        Context::default().with_emulated_vectors().with_profile(profile).with_num_threads(2)?;
    let explain = |rows| {
        let x = laneops::zeros(&context, &[4, rows, 1024], DType::U8).unwrap();
        context.explain(|context| laneops::pixel_shuffle(context, &x, 2)).1.to_string()
    };
    assert_eq!(explain(255), "interleave on portable, cached stores, 1 thread");
    assert_eq!(explain(256), "interleave on portable, cached stores, 2 threads");
    assert_eq!(explain(512), "interleave on portable, streaming stores, 2 threads");
    Ok(())
}

#[test]
fn a_staged_call_names_each_step() -> Result<()> {
    let image = laneops::zeros(&Context::default(), &[64, 64, 3], DType::I16)?;
    let explain = |context: Context| {
        context.explain(|c| laneops::image_to_tensor(c, &image, &Default::default(), DType::F32)).1
    };
    let explanation = explain(Context::default());
    assert_eq!(explanation.strategy(), "staged map + deinterleave");
    assert!(format!("{explanation:#}").contains("Deinterleave { columns"), "{explanation:#}");
    assert_eq!(explain(on(Backend::Scalar)).strategy(), "reference");
    Ok(())
}

#[test]
fn a_join_goes_by_the_length_of_its_pieces() -> Result<()> {
    let context = Context::default().with_emulated_vectors().with_num_threads(2)?;
    for (len, expected) in [
        (1, "stack"),
        (2, "deinterleave + interleave"),
        (8, "runs"),
        (31, "runs"),
        (32, "join"),
        (128, "join"),
        (600, "join"),
        (1200, "runs"),
    ] {
        let x = laneops::zeros(&context, &[512, len], DType::F16)?;
        let explanation = context.explain(|c| laneops::cat(c, &[x.view(), x.view()], 1)).1;
        assert_eq!(explanation.strategy(), expected, "{len}");
    }
    let few_rows = laneops::zeros(&context, &[4, 8], DType::F16)?;
    let explanation = context.explain(|c| laneops::cat(c, &vec![few_rows.view(); 30], 1)).1;
    assert_eq!(explanation.strategy(), "join");
    Ok(())
}

#[test]
fn evenly_spaced_channels_are_a_strided_copy() -> Result<()> {
    let context = Context::default().with_emulated_vectors();
    let image = laneops::zeros(&context, &[64, 64, 3], DType::U8)?;
    for (picks, expected) in [([2, 1, 0], "lookup"), ([1, 2, 0], "gather by table")] {
        let index = TensorView::new(&picks, &[3])?;
        let explanation = context.explain(|c| laneops::index_select(c, &image, 2, &index)).1;
        assert_eq!(explanation.strategy(), expected);
    }
    Ok(())
}

#[test]
fn pooling_reads_adjacent_channels_or_strided_columns_in_place() -> Result<()> {
    let context = Context::default().with_emulated_vectors();
    let is_in_place = |x: &TensorView<'_>, stride| {
        let pooling = Pooling { stride: [stride; 2], ..Pooling::square(3) };
        let (_, explanation) = context.explain(|context| laneops::max_pool2d(context, x, &pooling));
        explanation.strategy() == "max pool in place"
    };
    let elements = vec![0.0f32; 32 * 32 * 32];
    let planes = TensorView::new(&elements, &[1, 32, 32, 32])?;
    assert!(is_in_place(&planes.permute(&[0, 3, 1, 2])?, 1));
    assert!(is_in_place(&planes, 2));
    assert!(!is_in_place(&planes, 1));
    Ok(())
}

#[test]
fn a_transpose_whose_runs_share_a_cache_set_streams_sooner() -> Result<()> {
    let context = Context::default().with_emulated_vectors().serial();
    let explain = |rows| {
        let x = laneops::zeros(&context, &[rows, 1024], DType::F32).unwrap();
        context.explain(|context| laneops::permute_copy(context, &x, &[1, 0])).1.to_string()
    };
    assert_eq!(explain(1024), "transpose on portable, streaming stores, 1 thread");
    assert_eq!(explain(1040), "transpose on portable, cached stores, 1 thread");
    Ok(())
}

#[test]
fn a_recording_counts_the_calls_that_succeed_and_keeps_their_strides() -> Result<()> {
    let (recording, x) = (Recording::default(), TensorView::new(&[0.0f32; 6], &[2, 3])?);
    let context = Context::default().with_recording(&recording);
    for _ in 0..2 {
        laneops::flip(&context, &x, &[0])?;
        laneops::eq(&context, &x.slice(1, ..2)?, f32::NAN)?;
        laneops::flip(&context, &x, &[5]).unwrap_err();
    }
    let expected = r#"version = 1

[eq]
call_1 = { dtype = "f32", shape = [2, 2], strides = [3, 1], other = nan, out = { dtype = "bool", shape = [2, 2] }, calls = 2 }

[flip]
call_1 = { dtype = "f32", shape = [2, 3], dims = [0], calls = 2 }
"#;
    assert_eq!(recording.to_string(), expected);
    Ok(())
}
