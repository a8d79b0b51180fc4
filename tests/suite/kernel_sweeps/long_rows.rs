//! Rows that are long enough to be aligned, and to be read in strands.

use laneops::{Backend, DType, TensorView};

use super::DENSE;
use crate::CONTEXTS;
use crate::equivalence::{assert_described, assert_equivalent};
use crate::strategies::{Arrangement, Noise, tricky};

/// Whole turns, and rests of less than a vector and of more.
const LENS: [usize; 3] = [48 << 10, (48 << 10) + 3, 50_257];

#[test]
fn long_rows_are_cast_and_copied() {
    let pairs = [
        (DType::F32, DType::BF16),
        (DType::F32, DType::I8),
        (DType::I64, DType::I32),
        (DType::F64, DType::F16),
        (DType::U8, DType::F32),
        (DType::U8, DType::U8),
    ];
    for ((from, to), len) in pairs.into_iter().flat_map(|pair| LENS.map(|len| (pair, len))) {
        for layout in Arrangement::GUARDED {
            let x = layout.input(from, &[len], tricky(from));
            assert_equivalent(&layout, to, &[len], |c, out| laneops::copy_out(c, &x.view(), out));
        }
    }
}

/// Each row has a number of its own, and the ragged ones each start elsewhere in a cache line.
#[test]
fn long_rows_are_compared_and_selected_from() {
    for (dtype, len) in [DType::U8, DType::F16, DType::F32].into_iter().zip(LENS) {
        let x = DENSE.input(dtype, &[3, len], tricky(dtype));
        let column = DENSE.input(dtype, &[3, 1], Noise::next);
        let mask = DENSE.input(DType::Bool, &[len], |noise| noise.below(2) as u64);
        let (x, column, mask) = (x.view(), column.view(), mask.view());
        assert_described(&DENSE, None, |c, out| laneops::lt_out(c, &x, &column, out));
        assert_described(&DENSE, None, |c, out| laneops::lt_out(c, &column, &x, out));
        assert_described(&DENSE, None, |c, out| laneops::where_out(c, &mask, &x, &column, out));
    }
}

/// One element of the second row decides: in each turn, and in the rest.
#[test]
fn a_lone_match_is_found_in_any_turn() {
    let len = LENS[2];
    let mut bytes = vec![0u8; 3 * len];
    for context in CONTEXTS.iter().filter(|context| context.backend() != Backend::Scalar) {
        for place in (0..len).step_by(1001).chain([len - 1]) {
            bytes[len + place] = 1;
            let x = TensorView::new(&bytes, &[3, len]).unwrap();
            let found = laneops::any_dim(context, &x, 1, false).unwrap();
            assert_eq!(
                found.to_vec::<bool>().unwrap(),
                [false, true, false],
                "{context:?}, {place}"
            );
            bytes[len + place] = 0;
        }
    }
}
