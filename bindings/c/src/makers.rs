//! The makers, which fill `out` in its own shape and dtype, and sampling.

use std::mem::MaybeUninit;

use laneops::{Context, Generator, Generators};
use laneops_catalog::Result;
use laneops_dlpack::DLTensor;

use crate::arguments::{CScalar, list, sizes};
use crate::status::{Status, required};

#[repr(C)]
pub struct CGenerator {
    seed: u64,
    offset: u64,
}

const SHARED_GENERATOR: i64 = -1;

/// Lets `call` draw from the generators, which move on only if it succeeds.
///
/// # Safety
///
/// `states` is null, or points to `rows` generators, or to one if that is [`SHARED_GENERATOR`].
unsafe fn draw(
    states: *mut CGenerator,
    rows: i64,
    call: impl FnOnce(Generators<'_>) -> laneops::Result<()>,
) -> Result<()> {
    // SAFETY: the caller vouches for the array.
    let read =
        unsafe { list(states, if rows == SHARED_GENERATOR { 1 } else { rows }, "generator") }?;
    let resume = |state: &CGenerator| Generator::new(state.seed).with_offset(state.offset);
    let (mut one, mut many);
    let generators: &mut [_] = if rows == SHARED_GENERATOR {
        one = [resume(&read[0])];
        &mut one
    } else {
        many = Vec::from_iter(read.iter().map(resume));
        &mut many
    };
    call(if rows == SHARED_GENERATOR {
        (&mut generators[0]).into()
    } else {
        (&mut *generators).into()
    })?;
    for (row, generator) in generators.iter().enumerate() {
        // SAFETY: this is one of the generators that were read.
        unsafe { (*states.add(row)).offset = generator.offset() };
    }
    Ok(())
}

/// Like [`operator!`] for a maker, whose `sizes` are those of `out`.
macro_rules! maker {
    ($name:literal, |$context:ident, $sizes:ident, $out:ident| $call:expr) => {{
        let tensor = $out;
        operator!($name, |$context,; $out| {
            let $sizes = &sizes(tensor, "out")?;
            $call
        })
    }};
}

/// Sets every element to `value`, which must fit the dtype. A float is truncated for an integer
/// dtype.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_full_out(
    context: Option<&Context>,
    value: CScalar,
    out: Option<&DLTensor>,
) -> Status {
    maker!("full", |context, shape, out| laneops::full_out(
        context,
        shape,
        value.get("value")?,
        out
    ))
}

/// Starts a stream with a seed from the operating system.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_generator_from_entropy(
    generator: Option<&mut MaybeUninit<CGenerator>>,
) -> Status {
    guarded!("generator_from_entropy", {
        let seed = Generator::from_entropy()?.seed();
        required(generator, "generator")
            .map(|generator| _ = generator.write(CGenerator { seed, offset: 0 }))
    })
}

/// Floats, uniform on [0, 1).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_rand_out(
    context: Option<&Context>,
    generator: *mut CGenerator,
    out: Option<&DLTensor>,
) -> Status {
    maker!("rand", |context, shape, out| {
        draw(generator, SHARED_GENERATOR, |from| {
            laneops::uniform_out(context, 0.0, 1.0, shape, from, out)
        })
    })
}

/// Floats from the standard normal distribution.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_randn_out(
    context: Option<&Context>,
    generator: *mut CGenerator,
    out: Option<&DLTensor>,
) -> Status {
    maker!("randn", |context, shape, out| {
        draw(generator, SHARED_GENERATOR, |from| {
            laneops::normal_out(context, 0.0, 1.0, shape, from, out)
        })
    })
}

/// Integers, uniform on [low, high). The dtype must hold each exactly.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_randint_out(
    context: Option<&Context>,
    low: i64,
    high: i64,
    generator: *mut CGenerator,
    out: Option<&DLTensor>,
) -> Status {
    maker!("randint", |context, shape, out| {
        draw(generator, SHARED_GENERATOR, |from| {
            laneops::integers_out(context, low, high, shape, from, out)
        })
    })
}

/// rand on [low, high). Here and below, `generators` has one for each of the `rows` indices of the
/// first dim. If `rows` is LANEOPS_SHARED_GENERATOR, it has one for the whole tensor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_uniform_out(
    context: Option<&Context>,
    low: f64,
    high: f64,
    generators: *mut CGenerator,
    rows: i64,
    out: Option<&DLTensor>,
) -> Status {
    maker!("uniform", |context, shape, out| {
        draw(generators, rows, |from| laneops::uniform_out(context, low, high, shape, from, out))
    })
}

/// randn times `std` plus `mean`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_normal_out(
    context: Option<&Context>,
    mean: f64,
    std: f64,
    generators: *mut CGenerator,
    rows: i64,
    out: Option<&DLTensor>,
) -> Status {
    maker!("normal", |context, shape, out| {
        draw(generators, rows, |from| laneops::normal_out(context, mean, std, shape, from, out))
    })
}

/// randint, perhaps with a generator for each row.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_integers_out(
    context: Option<&Context>,
    low: i64,
    high: i64,
    generators: *mut CGenerator,
    rows: i64,
    out: Option<&DLTensor>,
) -> Status {
    maker!("integers", |context, shape, out| {
        draw(generators, rows, |from| laneops::integers_out(context, low, high, shape, from, out))
    })
}

/// Positive floats from the exponential distribution, whose mean is `1 / rate`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_exponential_out(
    context: Option<&Context>,
    rate: f64,
    generators: *mut CGenerator,
    rows: i64,
    out: Option<&DLTensor>,
) -> Status {
    maker!("exponential", |context, shape, out| {
        draw(generators, rows, |from| laneops::exponential_out(context, rate, shape, from, out))
    })
}

/// Draws one i64 index from each row of [rows, n] weights, which are f32, f16 or bf16, into [rows,
/// 1].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_multinomial_out(
    context: Option<&Context>,
    weights: Option<&DLTensor>,
    generators: *mut CGenerator,
    rows: i64,
    out: Option<&DLTensor>,
) -> Status {
    operator!("multinomial", |context, weights; out| {
        draw(generators, rows, |from| laneops::multinomial_out(context, weights, from, out))
    })
}
