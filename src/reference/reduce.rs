//! Reductions to a truth value.

use super::casts::Value;
use super::{fill, for_each_index, get, set};
use crate::ops::Test;
use crate::tensor::{Input, MAX_RANK, Output};

/// Bit `d` of `reduced` is set if dim `d` is reduced.
pub(crate) fn reduce(test: Test, x: Input<'_>, reduced: u32, mut out: Output<'_>) {
    let (dtype, rank) = (x.layout.dtype, x.layout.sizes.len());
    let keepdim = out.layout.sizes.len() == rank;
    fill((test != Test::Any).into(), out.reborrow());
    for_each_index(&x.layout.sizes, |from| {
        let value = Value::of(dtype, get(x, from));
        let decides = match test {
            Test::Any => !value.is_zero(),
            Test::All => value.is_zero(),
            Test::AllFinite => matches!(value, Value::Float(float) if !float.is_finite()),
        };
        if decides {
            let mut to = [0; MAX_RANK];
            for (place, dim) in (0..rank).filter(|dim| reduced >> dim & 1 == 0).enumerate() {
                to[if keepdim { dim } else { place }] = from[dim];
            }
            set(&mut out, &to, (test == Test::Any).into());
        }
    });
}
