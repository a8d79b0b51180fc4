//! The constants that define the random streams. Changing one changes users' results.
//!
//! The polynomials are Chebyshev fits, highest power first. They are evaluated by Horner's rule
//! with a separate multiply and add, the only form that rounds alike on every CPU.

/// Philox4x32's multipliers, for words 0 and 2.
pub const PHILOX_MULTIPLIERS: [u32; 2] = [0xD251_1F53, 0xCD9E_8D57];
/// What each Philox round adds to the two halves of the key.
pub const PHILOX_KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];
/// The number of Philox rounds.
pub const PHILOX_ROUNDS: usize = 10;

/// `-2 ln(1 + t) / t` for `1 + t` in `[√½, √2]`, within 5e-7.
pub const LOG_F32: [f32; 8] = [
    0.19790702,
    -0.32252496,
    0.34556413,
    -0.39826697,
    0.49937814,
    -0.66669214,
    1.0000075,
    -1.9999999,
];
/// `sin(πx) / x` in powers of `x²`, for `|x| <= ½`, within 2e-8.
pub const SIN_F32: [f32; 5] =
    [0.07765591, -0.5982904, 2.5500774, -5.1677103, core::f32::consts::PI];
/// `cos(πx)` in powers of `x²`, for `|x| <= ½`, within 5e-8.
pub const COS_F32: [f32; 5] = [0.21968243, -1.3318729, 4.0584106, -4.934793, 0.99999994];

/// `-2 ln(m) / s` in powers of `s²`, with `s = (m - 1) / (m + 1)` and `m` in `[√½, √2]`, within
/// 5e-18.
pub const LOG_F64: [f64; 8] = [
    -0.29626123843228064,
    -0.30624414648778375,
    -0.36367287345296634,
    -0.44444393672014637,
    -0.5714285752541893,
    -0.7999999999858641,
    -1.3333333333333532,
    -4.0,
];
/// `sin(πx) / x` in powers of `x²`, for `|x| <= ½`, within 7e-19.
pub const SIN_F64: [f64; 9] = [
    7.697826768224191e-07,
    -2.1903497074626018e-05,
    0.0004662998161898394,
    -0.007370430505916944,
    0.0821458865731029,
    -0.5992645293189447,
    2.5501640398773007,
    -5.167712780049969,
    core::f64::consts::PI,
];
/// `cos(πx)` in powers of `x²`, for `|x| <= ½`, within 4e-18.
pub const COS_F64: [f64; 9] = [
    4.149564353942586e-06,
    -0.00010456655338748738,
    0.0019295562724817132,
    -0.025806888737002202,
    0.23533063012953284,
    -1.335262768843447,
    4.058712126416497,
    -4.934802200544676,
    1.0,
];
