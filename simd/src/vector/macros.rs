//! The macros that kernels are written with, where a function might not be inlined or constant.

/// Like [`picks`](super::picks), in a constant.
macro_rules! table {
    (|$byte:ident| $entry:expr) => {{
        let (mut table, mut $byte) = ([0u8; $crate::MAX_VECTOR], 0);
        while $byte < table.len() {
            table[$byte] = $entry as u8;
            $byte += 1;
        }
        table
    }};
}

/// Runs `body` compiled for the instruction set of the token `simd`.
macro_rules! vectorize {
    ($simd:expr, $body:expr) => {
        $simd.run(
            #[inline(always)]
            move || $body,
        )
    };
}

/// Like [`vectorize!`], for a plain loop that the compiler is to vectorise.
macro_rules! autovectorize {
    ($simd:expr, $body:expr) => {
        $simd.run_plain(
            #[inline(always)]
            move || $body,
        )
    };
}

/// Builds an array of vectors. Unlike `array::from_fn`, it is sure to be inlined.
macro_rules! vectors {
    ($simd:expr, |$index:ident| $vector:expr) => {{
        let mut array = [$simd.splat(0); _];
        let mut $index = 0;
        while $index < array.len() {
            array[$index] = $vector;
            $index += 1;
        }
        array
    }};
}

/// [`Transfer::for_each`](crate::Transfer::for_each), with `body` inlined.
macro_rules! each_position {
    ($transfer:expr, $reads:expr, $writes:expr, |$source:ident, $target:ident| $body:expr) => {
        $transfer.for_each(
            $reads,
            $writes,
            #[inline(always)]
            |$source, mut $target| $body,
        )
    };
}

/// Evaluates `body` with a run-time `value` as the constant `name`.
macro_rules! with_const {
    ($name:ident = $value:expr, [$($case:literal),+], $body:expr) => {
        match $value {
            $($case => {
                const $name: usize = $case;
                $body
            })+
            other => panic!("no kernel for {} = {other}", stringify!($name)),
        }
    };
}

/// Spells out a loop that is too large for the compiler to unroll. It has at most four iterations,
/// or those that are listed after the body.
macro_rules! unrolled {
    ($part:ident in $count:expr, $body:block) => { unrolled!($part in $count, $body, 0 1 2 3) };
    ($part:ident in $count:expr, $body:block, $($turn:literal)+) => {$(
        let $part: usize = $turn;
        if $part < $count $body
    )+};
}

pub(crate) use {autovectorize, each_position, table, unrolled, vectorize, vectors, with_const};
