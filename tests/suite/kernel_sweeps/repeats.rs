//! Repeats and fills.

use laneops::{DType, TensorView, TensorViewMut};

use super::{DENSE, WIDTHS};
use crate::CONTEXTS;
use crate::equivalence::assert_equivalent;
use crate::strategies::Noise;

/// Such a fill may be one string instruction, which starts in the middle of an element.
#[test]
fn fills_beyond_a_cores_caches() {
    let (len, value) = ((1 << 17) + 3, 0x0102_0304_0506_0708_i64);
    for context in CONTEXTS.iter() {
        let mut bytes = vec![0xee_u8; 8 * len + 64];
        for start in [0, 3, 8] {
            bytes.fill(0xee);
            let (before, rest) = bytes.split_at_mut(start);
            let (filled, after) = rest.split_at_mut(8 * len);
            let mut out = TensorViewMut::from_bytes(filled, DType::I64, &[len], &[1], 0).unwrap();
            laneops::full_out(context, &[len], value, &mut out).unwrap();
            assert!(filled.as_chunks().0.iter().all(|&word| i64::from_le_bytes(word) == value));
            assert!(before.iter().chain(&*after).all(|&byte| byte == 0xee));
        }
    }
}

#[test]
fn every_length_of_a_repeated_run() {
    for dtype in WIDTHS {
        let x = DENSE.input(dtype, &[600 / dtype.size()], Noise::next);
        for times in
            [9, 16, 31, 64, 72, 104, 128, 248, 256, 296, 4104].map(|bytes| bytes / dtype.size())
        {
            assert_equivalent(&DENSE, dtype, &[x.view().numel() * times], |context, out| {
                laneops::repeat_interleave_out(context, &x.view(), times, None, None, out)
            });
        }
    }
}

/// Rows on each side of every number of vectors that is held in registers.
#[test]
fn every_length_of_a_row_with_its_own_count() {
    let counts = TensorView::new(&[2, 0, 1, 5, 0, 3], &[6]).unwrap();
    for len in (16..=272).step_by(16).flat_map(|len| [len, len + 1]) {
        let x = DENSE.input(DType::U8, &[6, len], Noise::next);
        assert_equivalent(&DENSE, DType::U8, &[11, len], |context, out| {
            laneops::repeat_interleave_out(context, &x.view(), &counts, Some(0), None, out)
        });
    }
}

/// The mean count picks the stores, from part of a vector to a streamed fill.
#[test]
fn every_mean_count() {
    for most in [1, 2, 3, 7, 15, 40, 200, 20_000] {
        let len = if most > 200 { 5 } else { 300 };
        let counts = DENSE.input(DType::I32, &[len], |noise| noise.below(most + 1) as u64);
        let total = counts.view().to_vec::<i32>().unwrap().iter().sum::<i32>() as usize;
        assert_equivalent(&DENSE, DType::I32, &[total], |context, out| {
            laneops::repeat_indices_out(context, &counts.view(), None, out)
        });
        for dtype in WIDTHS {
            let x = DENSE.input(dtype, &[len], Noise::next);
            assert_equivalent(&DENSE, dtype, &[total], |context, out| {
                laneops::repeat_interleave_out(context, &x.view(), &counts.view(), None, None, out)
            });
        }
    }
}

#[test]
fn repeats_of_aligned_rows() {
    let counts = [3i64, 0, 17, 1];
    for len in [256, 352, 1024] {
        let (x, counts) = (
            DENSE.input(DType::U8, &[4, len], Noise::next),
            TensorView::new(&counts, &[4]).unwrap(),
        );
        assert_equivalent(&DENSE, DType::U8, &[21, len], |context, out| {
            laneops::repeat_interleave_out(context, &x.view(), &counts, Some(0), None, out)
        });
    }
}

#[test]
fn repeats_of_long_slices() {
    for len in [32_768, 50_001] {
        let x = DENSE.input(DType::U8, &[2, len], Noise::next);
        assert_equivalent(&DENSE, DType::U8, &[6, len], |context, out| {
            laneops::repeat_interleave_out(context, &x.view(), 3, Some(0), None, out)
        });
    }
}
